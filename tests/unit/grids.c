/* Rectilinear grids against a flat array, and which chunks are stored. */
#include "unit.h"

enum { SIDE = 24 };

static zarr_store *store;
static zarr_array *array;
static uint8_t model[SIDE][SIDE];
static uint64_t shape[2], seed = 6;

/* `edges` are where the cells start along each axis, up to SIDE. */
static const struct grid {
    zarr_array_desc desc;
    uint8_t edges[2][12];
} grids[] = {
    {{.grid_json = "[[1, 5, [2, 2], 2, 4], 7]"}, {{0, 1, 6, 8, 10, 12, 16, 20, 24}, {0, 7, 14, 21, 28}}},
    {{.grid_json = "[[6, 2, 8], [[4, 2], 10]]", .chunks = {2, 2}}, {{0, 6, 8, 16, 24}, {0, 4, 8, 18, 28}}},
    {{.chunks = {5, 9}, .codec = ZARR_CODEC_NONE}, {{0, 5, 10, 15, 20, 25}, {0, 9, 18, 27}}},
    {{.chunks = {2, 2}, .shards = {8, 12}, .order_f = true}, {{0, 8, 16, 24}, {0, 12, 24}}},
};

static void set_up(zarr_array_desc desc) {
    desc.dtype = ZARR_UINT8;
    desc.rank = 2;
    desc.shape[0] = desc.shape[1] = shape[0] = shape[1] = 14;
    memset(model, 0, sizeof model);
    store = open_memory((zarr_store_options){0});
    REQUIRE(zarr_array_create(&array, store, "a", &desc, &last_error));
}

static void tear_down(void) {
    zarr_array_close(array);
    close_store(store);
}

static zarr_region any_region(void) {
    zarr_region region = {0};
    for (int i = 0; i < 2; i++) {
        region.start[i] = next_random(&seed) % shape[i];
        region.step[i] = 1 + next_random(&seed) % 2 * (next_random(&seed) % 7);
        region.count[i] = 1 + next_random(&seed) % ((shape[i] - region.start[i] - 1) / region.step[i] + 1);
    }
    return region;
}

static uint8_t *in_model(const zarr_region *region, uint64_t n) {
    return &model[region->start[0] + n / region->count[1] * region->step[0]]
                 [region->start[1] + n % region->count[1] * region->step[1]];
}

static void change_something(void) {
    const zarr_region region = any_region();
    const uint32_t choice = next_random(&seed) % 8;
    uint8_t values[SIDE * SIDE];
    if (choice == 0) {
        for (int i = 0; i < 2; i++) shape[i] = 1 + next_random(&seed) % SIDE;
        for (size_t n = 0; n < sizeof model; n++)
            if (n / SIDE >= shape[0] || n % SIDE >= shape[1]) model[n / SIDE][n % SIDE] = 0;
        CHECK_OK("resize", zarr_resize(array, shape, 2, NULL, &last_error));
    } else if (choice == 1 && shape[0] < SIDE) {
        memset(model[shape[0]], 9, (size_t)shape[1]);
        CHECK_OK("append", zarr_append(array, model[shape[0]++], (size_t)shape[1], NULL, NULL, &last_error));
    } else {
        for (uint64_t n = 0; n < zarr_region_values(array, &region); n++)
            *in_model(&region, n) = values[n] = (uint8_t)(choice < 5 ? 0 : 1 + n % 255);
        CHECK_OK("write",
                 zarr_write(array, &region, values, (size_t)zarr_region_values(array, &region), NULL, &last_error));
    }
}

static bool mark_stored(void *context, const char *key, const zarr_region *region) {
    uint8_t(*marks)[SIDE] = context;
    bool holds_values = false;
    CHECK(key, has_key(store, key) && region->start[0] + region->count[0] <= shape[0] &&
                   region->start[1] + region->count[1] <= shape[1]);
    for (uint64_t n = 0; n < region->count[0] * region->count[1]; n++) {
        holds_values |= *in_model(region, n) != 0;
        CHECK_EQUAL("each once",
                    marks[region->start[0] + n / region->count[1]][region->start[1] + n % region->count[1]]++, 0);
    }
    CHECK("a chunk of fill is not stored", holds_values);
    return true;
}

static void check_something(uint32_t round) {
    const zarr_region all = {.count = {shape[0], shape[1]}, .step = {1, 1}},
                      region = round % 3 == 0 ? all : any_region();
    uint8_t values[SIDE * SIDE], marks[SIDE][SIDE] = {{0}};
    bool all_stored = true;
    CHECK_OK("read", zarr_read(array, &region, values, sizeof values, NULL, &last_error));
    CHECK_OK("list", zarr_list_chunks(array, &region, round % 2 == 1 ? ZARR_CHUNKS_WHOLE_SHARDS : 0, mark_stored, marks,
                                      NULL, &last_error));
    for (uint64_t n = 0; n < region.count[0] * region.count[1]; n++) {
        const size_t at = (size_t)(in_model(&region, n) - (uint8_t *)model);
        CHECK_EQUAL("value", values[n], *in_model(&region, n));
        CHECK("a value lies in a listed chunk", values[n] == 0 || marks[at / SIDE][at % SIDE] == 1);
        all_stored &= marks[at / SIDE][at % SIDE] == 1;
    }
    if (round % 2 == 0)
        CHECK_FAILS(
            "missing",
            zarr_read(array, &region, values, sizeof values, &(zarr_options){.fail_on_missing = true}, &last_error),
            all_stored ? ZARR_OK : ZARR_ERR_NOT_FOUND, "a/c/");
}

static void test_grids_follow_a_flat_array(void) {
    for (size_t i = 0; i < COUNT(grids); i++) {
        set_up(grids[i].desc);
        for (uint32_t round = 0; round < 150; round++) {
            change_something();
            check_something(round);
        }
        tear_down();
    }
}

static void test_each_position_lies_in_its_cell(void) {
    for (size_t i = 0; i < COUNT(grids); i++) {
        zarr_region region;
        set_up(grids[i].desc);
        for (uint64_t at = 0; at < SIDE; at++) {
            CHECK_OK("object", zarr_array_object_at(array, (uint64_t[]){at, at}, &region, &last_error));
            for (int axis = 0; axis < 2; axis++) {
                const uint8_t *edge = grids[i].edges[axis];
                while (edge[1] <= at) edge++;
                CHECK("cell", region.start[axis] == edge[0] && region.start[axis] + region.count[axis] == edge[1]);
            }
        }
        CHECK_FAILS("array", zarr_array_object_at(NULL, shape, &region, &last_error), ZARR_ERR_ARGUMENT, "NULL");
        CHECK_FAILS("position", zarr_array_object_at(array, NULL, &region, &last_error), ZARR_ERR_ARGUMENT, "NULL");
        CHECK_FAILS("region", zarr_array_object_at(array, shape, NULL, &last_error), ZARR_ERR_ARGUMENT, "NULL");
        tear_down();
    }
}

static bool stop_at_once(void *visits, const char *key, const zarr_region *region) {
    CHECK(key, region->count[0] > 0);
    ++*(int *)visits;
    return false;
}

enum { LINE = 1000 };

static bool mark_in_line(void *marks, const char *key, const zarr_region *region) {
    CHECK_TEXT("key", key, json("c/%d", (int)region->start[0]));
    ((uint8_t *)marks)[region->start[0]]++;
    return true;
}

static void test_a_store_that_cannot_list_is_asked_for_each_chunk(void) {
    const zarr_array_desc desc = {.dtype = ZARR_UINT8, .rank = 1, .shape = {LINE}, .chunks = {1}};
    uint8_t values[LINE], marks[LINE] = {0};
    int visits = 0;
    for (size_t i = 0; i < LINE; i++) values[i] = i == 2 || (i > 2 && next_random(&seed) % 3 == 0);
    zarr_store *whole = open_memory((zarr_store_options){0});
    REQUIRE(zarr_array_create(&array, whole, "", &desc, &last_error));
    REQUIRE(zarr_write(array, NULL, values, LINE, NULL, &last_error));
    zarr_array_close(array);
    store = open_view(whole, false, (zarr_store_options){.unchanging = true});
    REQUIRE(zarr_array_open(&array, store, "", NULL, &last_error));
    view_requests = 0;
    CHECK_OK("list", zarr_list_chunks(array, NULL, 0, mark_in_line, marks, NULL, &last_error));
    CHECK("those that are stored", memcmp(marks, values, LINE) == 0);
    CHECK_EQUAL("each asked for once", view_requests, LINE);
    view_requests = 0;
    CHECK_OK("presume", zarr_list_chunks(array, NULL, ZARR_CHUNKS_PRESUMED, mark_in_line, marks, NULL, &last_error));
    for (size_t i = 0; i < LINE; i++) CHECK_EQUAL("all", marks[i], values[i] + 1);
    CHECK_EQUAL("none asked for", view_requests, 0);
    CHECK_OK("stop", zarr_list_chunks(array, NULL, 0, stop_at_once, &visits, NULL, &last_error));
    CHECK("few asked for", visits == 1 && view_requests < 10);
    tear_down();
    close_store(whole);
}

static void test_a_listing_stops_and_fails_as_a_read_does(void) {
    int visits = 0;
    set_up(grids[3].desc);
    REQUIRE(zarr_write(array, NULL, "x", 1, &(zarr_options){.strides = (uint64_t[]){0, 0}}, &last_error));
    CHECK_OK("stop", zarr_list_chunks(array, NULL, 0, stop_at_once, &visits, NULL, &last_error));
    CHECK_EQUAL("visits", visits, 1);
    CHECK_FAILS("visitor", zarr_list_chunks(array, NULL, 0, NULL, NULL, NULL, &last_error), ZARR_ERR_ARGUMENT, "NULL");
    CHECK_FAILS("array", zarr_list_chunks(NULL, NULL, 0, stop_at_once, NULL, NULL, &last_error), ZARR_ERR_ARGUMENT,
                "NULL");
    CHECK_FAILS("range",
                zarr_list_chunks(array, &(zarr_region){.count = {15, 1}}, 0, stop_at_once, NULL, NULL, &last_error),
                ZARR_ERR_RANGE, "out of bounds");
    put_text(store, "a/c/0/0", "torn");
    CHECK_FAILS("damage", zarr_list_chunks(array, NULL, 0, stop_at_once, NULL, NULL, &last_error), ZARR_ERR_CORRUPT,
                "a/c/0/0: ");
    REQUIRE(zarr_delete(store, "a", NULL, &last_error));
    CHECK_FAILS("deleted", zarr_list_chunks(array, NULL, 0, stop_at_once, NULL, NULL, &last_error), ZARR_ERR_STALE,
                "deleted");
    tear_down();
}

static void test_a_grid_grows_by_its_last_length_and_keeps_its_spelling(void) {
    char text[1024];
    set_up(grids[0].desc);
    REQUIRE(zarr_resize(array, (uint64_t[]){21, 99}, 2, NULL, &last_error));
    get_key(store, "a/zarr.json", text, sizeof text);
    CHECK(text, strstr(text, "[[1, 5, [2, 2], 2, [4, 3]], 7]") != NULL);
    tear_down();
}

static void test_wrong_grids_are_refused(void) {
    static const struct {
        zarr_array_desc desc;
        const char *words;
    } cases[] = {{{.grid_json = "[]"}, "an entry for each axis"},
                 {{.grid_json = "{}"}, "expected a list"},
                 {{.grid_json = "[0]"}, "from 1 up"},
                 {{.grid_json = "[[\"x\"]]"}, "from 1 up"},
                 {{.grid_json = "[[[4, 0]]]"}, "from 1 up"},
                 {{.grid_json = "[[[4, -1]]]"}, "from 1 up"},
                 {{.grid_json = "[[[4, 1, 1]]]"}, "from 1 up"},
                 {{.grid_json = "[[1, 2]]"}, "reach 3 on axis 0, whose length is 4"},
                 {{.grid_json = "[[1, 4294967296]]"}, "max_chunk_bytes"},
                 {{.grid_json = "[[3, 4]]", .chunks = {2}}, "divide"},
                 {{.grid_json = "[4]", .format = 2}, "format 3"},
                 {{.grid_json = "[4]", .shards = {4}}, "place of shards"}};
    store = open_memory((zarr_store_options){0});
    for (size_t i = 0; i < COUNT(cases); i++) {
        zarr_array_desc desc = cases[i].desc;
        desc.dtype = ZARR_UINT8;
        desc.rank = 1;
        desc.shape[0] = 4;
        CHECK(desc.grid_json, zarr_array_create(&array, store, "", &desc, &last_error) != ZARR_OK);
        CHECK(last_error.message, strstr(last_error.message, cases[i].words) != NULL);
    }
    tear_down();
}

void run_grid_tests(void) {
    RUN(test_grids_follow_a_flat_array);
    RUN(test_each_position_lies_in_its_cell);
    RUN(test_a_store_that_cannot_list_is_asked_for_each_chunk);
    RUN(test_a_listing_stops_and_fails_as_a_read_does);
    RUN(test_a_grid_grows_by_its_last_length_and_keeps_its_spelling);
    RUN(test_wrong_grids_are_refused);
}
