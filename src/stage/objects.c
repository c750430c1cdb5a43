/* What a stage knows of the objects that it has begun. */
#include "stage.h"
#ifndef ZARR_NO_WRITE

static zarri_object_row *zarri_object_row_at(const zarri_staged_array *staged, uint64_t cell) {
    zarri_object_row *row = staged->rows;
    while (row != NULL && row->cell != cell) row = row->next;
    return row;
}

static size_t zarri_place_in_row(const zarri_staged_array *staged, const uint64_t *cell) {
    const zarri_meta *meta = &staged->array->meta;
    size_t place = 0;
    for (uint32_t i = 0; i < meta->rank; i++)
        if (i != staged->axis)
            place = place * (size_t)zarri_cells_covering(staged->shape[i], meta->top.shape[i]) + (size_t)cell[i];
    return place;
}

ZARRI_PRIVATE zarri_staged_object *zarri_staged_object_at(const zarri_staged_array *staged, const uint64_t *cell) {
    zarri_object_row *row = zarri_object_row_at(staged, cell[staged->axis]);
    return row != NULL ? zarri_objects_of(row)[zarri_place_in_row(staged, cell)] : NULL;
}

ZARRI_PRIVATE zarri_staged_object *zarri_locate_chunk(const zarri_staged_array *staged, const uint64_t *cell,
                                                      size_t *number) {
    const zarri_meta *meta = &staged->array->meta;
    uint64_t outer[ZARR_MAX_RANK];
    *number = 0;
    if (!zarri_is_shard(&meta->top)) return zarri_staged_object_at(staged, cell);
    memset(outer, 0, sizeof outer);
    for (uint32_t i = 0; i < meta->rank; i++) {
        outer[i] = zarri_divide(cell[i], meta->top.sides[i]);
        *number = *number * (size_t)meta->top.sides[i] + (size_t)(cell[i] - outer[i] * meta->top.sides[i]);
    }
    return zarri_staged_object_at(staged, outer);
}

/* The chunks of an object that lie within the array, or will once it has grown. */
static uint64_t zarri_chunks_to_fill(const zarri_staged_array *staged, const uint64_t *cell) {
    const zarri_meta *meta = &staged->array->meta;
    uint64_t chunks = 1;
    for (uint32_t i = 0; i < meta->rank; i++) {
        const uint64_t side = meta->top.shape[i], left = i == staged->axis ? side : staged->shape[i] - cell[i] * side;
        chunks *= zarri_cells_covering(ZARRI_MIN(left, side), zarri_staged_level(staged)->shape[i]);
    }
    return chunks;
}

static zarri_staged_object *zarri_new_staged_object(zarri_call *call, const zarri_staged_array *staged,
                                                    const uint64_t *cell) {
    const zarri_meta *meta = &staged->array->meta;
    const zarri_level *top = &meta->top;
    const size_t index_size = zarri_is_shard(top) ? top->size : 0,
                 key_size = zarri_key_capacity(meta, staged->array->path);
    const size_t entries = zarri_is_shard(top) ? zarri_shard_entries(top) : 1;
    zarri_staged_object *object = (zarri_staged_object *)zarri_allocate_zeroed(
        call, sizeof *object + (uint64_t)entries * sizeof *object->chunks + index_size + key_size, true);
    if (object == NULL) return NULL;
    object->chunks = (zarri_staged_chunk *)(void *)(object + 1);
    object->shard.level = top;
    object->shard.entries = entries;
    object->shard.index = (uint8_t *)(object->chunks + entries);
    zarri_text key = zarri_text_over((char *)object->shard.index + index_size, key_size);
    zarri_chunk_key(&key, meta, staged->array->path, cell);
    object->key = key.data;
    object->unfilled = zarri_chunks_to_fill(staged, cell);
    return object;
}

ZARRI_PRIVATE zarr_status zarri_add_staged_object(zarri_call *call, zarri_staged_array *staged, const uint64_t *cell,
                                                  zarri_staged_object **object) {
    zarri_object_row *row = zarri_object_row_at(staged, cell[staged->axis]);
    if (row == NULL) {
        row = (zarri_object_row *)zarri_allocate_zeroed(call, sizeof *row + staged->row_objects * sizeof(void *), true);
        if (row == NULL) return ZARR_ERR_MEMORY;
        row->cell = cell[staged->axis];
        row->next = staged->rows;
        staged->rows = row;
    }
    zarri_staged_object **place = zarri_objects_of(row) + zarri_place_in_row(staged, cell);
    if (*place == NULL) *place = zarri_new_staged_object(call, staged, cell);
    *object = *place;
    return *object != NULL ? ZARR_OK : ZARR_ERR_MEMORY;
}

ZARRI_PRIVATE uint64_t zarri_basis_of(const zarri_reader *reader) {
    if (!reader->found) return 1;
    return zarri_hash(reader->value.size, reader->value.version, reader->value.version_size) | 2;
}

ZARRI_PRIVATE zarr_status zarri_expect_basis(zarri_call *call, uint64_t basis, const zarri_reader *stored) {
    if (basis == 0 || basis == zarri_basis_of(stored)) return ZARR_OK;
    return ZARRI_FAIL(call, ZARR_ERR_CONFLICT, "someone else wrote this key while it was staged");
}

ZARRI_PRIVATE void zarri_open_staged(zarr_stage *stage, const zarri_worker *worker, zarri_staged_object *object) {
    object->batch = (uint32_t)(worker - worker->job->workers);
    object->is_open = true;
    zarri_sink_stage(&object->sink, &stage->batches[object->batch], object->key);
}

ZARRI_PRIVATE void zarri_drop_staged(zarri_call *call, zarri_staged_object *object) {
    if (object->is_open) zarri_sink_close(call, &object->sink, ZARR_ERR_CANCELLED, true, NULL);
    object->is_open = false;
}

ZARRI_PRIVATE void zarri_free_object_rows(zarri_call *call, zarri_staged_array *staged, uint64_t length) {
    for (zarri_object_row **link = &staged->rows, *row; (row = *link) != NULL;) {
        if (zarri_multiply(row->cell + 1, staged->array->meta.top.shape[staged->axis]) > length) {
            link = &row->next;
            continue;
        }
        for (size_t i = 0; i < staged->row_objects; i++) {
            if (zarri_objects_of(row)[i] != NULL) zarri_drop_staged(call, zarri_objects_of(row)[i]);
            zarri_release(call->allocator, zarri_objects_of(row)[i]);
        }
        *link = row->next;
        zarri_release(call->allocator, row);
    }
    staged->has_early = staged->rows != NULL;
}

#endif
