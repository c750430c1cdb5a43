/* Snapshots of a node's metadata, and the getters for its attributes. */
#include "../public/json.h"
#include "api.h"

struct zarr_node {
    zarr_store *store;
    zarri_document document;
    char *attributes;
    zarri_json_index index; /* Of large attributes, so that getting each in turn is not quadratic. */
};

enum { ZARRI_LARGE_ATTRIBUTES = 2048 };

ZARRI_PRIVATE zarr_status zarri_find_attributes(zarri_call *call, const char *path, const zarri_document *node,
                                                zarri_document *extra, const char **object) {
    if (ZARRI_IS_V2(node->format)) ZARRI_TRY(zarri_document_open_attributes(call, extra, path));
    *object = ZARRI_IS_V2(node->format) ? extra->root : zarri_json_get(node->root, "attributes");
    return *object == NULL || **object == '{'
               ? ZARR_OK
               : ZARRI_JSON_FAIL(call, ZARR_ERR_METADATA, "attributes", *object, "expected an object");
}

ZARRI_PRIVATE bool zarri_is_coded_fill(const zarri_document *node, const char *name) {
    return node->format == 3 && strcmp(name, "_FillValue") == 0 &&
           zarri_json_choice(zarri_json_get(node->root, "data_type"), "float16\0float32\0float64\0") >= 0;
}

ZARRI_PRIVATE zarr_status zarri_node_set_attributes(zarri_call *call, zarr_node *node, const char *object) {
    if (object == NULL) object = "{}";
    const size_t size = (size_t)(zarri_json_end(object) - object);
    zarri_release(call->allocator, node->index.entries);
    zarri_release(call->allocator, node->attributes);
    memset(&node->index, 0, sizeof node->index);
    node->attributes = (char *)zarri_allocate_zeroed(call, size + 1, true);
    if (node->attributes == NULL) return ZARR_ERR_MEMORY;
    memcpy(node->attributes, object, size);
    const bool is_large = ZARRI_MORE_OPTIONS && size > ZARRI_LARGE_ATTRIBUTES;
    return is_large ? zarri_json_index_build(call, &node->index, node->attributes, true) : ZARR_OK;
}

static zarr_status zarri_node_load(zarri_call *call, zarr_node *node, const char *path) {
    zarri_document extra = ZARR_ZERO_INIT;
    const char *object = NULL;
    ZARRI_TRY(zarri_catalog_consult(call, path));
    ZARRI_TRY(zarri_document_open(call, &node->document, path, 0));
    zarr_status status = zarri_find_attributes(call, path, &node->document, &extra, &object);
    if (status == ZARR_OK) status = zarri_node_set_attributes(call, node, object);
    zarri_document_free(call, &extra);
    return status;
}

ZARR_API zarr_status zarr_node_open(zarr_node **node, zarr_store *store, const char *path, const zarr_options *options,
                                    zarr_error *error) {
    zarri_call call;
    char *clean;
    zarri_call_begin(&call, store, options, error);
    if (node == NULL) return ZARRI_FAIL(&call, ZARR_ERR_ARGUMENT, "%s is NULL", "node");
    zarr_status status = zarri_clean_path(&call, path, false, &clean);
    *node = status == ZARR_OK ? (zarr_node *)zarri_allocate_zeroed(&call, sizeof **node, true) : NULL;
    if (*node != NULL) (*node)->store = store;
    if (status == ZARR_OK) status = *node != NULL ? zarri_node_load(&call, *node, clean) : ZARR_ERR_MEMORY;
    zarri_release(call.allocator, clean);
    if (status == ZARR_OK) return ZARR_OK;
    zarr_node_close(*node);
    *node = NULL;
    return status;
}

ZARR_API void zarr_node_close(zarr_node *node) {
    zarri_call call;
    if (node == NULL) return;
    zarri_call_begin(&call, node->store, NULL, NULL);
    zarri_document_free(&call, &node->document);
    zarri_release(call.allocator, node->index.entries);
    zarri_release(call.allocator, node->attributes);
    zarri_release(call.allocator, node);
}

ZARR_API uint32_t zarr_node_kind(const zarr_node *node) {
    return node->document.kind;
}

ZARR_API uint32_t zarr_node_format(const zarr_node *node) {
    return node->document.format;
}

ZARR_API const char *zarr_node_metadata(const zarr_node *node) {
    return node->document.root;
}

ZARR_API const char *zarr_node_attributes(const zarr_node *node) {
    return node->attributes;
}

typedef struct zarri_lookup {
    zarri_call call;
    const char *name;
    const char *value;
} zarri_lookup;

static zarr_status zarri_look_up(zarri_lookup *lookup, const zarr_node *node, const char *name, const void *out,
                                 zarr_error *error) {
    zarri_call_begin(&lookup->call, NULL, NULL, error);
    if (node == NULL || name == NULL || out == NULL)
        return ZARRI_FAIL(&lookup->call, ZARR_ERR_ARGUMENT, "%s is NULL", "an argument");
    lookup->call.blamed = node->document.key;
    lookup->name = name;
    lookup->value = ZARRI_MORE_OPTIONS && node->index.count > 0 ? zarri_json_index_find(&node->index, name)
                                                                : zarri_json_member(node->attributes, name);
    return lookup->value != NULL ? ZARR_OK
                                 : ZARRI_FAIL(&lookup->call, ZARR_ERR_NOT_FOUND, "there is no attribute \"%s\"", name);
}

static zarr_status zarri_expect(zarri_lookup *lookup, bool matches, const char *expected) {
    return matches ? ZARR_OK : ZARRI_JSON_FAIL(&lookup->call, ZARR_ERR_TYPE, lookup->name, lookup->value, expected);
}

static zarr_status zarri_expect_room(zarri_lookup *lookup, size_t needed, size_t available) {
    if (needed <= available) return ZARR_OK;
    zarri_report(&lookup->call, ZARR_ERR_BUFFER, "the buffer has %zu bytes; \"%s\" needs %zu", available, lookup->name,
                 needed);
    zarri_note_needed(&lookup->call, needed);
    return ZARR_ERR_BUFFER;
}

ZARR_API zarr_status zarr_attr_get_json(const zarr_node *node, const char *name, const char **json, size_t *size,
                                        zarr_error *error) {
    zarri_lookup lookup;
    ZARRI_TRY(zarri_look_up(&lookup, node, name, size != NULL ? json : NULL, error));
    *json = lookup.value;
    *size = (size_t)(zarri_json_end(lookup.value) - lookup.value);
    return ZARR_OK;
}

ZARR_API zarr_status zarr_attr_get_string(const zarr_node *node, const char *name, char *out, size_t capacity,
                                          size_t *length, zarr_error *error) {
    zarri_lookup lookup;
    ZARRI_TRY(zarri_look_up(&lookup, node, name, capacity > 0 ? out : "", error));
    ZARRI_TRY(zarri_expect(&lookup, *lookup.value == '"', "expected a string"));
    zarri_text text = zarri_text_over(out, capacity);
    zarri_json_unescape(&text, lookup.value);
    if (length != NULL) *length = text.size;
    return zarri_expect_room(&lookup, text.size + 1, capacity);
}

ZARR_API zarr_status zarr_attr_get_bool(const zarr_node *node, const char *name, bool *value, zarr_error *error) {
    zarri_lookup lookup;
    ZARRI_TRY(zarri_look_up(&lookup, node, name, value, error));
    ZARRI_TRY(zarri_expect(&lookup, *lookup.value == 't' || *lookup.value == 'f', "expected true or false"));
    *value = *lookup.value == 't';
    return ZARR_OK;
}

ZARR_API zarr_status zarr_attr_get_int(const zarr_node *node, const char *name, int64_t *value, zarr_error *error) {
    zarri_lookup lookup;
    ZARRI_TRY(zarri_look_up(&lookup, node, name, value, error));
    return zarri_expect(&lookup, zarr_json_get_int(lookup.value, value), "expected a whole number that fits int64");
}

ZARR_API zarr_status zarr_attr_get_uint(const zarr_node *node, const char *name, uint64_t *value, zarr_error *error) {
    zarri_lookup lookup;
    ZARRI_TRY(zarri_look_up(&lookup, node, name, value, error));
    return zarri_expect(&lookup, zarr_json_get_uint(lookup.value, value), "expected a whole number that fits uint64");
}

static bool zarri_take_coded_double(const char *json, double *value) {
    char digits[sizeof "AAAAAAAAAAA="];
    zarri_text text = zarri_text_over(digits, sizeof digits);
    if (*json == '"') zarri_json_unescape(&text, json);
    zarri_bytes bytes = zarri_bytes_of(digits, text.size);
    if (text.size != sizeof digits - 1 || !zarri_decode_base64(&bytes) || bytes.size != sizeof *value) return false;
    const uint64_t bits = zarri_load(bytes.data, bytes.size, false);
    memcpy(value, &bits, sizeof *value);
    return true;
}

ZARR_API zarr_status zarr_attr_get_double(const zarr_node *node, const char *name, double *value, zarr_error *error) {
    zarri_lookup lookup;
    ZARRI_TRY(zarri_look_up(&lookup, node, name, value, error));
    if (zarri_is_coded_fill(&node->document, name) && zarri_take_coded_double(lookup.value, value)) return ZARR_OK;
    return zarri_expect(&lookup, zarr_json_get_double(lookup.value, value), "expected a number");
}

ZARR_API zarr_status zarr_attr_get_doubles(const zarr_node *node, const char *name, double *values, size_t capacity,
                                           size_t *count, zarr_error *error) {
    zarri_lookup lookup;
    ZARRI_TRY(zarri_look_up(&lookup, node, name, values != NULL || capacity == 0 ? count : NULL, error));
    ZARRI_TRY(zarri_expect(&lookup, *lookup.value == '[', "expected a list of numbers"));
    *count = zarri_json_count(lookup.value);
    ZARRI_TRY(zarri_expect_room(&lookup, *count * sizeof *values, ZARRI_MIN(capacity, *count) * sizeof *values));
    const char *element = zarri_json_first(lookup.value);
    for (size_t i = 0; i < *count && i < capacity; i++, element = zarri_json_next(element))
        ZARRI_TRY(zarri_expect(&lookup, zarr_json_get_double(element, &values[i]), "expected a list of numbers"));
    return ZARR_OK;
}

ZARR_API zarr_status zarr_attr_each(const zarr_node *node, zarr_attr_visitor visit, void *context, zarr_error *error) {
    zarri_call call;
    zarri_call_begin(&call, node != NULL ? node->store : NULL, NULL, error);
    if (node == NULL || visit == NULL) return ZARRI_FAIL(&call, ZARR_ERR_ARGUMENT, "%s is NULL", "an argument");
    call.blamed = node->document.key;
    for (const char *member = zarri_json_first(node->attributes); member != NULL;) {
        const char *value = zarri_json_next(member);
        char *name = zarri_json_string_copy(&call, member);
        if (name == NULL) return ZARR_ERR_MEMORY;
        member = visit(context, name, value, (size_t)(zarri_json_end(value) - value)) ? zarri_json_next(value) : NULL;
        zarri_release(call.allocator, name);
    }
    return ZARR_OK;
}
