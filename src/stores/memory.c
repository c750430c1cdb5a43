/* The memory store's callbacks. */
#include "memory.h"

enum { ZARRI_MEMORY_REQUEST = ZARRI_FOR_SPEED ? 1 << 18 : 0 };

ZARRI_PRIVATE zarri_entry *zarri_memory_after(const zarri_memory *memory, const char *key, size_t size, bool or_same) {
    zarri_entry *best = NULL;
    for (zarri_entry *entry = memory->root; entry != NULL;) {
        const int order = strncmp(zarri_entry_key(entry), key, size);
        const bool qualifies = order > 0 || (or_same && order == 0);
        if (qualifies) best = entry;
        entry = entry->children[!qualifies];
    }
    return best;
}

/* Takes the entry with that key out of the tree, and returns it. */
static zarri_entry *zarri_tree_remove(zarri_entry **link, const char *key) {
    int order = 0;
    while (*link != NULL && (order = strcmp(key, zarri_entry_key(*link))) != 0) link = &(*link)->children[order > 0];
    zarri_entry *found = *link;
    if (found == NULL) return NULL;
    zarri_entry *sides[2] = {found->children[0], found->children[1]};
    while (sides[0] != NULL && sides[1] != NULL) {
        const bool right = sides[1]->priority > sides[0]->priority;
        *link = sides[right];
        link = &sides[right]->children[!right];
        sides[right] = *link;
    }
    *link = sides[sides[0] == NULL];
    return found;
}

static void zarri_tree_insert(zarri_entry **link, zarri_entry *entry) {
    const char *key = zarri_entry_key(entry);
    while (*link != NULL && (*link)->priority > entry->priority)
        link = &(*link)->children[strcmp(key, zarri_entry_key(*link)) > 0];
    zarri_entry *rest = *link, **ends[2] = {&entry->children[0], &entry->children[1]};
    *link = entry;
    while (rest != NULL) {
        const bool right = strcmp(zarri_entry_key(rest), key) > 0;
        *ends[right] = rest;
        ends[right] = &rest->children[!right];
        rest = *ends[right];
    }
    *ends[0] = *ends[1] = NULL;
}

static void zarri_entry_drop(void *context, void *handle) {
    const zarr_store *store = ((zarri_memory *)context)->store;
    zarri_entry *entry = (zarri_entry *)handle;
    if (entry == NULL) return;
    zarri_enter(store);
    const bool last = --entry->users == 0;
    zarri_leave(store);
    if (!last) return;
    zarri_release(&store->allocator, entry->value.data);
    zarri_release(&store->allocator, entry);
}

/* zarri_memory_after, with the entry kept alive until it is dropped. */
static zarri_entry *zarri_entry_hold(zarri_memory *memory, const char *key, size_t size, bool or_same) {
    zarri_enter(memory->store);
    zarri_entry *entry = zarri_memory_after(memory, key, size, or_same);
    if (entry != NULL) entry->users++;
    zarri_leave(memory->store);
    return entry;
}

static void zarri_memory_replace(zarri_memory *memory, const char *key, zarri_entry *entry) {
    zarri_enter(memory->store);
    zarri_entry *old = zarri_tree_remove(&memory->root, key);
    if (entry != NULL) {
        entry->version = ++memory->commits;
        zarri_tree_insert(&memory->root, entry);
    }
    zarri_leave(memory->store);
    zarri_entry_drop(memory, old);
}

static zarr_status zarri_memory_open(void *context, const char *key, const zarr_read_hint *hint, zarr_value *value,
                                     zarr_error *error) {
    zarri_entry *entry = zarri_entry_hold((zarri_memory *)context, key, strlen(key) + 1, true);
    (void)hint;
    (void)error;
    if (entry == NULL || strcmp(zarri_entry_key(entry), key) != 0) {
        zarri_entry_drop(context, entry);
        return ZARR_ERR_NOT_FOUND;
    }
    value->handle = entry;
    value->version = &entry->version;
    value->version_size = sizeof entry->version;
    value->size = entry->value.size;
    value->bytes = entry->value.size > 0 ? (const void *)entry->value.data : "";
    return ZARR_OK;
}

/* The library takes the lent bytes; this is for drivers that wrap this one. */
static zarr_status zarri_memory_read(void *context, const zarr_value *value, const zarr_range *ranges, size_t count,
                                     zarr_error *error) {
    const zarri_entry *entry = (const zarri_entry *)value->handle;
    (void)context;
    (void)error;
    for (size_t i = 0; i < count; i++)
        if (ranges[i].size > 0) memcpy(ranges[i].into, entry->value.data + (size_t)ranges[i].offset, ranges[i].size);
    return ZARR_OK;
}

static void zarri_memory_close(void *context, zarr_value *value) {
    zarri_entry_drop(context, value->handle);
}

static zarr_status zarri_memory_begin(void *context, zarr_batch *batch, const char *key, void **writer,
                                      zarr_error *error) {
    zarri_call call = zarri_driver_call(&((zarri_memory *)context)->store->allocator, key, error);
    zarri_entry *entry = (zarri_entry *)zarri_allocate_zeroed(&call, sizeof *entry + strlen(key) + 1, false);
    (void)batch;
    if (entry == NULL) return ZARR_ERR_MEMORY;
    memcpy(entry + 1, key, strlen(key) + 1);
    entry->priority = zarri_hash(0, key, strlen(key));
    entry->users = 1;
    *writer = entry;
    return ZARR_OK;
}

static zarr_status zarri_memory_write(void *context, void *writer, const void *data, size_t size, zarr_error *error) {
    zarri_entry *entry = (zarri_entry *)writer;
    zarri_call call = zarri_driver_call(&((zarri_memory *)context)->store->allocator, zarri_entry_key(entry), error);
    return zarri_buffer_append(&call, &entry->value, data, size);
}

static zarr_status zarri_memory_patch(void *context, void *writer, uint64_t offset, const void *data, size_t size,
                                      zarr_error *error) {
    (void)context;
    (void)error;
    memcpy(((zarri_entry *)writer)->value.data + (size_t)offset, data, size);
    return ZARR_OK;
}

static zarr_status zarri_memory_commit(void *context, void *writer, const zarr_condition *condition,
                                       zarr_error *error) {
    (void)condition;
    (void)error;
    zarri_memory_replace((zarri_memory *)context, zarri_entry_key((zarri_entry *)writer), (zarri_entry *)writer);
    return ZARR_OK;
}

static zarr_status zarri_memory_remove(void *context, zarr_batch *batch, const char *key,
                                       const zarr_condition *condition, zarr_error *error) {
    (void)batch;
    (void)condition;
    (void)error;
    zarri_memory_replace((zarri_memory *)context, key, NULL);
    return ZARR_OK;
}

ZARRI_PRIVATE zarr_status zarri_memory_put(zarri_call *call, zarri_memory *memory, const char *key, zarri_bytes value) {
    void *writer;
    ZARRI_TRY(zarri_memory_begin(memory, NULL, key, &writer, call->error));
    const zarr_status status = zarri_memory_write(memory, writer, value.data, value.size, call->error);
    if (status == ZARR_OK) return zarri_memory_commit(memory, writer, NULL, NULL);
    zarri_entry_drop(memory, writer);
    return status;
}

/* Looks each key up afresh from the one before, so the visitor is free to change the tree. */
static zarr_status zarri_memory_list(void *context, const char *prefix, uint32_t flags, zarr_key_visitor visit,
                                     void *visit_context, zarr_error *error) {
    zarri_memory *memory = (zarri_memory *)context;
    zarri_call call = zarri_driver_call(&memory->store->allocator, prefix, error);
    zarri_entry *entry = zarri_entry_hold(memory, prefix, strlen(prefix), true);
    zarr_status status = ZARR_OK;
    (void)flags;
    for (const char *name;
         status == ZARR_OK && entry != NULL && (name = zarri_after(zarri_entry_key(entry), prefix)) != NULL;) {
        const char *slash = strchr(name, '/');
        const size_t size = slash != NULL ? (size_t)(slash - name) : strlen(name);
        char *copy = zarri_join(&call, "", name);
        if (copy != NULL) copy[size] = '\0';
        status = copy != NULL ? visit(visit_context, copy, slash != NULL) : ZARR_ERR_MEMORY;
        zarri_release(call.allocator, copy);
        zarri_entry *next = zarri_entry_hold(memory, zarri_entry_key(entry), strlen(prefix) + size + 1, false);
        zarri_entry_drop(memory, entry);
        entry = next;
    }
    zarri_entry_drop(memory, entry);
    return status;
}

static zarr_status zarri_memory_destroy(void *context, zarr_error *error) {
    zarri_memory *memory = (zarri_memory *)context;
    (void)error;
    while (memory->root != NULL) zarri_memory_replace(memory, zarri_entry_key(memory->root), NULL);
    zarri_release(&memory->store->allocator, memory);
    return ZARR_OK;
}

ZARRI_PRIVATE zarri_memory *zarri_memory_of(const zarr_store *store) {
    return store != NULL && store->driver.open == zarri_memory_open ? (zarri_memory *)store->driver.context : NULL;
}

ZARR_API zarr_status zarr_store_open_memory(zarr_store **store, const zarr_store_options *options, zarr_error *error) {
    zarri_call call;
    zarr_allocator allocator;
    ZARRI_TRY(zarri_begin_opening(&call, &allocator, store, options, error));
    zarri_memory *memory = (zarri_memory *)zarri_allocate_zeroed(&call, sizeof *memory, true);
    if (memory == NULL) return ZARR_ERR_MEMORY;
    const zarr_driver driver = {memory,
                                ZARR_STORE_IN_PROCESS,
                                ZARRI_MEMORY_REQUEST,
                                0,
                                0,
                                zarri_memory_open,
                                zarri_memory_read,
                                zarri_memory_close,
                                zarri_memory_begin,
                                zarri_memory_write,
                                zarri_memory_patch,
                                zarri_memory_commit,
                                zarri_entry_drop,
                                zarri_memory_remove,
                                NULL,
                                zarri_memory_list,
                                zarri_memory_destroy,
                                ZARR_ZERO_INIT,
                                NULL};
    const zarr_status status = zarr_store_open(store, &driver, options, error);
    if (status == ZARR_OK) memory->store = *store;
    else zarri_release(&allocator, memory);
    return status;
}
