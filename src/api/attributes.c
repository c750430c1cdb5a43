/* Changes attributes, under the node's lock. */
#include "../format/trailer.h"
#include "api.h"
#ifndef ZARR_NO_WRITE

typedef struct zarri_edit zarri_edit;

/* Returns the new attributes. `old` may be NULL. */
typedef char *(*zarri_editor)(zarri_edit *edit, const char *old);

struct zarri_edit {
    zarri_call call;
    const zarr_options *options;
    char *path;
    zarri_editor apply; /* NULL: `value` replaces them all, even if they are damaged. */
    const char *name;
    const char *value; /* NULL: the attribute goes. */
    uint32_t change;   /* What the copies above are told. */
    zarri_document node;
    zarri_document extra;
    char *attributes;
    char *metadata;
};

ZARRI_PRIVATE void zarri_add_coded_double(zarri_text *text, uint64_t bits) {
    uint8_t bytes[sizeof bits];
    zarri_store(bytes, sizeof bytes, false, bits);
    zarri_add_base64(text, zarri_bytes_of(bytes, sizeof bytes));
}

static char *zarri_edit_member(zarri_edit *edit, const char *old) {
    return zarri_json_edit(&edit->call, old, edit->name, edit->value);
}

/* For a value that came as a number, and not as JSON. */
static char *zarri_edit_number(zarri_edit *edit, const char *old) {
    char coded[ZARRI_CODED_DOUBLE_SIZE];
    zarri_text text = zarri_text_over(coded, sizeof coded);
    uint64_t bits = 0;
    if (!zarri_is_coded_fill(&edit->node, edit->name)) return zarri_edit_member(edit, old);
    zarri_json_float(edit->value, zarri_float_format_of(sizeof bits), &bits);
    zarri_add_coded_double(&text, bits);
    return zarri_json_edit(&edit->call, old, edit->name, coded);
}

/* A commit mark stays, since a dataset's commit may be unfinished. */
static void zarri_build_edited_node(zarri_text *text, const void *context) {
    const zarri_edit *edit = (const zarri_edit *)context;
    zarri_json_add_edited(text, edit->node.root, "attributes", edit->attributes);
    zarri_add_commit_mark_of(text, edit->node.root);
}

static zarr_status zarri_edit_text(zarri_edit *edit, const char **text) {
    zarri_call *call = &edit->call;
    const char *old = NULL, *root;
    ZARRI_TRY(zarri_document_open(call, &edit->node, edit->path, 0));
    edit->change = edit->node.kind == ZARR_NODE_GROUP ? +ZARRI_GROUP_ATTRIBUTES_CHANGED : +ZARRI_ARRAY_CHANGED;
    if (edit->apply != NULL) ZARRI_TRY(zarri_find_attributes(call, edit->path, &edit->node, &edit->extra, &old));
    if (edit->value == NULL && zarri_json_member(old, edit->name) == NULL)
        return ZARRI_FAIL(call, ZARR_ERR_NOT_FOUND, "there is no attribute \"%s\"", edit->name);
    edit->attributes = edit->apply != NULL ? edit->apply(edit, old) : zarri_join(call, "", edit->value);
    if (ZARRI_IS_V2(edit->node.format)) ZARRI_TRY(zarri_json_make_ascii(call, &edit->attributes));
    *text = edit->attributes;
    if (*text != NULL && !ZARRI_IS_V2(edit->node.format))
        *text = edit->metadata = zarri_text_build(call, zarri_build_edited_node, edit);
    if (*text == NULL) return ZARR_ERR_MEMORY;
    return zarri_json_check(call, *text, strlen(*text), true, &root); /* The value now lies deeper than it did. */
}

static zarr_status zarri_edit_locked(zarri_edit *edit) {
    zarri_call *call = &edit->call;
    const char *text = NULL;
    ZARRI_TRY(zarri_edit_text(edit, &text));
    const zarr_status status = zarri_put_below(
        call, edit->path, ZARRI_IS_V2(edit->node.format) ? ZARRI_V2_ATTRIBUTES_NAME : ZARRI_V3_NAME, text);
    const zarr_status synced = zarri_barrier(call, status);
    return status != ZARR_OK ? status : zarri_outcome_unknown(call, synced);
}

static zarr_status zarri_edit_once(zarri_edit *edit, zarri_lock *lock) {
    zarri_call *call = &edit->call;
    zarr_status status = zarri_lock_take(call, lock, edit->path, ZARR_LOCK_NODE_EXCLUSIVE);
    if (status == ZARR_OK) status = zarri_edit_locked(edit);
    zarri_lock_drop(call, lock);
    zarri_document_free(call, &edit->node);
    zarri_document_free(call, &edit->extra);
    zarri_release(call->allocator, edit->attributes);
    zarri_release(call->allocator, edit->metadata);
    edit->attributes = edit->metadata = NULL;
    return status;
}

static zarr_status zarri_edit_begin(zarri_edit *edit, zarr_store *store, const char *path, const char *name,
                                    const zarr_options *options, zarr_error *error) {
    memset(edit, 0, sizeof *edit);
    zarri_call_begin(&edit->call, store, options, error);
    edit->options = options;
    edit->apply = zarri_edit_member;
    edit->name = name;
    ZARRI_TRY(zarri_clean_path(&edit->call, path, false, &edit->path));
    if (name != NULL && zarri_is_utf8(name, strlen(name))) return ZARR_OK;
    return ZARRI_FAIL(&edit->call, ZARR_ERR_ARGUMENT, "%s must be UTF-8 text", "an attribute's name");
}

/* Applies the edit if `status` is ZARR_OK. Locking a path where no node is would make folders there. */
static zarr_status zarri_edit_end(zarri_edit *edit, zarr_status status, const char *value) {
    zarri_call *call = &edit->call;
    zarri_lock lock;
    unsigned attempts = 0;
    if (status == ZARR_OK && value != NULL) edit->value = zarri_json_root(value);
    uint32_t format = 0;
    if (status == ZARR_OK) status = zarri_expect_node(call, edit->path, &format);
    if (status == ZARR_OK) {
        do status = zarri_edit_once(edit, &lock);
        while (zarri_starts_over(call, &lock, status, &attempts));
    }
    status = zarri_after_change(call, status, edit->path, format, edit->change, edit->options);
    zarri_release(call->allocator, edit->path);
    return status;
}

static zarr_status zarri_edit_end_built(zarri_edit *edit, zarr_status status, zarri_text_builder build,
                                        const void *context) {
    char *value = status == ZARR_OK ? zarri_text_build(&edit->call, build, context) : NULL;
    status = zarri_edit_end(edit, status == ZARR_OK && value == NULL ? ZARR_ERR_MEMORY : status, value);
    zarri_release(edit->call.allocator, value);
    return status;
}

ZARR_API zarr_status zarr_attr_set_json(zarr_store *store, const char *path, const char *name, const char *json,
                                        const zarr_options *options, zarr_error *error) {
    zarri_edit edit;
    zarr_status status = zarri_edit_begin(&edit, store, path, name, options, error);
    if (status == ZARR_OK) status = zarri_json_check_argument(&edit.call, "an attribute's value", json, 0);
    return zarri_edit_end(&edit, status, json);
}

ZARR_API zarr_status zarr_attr_replace_all(zarr_store *store, const char *path, const char *json,
                                           const zarr_options *options, zarr_error *error) {
    zarri_edit edit;
    zarr_status status = zarri_edit_begin(&edit, store, path, "", options, error);
    if (status == ZARR_OK) status = zarri_json_check_argument(&edit.call, "attributes", json, '{');
    edit.apply = NULL;
    return zarri_edit_end(&edit, status, json);
}

static char *zarri_edit_many(zarri_edit *edit, const char *old) {
    return zarri_json_merge(&edit->call, old, edit->value);
}

ZARR_API zarr_status zarr_attr_set_many(zarr_store *store, const char *path, const char *json,
                                        const zarr_options *options, zarr_error *error) {
    zarri_edit edit;
    zarr_status status = zarri_edit_begin(&edit, store, path, "", options, error);
    if (status == ZARR_OK) status = zarri_json_check_argument(&edit.call, "attributes", json, '{');
    edit.apply = zarri_edit_many;
    return zarri_edit_end(&edit, status, json);
}

ZARR_API zarr_status zarr_attr_delete(zarr_store *store, const char *path, const char *name,
                                      const zarr_options *options, zarr_error *error) {
    zarri_edit edit;
    return zarri_edit_end(&edit, zarri_edit_begin(&edit, store, path, name, options, error), NULL);
}

static void zarri_build_string(zarri_text *text, const void *string) {
    zarri_json_add_string(text, (const char *)string, strlen((const char *)string));
}

ZARR_API zarr_status zarr_attr_set_string(zarr_store *store, const char *path, const char *name, const char *value,
                                          const zarr_options *options, zarr_error *error) {
    zarri_edit edit;
    zarr_status status = zarri_edit_begin(&edit, store, path, name, options, error);
    if (status == ZARR_OK && (value == NULL || !zarri_is_utf8(value, strlen(value))))
        status = ZARRI_FAIL(&edit.call, ZARR_ERR_ARGUMENT, "%s must be UTF-8 text", "an attribute's value");
    return zarri_edit_end_built(&edit, status, zarri_build_string, value);
}

ZARR_API zarr_status zarr_attr_set_bool(zarr_store *store, const char *path, const char *name, bool value,
                                        const zarr_options *options, zarr_error *error) {
    return zarr_attr_set_json(store, path, name, value ? "true" : "false", options, error);
}

static zarr_status zarri_set_whole(zarr_store *store, const char *path, const char *name, const char *json,
                                   const zarr_options *options, zarr_error *error) {
    zarri_edit edit;
    const zarr_status status = zarri_edit_begin(&edit, store, path, name, options, error);
    edit.apply = zarri_edit_number;
    return zarri_edit_end(&edit, status, json);
}

ZARR_API zarr_status zarr_attr_set_int(zarr_store *store, const char *path, const char *name, int64_t value,
                                       const zarr_options *options, zarr_error *error) {
    char json[24];
    zarri_text text = zarri_text_over(json, sizeof json);
    zarri_text_print(&text, "%s%llu", value < 0 ? "-" : "", value < 0 ? 0 - ZARRI_ULL(value) : ZARRI_ULL(value));
    return zarri_set_whole(store, path, name, json, options, error);
}

ZARR_API zarr_status zarr_attr_set_uint(zarr_store *store, const char *path, const char *name, uint64_t value,
                                        const zarr_options *options, zarr_error *error) {
    char json[24];
    zarri_text text = zarri_text_over(json, sizeof json);
    zarri_text_print(&text, "%llu", ZARRI_ULL(value));
    return zarri_set_whole(store, path, name, json, options, error);
}

static void zarri_build_double(zarri_text *text, const void *value) {
    uint64_t bits = 0;
    memcpy(&bits, value, sizeof(double));
    zarri_json_add_float(text, zarri_float_format_of(sizeof(double)), bits);
}

ZARR_API zarr_status zarr_attr_set_double(zarr_store *store, const char *path, const char *name, double value,
                                          const zarr_options *options, zarr_error *error) {
    zarri_edit edit;
    const zarr_status status = zarri_edit_begin(&edit, store, path, name, options, error);
    edit.apply = zarri_edit_number;
    return zarri_edit_end_built(&edit, status, zarri_build_double, &value);
}

static void zarri_build_doubles(zarri_text *text, const void *context) {
    const zarri_bytes *values = (const zarri_bytes *)context;
    zarri_text_add(text, "[", 1);
    for (size_t at = 0; at < values->size; at += sizeof(double)) {
        if (at > 0) zarri_text_add(text, ", ", 2);
        zarri_build_double(text, values->data + at);
    }
    zarri_text_add(text, "]", 1);
}

ZARR_API zarr_status zarr_attr_set_doubles(zarr_store *store, const char *path, const char *name, const double *values,
                                           size_t count, const zarr_options *options, zarr_error *error) {
    const zarri_bytes list = zarri_bytes_of(values, count * sizeof *values);
    zarri_edit edit;
    zarr_status status = zarri_edit_begin(&edit, store, path, name, options, error);
    if (status == ZARR_OK && values == NULL && count > 0)
        status = ZARRI_FAIL(&edit.call, ZARR_ERR_ARGUMENT, "%s is NULL", "values");
    return zarri_edit_end_built(&edit, status, zarri_build_doubles, &list);
}

#endif
