/* A directory store in a folder of its own, and plain access to its files. */
#ifndef ZARR_TESTS_FILES_H
#define ZARR_TESTS_FILES_H
#include "check.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

/* Makes a new folder the working directory, and opens it. */
static inline zarr_store *enter_new_store(zarr_store_options options) {
    char path[1024];
    zarr_store *store;
    snprintf(path, sizeof path, "%s/files-XXXXXX", getenv("TMPDIR") != NULL ? getenv("TMPDIR") : "/tmp");
    if (mkdtemp(path) == NULL || chdir(path) != 0) exit(EXIT_FAILURE);
    REQUIRE(zarr_store_open_dir(&store, ".", &options, &last_error));
    return store;
}

static inline void write_file(const char *path, const char *text) {
    FILE *file = fopen(path, "w");
    CHECK(path, file != NULL && fputs(text, file) >= 0 && fclose(file) == 0);
}

/* A short file's text, or "absent". It lasts until the next call. */
static inline const char *text_of(const char *path) {
    static char text[64];
    FILE *file = fopen(path, "r");
    if (file == NULL) return "absent";
    text[fread(text, 1, sizeof text - 1, file)] = '\0';
    fclose(file);
    return text;
}

static inline bool exists(const char *path) {
    struct stat status;
    return lstat(path, &status) == 0;
}

/* The array "a", whose one chunk, a/c/0, holds "old.". */
static inline zarr_array *create_text_array(zarr_store *store) {
    const zarr_array_desc desc = {
        .dtype = ZARR_UINT8, .rank = 1, .shape = {4}, .chunks = {4}, .codecs_json = "[{\"name\": \"bytes\"}]"};
    zarr_array *array;
    REQUIRE(zarr_array_create(&array, store, "a", &desc, &last_error));
    REQUIRE(zarr_write(array, NULL, "old.", 4, NULL, &last_error));
    return array;
}

static inline zarr_status write_text(zarr_array *array, const char *text) {
    return zarr_write(array, &(zarr_region){.count = {strlen(text)}}, text, strlen(text), NULL, &last_error);
}

static inline void close_both(zarr_store *store, zarr_array *array) {
    zarr_array_close(array);
    REQUIRE(zarr_store_close(store, &last_error));
}

#endif
