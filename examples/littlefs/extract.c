/* Copies the files out of a dump of a flash chip that holds littlefs. It needs littlefs 2.8 or later, and POSIX.
 *
 *     make build/littlefs-extract
 *     build/littlefs-extract flash.bin files [OFFSET]
 *
 * OFFSET is where the file system starts in the dump; its geometry is read from there. The folder must be new.
 * Whatever cannot be read is named and left out, and the exit status is then 1. */
#define _POSIX_C_SOURCE 200809L
#include "lfs.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MAGIC_AT = 8, BLOCK_SIZE_AT = 24, HEADER_SIZE = 28, SMALLEST_BLOCK = 128, LARGEST_BLOCK = 4 << 20 };
enum { PATH_SIZE = 4096 };

typedef struct dump {
    const uint8_t *bytes;
    size_t size;
} dump;

typedef struct extraction {
    lfs_t lfs;
    char path[PATH_SIZE]; /* Of the entry at hand, both in the dump and below the working directory. */
    size_t room;          /* The files of a sound file system fit into its dump. */
    unsigned long files;
    unsigned long failures;
} extraction;

static int read_dump(const struct lfs_config *config, lfs_block_t block, lfs_off_t offset, void *into,
                     lfs_size_t size) {
    const dump *flash = (const dump *)config->context;
    const uint64_t start = (uint64_t)block * config->block_size + offset;
    if (start + size > flash->size) return LFS_ERR_IO;
    memcpy(into, flash->bytes + start, size);
    return 0;
}

/* The block size that a superblock at `at` declares, or 0 if none is there. */
static lfs_size_t declared_block_size(const dump *flash, size_t at) {
    if (at + HEADER_SIZE > flash->size || memcmp(flash->bytes + at + MAGIC_AT, "littlefs", 8) != 0) return 0;
    const uint8_t *field = flash->bytes + at + BLOCK_SIZE_AT;
    const lfs_size_t size =
        field[0] | (lfs_size_t)field[1] << 8 | (lfs_size_t)field[2] << 16 | (lfs_size_t)field[3] << 24;
    return size >= SMALLEST_BLOCK && size <= LARGEST_BLOCK ? size : 0;
}

/* The first two blocks each hold a superblock, and a power cut can have damaged either. */
static lfs_size_t find_block_size(const dump *flash) {
    for (lfs_size_t size = SMALLEST_BLOCK; size <= LARGEST_BLOCK; size++)
        if (declared_block_size(flash, size) == size) return size;
    return declared_block_size(flash, 0);
}

static const char *describe(int result) {
    return result == LFS_ERR_IO ? "it lies beyond the end of the dump" : "it is damaged";
}

static void leave_out(extraction *job, const char *cause) {
    fputs("littlefs-extract: left out ", stderr);
    for (const char *at = job->path; *at != '\0'; at++) fputc(*at >= ' ' && *at <= '~' ? *at : '?', stderr);
    fprintf(stderr, ": %s\n", cause);
    job->failures++;
}

/* Returns what went wrong, or NULL. */
static const char *copy_bytes(extraction *job, lfs_file_t *file, FILE *out) {
    uint8_t piece[4096];
    for (;;) {
        const lfs_ssize_t size = lfs_file_read(&job->lfs, file, piece, sizeof piece);
        if (size <= 0) return size < 0 ? describe(size) : NULL;
        if (fwrite(piece, 1, (size_t)size, out) != (size_t)size) return strerror(errno);
    }
}

static void extract_file(extraction *job) {
    lfs_file_t file;
    const int result = lfs_file_open(&job->lfs, &file, job->path, LFS_O_RDONLY);
    if (result < 0) {
        leave_out(job, describe(result));
        return;
    }
    FILE *out = fopen(job->path, "wbx"); /* Two names may be one here, as "a" and "A" are on macOS. */
    const char *failure = out != NULL ? copy_bytes(job, &file, out) : strerror(errno);
    if (out != NULL && fclose(out) != 0 && failure == NULL) failure = strerror(errno);
    if (out != NULL && failure != NULL) remove(job->path);
    if (failure != NULL) leave_out(job, failure);
    else job->files++;
    lfs_file_close(&job->lfs, &file);
}

/* zarr_littlefs.h's name for a value that a power cut kept from being committed. */
static bool is_temporary(const struct lfs_info *info) {
    const char *suffix = strrchr(info->name, '.');
    return info->type == LFS_TYPE_REG && suffix != NULL && strcmp(suffix, ".__new") == 0;
}

static void extract_folder(extraction *job);

static void extract_entry(extraction *job, const struct lfs_info *info) {
    const size_t length = strlen(job->path), cost = info->type == LFS_TYPE_DIR ? SMALLEST_BLOCK : info->size;
    const bool fits = (size_t)snprintf(job->path + length, PATH_SIZE - length, "/%s", info->name) < PATH_SIZE - length;
    const bool has_room = cost <= job->room;
    if (has_room) job->room -= cost;
    if (!fits || info->name[0] == '\0' || strchr(info->name, '/') != NULL) leave_out(job, "this is no usable name");
    else if (!has_room) leave_out(job, "the files are larger than the dump, which is cut short or damaged");
    else if (is_temporary(info))
        fputs("littlefs-extract: skipped a temporary (.__new) of an unfinished write\n", stderr);
    else if (info->type != LFS_TYPE_DIR) extract_file(job);
    else if (mkdir(job->path, 0777) != 0) leave_out(job, strerror(errno));
    else extract_folder(job);
    job->path[length] = '\0';
}

static void extract_folder(extraction *job) {
    lfs_dir_t dir;
    struct lfs_info info;
    int result = lfs_dir_open(&job->lfs, &dir, job->path);
    if (result == 0) {
        while ((result = lfs_dir_read(&job->lfs, &dir, &info)) > 0)
            if (strcmp(info.name, ".") != 0 && strcmp(info.name, "..") != 0) extract_entry(job, &info);
        lfs_dir_close(&job->lfs, &dir);
    }
    if (result < 0) leave_out(job, describe(result));
}

static int fail(const char *subject, const char *cause) {
    fprintf(stderr, "littlefs-extract: %s: %s\n", subject, cause);
    return EXIT_FAILURE;
}

/* A wrong offset can mount and give old files, so the tool only suggests one. */
static int fail_to_find(const char *path, const dump *whole) {
    fail(path, "no littlefs 2 starts at this offset");
    size_t at = 0;
    while (at < whole->size && declared_block_size(whole, at) == 0) at += 4;
    if (at < whole->size) fprintf(stderr, "littlefs-extract: the first superblock is at offset 0x%zx\n", at);
    return EXIT_FAILURE;
}

static int extract(const char *path, const dump *whole, size_t offset, const char *folder) {
    static extraction job = {.path = "."};
    dump flash = {whole->bytes + offset, whole->size - offset};
    const lfs_size_t block_size = find_block_size(&flash);
    const struct lfs_config device = {.context = &flash,
                                      .read = read_dump,
                                      .read_size = 1,
                                      .prog_size = 1,
                                      .block_size = block_size,
                                      .block_cycles = -1,
                                      .cache_size = block_size,
                                      .lookahead_size = 8};
    if (block_size == 0) return fail_to_find(path, whole);
    const int result = lfs_mount(&job.lfs, &device);
    if (result == LFS_ERR_IO) return fail(path, "the dump ends before its file system does");
    if (result != 0) return fail(path, "cannot mount: it is damaged, or from a newer littlefs than this tool's");
    job.room = flash.size;
    if (mkdir(folder, 0777) != 0 || chdir(folder) != 0) return fail(folder, strerror(errno));
    extract_folder(&job);
    lfs_unmount(&job.lfs);
    printf("%lu files extracted, %lu left out\n", job.files, job.failures);
    return job.failures == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}

int main(int argc, char **argv) {
    struct stat status;
    char *end = NULL;
    if (argc != 3 && argc != 4) {
        fputs("usage: littlefs-extract DUMP NEW_FOLDER [OFFSET]\n", stderr);
        return 2;
    }
    const int file = open(argv[1], O_RDONLY);
    if (file < 0 || fstat(file, &status) != 0) return fail(argv[1], strerror(errno));
    if (!S_ISREG(status.st_mode) || status.st_size == 0) return fail(argv[1], "this is empty, or no plain file");
    const dump whole = {mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, file, 0), (size_t)status.st_size};
    if (whole.bytes == MAP_FAILED) return fail(argv[1], strerror(errno));
    const unsigned long long offset = argc == 4 ? strtoull(argv[3], &end, strpbrk(argv[3], "xX") != NULL ? 16 : 10) : 0;
    if (argc == 4 && (end == argv[3] || *end != '\0' || offset >= whole.size))
        return fail(argv[3], "this is no offset within the dump, such as 4096 or 0x20000");
    return extract(argv[1], &whole, (size_t)offset, argv[2]);
}
