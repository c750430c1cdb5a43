/* Publishes a commit in the dataset's copy, and in those above it. Lengths are patched where they stand. */
#include "dataset.h"
#ifndef ZARR_NO_WRITE

enum { ZARRI_LENGTH_SIZE = sizeof "9223372036854775807" };

static size_t zarri_room_for_lengths(const zarr_dataset *dataset) {
    return dataset->count * ZARRI_LENGTH_SIZE;
}

/* Of two entries with one name, which no writer makes, only the first is patched: there is room for no more. */
static void zarri_patch_length(zarri_part *part, const char *number, void *context) {
    char digits[ZARRI_LENGTH_SIZE], *start = (char *)zarri_unconst(number);
    zarri_text text = zarri_text_over(digits, sizeof digits);
    const char *end = zarri_json_end(number);
    if (part->in_copy != ZARRI_NOT_IN_COPY) return;
    part->in_copy = *(const uint64_t *)context;
    zarri_text_print(&text, "%llu", ZARRI_ULL(part->in_copy));
    if (start + text.size != end) memmove(start + text.size, end, strlen(end) + 1);
    memcpy(start, digits, text.size);
}

/* Replaces the value that `names` lead to, one object within the other, and frees the old text. */
static zarr_status zarri_replace_nested(zarri_call *call, char **document, const char *const *names, size_t count,
                                        const char *value) {
    char *made = NULL;
    while (count-- > 0) {
        const char *object = zarri_json_root(*document);
        for (size_t i = 0; i < count; i++) object = zarri_json_get(object, names[i]);
        char *outer = zarri_json_edit(call, object, names[count], made != NULL ? made : value);
        zarri_release(call->allocator, made);
        if ((made = outer) == NULL) return ZARR_ERR_MEMORY;
    }
    zarri_release(call->allocator, *document);
    *document = made;
    return ZARR_OK;
}

/* In v2 the attributes have a key of their own, which must not be left behind once the copy has them. */
static zarr_status zarri_commit_v2_attributes(zarri_dataset_call *on, zarri_group_copy *copy, const char *changes) {
    static const char *const names[] = {"metadata", ZARRI_V2_ATTRIBUTES_NAME};
    zarri_call *call = &on->call;
    zarri_document old;
    zarr_status status = zarri_document_open_attributes(call, &old, on->dataset->path);
    char *merged = status == ZARR_OK ? zarri_json_merge(call, old.root, changes) : NULL;
    zarri_document_free(call, &old);
    if (status == ZARR_OK) status = merged != NULL ? zarri_json_make_ascii(call, &merged) : ZARR_ERR_MEMORY;
    if (status == ZARR_OK) status = zarri_replace_nested(call, &copy->text, names, ZARRI_COUNT(names), merged);
    if (status == ZARR_OK)
        status = zarri_barrier(call, zarri_put_below(call, on->dataset->path, ZARRI_V2_ATTRIBUTES_NAME, merged));
    zarri_release(call->allocator, merged);
    return status;
}

static zarr_status zarri_commit_attributes(zarri_dataset_call *on, zarri_group_copy *copy, const char *changes) {
    const char *const name = "attributes";
    if (ZARRI_IS_V2(on->dataset->format)) return zarri_commit_v2_attributes(on, copy, changes);
    char *merged = zarri_json_merge(&on->call, zarri_attributes_in_copy(on->dataset, copy), changes);
    if (merged == NULL) return ZARR_ERR_MEMORY;
    const zarr_status status = zarri_replace_nested(&on->call, &copy->text, &name, 1, merged);
    zarri_release(on->call.allocator, merged);
    return status;
}

/* Once the copy is visible it cannot be taken back, so a failed sync leaves the outcome open. */
static zarr_status zarri_store_copy(zarri_call *call, const char *key, const char *text) {
    const zarr_status status = zarri_put_text(call, key, text), synced = zarri_barrier(call, status);
    return status != ZARR_OK ? status : zarri_outcome_unknown(call, synced);
}

ZARRI_PRIVATE zarr_status zarri_publish_copy(zarri_dataset_call *on, uint64_t length, const char *attributes) {
    zarr_dataset *dataset = on->dataset;
    zarri_call *call = &on->call;
    zarri_group_copy copy;
    zarr_status status = zarri_load_copy(on, dataset->copy_key, zarri_room_for_lengths(dataset), &copy);
    if (status == ZARR_OK) status = zarri_visit_lengths(on, &copy, "", zarri_patch_length, &length);
    if (status == ZARR_OK && copy.entries == NULL)
        status = ZARRI_FAIL(call, ZARR_ERR_CONFLICT, "another program removed the consolidated metadata meanwhile");
    if (status == ZARR_OK && attributes != NULL) status = zarri_commit_attributes(on, &copy, attributes);
    if (status == ZARR_OK) status = zarri_store_copy(call, dataset->copy_key, copy.text);
    if (status == ZARR_OK && attributes == NULL) zarri_note_copy(dataset, copy.text);
    zarri_release(call->allocator, copy.text);
    return status;
}

static bool zarri_same_json(const char *a, const char *b) {
    const size_t size = (size_t)(zarri_json_end(a) - a);
    return (size_t)(zarri_json_end(b) - b) == size && memcmp(a, b, size) == 0;
}

/* Gives the dataset's group, which is `below` in the copy `above`, the attributes of its own copy. */
static zarr_status zarri_pass_attributes_up(zarri_dataset_call *on, const zarri_group_copy *own,
                                            zarri_group_copy *above, const char *below) {
    const bool v2 = ZARRI_IS_V2(on->dataset->format);
    const char *attributes = zarri_attributes_in_copy(on->dataset, own);
    if (attributes == NULL) return ZARR_OK;
    char *v2_name = zarri_join(&on->call, below, ZARRI_V2_ATTRIBUTES_NAME);
    if (v2_name == NULL) return ZARR_ERR_MEMORY;
    const char *const names[] = {ZARRI_CONSOLIDATED, "metadata", v2 ? v2_name : below, "attributes"};
    const char *entry = zarri_json_get(above->entries, names[2]), *old = v2 ? entry : zarri_json_get(entry, names[3]);
    const bool needless = (!v2 && entry == NULL) || (old != NULL && zarri_same_json(old, attributes));
    const zarr_status status =
        needless ? ZARR_OK : zarri_replace_nested(&on->call, &above->text, names + v2, v2 ? 2 : 4, attributes);
    zarri_release(on->call.allocator, v2_name);
    return status;
}

/* The caller holds the lock of the group above. The dataset's copy is read only now, so the last of several refreshes
 * is right whichever that is. `*patched` stays false if an entry is lacking. */
static zarr_status zarri_patch_above(zarri_dataset_call *on, const char *key, const char *below, bool *patched) {
    zarri_call *call = &on->call;
    zarri_group_copy own, above = ZARR_ZERO_INIT;
    char *prefix = zarri_join(call, below, "");
    if (prefix == NULL) return ZARR_ERR_MEMORY;
    zarr_status status = zarri_read_copy(on, &own);
    uint64_t length = on->parts->in_copy;
    *patched = status == ZARR_OK && zarri_copy_is_complete(on);
    for (size_t i = 0; i < on->dataset->count; i++) *patched &= on->parts[i].in_copy == length;
    if (*patched) status = zarri_load_copy(on, key, zarri_room_for_lengths(on->dataset), &above);
    const uint64_t hash = above.text != NULL ? zarri_hash(0, above.text, strlen(above.text)) : 0;
    if (*patched && status == ZARR_OK) status = zarri_visit_lengths(on, &above, prefix, zarri_patch_length, &length);
    *patched &= status == ZARR_OK && zarri_copy_is_complete(on);
    if (*patched) status = zarri_pass_attributes_up(on, &own, &above, below);
    const bool differs = *patched && status == ZARR_OK && zarri_hash(0, above.text, strlen(above.text)) != hash;
    if (differs) status = zarri_store_copy(call, key, above.text);
    zarri_release(call->allocator, above.text);
    zarri_release(call->allocator, own.text);
    zarri_release(call->allocator, prefix);
    return status;
}

static zarr_status zarri_refresh_group_above(zarri_dataset_call *on, const char *group, const char *key) {
    const char *below = on->dataset->path + strlen(group) + (*group != '\0');
    zarri_call *call = &on->call;
    zarri_group_copy copy;
    zarri_lock lock = ZARR_ZERO_INIT;
    unsigned attempts = 0;
    bool patched = false;
    zarr_status status = zarri_load_copy(on, key, 0, &copy);
    zarri_release(call->allocator, copy.text);
    if (status != ZARR_OK) return status;
    if (copy.entries == NULL) return *group == '\0' ? zarri_consolidate_root(call, on->dataset->format) : ZARR_OK;
    do {
        status = zarri_lock_take(call, &lock, group, ZARR_LOCK_NODE_EXCLUSIVE);
        if (status == ZARR_OK) status = zarri_patch_above(on, key, below, &patched);
        if (status == ZARR_OK && !patched) status = zarri_consolidate_locked(call, group, on->dataset->format);
        zarri_lock_drop(call, &lock);
    } while (zarri_starts_over(call, &lock, status, &attempts));
    return status;
}

/* xarray opens a nested dataset through the root's copy, so the root gets one if it has none. */
ZARRI_PRIVATE zarr_status zarri_publish_above(zarri_dataset_call *on) {
    const zarr_dataset *dataset = on->dataset;
    const char *name = dataset->copy_key + strlen(dataset->path) + 1;
    zarri_call *call = &on->call;
    zarr_status status = ZARR_OK;
    zarri_catalog_retire(call->store);
    if (!ZARRI_CONSOLIDATION || zarri_defers_consolidated(call, &on->options) || *dataset->path == '\0') return ZARR_OK;
    char *group = zarri_join(call, "", dataset->path);
    if (group == NULL) return ZARR_ERR_MEMORY;
    while (status == ZARR_OK && zarri_go_up(group)) {
        char *key = zarri_join(call, group, name);
        status = key != NULL ? zarri_refresh_group_above(on, group, key) : ZARR_ERR_MEMORY;
        call->blamed = dataset->path;
        zarri_release(call->allocator, key);
    }
    zarri_release(call->allocator, group);
    return status;
}

#endif
