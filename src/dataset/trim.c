/* Frees the chunks of a dataset's old rows. */
#include "dataset.h"
#ifndef ZARR_NO_WRITE

#define ZARRI_FIRST_KEPT "first_kept_row"

typedef struct zarri_trimming {
    const zarri_variable *variable;
    uint64_t first_kept;
} zarri_trimming;

static zarr_status zarri_lies_before_kept(zarri_call *call, const void *context, const char *key, const char *name,
                                          bool *picked) {
    const zarri_trimming *trimming = (const zarri_trimming *)context;
    const zarri_meta *meta = &trimming->variable->array->meta;
    const uint32_t axis = trimming->variable->axis;
    uint64_t cell[ZARR_MAX_RANK];
    (void)call;
    (void)key;
    *picked =
        zarri_parse_chunk_key(meta, name, cell) && cell[axis] < zarri_cell_at(&meta->top, axis, trimming->first_kept);
    return ZARR_OK;
}

/* Raises the attribute, which never falls. That comes before the removals, so that nobody takes a
 * freed chunk for one that was changed. */
static zarr_status zarri_record_first_kept(zarri_dataset_call *on, uint64_t first_kept) {
    const uint64_t length = *zarri_length_of(on, 0);
    char changes[sizeof "{\"" ZARRI_FIRST_KEPT "\": 9223372036854775807}"];
    zarri_text text = zarri_text_over(changes, sizeof changes);
    zarri_group_copy copy;
    uint64_t recorded = 0;
    const zarr_status status = zarri_read_copy(on, &copy);
    const char *attribute = zarri_json_get(zarri_attributes_in_copy(on->dataset, &copy), ZARRI_FIRST_KEPT);
    const bool stands = zarri_json_unsigned(attribute, length, &recorded) ? recorded >= first_kept : first_kept == 0;
    zarri_release(on->call.allocator, copy.text);
    if (status != ZARR_OK || stands) return status;
    zarri_text_print(&text, "{\"" ZARRI_FIRST_KEPT "\": %llu}", ZARRI_ULL(first_kept));
    return zarri_publish_copy(on, length, changes);
}

static zarr_status zarri_trim_locked(zarri_dataset_call *on, const void *keep_rows) {
    const zarr_dataset *dataset = on->dataset;
    const uint64_t length = *zarri_length_of(on, 0), keep = *(const uint64_t *)keep_rows;
    const zarri_variable *const end = dataset->variables + dataset->count;
    zarri_trimming trimming = {NULL, length - ZARRI_MIN(keep, length)};
    zarr_status status = ZARR_OK;
    zarri_transaction_unload(&on->transaction);
    for (const zarri_variable *variable = dataset->variables; variable < end; variable++)
        if (variable != dataset->coordinate) ZARRI_TRY(zarri_expect_masked_fill(&on->call, variable->array));
    ZARRI_TRY(zarri_record_first_kept(on, trimming.first_kept));
    for (trimming.variable = dataset->variables; status == ZARR_OK && trimming.variable < end; trimming.variable++)
        if (trimming.variable != dataset->coordinate)
            status = zarri_remove_keys(&on->call, trimming.variable->array->path, ZARR_LIST_DEEP | ZARR_LIST_TO_DELETE,
                                       zarri_lies_before_kept, &trimming);
    return zarri_barrier(&on->call, status);
}

ZARR_API zarr_status zarr_dataset_trim(zarr_dataset *dataset, uint64_t keep_rows, const zarr_options *options,
                                       zarr_error *error) {
    zarri_dataset_call on;
    zarr_status status = zarri_dataset_begin(&on, dataset, options, error);
    if (status == ZARR_OK && dataset->store->driver.list == NULL)
        status = ZARRI_FAIL(&on.call, ZARR_ERR_UNSUPPORTED, "this store cannot list its keys");
    if (status == ZARR_OK) status = zarri_change_dataset(&on, zarri_trim_locked, &keep_rows);
    return zarri_dataset_end(&on, status);
}

#endif
