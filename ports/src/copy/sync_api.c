/* zarr_sync, and the steps of one pass. */
#include "sync.h"

/* A sync changes no format, and a group holds only its own. */
static zarr_status zarri_sync_check_format(zarri_copier *copier, uint32_t enclosing_format) {
    const uint32_t format = ((const zarri_copier_node *)copier->source.nodes.items)->source_format;
    if (enclosing_format == 0 || enclosing_format == format) return ZARR_OK;
    return zarri_copier_fail(copier, ZARR_ERR_ARGUMENT, copier->root,
                             "a v%u group cannot take the source, which is v%u", (unsigned)enclosing_format,
                             (unsigned)format);
}

/* Gives a hash of all its metadata, and of the names of its other files. */
static zarr_status zarri_sync_read_source(zarri_sync *sync, uint64_t *hash) {
    zarri_copier *copier = &sync->copier;
    ZARRI_COPIER_TRY(zarri_copier_read_source(copier));
    zarri_copier_node *nodes = (zarri_copier_node *)copier->source.nodes.items;
    sync->nodes =
        (zarri_sync_node *)zarri_copier_keep(copier, (uint64_t)copier->source.nodes.count * sizeof *sync->nodes);
    ZARRI_COPIER_TRY(zarri_copier_check_memory(copier));
    *hash = copier->source.files.count;
    for (zarri_copier_node *node = nodes; node < nodes + copier->source.nodes.count; node++) {
        const char *name =
            zarri_copier_join(copier, node->name, zarri_copier_document(node->source_format, node->kind));
        if (sync->options.check_source != NULL)
            ZARRI_COPIER_TRY(sync->options.check_source(
                sync->options.context, zarri_copier_join(copier, copier->source.root, name), copier->error));
        node->format = node->source_format;
        *hash = zarri_copier_hash_text(zarri_copier_hash_text(*hash, node->name), zarr_node_metadata(node->source));
        *hash = zarri_copier_hash_text(*hash, zarr_node_attributes(node->commit != NULL ? node->commit : node->source));
        if (node->rank > 0) *hash = zarri_copier_hash(*hash, node->shape, node->rank * sizeof *node->shape);
    }
    return zarri_copier_plan_files(copier, false);
}

static zarr_status zarri_sync_report_omissions(zarri_sync *sync) {
    zarri_copier *copier = &sync->copier;
    if (!sync->options.delete_lost || copier->source.omissions.count == 0) return zarri_copier_report_omissions(copier);
    const zarri_copier_omission *first = (const zarri_copier_omission *)copier->source.omissions.items;
    return zarri_copier_from_source(
        copier,
        zarri_copier_fail(copier, ZARR_ERR_UNSUPPORTED, zarri_copier_join(copier, copier->source.root, first->name),
                          "nothing is deleted while a part of the source is left out: %s", first->reason));
}

static zarr_status zarri_sync_find_changes(zarri_sync *sync) {
    zarri_sync_object *object;
    ZARRI_SYNC_EACH(object, sync, ZARRI_SYNC_IN_SOURCE | ZARRI_SYNC_IS_CHUNK) {
        object->flags &= ~(uint32_t)(ZARRI_SYNC_TO_SEND | ZARRI_SYNC_TO_REMOVE);
    }
    ZARRI_COPIER_TRY(zarri_sync_examine(sync, ZARRI_SYNC_IN_SOURCE | ZARRI_SYNC_IS_CHUNK));
    return zarri_sync_spare_trimmed(sync);
}

static zarr_status zarri_sync_bring_up_to_date(zarri_sync *sync) {
    zarri_copier *copier = &sync->copier;
    zarri_sync_object *object;
    uint32_t enclosing_format = 0;
    uint64_t metadata_hash = 0;
    if (!sync->follows) ZARRI_COPIER_TRY(zarri_copier_check_place(copier, &enclosing_format));
    /* The target is read first, so that the source cannot be older than what another sync has sent. */
    if (!sync->follows) ZARRI_COPIER_TRY(zarri_sync_read_target(sync));
    ZARRI_SYNC_EACH(object, sync, UINT32_MAX) {
        object->flags &= ZARRI_SYNC_LASTING;
        if (sync->follows) object->condition = NULL;
    }
    ZARRI_COPIER_TRY(zarri_copier_from_source(copier, zarri_sync_read_source(sync, &metadata_hash)));
    ZARRI_COPIER_TRY(zarri_sync_check_format(copier, enclosing_format));
    ZARRI_COPIER_TRY(zarri_sync_report_omissions(sync));
    ZARRI_COPIER_TRY(zarri_sync_list_source(sync));
    if (sync->follows && metadata_hash == sync->metadata_hash) { /* Drafting would ask the target. */
        ZARRI_COPIER_TRY(zarri_sync_find_changes(sync));
        if (zarri_sync_count(sync, ZARRI_SYNC_TO_SEND | ZARRI_SYNC_TO_REMOVE) == 0) return ZARR_OK;
    }
    ZARRI_COPIER_TRY(zarri_sync_draft(sync));
    zarri_sync_doubt_last_chunks(sync);
    ZARRI_COPIER_TRY(zarri_sync_find_changes(sync));
    ZARRI_COPIER_TRY(zarri_sync_confirm_source(sync));
    ZARRI_COPIER_TRY(zarri_sync_check_identity(sync));
    sync->metadata_hash = metadata_hash;
    return zarri_sync_update_target(sync);
}

static zarr_status zarri_sync_run_pass(zarri_sync *sync) {
    zarri_copier *copier = &sync->copier;
    ZARRI_COPIER_TRY(zarri_copier_check_memory(copier));
    ZARRI_COPIER_TRY(zarri_copier_check_target(copier));
    zarri_copier_choose_threads(copier);
    ZARRI_COPIER_TRY(zarri_copier_open_drafts(copier));
    return zarri_sync_bring_up_to_date(sync);
}

static void zarri_sync_end_pass(zarri_sync *sync, zarr_status status) {
    zarri_copier *copier = &sync->copier;
    if (status == ZARR_OK) memset(copier->error, 0, sizeof *copier->error);
    else if (copier->error->status != status) zarr_error_set(copier->error, status, NULL, zarr_status_name(status));
    sync->result.source_failed = copier->result.source_failed;
    /* The table does not know which keys went with a deleted node. */
    sync->follows = status == ZARR_OK && !(sync->options.delete_lost && sync->extras.count > 0);
    for (size_t i = 0; sync->nodes != NULL && i < copier->source.nodes.count; i++)
        zarr_array_close(sync->nodes[i].target_array);
    zarri_copier_release(copier, sync->extras.items);
    zarri_copier_close(copier);
}

static void zarri_sync_start_pass(zarri_sync *sync, const zarri_copier *start, const char *from_path,
                                  const char *to_path) {
    sync->copier = *start;
    sync->nodes = NULL;
    memset(&sync->extras, 0, sizeof sync->extras);
    sync->copier.source.root = zarri_copier_clean_path(&sync->copier, from_path);
    sync->copier.root = zarri_copier_clean_path(&sync->copier, to_path);
}

ZARR_API zarr_status zarr_sync(zarr_store *from, const char *from_path, zarr_store *to, const char *to_path,
                               const zarr_sync_options *options, zarr_sync_result *result, zarr_error *error) {
    zarri_sync sync = ZARR_ZERO_INIT;
    zarri_copier start = ZARR_ZERO_INIT;
    zarr_error failure = ZARR_ZERO_INIT;
    zarr_status status;
    if (result != NULL) *result = sync.result;
    if (from == NULL || to == NULL)
        return zarr_error_set(error, ZARR_ERR_ARGUMENT, NULL, "the source or the target is NULL");
    if (options != NULL) sync.options = *options;
    start.options.context = sync.options.context;
    start.options.left_out = sync.options.left_out;
    start.options.check_source = sync.options.check_source;
    start.options.transfers = sync.options.transfers;
    start.source.store = from;
    start.target = to;
    start.error = &failure;
    zarr_store_get_options(to, &start.settings);
    do {
        memset(&sync.result, 0, sizeof sync.result);
        zarri_sync_start_pass(&sync, &start, from_path, to_path);
        status = zarri_sync_run_pass(&sync);
        if (status != ZARR_OK && sync.copier.lacked_memory) status = zarri_copier_check_memory(&sync.copier);
        zarri_sync_end_pass(&sync, status);
    } while (sync.options.again != NULL && sync.options.again(sync.options.context, &sync.result, &failure));
    if (status == ZARR_OK && zarri_sync_count_unrecorded(&sync) > 0) {
        zarri_sync_start_pass(&sync, &start, from_path, to_path);
        status = zarri_sync_store_manifest(&sync);
        zarri_sync_end_pass(&sync, status);
    }
    zarri_sync_forget_all(&sync);
    if (error != NULL) *error = failure;
    if (result != NULL) *result = sync.result;
    return status;
}
