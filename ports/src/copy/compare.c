/* Compares metadata, and the values of an array in the source and in the target. */
#include "copier.h"

ZARRI_COPIER_PRIVATE bool zarri_copier_is_same_json(const char *one, const char *other) {
    const uint32_t type = zarr_json_type(one);
    const size_t size = zarr_json_size(one);
    if (one == NULL || other == NULL) return one == other;
    if (type != zarr_json_type(other)) return false;
    if (type != ZARR_JSON_LIST && type != ZARR_JSON_OBJECT)
        return size == zarr_json_size(other) && memcmp(one, other, size) == 0;
    for (one = zarr_json_first(one), other = zarr_json_first(other); one != NULL || other != NULL;
         one = zarr_json_next(one), other = zarr_json_next(other)) {
        if (!zarri_copier_is_same_json(one, other)) return false;
        if (type == ZARR_JSON_OBJECT && !zarri_copier_is_same_json(zarr_json_value_of(one), zarr_json_value_of(other)))
            return false;
    }
    return true;
}

/* Without what a group says of the nodes below it. NULL if the text is no JSON. */
static zarr_status zarri_copier_load_own_part(zarri_copier *copier, zarr_store *store, const char *key,
                                              const char **json) {
    const bool is_v2_copy = strcmp(zarri_copier_last_part(key), ".zmetadata") == 0;
    const char *text;
    size_t size;
    ZARRI_COPIER_TRY(zarri_copier_load(copier, store, key, copier->settings.max_metadata_bytes, &text, &size));
    if (zarr_json_check(text, size, ZARR_JSON_ALLOW_NAN, json, NULL) == ZARR_OK)
        *json = zarri_copier_edit(copier, *json, is_v2_copy ? "metadata" : "consolidated_metadata", NULL);
    return zarri_copier_check_memory(copier);
}

ZARRI_COPIER_PRIVATE zarr_status zarri_copier_compare_metadata(zarri_copier *copier, const char *name, bool *equal) {
    const char *drafted, *stored;
    ZARRI_COPIER_TRY(zarri_copier_load_own_part(copier, copier->draft, name, &drafted));
    ZARRI_COPIER_TRY(
        zarri_copier_load_own_part(copier, copier->target, zarri_copier_join(copier, copier->root, name), &stored));
    *equal = drafted != NULL && zarri_copier_is_same_json(drafted, stored);
    return ZARR_OK;
}

typedef struct zarri_copier_comparison {
    zarri_copier *copier;
    zarr_array *arrays[2];
    size_t value_size;
} zarri_copier_comparison;

static bool zarri_copier_has_same_items(const zarr_items *one, const zarr_items *other) {
    return one->data_size == other->data_size && one->count == other->count &&
           memcmp(one->offsets, other->offsets, (one->count + 1) * sizeof *one->offsets) == 0 &&
           (one->data_size == 0 || memcmp(one->data, other->data, one->data_size) == 0);
}

/* These return ZARR_ERR_EXISTS at a difference. */
static zarr_status zarri_copier_compare_items(const zarri_copier_comparison *comparison, const zarr_region *region) {
    zarr_items items[2];
    zarr_status status = ZARR_OK;
    memset(items, 0, sizeof items);
    for (int side = 0; status == ZARR_OK && side < 2; side++)
        status = zarr_read_items(comparison->arrays[side], region, &items[side], NULL, comparison->copier->error);
    if (status == ZARR_OK && !zarri_copier_has_same_items(&items[0], &items[1])) status = ZARR_ERR_EXISTS;
    for (int side = 0; side < 2; side++) zarr_items_free(comparison->arrays[side], &items[side]);
    return status;
}

static zarr_status zarri_copier_compare_chunk(void *context, const char *key, const zarr_region *region) {
    const zarri_copier_comparison *comparison = (const zarri_copier_comparison *)context;
    zarri_copier *copier = comparison->copier;
    (void)key;
    if (comparison->value_size == 0) return zarri_copier_compare_items(comparison, region);
    const size_t size = (size_t)zarr_region_values(comparison->arrays[0], region) * comparison->value_size;
    char *values = (char *)zarri_copier_allocate(copier, 2 * (uint64_t)size);
    if (values == NULL) return zarri_copier_check_memory(copier);
    zarr_status status = zarr_read(comparison->arrays[0], region, values, size, NULL, copier->error);
    if (status == ZARR_OK) status = zarr_read(comparison->arrays[1], region, values + size, size, NULL, copier->error);
    if (status == ZARR_OK && memcmp(values, values + size, size) != 0) status = ZARR_ERR_EXISTS;
    zarri_copier_release(copier, values);
    return status;
}

ZARRI_COPIER_PRIVATE zarr_status zarri_copier_compare_region(zarri_copier *copier, zarr_array *one, zarr_array *other,
                                                             const zarr_region *region) {
    zarr_array_info info;
    zarr_array_get_info(one, &info);
    zarri_copier_comparison comparison = {copier, {one, other}, info.value_size};
    return zarri_copier_compare_chunk(&comparison, NULL, region);
}

/* The target's metadata must be the draft's. */
ZARRI_COPIER_PRIVATE zarr_status zarri_copier_compare(zarri_copier *copier, const zarri_copier_node *node,
                                                      bool *equal) {
    zarri_copier_comparison comparison = {copier, {node->array, NULL}, 0};
    zarr_array_info info;
    zarr_array_get_info(node->array, &info);
    comparison.value_size = info.value_size;
    zarr_status status = zarr_array_open(&comparison.arrays[1], copier->target,
                                         zarri_copier_join(copier, copier->root, node->name), NULL, copier->error);
    for (int side = 0; status == ZARR_OK && side < 2; side++)
        status =
            zarri_copier_each_chunk(copier, node, comparison.arrays[side], 0, zarri_copier_compare_chunk, &comparison);
    zarr_array_close(comparison.arrays[1]);
    *equal = status == ZARR_OK;
    return status == ZARR_ERR_EXISTS ? ZARR_OK : status;
}
