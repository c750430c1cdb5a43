/* What a create, an overwrite and a deletion may remove, and what they must leave. */
#include "unit.h"

#define MARKER ".unfinished.1"

static zarr_store *(*open_store)(zarr_store_options options);
static const zarr_options keeping = {.keep_foreign = true};

static zarr_array_desc bytes_in(uint32_t format, uint32_t if_exists) {
    return (zarr_array_desc){.dtype = ZARR_UINT8,
                             .rank = 1,
                             .shape = {4},
                             .chunks = {2},
                             .codec = ZARR_CODEC_NONE,
                             .format = format,
                             .if_exists = if_exists};
}

static zarr_status create(zarr_store *store, const char *path, zarr_array_desc desc) {
    return zarr_array_create(NULL, store, path, &desc, &last_error);
}

static void write_array(zarr_store *store, const char *path, zarr_array_desc desc) {
    zarr_array *array;
    REQUIRE(zarr_array_create(&array, store, path, &desc, &last_error));
    REQUIRE(zarr_write(array, NULL, "abcd", 4, NULL, &last_error));
    zarr_array_close(array);
}

/* The values, or "" for fill, or the failure. */
static const char *values_of(zarr_store *store, const char *path) {
    static char text[5];
    zarr_array *array;
    if (zarr_array_open(&array, store, path, NULL, &last_error) != ZARR_OK) return "no array";
    REQUIRE(zarr_read(array, NULL, text, 4, NULL, &last_error));
    zarr_array_close(array);
    for (size_t i = 0; i < 4; i++)
        if (text[i] == '\0') text[i] = '_';
    return text;
}

static void test_files_that_look_like_chunks_are_refused_by_name(void) {
    static const struct {
        uint32_t format;
        const char *key;
    } cases[] = {{2, "a/2023"}, {2, "a/0"}, {3, "a/c/0"}, {3, "a/c/1/5"}, {3, "a/c"}, {2, "a/.zattrs"}};
    for (size_t i = 0; i < COUNT(cases); i++) {
        zarr_store *store = open_store((zarr_store_options){0});
        const char *key = cases[i].key;
        put_text(store, key, "{\"mine\": 1}");
        for (uint32_t attempt = 0; attempt < 4; attempt++) /* A refusal is no evidence for the next one. */
            CHECK_FAILS(key, create(store, "a", bytes_in(cases[i].format, attempt % 2)), ZARR_ERR_EXISTS, key);
        CHECK(key, has_key(store, key));
        if (!library_is_tiny) {
            CHECK_OK(key, create(store, "a", bytes_in(cases[i].format, ZARR_OVERWRITE)));
            CHECK(key, !has_key(store, key));
        }
        close_store(store);
    }
}

/* What release 1.0 left where there are no lock files, and the way out for a build without ZARR_OVERWRITE. */
static void test_leftovers_without_evidence_go_with_a_group_made_over_them(void) {
    zarr_store *store = open_store((zarr_store_options){0});
    put_text(store, "a/c/0", "ab");
    CHECK_OK("group", zarr_group_create(store, "a", NULL, &last_error));
    CHECK_OK("delete", zarr_delete(store, "a", NULL, &last_error));
    CHECK_OK("create", create(store, "a", bytes_in(3, 0)));
    CHECK_TEXT("values", values_of(store, "a"), "____");
    close_store(store);
}

static void test_other_files_are_not_in_the_way(void) {
    static const char *const keys[] = {"v2/2024/12/25", "v2/1.2.3", "v2/c/0", "v3/2023", "v3/c/notes", "v3/.zattrs"};
    zarr_store *store = open_store((zarr_store_options){0});
    for (size_t i = 0; i < COUNT(keys); i++) put_text(store, keys[i], "mine");
    put_text(store, "v2/.zattrs", "{ }\n");
    CHECK_OK("v2", create(store, "v2", bytes_in(2, 0)));
    CHECK_OK("v3", create(store, "v3", bytes_in(3, 0)));
    for (size_t i = 0; i < COUNT(keys); i++) CHECK(keys[i], has_key(store, keys[i]));
    put_text(store, "b/c/0/.zarray", "{}");
    CHECK_FAILS("a node below", create(store, "b", bytes_in(3, library_is_tiny ? 0 : ZARR_OVERWRITE)), ZARR_ERR_EXISTS,
                "b/c/0/.zarray: ");
    put_text(store, "g/.zattrs", "{\"mine\": 1}");
    CHECK_FAILS("a group", zarr_group_create(store, "g", &(zarr_group_desc){.format = 2}, &last_error), ZARR_ERR_EXISTS,
                "g/.zattrs: ");
    CHECK_OK("a parent", create(store, "g/x", bytes_in(2, 0)));
    CHECK("takes the attributes", has_key(store, "g/.zattrs"));
    close_store(store);
}

/* A store whose changes all fail from some point on, as after a kill. It takes no locks, so it leaves none. */
static const zarr_driver *inner;
static int changes_left;
static bool is_full;

static zarr_status commit_some(void *context, void *writer, const zarr_condition *condition, zarr_error *error) {
    if (!is_full && changes_left-- > 0) return inner->commit(context, writer, condition, error);
    inner->abort(context, writer);
    return is_full ? ZARR_ERR_NO_SPACE : ZARR_ERR_IO;
}

static zarr_status remove_some(void *context, zarr_batch *batch, const char *key, const zarr_condition *condition,
                               zarr_error *error) {
    return changes_left-- > 0 ? inner->remove(context, batch, key, condition, error) : ZARR_ERR_IO;
}

static zarr_store *open_failing(zarr_store *store, int changes, bool full) {
    zarr_driver driver = *(inner = zarr_store_driver(store));
    driver.commit = commit_some;
    driver.remove = remove_some;
    driver.destroy = NULL;
    changes_left = changes;
    is_full = full;
    const zarr_store_options options = {.allocator = heap_allocator(), .single_writer = true, .no_sync = true};
    REQUIRE(zarr_store_open(&store, &driver, &options, &last_error));
    return store;
}

static void test_an_interrupted_change_never_blocks_the_next_create(void) {
    for (uint32_t kind = 0; kind < (library_is_tiny ? 2 : 4); kind++) {
        const uint32_t format = 2 + kind % 2;
        zarr_status status = ZARR_ERR_IO;
        for (int changes = 0; status != ZARR_OK; changes++) {
            zarr_store *store = open_store((zarr_store_options){0});
            zarr_array_desc desc = bytes_in(format, library_is_tiny ? 0 : ZARR_OVERWRITE);
            desc.attributes = "{\"run\": 1}";
            write_array(store, "a", desc);
            zarr_store *failing = open_failing(store, changes, false);
            desc.attributes = "{\"run\": 2}";
            status = kind < 2 ? zarr_delete(failing, "a", NULL, NULL) : create(failing, "a", desc);
            close_store(failing);
            CHECK("a finished change leaves no marker", status != ZARR_OK || !has_key(store, "a/" MARKER));
            const bool survived = strcmp(values_of(store, "a"), "abcd") == 0;
            CHECK_OK("create", create(store, "a", bytes_in(format, ZARR_OPEN_EXISTING)));
            CHECK_TEXT("whole or gone", values_of(store, "a"), survived ? "abcd" : "____");
            close_store(store);
        }
    }
}

static void test_a_full_store_still_deletes(void) {
    zarr_store *store = open_store((zarr_store_options){0});
    write_array(store, "g/a", bytes_in(3, 0));
    write_array(store, "b", bytes_in(3, 0));
    REQUIRE(zarr_consolidate(store, "g", NULL, &last_error));
    zarr_store *full = open_failing(store, 1000, true);
    CHECK_OK("delete", zarr_delete(full, "g", NULL, &last_error));
    CHECK("gone", !has_key(store, "g/a/c/0") && !has_key(store, "g/zarr.json"));
    REQUIRE(zarr_consolidate(store, "", NULL, &last_error));
    CHECK_EQUAL("under a copy", zarr_delete(full, "b", NULL, &last_error), ZARR_ERR_OUTCOME_UNKNOWN);
    CHECK("gone too", !has_key(store, "b/c/0"));
    close_store(full);
    close_store(store);
}

static void test_evidence_vouches_only_for_keys_of_its_form(void) {
    static const struct {
        const char *evidence, *text, *key;
        uint32_t format;
        bool goes;
    } cases[] = {
        {"a/" MARKER, "c\n", "a/c/0", 3, true},
        {"a/" MARKER, "c\n", "a/2023", 2, false},
        {"a/" MARKER, "2\n", "a/2023", 2, false},
        {"a/" MARKER, "0\n", "a/0", 2, false},
        {"a/" MARKER, "0\n", "a/.zattrs", 2, true},
        {"a/" MARKER, "1\r\n", "a/0", 2, true},
        {"a/" MARKER, "*\n", "a/0", 2, true},
        {"a/" MARKER, "what?", "a/0", 2, false},
        {"a/.unfinished.2", "*\n", "a/0", 2, false},
        {"a/.node.__lock", "", "a/0", 2, true},
        {"a/.node.__lock", "holder 1\nterm_ms 9\nrenewals 0\n", "a/c/0", 3, true},
        {"a/.node.__lock", "holder 1\nterm_ms 9\nrenewals 0\nversion 2\n", "a/c/0", 3, false},
        {"a/.node.__lock", " ", "a/0", 2, false},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        zarr_store *store = open_store((zarr_store_options){0});
        put_text(store, cases[i].key, "ab");
        put_text(store, cases[i].evidence, cases[i].text);
        CHECK_EQUAL(cases[i].text, create(store, "a", bytes_in(cases[i].format, 0)),
                    cases[i].goes ? ZARR_OK : ZARR_ERR_EXISTS);
        CHECK_EQUAL(cases[i].text, has_key(store, cases[i].key), !cases[i].goes);
        CHECK(cases[i].text, !cases[i].goes || !has_key(store, "a/" MARKER));
        close_store(store);
    }
    zarr_store *store = open_store((zarr_store_options){0});
    put_text(store, "a/.node.__lock", "");
    put_text(store, "a/c/0", "ab");
    put_text(store, "a/2023", "mine");
    CHECK_FAILS("beside v3's chunks", create(store, "a", bytes_in(2, 0)), ZARR_ERR_EXISTS, "a/2023: ");
    CHECK_OK("which still go", create(store, "a", bytes_in(3, 0)));
    CHECK("alone", !has_key(store, "a/c/0") && has_key(store, "a/2023"));
    close_store(store);
}

static void test_a_foreign_file_with_the_name_of_metadata_is_no_node(void) {
    static const char *const texts[] = {"{\"name\":\"x\"}", "[1]", "{\"about\": {\"zarr_format\": 3}}", "name: x", ""};
    static const char *const keys[] = {"a/zarr.json", "a/.zarray", "a/.zgroup"};
    for (size_t i = 0; i < COUNT(texts) * COUNT(keys); i++) {
        const char *text = texts[i / COUNT(keys)], *key = keys[i % COUNT(keys)];
        zarr_store *store = open_store((zarr_store_options){0});
        put_text(store, key, text);
        put_text(store, "a/notes", "mine");
        CHECK_FAILS(text, zarr_delete(store, "a", NULL, &last_error), ZARR_ERR_NOT_FOUND, key);
        CHECK_FAILS(text, create(store, "a", bytes_in(3, ZARR_OVERWRITE)), ZARR_ERR_EXISTS, key);
        CHECK(text, has_key(store, key) && has_key(store, "a/notes") && !has_key(store, "zarr.json"));
        close_store(store);
    }
}

static void test_a_torn_node_can_be_replaced(void) {
    static const char *const texts[] = {"{\"zarr_format\": 3, \"node_t", "{\"zarr_format\": 9}", "", "{}", "\xff\xff"};
    for (size_t i = 0; i < 2 * COUNT(texts); i++) {
        zarr_store *store = open_store((zarr_store_options){0});
        const uint32_t format = 2 + i % 2;
        write_array(store, "a", bytes_in(format, 0));
        put_text(store, format == 2 ? "a/.zarray" : "a/zarr.json", texts[i / 2]);
        put_text(store, "a/notes", "mine");
        CHECK_OK(texts[i / 2], create(store, "a", bytes_in(format, ZARR_OVERWRITE)));
        CHECK_TEXT(texts[i / 2], values_of(store, "a"), "____");
        CHECK_EQUAL("other files go only with a node that says it is one", has_key(store, "a/notes"), i / 2 >= 2);
        close_store(store);
    }
}

static void test_keep_foreign_spares_all_that_is_not_zarr(void) {
    static const char *const mine[] = {"g/notes",     "g/2023",          "g/docs/1",        "g/a/notes",
                                       "g/a/2024/12", "g/app/zarr.json", "g/old/x/.zgroup", "g/h/b/c/notes"};
    for (uint32_t kind = 0; kind < 4; kind++) {
        zarr_store *store = open_store((zarr_store_options){0});
        zarr_array_desc desc = bytes_in(2 + kind % 2, ZARR_OVERWRITE);
        desc.dims[0] = "x";
        write_array(store, "g/a", desc);
        write_array(store, "g/h/b", desc);
        REQUIRE(zarr_consolidate(store, "g", NULL, &last_error));
        for (size_t i = 0; i < COUNT(mine); i++) put_text(store, mine[i], "{\"name\": \"x\"}");
        desc = bytes_in(3, ZARR_OVERWRITE);
        desc.options = &keeping;
        CHECK_OK("remove", kind < 2 ? zarr_delete(store, "g", &keeping, &last_error) : create(store, "g", desc));
        for (size_t i = 0; i < COUNT(mine); i++) CHECK(mine[i], has_key(store, mine[i]));
        static const char *const ours[] = {"g/.zmetadata", "g/.zgroup",   "g/a/.zattrs",     "g/a/0",
                                           "g/a/c/1",      "g/h/.zgroup", "g/h/b/zarr.json", "g/a/.unfinished.1"};
        for (size_t i = 0; i < COUNT(ours); i++) CHECK(ours[i], !has_key(store, ours[i]));
        CHECK_TEXT("what is there", values_of(store, "g"), kind < 2 ? "no array" : "____");
        close_store(store);
    }
}

static void test_the_rules_for_new_names_do_not_bind_other_writers_nodes(void) {
    static const char *const names[] = {"._a", "__xarray_dataarray_variable__", "x.partial"};
    zarr_store *store = open_store((zarr_store_options){0});
    const zarr_options copying = {.any_name = true};
    zarr_array_desc desc = bytes_in(3, 0);
    desc.options = &copying;
    for (size_t i = 0; i < COUNT(names); i++) {
        CHECK_FAILS(names[i], create(store, names[i], bytes_in(3, 0)), ZARR_ERR_ARGUMENT, "cannot be named");
        CHECK_OK(names[i], create(store, names[i], desc));
        CHECK_OK("open", create(store, names[i], bytes_in(3, ZARR_OPEN_EXISTING)));
    }
    CHECK_OK("group", zarr_group_create(store, "__g", &(zarr_group_desc){.options = &copying}, &last_error));
    CHECK_OK("below one", create(store, "__g/x", bytes_in(3, 0)));
    put_text(store, "z.zip.__staged.partial/zarr.json", json("{'zarr_format': 3, 'node_type': 'group'}"));
    CHECK_TEXT("listed", walked(store, ""), "/ ._a __g/ __g/x __xarray_dataarray_variable__ x.partial ");
    static const char *const never[] = {"..", "zarr.json", "a.__lock", MARKER};
    for (size_t i = 0; i < COUNT(never); i++)
        CHECK_FAILS(never[i], create(store, never[i], desc), ZARR_ERR_ARGUMENT, "cannot be named");
    close_store(store);
}

void run_leftover_tests(void) {
    for (int i = 0; i < 2; i++) {
        open_store = i == 0 ? open_memory : open_scratch;
        RUN(test_files_that_look_like_chunks_are_refused_by_name);
        RUN(test_leftovers_without_evidence_go_with_a_group_made_over_them);
        RUN(test_other_files_are_not_in_the_way);
        RUN(test_an_interrupted_change_never_blocks_the_next_create);
        RUN_UNLESS_TINY(test_a_full_store_still_deletes);
        RUN_UNLESS_TINY(test_evidence_vouches_only_for_keys_of_its_form);
        RUN_UNLESS_TINY(test_a_foreign_file_with_the_name_of_metadata_is_no_node);
        RUN_UNLESS_TINY(test_a_torn_node_can_be_replaced);
        RUN_UNLESS_TINY(test_keep_foreign_spares_all_that_is_not_zarr);
        RUN_UNLESS_TINY(test_the_rules_for_new_names_do_not_bind_other_writers_nodes);
    }
}
