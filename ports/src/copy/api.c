/* The public functions. */
#include "copier.h"

/* Drops empty parts, as the library does. */
ZARRI_COPIER_PRIVATE const char *zarri_copier_clean_path(zarri_copier *copier, const char *path) {
    const char *clean = "";
    for (size_t length = 0; path != NULL && *path != '\0'; path += length + (path[length] == '/')) {
        length = strcspn(path, "/");
        clean = zarri_copier_join(copier, clean, zarri_copier_print(copier, "%.*s", (int)length, path));
    }
    return clean;
}

ZARRI_COPIER_PRIVATE zarr_status zarri_copier_check_target(zarri_copier *copier) {
    const zarr_driver *driver = zarr_store_driver(copier->target);
    const zarr_copy_options *options = &copier->options;
    if (options->if_exists != ZARR_FAIL_IF_EXISTS && options->if_exists != ZARR_OVERWRITE)
        return zarri_copier_fail(copier, ZARR_ERR_ARGUMENT, NULL, "if_exists is not valid for a copy");
    if (options->format != 0 && options->format != 2 && options->format != 3)
        return zarri_copier_fail(copier, ZARR_ERR_ARGUMENT, NULL, "format is not valid");
    if (driver->begin == NULL) return zarri_copier_fail(copier, ZARR_ERR_PERMISSION, NULL, "the target is read-only");
    if (driver->list == NULL)
        return zarri_copier_fail(copier, ZARR_ERR_UNSUPPORTED, NULL, "the target cannot list its keys");
    if (driver->locks.acquire == NULL && !copier->settings.single_writer)
        return zarri_copier_fail(copier, ZARR_ERR_UNSUPPORTED, NULL, "the target has no locks; it needs single_writer");
    return ZARR_OK;
}

ZARRI_COPIER_PRIVATE void zarri_copier_choose_threads(zarri_copier *copier) {
    zarr_copy_options *options = &copier->options;
    zarr_store_options source = copier->settings;
    if (copier->source.store != NULL) zarr_store_get_options(copier->source.store, &source);
    if (options->threads == 0) options->threads = copier->settings.threads;
    if (options->transfers == 0 && options->threads != ZARR_ALL_CORES) options->transfers = options->threads;
    if (options->transfers == 0) options->transfers = copier->settings.threads;
    options->transfers = ZARRI_COPIER_MIN(options->transfers, ZARR_MAX_THREADS);
    if (options->memory != 0 && options->memory / ZARRI_COPIER_PIECE_BYTES < options->transfers)
        options->transfers = (uint32_t)ZARRI_COPIER_MAX(options->memory / ZARRI_COPIER_PIECE_BYTES, 1);
    if (copier->settings.parallel_for == NULL || source.parallel_for == NULL) options->transfers = 1;
}

/* They have the target's codecs and limits, and only this thread changes them. */
ZARRI_COPIER_PRIVATE zarr_status zarri_copier_open_drafts(zarri_copier *copier) {
    zarr_store_options options = copier->settings;
    zarr_locks mutex = zarr_store_driver(copier->target)->locks;
    mutex.acquire = NULL;
    options.locks = &mutex;
    options.threads = copier->options.threads;
    options.single_writer = options.defer_consolidated = true;
    options.use_consolidated = false;
    options.cache_bytes = 0;
    ZARRI_COPIER_TRY(zarr_store_open_memory(&copier->draft, &options, copier->error));
    return zarr_store_open_memory(&copier->scratch, &options, copier->error);
}

ZARRI_COPIER_PRIVATE zarr_status zarri_copier_read_source(zarri_copier *copier) {
    zarri_copier_tree *source = &copier->source;
    if (copier->reader != NULL) {
        zarri_copier_node *node = (zarri_copier_node *)zarri_copier_push(copier, &source->nodes, 1, sizeof *node);
        if (node == NULL) return zarri_copier_check_memory(copier);
        node->name = "";
        node->kind = ZARR_NODE_ARRAY;
        node->source_format = copier->reader->desc->format;
        return ZARR_OK;
    }
    ZARRI_COPIER_TRY(zarri_copier_take_inventory(copier, source));
    for (int is_plan = 0; is_plan < 2; is_plan++) {
        const char *name = is_plan ? ZARRI_COPIER_PLAN : ZARR_COPY_MARKER;
        if (zarri_copier_find(&source->nodes, sizeof(zarri_copier_node), name, strlen(name), '\0') != NULL)
            return zarri_copier_fail(copier, ZARR_ERR_UNSUPPORTED, name, "a copy needs that name for itself");
    }
    return zarri_copier_take_commits(copier);
}

static zarr_status zarri_copier_run(zarri_copier *copier) {
    uint32_t format;
    ZARRI_COPIER_TRY(zarri_copier_check_memory(copier));
    ZARRI_COPIER_TRY(zarri_copier_check_target(copier));
    zarri_copier_choose_threads(copier);
    ZARRI_COPIER_TRY(zarri_copier_open_drafts(copier));
    ZARRI_COPIER_TRY(zarri_copier_check_place(copier, &format));
    if (copier->options.format != 0) format = copier->options.format;
    ZARRI_COPIER_TRY(zarri_copier_from_source(copier, zarri_copier_read_source(copier)));
    ZARRI_COPIER_TRY(zarri_copier_from_source(copier, zarri_copier_make_plan(copier, format)));
    ZARRI_COPIER_TRY(zarri_copier_check_budget(copier));
    ZARRI_COPIER_TRY(zarri_copier_fill_target(copier));
    copier->result.nodes = copier->source.nodes.count;
    copier->result.objects = copier->written.count;
    copier->result.files = copier->source.files.count;
    return zarri_copier_report_progress(copier, NULL, 0, 0);
}

ZARRI_COPIER_PRIVATE void zarri_copier_close(zarri_copier *copier) {
    zarri_copier_close_tree(copier, &copier->source);
    zarr_store_close(copier->draft, NULL);
    zarr_store_close(copier->scratch, NULL);
    zarri_copier_release(copier, copier->plan.arrays.items);
    zarri_copier_release(copier, copier->plan.files.items);
    zarri_copier_release(copier, copier->plan_text.items);
    zarri_copier_release(copier, copier->moves.items);
    zarri_copier_release_kept(copier);
}

/* `copier` has its stores or its reader, and is otherwise zeroed. */
static zarr_status zarri_copier_call(zarri_copier *copier, const char *from_path, const char *to_path,
                                     const zarr_copy_options *options, zarr_copy_result *result, zarr_error *error) {
    zarr_error failure = ZARR_ZERO_INIT;
    zarr_status status;
    copier->error = &failure;
    if (options != NULL) copier->options = *options;
    if (copier->target == NULL || (copier->source.store == NULL && copier->reader == NULL)) {
        status = zarri_copier_fail(copier, ZARR_ERR_ARGUMENT, NULL, "the source or the target is NULL");
    } else {
        zarr_store_get_options(copier->target, &copier->settings);
        copier->source.root = zarri_copier_clean_path(copier, from_path);
        copier->root = zarri_copier_clean_path(copier, to_path);
        status = zarri_copier_run(copier);
        if (status != ZARR_OK && copier->lacked_memory) status = zarri_copier_check_memory(copier);
        zarri_copier_close(copier);
    }
    if (status == ZARR_OK) memset(&failure, 0, sizeof failure);
    else if (failure.status != status) zarr_error_set(&failure, status, NULL, zarr_status_name(status));
    if (error != NULL) *error = failure;
    if (result != NULL) *result = copier->result;
    copier->error = NULL;
    return status;
}

ZARR_API zarr_status zarr_copy(zarr_store *from, const char *from_path, zarr_store *to, const char *to_path,
                               const zarr_copy_options *options, zarr_copy_result *result, zarr_error *error) {
    zarri_copier copier = ZARR_ZERO_INIT;
    copier.source.store = from;
    copier.target = to;
    return zarri_copier_call(&copier, from_path, to_path, options, result, error);
}

ZARR_API zarr_status zarr_copy_from_reader(const zarr_copy_reader *reader, zarr_store *to, const char *to_path,
                                           const zarr_copy_options *options, zarr_copy_result *result,
                                           zarr_error *error) {
    zarri_copier copier = ZARR_ZERO_INIT;
    if (reader != NULL && reader->desc != NULL && reader->read != NULL) copier.reader = reader;
    copier.target = to;
    return zarri_copier_call(&copier, NULL, to_path, options, result, error);
}
