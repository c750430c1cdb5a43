/* The directory store's callbacks that change it. */
#include "dir.h"
#if !defined(ZARR_NO_OS) && !defined(ZARR_NO_WRITE)

enum { ZARRI_GROUP_PATIENCE_MS = 1 };

/* Gives the batch's state, or NULL without syncing. An earlier commit of `key` takes effect first. */
static zarr_status zarri_dir_join_batch(zarri_call *call, const zarri_dir *dir, zarr_batch *batch, const char *key,
                                        zarri_dir_batch **state) {
    if (batch->durable && batch->state == NULL) {
        batch->state = zarri_allocate_zeroed(call, sizeof **state, false);
        if (batch->state == NULL) return ZARR_ERR_MEMORY;
        ((zarri_dir_batch *)batch->state)->dir = dir;
    }
    *state = (zarri_dir_batch *)batch->state;
    return *state != NULL && zarri_batch_holds(*state, key) ? zarri_batch_flush(call, *state) : ZARR_OK;
}

/* A waiting group holds locks, open files and memory. So if a writer cannot be had at once, the group goes first. */
static zarr_status zarri_dir_begin(void *context, zarr_batch *batch, const char *key, void **handle,
                                   zarr_error *error) {
    const zarri_dir *dir = (const zarri_dir *)context;
    zarri_call call = zarri_driver_call(&dir->allocator, key, error);
    zarri_dir_batch *state = NULL;
    zarri_dir_writer *writer = NULL;
    if (!batch->staging) ZARRI_TRY(zarri_dir_join_batch(&call, dir, batch, key, &state));
    if (state != NULL && state->group_size > 0) {
        zarri_call quiet = zarri_driver_call(&dir->allocator, key, NULL);
        if (zarri_writer_open(&quiet, dir, key, ZARRI_GROUP_PATIENCE_MS, &writer) != ZARR_OK)
            ZARRI_TRY(zarri_batch_flush(&call, state));
    }
    if (writer == NULL) ZARRI_TRY(zarri_writer_open(&call, dir, key, batch->lock_timeout_ms, &writer));
    writer->batch = state;
    writer->grouped = batch->grouped;
    writer->staging = batch->staging ? batch : NULL;
    *handle = writer;
    return ZARR_OK;
}

static zarr_status zarri_dir_patch(void *context, void *handle, uint64_t offset, const void *data, size_t size,
                                   zarr_error *error) {
    zarri_dir_writer *writer = (zarri_dir_writer *)handle;
    zarri_call call = zarri_driver_call(NULL, writer->key, error);
    if (size == 0 && writer->staging != NULL) return zarri_writer_pause(&call, writer);
    ZARRI_TRY(zarri_writer_resume(&call, (const zarri_dir *)context, writer));
    return zarri_dir_check(&call, "write", zarri_fs_write(writer->temporary.file, offset, data, size));
}

static zarr_status zarri_dir_write(void *context, void *handle, const void *data, size_t size, zarr_error *error) {
    zarri_dir_writer *writer = (zarri_dir_writer *)handle;
    writer->size += size;
    return zarri_dir_patch(context, handle, writer->size - size, data, size, error);
}

/* Discards the writer if it fails. */
static zarr_status zarri_ready_staged(zarri_call *call, const zarri_dir *dir, zarri_dir_writer *writer) {
    zarr_status status = zarri_dir_join_batch(call, dir, writer->staging, writer->key, &writer->batch);
    if (status == ZARR_OK) status = zarri_writer_resume(call, dir, writer);
    if (status != ZARR_OK) zarri_writer_discard(dir, writer);
    return status;
}

static zarr_status zarri_dir_commit(void *context, void *handle, const zarr_condition *condition, zarr_error *error) {
    const zarri_dir *dir = (const zarri_dir *)context;
    zarri_dir_writer *writer = (zarri_dir_writer *)handle;
    zarri_call call = zarri_driver_call(&dir->allocator, writer->key, error);
    (void)condition;
    if (writer->staging != NULL) ZARRI_TRY(zarri_ready_staged(&call, dir, writer));
    zarri_fs_stamp(writer->temporary.file); /* tensorstore knows a version by its inode and time, and inodes recur. */
    if (writer->batch != NULL) return zarri_batch_commit(&call, writer->batch, writer);
    const zarr_status status = zarri_writer_rename(&call, dir, writer);
    zarri_release(&dir->allocator, writer);
    return status;
}

static void zarri_dir_abort(void *context, void *handle) {
    zarri_writer_discard((const zarri_dir *)context, (zarri_dir_writer *)handle);
}

/* An absent key still needs the sync: whoever removed it may not have got that far. */
static zarr_status zarri_dir_remove(void *context, zarr_batch *batch, const char *key, const zarr_condition *condition,
                                    zarr_error *error) {
    const zarri_dir *dir = (const zarri_dir *)context;
    zarri_call call = zarri_driver_call(&dir->allocator, key, error);
    zarri_dir_batch *state;
    zarri_path path, kept;
    (void)condition;
    ZARRI_TRY(zarri_dir_path(&call, dir, key, "", &path));
    ZARRI_TRY(zarri_dir_path(&call, dir, key, ZARRI_KEPT_SUFFIX, &kept));
    ZARRI_TRY(zarri_dir_join_batch(&call, dir, batch, key, &state));
    if (state != NULL) ZARRI_TRY(zarri_batch_will_change(&call, state, path.text));
    const bool was_kept = zarri_fs_remove(kept.text) == 0;
    const int code = zarri_fs_remove(path.text);
    if (code == 0 || was_kept) zarri_dir_prune(dir, path.text, ZARRI_ALL_LEVELS);
    return zarri_fs_status(code) == ZARR_ERR_NOT_FOUND ? ZARR_OK : zarri_dir_check(&call, "remove", code);
}

static zarr_status zarri_dir_barrier(void *context, zarr_batch *batch, zarr_error *error) {
    const zarri_dir *dir = (const zarri_dir *)context;
    zarri_dir_batch *state = (zarri_dir_batch *)batch->state;
    zarri_call call = zarri_driver_call(NULL, NULL, error);
    const zarr_status status = state != NULL ? zarri_batch_finish(&call, state) : ZARR_OK;
    zarri_release(&dir->allocator, state);
    batch->state = NULL;
    return status;
}

ZARRI_PRIVATE void zarri_dir_add_writing(zarr_driver *driver) {
    driver->memory_bytes += sizeof(zarri_dir_writer) + sizeof(zarri_path) + sizeof(zarri_dir_batch) + ZARRI_GROUP_BYTES;
    driver->begin = zarri_dir_begin;
    driver->write = zarri_dir_write;
    driver->patch = zarri_dir_patch;
    driver->commit = zarri_dir_commit;
    driver->abort = zarri_dir_abort;
    driver->remove = zarri_dir_remove;
    driver->barrier = zarri_dir_barrier;
}

#endif
