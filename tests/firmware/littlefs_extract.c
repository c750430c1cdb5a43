/* usage: littlefs_extract IMAGE BLOCK_SIZE FOLDER. Copies every file out of an image, with littlefs alone. */
#include "lfs.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static uint8_t image[2 << 20];
static lfs_t lfs;

static void require(bool holds, const char *what) {
    if (holds) return;
    fprintf(stderr, "littlefs_extract: cannot handle %s\n", what);
    exit(EXIT_FAILURE);
}

static int image_read(const struct lfs_config *config, lfs_block_t block, lfs_off_t offset, void *into,
                      lfs_size_t size) {
    memcpy(into, image + block * config->block_size + offset, size);
    return 0;
}

static void extract_file(const char *path) {
    lfs_file_t file;
    uint8_t piece[4096];
    lfs_ssize_t size;
    FILE *out = fopen(path, "wb");
    require(out != NULL && lfs_file_open(&lfs, &file, path, LFS_O_RDONLY) == 0, path);
    while ((size = lfs_file_read(&lfs, &file, piece, sizeof piece)) > 0) fwrite(piece, 1, (size_t)size, out);
    require(fclose(out) == 0 && size == 0 && lfs_file_close(&lfs, &file) == 0, path);
}

static void extract_folder(const char *path) {
    lfs_dir_t dir;
    struct lfs_info info;
    int result;
    require(lfs_dir_open(&lfs, &dir, path) == 0, path);
    while ((result = lfs_dir_read(&lfs, &dir, &info)) > 0) {
        char child[1024];
        if (strcmp(info.name, ".") == 0 || strcmp(info.name, "..") == 0) continue;
        snprintf(child, sizeof child, "%s/%s", path, info.name);
        if (info.type == LFS_TYPE_DIR) {
            require(mkdir(child, 0777) == 0, child);
            extract_folder(child);
        } else {
            extract_file(child);
        }
    }
    require(result == 0 && lfs_dir_close(&lfs, &dir) == 0, path);
}

int main(int argc, char **argv) {
    require(argc == 4, "these arguments; give IMAGE BLOCK_SIZE FOLDER");
    FILE *file = fopen(argv[1], "rb");
    const lfs_size_t block_size = (lfs_size_t)strtoul(argv[2], NULL, 10);
    require(file != NULL && block_size > 0, argv[1]);
    const struct lfs_config device = {.read = image_read,
                                      .read_size = 1,
                                      .prog_size = 1,
                                      .block_size = block_size,
                                      .block_count = (lfs_size_t)fread(image, 1, sizeof image, file) / block_size,
                                      .block_cycles = -1,
                                      .cache_size = block_size,
                                      .lookahead_size = 16};
    fclose(file);
    require(lfs_mount(&lfs, &device) == 0, argv[1]);
    require(chdir(argv[3]) == 0, argv[3]);
    extract_folder(".");
    return lfs_unmount(&lfs);
}
