/* Opens and closes the store. */
#include "zip.h"

#ifndef ZARR_NO_OS
static void *zarri_zip_malloc(void *context, size_t size) {
    (void)context;
    return malloc(size);
}

static void zarri_zip_free(void *context, void *memory) {
    (void)context;
    free(memory);
}
#endif

/* A forked child leaves the writer alone, since ending it would remove its parent's file. */
static zarr_status zarri_zip_destroy(void *context, zarr_error *error) {
    zarri_zip *zip = (zarri_zip *)context;
    zarr_status status = ZARR_OK;
    (void)error;
#ifndef ZARR_NO_WRITE
    if (zip->staging != NULL && zip->process == ZARRI_ZIP_PROCESS()) status = zarri_zip_finish(zip, error);
#endif
    zarri_zip_close_archive(zip);
    zarr_store_close(zip->own_outer, NULL);
    void *const owned[] = {zip->key, zip->names, zip->comment, zip->entries, zip->root, zip->staging, zip};
    for (size_t i = 0; i < sizeof owned / sizeof owned[0]; i++) zarri_zip_release(zip, owned[i]);
    return status;
}

static zarr_status zarri_zip_open_archive(zarri_zip *zip, uint32_t mode, zarr_error *error) {
    const zarr_read_hint tail = {ZARRI_ZIP_TAIL_SIZE, true};
    if (zip->outer == NULL) return zarri_zip_load(zip, error);
    const zarr_status status = zip->outer->open(zip->outer->context, zip->key, &tail, &zip->archive, error);
    zip->archive_is_open = status == ZARR_OK;
    if (mode == ZARR_ZIP_UPDATE && (status == ZARR_ERR_NOT_FOUND || (status == ZARR_OK && zip->archive.size == 0)))
        return ZARR_OK;
    if (status == ZARR_ERR_NOT_FOUND) return zarr_error_set(error, status, zip->key, "there is no such zip archive");
    ZARRI_ZIP_TRY(status);
    ZARRI_ZIP_TRY(zarri_zip_load(zip, error));
#ifndef ZARR_NO_WRITE
    if (mode == ZARR_ZIP_UPDATE) return zarri_zip_check_updatable(zip, error);
#endif
    return ZARR_OK;
}

static zarr_status zarri_zip_set_up(zarr_store **store, zarri_zip *zip, const zarr_zip_options *zip_options,
                                    zarr_store_options *options, zarr_error *error) {
    const uint32_t mode = zip_options->mode;
    zarr_driver driver = ZARR_ZERO_INIT;
    const bool remote = zip->outer != NULL && (zip->outer->promises & ZARR_STORE_REMOTE) != 0;
    zip->piece = remote && mode == ZARR_ZIP_READ ? +ZARRI_ZIP_REMOTE_PIECE : +ZARRI_ZIP_PIECE;
    if (mode > ZARR_ZIP_REPLACE || (mode != ZARR_ZIP_READ && options->read_only))
        return zarr_error_set(error, ZARR_ERR_ARGUMENT, zip->key, "the mode is not valid, or contradicts read_only");
#ifndef ZARR_NO_WRITE
    if (mode != ZARR_ZIP_READ) ZARRI_ZIP_TRY(zarri_zip_start_writing(zip, options, &driver, error));
#else
    if (mode != ZARR_ZIP_READ) return zarr_error_set(error, ZARR_ERR_UNSUPPORTED, zip->key, "built with ZARR_NO_WRITE");
#endif
    if (mode != ZARR_ZIP_REPLACE) ZARRI_ZIP_TRY(zarri_zip_open_archive(zip, mode, error));
    ZARRI_ZIP_TRY(zarri_zip_choose_root(zip, zip_options->root, error));
    zip->max_inflated_bytes =
        zip_options->max_inflated_bytes != 0 ? zip_options->max_inflated_bytes : ZARR_DEFAULT_MAX_CHUNK_BYTES;
    options->unchanging = options->unchanging || mode == ZARR_ZIP_READ;
#ifndef ZARR_NO_OS
    options->locks = NULL; /* The built-in ones bring the mutex. */
#endif
    driver.context = zip;
    driver.promises = ZARR_STORE_IN_PROCESS;
    driver.request_bytes = zip->outer != NULL ? zip->outer->request_bytes : 0;
    driver.gap_bytes = zip->outer != NULL ? zip->outer->gap_bytes : 0;
    driver.open = zarri_zip_open;
    driver.read = zarri_zip_read;
    driver.close = zarri_zip_close;
    driver.list = zarri_zip_list;
    driver.destroy = zarri_zip_destroy;
    ZARRI_ZIP_TRY(zarr_store_open(store, &driver, options, error));
    zip->mutex = zarr_store_driver(*store)->locks;
    zip->changed = mode == ZARR_ZIP_REPLACE;
    zip->updates = mode == ZARR_ZIP_UPDATE;
    return ZARR_OK;
}

/* `start` has the outer store or the archive's bytes. */
static zarr_status zarri_zip_open_store(zarr_store **store, zarri_zip start, const char *key,
                                        const zarr_zip_options *zip_options, const zarr_store_options *options,
                                        zarr_error *error) {
    const zarr_zip_options defaults = ZARR_ZERO_INIT;
    zarr_store_options settled = ZARR_ZERO_INIT;
    if (options != NULL) settled = *options;
#ifndef ZARR_NO_OS
    start.allocator.allocate = zarri_zip_malloc;
    start.allocator.release = zarri_zip_free;
#endif
    if (settled.allocator != NULL) start.allocator = *settled.allocator;
    if (store != NULL) *store = NULL;
    if (store == NULL || key == NULL || (start.outer == NULL && start.archive.bytes == NULL) ||
        start.allocator.allocate == NULL || start.allocator.release == NULL)
        return zarr_error_set(error, ZARR_ERR_ARGUMENT, NULL, "the store, the archive or the allocator is NULL");
    zarri_zip *zip = (zarri_zip *)zarri_zip_allocate(&start, sizeof *zip, error);
    if (zip == NULL) return ZARR_ERR_MEMORY;
    *zip = start;
    zip->key = zarri_zip_join(zip, "", 0, key, "", error);
    const zarr_status status =
        zip->key != NULL ? zarri_zip_set_up(store, zip, zip_options != NULL ? zip_options : &defaults, &settled, error)
                         : ZARR_ERR_MEMORY;
    if (status != ZARR_OK) zarri_zip_destroy(zip, NULL);
    return status;
}

ZARR_API zarr_status zarr_store_open_zip_memory(zarr_store **store, const void *bytes, size_t size,
                                                const zarr_zip_options *zip_options, const zarr_store_options *options,
                                                zarr_error *error) {
    zarri_zip start = ZARR_ZERO_INIT;
    start.archive.bytes = bytes;
    start.archive.size = size;
    return zarri_zip_open_store(store, start, "zip", zip_options, options, error);
}

ZARR_API zarr_status zarr_store_open_zip_in(zarr_store **store, zarr_store *outer, const char *key,
                                            const zarr_zip_options *zip_options, const zarr_store_options *options,
                                            zarr_error *error) {
    zarri_zip start = ZARR_ZERO_INIT;
    if (outer != NULL) start.outer = zarr_store_driver(outer);
    return zarri_zip_open_store(store, start, key, zip_options, options, error);
}

static zarri_zip *zarri_zip_of(const zarr_store *store) {
    const zarr_driver *driver = store != NULL ? zarr_store_driver(store) : NULL;
    return driver != NULL && driver->open == zarri_zip_open ? (zarri_zip *)driver->context : NULL;
}

#ifndef ZARR_NO_OS
ZARR_API zarr_status zarr_store_open_zip(zarr_store **store, const char *path, const zarr_zip_options *zip_options,
                                         const zarr_store_options *options, zarr_error *error) {
    zarr_store_options outer_options = ZARR_ZERO_INIT;
    zarr_store *outer;
    char folder[4096] = ".";
    const char *name = path != NULL ? path : "";
    for (const char *at = name; *at != '\0'; at++) {
#ifdef _WIN32
        if (*at == '\\') name = at + 1;
#endif
        if (*at == '/') name = at + 1;
    }
    if (store != NULL) *store = NULL;
    if (store == NULL || *name == '\0')
        return zarr_error_set(error, ZARR_ERR_ARGUMENT, path, "a store and the path of a file are needed");
    if (name - path >= (ptrdiff_t)sizeof folder)
        return zarr_error_set(error, ZARR_ERR_LIMIT, path, "the path exceeds 4095 bytes");
    if (name != path) memcpy(folder, path, (size_t)(name - path));
    if (options != NULL) outer_options.allocator = options->allocator;
    ZARRI_ZIP_TRY(zarr_store_open_dir(&outer, folder, &outer_options, error));
    const zarr_status status = zarr_store_open_zip_in(store, outer, name, zip_options, options, error);
    if (status == ZARR_OK) ((zarri_zip *)zarr_store_driver(*store)->context)->own_outer = outer;
    else zarr_store_close(outer, NULL);
    return status;
}
#endif

ZARR_API const char *zarr_zip_root(const zarr_store *store) {
    const zarri_zip *zip = zarri_zip_of(store);
    return zip != NULL ? zip->root : NULL;
}

ZARR_API void zarr_zip_discard(zarr_store *store) {
    zarri_zip *zip = zarri_zip_of(store);
    if (zip != NULL) zip->discarded = true;
}
