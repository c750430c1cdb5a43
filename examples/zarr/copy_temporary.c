/* The file that holds a rechunk's intermediate. It has no name, so the system frees it however the command ends. */
#include "copy.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

typedef struct temporary_file {
    const invocation *to;
    const char *folder;
    int file; /* Negative until it is needed. */
} temporary_file;

static zarr_status blame_folder(const temporary_file *kept, zarr_error *error) {
    return zarr_error_set(
        error, ZARR_ERR_IO, NULL,
        format_text(kept->to, "cannot keep the intermediate in %s (--temp): %s", kept->folder, strerror(errno)));
}

static bool open_nameless(temporary_file *kept) {
#ifdef O_TMPFILE
    kept->file = open(kept->folder, O_TMPFILE | O_RDWR | O_EXCL, 0600);
    if (kept->file >= 0) return true;
#endif
    char *name = format_text(kept->to, "%s/zarr-XXXXXX", kept->folder);
    kept->file = mkstemp(name);
    return kept->file >= 0 && unlink(name) == 0;
}

static zarr_status write_piece(void *context, uint64_t offset, const void *bytes, size_t size, zarr_error *error) {
    temporary_file *kept = context;
    if (kept->file < 0 && !open_nameless(kept)) return blame_folder(kept, error);
    for (size_t done = 0; done < size;) {
        const ssize_t moved = pwrite(kept->file, (const char *)bytes + done, size - done, (off_t)(offset + done));
        if (moved < 0) return blame_folder(kept, error);
        done += (size_t)moved;
    }
    return ZARR_OK;
}

static zarr_status read_piece(void *context, uint64_t offset, void *out, size_t size, zarr_error *error) {
    const temporary_file *kept = context;
    errno = EIO;
    return pread(kept->file, out, size, (off_t)offset) == (ssize_t)size ? ZARR_OK : blame_folder(kept, error);
}

/* TMPDIR is often small or in memory, and the target's disk must have room for as much anyway. */
zarr_copy_temporary open_intermediate(invocation *to) {
    static temporary_file kept;
    const char *given = to->options[OPTION_TEMP];
    const bool is_folder = !to->is_remote && to->file == NULL;
    kept = (temporary_file){to, given != NULL ? given : is_folder ? to->place : temporary_folder(), -1};
    if (given != NULL && *given == '\0') fail_usage(to, "--temp needs a folder");
    if (given != NULL && !open_nameless(&kept)) check(to, blame_folder(&kept, &to->error));
    return (zarr_copy_temporary){.context = &kept, .write = write_piece, .read = read_piece};
}
