/* Creating, listing and deleting nodes, in memory and in a directory. */
#include "unit.h"

static zarr_store *(*open_store)(zarr_store_options options);
static const zarr_array_desc small = {
    .dtype = ZARR_UINT8, .rank = 1, .shape = {4}, .chunks = {2}, .codec = ZARR_CODEC_NONE};

static bool add_name(void *context, const char *name, uint32_t kind) {
    char *end = (char *)context + strlen(context);
    snprintf(end, 64, "%s%s ", name, kind == ZARR_NODE_GROUP ? "/" : kind == ZARR_NODE_DAMAGED ? "?" : "");
    return strcmp(name, "stop") != 0;
}

static const char *children(zarr_store *store, const char *path) {
    static char names[1024];
    names[0] = '\0';
    REQUIRE(zarr_list(store, path, add_name, names, NULL, &last_error));
    return names;
}

static zarr_status count_key(void *context, const char *name, bool is_prefix) {
    (void)name;
    (void)is_prefix;
    ++*(int *)context;
    return ZARR_OK;
}

static void fill_new_array(zarr_store *store, const char *path, const zarr_array_desc *desc) {
    zarr_array *array;
    REQUIRE(zarr_array_create(&array, store, path, desc, &last_error));
    REQUIRE(zarr_write(array, NULL, "abcd", 4, NULL, &last_error));
    zarr_array_close(array);
}

static void test_a_tree_is_made_listed_and_deleted(void) {
    static const char *const paths[] = {"b/x/deep", "a b [1]+%", "b.c", "\xc3\xa9", "B2", "b/stop", "b/y"};
    zarr_store *store = open_store((zarr_store_options){0});
    int left = 0;
    for (size_t i = 0; i < COUNT(paths); i++) fill_new_array(store, paths[i], &small);
    put_text(store, ".DS_Store", "");
    put_text(store, "A/zarr.json", "{");
    put_text(store, "notes/readme", "");
    put_text(store, "._b/zarr.json", "");
    put_text(store, "old.partial/zarr.json", "");
    CHECK_TEXT("sorted, nodes only", children(store, NULL), "A? B2 a b [1]+% b/ b.c \xc3\xa9 ");
    CHECK_TEXT("stops when asked", children(store, "b"), "stop ");
    CHECK_FAILS("an array", zarr_list(store, "b.c", add_name, NULL, NULL, &last_error), ZARR_ERR_TYPE, "not a group");
    CHECK_FAILS("not a node", zarr_delete(store, "notes", NULL, &last_error), ZARR_ERR_NOT_FOUND, "notes: ");
    CHECK_OK("delete", zarr_delete(store, "b", NULL, &last_error));
    CHECK("the group is gone, and nothing else",
          !has_key(store, "b/x/deep/c/0") && has_key(store, "b.c/c/0") && has_key(store, "notes/readme"));
    CHECK_OK("delete the root", zarr_delete(store, "/", NULL, &last_error));
    const zarr_driver *driver = zarr_store_driver(store);
    REQUIRE(driver->list(driver->context, "", 0, count_key, &left, &last_error));
    CHECK_EQUAL("keys and folders left", left, 0);
    close_store(store);
}

static uint32_t check_entry(void *context, const zarr_walk_entry *entry) {
    static const char *const names[] = {"b", "x", "deep"};
    CHECK_EQUAL(entry->path, entry->depth, (*(uint32_t *)context)++);
    CHECK_TEXT(entry->path, entry->name, names[entry->depth % 3]);
    CHECK_EQUAL(entry->path, entry->format, 3);
    return ZARR_WALK_CONTINUE;
}

static void test_a_walk_visits_each_group_before_its_children(void) {
    static const char *const paths[] = {"b.c", "b/x/deep", "a", "skip/x", "t/stop/x", "t/u", "z"};
    zarr_store *store = open_store((zarr_store_options){0});
    uint32_t visits = 0;
    for (size_t i = 0; i < COUNT(paths); i++) fill_new_array(store, paths[i], &small);
    put_text(store, "A/zarr.json", "{");
    put_text(store, "B/zarr.json", json("{'zarr_format': 3, 'node_type': 'group', 'surprise': 1}"));
    put_text(store, "notes/hidden/.zgroup", json("{'zarr_format': 2}"));
    CHECK_TEXT("all", walked(store, NULL), "/ A? B? a b/ b/x/ b/x/deep b.c skip/ t/ t/stop/ ");
    CHECK_TEXT("an array", walked(store, "/b.c/"), "b.c ");
    CHECK_TEXT("skipped at the start", walked(store, "skip"), "skip/ ");
    CHECK_OK("entries", zarr_walk(store, "b", check_entry, &visits, NULL, &last_error));
    CHECK_EQUAL("visits", visits, 3);
    CHECK_FAILS("no node", zarr_walk(store, "notes", check_entry, NULL, NULL, &last_error), ZARR_ERR_NOT_FOUND,
                "notes");
    CHECK_FAILS("no visitor", zarr_walk(store, "", NULL, NULL, NULL, &last_error), ZARR_ERR_ARGUMENT, "visit");
    close_store(store);
}

static void run_backwards(void *most, uint32_t workers, uint64_t count, zarr_task task, void *argument) {
    if (count > *(uint64_t *)most) *(uint64_t *)most = count;
    while (count-- > 0) task(argument, count, (uint32_t)(count % workers));
}

static void do_nothing(void *context) {
    (void)context;
}

static void test_a_remote_store_is_asked_for_children_side_by_side(void) {
    static char padded[600];
    uint64_t most = 0;
    const zarr_locks locks = {.enter = do_nothing, .leave = do_nothing};
    const zarr_store_options options = {.allocator = heap_allocator(),
                                        .locks = &locks,
                                        .threads = 8,
                                        .parallel_for = run_backwards,
                                        .parallel_context = &most,
                                        .max_metadata_bytes = sizeof padded - 1};
    zarr_store *inner = open_memory((zarr_store_options){0}), *store;
    zarr_driver driver = *zarr_store_driver(inner);
    driver.promises = ZARR_STORE_REMOTE;
    driver.destroy = NULL;
    REQUIRE(zarr_store_open(&store, &driver, &options, &last_error));
    for (const char *name = "abcde"; *name != '\0'; name++) fill_new_array(inner, json("%c/x", *name), &small);
    put_text(inner, "b/notes/readme", "");
    CHECK_TEXT("walk", walked(store, ""), "/ a/ a/x b/ b/x c/ c/x d/ d/x e/ e/x ");
    CHECK_EQUAL("tasks at once", most, 5);
    put_key(inner, "d/zarr.json", padded, sizeof padded);
    CHECK("a failure keeps its message", strstr(walked(store, ""), "d/zarr.json: 600 bytes exceed") != NULL);
    close_store(store);
    close_store(inner);
}

static void test_bad_names_are_refused(void) {
    static const char *const names[] = {"..",        "a/../b",   ".",    "...",  "__x", "zarr.json",
                                        "a/.zarray", "a.__lock", "\xff", "a\\b", "._a", "a.partial/b"};
    zarr_store *store = open_store((zarr_store_options){0});
    zarr_array *array;
    const size_t only_unwise = library_is_tiny ? 3 : 0; /* The last ones, which ZARR_TINY allows. */
    for (size_t i = 0; i < COUNT(names) - only_unwise; i++) {
        CHECK_FAILS(names[i], zarr_array_create(NULL, store, names[i], &small, &last_error), ZARR_ERR_ARGUMENT,
                    "cannot be named");
        CHECK_FAILS(names[i], zarr_group_create(store, names[i], NULL, &last_error), ZARR_ERR_ARGUMENT,
                    "cannot be named");
    }
    CHECK_FAILS("open", zarr_array_open(&array, store, "../a", NULL, &last_error), ZARR_ERR_ARGUMENT, "..");
    CHECK("no parent was made", !has_key(store, "zarr.json"));
    close_store(store);
}

static void test_rows_of_another_width_are_not_opened(void) {
    zarr_store *store = open_store((zarr_store_options){0});
    zarr_array_desc desc = {.dtype = ZARR_UINT8, .rank = 3, .shape = {20, 3, 5}, .if_exists = ZARR_OPEN_EXISTING};
    REQUIRE(zarr_array_create(NULL, store, "a", &desc, &last_error));
    desc.shape[0] = 1;
    desc.shape[1] = 0;
    CHECK_OK("axes that grow", zarr_array_create(NULL, store, "a", &desc, &last_error));
    desc.shape[2] = 4;
    CHECK_FAILS("narrower", zarr_array_create(NULL, store, "a", &desc, &last_error), ZARR_ERR_EXISTS,
                "a/zarr.json: the existing array's axis 2 has length 5, not 4");
    const zarr_array_desc spelt = {
        .if_exists = ZARR_OPEN_EXISTING,
        .metadata_json =
            json("{'zarr_format': 2, 'shape': [0, 3, 4], 'chunks': [1, 1, 1], 'dtype': '|u1', 'order': 'C'}")};
    CHECK_FAILS("as JSON", zarr_array_create(NULL, store, "a", &spelt, &last_error), ZARR_ERR_EXISTS, "5, not 4");
    desc.if_exists = ZARR_OPEN_ANY_SHAPE;
    CHECK_OK("any shape", zarr_array_create(NULL, store, "a", &desc, &last_error));
    desc.dtype = ZARR_INT8;
    CHECK_FAILS("but not any type", zarr_array_create(NULL, store, "a", &desc, &last_error), ZARR_ERR_EXISTS, "uint8");
    close_store(store);
}

static void test_what_exists_is_kept_opened_or_overwritten(void) {
    zarr_store *store = open_store((zarr_store_options){0});
    zarr_array_desc desc = small;
    zarr_array *array;
    char text[5] = "";
    desc.format = 2;
    fill_new_array(store, "a", &desc);
    CHECK_FAILS("over v2", zarr_array_create(NULL, store, "a", &small, &last_error), ZARR_ERR_EXISTS, "a/.zarray: ");
    CHECK_FAILS("inside an array", zarr_array_create(NULL, store, "a/b/c", &small, &last_error), ZARR_ERR_TYPE,
                "a: this is an array");
    CHECK_FAILS("a group",
                zarr_group_create(store, "a", &(zarr_group_desc){.if_exists = ZARR_OPEN_EXISTING}, &last_error),
                ZARR_ERR_EXISTS, "an array");
    desc = (zarr_array_desc){.dtype = ZARR_UINT8, .rank = 1, .if_exists = ZARR_OPEN_EXISTING};
    REQUIRE(zarr_array_create(&array, store, "a", &desc, &last_error));
    CHECK_OK("read", zarr_read(array, NULL, text, 4, NULL, &last_error));
    CHECK_TEXT("opened", text, "abcd");
    zarr_array_close(array);
    desc.dtype = ZARR_INT8;
    CHECK_FAILS("another type", zarr_array_create(&array, store, "a", &desc, &last_error), ZARR_ERR_EXISTS, "is uint8");
    desc.if_exists = ZARR_OVERWRITE;
    desc.format = 3;
    CHECK_OK("overwrite", zarr_array_create(NULL, store, "a", &desc, &last_error));
    CHECK("nothing of the old one is left",
          has_key(store, "a/zarr.json") && !has_key(store, "a/.zarray") && !has_key(store, "a/0"));
    put_text(store, "a/zarr.json", "torn");
    CHECK_OK("over damaged metadata", zarr_array_create(NULL, store, "a", &desc, &last_error));
    put_text(store, "a/.zarray", "{}");
    CHECK_OK("v3 wins", zarr_array_open(&array, store, "a", NULL, &last_error));
    zarr_array_close(array);
    close_store(store);
}

static void test_chunks_are_chosen_from_the_shape(void) {
    static const uint64_t shapes[][3] = {{0, 3, 1}, {0, 0, 0}, {0, 2048, 2048}, {100000, 100000, 7}, {5, 6, 7}};
    zarr_store *store = open_store((zarr_store_options){0});
    for (size_t i = 0; i < COUNT(shapes); i++) {
        const zarr_array_desc desc = {
            .dtype = ZARR_FLOAT32, .rank = 3, .shape = {shapes[i][0], shapes[i][1], shapes[i][2]}};
        zarr_array *array;
        zarr_array_info info;
        REQUIRE(create_anew(&array, store, "a", desc));
        zarr_array_get_info(array, &info);
        const uint64_t bytes = 4 * info.chunks[0] * info.chunks[1] * info.chunks[2];
        CHECK("neither tiny nor huge", bytes > 500 && bytes <= 1 << 20);
        for (int axis = 0; axis < 3; axis++)
            CHECK("within the shape", shapes[i][axis] == 0 || info.chunks[axis] <= shapes[i][axis]);
        zarr_array_close(array);
    }
    close_store(store);
}

void run_group_tests(void) {
    for (int i = 0; i < 2; i++) {
        open_store = i == 0 ? open_memory : open_scratch;
        RUN(test_a_tree_is_made_listed_and_deleted);
        RUN_UNLESS_TINY(test_a_walk_visits_each_group_before_its_children);
        RUN(test_bad_names_are_refused);
        RUN_UNLESS_TINY(test_what_exists_is_kept_opened_or_overwritten);
        RUN(test_rows_of_another_width_are_not_opened);
    }
    RUN_UNLESS_TINY(test_a_remote_store_is_asked_for_children_side_by_side);
    RUN(test_chunks_are_chosen_from_the_shape);
}
