/* Finds the last whole commit, without a lock. */
#include "dataset.h"

/* Arrays can seem unequal for a moment while someone makes the first commit, adds a variable or repairs them. */
enum { ZARRI_LOOKS_AT_UNEQUAL = 3 };

ZARRI_PRIVATE void zarri_note_mark(zarri_dataset_call *on, size_t i, const char *root) {
    uint32_t axis;
    on->parts[i].marked = zarri_is_marked(root, &axis) && axis == on->dataset->variables[i].axis;
}

ZARRI_PRIVATE zarr_status zarri_expect_equal(zarri_dataset_call *on) {
    const zarr_dataset *dataset = on->dataset;
    const size_t first = dataset->coordinate != NULL ? (size_t)(dataset->coordinate - dataset->variables) : 0;
    for (size_t i = 0; i < dataset->count; i++) {
        if (*zarri_length_of(on, i) == *zarri_length_of(on, first)) continue;
        on->call.blamed = dataset->variables[i].array->path;
        return ZARRI_FAIL(&on->call, ZARR_ERR_UNEQUAL, "its length along \"%s\" is %llu, but that of \"%s\" is %llu",
                          dataset->dim, ZARRI_ULL(*zarri_length_of(on, i)), dataset->variables[first].name,
                          ZARRI_ULL(*zarri_length_of(on, first)));
    }
    return ZARR_OK;
}

ZARRI_PRIVATE bool zarri_is_ahead(const zarri_dataset_call *on, size_t i) {
    return on->parts[i].marked && on->parts[i].in_copy < *zarri_length_of(on, i);
}

/* The copy was read first, so no array is behind it. Those that commits have taken further are set back to it, and so
 * is one that lost its mark to another library after the same commit. */
static void zarri_set_back_to_copy(zarri_dataset_call *on) {
    uint64_t unfinished = ZARRI_NOT_IN_COPY;
    for (size_t i = 0; i < on->dataset->count; i++)
        if (zarri_is_ahead(on, i)) unfinished = *zarri_length_of(on, i);
    for (size_t i = 0; i < on->dataset->count; i++) {
        uint64_t *length = zarri_length_of(on, i);
        if (on->parts[i].marked || *length == unfinished) *length = ZARRI_MIN(*length, on->parts[i].in_copy);
    }
}

static zarr_status zarri_find_last_commit(zarri_dataset_call *on, zarri_group_copy *kept) {
    zarri_error_clear(on->call.error);
    ZARRI_TRY(zarri_read_copy(on, kept));
    for (size_t i = 0; i < on->dataset->count; i++) {
        zarri_document document;
        const zarr_status status = zarri_job_reload_to_read(&on->parts[i].job, &document);
        if (status == ZARR_OK) zarri_note_mark(on, i, document.root);
        zarri_document_free(&on->call, &document);
        if (status != ZARR_OK) return status;
    }
    zarri_set_back_to_copy(on);
    return zarri_expect_equal(on);
}

/* Another thread may bring a newer shape meanwhile. Then the arrays keep that, and this looks again. */
static zarr_status zarri_refresh_dataset(zarri_dataset_call *on, zarri_group_copy *kept) {
    const zarr_dataset *dataset = on->dataset;
    for (unsigned looks = 1;; looks++) {
        zarri_enter(dataset->store);
        for (size_t i = 0; i < dataset->count; i++) on->parts[i].changes = dataset->variables[i].array->changes;
        zarri_leave(dataset->store);
        const zarr_status status = zarri_find_last_commit(on, kept);
        bool done = status != ZARR_ERR_UNEQUAL || looks >= ZARRI_LOOKS_AT_UNEQUAL;
        for (size_t i = 0; status == ZARR_OK && done && i < dataset->count; i++)
            done = zarri_job_adopt_shape(&on->parts[i].job, &on->parts[i].changes);
        if (done) return status;
        if (kept != NULL) zarri_release(on->call.allocator, kept->text);
    }
}

ZARR_API zarr_status zarr_dataset_refresh(zarr_dataset *dataset, const zarr_options *options, zarr_error *error) {
    zarri_dataset_call on;
    const zarr_status status = zarri_dataset_begin(&on, dataset, options, error);
    return zarri_dataset_end(&on, status == ZARR_OK ? zarri_refresh_dataset(&on, NULL) : status);
}

/* Where no commit has been made, the copy may be stale and the group's own attributes are the truth. */
static zarr_status zarri_open_group_at(zarri_dataset_call *on, const zarri_group_copy *copy, zarr_node **group) {
    const zarr_dataset *dataset = on->dataset;
    bool committed = false;
    for (size_t i = 0; i < dataset->count; i++) committed |= on->parts[i].marked;
    ZARRI_TRY(zarr_node_open(group, dataset->store, dataset->path, &on->options, on->call.error));
    if (copy->entries == NULL || (ZARRI_IS_V2(dataset->format) && !committed)) return ZARR_OK;
    return zarri_node_set_attributes(&on->call, *group, zarri_attributes_in_copy(dataset, copy));
}

ZARR_API zarr_status zarr_dataset_snapshot(zarr_dataset *dataset, zarr_node **group, const zarr_options *options,
                                           zarr_error *error) {
    zarri_dataset_call on;
    zarri_group_copy copy = ZARR_ZERO_INIT;
    if (group == NULL) return zarr_error_set(error, ZARR_ERR_ARGUMENT, NULL, "the group is NULL");
    *group = NULL;
    zarr_status status = zarri_dataset_begin(&on, dataset, options, error);
    if (status == ZARR_OK) status = zarri_refresh_dataset(&on, &copy);
    if (status == ZARR_OK) status = zarri_open_group_at(&on, &copy, group);
    zarri_release(on.call.allocator, copy.text);
    if (status != ZARR_OK) {
        zarr_node_close(*group);
        *group = NULL;
    }
    return zarri_dataset_end(&on, status);
}
