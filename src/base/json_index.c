/* Finds the members of a large object by their names. */
#include "json.h"

static bool zarri_json_entry_precedes(const zarri_json_entry *a, const zarri_json_entry *b) {
    const int order = strcmp(a->name, b->name);
    return order != 0 ? order < 0 : a->value > b->value;
}

static void zarri_json_sift_down(zarri_json_entry *heap, size_t count, size_t at) {
    const zarri_json_entry sinking = heap[at];
    for (size_t child; (child = 2 * at + 1) < count; at = child) {
        if (child + 1 < count && zarri_json_entry_precedes(&heap[child], &heap[child + 1])) child++;
        if (!zarri_json_entry_precedes(&sinking, &heap[child])) break;
        heap[at] = heap[child];
    }
    heap[at] = sinking;
}

/* A heap sort: no input makes it slow, and unlike qsort it is there without an OS and never allocates. */
static void zarri_json_sort_entries(zarri_json_entry *entries, size_t count) {
    for (size_t at = count / 2; at > 0; at--) zarri_json_sift_down(entries, count, at - 1);
    while (count > 1) {
        const zarri_json_entry largest = entries[0];
        entries[0] = entries[--count];
        entries[count] = largest;
        zarri_json_sift_down(entries, count, 0);
    }
}

ZARRI_PRIVATE zarr_status zarri_json_index_build(zarri_call *call, zarri_json_index *index, const char *object,
                                                 bool lasting) {
    size_t count = 0, names_size = 0; /* A name is no longer unescaped, and its quotes make room for a NUL. */
    for (const char *name = zarri_json_first(object); name != NULL; name = zarri_json_next(zarri_json_next(name))) {
        names_size += (size_t)(zarri_json_end(name) - name);
        count++;
    }
    index->count = 0;
    index->entries =
        (zarri_json_entry *)zarri_allocate_zeroed(call, (uint64_t)count * sizeof *index->entries + names_size, lasting);
    if (index->entries == NULL) return ZARR_ERR_MEMORY;
    char *names = (char *)(index->entries + count);
    for (const char *name = zarri_json_first(object); name != NULL;) {
        const zarri_json_entry entry = {names, zarri_json_next(name)};
        zarri_text text = zarri_text_over(names, (size_t)(zarri_json_end(name) - name));
        zarri_json_unescape(&text, name);
        if (strlen(names) == text.size) index->entries[index->count++] = entry;
        names += text.size + 1;
        name = zarri_json_next(entry.value);
    }
    zarri_json_sort_entries(index->entries, index->count);
    return ZARR_OK;
}

ZARRI_PRIVATE size_t zarri_json_index_seek(const zarri_json_index *index, const char *start, size_t size, bool past) {
    size_t low = 0, high = index->count;
    while (low < high) {
        const size_t middle = low + (high - low) / 2;
        const int order = strncmp(index->entries[middle].name, start, size);
        if (order < 0 || (order == 0 && past)) low = middle + 1;
        else high = middle;
    }
    return low;
}

ZARRI_PRIVATE const char *zarri_json_index_find(const zarri_json_index *index, const char *name) {
    const size_t at = zarri_json_index_seek(index, name, strlen(name), false);
    return at < index->count && strcmp(index->entries[at].name, name) == 0 ? index->entries[at].value : NULL;
}
