/* Changes the directory store. A durable replacement is: sync the file, rename it, and sync its folder, which waits
 * for the barrier or for a change in another folder. */
#include "dir.h"
#if !defined(ZARR_NO_OS) && !defined(ZARR_NO_WRITE)

typedef struct zarri_dir_batch {
    zarri_path unsynced; /* The folder with changes that no sync covers yet. */
    zarri_path anchored; /* A file whose folders are all known to be durable. */
} zarri_dir_batch;

typedef struct zarri_dir_writer {
    zarri_lock_file temporary;
    const char *key;
    zarri_dir_batch *batch; /* NULL without syncing. */
    uint64_t size;
} zarri_dir_writer;

/* A folder that was pruned has become a change in the one above it. Above the root we may have no rights. */
static zarr_status zarri_dir_sync(zarri_call *call, const zarri_dir *dir, zarri_path folder) {
    int code = zarri_fs_sync_folder(folder.text[0] != '\0' ? folder.text : "/");
    while (zarri_fs_status(code) == ZARR_ERR_NOT_FOUND && zarri_path_up(folder.text) > 0)
        code = zarri_fs_sync_folder(folder.text);
    const bool out_of_bounds = strlen(folder.text) < dir->root_size && zarri_fs_status(code) == ZARR_ERR_PERMISSION;
    return out_of_bounds ? ZARR_OK : zarri_dir_check(call, "sync a directory", code);
}

static zarr_status zarri_dir_join_batch(zarri_call *call, zarr_batch *batch, zarri_dir_batch **state) {
    if (batch->durable && batch->state == NULL) {
        batch->state = zarri_allocate_zeroed(call, sizeof **state, false);
        if (batch->state == NULL) return ZARR_ERR_MEMORY;
    }
    *state = (zarri_dir_batch *)batch->state;
    return ZARR_OK;
}

/* Notes that `file` is about to change. */
static zarr_status zarri_dir_will_change(zarri_call *call, const zarri_dir *dir, zarri_dir_batch *batch,
                                         const zarri_path *file) {
    zarri_path folder = *file;
    if (zarri_path_up(folder.text) == 0) memcpy(folder.text, "/", 2);
    if (strcmp(folder.text, batch->unsynced.text) == 0) return ZARR_OK;
    if (batch->unsynced.text[0] != '\0') ZARRI_TRY(zarri_dir_sync(call, dir, batch->unsynced));
    batch->unsynced = folder;
    return ZARR_OK;
}

/* Whoever made a folder may not have synced it yet. So the folders above a new file are synced before it appears, and
 * a file that is there already vouches for them. */
static zarr_status zarri_dir_anchor(zarri_call *call, const zarri_dir *dir, zarri_dir_batch *batch,
                                    const zarri_path *file) {
    zarri_path folder = *file;
    int kind;
    if (zarri_fs_kind(file->text, true, &kind) == 0) return ZARR_OK;
    for (size_t size = zarri_path_up(folder.text);
         size > dir->settled_size && strncmp(file->text, batch->anchored.text, size + 1) != 0;) {
        size = zarri_path_up(folder.text);
        ZARRI_TRY(zarri_dir_sync(call, dir, folder));
    }
    batch->anchored = *file;
    return ZARR_OK;
}

static void zarri_dir_abort(void *context, void *handle) {
    const zarri_dir *dir = (const zarri_dir *)context;
    zarri_dir_writer *writer = (zarri_dir_writer *)handle;
    zarri_fs_remove(writer->temporary.path);
    zarri_lock_file_close(&writer->temporary);
    zarri_dir_prune(dir, writer->temporary.path);
    zarri_release(&dir->allocator, writer);
}

static zarr_status zarri_dir_begin(void *context, zarr_batch *batch, const char *key, void **handle,
                                   zarr_error *error) {
    const zarri_dir *dir = (const zarri_dir *)context;
    zarri_call call = zarri_driver_call(&dir->allocator, key, error);
    zarri_dir_batch *state;
    ZARRI_TRY(zarri_dir_join_batch(&call, batch, &state));
    zarri_lock_file *temporary;
    ZARRI_TRY(zarri_lock_file_make(&call, dir, ZARRI_LOCK_SUFFIX, sizeof(zarri_dir_writer), &temporary));
    zarri_dir_writer *writer = (zarri_dir_writer *)(void *)temporary;
    writer->key = key;
    writer->batch = state;
    writer->size = 0;
    writer->temporary.mode = dir->locking ? ZARRI_EXCLUSIVE : ZARRI_UNLOCKED;
    zarr_status status = zarri_lock_file_take(&call, temporary, false, batch->lock_timeout_ms);
    if (status != ZARR_OK) {
        zarri_release(&dir->allocator, writer);
        return status;
    }
    if (writer->temporary.size > 0) status = zarri_dir_check(&call, "write", zarri_fs_empty(writer->temporary.file));
    if (status == ZARR_OK) *handle = writer;
    else zarri_dir_abort(context, writer);
    return status;
}

static zarr_status zarri_dir_patch(void *context, void *handle, uint64_t offset, const void *data, size_t size,
                                   zarr_error *error) {
    const zarri_dir_writer *writer = (const zarri_dir_writer *)handle;
    zarri_call call = zarri_driver_call(NULL, writer->key, error);
    (void)context;
    return zarri_dir_check(&call, "write", zarri_fs_write(writer->temporary.file, offset, data, size));
}

static zarr_status zarri_dir_write(void *context, void *handle, const void *data, size_t size, zarr_error *error) {
    zarri_dir_writer *writer = (zarri_dir_writer *)handle;
    writer->size += size;
    return zarri_dir_patch(context, handle, writer->size - size, data, size, error);
}

static zarr_status zarri_dir_put_in_place(zarri_call *call, const zarri_dir *dir, const zarri_dir_writer *writer) {
    const zarri_file file = writer->temporary.file;
    zarri_path path;
    ZARRI_TRY(zarri_dir_path(call, dir, "", &path));
    zarri_fs_stamp(file); /* tensorstore knows a version by its inode and time, and inodes recur at once. */
    if (writer->batch != NULL) {
        ZARRI_TRY(zarri_dir_check(call, "sync", zarri_fs_sync(file)));
        ZARRI_TRY(zarri_dir_anchor(call, dir, writer->batch, &path));
        ZARRI_TRY(zarri_dir_will_change(call, dir, writer->batch, &path));
    }
    return zarri_dir_check(call, "replace", zarri_fs_replace(file, writer->temporary.path, path.text));
}

static zarr_status zarri_dir_commit(void *context, void *handle, const zarr_condition *condition, zarr_error *error) {
    const zarri_dir *dir = (const zarri_dir *)context;
    const zarri_dir_writer *writer = (const zarri_dir_writer *)handle;
    zarri_call call = zarri_driver_call(NULL, writer->key, error);
    (void)condition;
    const zarr_status status = zarri_dir_put_in_place(&call, dir, writer);
    if (status != ZARR_OK) {
        zarri_dir_abort(context, handle);
        return status;
    }
    zarri_lock_file_close(&writer->temporary);
    zarri_release(&dir->allocator, writer);
    return ZARR_OK;
}

/* An absent key still needs the sync: whoever removed it may not have got that far. */
static zarr_status zarri_dir_remove(void *context, zarr_batch *batch, const char *key, const zarr_condition *condition,
                                    zarr_error *error) {
    const zarri_dir *dir = (const zarri_dir *)context;
    zarri_call call = zarri_driver_call(&dir->allocator, key, error);
    zarri_dir_batch *state;
    zarri_path path;
    (void)condition;
    ZARRI_TRY(zarri_dir_path(&call, dir, "", &path));
    ZARRI_TRY(zarri_dir_join_batch(&call, batch, &state));
    if (state != NULL) ZARRI_TRY(zarri_dir_will_change(&call, dir, state, &path));
    const int code = zarri_fs_remove(path.text);
    if (code == 0) zarri_dir_prune(dir, path.text);
    return zarri_fs_status(code) == ZARR_ERR_NOT_FOUND ? ZARR_OK : zarri_dir_check(&call, "remove", code);
}

static zarr_status zarri_dir_barrier(void *context, zarr_batch *batch, zarr_error *error) {
    const zarri_dir *dir = (const zarri_dir *)context;
    const zarri_dir_batch *state = (const zarri_dir_batch *)batch->state;
    zarri_call call = zarri_driver_call(NULL, NULL, error);
    const zarr_status status =
        state != NULL && state->unsynced.text[0] != '\0' ? zarri_dir_sync(&call, dir, state->unsynced) : ZARR_OK;
    zarri_release(&dir->allocator, state);
    batch->state = NULL;
    return status;
}

ZARRI_PRIVATE void zarri_dir_add_writing(zarr_driver *driver) {
    driver->memory_bytes += sizeof(zarri_dir_writer) + sizeof(zarri_path) + sizeof(zarri_dir_batch);
    driver->begin = zarri_dir_begin;
    driver->write = zarri_dir_write;
    driver->patch = zarri_dir_patch;
    driver->commit = zarri_dir_commit;
    driver->abort = zarri_dir_abort;
    driver->remove = zarri_dir_remove;
    driver->barrier = zarri_dir_barrier;
}

#endif
