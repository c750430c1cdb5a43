/* Nodes that only consolidated metadata describes, stores that deny listings, and what a refresh costs. */
#include "unit.h"

#define TREE "/ a g/ g/x z "

static uint32_t format;
static zarr_store *store;
static const zarr_options deferring = {.defer_consolidated = true};

static zarr_status create(zarr_store *in, const char *path, uint32_t if_exists) {
    const zarr_array_desc desc = {.dtype = ZARR_UINT8,
                                  .rank = 2,
                                  .shape = {2, 2},
                                  .chunks = {1, 2},
                                  .dims = {"time", "x"},
                                  .attributes = "{\"k\": 7}",
                                  .format = format,
                                  .if_exists = if_exists};
    return zarr_array_create(NULL, in, path, &desc, &last_error);
}

static void write_array(const char *path) {
    zarr_array *array;
    REQUIRE(create(store, path, 0));
    REQUIRE(zarr_array_open(&array, store, path, NULL, &last_error));
    REQUIRE(zarr_write(array, NULL, "abcd", 4, NULL, &last_error));
    zarr_array_close(array);
}

static void remove_key(const char *key) {
    const zarr_driver *driver = zarr_store_driver(store);
    REQUIRE(driver->remove(driver->context, &(zarr_batch){0}, key, NULL, &last_error));
}

static void strip(const char *path) {
    static const char *const names[] = {"zarr.json", ".zarray", ".zgroup", ".zattrs"};
    for (size_t i = 0; i < COUNT(names); i++) remove_key(json("%s%s%s", path, *path != '\0' ? "/" : "", names[i]));
}

static void set_up(void) {
    store = open_memory((zarr_store_options){0});
    write_array("a");
    write_array("g/x");
    write_array("z");
    REQUIRE(zarr_consolidate(store, "", NULL, &last_error));
}

static const char *values_of(zarr_store *from, const char *path) {
    static char text[5];
    zarr_array *array;
    zarr_status status = zarr_array_open(&array, from, path, NULL, &last_error);
    if (status == ZARR_OK) status = zarr_read(array, NULL, text, 4, NULL, &last_error);
    zarr_array_close(array);
    return status == ZARR_OK ? text : zarr_status_name(status);
}

/* What xarray would find. */
static const char *in_the_copy(void) {
    zarr_store *view = open_view(store, false, (zarr_store_options){.use_consolidated = true});
    const char *paths = walked(view, "");
    close_store(view);
    return paths;
}

static void test_a_described_array_opens_lists_and_reads(void) {
    set_up();
    strip("a");
    strip("g/x");
    for (int mode = 0; mode < 4; mode++) {
        zarr_store *view = open_view(store, mode < 2, (zarr_store_options){.use_consolidated = mode % 2});
        zarr_array *array;
        zarr_array_info info;
        zarr_node *node;
        int64_t value = 0;
        CHECK_TEXT("walk", walked(view, ""), TREE);
        CHECK_TEXT("read", values_of(view, "g/x"), "abcd");
        REQUIRE(zarr_array_open(&array, view, "a", NULL, &last_error));
        zarr_array_get_info(array, &info);
        CHECK_TEXT("dims", info.dims[0], "time");
        CHECK_OK("refresh", zarr_refresh(array, NULL, &last_error));
        CHECK_FAILS("append", zarr_append(array, "ef", 2, NULL, NULL, &last_error), ZARR_ERR_STALE,
                    "only consolidated");
        zarr_array_close(array);
        REQUIRE(zarr_node_open(&node, view, "a", NULL, &last_error));
        CHECK("attribute", zarr_attr_get_int(node, "k", &value, NULL) == ZARR_OK && value == 7);
        zarr_node_close(node);
        close_store(view);
    }
    close_store(store);
}

static void test_its_entry_survives_every_refresh(void) {
    set_up();
    strip("a");
    strip("g");
    strip("g/x");
    CHECK_OK("create", create(store, "g/y", 0));
    CHECK_OK("delete", zarr_delete(store, "z", NULL, &last_error));
    CHECK_OK("consolidate", zarr_consolidate(store, "", NULL, &last_error));
    CHECK_TEXT("the copy", in_the_copy(), "/ a g/ g/x g/y ");
    CHECK_TEXT("walk", walked(store, ""), "/ a g/ g/x g/y ");
    CHECK_FAILS("create on it", create(store, "a", 0), ZARR_ERR_EXISTS, "already exists");
    CHECK_FAILS("create in it", create(store, "a/b", 0), ZARR_ERR_TYPE, "an array");
    CHECK_OK("open it", create(store, "a", ZARR_OPEN_EXISTING));
    CHECK_TEXT("read", values_of(store, "a"), "abcd");
    CHECK_OK("overwrite it", create(store, "a", ZARR_OVERWRITE));
    CHECK_TEXT("new", values_of(store, "a"), "");
    CHECK_OK("delete one", zarr_delete(store, "g/x", NULL, &last_error));
    CHECK_TEXT("afterwards", in_the_copy(), "/ a g/ g/y ");
    CHECK("its chunks", !has_key(store, format == 2 ? "g/x/0.0" : "g/x/c/0/0"));
    close_store(store);
}

static void test_only_consolidating_drops_a_node_whose_folder_is_gone(void) {
    set_up();
    REQUIRE(create(store, "empty", 0));
    strip("empty");
    CHECK_TEXT("it does not open", values_of(store, "empty"), "ZARR_ERR_NOT_FOUND");
    CHECK_OK("create", create(store, "b", 0));
    CHECK_TEXT("a refresh", in_the_copy(), "/ a b empty g/ g/x z ");
    CHECK_OK("consolidate", zarr_consolidate(store, "", NULL, &last_error));
    CHECK_TEXT("on request", in_the_copy(), "/ a b g/ g/x z ");
    close_store(store);
}

static void test_a_deferred_deletion_does_not_come_back(void) {
    const zarr_options sparing = {.defer_consolidated = true, .keep_foreign = true};
    set_up();
    put_text(store, "g/x/2023", "mine");
    REQUIRE(zarr_delete(store, "a", &deferring, &last_error));
    REQUIRE(zarr_delete(store, "g/x", &sparing, &last_error));
    CHECK_TEXT("the copy stays", in_the_copy(), TREE);
    for (int mode = 0; mode < 4; mode++) {
        zarr_store *view = open_view(store, mode < 2, (zarr_store_options){.use_consolidated = mode % 2});
        CHECK_TEXT("read", values_of(view, "a"), mode % 2 ? "ZARR_ERR_STALE" : "ZARR_ERR_NOT_FOUND");
        CHECK_TEXT("spared", values_of(view, "g/x"), mode % 2 ? "ZARR_ERR_STALE" : "ZARR_ERR_NOT_FOUND");
        close_store(view);
    }
    CHECK_TEXT("walk", walked(store, ""), "/ g/ z ");
    close_store(store);
}

static const zarr_driver *inner;
static int changes_left;
static uint64_t bytes_read;

static zarr_status commit_some(void *context, void *writer, const zarr_condition *condition, zarr_error *error) {
    if (changes_left-- > 0) return inner->commit(context, writer, condition, error);
    inner->abort(context, writer);
    return ZARR_ERR_IO;
}

static zarr_status remove_some(void *context, zarr_batch *batch, const char *key, const zarr_condition *condition,
                               zarr_error *error) {
    return changes_left-- > 0 ? inner->remove(context, batch, key, condition, error) : ZARR_ERR_IO;
}

static zarr_status open_unlent(void *context, const char *key, const zarr_read_hint *hint, zarr_value *value,
                               zarr_error *error) {
    const zarr_status status = inner->open(context, key, hint, value, error);
    value->bytes = NULL;
    return status;
}

static zarr_status read_counted(void *context, const zarr_value *value, const zarr_range *ranges, size_t count,
                                zarr_error *error) {
    for (size_t i = 0; i < count; i++) bytes_read += ranges[i].size;
    return inner->read(context, value, ranges, count, error);
}

static zarr_status deny(void *context, const char *prefix, uint32_t flags, zarr_key_visitor visit, void *visit_context,
                        zarr_error *error) {
    (void)context, (void)prefix, (void)flags, (void)visit, (void)visit_context;
    return zarr_error_set(error, ZARR_ERR_PERMISSION, NULL, "AccessDenied");
}

static zarr_store *open_wrapped(int changes, bool lists) {
    zarr_driver driver = *(inner = zarr_store_driver(store));
    zarr_store *wrapped;
    driver.open = open_unlent;
    driver.read = read_counted;
    driver.commit = commit_some;
    driver.remove = remove_some;
    driver.destroy = NULL;
    if (!lists) driver.list = deny;
    changes_left = changes;
    bytes_read = 0;
    const zarr_store_options options = {.allocator = heap_allocator(), .single_writer = true};
    REQUIRE(zarr_store_open(&wrapped, &driver, &options, &last_error));
    return wrapped;
}

static void test_an_interrupted_deletion_does_not_come_back(void) {
    for (int kind = 0; kind < 4; kind++) {
        zarr_status status = ZARR_ERR_IO;
        for (int changes = 0; status != ZARR_OK; changes++) {
            set_up();
            REQUIRE(zarr_consolidate(store, "g", NULL, &last_error));
            zarr_store *failing = open_wrapped(changes, true);
            status = zarr_delete(failing, kind % 2 ? "g" : "g/x", kind < 2 ? NULL : &deferring, NULL);
            close_store(failing);
            const bool is_whole = strcmp(values_of(store, "g/x"), "abcd") == 0;
            if (!is_whole) CHECK_TEXT("or gone", values_of(store, "g/x"), "ZARR_ERR_NOT_FOUND");
            if (kind >= 2) REQUIRE(zarr_consolidate(store, "", NULL, &last_error));
            const bool has_chunks = has_key(store, format == 2 ? "g/x/0.0" : "g/x/c/0/0") &&
                                    has_key(store, format == 2 ? "g/x/1.0" : "g/x/c/1/0");
            CHECK("no copy shows fill in place of values", has_chunks || strstr(in_the_copy(), "g/x") == NULL);
            REQUIRE(create(store, "b", 0));
            CHECK_EQUAL("the next change mends the copy", strstr(in_the_copy(), "g/x") != NULL, is_whole);
            close_store(store);
        }
    }
}

static void test_a_store_of_nothing_but_zmetadata_and_chunks(void) {
    static const char *const paths[] = {"", "a", "g", "g/x", "g/empty", "z"};
    format = 2;
    set_up();
    REQUIRE(create(store, "g/empty", 0));
    for (size_t i = 0; i < COUNT(paths); i++) strip(paths[i]);
    CHECK_TEXT("walk", walked(store, ""), "/ a g/ g/empty g/x z ");
    CHECK_TEXT("an array without chunks", values_of(store, "g/empty"), "");
    zarr_store *view = open_view(store, false, (zarr_store_options){0});
    CHECK_TEXT("without a listing", walked(view, ""), "/ a g/ g/empty g/x z ");
    CHECK_TEXT("read", values_of(view, "g/x"), "abcd");
    close_store(view);
    format = 0;
    CHECK_OK("create", create(store, "b", 0));
    CHECK("in its format", has_key(store, "b/.zarray") && !has_key(store, "zarr.json"));
    CHECK_OK("consolidate", zarr_consolidate(store, "", NULL, &last_error));
    CHECK_TEXT("the copy", in_the_copy(), "/ a b g/ g/empty g/x z ");
    CHECK_OK("delete", zarr_delete(store, "b", &deferring, &last_error));
    CHECK_OK("delete", zarr_delete(store, "g", &deferring, &last_error));
    CHECK_TEXT("that cannot wait", walked(store, ""), "/ a z ");
    close_store(store);
}

static bool count_chunk(void *count, const char *key, const zarr_region *region) {
    (void)key, (void)region;
    return ++*(int *)count > 0;
}

static void test_a_store_that_denies_listings_is_listed_from_its_copy(void) {
    zarr_array *array;
    int chunks = 0;
    set_up();
    put_text(store, "old/.zarray",
             json("{'zarr_format': 2, 'shape': [2, 2], 'chunks': [1, 2], 'dtype': '|u1', 'order': 'C'}"));
    put_text(store, "old/0/0", "ab");
    put_text(store, "old/1/0", "cd");
    put_text(store, "bare/.zgroup", json("{'zarr_format': 2}"));
    zarr_store *denying = open_wrapped(1000, false);
    CHECK_TEXT("walk", walked(denying, ""), TREE);
    CHECK_TEXT("below the copy", walked(denying, "g"), "g/ g/x ");
    CHECK("a group that it lacks", strstr(walked(denying, "bare"), "bare: listing was denied") != NULL);
    CHECK_TEXT("an undeclared separator", values_of(denying, "old"), "abcd");
    CHECK_TEXT("no node", values_of(denying, "nothing"), "ZARR_ERR_NOT_FOUND");
    REQUIRE(zarr_array_open(&array, denying, "a", NULL, &last_error));
    CHECK_OK("chunks", zarr_list_chunks(array, NULL, 0, count_chunk, &chunks, NULL, &last_error));
    CHECK_EQUAL("chunks", chunks, 2);
    zarr_array_close(array);
    remove_key("old/0/0");
    CHECK_TEXT("nested chunks are never fill", values_of(denying, "old"), "ZARR_ERR_METADATA");
    const uint64_t before = digest(store);
    CHECK_FAILS("delete", zarr_delete(denying, "a", NULL, &last_error), ZARR_ERR_PERMISSION, "a: cannot list: Access");
    CHECK_FAILS("overwrite", create(denying, "a", ZARR_OVERWRITE), ZARR_ERR_PERMISSION, "cannot list");
    CHECK_EQUAL("unchanged", digest(store), before);
    close_store(denying);
    close_store(store);
}

static uint64_t bytes_for_a_deferred_create(int arrays) {
    store = open_memory((zarr_store_options){.defer_consolidated = true});
    for (int i = 0; i < arrays; i++) REQUIRE(create(store, json("a%d", i), 0));
    REQUIRE(zarr_consolidate(store, "", NULL, &last_error));
    zarr_store *counting = open_wrapped(1000, true);
    const zarr_array_desc desc = {.dtype = ZARR_UINT8, .options = &deferring};
    CHECK_OK("create", zarr_array_create(NULL, counting, "new/x", &desc, &last_error));
    CHECK("in the group's format", has_key(store, format == 2 ? "new/x/.zarray" : "new/x/zarr.json"));
    close_store(counting);
    close_store(store);
    return bytes_read;
}

static void test_a_deferred_create_does_not_read_the_copy(void) {
    CHECK_EQUAL("bytes", bytes_for_a_deferred_create(200), bytes_for_a_deferred_create(20));
}

static void test_a_large_array_is_not_taken_for_a_group(void) {
    static char attributes[9000];
    snprintf(attributes, sizeof attributes, "{\"consolidated_metadata\": \"%8000s\"}", "");
    store = open_memory((zarr_store_options){.defer_consolidated = true});
    const zarr_array_desc desc = {.dtype = ZARR_UINT8, .attributes = attributes};
    REQUIRE(zarr_array_create(NULL, store, "a", &desc, &last_error));
    CHECK_FAILS("create", create(store, "a/b", 0), ZARR_ERR_TYPE, "an array");
    close_store(store);
}

static void test_consolidating_needs_no_room_for_a_third_copy(void) {
    static uint8_t memory[1 << 18];
    store = open_memory((zarr_store_options){0});
    for (int i = 0; i < 100; i++) REQUIRE(create(store, json("a%d", i), 0));
    REQUIRE(zarr_consolidate(store, "", NULL, &last_error));
    const size_t size = (size_t)get_key(store, format == 2 ? ".zmetadata" : "zarr.json", NULL, 0);
    const zarr_allocator pool = zarr_pool(memory, 3 * size - size / 4);
    zarr_store *view = open_view(store, true, (zarr_store_options){.allocator = &pool});
    CHECK_OK("consolidate", zarr_consolidate(view, "", NULL, &last_error));
    CHECK_OK("create", create(view, "new", 0));
    CHECK_OK("attribute", zarr_attr_set_int(view, "a1", "k", 1000, NULL, &last_error));
    close_store(view);
    close_store(store);
}

static void test_six_arrays_consolidate_in_16_kib(void) {
    static uint8_t memory[1 << 14];
    store = open_memory((zarr_store_options){0});
    const zarr_allocator pool = zarr_pool(memory, sizeof memory);
    zarr_store *view = open_view(store, true, (zarr_store_options){.allocator = &pool});
    for (int i = 0; i < 6; i++) REQUIRE(create(view, json("variable%d", i), 0));
    CHECK_OK("first", zarr_consolidate(view, "", NULL, &last_error));
    CHECK_OK("again", zarr_consolidate(view, "", NULL, &last_error));
    close_store(view);
    close_store(store);
}

static void test_each_allocation_may_fail(void) {
    bool failed = true;
    for (int n = 0; failed; n++) {
        set_up();
        strip("a");
        zarr_store *view = open_view(store, true, (zarr_store_options){.allocator = scarce_allocator()});
        allocations_left = n;
        const bool works = strcmp(values_of(view, "a"), "abcd") == 0 && strcmp(walked(view, ""), TREE) == 0 &&
                           create(view, "z", ZARR_OVERWRITE) == ZARR_OK;
        failed = allocations_left < 0;
        allocations_left = -1;
        CHECK_EQUAL(last_error.message, works, !failed);
        close_store(view);
        CHECK_EQUAL("held", allocations_held, 0);
        CHECK_TEXT("the entry", values_of(store, "a"), "abcd");
        close_store(store);
    }
}

void run_described_tests(void) {
    for (format = 2; format <= 3; format++) {
        RUN(test_a_described_array_opens_lists_and_reads);
        RUN(test_its_entry_survives_every_refresh);
        RUN(test_only_consolidating_drops_a_node_whose_folder_is_gone);
        RUN(test_a_deferred_deletion_does_not_come_back);
        RUN(test_an_interrupted_deletion_does_not_come_back);
        RUN(test_a_store_that_denies_listings_is_listed_from_its_copy);
        RUN(test_a_deferred_create_does_not_read_the_copy);
        RUN(test_consolidating_needs_no_room_for_a_third_copy);
        RUN(test_six_arrays_consolidate_in_16_kib);
        RUN(test_each_allocation_may_fail);
    }
    RUN(test_a_store_of_nothing_but_zmetadata_and_chunks);
    RUN(test_a_large_array_is_not_taken_for_a_group);
}
