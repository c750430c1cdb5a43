/* The order in which the target changes. */
#include "copier.h"

/* Small arrays share a checkpoint, up to this much. */
enum { ZARRI_COPIER_CHECKPOINT_OBJECTS = 256, ZARRI_COPIER_CHECKPOINT_BYTES = 1 << 24 };

static zarr_status zarri_copier_refuse_node(zarri_copier *copier) {
    return zarri_copier_fail(copier, ZARR_ERR_EXISTS, copier->root, "an array or group already exists here");
}

/* Refuses what it can without a lock, since taking one makes the target's folder. */
static zarr_status zarri_copier_make_room(zarri_copier *copier) {
    uint32_t kind, format;
    ZARRI_COPIER_TRY(zarri_copier_load_marker(copier));
    ZARRI_COPIER_TRY(zarri_copier_probe(copier, copier->root, &kind, &format));
    if (copier->options.if_exists == ZARR_OVERWRITE) ZARRI_COPIER_TRY(zarri_copier_overwrite(copier, kind));
    else if (zarri_copier_is_sound(kind) && copier->marker.version == 0) return zarri_copier_refuse_node(copier);
    if (copier->marker.version == 0) ZARRI_COPIER_TRY(zarri_copier_expect_empty(copier));
    ZARRI_COPIER_TRY(zarri_copier_report_omissions(copier));
    return zarri_copier_create_parents(copier);
}

/* Under the node's lock. A node is in the way unless this very copy was interrupted just after it had made it. */
static zarr_status zarri_copier_claim_target(zarri_copier *copier) {
    zarri_copier_marker *marker = &copier->marker;
    uint32_t kind, format;
    ZARRI_COPIER_TRY(zarri_copier_load_marker(copier));
    ZARRI_COPIER_TRY(zarri_copier_probe(copier, copier->root, &kind, &format));
    const bool may_have_made_it = marker->version == ZARRI_COPIER_MARKER_OF_1_0 ||
                                  (marker->is_publishing && marker->fingerprint == copier->fingerprint);
    if (zarri_copier_is_sound(kind) && !may_have_made_it) return zarri_copier_refuse_node(copier);
    ZARRI_COPIER_TRY(marker->version != 0 ? zarri_copier_settle_leftovers(copier) : zarri_copier_expect_empty(copier));
    if (!copier->result.resumed) {
        memset(marker, 0, sizeof *marker);
        marker->fingerprint = copier->fingerprint;
        ZARRI_COPIER_TRY(zarri_copier_store_marker(copier));
    }
    copier->written = marker->written;
    return zarri_copier_store_plan(copier);
}

/* Notes that the arrays before `index` are finished, and that the next few, from `node` on, may be written to. */
static zarr_status zarri_copier_begin_arrays(zarri_copier *copier, const zarri_copier_node *node, uint64_t index) {
    const zarri_copier_node *end = (const zarri_copier_node *)copier->source.nodes.items + copier->source.nodes.count;
    zarri_copier_marker *marker = &copier->marker;
    uint64_t objects = 0;
    double bytes = 0;
    marker->finished = marker->begun = index;
    marker->rank = 0;
    marker->written = copier->written;
    for (; node < end && objects < ZARRI_COPIER_CHECKPOINT_OBJECTS && bytes < (double)ZARRI_COPIER_CHECKPOINT_BYTES;
         node++) {
        marker->begun += node->kind == ZARR_NODE_ARRAY;
        objects += node->survey.count;
        bytes += node->survey.bytes;
    }
    marker->is_publishing = marker->begun == index;
    return zarri_copier_store_marker(copier);
}

static zarr_status zarri_copier_copy_arrays(zarri_copier *copier) {
    const zarri_copier_node *node = (const zarri_copier_node *)copier->source.nodes.items;
    const zarri_copier_node *end = node + copier->source.nodes.count;
    uint64_t index = 0;
    for (; node < end; node++) {
        if (node->kind != ZARR_NODE_ARRAY) continue;
        ZARRI_COPIER_TRY(zarri_copier_report_progress(copier, node, 0, 1));
        if (index >= copier->marker.begun) ZARRI_COPIER_TRY(zarri_copier_begin_arrays(copier, node, index));
        if (index >= copier->marker.finished) {
            ZARRI_COPIER_TRY(node->is_recoded ? zarri_copier_recode_array(copier, node, index)
                                              : zarri_copier_move_array(copier, node));
            if (copier->reader == NULL) ZARRI_COPIER_TRY(zarri_copier_confirm_source(copier, node));
        }
        copier->bytes_done += node->survey.bytes;
        index++;
    }
    return zarri_copier_begin_arrays(copier, end, index);
}

static zarr_status zarri_copier_move_document(zarri_copier *copier, const zarri_copier_node *node,
                                              const char *document) {
    return zarri_copier_move(copier, copier->draft, zarri_copier_join(copier, node->name, document),
                             ZARRI_COPIER_MAY_BE_ABSENT);
}

/* What makes a folder a node comes after all else in it, and a group after its children. */
static zarr_status zarri_copier_publish(zarri_copier *copier) {
    const zarri_copier_node *nodes = (const zarri_copier_node *)copier->source.nodes.items;
    const zarri_copier_file *files = (const zarri_copier_file *)copier->source.files.items;
    const size_t count = copier->source.nodes.count;
    for (size_t i = 0; i < copier->source.files.count; i++)
        ZARRI_COPIER_TRY(zarri_copier_move(copier, copier->source.store, files[i].name, ZARRI_COPIER_MAY_VANISH));
    for (size_t i = 0; i < count; i++)
        if (nodes[i].format == 2) ZARRI_COPIER_TRY(zarri_copier_move_document(copier, &nodes[i], ".zattrs"));
    ZARRI_COPIER_TRY(zarri_copier_flush(copier, ZARR_OK));
    for (size_t i = 0; i < count; i++)
        if (nodes[i].kind == ZARR_NODE_ARRAY)
            ZARRI_COPIER_TRY(
                zarri_copier_move_document(copier, &nodes[i], zarri_copier_document(nodes[i].format, ZARR_NODE_ARRAY)));
    ZARRI_COPIER_TRY(zarri_copier_flush(copier, ZARR_OK));
    for (size_t i = count; i-- > 0;) {
        const char *document = zarri_copier_document(nodes[i].format, ZARR_NODE_GROUP);
        if (nodes[i].kind != ZARR_NODE_GROUP) continue;
        if (nodes[i].format == 2)
            ZARRI_COPIER_TRY(zarri_copier_flush(copier, zarri_copier_move_document(copier, &nodes[i], ".zmetadata")));
        ZARRI_COPIER_TRY(zarri_copier_flush(copier, zarri_copier_move_document(copier, &nodes[i], document)));
    }
    return ZARR_OK;
}

/* The node's lock keeps others from making it meanwhile. A lease is held only while the marker is set, or else a killed
 * copy would keep the next one waiting. */
ZARRI_COPIER_PRIVATE zarr_status zarri_copier_fill_target(zarri_copier *copier) {
    const zarr_driver *driver = zarr_store_driver(copier->target);
    const zarr_locks *locks = &driver->locks;
    const bool takes_lock = !copier->settings.single_writer, is_lease = (driver->promises & ZARR_STORE_LEASES) != 0;
    void *held = NULL;
    ZARRI_COPIER_TRY(zarri_copier_make_room(copier));
    if (takes_lock)
        ZARRI_COPIER_TRY(locks->acquire(locks->context, copier->root, ZARR_LOCK_NODE_EXCLUSIVE,
                                        copier->settings.lock_timeout_ms, &held, copier->error));
    zarr_status status = zarri_copier_claim_target(copier);
    if (takes_lock && is_lease) locks->release(locks->context, held);
    if (status == ZARR_OK) status = zarri_copier_copy_arrays(copier);
    if (status == ZARR_OK) status = zarri_copier_publish(copier);
    status = zarri_copier_flush(copier, status);
    if (takes_lock && !is_lease) locks->release(locks->context, held);
    ZARRI_COPIER_TRY(status);
    ZARRI_COPIER_TRY(zarri_copier_refresh_parents(copier));
    return zarri_copier_remove_marker(copier);
}
