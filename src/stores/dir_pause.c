/* Temporaries that outlive a call. One that is paused is closed and unlocked, so it blocks nobody and takes no file
 * descriptor. Another writer of its key would take it for a crash's and remove it, which resuming finds out. */
#include "dir.h"
#if !defined(ZARR_NO_OS) && !defined(ZARR_NO_WRITE)

/* Of the file's number, size and times. */
static int zarri_fingerprint(const char *path, uint64_t *fingerprint) {
    zarr_value value = ZARR_ZERO_INIT;
    zarri_file file;
    const int code = zarri_fs_open(path, &file, &value);
    if (code == 0) zarri_fs_close(file);
    *fingerprint = zarri_hash(value.size, value.version, value.version_size);
    return code;
}

ZARRI_PRIVATE zarr_status zarri_writer_pause(zarri_call *call, zarri_dir_writer *writer) {
    zarri_lock_file *temporary = &writer->temporary;
    if (writer->is_paused) return ZARR_OK;
    zarri_fs_stamp(temporary->file);
    if (writer->staging->durable) zarri_fs_start_sync(temporary->file);
    ZARRI_TRY(zarri_dir_check(call, "write", zarri_fingerprint(temporary->path, &writer->fingerprint)));
    zarri_lock_file_close(temporary);
    writer->is_paused = true;
    return ZARR_OK;
}

ZARRI_PRIVATE zarr_status zarri_writer_resume(zarri_call *call, const zarri_dir *dir, zarri_dir_writer *writer) {
    zarri_lock_file *temporary = &writer->temporary;
    uint64_t found = 0;
    if (!writer->is_paused) return ZARR_OK;
    if (writer->is_lost) return ZARRI_FAIL(call, ZARR_ERR_CONFLICT, "its temporary is lost");
    ZARRI_TRY(zarri_lock_file_take(call, temporary, false, writer->staging->lock_timeout_ms));
    const int code = zarri_fingerprint(temporary->path, &found);
    writer->is_paused = code != 0 || found != writer->fingerprint;
    if (!writer->is_paused) return ZARR_OK;
    /* If it was gone, taking it has made an empty one. */
    if (temporary->info.size == 0) zarri_remove_temporary(dir, writer);
    else zarri_lock_file_close(temporary);
    writer->is_lost = true;
    ZARRI_TRY(zarri_dir_check(call, "write", code));
    return ZARRI_FAIL(call, ZARR_ERR_CONFLICT,
                      "someone else wrote this key, or removed its temporary, while it was staged");
}

#endif
