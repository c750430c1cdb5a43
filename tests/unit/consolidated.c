/* Reading consolidated metadata, in both formats: when it is used, how fresh it is, and that no change trusts it. */
#include "unit.h"

#define TREE "/ a a.b g/ g/h/ g/h/y g/x g0 "

static uint32_t format;
static zarr_store *store;

static void add_array(const char *path, uint32_t dtype) {
    const zarr_array_desc desc = {.dtype = dtype,
                                  .rank = 1,
                                  .chunks = {8},
                                  .dims = {"time"},
                                  .attributes = "{\"k\": 7}",
                                  .format = format,
                                  .if_exists = ZARR_OVERWRITE};
    REQUIRE(zarr_array_create(NULL, store, path, &desc, &last_error));
}

/* Changes through `store` leave the copy behind, as another library's would. */
static void set_up(const char *consolidated) {
    static const char *const paths[] = {"g/x", "g0", "a.b", "g/h/y", "a"};
    store = open_memory((zarr_store_options){.defer_consolidated = true});
    for (size_t i = 0; i < COUNT(paths); i++) add_array(paths[i], ZARR_UINT8);
    if (consolidated != NULL) REQUIRE(zarr_consolidate(store, consolidated, NULL, &last_error));
}

static void tear_down(zarr_store *view) {
    close_store(view);
    close_store(store);
}

static zarr_array *open_array(zarr_store *from, const char *path) {
    zarr_array *array;
    REQUIRE(zarr_array_open(&array, from, path, NULL, &last_error));
    return array;
}

static void append(zarr_store *to, const char *path, const char *rows) {
    zarr_array *array = open_array(to, path);
    REQUIRE(zarr_append(array, rows, strlen(rows), NULL, NULL, &last_error));
    zarr_array_close(array);
}

static uint64_t length_of(zarr_store *from, const char *path) {
    zarr_array *array = open_array(from, path);
    const uint64_t length = zarr_array_length(array, 0);
    zarr_array_close(array);
    return length;
}

static bool add_name(void *context, const char *name, uint32_t kind) {
    snprintf((char *)context + strlen(context), 16, "%s%s ", name, kind == ZARR_NODE_GROUP ? "/" : "");
    return true;
}

static void test_a_store_that_cannot_list_lists_from_the_copy(void) {
    char names[64] = "";
    set_up("");
    zarr_store *view = open_view(store, false, (zarr_store_options){0});
    CHECK_TEXT("walk", walked(view, ""), TREE);
    CHECK_EQUAL("requests: v2 first looks for two other names", view_requests, format == 3 ? 1 : 4);
    CHECK_TEXT("from a copy above", walked(view, "g/h"), "g/h/ g/h/y ");
    CHECK_OK("list", zarr_list(view, "g", add_name, names, NULL, &last_error));
    CHECK_TEXT("children", names, "h/ x ");
    add_array("g/h/new/z", ZARR_UINT8);
    append(store, "a", "xyz");
    CHECK_EQUAL("nodes open from their own metadata", length_of(view, "a"), 3);
    CHECK_TEXT("as old as the copy", walked(view, "g/h"), "g/h/ g/h/y ");
    CHECK_FAILS("a group that it lacks", zarr_list(view, "g/h/new", add_name, names, NULL, &last_error),
                ZARR_ERR_UNSUPPORTED, "g/h/new: this store cannot list its keys, and no consolidated");
    REQUIRE(zarr_consolidate(store, "g", NULL, &last_error));
    CHECK_TEXT("the nearest, read anew", walked(view, "g/h"), "g/h/ g/h/new/ g/h/new/z g/h/y ");
    tear_down(view);
}

static uint32_t open_each(void *view, const zarr_walk_entry *entry) {
    zarr_node *node;
    zarr_array_info info;
    int64_t value = 0;
    REQUIRE(zarr_node_open(&node, view, entry->path, NULL, &last_error));
    CHECK(entry->path, zarr_node_kind(node) == entry->kind && zarr_node_format(node) == format);
    if (entry->kind == ZARR_NODE_ARRAY) {
        zarr_array *array = open_array(view, entry->path);
        zarr_array_get_info(array, &info);
        CHECK_TEXT(entry->path, info.dims[0], "time");
        CHECK(entry->path, zarr_attr_get_int(node, "k", &value, NULL) == ZARR_OK && value == 7);
        zarr_array_close(array);
    }
    zarr_node_close(node);
    return ZARR_WALK_CONTINUE;
}

static void test_the_option_opens_every_node_from_one_document(void) {
    set_up("");
    zarr_store *view = open_view(store, true, (zarr_store_options){.use_consolidated = true});
    CHECK_OK("walk", zarr_walk(view, "", open_each, view, NULL, &last_error));
    CHECK_TEXT("again", walked(view, ""), TREE);
    CHECK_EQUAL("requests: v2 first looks for zarr.json", view_requests, format == 3 ? 1 : 2);
    tear_down(view);
}

static void test_the_kept_copy_is_as_old_as_its_first_use(void) {
    char text[4] = "";
    set_up("");
    zarr_store *view = open_view(store, true, (zarr_store_options){.use_consolidated = true});
    zarr_array *array = open_array(view, "a");
    append(store, "a", "xyz");
    add_array("new", ZARR_UINT8);
    REQUIRE(zarr_consolidate(store, "", NULL, &last_error));
    CHECK_EQUAL("the old shape", length_of(view, "a"), 0);
    CHECK_TEXT("the old tree", walked(view, ""), TREE);
    CHECK_EQUAL("a node that it lacks still opens", length_of(view, "new"), 0);
    CHECK_OK("refresh", zarr_refresh(array, NULL, &last_error));
    CHECK_OK("read", zarr_read(array, NULL, text, 3, NULL, &last_error));
    CHECK_TEXT("a refresh takes the array's own shape", text, "xyz");
    zarr_array_close(array);
    close_store(view);
    view = open_view(store, true, (zarr_store_options){.use_consolidated = true});
    CHECK_EQUAL("a new store has the new copy", length_of(view, "a"), 3);
    tear_down(view);
}

static void test_no_change_trusts_the_copy(void) {
    char text[6] = "";
    zarr_node *node;
    int64_t value = 0;
    set_up("");
    zarr_store *view =
        open_view(store, true, (zarr_store_options){.use_consolidated = true, .defer_consolidated = true});
    append(store, "a", "xyz");
    add_array("g0", ZARR_INT8);
    REQUIRE(zarr_attr_set_int(store, "g/x", "theirs", 1, NULL, &last_error));
    REQUIRE(zarr_delete(store, "a.b", NULL, &last_error));
    zarr_array *behind = open_array(view, "a"), *replaced = open_array(view, "g0"), *gone = open_array(view, "a.b");
    const uint64_t before = digest(store);
    CHECK_FAILS("read", zarr_read(gone, NULL, text, 0, NULL, &last_error), ZARR_ERR_STALE, "deleted");
    CHECK_FAILS("append", zarr_append(replaced, "a", 1, NULL, NULL, &last_error), ZARR_ERR_STALE, "replaced");
    CHECK_EQUAL("unchanged", digest(store), before);
    CHECK_OK("append", zarr_append(behind, "12", 2, NULL, NULL, &last_error));
    CHECK_OK("read", zarr_read(behind, NULL, text, 5, NULL, &last_error));
    CHECK_TEXT("after the rows that the copy lacks", text, "xyz12");
    CHECK_EQUAL("a store sees its own changes", length_of(view, "a"), 5);
    zarr_array_close(behind);
    zarr_array_close(replaced);
    zarr_array_close(gone);
    close_store(view);

    view = open_view(store, true, (zarr_store_options){.use_consolidated = true});
    CHECK_TEXT("in use", walked(view, ""), TREE);
    CHECK_OK("set", zarr_attr_set_int(view, "g/x", "ours", 2, NULL, &last_error));
    REQUIRE(zarr_node_open(&node, view, "g/x", NULL, &last_error));
    CHECK_OK("an attribute that the copy lacks survives", zarr_attr_get_int(node, "theirs", &value, &last_error));
    zarr_node_close(node);
    tear_down(view);
}

static void test_a_store_that_cannot_list_keeps_its_copy_current(void) {
    const zarr_array_desc desc = {.dtype = ZARR_UINT8, .rank = 1};
    set_up("");
    zarr_store *view = open_view(store, false, (zarr_store_options){0});
    CHECK_OK("create", zarr_array_create(NULL, view, "g/i/j/z", &desc, &last_error));
    CHECK_OK("deferred", zarr_group_create(view, "g/later",
                                           &(zarr_group_desc){.options = &(zarr_options){.defer_consolidated = true}},
                                           &last_error));
    CHECK_TEXT("with the groups above it", walked(view, "g"), "g/ g/h/ g/h/y g/i/ g/i/j/ g/i/j/z g/x ");
    tear_down(view);
}

static void test_consolidating_mends_a_torn_zmetadata(void) {
    format = 2;
    set_up(NULL);
    put_text(store, ".zmetadata", "{\"metad");
    CHECK_OK("consolidate", zarr_consolidate(store, "", NULL, &last_error));
    zarr_store *view = open_view(store, false, (zarr_store_options){0});
    CHECK_TEXT("walk", walked(view, ""), TREE);
    tear_down(view);
}

static void check_copy(const char *want) {
    zarr_store *view = open_view(store, false, (zarr_store_options){0});
    CHECK_TEXT("the copy", walked(view, ""), want);
    close_store(view);
}

static void test_a_change_mends_a_torn_zmetadata(void) {
    format = 2;
    set_up("");
    put_text(store, ".zmetadata", "{");
    zarr_store *view = open_view(store, true, (zarr_store_options){0});
    append(view, "a", "xyz");
    close_store(view);
    check_copy(TREE);
    close_store(store);
}

static void test_what_cannot_be_copied_does_not_fail_its_neighbours(void) {
    set_up("");
    put_text(store, "a/.zattrs", "");
    put_text(store, format == 2 ? "caf\xe9/.zgroup" : "caf\xe9/zarr.json",
             json("{'zarr_format': %u, 'node_type': 'group'}", (unsigned)format));
    zarr_store *view = open_view(store, true, (zarr_store_options){0});
    CHECK_OK("create", zarr_group_create(view, "z", NULL, &last_error));
    append(view, "a", "xyz");
    close_store(view);
    check_copy(TREE "z/ ");
    close_store(store);
}

static void test_a_node_overwritten_in_the_other_format_leaves_the_copy(void) {
    const zarr_group_desc other = {.format = 5 - format, .if_exists = ZARR_OVERWRITE};
    set_up("");
    zarr_store *view = open_view(store, true, (zarr_store_options){0});
    CHECK_OK("overwrite", zarr_group_create(view, "g", &other, &last_error));
    close_store(view);
    check_copy("/ a a.b g0 ");
    close_store(store);
}

/* zarr-python's "zarr migrate v3" leaves v2's files beside the new ones. */
static void test_a_migrated_group_keeps_its_zmetadata(void) {
    static char before[4096], after[4096];
    format = 2;
    set_up("");
    put_text(store, "zarr.json", json("{'zarr_format': 3, 'node_type': 'group'}"));
    get_key(store, ".zmetadata", before, sizeof before);
    zarr_store *view = open_view(store, true, (zarr_store_options){0});
    CHECK_OK("create", zarr_group_create(view, "g/new", NULL, &last_error));
    CHECK("there", get_key(store, ".zmetadata", after, sizeof after) > 1000);
    CHECK_TEXT("unchanged", after, before);
    tear_down(view);
}

static void test_without_a_copy_the_option_changes_nothing(void) {
    set_up(NULL);
    zarr_store *view = open_view(store, true, (zarr_store_options){.use_consolidated = true});
    CHECK_TEXT("walk", walked(view, ""), TREE);
    view_requests = 0;
    length_of(view, "a");
    CHECK_EQUAL("it is looked for once", view_requests, format == 3 ? 1 : 3);
    tear_down(view);
}

/* `copy` is what follows the version in a .zmetadata, or the value of consolidated_metadata. */
static void test_other_writers_copies(void) {
#define V3_GROUP "{'zarr_format': 3, 'node_type': 'group'}"
#define V2_GROUP "{'zarr_format': 2}"
    static const struct {
        uint32_t format;
        const char *copy, *want;
    } cases[] = {
        {3, "{'metadata': {'b\\/c': " V3_GROUP ", 'b': " V3_GROUP ", '\\u00e9': " V3_GROUP "}}",
         "/ b/ b/c/ \xc3\xa9/ "},
        {3, "{'metadata': {'a': 1, 'a': " V3_GROUP ", 'b': " V3_GROUP ", 'b': [], 'c': " V2_GROUP "}}", "/ a/ b? c? "},
        {3, "{'metadata': {'..': " V3_GROUP ", '.': 1, '': 1, '/': 1, 'a\\u0000': 1, 'x/y': " V3_GROUP "}}", "/ "},
        {3, "{'kind': 'inline', 'metadata': []}", "zarr.json: the consolidated metadata is []; expected an object"},
        {3, "{'kind': 'elsewhere'}", "/: this store cannot list"},
        {3, "null", "/: this store cannot list"},
        {3, "{}", "/: this store cannot list"},
        {2, "1, 'metadata': {'b\\/.zgroup': " V2_GROUP ", '.zgroup': " V2_GROUP ", 'b/c/.zattrs': {}}", "/ b/ "},
        {2, "1, 'metadata': {'../.zgroup': " V2_GROUP ", '/.zgroup': 1, 'a': 1, '.zgroup': " V2_GROUP "}", "/ "},
        {2, "2, 'metadata': {}", ".zmetadata: zarr_consolidated_format is 2; expected 1"},
        {2, "1", ".zmetadata: the consolidated metadata is missing"},
        {2, "1, ", ".zmetadata: not valid JSON"},
    };
    for (size_t i = 0; i < 2 * COUNT(cases); i++) {
        store = open_memory((zarr_store_options){0});
        put_text(store, ".zgroup", json(V2_GROUP));
        if (cases[i / 2].format == 2)
            put_text(store, ".zmetadata", json("\xef\xbb\xbf{'zarr_consolidated_format':\r\n%s}", cases[i / 2].copy));
        else
            put_text(store, "zarr.json",
                     json("\xef\xbb\xbf{'zarr_format': 3, 'node_type': 'group', 'consolidated_metadata': %s}\r\n",
                          cases[i / 2].copy));
        zarr_store *view = open_view(store, false, (zarr_store_options){.use_consolidated = i % 2});
        const char *got = walked(view, ""), *want = cases[i / 2].want;
        CHECK_TEXT(cases[i / 2].copy, want[strlen(want) - 1] != ' ' && strstr(got, want) == got ? want : got, want);
        tear_down(view);
    }
}

static void test_a_walk_survives_each_failed_allocation(void) {
    set_up("");
    for (int mode = 0; mode < 3; mode++) {
        bool failed = true;
        for (int n = 0; failed; n++) {
            zarr_store *view = open_view(
                store, mode > 0, (zarr_store_options){.allocator = scarce_allocator(), .use_consolidated = mode == 2});
            allocations_left = n;
            walked(view, "g");
            failed = allocations_left < 0;
            CHECK_EQUAL(last_error.message, last_error.status, failed ? ZARR_ERR_MEMORY : ZARR_OK);
            allocations_left = -1;
            CHECK_TEXT("afterwards", walked(view, "g"), "g/ g/h/ g/h/y g/x ");
            close_store(view);
            CHECK_EQUAL("held", allocations_held, 0);
        }
    }
    close_store(store);
}

void run_consolidated_tests(void) {
    for (format = 2; format <= 3; format++) {
        RUN(test_a_store_that_cannot_list_lists_from_the_copy);
        RUN(test_the_option_opens_every_node_from_one_document);
        RUN(test_the_kept_copy_is_as_old_as_its_first_use);
        RUN(test_no_change_trusts_the_copy);
        RUN(test_a_store_that_cannot_list_keeps_its_copy_current);
        RUN(test_what_cannot_be_copied_does_not_fail_its_neighbours);
        RUN(test_a_node_overwritten_in_the_other_format_leaves_the_copy);
        RUN(test_without_a_copy_the_option_changes_nothing);
        RUN(test_a_walk_survives_each_failed_allocation);
    }
    RUN(test_consolidating_mends_a_torn_zmetadata);
    RUN(test_a_change_mends_a_torn_zmetadata);
    RUN(test_a_migrated_group_keeps_its_zmetadata);
    RUN(test_other_writers_copies);
}
