/* Makes the directory store's changes durable. A replacement is: sync the file, rename it, and sync its folder.
 *
 * For a lone file, the folder's sync waits for the barrier or for a change in another folder. A group of files takes
 * each of the three steps together, with its syncs on several threads: a journal then commits them as one, and the disk
 * empties its cache once for many. */
#include "dir.h"
#if !defined(ZARR_NO_OS) && !defined(ZARR_NO_WRITE)

/* Syncs the folder above `path`, and cuts `path` to it. A folder that was pruned has become a change in the one above
 * it. Above the root we may have no rights. */
static int zarri_sync_parent(const zarri_dir *dir, char *path) {
    int code = zarri_fs_sync_folder(zarri_path_up(path) > 0 ? path : "/");
    while (zarri_fs_status(code) == ZARR_ERR_NOT_FOUND && zarri_path_up(path) > 0) code = zarri_fs_sync_folder(path);
    const bool out_of_bounds = strlen(path) < dir->root_size && zarri_fs_status(code) == ZARR_ERR_PERMISSION;
    return out_of_bounds ? 0 : code;
}

static bool zarri_share_folder(const char *path, const char *other) {
    const size_t size = (size_t)(strrchr(path, '/') - path) + 1;
    return strncmp(path, other, size) == 0 && strchr(other + size, '/') == NULL;
}

static zarr_status zarri_sync_unsynced(zarri_call *call, zarri_dir_batch *batch) {
    zarri_path path = batch->unsynced;
    return path.text[0] != '\0' ? zarri_dir_check(call, "sync a directory", zarri_sync_parent(batch->dir, path.text))
                                : ZARR_OK;
}

ZARRI_PRIVATE zarr_status zarri_batch_will_change(zarri_call *call, zarri_dir_batch *batch, const char *path) {
    if (zarri_share_folder(path, batch->unsynced.text)) return ZARR_OK;
    ZARRI_TRY(zarri_sync_unsynced(call, batch));
    memcpy(batch->unsynced.text, path, strlen(path) + 1);
    return ZARR_OK;
}

/* Whoever made a folder may not have synced it yet. So the folders above a new file are synced before it appears, and
 * a file that is there already vouches for them. So does the batch's last new file, for the folders that they share. */
static zarri_pending zarri_plan_sync(zarri_dir_batch *batch, zarri_dir_writer *writer) {
    const char *path = writer->temporary.path;
    zarri_pending pending = ZARR_ZERO_INIT;
    pending.writer = writer;
    pending.anchored_size = writer->replaces ? SIZE_MAX : batch->dir->settled_size;
    if (writer->replaces) return pending;
    for (size_t i = 0; path[i] != '\0' && path[i] == batch->anchored.text[i]; i++)
        if (path[i] == '/') pending.anchored_size = ZARRI_MAX(pending.anchored_size, i);
    memcpy(batch->anchored.text, path, strlen(path) + 1);
    return pending;
}

static int zarri_sync_file(const zarri_dir *dir, const zarri_pending *pending) {
    zarri_path path;
    int code = zarri_fs_sync(pending->writer->temporary.file);
    zarri_path_beside(pending->writer->temporary.path, "", &path);
    zarri_path_up(path.text);
    while (code == 0 && strlen(path.text) > pending->anchored_size) code = zarri_sync_parent(dir, path.text);
    return code;
}

static zarr_status zarri_commit_alone(zarri_call *call, zarri_dir_batch *batch, zarri_dir_writer *writer) {
    const zarri_pending pending = zarri_plan_sync(batch, writer);
    zarr_status status = zarri_dir_check(call, "sync", zarri_sync_file(batch->dir, &pending));
    if (status == ZARR_OK) status = zarri_batch_will_change(call, batch, writer->temporary.path);
    if (status != ZARR_OK) {
        batch->anchored.text[0] = '\0';
        zarri_writer_discard(batch->dir, writer);
        return status;
    }
    status = zarri_writer_rename(call, batch->dir, writer);
    zarri_release(&batch->dir->allocator, writer);
    return status;
}

static void zarri_sync_file_task(void *argument, uint64_t index, uint32_t worker) {
    zarri_dir_batch *batch = (zarri_dir_batch *)argument;
    zarri_pending *pending = &batch->group[index];
    (void)worker;
    pending->code = zarri_sync_file(batch->dir, pending);
}

/* Freeing the old file can wait for the disk too, so that is done here, off the burst of renames. */
static void zarri_sync_folder_task(void *argument, uint64_t index, uint32_t worker) {
    zarri_dir_batch *batch = (zarri_dir_batch *)argument;
    zarri_pending *pending = &batch->group[index];
    zarri_path path;
    (void)worker;
    if (pending->pinned) zarri_fs_close(pending->pin);
    if (!pending->syncs_folder) return;
    zarri_path_beside(pending->writer->temporary.path, "", &path);
    pending->code = zarri_sync_parent(batch->dir, path.text);
}

/* Runs a task for the first `count` of the group. Returns `status` if that is a failure, and else the tasks' first. */
static zarr_status zarri_sync_together(zarri_call *call, zarri_dir_batch *batch, size_t count, zarr_task task,
                                       zarr_status status) {
    const uint32_t threads = ZARRI_THREADS ? (uint32_t)ZARRI_MIN(count, ZARRI_SYNC_THREADS) : 1;
    if (threads > 1) zarri_run_on_threads(NULL, threads, count, task, batch);
    for (size_t i = 0; threads <= 1 && i < count; i++) task(batch, i, 0);
    for (size_t i = 0; status == ZARR_OK && i < count; i++) {
        zarri_call own = zarri_driver_call(NULL, batch->group[i].writer->key, call->error);
        status = zarri_dir_check(&own, "sync", batch->group[i].code);
    }
    return status;
}

static zarr_status zarri_rename_pending(zarri_call *call, zarri_dir_batch *batch, size_t index) {
    zarri_pending *pending = &batch->group[index];
    zarri_call own = zarri_driver_call(NULL, pending->writer->key, call->error);
    zarri_path target;
    zarri_path_beside(pending->writer->temporary.path, "", &target);
    pending->pinned = pending->writer->replaces && zarri_fs_pin(target.text, &pending->pin);
    pending->syncs_folder = true;
    for (size_t i = 0; i < index; i++)
        if (zarri_share_folder(target.text, batch->group[i].writer->temporary.path)) pending->syncs_folder = false;
    const zarr_status status = zarri_writer_rename(&own, batch->dir, pending->writer);
    if (status != ZARR_OK) pending->syncs_folder = false;
    return status;
}

ZARRI_PRIVATE zarr_status zarri_batch_flush(zarri_call *call, zarri_dir_batch *batch) {
    const size_t count = batch->group_size;
    size_t renamed = 0;
    if (batch->lost != ZARR_OK) return ZARRI_FAIL(call, batch->lost, "an earlier commit of this batch has failed");
    if (count == 0) return ZARR_OK;
    for (size_t i = 0; count > 1 && i < count; i++) zarri_fs_start_sync(batch->group[i].writer->temporary.file);
    zarr_status status = zarri_sync_together(call, batch, count, zarri_sync_file_task, ZARR_OK);
    while (status == ZARR_OK && renamed < count) status = zarri_rename_pending(call, batch, renamed++);
    status = zarri_sync_together(call, batch, renamed, zarri_sync_folder_task, status);
    for (size_t i = 0; i < count; i++) {
        if (i < renamed) zarri_release(&batch->dir->allocator, batch->group[i].writer);
        else zarri_writer_discard(batch->dir, batch->group[i].writer);
    }
    batch->group_size = batch->group_bytes = 0;
    batch->lost = status;
    return status;
}

ZARRI_PRIVATE zarr_status zarri_batch_commit(zarri_call *call, zarri_dir_batch *batch, zarri_dir_writer *writer) {
    const size_t bytes = sizeof *writer + 2 * strlen(writer->temporary.path) + ZARRI_ALLOCATION_OVERHEAD;
    const bool fits = batch->group_size < ZARRI_GROUP_FILES && batch->group_bytes + bytes <= ZARRI_GROUP_BYTES;
    const bool joins = writer->grouped && fits && batch->lost == ZARR_OK;
    const zarr_status status = joins ? ZARR_OK : zarri_batch_flush(call, batch);
    if (status != ZARR_OK) {
        zarri_writer_discard(batch->dir, writer);
        return status;
    }
    if (!writer->grouped) return zarri_commit_alone(call, batch, writer);
    batch->group[batch->group_size++] = zarri_plan_sync(batch, writer);
    batch->group_bytes += bytes;
    return ZARR_OK;
}

ZARRI_PRIVATE bool zarri_batch_holds(const zarri_dir_batch *batch, const char *key) {
    for (size_t i = 0; i < batch->group_size; i++)
        if (strcmp(batch->group[i].writer->key, key) == 0) return true;
    return false;
}

ZARRI_PRIVATE zarr_status zarri_batch_finish(zarri_call *call, zarri_dir_batch *batch) {
    ZARRI_TRY(zarri_batch_flush(call, batch));
    return zarri_sync_unsynced(call, batch);
}

#endif
