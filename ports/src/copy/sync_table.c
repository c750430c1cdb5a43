/* The table of what a sync knows of each object. */
#include "sync.h"

ZARRI_COPIER_PRIVATE const char *zarri_sync_name(const zarri_sync_object *object) {
    return (const char *)(object + 1);
}

ZARRI_COPIER_PRIVATE bool zarri_sync_has(const zarri_sync_object *object, uint32_t flags) {
    return object != NULL && (object->flags & flags) != 0;
}

/* `capacity` is a power of two. */
static zarri_sync_object **zarri_sync_slot(zarri_sync_object **slots, size_t capacity, const char *name) {
    const uint64_t hash = zarri_copier_hash_text(0, name);
    size_t at = (size_t)(hash ^ hash >> 32) & (capacity - 1);
    while (slots[at] != NULL && strcmp(zarri_sync_name(slots[at]), name) != 0) at = (at + 1) & (capacity - 1);
    return &slots[at];
}

ZARRI_COPIER_PRIVATE zarri_sync_object *zarri_sync_find(const zarri_sync *sync, const char *name) {
    return sync->capacity > 0 ? *zarri_sync_slot(sync->slots, sync->capacity, name) : NULL;
}

static bool zarri_sync_grow_table(zarri_sync *sync) {
    const size_t capacity = sync->capacity > 0 ? 2 * sync->capacity : 64;
    zarri_sync_object **slots =
        (zarri_sync_object **)zarri_copier_allocate(&sync->copier, (uint64_t)capacity * sizeof(zarri_sync_object *));
    if (slots == NULL) return false;
    for (size_t i = 0; i < capacity; i++) slots[i] = NULL;
    for (size_t i = 0; i < sync->capacity; i++)
        if (sync->slots[i] != NULL) *zarri_sync_slot(slots, capacity, zarri_sync_name(sync->slots[i])) = sync->slots[i];
    zarri_copier_release(&sync->copier, (void *)sync->slots);
    sync->slots = slots;
    sync->capacity = capacity;
    return true;
}

ZARRI_COPIER_PRIVATE zarri_sync_object *zarri_sync_note(zarri_sync *sync, const char *name, uint32_t flags) {
    if (sync->count >= sync->capacity / 2 && !zarri_sync_grow_table(sync)) return NULL;
    zarri_sync_object **slot = zarri_sync_slot(sync->slots, sync->capacity, name);
    if (*slot == NULL) {
        *slot = (zarri_sync_object *)zarri_copier_allocate(&sync->copier, sizeof **slot + strlen(name) + 1);
        if (*slot == NULL) return NULL;
        memset(*slot, 0, sizeof **slot);
        memcpy(*slot + 1, name, strlen(name) + 1);
        sync->count++;
    }
    if ((*slot)->flags == 0) (*slot)->condition = NULL; /* Only objects with flags are reset between passes. */
    (*slot)->flags |= flags;
    return *slot;
}

ZARRI_COPIER_PRIVATE zarri_sync_object *zarri_sync_next(const zarri_sync *sync, size_t *at, uint32_t flags) {
    while (*at < sync->capacity)
        if (zarri_sync_has(sync->slots[(*at)++], flags)) return sync->slots[*at - 1];
    return NULL;
}

ZARRI_COPIER_PRIVATE uint64_t zarri_sync_count(const zarri_sync *sync, uint32_t flags) {
    uint64_t count = 0;
    for (size_t i = 0; i < sync->capacity; i++) count += zarri_sync_has(sync->slots[i], flags);
    return count;
}

ZARRI_COPIER_PRIVATE void zarri_sync_forget_all(zarri_sync *sync) {
    for (size_t i = 0; i < sync->capacity; i++) zarri_copier_release(&sync->copier, sync->slots[i]);
    zarri_copier_release(&sync->copier, (void *)sync->slots);
    sync->slots = NULL;
    sync->capacity = sync->count = 0;
}

ZARRI_COPIER_PRIVATE zarri_copier_node *zarri_sync_owner(const zarri_sync *sync, const zarri_sync_object *object) {
    const zarri_copier_list *nodes = &sync->copier.source.nodes;
    void *owner = zarri_copier_find_owner(nodes, sizeof(zarri_copier_node), zarri_sync_name(object));
    return (zarri_copier_node *)(owner != NULL ? owner : nodes->items);
}

ZARRI_COPIER_PRIVATE zarri_sync_node *zarri_sync_notes(const zarri_sync *sync, const zarri_copier_node *node) {
    return sync->nodes + (node - (const zarri_copier_node *)sync->copier.source.nodes.items);
}
