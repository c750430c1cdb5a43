/* Drafts the metadata that a sync publishes, and holds it against what the target has. */
#include "sync.h"

enum { ZARRI_SYNC_MARK_BITS = 48 };

static zarr_status zarri_sync_load_object(zarri_copier *copier, zarri_sync_object *object, const char **text,
                                          size_t *size) {
    const zarr_driver *driver = zarr_store_driver(copier->target);
    const char *key = zarri_copier_join(copier, copier->root, zarri_sync_name(object));
    const size_t most = copier->settings.max_metadata_bytes;
    zarr_value value;
    zarr_status status = zarri_copier_open_value(driver, key, most, &value, copier->error);
    if (status != ZARR_OK) return status == ZARR_ERR_NOT_FOUND ? ZARR_OK : status;
    status = zarri_copier_load_value(copier, driver, &value, most, text, size);
    zarri_sync_keep_version(copier, object, &value);
    zarri_copier_close_value(driver, &value);
    return zarri_copier_name_key(status, key, copier->error);
}

ZARRI_COPIER_PRIVATE zarr_status zarri_sync_load_document(zarri_sync *sync, const char *name, const char **json,
                                                          const char **text) {
    zarri_copier *copier = &sync->copier;
    zarri_sync_object *object = zarri_sync_find(sync, name);
    const char *loaded = NULL;
    size_t size = 0;
    *json = NULL;
    if (zarri_sync_has(object, ZARRI_SYNC_IN_TARGET))
        ZARRI_COPIER_TRY(zarri_sync_load_object(copier, object, &loaded, &size));
    if (text != NULL) *text = loaded;
    if (object == NULL) return ZARR_OK;
    const uint64_t content = loaded != NULL ? zarri_sync_hash_text(loaded, size) : 0;
    object->content = content;
    if (loaded == NULL) object->flags &= ~(uint32_t)ZARRI_SYNC_IN_TARGET;
    else if (zarr_json_check(loaded, size, ZARR_JSON_ALLOW_NAN, json, NULL) != ZARR_OK) *json = NULL;
    return ZARR_OK;
}

static zarr_status zarri_sync_load_drafted(zarri_copier *copier, const char *name, const char **text) {
    size_t size;
    return zarri_copier_load(copier, copier->draft, name, SIZE_MAX / 4, text, &size);
}

/* With the mark, this library too reads the target's last whole commit while the arrays' shapes are being sent. */
ZARRI_COPIER_PRIVATE zarr_status zarri_sync_mark_commit(zarri_sync *sync, const char *name, uint32_t axis,
                                                        uint64_t length) {
    zarri_copier *copier = &sync->copier;
    const uint64_t bits = 1 | (uint64_t)axis << 8 | length << 16;
    char mark[ZARRI_SYNC_MARK_BITS + 1] = "";
    const char *text;
    ZARRI_COPIER_TRY(zarri_sync_load_drafted(copier, name, &text));
    const char *closer = text != NULL ? strrchr(text, '}') : NULL;
    if (closer == NULL) return ZARR_OK;
    for (int bit = 0; bit < ZARRI_SYNC_MARK_BITS; bit++) mark[bit] = (bits >> bit & 1) != 0 ? '\t' : ' ';
    return zarri_copier_put_text(copier, copier->draft, name,
                                 zarri_copier_print(copier, "%.*s}\n%s\n", (int)(closer - text), text, mark));
}

/* A server is not asked for an array's metadata that the manifest knows to be the same as the draft's. */
static zarr_status zarri_sync_load_targets_node(zarri_sync *sync, const zarri_copier_node *node, const char *name,
                                                const char **json) {
    const zarri_sync_object *object = zarri_sync_find(sync, name);
    const char *drafted;
    ZARRI_COPIER_TRY(zarri_sync_load_drafted(&sync->copier, name, &drafted));
    const bool is_known = object != NULL && drafted != NULL && *node->name != '\0' &&
                          object->content == zarri_sync_hash_text(drafted, strlen(drafted));
    if (is_known && zarri_copier_is_remote(sync->copier.target))
        return zarr_json_check(drafted, strlen(drafted), ZARR_JSON_ALLOW_NAN, json, sync->copier.error);
    return zarri_sync_load_document(sync, name, json, NULL);
}

static zarr_status zarri_sync_check_node(zarri_sync *sync, zarri_copier_node *node, const char *name) {
    zarri_copier *copier = &sync->copier;
    const char *path = zarri_copier_join(copier, copier->root, node->name), *json;
    uint64_t shape[ZARR_MAX_RANK];
    uint32_t rank;
    ZARRI_COPIER_TRY(zarri_sync_load_targets_node(sync, node, name, &json));
    if (!zarri_sync_has(zarri_sync_find(sync, name), ZARRI_SYNC_IN_TARGET)) return ZARR_OK;
    if (zarr_json_member(json, "zarr_format") == NULL)
        return zarri_copier_fail(copier, ZARR_ERR_EXISTS, zarri_copier_join(copier, copier->root, name),
                                 "this is in the way, and is no valid metadata");
    zarri_copier_read_lengths(zarr_json_member(json, "shape"), shape, &rank);
    if (rank != node->rank || !zarri_sync_has_same_layout(zarr_node_metadata(node->source), json))
        return zarri_copier_fail(copier, ZARR_ERR_EXISTS, path,
                                 "the target holds other data: its type, chunks, codecs or fill value differ");
    for (uint32_t axis = 0; axis < rank && !sync->options.delete_lost; axis++)
        if (shape[axis] > node->shape[axis])
            return zarri_copier_fail(copier, ZARR_ERR_EXISTS, path,
                                     "the target is longer than the source: %" PRIu64 " against %" PRIu64
                                     " along axis %u",
                                     shape[axis], node->shape[axis], (unsigned)axis);
    if (node->kind == ZARR_NODE_ARRAY) {
        zarri_sync_notes(sync, node)->is_foreign = !zarri_sync_has(zarri_sync_find(sync, name), ZARRI_SYNC_WAS_SENT);
        zarri_sync_notes(sync, node)->target_metadata = json;
        zarri_sync_notes(sync, node)->target_shape = zarri_copier_keep_lengths(copier, shape, rank);
    } else if (node->format == 3) { /* Consolidated metadata that only the target has must stay current too. */
        node->is_consolidated |= zarr_json_type(zarr_json_member(json, "consolidated_metadata")) == ZARR_JSON_OBJECT;
    } else {
        node->is_consolidated |= zarri_sync_has(
            zarri_sync_find(sync, zarri_copier_join(copier, node->name, ".zmetadata")), ZARRI_SYNC_IN_TARGET);
    }
    return zarri_copier_check_memory(copier);
}

static zarr_status zarri_sync_draft_node(zarri_sync *sync, zarri_copier_node *node) {
    zarri_copier *copier = &sync->copier;
    const char *name = zarri_copier_join(copier, node->name, zarri_copier_document(node->format, node->kind));
    uint32_t axis;
    ZARRI_COPIER_TRY(zarri_copier_from_source(copier, zarri_copier_draft_node(copier, node)));
    if (node->kind == ZARR_NODE_ARRAY && zarr_node_in_dataset(node->source, &axis))
        ZARRI_COPIER_TRY(zarri_sync_mark_commit(sync, name, axis, node->shape[axis]));
    return zarri_sync_check_node(sync, node, name);
}

/* Whether the target already has all the rows of the group's variables before `row`. */
static bool zarri_sync_has_rows_before(zarri_sync *sync, const zarri_copier_node *group, uint64_t row) {
    const zarri_copier_node *nodes = (const zarri_copier_node *)sync->copier.source.nodes.items;
    bool has_variable = false;
    for (size_t i = 0; i < sync->copier.source.nodes.count; i++) {
        const uint64_t *shape = sync->nodes[i].target_shape;
        uint32_t axis = 0;
        if (shape == NULL || strcmp(zarri_copier_parent(&sync->copier, nodes[i].name), group->name) != 0) continue;
        if (!zarr_node_in_dataset(nodes[i].source, &axis)) continue;
        if (shape[axis] < row) return false;
        has_variable = true;
    }
    return has_variable;
}

/* The target is not said to be trimmed where it has kept the rows. */
static zarr_status zarri_sync_draft_first_kept(zarri_sync *sync, const zarri_copier_node *group) {
    zarri_copier *copier = &sync->copier;
    const char *name = zarri_copier_join(copier, group->name, group->format == 3 ? "zarr.json" : ".zattrs");
    const char *attributes = zarr_node_attributes(group->commit != NULL ? group->commit : group->source), *json, *text;
    uint64_t in_source = 0, in_target = 0;
    zarr_json_get_uint(zarr_json_member(attributes, ZARRI_SYNC_FIRST_KEPT), &in_source);
    if (in_source == 0 || sync->options.delete_lost || !zarri_sync_has_rows_before(sync, group, in_source))
        return ZARR_OK;
    ZARRI_COPIER_TRY(zarri_sync_load_document(sync, name, &json, NULL));
    if (group->format == 3) json = zarr_json_member(json, "attributes");
    zarr_json_get_uint(zarr_json_member(json, ZARRI_SYNC_FIRST_KEPT), &in_target);
    if (in_target >= in_source) return ZARR_OK;
    attributes = zarri_copier_edit(copier, attributes, ZARRI_SYNC_FIRST_KEPT,
                                   in_target > 0 ? zarri_copier_print(copier, "%" PRIu64, in_target) : NULL);
    if (group->format == 2) return zarri_copier_put_text(copier, copier->draft, name, attributes);
    ZARRI_COPIER_TRY(zarri_sync_load_drafted(copier, name, &text));
    ZARRI_COPIER_TRY(zarr_json_check(text, strlen(text), ZARR_JSON_ALLOW_NAN, &json, copier->error));
    return zarri_copier_put_text(copier, copier->draft, name,
                                 zarri_copier_edit(copier, json, "attributes", attributes));
}

static zarr_status zarri_sync_note_drafted(void *context, const char *name) {
    zarri_sync *sync = (zarri_sync *)context;
    zarri_sync_note(sync, name, ZARRI_SYNC_IN_DRAFT | ZARRI_SYNC_IN_SOURCE);
    return zarri_copier_check_memory(&sync->copier);
}

/* In v2, a node that has lost all its attributes has no file for them. */
static void zarri_sync_drop_old_attributes(zarri_sync *sync, const zarri_copier_node *node) {
    zarri_sync_object *object = zarri_sync_find(sync, zarri_copier_join(&sync->copier, node->name, ".zattrs"));
    if (node->format == 2 && zarri_sync_has(object, ZARRI_SYNC_IN_TARGET) &&
        !zarri_sync_has(object, ZARRI_SYNC_IN_DRAFT))
        object->flags |= ZARRI_SYNC_IN_DRAFT | ZARRI_SYNC_TO_REMOVE;
}

ZARRI_COPIER_PRIVATE zarr_status zarri_sync_draft(zarri_sync *sync) {
    zarri_copier *copier = &sync->copier;
    zarri_copier_node *nodes = (zarri_copier_node *)copier->source.nodes.items;
    const size_t count = copier->source.nodes.count;
    for (size_t i = 0; i < count; i++) ZARRI_COPIER_TRY(zarri_sync_draft_node(sync, &nodes[i]));
    for (size_t i = 0; i < count; i++)
        if (nodes[i].kind == ZARR_NODE_GROUP) ZARRI_COPIER_TRY(zarri_sync_draft_first_kept(sync, &nodes[i]));
    ZARRI_COPIER_TRY(zarri_sync_draft_extras(sync));
    for (size_t i = count; i-- > 0;)
        if (nodes[i].is_consolidated)
            ZARRI_COPIER_TRY(zarr_consolidate(copier->draft, nodes[i].name, NULL, copier->error));
    ZARRI_COPIER_TRY(zarri_copier_each_key(copier, copier->draft, "", 0, zarri_sync_note_drafted, sync));
    for (size_t i = 0; i < count; i++) zarri_sync_drop_old_attributes(sync, &nodes[i]);
    return zarri_copier_check_memory(copier);
}
