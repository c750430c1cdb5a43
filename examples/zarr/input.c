/* Takes in standard input. */
#include "command.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

static input map_file(const invocation *run, int file, uint64_t offset, uint64_t end) {
    if (end > SIZE_MAX / 2) fail(run, "the input is too large for this machine");
    uint8_t *data = mmap(NULL, (size_t)end, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_NORESERVE, file, 0);
    if (data == MAP_FAILED) fail(run, "cannot map the input: %s", strerror(errno));
    return (input){data + offset, (size_t)(end - offset), (size_t)offset};
}

const char *temporary_folder(void) {
    const char *folder = getenv("TMPDIR");
    return folder != NULL && *folder != '\0' ? folder : "/tmp";
}

FILE *open_temporary(const invocation *run) {
    char *name = format_text(run, "%s/zarr-XXXXXX", temporary_folder());
    const int made = mkstemp(name);
    return made >= 0 && unlink(name) == 0 ? fdopen(made, "w+b") : NULL;
}

FILE *spool(const invocation *run, FILE *from, uint8_t *buffer, size_t size, uint64_t limit) {
    FILE *file = open_temporary(run);
    uint64_t total = 0;
    do {
        if (file == NULL || fwrite(buffer, 1, size, file) != size || fflush(file) != 0)
            fail(run, "cannot keep the input in %s: %s", temporary_folder(), strerror(errno));
    } while ((total += size) <= limit && (size = fread(buffer, 1, SPOOL_BYTES, from)) > 0);
    if (ferror(from)) fail(run, "cannot read the input: %s", strerror(errno));
    return file;
}

input read_input(const invocation *run, uint64_t limit) {
    struct stat status;
    const off_t offset = lseek(STDIN_FILENO, 0, SEEK_CUR);
    if (fstat(STDIN_FILENO, &status) == 0 && S_ISREG(status.st_mode) && offset >= 0 && status.st_size > offset)
        return map_file(run, STDIN_FILENO, (uint64_t)offset, (uint64_t)status.st_size);
    input in = {resize_or_fail(run, NULL, SPOOL_BYTES, 1), 0, SIZE_MAX};
    in.size = fread(in.data, 1, SPOOL_BYTES, stdin);
    if (ferror(stdin)) fail(run, "cannot read standard input: %s", strerror(errno));
    if (in.size < SPOOL_BYTES || in.size > limit) return in;
    FILE *file = spool(run, stdin, in.data, in.size, limit);
    free(in.data);
    in = map_file(run, fileno(file), 0, (uint64_t)ftello(file));
    fclose(file);
    return in;
}

enum { DROPPED_AT_ONCE = 1 << 23 };

static void drop_pages(void *argument, uint64_t index, uint32_t worker) {
    (void)worker;
    (void)madvise((uint8_t *)argument + index * DROPPED_AT_ONCE, DROPPED_AT_ONCE, MADV_DONTNEED);
}

/* Unmapping on one thread would take a tenth of a quick write's time. */
void free_input(const invocation *run, const input *in) {
    if (in->mapped_offset == SIZE_MAX) {
        free(in->data);
        return;
    }
    uint8_t *start = in->data - in->mapped_offset;
    const size_t size = in->mapped_offset + in->size;
    zarr_store_run(run->store, 0, size / DROPPED_AT_ONCE, drop_pages, start);
    munmap(start, size);
}
