/* What zarr_littlefs.h and zarr_fatfs.h share: a mounted volume's mutex, its paths, and the list of what is open on it.
 * Keep it beside them. All of it is private. */
#ifndef ZARR_VOLUME_INCLUDED
#define ZARR_VOLUME_INCLUDED
#include "zarr.h"

#include <string.h>

#define ZARRI_VOLUME_SUFFIX ".__new"
#define ZARRI_VOLUME_HELPER static inline ZARRI_MAYBE_UNUSED

/* An open file or folder. The file system reuses the space of a removed one even while it is open, hence `gone`. */
typedef struct zarri_volume_entry {
    struct zarri_volume_entry *next;
    char *path;
    bool is_folder;
    bool gone;
} zarri_volume_entry;

/* A store's context. */
typedef struct zarri_volume {
    void *file_system;
    const char *root;
    size_t root_size;
    const zarr_locks *locks;
    zarri_volume_entry **in_use; /* Shared by all stores on the folder. */
    zarr_allocator allocator;
} zarri_volume;

ZARRI_VOLUME_HELPER void zarri_volume_enter(const zarri_volume *volume) {
    if (volume->locks != NULL) volume->locks->enter(volume->locks->context);
}

ZARRI_VOLUME_HELPER void zarri_volume_leave(const zarri_volume *volume) {
    if (volume->locks != NULL) volume->locks->leave(volume->locks->context);
}

/* Files come and go during a call, so they too are kept apart from its working memory, where they would leave holes. */
ZARRI_VOLUME_HELPER void *zarri_volume_allocate(const zarr_allocator *allocator, size_t size, zarr_error *error) {
    void *memory = allocator->allocate_lasting != NULL ? allocator->allocate_lasting(allocator->context, size)
                                                       : allocator->allocate(allocator->context, size);
    if (memory != NULL) return memset(memory, 0, size);
    zarr_error_set(error, ZARR_ERR_MEMORY, NULL, "out of memory for the file system");
    if (error != NULL) error->needed = size;
    return NULL;
}

/* `size` zeroed bytes that start with an entry, then the key's path with `spare` bytes after it. */
ZARRI_VOLUME_HELPER void *zarri_volume_make(const zarri_volume *volume, size_t size, const char *key, size_t spare,
                                            zarr_error *error) {
    const size_t key_size = strlen(key) + 1, total = size + volume->root_size + 1 + key_size + spare;
    zarri_volume_entry *entry = (zarri_volume_entry *)zarri_volume_allocate(&volume->allocator, total, error);
    if (entry == NULL) return NULL;
    entry->path = (char *)entry + size;
    if (volume->root_size > 0) memcpy(entry->path, volume->root, volume->root_size);
    entry->path[volume->root_size] = '/';
    memcpy(entry->path + volume->root_size + 1, key, key_size);
    return entry;
}

/* A writer holds two paths: its temporary's, and after that the key's. */
ZARRI_VOLUME_HELPER void *zarri_volume_make_writer(const zarri_volume *volume, size_t size, const char *key,
                                                   zarr_error *error) {
    const size_t length = volume->root_size + 1 + strlen(key);
    zarri_volume_entry *entry =
        (zarri_volume_entry *)zarri_volume_make(volume, size, key, sizeof ZARRI_VOLUME_SUFFIX + length, error);
    if (entry == NULL) return NULL;
    memcpy(entry->path + length + sizeof ZARRI_VOLUME_SUFFIX, entry->path, length);
    memcpy(entry->path + length, ZARRI_VOLUME_SUFFIX, sizeof ZARRI_VOLUME_SUFFIX);
    return entry;
}

ZARRI_VOLUME_HELPER const char *zarri_volume_target(const zarri_volume_entry *writer) {
    return writer->path + strlen(writer->path) + 1;
}

ZARRI_VOLUME_HELPER bool zarri_volume_is_temporary(const char *name) {
    const size_t length = strlen(name), suffix = sizeof ZARRI_VOLUME_SUFFIX - 1;
    return length >= suffix && strcmp(name + length - suffix, ZARRI_VOLUME_SUFFIX) == 0;
}

/* Only in a node that is being deleted whole is every temporary and empty folder sure to be unwanted. */
ZARRI_VOLUME_HELPER bool zarri_volume_may_tidy(uint32_t list_flags) {
    const uint32_t deleting = ZARR_LIST_TIDY | ZARR_LIST_TO_DELETE;
    return (list_flags & (deleting | ZARR_LIST_KEEP_FOREIGN)) == deleting;
}

/* Removes a temporary in a folder that is being listed, unless someone is writing it. */
ZARRI_VOLUME_HELPER void zarri_volume_tidy(const zarri_volume *volume, zarri_volume_entry *folder, const char *name,
                                           void (*remove_file)(const zarri_volume *volume, const char *path)) {
    char *end = folder->path + strlen(folder->path);
    *end = '/';
    memcpy(end + 1, name, strlen(name) + 1);
    const zarri_volume_entry *user = *volume->in_use;
    while (user != NULL && (user == folder || strcmp(user->path, folder->path) != 0)) user = user->next;
    if (user == NULL) remove_file(volume, folder->path);
    *end = '\0';
}

ZARRI_VOLUME_HELPER void zarri_volume_track(const zarri_volume *volume, zarri_volume_entry *entry) {
    entry->next = *volume->in_use;
    *volume->in_use = entry;
}

/* Also leaves the mutex, so that the allocator never runs inside it. */
ZARRI_VOLUME_HELPER void zarri_volume_finish(const zarri_volume *volume, zarri_volume_entry *entry) {
    zarri_volume_entry **link = volume->in_use;
    while (*link != NULL && *link != entry) link = &(*link)->next;
    if (*link != NULL) *link = entry->next;
    zarri_volume_leave(volume);
    volume->allocator.release(volume->allocator.context, entry);
}

ZARRI_VOLUME_HELPER zarr_status zarri_volume_destroy(void *context, zarr_error *error) {
    const zarr_allocator allocator = ((zarri_volume *)context)->allocator;
    (void)error;
    allocator.release(allocator.context, context);
    return ZARR_OK;
}

/* Completes `driver`, which has its callbacks, and opens it. An open file takes `file_size` bytes and its path. */
ZARRI_VOLUME_HELPER zarr_status zarri_volume_open(zarr_store **store, const zarri_volume *given, zarr_driver *driver,
                                                  size_t file_size, const zarr_store_options *options,
                                                  zarr_error *error) {
    if (options == NULL || options->allocator == NULL)
        return zarr_error_set(error, ZARR_ERR_ARGUMENT, NULL, "the options need an allocator, such as zarr_pool");
    if (given->locks != NULL && (given->locks->enter == NULL || given->locks->leave == NULL))
        return zarr_error_set(error, ZARR_ERR_ARGUMENT, NULL, "the volume's locks need enter and leave");
    zarri_volume *volume = (zarri_volume *)zarri_volume_allocate(options->allocator, sizeof *volume, error);
    if (volume == NULL) return ZARR_ERR_MEMORY;
    *volume = *given;
    volume->allocator = *options->allocator;
    volume->root_size = volume->root != NULL ? strlen(volume->root) : 0;
    while (volume->root_size > 0 && volume->root[volume->root_size - 1] == '/') volume->root_size--;

    zarr_store_options settled = *options;
    if (volume->locks != NULL) driver->locks = *volume->locks;
    else if (options->locks == NULL) settled.single_writer = true; /* Only one task may use such a volume. */
    driver->context = volume;
    driver->memory_bytes = 2 * file_size + 3 * volume->root_size + sizeof ZARRI_VOLUME_SUFFIX;
    driver->destroy = zarri_volume_destroy;
    const zarr_status status = zarr_store_open(store, driver, &settled, error);
    if (status != ZARR_OK) zarri_volume_destroy(volume, NULL);
    return status;
}

#endif
