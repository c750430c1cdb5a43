/* Sets several members of an object at once. */
#include "json.h"
#ifndef ZARR_NO_WRITE

typedef struct zarri_merge {
    const char *objects[2]; /* The old one, and the changes. */
    zarri_json_index changes;
    bool *placed; /* For each of those. */
    char *name;   /* Room for the longest name. */
} zarri_merge;

/* The number of the change that has a member's name, or else the number of changes. */
static size_t zarri_find_change(const zarri_merge *merge, const char *member) {
    const zarri_json_index *changes = &merge->changes;
    zarri_text name = zarri_text_over(merge->name, (size_t)(zarri_json_end(member) - member));
    zarri_json_unescape(&name, member);
    const size_t at = zarri_json_index_seek(changes, merge->name, name.size, false);
    const bool found =
        at < changes->count && strlen(merge->name) == name.size && strcmp(changes->entries[at].name, merge->name) == 0;
    return found ? at : changes->count;
}

/* A member that is replaced keeps its place. Every member gets the space that the old object has before its first. */
static void zarri_build_merged(zarri_text *text, const void *context) {
    const zarri_merge *merge = (const zarri_merge *)context;
    const char *old = merge->objects[0], *separator = "";
    const int indent = (int)(zarri_json_skip_space(old + 1) - old - 1);
    memset(merge->placed, 0, merge->changes.count);
    zarri_text_add(text, "{", 1);
    for (size_t i = 0; i < ZARRI_COUNT(merge->objects); i++) {
        for (const char *member = zarri_json_first(merge->objects[i]), *value; member != NULL;
             member = zarri_json_next(value)) {
            const size_t change = zarri_find_change(merge, member);
            const bool changed = change < merge->changes.count;
            value = zarri_json_next(member);
            if (changed && merge->placed[change]) continue;
            merge->placed[change] = true;
            zarri_text_print(text, "%s%.*s", separator, indent, old + 1);
            zarri_text_add(text, member, (size_t)(value - member));
            zarri_json_add_value(text, changed ? merge->changes.entries[change].value : value);
            separator = indent > 0 ? "," : ", ";
        }
    }
    zarri_text_print(text, indent > 0 ? "\n}\n" : "}\n");
}

ZARRI_PRIVATE char *zarri_json_merge(zarri_call *call, const char *object, const char *changes) {
    zarri_merge merge = {{object != NULL ? object : "{}", changes}, ZARR_ZERO_INIT, NULL, NULL};
    if (zarri_json_index_build(call, &merge.changes, changes, false) != ZARR_OK) return NULL;
    const size_t old_size = (size_t)(zarri_json_end(merge.objects[0]) - merge.objects[0]);
    const size_t flags_size = merge.changes.count + 1;
    merge.placed = (bool *)zarri_allocate(call, flags_size + ZARRI_MAX(old_size, strlen(changes)));
    char *merged = NULL;
    if (merge.placed != NULL) {
        merge.name = (char *)merge.placed + flags_size;
        merged = zarri_text_build(call, zarri_build_merged, &merge);
    }
    zarri_release(call->allocator, merge.placed);
    zarri_release(call->allocator, merge.changes.entries);
    return merged;
}

#endif
