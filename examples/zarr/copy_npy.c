/* A .npy file as either side of a copy. */
#include "copy.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#ifdef __APPLE__
#define st_mtim st_mtimespec
#endif

const char *file_version(const invocation *run, const struct stat *status) {
    return format_text(run, "%" PRIu64 " %" PRId64 " %" PRId64 ".%09ld", (uint64_t)status->st_ino,
                       (int64_t)status->st_size, (int64_t)status->st_mtim.tv_sec, (long)status->st_mtim.tv_nsec);
}

bool names_npy(const char *path) {
    struct stat status;
    return ends_with(path, strlen(path), ".npy") && strstr(path, "://") == NULL &&
           (stat(path, &status) != 0 || !S_ISDIR(status.st_mode));
}

/* Any file but an archive is taken for one, and so is a pipe. */
bool open_npy(invocation *from, npy_source *source) {
    struct stat status;
    const bool is_stdin = strcmp(from->path, "-") == 0;
    if (!is_stdin && !names_npy(from->path) && (stat(from->path, &status) != 0 || S_ISDIR(status.st_mode)))
        return false;
    FILE *file = is_stdin ? stdin : fopen(from->path, "rb");
    if (file == NULL || fstat(fileno(file), &status) != 0) fail(from, "%s", strerror(errno));
    uint8_t *start = resize_or_fail(from, NULL, SPOOL_BYTES, 1);
    const bool is_regular = S_ISREG(status.st_mode);
    if (!is_regular) file = spool(from, file, start, 0, UINT64_MAX);
    const ssize_t size = fstat(fileno(file), &status) == 0 ? pread(fileno(file), start, MAX_NPY_HEADER, 0) : -1;
    if (size < 0) fail(from, "%s", strerror(errno));
    const bool is_npy = is_stdin || !is_regular || names_npy(from->path) || (size > 0 && *start == 0x93);
    if (is_npy)
        *source = (npy_source){from, file, parse_npy(from, start, (size_t)size, (uint64_t)status.st_size),
                               file_version(from, &status)};
    else fclose(file);
    free(start);
    return is_npy;
}

static void read_bytes(const npy_source *source, uint8_t *into, size_t size, uint64_t offset) {
    for (ssize_t got; size > 0; into += got, size -= (size_t)got, offset += (uint64_t)got)
        if ((got = pread(fileno(source->file), into, size, (off_t)offset)) <= 0)
            fail(source->run, "%s", got < 0 ? strerror(errno) : "the file shrank while it was read");
}

/* A run is as much of the box as lies in one piece in the file. */
static void read_runs(const npy_source *source, const zarr_region *box, uint8_t *into) {
    const npy_header *header = &source->header;
    const uint32_t rank = header->rank;
    zarr_region in_file = {0}, run;
    uint64_t shape[ZARR_MAX_RANK] = {0}, lengths[ZARR_MAX_RANK] = {0};
    bool is_joined = true;
    for (uint32_t i = rank; i-- > 0;) {
        const uint32_t axis = header->order_f ? rank - 1 - i : i;
        shape[i] = header->shape[axis];
        in_file.start[i] = box->start[axis];
        in_file.count[i] = box->count[axis];
        lengths[i] = is_joined ? box->count[axis] : 1;
        is_joined = is_joined && box->count[axis] == shape[i];
    }
    for (bool first = true; next_box(&in_file, lengths, rank, &run, first); first = false) {
        const size_t size = (size_t)product_of(run.count, rank) * header->stored_size;
        uint64_t position = 0;
        for (uint32_t i = 0; i < rank; i++) position = position * shape[i] + run.start[i];
        read_bytes(source, into, size, header->data_offset + position * header->stored_size);
        into += size;
    }
}

static zarr_status read_box(void *context, const zarr_region *box, void *out, size_t size, zarr_error *error) {
    const npy_source *source = context;
    const size_t count = (size_t)product_of(box->count, source->header.rank);
    const bool is_padded = source->header.stored_size != size_of_type(&source->header.type);
    uint8_t *values = is_padded ? resize_or_fail(source->run, NULL, count, source->header.stored_size) : out;
    struct stat status;
    read_runs(source, box, values);
    unpack_npy(source->run, &source->header, values, count);
    if (is_padded) {
        memcpy(out, values, size);
        free(values);
    }
    if (fstat(fileno(source->file), &status) == 0 && strcmp(file_version(source->run, &status), source->version) == 0)
        return ZARR_OK;
    return zarr_error_set(error, ZARR_ERR_STALE, NULL, "the file changed during the copy");
}

zarr_copy_reader read_npy(npy_source *source, zarr_array_desc *desc) {
    if (source->run->options[OPTION_REGION] != NULL || source->run->options[OPTION_DTYPE] != NULL)
        fail_usage(source->run, "a .npy file is copied whole and in its own type, without --region and --dtype");
    desc->checksum = source->run->options[OPTION_CHECKSUM] != NULL;
    desc->rank = source->header.rank;
    set_type(desc, &source->header.type);
    memcpy(desc->shape, source->header.shape, sizeof desc->shape);
    parse_axes(source->run, desc);
    return (zarr_copy_reader){.context = source, .desc = desc, .read = read_box, .order_f = source->header.order_f};
}

static const char *temporary;

static void remove_temporary(void) {
    if (temporary != NULL) unlink(temporary);
}

/* Makes standard output the file `name`. What a killed copy left there is a plain file that has no other name. */
static void redirect_output(const invocation *to, const char *name) {
    struct stat opened, named;
    const int file = open(name, O_WRONLY | O_CREAT | O_NOFOLLOW | O_NONBLOCK, 0666);
    const int failure = errno;
    if (lstat(name, &named) == 0 && (!S_ISREG(named.st_mode) || named.st_nlink > 1))
        fail(to, "%s is in the way: it is a link or no plain file, so no copy left it", name);
    if (file < 0) fail(to, "%s", strerror(failure));
    const bool is_busy = flock(file, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK;
    if (is_busy || fstat(file, &opened) != 0 || lstat(name, &named) != 0 || opened.st_ino != named.st_ino)
        fail(to, "another copy is writing it");
    temporary = name;
    if (atexit(remove_temporary) != 0 || ftruncate(file, 0) != 0 || dup2(file, STDOUT_FILENO) < 0)
        fail(to, "%s", strerror(errno));
    if (file != STDOUT_FILENO) close(file);
}

static void refuse_existing(const invocation *to) {
    struct stat status;
    if (to->options[OPTION_OVERWRITE] == NULL && lstat(to->path, &status) == 0)
        fail(to, "it exists; --overwrite replaces it");
}

/* Of the array's metadata. A read notices an array that shrinks or gets another layout, but not one that is replaced by
 * its like. */
typedef struct stamp {
    const char *text;
    uint64_t version;
} stamp;

static stamp take_stamp(invocation *from) {
    const char *key = join_path(from, from->node, from->info.format == 3 ? "zarr.json" : ".zarray");
    stamp taken = {0};
    zarr_node *node;
    const zarr_status status = touch_key(from->store, key, 0, &taken.version, &from->error);
    if (status != ZARR_ERR_NOT_FOUND) check(from, status);
    check(from, zarr_node_open(&node, from->store, from->node, NULL, &from->error));
    taken.text = format_text(from, "%s", zarr_node_metadata(node));
    zarr_node_close(node);
    return taken;
}

void copy_to_npy(invocation *from, const invocation *to) {
    zarr_region region = {0};
    for (option_id option = OPTION_DTYPE; option <= OPTION_DIMS; option++)
        if (to->options[option] != NULL) fail_usage(to, "a .npy file has no --%s", option_name(option));
    for (option_id option = OPTION_CHECKSUM; option <= OPTION_TEMP; option++)
        if (to->options[option] != NULL) fail_usage(to, "a copy to a .npy file takes no --%s", option_name(option));
    if (names_npy(from->path) || strcmp(from->path, "-") == 0) fail_usage(to, "FROM and TO are both .npy files");
    open_array(from);
    parse_region(from, &region);
    refuse_existing(to);
    const stamp before = take_stamp(from);
    redirect_output(to, from->output = format_text(to, "%s.partial", to->path));
    start_progress(from, true);
    print_npy(from, &region);
    finish_output(from);
    const stamp after = take_stamp(from);
    if (after.version != before.version && strcmp(after.text, before.text) == 0)
        fail(from, "the array was shrunk or replaced during the copy");
    if (to->options[OPTION_NO_SYNC] == NULL && fsync(STDOUT_FILENO) != 0) fail(to, "%s", strerror(errno));
    refuse_existing(to);
    if (rename(temporary, to->path) != 0) fail(to, "%s", strerror(errno));
    temporary = NULL;
}
