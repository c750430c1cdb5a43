/* Finds a dataset's variables in consolidated metadata. */
#include "dataset.h"

#if ZARRI_FOR_SPEED
/* Most commits find the copy that the one before wrote, and that needs no second check. */
static zarr_status zarri_check_copy(zarri_dataset_call *on, zarri_group_copy *copy, size_t size) {
    zarr_dataset *dataset = on->dataset;
    const uint64_t hash = zarri_hash(0, copy->text, size);
    zarri_enter(dataset->store);
    const bool known = hash == dataset->copy_hash && size == dataset->copy_size;
    zarri_leave(dataset->store);
    copy->root = zarri_json_root(copy->text);
    return known ? ZARR_OK : zarri_json_check(&on->call, copy->text, size, true, &copy->root);
}

ZARRI_PRIVATE void zarri_note_copy(zarr_dataset *dataset, const char *text) {
    const size_t size = strlen(text);
    const uint64_t hash = zarri_hash(0, text, size);
    zarri_enter(dataset->store);
    dataset->copy_hash = hash;
    dataset->copy_size = size;
    zarri_leave(dataset->store);
}
#else
#define zarri_check_copy(on, copy, size) zarri_json_check(&(on)->call, (copy)->text, size, true, &(copy)->root)
#endif

ZARRI_PRIVATE zarr_status zarri_load_copy(zarri_dataset_call *on, const char *key, size_t spare,
                                          zarri_group_copy *copy) {
    const bool v2 = ZARRI_IS_V2(on->dataset->format);
    size_t size = 0;
    copy->entries = copy->root = NULL;
    ZARRI_TRY(zarri_load_text_with_room(&on->call, key, spare, &copy->text, &size));
    if (copy->text == NULL) return ZARR_OK;
    const zarr_status status = zarri_check_copy(on, copy, size);
    if (status != ZARR_OK) {
        copy->root = NULL;
        return v2 && status == ZARR_ERR_METADATA ? zarri_forgive(&on->call) : status;
    }
    const char *entries = zarri_json_get(v2 ? copy->root : zarri_json_get(copy->root, ZARRI_CONSOLIDATED), "metadata");
    if (zarri_json_opens(entries, '{')) copy->entries = entries;
    return ZARR_OK;
}

/* Cuts an entry's name down to that of a child of the dataset's group. Returns NULL if it is no such child's, and else
 * the name of the v2 document that followed, or "". */
static const char *zarri_split_entry_name(const zarr_dataset *dataset, char *name) {
    char *slash = strchr(name, '/');
    if (!ZARRI_IS_V2(dataset->format)) return slash == NULL ? "" : NULL;
    if (slash == NULL || strchr(slash + 1, '/') != NULL) return NULL;
    *slash = '\0';
    return slash + 1;
}

/* Takes `name`, and keeps it if it is the first stranger's. */
static void zarri_visit_entry(zarri_dataset_call *on, char *name, const char *prefix, const char *entry,
                              zarri_length_visitor visit, void *context) {
    const zarr_dataset *dataset = on->dataset;
    char *child = name + strlen(prefix);
    const char *document = zarri_after(name, prefix) != NULL ? zarri_split_entry_name(dataset, child) : NULL;
    const zarri_variable *variable = document != NULL ? zarri_find_variable(dataset, child) : NULL;
    if (variable != NULL && (*document == '\0' || strcmp(document, ZARRI_V2_ARRAY_NAME) == 0)) {
        const char *number = zarri_json_element(zarri_json_get(entry, "shape"), variable->axis);
        if (number != NULL) visit(&on->parts[variable - dataset->variables], number, context);
    }
    const char *dims_name = ZARRI_IS_V2(dataset->format) ? ZARRI_V2_DIMS : "dimension_names";
    const bool strange = document != NULL && variable == NULL && on->stranger == NULL &&
                         zarri_json_holds(zarri_json_get(entry, dims_name), dataset->dim);
    if (strange) on->stranger = name;
    else zarri_release(on->call.allocator, name);
}

ZARRI_PRIVATE zarr_status zarri_visit_lengths(zarri_dataset_call *on, const zarri_group_copy *copy, const char *prefix,
                                              zarri_length_visitor visit, void *context) {
    zarri_release(on->call.allocator, on->stranger);
    on->stranger = NULL;
    for (size_t i = 0; i < on->dataset->count; i++) on->parts[i].in_copy = ZARRI_NOT_IN_COPY;
    for (const char *member = zarri_json_first(copy->entries), *entry; member != NULL;
         member = zarri_json_next(entry)) {
        char *name = zarri_json_string_copy(&on->call, member);
        if (name == NULL) return ZARR_ERR_MEMORY;
        entry = zarri_json_next(member);
        zarri_visit_entry(on, name, prefix, entry, visit, context);
    }
    return ZARR_OK;
}

static void zarri_take_length(zarri_part *part, const char *number, void *context) {
    (void)context;
    if (!zarri_json_unsigned(number, ZARRI_MAX_LENGTH, &part->in_copy)) part->in_copy = ZARRI_NOT_IN_COPY;
}

ZARRI_PRIVATE zarr_status zarri_read_copy(zarri_dataset_call *on, zarri_group_copy *kept) {
    zarri_group_copy copy;
    zarr_status status = zarri_load_copy(on, on->dataset->copy_key, 0, &copy);
    if (copy.root != NULL) zarri_note_copy(on->dataset, copy.text);
    if (status == ZARR_OK) status = zarri_visit_lengths(on, &copy, "", zarri_take_length, NULL);
    if (kept != NULL) *kept = copy;
    else zarri_release(on->call.allocator, copy.text);
    return status;
}

ZARRI_PRIVATE const char *zarri_attributes_in_copy(const zarr_dataset *dataset, const zarri_group_copy *copy) {
    const char *attributes = ZARRI_IS_V2(dataset->format) ? zarri_json_get(copy->entries, ZARRI_V2_ATTRIBUTES_NAME)
                                                          : zarri_json_get(copy->root, "attributes");
    return zarri_json_opens(attributes, '{') ? attributes : NULL;
}

ZARRI_PRIVATE bool zarri_copy_is_complete(const zarri_dataset_call *on) {
    for (size_t i = 0; i < on->dataset->count; i++)
        if (on->parts[i].in_copy == ZARRI_NOT_IN_COPY) return false;
    return on->stranger == NULL;
}
