/* The order in which a sync changes its target. */
#include "sync.h"

enum { ZARRI_SYNC_CHANGES = ZARRI_SYNC_TO_SEND | ZARRI_SYNC_TO_REMOVE };
enum { ZARRI_SYNC_CHECKPOINT_OBJECTS = 256, ZARRI_SYNC_CHECKPOINT_BYTES = 1 << 26 };

/* The manifest is written whole, so a large one is written less often. */
static bool zarri_sync_is_checkpoint_due(const zarri_sync *sync, uint64_t objects, uint64_t bytes) {
    return objects >= ZARRI_SYNC_CHECKPOINT_OBJECTS + sync->count / 32 ||
           bytes >= ZARRI_SYNC_CHECKPOINT_BYTES + (uint64_t)sync->count * 1024;
}

/* Applies the changes to all but metadata. */
static zarr_status zarri_sync_send_values(zarri_sync *sync) {
    zarri_sync_object *objects[ZARRI_SYNC_ROUND];
    uint64_t done_before = sync->done, bytes_before = sync->result.bytes;
    const size_t share = (size_t)ZARRI_COPIER_MAX(sync->total / 100, 2 * (uint64_t)sync->copier.options.transfers);
    const size_t most = ZARRI_COPIER_MIN(share, (size_t)ZARRI_SYNC_ROUND);
    for (size_t at = 0; at < sync->capacity;) {
        size_t count = 0;
        while (count < most && (objects[count] = zarri_sync_next(sync, &at, ZARRI_SYNC_CHANGES)) != NULL)
            count += !zarri_sync_has(objects[count], ZARRI_SYNC_IN_DRAFT);
        ZARRI_COPIER_TRY(zarri_sync_apply(sync, objects, count));
        if (!zarri_sync_is_checkpoint_due(sync, sync->done - done_before, sync->result.bytes - bytes_before)) continue;
        ZARRI_COPIER_TRY(zarri_sync_store_manifest(sync));
        done_before = sync->done;
        bytes_before = sync->result.bytes;
    }
    return ZARR_OK;
}

static bool zarri_sync_is_attributes(const zarri_sync *sync, const zarri_sync_object *object) {
    (void)sync;
    return strcmp(zarri_copier_last_part(zarri_sync_name(object)), ".zattrs") == 0;
}

static bool zarri_sync_is_no_groups_own(const zarri_sync *sync, const zarri_sync_object *object) {
    const zarri_copier_node *owner = zarri_sync_owner(sync, object);
    return owner->kind == ZARR_NODE_ARRAY ||
           strchr(zarri_copier_below(zarri_sync_name(object), owner->name), '/') != NULL;
}

static zarr_status zarri_sync_send_picked(zarri_sync *sync,
                                          bool (*picks)(const zarri_sync *, const zarri_sync_object *)) {
    zarri_sync_object *objects[ZARRI_SYNC_ROUND];
    for (size_t at = 0; at < sync->capacity;) {
        size_t count = 0;
        while (count < ZARRI_SYNC_ROUND && (objects[count] = zarri_sync_next(sync, &at, ZARRI_SYNC_CHANGES)) != NULL)
            count += picks(sync, objects[count]);
        ZARRI_COPIER_TRY(zarri_sync_apply(sync, objects, count));
    }
    return ZARR_OK;
}

static zarr_status zarri_sync_send_document(zarri_sync *sync, const zarri_copier_node *group, const char *document) {
    zarri_sync_object *object = zarri_sync_find(sync, zarri_copier_join(&sync->copier, group->name, document));
    ZARRI_COPIER_TRY(zarri_copier_check_memory(&sync->copier));
    return zarri_sync_apply(sync, &object, zarri_sync_has(object, ZARRI_SYNC_CHANGES));
}

/* What makes a folder a node comes after all else in it, and a group after its children. A dataset's consolidated
 * metadata thus comes after its arrays' shapes, as in a commit. */
static zarr_status zarri_sync_publish(zarri_sync *sync) {
    const zarri_copier_node *nodes = (const zarri_copier_node *)sync->copier.source.nodes.items;
    ZARRI_COPIER_TRY(zarri_sync_send_picked(sync, zarri_sync_is_attributes));
    ZARRI_COPIER_TRY(zarri_sync_send_picked(sync, zarri_sync_is_no_groups_own));
    for (size_t i = sync->copier.source.nodes.count; i-- > 0;) {
        if (nodes[i].kind != ZARR_NODE_GROUP) continue;
        ZARRI_COPIER_TRY(zarri_sync_send_document(sync, &nodes[i], ".zmetadata"));
        ZARRI_COPIER_TRY(
            zarri_sync_send_document(sync, &nodes[i], zarri_copier_document(nodes[i].format, nodes[i].kind)));
    }
    return ZARR_OK;
}

/* Whether the source has lost the object. Others' files in the target are not the sync's to remove, and a source that
 * cannot list does not show its own. */
static bool zarri_sync_is_lost(const zarri_sync *sync, const zarri_sync_object *object) {
    const zarri_copier_node *owner = zarri_sync_owner(sync, object);
    const char *name = zarri_sync_name(object);
    uint64_t cell[ZARR_MAX_RANK];
    if (!zarri_sync_has(object, ZARRI_SYNC_IN_TARGET) || zarri_sync_has(object, ZARRI_SYNC_IN_SOURCE)) return false;
    return (zarri_sync_has(object, ZARRI_SYNC_WAS_SENT) && sync->copier.source.lists) ||
           zarri_copier_match(&owner->source_grid, zarri_copier_below(name, owner->name), cell) == ZARRI_COPIER_CHUNK;
}

/* The sync may be killed at any point. So the manifest first stops speaking for what is about to change, and names the
 * new nodes and files, which could otherwise be taken for someone else's. */
static zarr_status zarri_sync_begin_changes(zarri_sync *sync) {
    zarri_sync_object *object;
    bool must_store = !sync->knows_source;
    sync->done = sync->total = 0;
    ZARRI_SYNC_EACH(object, sync, ZARRI_SYNC_CHANGES) {
        const bool is_new = !zarri_sync_has(object, ZARRI_SYNC_IS_CHUNK | ZARRI_SYNC_WAS_SENT);
        if (is_new) object->flags |= ZARRI_SYNC_WAS_SENT;
        must_store = must_store || is_new || zarri_sync_has(object, ZARRI_SYNC_IN_MANIFEST | ZARRI_SYNC_WAS_CHANGED);
        sync->total++;
    }
    return must_store ? zarri_sync_store_manifest(sync) : zarri_sync_check_manifest(sync);
}

static zarr_status zarri_sync_send_all(zarri_sync *sync) {
    ZARRI_COPIER_TRY(zarri_sync_begin_changes(sync));
    ZARRI_COPIER_TRY(zarri_sync_send_values(sync));
    ZARRI_COPIER_TRY(zarri_sync_confirm_source(sync));
    return zarri_sync_publish(sync);
}

/* A lease is not taken, or else a killed sync would keep the next one waiting. The writes have conditions instead. */
static zarr_status zarri_sync_send_locked(zarri_sync *sync) {
    zarri_copier *copier = &sync->copier;
    const zarr_driver *driver = zarr_store_driver(copier->target);
    void *held = NULL;
    if (copier->settings.single_writer || zarri_sync_uses_conditions(copier)) return zarri_sync_send_all(sync);
    ZARRI_COPIER_TRY(driver->locks.acquire(driver->locks.context, copier->root, ZARR_LOCK_NODE_EXCLUSIVE,
                                           copier->settings.lock_timeout_ms, &held, copier->error));
    const zarr_status status = zarri_sync_send_all(sync);
    driver->locks.release(driver->locks.context, held);
    return status;
}

/* This comes after the metadata, which no longer leads to any of it. What was left out of the source is not lost. */
static zarr_status zarri_sync_delete_lost(zarri_sync *sync) {
    zarri_sync_object *object;
    ZARRI_SYNC_EACH(object, sync, ZARRI_SYNC_IN_TARGET) {
        if (zarri_sync_is_lost(sync, object)) object->flags |= ZARRI_SYNC_TO_REMOVE;
    }
    if (sync->extras.count == 0 && zarri_sync_count(sync, ZARRI_SYNC_CHANGES) == 0) return ZARR_OK;
    ZARRI_COPIER_TRY(zarri_sync_begin_changes(sync));
    ZARRI_COPIER_TRY(zarri_sync_delete_extras(sync));
    for (size_t i = 0; i < sync->extras.count; i++)
        zarri_sync_find(sync, ((const char **)sync->extras.items)[i])->flags = 0;
    return zarri_sync_send_values(sync);
}

ZARRI_COPIER_PRIVATE zarr_status zarri_sync_update_target(zarri_sync *sync) {
    const bool has_changes = zarri_sync_count(sync, ZARRI_SYNC_CHANGES) > 0;
    if (has_changes && !sync->knows_source) ZARRI_COPIER_TRY(zarri_copier_create_parents(&sync->copier));
    if (has_changes) ZARRI_COPIER_TRY(zarri_sync_send_locked(sync));
    if (sync->options.delete_lost) ZARRI_COPIER_TRY(zarri_sync_delete_lost(sync));
    const uint64_t unrecorded = zarri_sync_count_unrecorded(sync);
    if (has_changes || unrecorded > 0) ZARRI_COPIER_TRY(zarri_copier_refresh_parents(&sync->copier));
    /* While it follows, the last chunks and the metadata change with each pass, and are best left out. */
    const bool is_due = sync->follows ? zarri_sync_is_checkpoint_due(sync, unrecorded, 0) : unrecorded > 0;
    return is_due || !sync->knows_source ? zarri_sync_store_manifest(sync) : ZARR_OK;
}
