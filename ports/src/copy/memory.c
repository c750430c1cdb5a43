/* Failures, memory, text and lists. */
#include "copier.h"

/* Links an allocation that lasts to the one before it. */
typedef union zarri_copier_kept {
    void *earlier;
    uint64_t alignment;
} zarri_copier_kept;

ZARRI_COPIER_PRIVATE zarr_status zarri_copier_fail(zarri_copier *copier, zarr_status status, const char *key,
                                                   const char *format, ...) {
    char cause[sizeof copier->error->message];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(cause, sizeof cause, format, arguments);
    va_end(arguments);
    zarr_error_set(copier->error, status, key != NULL && *key != '\0' ? key : NULL, cause);
    return status;
}

ZARRI_COPIER_PRIVATE zarr_status zarri_copier_check_memory(zarri_copier *copier) {
    if (!copier->lacked_memory) return ZARR_OK;
    zarr_error_set(copier->error, ZARR_ERR_MEMORY, NULL, "out of memory");
    return ZARR_ERR_MEMORY;
}

ZARRI_COPIER_PRIVATE void *zarri_copier_allocate(zarri_copier *copier, uint64_t size) {
    const zarr_allocator *allocator = copier->settings.allocator;
    void *memory = size < SIZE_MAX / 2 ? allocator->allocate(allocator->context, size > 0 ? (size_t)size : 1) : NULL;
    if (memory == NULL) copier->lacked_memory = true;
    return memory;
}

ZARRI_COPIER_PRIVATE void zarri_copier_release(const zarri_copier *copier, void *memory) {
    if (memory != NULL) copier->settings.allocator->release(copier->settings.allocator->context, memory);
}

ZARRI_COPIER_PRIVATE void *zarri_copier_keep(zarri_copier *copier, uint64_t size) {
    zarri_copier_kept *kept = (zarri_copier_kept *)zarri_copier_allocate(copier, sizeof *kept + size);
    if (kept == NULL) return NULL;
    kept->earlier = copier->kept;
    copier->kept = kept;
    return memset(kept + 1, 0, (size_t)size);
}

ZARRI_COPIER_PRIVATE uint64_t *zarri_copier_keep_lengths(zarri_copier *copier, const uint64_t *lengths, uint32_t rank) {
    uint64_t *kept = (uint64_t *)zarri_copier_keep(copier, rank * sizeof *lengths);
    if (kept != NULL && lengths != NULL) memcpy(kept, lengths, rank * sizeof *lengths);
    return kept;
}

ZARRI_COPIER_PRIVATE void zarri_copier_release_kept(zarri_copier *copier) {
    while (copier->kept != NULL) {
        zarri_copier_kept *kept = (zarri_copier_kept *)copier->kept;
        copier->kept = kept->earlier;
        zarri_copier_release(copier, kept);
    }
}

ZARRI_COPIER_PRIVATE const char *zarri_copier_print(zarri_copier *copier, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    const int length = vsnprintf(NULL, 0, format, arguments);
    va_end(arguments);
    char *text = (char *)zarri_copier_keep(copier, length >= 0 ? (size_t)length + 1 : SIZE_MAX / 2);
    if (text == NULL) return "";
    va_start(arguments, format);
    vsnprintf(text, (size_t)length + 1, format, arguments);
    va_end(arguments);
    return text;
}

static const char *zarri_copier_slash_between(const char *path, const char *name) {
    return *path != '\0' && *name != '\0' ? "/" : "";
}

ZARRI_COPIER_PRIVATE const char *zarri_copier_join(zarri_copier *copier, const char *path, const char *name) {
    return zarri_copier_print(copier, "%s%s%s", path, zarri_copier_slash_between(path, name), name);
}

ZARRI_COPIER_PRIVATE char *zarri_copier_new_key(zarri_copier *copier, const char *path, const char *name) {
    const size_t capacity = strlen(path) + strlen(name) + 2;
    char *key = (char *)zarri_copier_allocate(copier, capacity);
    if (key != NULL) snprintf(key, capacity, "%s%s%s", path, zarri_copier_slash_between(path, name), name);
    return key;
}

ZARRI_COPIER_PRIVATE const char *zarri_copier_edit(zarri_copier *copier, const char *object, const char *name,
                                                   const char *value) {
    const size_t capacity = zarr_json_write_edited(NULL, 0, object, name, value) + sizeof "\n";
    char *text = (char *)zarri_copier_keep(copier, capacity);
    if (text == NULL) return "";
    text[zarr_json_write_edited(text, capacity, object, name, value)] = '\n';
    return text;
}

ZARRI_COPIER_PRIVATE void *zarri_copier_push(zarri_copier *copier, zarri_copier_list *list, size_t count, size_t size) {
    if (list->items == NULL || count > list->capacity - list->count) {
        const size_t capacity = 2 * (list->count + count);
        void *items = zarri_copier_allocate(copier, (uint64_t)capacity * size);
        if (items == NULL) return NULL;
        if (list->items != NULL) memcpy(items, list->items, list->count * size);
        zarri_copier_release(copier, list->items);
        list->items = items;
        list->capacity = capacity;
    }
    list->count += count;
    return memset((char *)list->items + (list->count - count) * size, 0, count * size);
}

static int zarri_copier_compare_names(const void *one, const void *other) {
    return strcmp(*(const char *const *)one, *(const char *const *)other);
}

ZARRI_COPIER_PRIVATE void zarri_copier_sort(void *items, size_t count, size_t size) {
    if (count > 1) qsort(items, count, size, zarri_copier_compare_names);
}

ZARRI_COPIER_PRIVATE void *zarri_copier_find(const zarri_copier_list *list, size_t size, const char *name,
                                             size_t length, char end) {
    void *found = NULL;
    for (size_t low = 0, high = list->items != NULL ? list->count : 0; low < high;) {
        const size_t middle = low + (high - low) / 2;
        void *item = (char *)list->items + middle * size;
        const char *other = *(const char **)item;
        int order = strncmp(other, name, length);
        if (order == 0) order = (uint8_t)other[length] - (uint8_t)end;
        if (order == 0) found = item;
        if (order < 0) low = middle + 1;
        else high = middle;
    }
    return found;
}

ZARRI_COPIER_PRIVATE void *zarri_copier_find_owner(const zarri_copier_list *list, size_t size, const char *name) {
    for (size_t length = strlen(name); length-- > 0;) {
        void *owner = length == 0 || name[length] == '/' ? zarri_copier_find(list, size, name, length, '\0') : NULL;
        if (owner != NULL) return owner;
    }
    return NULL;
}
