/* A program of release 1.0, on groups and attributes. */
#define CHECK_IMPLEMENTATION
#include "check.h"

static zarr_store *store;
static char seen[256];

static bool note(const char *name) {
    snprintf(seen + strlen(seen), sizeof seen - strlen(seen), "%s;", name);
    return true;
}

static bool note_child(void *context, const char *name, uint32_t kind) {
    return context == NULL && kind == ZARR_NODE_GROUP && note(name);
}

static uint32_t note_entry(void *context, const zarr_walk_entry *entry) {
    return context == NULL && note(entry->path) && entry->depth < 2 ? ZARR_WALK_CONTINUE : ZARR_WALK_SKIP;
}

static bool note_attribute(void *context, const char *name, const char *json, size_t size) {
    return context == NULL && size == 1 && *json == '1' && note(name);
}

static void test_groups(void) {
    CHECK_OK("create", zarr_group_create(store, "b/c/d", NULL, &last_error));
    CHECK_OK("create", zarr_group_create(store, "a", &(zarr_group_desc){.attributes = "{\"old\": 1}"}, &last_error));
    CHECK_FAILS("again", zarr_group_create(store, "a", NULL, &last_error), ZARR_ERR_EXISTS, "");
    CHECK_OK("consolidate", zarr_consolidate(store, "", NULL, &last_error));
    CHECK_OK("list", zarr_list(store, "", note_child, NULL, NULL, &last_error));
    CHECK_OK("walk", zarr_walk(store, "", note_entry, NULL, NULL, &last_error));
    CHECK_TEXT("list and walk", seen, "a;b;;a;b;b/c;");
    CHECK_OK("delete", zarr_delete(store, "b", NULL, &last_error));
    CHECK_FAILS("again", zarr_delete(store, "b", NULL, &last_error), ZARR_ERR_NOT_FOUND, "");
}

static void test_attributes(void) {
    zarr_node *node;
    const char *json;
    char text[8];
    size_t size;
    bool flag;
    int64_t negative;
    uint64_t large;
    double numbers[2];
    CHECK_OK("json", zarr_attr_set_json(store, "a", "json", "[null]", NULL, &last_error));
    CHECK_OK("string", zarr_attr_set_string(store, "a", "string", "m/s", NULL, &last_error));
    CHECK_OK("bool", zarr_attr_set_bool(store, "a", "bool", true, NULL, &last_error));
    CHECK_OK("int", zarr_attr_set_int(store, "a", "int", INT64_MIN, NULL, &last_error));
    CHECK_OK("uint", zarr_attr_set_uint(store, "a", "uint", UINT64_MAX, NULL, &last_error));
    CHECK_OK("double", zarr_attr_set_double(store, "a", "double", 0.1, NULL, &last_error));
    CHECK_OK("doubles", zarr_attr_set_doubles(store, "a", "doubles", (double[]){1.5, 2.5}, 2, NULL, &last_error));
    CHECK_OK("delete", zarr_attr_delete(store, "a", "old", NULL, &last_error));
    REQUIRE(zarr_node_open(&node, store, "a", NULL, &last_error));
    CHECK("node", zarr_node_kind(node) == ZARR_NODE_GROUP && zarr_node_format(node) == 3);
    CHECK("text", strstr(zarr_node_metadata(node), "\"group\"") && strstr(zarr_node_attributes(node), "\"m/s\""));
    CHECK("json", !zarr_attr_get_json(node, "json", &json, &size, NULL) && size == 6 && !memcmp(json, "[null]", 6));
    CHECK("string", !zarr_attr_get_string(node, "string", text, sizeof text, &size, NULL) && !strcmp(text, "m/s"));
    CHECK("bool", !zarr_attr_get_bool(node, "bool", &flag, NULL) && flag);
    CHECK("int", !zarr_attr_get_int(node, "int", &negative, NULL) && negative == INT64_MIN);
    CHECK("uint", !zarr_attr_get_uint(node, "uint", &large, NULL) && large == UINT64_MAX);
    CHECK("double", !zarr_attr_get_double(node, "double", numbers, NULL) && numbers[0] == 0.1);
    CHECK("doubles", !zarr_attr_get_doubles(node, "doubles", numbers, 2, &size, NULL) && numbers[1] == 2.5);
    CHECK_FAILS("deleted", zarr_attr_get_int(node, "old", &negative, &last_error), ZARR_ERR_NOT_FOUND, "");
    zarr_node_close(node);

    seen[0] = '\0';
    CHECK_OK("replace", zarr_attr_replace_all(store, "a", "{\"only\": 1}", NULL, &last_error));
    REQUIRE(zarr_node_open(&node, store, "a", NULL, &last_error));
    CHECK_OK("each", zarr_attr_each(node, note_attribute, NULL, &last_error));
    CHECK_TEXT("each", seen, "only;");
    zarr_node_close(node);
}

int main(void) {
    REQUIRE(zarr_store_open_memory(&store, NULL, &last_error));
    RUN(test_groups);
    RUN(test_attributes);
    REQUIRE(zarr_store_close(store, &last_error));
    return finish_tests();
}
