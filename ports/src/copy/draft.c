/* Writes one node's metadata into the draft. New metadata is made at the root of a scratch store, so that the rules for
 * new names do not bind a node that someone else named. */
#include "copier.h"

ZARRI_COPIER_PRIVATE zarr_status zarri_copier_has_consolidated(zarri_copier *copier, zarr_store *store,
                                                               const char *path, const zarr_node *group, bool *found) {
    if (zarr_node_format(group) == 2)
        return zarri_copier_has_key(store, zarri_copier_join(copier, path, ".zmetadata"), found, copier->error);
    *found = zarr_json_type(zarr_json_member(zarr_node_metadata(group), "consolidated_metadata")) == ZARR_JSON_OBJECT;
    return ZARR_OK;
}

static const char *zarri_copier_attributes(const zarri_copier_node *node) {
    return zarr_node_attributes(node->commit != NULL ? node->commit : node->source);
}

/* A v2 source's own file is kept as it is, unless the attributes come from elsewhere. */
static zarr_status zarri_copier_put_v2_attributes(zarri_copier *copier, const zarri_copier_node *node) {
    const char *attributes = zarri_copier_attributes(node);
    const char *name = zarri_copier_join(copier, node->name, ".zattrs"), *stored = NULL, *value = NULL;
    size_t size = 0;
    if (node->source_format == 2)
        ZARRI_COPIER_TRY(zarri_copier_load(copier, copier->source.store,
                                           zarri_copier_join(copier, copier->source.root, name),
                                           copier->settings.max_metadata_bytes, &stored, &size));
    if (stored != NULL) zarr_json_check(stored, size, ZARR_JSON_ALLOW_NAN, &value, NULL);
    if (value != NULL && strncmp(value, attributes, strlen(attributes)) == 0) attributes = stored;
    else if (strcmp(attributes, "{}") == 0) return ZARR_OK;
    return zarri_copier_put_text(copier, copier->draft, name, attributes);
}

static zarr_status zarri_copier_put_metadata(zarri_copier *copier, const zarri_copier_node *node, const char *text) {
    const char *name = zarri_copier_join(copier, node->name, zarri_copier_document(node->format, node->kind));
    ZARRI_COPIER_TRY(zarri_copier_put_text(copier, copier->draft, name, text));
    return node->format == 2 && node->source != NULL ? zarri_copier_put_v2_attributes(copier, node) : ZARR_OK;
}

static zarr_status zarri_copier_draft_unchanged(zarri_copier *copier, zarri_copier_node *node) {
    const char *text = zarr_node_metadata(node->source), *shape = "";
    node->grid = node->source_grid;
    if (node->commit != NULL && node->format == 3) { /* Its consolidated metadata is made anew, to match. */
        text = zarri_copier_edit(copier, text, "consolidated_metadata", NULL);
        text = zarri_copier_edit(copier, text, "attributes", zarri_copier_attributes(node));
    }
    for (uint32_t axis = 0; node->has_other_shape && axis < node->rank; axis++)
        shape = zarri_copier_print(copier, "%s%s%" PRIu64, shape, axis > 0 ? ", " : "", node->shape[axis]);
    if (node->has_other_shape)
        text = zarri_copier_edit(copier, text, "shape", zarri_copier_print(copier, "[%s]", shape));
    return zarri_copier_put_metadata(copier, node, text);
}

static bool zarri_copier_is_standard_member(const char *member, uint32_t format) {
    const char *names = format == 2
                            ? "zarr_format\0consolidated_metadata\0shape\0fill_value\0chunks\0dtype\0compressor\0"
                              "order\0filters\0dimension_separator\0"
                            : "zarr_format\0consolidated_metadata\0shape\0fill_value\0node_type\0attributes\0"
                              "data_type\0chunk_grid\0chunk_key_encoding\0codecs\0dimension_names\0"
                              "storage_transformers\0";
    for (; *names != '\0'; names += strlen(names) + 1)
        if (zarr_json_equals(member, names)) return true;
    return false;
}

/* Members of other software, such as NCZarr's, stay within a format. The other format has no place for them. */
static const char *zarri_copier_add_extra_members(zarri_copier *copier, const zarri_copier_node *node,
                                                  const char *text) {
    const char *document = zarri_copier_document(node->source_format, node->kind);
    const char *member = zarr_json_first(zarr_node_metadata(node->source));
    for (; member != NULL; member = zarr_json_next(member)) {
        const char *value = zarr_json_value_of(member);
        if (zarri_copier_is_standard_member(member, node->source_format)) continue;
        if (node->format == node->source_format) {
            const char *closer = strrchr(text, '}');
            while (closer != NULL && closer > text && strchr(" \n", closer[-1]) != NULL) closer--;
            text = zarri_copier_print(copier, "%.*s,\n  %.*s\n}\n", (int)(closer != NULL ? closer - text : 0), text,
                                      (int)((size_t)(value - member) + zarr_json_size(value)), member);
        } else {
            zarri_copier_omit(copier, &copier->source, zarri_copier_join(copier, node->name, document),
                              zarri_copier_print(copier, "its member %.*s, which format %u has no place for",
                                                 (int)zarr_json_size(member), member, (unsigned)node->format));
        }
    }
    return text;
}

/* Takes the metadata of the scratch store's root. Attributes are put in afterwards, since they may hold a bare NaN,
 * which the library does not take from a caller. */
static zarr_status zarri_copier_draft_from_scratch(zarri_copier *copier, zarri_copier_node *node) {
    zarr_node *made;
    ZARRI_COPIER_TRY(zarr_node_open(&made, copier->scratch, "", NULL, copier->error));
    const char *text = zarr_node_metadata(made);
    if (node->kind == ZARR_NODE_ARRAY) node->grid = zarri_copier_read_grid(copier, node, text, node->format);
    if (node->format == 3) text = zarri_copier_edit(copier, text, "attributes", zarri_copier_attributes(node));
    const zarr_status status =
        zarri_copier_put_metadata(copier, node, zarri_copier_add_extra_members(copier, node, text));
    zarr_node_close(made);
    return status;
}

static zarr_status zarri_copier_draft_group(zarri_copier *copier, zarri_copier_node *node) {
    zarr_group_desc desc = ZARR_ZERO_INIT;
    const char *path = zarri_copier_join(copier, copier->source.root, node->name);
    ZARRI_COPIER_TRY(
        zarri_copier_has_consolidated(copier, copier->source.store, path, node->source, &node->is_consolidated));
    if (node->format == node->source_format) return zarri_copier_draft_unchanged(copier, node);
    desc.format = node->format;
    desc.if_exists = ZARR_OVERWRITE;
    ZARRI_COPIER_TRY(zarr_group_create(copier->scratch, "", &desc, copier->error));
    return zarri_copier_draft_from_scratch(copier, node);
}

/* Leaves the array in `store`, and chooses the node's block for it. */
static zarr_status zarri_copier_create_array(zarri_copier *copier, zarri_copier_node *node, zarr_store *store,
                                             zarr_array_desc *desc) {
    zarr_array *array;
    zarr_array_info info;
    zarr_error error;
    desc->if_exists = ZARR_OVERWRITE;
    zarr_status status = zarr_array_create(&array, store, "", desc, &error);
    if (status != ZARR_OK) { /* The key in the message is the scratch store's. */
        const char *cause = error.names_key ? strstr(error.message, ": ") : NULL;
        return zarri_copier_fail(copier, status, node->name, "%s", cause != NULL ? cause + 2 : error.message);
    }
    zarr_array_get_info(array, &info);
    if (node->shape == NULL) node->shape = zarri_copier_keep_lengths(copier, info.shape, node->rank = info.rank);
    status = node->shape != NULL ? zarri_copier_choose_block(copier, node, array) : zarri_copier_check_memory(copier);
    zarr_array_close(array);
    return status;
}

static zarr_status zarri_copier_draft_array(zarri_copier *copier, zarri_copier_node *node) {
    zarr_array_info info;
    zarr_array_desc desc;
    bool fill_marks_missing;
    node->value_size = 1;
    if (node->array == NULL && (node->format != node->source_format || copier->options.choose_layout != NULL))
        return zarri_copier_fail(copier, ZARR_ERR_UNSUPPORTED, NULL, "%s", node->unreadable);
    if (node->array == NULL) return zarri_copier_draft_unchanged(copier, node);
    zarr_array_get_info(node->array, &info);
    memcpy(info.shape, node->shape, node->rank * sizeof *info.shape);
    node->value_size = ZARRI_COPIER_MAX(info.value_size, 1);
    zarri_copier_read_nczarr_dims(copier, node, &info);
    ZARRI_COPIER_TRY(zarri_copier_choose_layout(copier, node, &info, &desc));
    if (!node->is_recoded) return zarri_copier_draft_unchanged(copier, node);
    const void *old_fill = desc.fill;
    ZARRI_COPIER_TRY(zarri_copier_translate_fill(copier, node, &info, &desc, &fill_marks_missing));
    /* Without a fill value, what other readers make of an absent chunk is their own affair. */
    node->skips_absent = desc.fill == old_fill && (desc.fill != NULL || info.format == 2);
    ZARRI_COPIER_TRY(zarri_copier_create_array(copier, node, copier->scratch, &desc));
    ZARRI_COPIER_TRY(zarri_copier_draft_from_scratch(copier, node));
    return zarri_copier_translate_attributes(copier, node, &info, &desc, fill_marks_missing);
}

static zarr_status zarri_copier_draft_readers_array(zarri_copier *copier, zarri_copier_node *node) {
    zarr_array_desc desc = *copier->reader->desc;
    zarr_node *made;
    desc.format = node->format;
    node->is_recoded = true;
    ZARRI_COPIER_TRY(zarri_copier_create_array(copier, node, copier->draft, &desc));
    ZARRI_COPIER_TRY(zarr_node_open(&made, copier->draft, "", NULL, copier->error));
    node->format = zarr_node_format(made);
    node->grid = zarri_copier_read_grid(copier, node, zarr_node_metadata(made), node->format);
    zarr_node_close(made);
    if (node->grid.lengths != NULL || copier->lacked_memory) return zarri_copier_check_memory(copier);
    return zarri_copier_fail(copier, ZARR_ERR_UNSUPPORTED, NULL, "a reader's array needs a regular grid");
}

ZARRI_COPIER_PRIVATE zarr_status zarri_copier_draft_node(zarri_copier *copier, zarri_copier_node *node) {
    if (copier->reader != NULL) return zarri_copier_draft_readers_array(copier, node);
    return node->kind == ZARR_NODE_ARRAY ? zarri_copier_draft_array(copier, node)
                                         : zarri_copier_draft_group(copier, node);
}
