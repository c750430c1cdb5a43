/* Keeps changes beside the archive until the store closes. They are never synced: after a crash they are of no use. */
#include "zip.h"
#ifndef ZARR_NO_WRITE

typedef struct zarri_zip_writer {
    zarr_batch batch;
    char *staged;
    void *inner;
} zarri_zip_writer;

static zarr_status zarri_zip_end_batch(const zarri_zip *zip, zarr_batch *batch, zarr_status status, zarr_error *error) {
    if (zip->outer->barrier == NULL) return status;
    const zarr_status synced = zip->outer->barrier(zip->outer->context, batch, status == ZARR_OK ? error : NULL);
    return status != ZARR_OK ? status : synced;
}

static void zarri_zip_supersede(zarri_zip *zip, const char *key, bool is_new) {
    zarri_zip_entry *entry = zarri_zip_find(zip, key, strlen(key) + 1);
    zarri_zip_enter(zip);
    if (entry != NULL) entry->gone = true;
    zip->changed = zip->changed || is_new || entry != NULL;
    zarri_zip_leave(zip);
}

static zarr_status zarri_zip_end_writer(const zarri_zip *zip, zarri_zip_writer *writer, zarr_status status,
                                        zarr_error *error) {
    status = zarri_zip_end_batch(zip, &writer->batch, status, error);
    zarri_zip_release(zip, writer->staged);
    zarri_zip_release(zip, writer);
    return status;
}

static zarr_status zarri_zip_begin(void *context, zarr_batch *batch, const char *key, void **handle,
                                   zarr_error *error) {
    const zarri_zip *zip = (const zarri_zip *)context;
    if (zip->root_size + strlen(key) > UINT16_MAX)
        return zarr_error_set(error, ZARR_ERR_LIMIT, NULL, "a name in a zip archive has at most 65535 bytes");
    zarri_zip_writer *writer = (zarri_zip_writer *)zarri_zip_allocate(zip, sizeof *writer, error);
    if (writer == NULL) return ZARR_ERR_MEMORY;
    memset(writer, 0, sizeof *writer);
    writer->batch.lock_timeout_ms = batch->lock_timeout_ms;
    zarr_status status = zarri_zip_staged_key(zip, key, &writer->staged, error);
    if (status == ZARR_OK)
        status = zip->outer->begin(zip->outer->context, &writer->batch, writer->staged, &writer->inner, error);
    if (status != ZARR_OK) return zarri_zip_end_writer(zip, writer, status, error);
    *handle = writer;
    return ZARR_OK;
}

static zarr_status zarri_zip_write(void *context, void *writer, const void *data, size_t size, zarr_error *error) {
    const zarr_driver *outer = ((const zarri_zip *)context)->outer;
    return outer->write(outer->context, ((zarri_zip_writer *)writer)->inner, data, size, error);
}

static zarr_status zarri_zip_patch(void *context, void *writer, uint64_t offset, const void *data, size_t size,
                                   zarr_error *error) {
    const zarr_driver *outer = ((const zarri_zip *)context)->outer;
    return outer->patch(outer->context, ((zarri_zip_writer *)writer)->inner, offset, data, size, error);
}

static zarr_status zarri_zip_commit(void *context, void *handle, const zarr_condition *condition, zarr_error *error) {
    zarri_zip *zip = (zarri_zip *)context;
    zarri_zip_writer *writer = (zarri_zip_writer *)handle;
    const zarr_status status = zip->outer->commit(zip->outer->context, writer->inner, NULL, error);
    (void)condition;
    if (status == ZARR_OK) zarri_zip_supersede(zip, writer->staged + strlen(zip->staging), true);
    return zarri_zip_end_writer(zip, writer, status, error);
}

static void zarri_zip_abort(void *context, void *handle) {
    const zarri_zip *zip = (const zarri_zip *)context;
    zip->outer->abort(zip->outer->context, ((zarri_zip_writer *)handle)->inner);
    zarri_zip_end_writer(zip, (zarri_zip_writer *)handle, ZARR_OK, NULL);
}

ZARRI_ZIP_PRIVATE zarr_status zarri_zip_remove_staged(const zarri_zip *zip, const char *staged, zarr_error *error) {
    zarr_batch batch = ZARR_ZERO_INIT;
    return zarri_zip_end_batch(zip, &batch, zip->outer->remove(zip->outer->context, &batch, staged, NULL, error),
                               error);
}

static zarr_status zarri_zip_remove(void *context, zarr_batch *batch, const char *key, const zarr_condition *condition,
                                    zarr_error *error) {
    zarri_zip *zip = (zarri_zip *)context;
    char *staged;
    (void)batch;
    (void)condition;
    ZARRI_ZIP_TRY(zarri_zip_staged_key(zip, key, &staged, error));
    const zarr_status status = zarri_zip_remove_staged(zip, staged, error);
    if (status == ZARR_OK) zarri_zip_supersede(zip, key, false);
    zarri_zip_release(zip, staged);
    return status;
}

ZARRI_ZIP_PRIVATE zarr_status zarri_zip_finish(zarri_zip *zip, zarr_error *error) {
    const bool publishes = zip->changed && !zip->discarded;
    zarr_status status = publishes ? zarri_zip_pack(zip, error) : ZARR_OK;
    zarri_zip_clear_staged(zip, NULL);
    if (publishes && status == ZARR_OK && zip->updates) status = zarri_zip_check_unchanged(zip, error);
    zarri_zip_close_archive(zip); /* Not every system can replace an open file. */
    if (publishes && status == ZARR_OK) status = zip->outer->commit(zip->outer->context, zip->writer, NULL, error);
    else zip->outer->abort(zip->outer->context, zip->writer);
    const zarr_status synced = zarri_zip_end_batch(zip, &zip->batch, status, error);
    if (synced == status) return status;
    if (error != NULL) error->status = ZARR_ERR_OUTCOME_UNKNOWN;
    return ZARR_ERR_OUTCOME_UNKNOWN;
}

ZARRI_ZIP_PRIVATE zarr_status zarri_zip_start_writing(zarri_zip *zip, const zarr_store_options *options,
                                                      zarr_driver *driver, zarr_error *error) {
    const zarr_driver *outer = zip->outer;
    if (outer == NULL || outer->begin == NULL || outer->list == NULL || (outer->promises & ZARR_STORE_BEGIN_LOCKS) == 0)
        return zarr_error_set(error, ZARR_ERR_UNSUPPORTED, zip->key,
                              "a zip archive can be written only in a directory that is not read_only");
    char *staging = zarri_zip_join(zip, "", 0, zip->key, ".__staged.partial/", error);
    if (staging == NULL) return ZARR_ERR_MEMORY;
    zip->batch.durable = !options->no_sync;
    zip->batch.lock_timeout_ms = options->lock_timeout_ms;
    zarr_status status = zarri_zip_check_staging(zip, staging, error);
    if (status == ZARR_OK) status = outer->begin(outer->context, &zip->batch, zip->key, &zip->writer, error);
    if (status != ZARR_OK) {
        zarri_zip_release(zip, staging);
        return zarri_zip_end_batch(zip, &zip->batch, status, error);
    }
    zip->staging = staging;
    zip->process = ZARRI_ZIP_PROCESS();
    driver->begin = zarri_zip_begin;
    driver->write = zarri_zip_write;
    driver->patch = outer->patch != NULL ? zarri_zip_patch : NULL;
    driver->commit = zarri_zip_commit;
    driver->abort = zarri_zip_abort;
    driver->remove = zarri_zip_remove;
    return zarri_zip_clear_staged(zip, error);
}

#endif
