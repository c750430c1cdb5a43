/* What a directory can hold that is no key, and keys that would lead out of it. */
#define _POSIX_C_SOURCE 200809L
#include "unit.h"

#if !defined(ZARR_NO_OS) && !defined(_WIN32)
#include <sys/stat.h>
#include <unistd.h>

static const zarr_array_desc small = {.dtype = ZARR_UINT8, .rank = 1, .shape = {3}, .chunks = {1}};

/* The text lasts until the next call. */
static const char *file_of(const char *key) {
    static char path[1100];
    snprintf(path, sizeof path, "%s/%s", scratch_path, key);
    return path;
}

static void test_no_key_leaves_the_root(void) {
    static const char *const outside[] = {"..", "../x", "a/../../x", "a/.."}, *const inside[] = {"..a", "a..",
                                                                                                 "b/a..b"};
    static char long_name[5000];
    zarr_store *store = open_scratch((zarr_store_options){0});
    const zarr_driver *driver = zarr_store_driver(store);
    zarr_batch batch = {0};
    zarr_array *array;
    void *writer;
    for (size_t i = 0; i < COUNT(outside); i++) {
        CHECK_FAILS(outside[i],
                    driver->open(driver->context, outside[i], &(zarr_read_hint){0}, &(zarr_value){0}, &last_error),
                    ZARR_ERR_ARGUMENT, "within the store");
        CHECK_FAILS(outside[i], driver->begin(driver->context, &batch, outside[i], &writer, &last_error),
                    ZARR_ERR_ARGUMENT, "within the store");
    }
    CHECK_FAILS("list", driver->list(driver->context, "../", 0, NULL, NULL, &last_error), ZARR_ERR_ARGUMENT, "within");
    for (size_t i = 0; i < COUNT(inside); i++)
        CHECK_OK(inside[i], zarr_array_create(NULL, store, inside[i], &small, &last_error));
    CHECK_TEXT("dots within a name", walked(store, ""), "/ ..a a.. b/ b/a..b ");
    memset(long_name, 'x', sizeof long_name - 1);
    CHECK_FAILS("long", zarr_array_open(&array, store, long_name, NULL, &last_error), ZARR_ERR_LIMIT, "path exceeds");
    close_store(store);
}

static void test_what_is_no_file_is_never_fill(void) {
    zarr_store *store = open_scratch((zarr_store_options){0});
    zarr_array *array;
    uint8_t value;
    REQUIRE(zarr_array_create(&array, store, "", &small, &last_error));
    CHECK("made", mkdir(file_of("c"), 0777) == 0 && mkdir(file_of("c/0"), 0777) == 0 &&
                      symlink("nowhere", file_of("c/1")) == 0 && symlink("2", file_of("c/2")) == 0);
    for (uint64_t i = 0; i < 3; i++)
        CHECK_FAILS("read", zarr_read(array, &(zarr_region){.start = {i}, .count = {1}}, &value, 1, NULL, &last_error),
                    ZARR_ERR_IO,
                    i == 0   ? "c/0: cannot open: it is not a plain file"
                    : i == 1 ? "link to nothing"
                             : "c/2");
    zarr_array_close(array);
    close_store(store);
}

static bool see_no_chunk(void *context, const char *key, const zarr_region *region) {
    CHECK(key, context == region);
    return true;
}

static void test_chunks_behind_a_broken_link_are_never_fill(void) {
    const zarr_array_desc desc = {.dtype = ZARR_UINT8, .rank = 2, .shape = {2, 2}, .chunks = {1, 1}};
    const char *words = "cannot open: it or its folder is a link to nothing";
    zarr_store *store = open_scratch((zarr_store_options){0});
    zarr_array *array;
    uint8_t values[4] = {1, 1, 1, 1};
    REQUIRE(zarr_array_create(&array, store, "", &desc, &last_error));
    CHECK("made", symlink("disk", file_of("c")) == 0);
    CHECK_FAILS("read", zarr_read(array, NULL, values, 4, NULL, &last_error), ZARR_ERR_IO, words);
    CHECK_FAILS("list", zarr_list_chunks(array, NULL, 0, see_no_chunk, NULL, NULL, &last_error), ZARR_ERR_IO, words);
    CHECK("mounted", mkdir(file_of("disk"), 0777) == 0);
    CHECK_OK("read", zarr_read(array, NULL, values, 4, NULL, &last_error));
    CHECK("fill", memcmp(values, (uint8_t[4]){0}, 4) == 0);
    CHECK_OK("list", zarr_list_chunks(array, NULL, 0, see_no_chunk, NULL, NULL, &last_error));
    zarr_array_close(array);
    close_store(store);
}

static void test_a_linked_node_is_walked_but_not_deleted_through(void) {
    zarr_store *store = open_scratch((zarr_store_options){0});
    REQUIRE(zarr_array_create(NULL, store, "a", &small, &last_error));
    REQUIRE(zarr_group_create(store, "g", NULL, &last_error));
    CHECK("made", symlink("../a", file_of("g/link")) == 0 && symlink("nowhere", file_of("g/broken")) == 0);
    CHECK_TEXT("walk", walked(store, ""), "/ a g/ g/link ");
    CHECK_OK("delete", zarr_delete(store, "g", NULL, &last_error));
    CHECK_TEXT("what it pointed to stays", walked(store, ""), "/ a ");
    close_store(store);
}

static void test_links_back_to_a_group_are_an_error_at_once(void) {
    static const char *const links[][4] = {
        {".", "g/one", ".", "g/two"}, {"..", "g/one", "..", "g/two"}, {"../h", "g/one", "../g", "h/two"}};
    const zarr_array_desc desc = {.dtype = ZARR_UINT8, .rank = 1, .shape = {4}, .chunks = {1}};
    const char *words = "a link to a folder that it lies in";
    zarr_array *array;
    for (size_t i = 0; i < COUNT(links); i++) {
        zarr_store *store = open_scratch((zarr_store_options){0});
        REQUIRE(zarr_array_create(&array, store, "h/a", &desc, &last_error));
        REQUIRE(zarr_group_create(store, "g", NULL, &last_error));
        CHECK("made", symlink("..", file_of("outside")) == 0);
        CHECK_TEXT("one that leads to no node is no matter", walked(store, ""), "/ g/ h/ h/a ");
        for (size_t k = 0; k < 4; k += 2) CHECK("made", symlink(links[i][k], file_of(links[i][k + 1])) == 0);
        CHECK("walk", strstr(walked(store, ""), words) != NULL);
        CHECK_FAILS("consolidate", zarr_consolidate(store, "", NULL, &last_error), ZARR_ERR_LIMIT, words);
        CHECK("made", symlink(".", file_of("h/a/one")) == 0 && symlink(".", file_of("h/a/two")) == 0);
        CHECK_FAILS("chunks", zarr_list_chunks(array, NULL, 0, see_no_chunk, NULL, NULL, &last_error), ZARR_ERR_LIMIT,
                    words);
        zarr_array_close(array);
        CHECK_OK("delete", zarr_delete(store, "g", NULL, &last_error));
        CHECK("what they pointed to stays", has_key(store, "h/a/zarr.json") && has_key(store, "zarr.json"));
        CHECK_OK("delete all", zarr_delete(store, "", NULL, &last_error));
        close_store(store);
    }
}

static void test_keep_foreign_removes_only_links_that_lead_to_zarr(void) {
    const zarr_options keeping = {.keep_foreign = true};
    const zarr_array_desc nested = {.dtype = ZARR_UINT8, .rank = 2, .format = 2, .separator = '/'};
    zarr_store *store = open_scratch((zarr_store_options){0});
    REQUIRE(zarr_array_create(NULL, store, "a", &small, &last_error));
    REQUIRE(zarr_array_create(NULL, store, "g/n", &nested, &last_error));
    put_text(store, "disk/0", "a chunk");
    put_text(store, "g/n/2023", "mine");
    CHECK("made", symlink("../a", file_of("g/node")) == 0 && symlink("../disk", file_of("g/mine")) == 0 &&
                      symlink("nowhere", file_of("g/broken")) == 0 && symlink("../../disk", file_of("g/n/0")) == 0);
    CHECK_OK("delete", zarr_delete(store, "g", &keeping, &last_error));
    CHECK("removed", !has_key(store, "g/node/zarr.json") && !has_key(store, "g/n/0/0"));
    CHECK("kept", has_key(store, "g/mine/0") && has_key(store, "g/n/2023") && has_key(store, "a/zarr.json"));
    close_store(store);
}

static void test_a_lock_of_this_release_is_no_evidence_of_a_deletion(void) {
    zarr_store *store = open_scratch((zarr_store_options){0});
    const zarr_locks *locks = &zarr_store_driver(store)->locks;
    put_text(store, "a/c/0", "mine");
    for (uint32_t mode = ZARR_LOCK_NODE_SHARED; mode <= ZARR_LOCK_NODE_EXCLUSIVE; mode++) {
        void *held;
        REQUIRE(locks->acquire(locks->context, "a", mode, 0, &held, &last_error));
        char left[8] = "";
        const long size = get_key(store, "a/.node.__lock", left, sizeof left);
        locks->release(locks->context, held);
        put_key(store, "a/.node.__lock", left, (size_t)size); /* As a kill would have left it. */
        CHECK_FAILS("create", zarr_array_create(NULL, store, "a", &small, &last_error), ZARR_ERR_EXISTS, "a/c/0: ");
    }
    close_store(store);
}

static void test_the_root_is_a_directory(void) {
    zarr_store *store = open_scratch((zarr_store_options){0}), *other;
    REQUIRE(zarr_array_create(NULL, store, "a", &small, &last_error));
    CHECK_FAILS("NULL", zarr_store_open_dir(&other, NULL, NULL, &last_error), ZARR_ERR_ARGUMENT, "empty");
    CHECK_FAILS("empty", zarr_store_open_dir(&other, "", NULL, &last_error), ZARR_ERR_ARGUMENT, "empty");
    CHECK_FAILS("a file", zarr_store_open_dir(&other, file_of("zarr.json"), NULL, &last_error), ZARR_ERR_TYPE,
                "a file, not a directory");
    CHECK_FAILS("kernels", zarr_store_open_dir(&other, file_of(""), &(zarr_store_options){.kernels = 99}, &last_error),
                ZARR_ERR_UNSUPPORTED, "kernels");
    REQUIRE(zarr_store_open_dir(&other, file_of("/"), &(zarr_store_options){.single_writer = true}, &last_error));
    CHECK_TEXT("final slashes", walked(other, ""), "/ a ");
    CHECK("a temporary that a crash left", link(file_of("zarr.json"), json("%s/a/c.__lock", scratch_path)) == 0);
    CHECK_OK("delete", zarr_delete(other, "a", NULL, &last_error));
    CHECK("it goes too", access(file_of("a"), F_OK) != 0);
    close_store(other);
    close_store(store);
}

void run_directory_tests(void) {
    RUN_UNLESS_TINY(test_no_key_leaves_the_root);
    RUN(test_what_is_no_file_is_never_fill);
    RUN_UNLESS_TINY(test_chunks_behind_a_broken_link_are_never_fill);
    RUN_UNLESS_TINY(test_a_linked_node_is_walked_but_not_deleted_through);
    RUN_UNLESS_TINY(test_links_back_to_a_group_are_an_error_at_once);
    RUN_UNLESS_TINY(test_keep_foreign_removes_only_links_that_lead_to_zarr);
    RUN(test_a_lock_of_this_release_is_no_evidence_of_a_deletion);
    RUN_UNLESS_TINY(test_the_root_is_a_directory);
}
#else
void run_directory_tests(void) {
}
#endif
