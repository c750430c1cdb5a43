#define CHECK_IMPLEMENTATION
#include "fixture.h"
#include "journal.h"

#include <ftw.h>

enum { OPEN_FOLDERS = 16, HEADER_SIZE = 16 };

const char *const store_names[STORE_KINDS] = {"directory", "memory", "own store", "conditional store"};

void fixture_open(fixture *self, store_kind kind, const zarr_store_options *options) {
    memset(self, 0, sizeof *self);
    if (kind == IN_DIRECTORY) {
        const char *temporary = getenv("TMPDIR");
        snprintf(self->path, sizeof self->path, "%s/zarr-XXXXXX", temporary != NULL ? temporary : "/tmp");
        if (mkdtemp(self->path) == NULL) abort();
        REQUIRE(zarr_store_open_dir(&self->direct, self->path, options, &last_error));
    } else if (kind == IN_MEMORY) {
        REQUIRE(zarr_store_open_memory(&self->direct, options, &last_error));
    } else {
        REQUIRE(journal_open(&self->direct, kind == IN_CONDITIONAL_STORE, options, &last_error));
    }
    REQUIRE(spy_open(&self->spied, &self->spy, self->direct, options, &last_error));
}

void fixture_open_leased(fixture *self, unsigned manners, const zarr_store_options *options) {
    memset(self, 0, sizeof *self);
    REQUIRE(journal_open_leased(&self->direct, manners, options, &last_error));
    REQUIRE(spy_open(&self->spied, &self->spy, self->direct, options, &last_error));
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place) {
    (void)status, (void)kind, (void)place;
    return remove(path);
}

void fixture_close(fixture *self) {
    REQUIRE(zarr_store_close(self->spied, &last_error));
    REQUIRE(zarr_store_close(self->direct, &last_error));
    if (self->path[0] != '\0') nftw(self->path, remove_entry, OPEN_FOLDERS, FTW_DEPTH | FTW_PHYS);
}

static int lock_files;

static int count_entry(const char *path, const struct stat *status, int kind, struct FTW *place) {
    (void)status, (void)kind;
    lock_files += strstr(path + place->base, ".__lock") != NULL;
    return 0;
}

int count_lock_files(const fixture *self) {
    lock_files = 0;
    if (self->path[0] != '\0') nftw(self->path, count_entry, OPEN_FOLDERS, FTW_PHYS);
    return lock_files;
}

void put_raw(zarr_store *store, const char *key, const void *bytes, size_t size) {
    const zarr_driver *driver = zarr_store_driver(store);
    zarr_batch batch = {.durable = true};
    void *writer;
    REQUIRE(driver->begin(driver->context, &batch, key, &writer, &last_error));
    REQUIRE(driver->write(driver->context, writer, bytes, size, &last_error));
    REQUIRE(driver->commit(driver->context, writer, NULL, &last_error));
    if (driver->barrier != NULL) REQUIRE(driver->barrier(driver->context, &batch, &last_error));
}

static void *metered_allocate(void *context, size_t size) {
    metered_heap *heap = context;
    heap->requests++;
    if (heap->requests >= heap->first_failure && heap->requests <= heap->last_failure) return NULL;
    char *block = malloc(HEADER_SIZE + size);
    if (block == NULL) abort();
    memcpy(block, &size, sizeof size);
    heap->live_bytes += size;
    if (heap->live_bytes > heap->peak_bytes) heap->peak_bytes = heap->live_bytes;
    return block + HEADER_SIZE;
}

static void metered_release(void *context, void *memory) {
    char *block = (char *)memory - HEADER_SIZE;
    size_t size;
    memcpy(&size, block, sizeof size);
    ((metered_heap *)context)->live_bytes -= size;
    free(block);
}

zarr_allocator metered_allocator(metered_heap *heap) {
    return (zarr_allocator){.context = heap, .allocate = metered_allocate, .release = metered_release};
}
