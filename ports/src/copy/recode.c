/* Copies an array into another layout. Each block is encoded into the draft, and moved from there. */
#include "copier.h"

typedef struct zarri_copier_recoder {
    zarri_copier *copier;
    const zarri_copier_node *node;
    uint64_t index; /* In the plan. */
    zarr_array *drafted;
    zarr_array_info info;
    uint64_t lengths[ZARR_MAX_RANK];         /* A box's. */
    zarri_copier_intermediate *intermediate; /* NULL: boxes are read from the source. */
    bool has_block;
    uint64_t cell[ZARR_MAX_RANK]; /* Where the block in the draft starts. */
    void *buffer;
    size_t capacity;
} zarri_copier_recoder;

static zarr_status zarri_copier_encode_items(const zarri_copier_recoder *recoder, const zarr_region *box) {
    zarri_copier *copier = recoder->copier;
    const zarr_region region = zarri_copier_in_source(recoder->node, box);
    zarr_items items;
    ZARRI_COPIER_TRY(
        zarri_copier_from_source(copier, zarr_read_items(recoder->node->array, &region, &items, NULL, copier->error)));
    const zarr_status status = zarr_write_items(recoder->drafted, box, &items, NULL, copier->error);
    zarr_items_free(recoder->node->array, &items);
    return status;
}

static zarr_status zarri_copier_fetch_values(const zarri_copier_recoder *recoder, const zarr_region *box, size_t size) {
    zarri_copier *copier = recoder->copier;
    const zarr_copy_reader *reader = copier->reader;
    if (recoder->intermediate != NULL)
        return zarri_copier_read_intermediate(recoder->intermediate, box, recoder->buffer, size);
    if (reader == NULL) return zarri_copier_read_box(copier, recoder->node, box, recoder->buffer, size);
    return zarri_copier_from_source(copier, reader->read(reader->context, box, recoder->buffer, size, copier->error));
}

static zarr_status zarri_copier_encode_values(zarri_copier_recoder *recoder, const zarr_region *box) {
    zarri_copier *copier = recoder->copier;
    const zarr_copy_reader *reader = copier->reader;
    const uint64_t factors[] = {zarr_region_values(recoder->drafted, box), recoder->info.value_size};
    const uint64_t needed = zarri_copier_product(factors, 2);
    uint64_t strides[ZARR_MAX_RANK];
    zarr_options options = ZARR_ZERO_INIT;
    if (needed > recoder->capacity) {
        zarri_copier_release(copier, recoder->buffer);
        recoder->buffer = zarri_copier_allocate(copier, needed);
        recoder->capacity = (size_t)needed;
        ZARRI_COPIER_TRY(zarri_copier_check_memory(copier));
    }
    const size_t size = (size_t)needed;
    ZARRI_COPIER_TRY(zarri_copier_fetch_values(recoder, box, size));
    for (uint32_t axis = 0; axis < recoder->info.rank; axis++)
        strides[axis] = axis == 0 ? recoder->info.value_size : strides[axis - 1] * box->count[axis - 1];
    if (reader != NULL && reader->order_f) options.strides = strides;
    return zarr_write(recoder->drafted, box, recoder->buffer, size, &options, copier->error);
}

static zarr_status zarri_copier_send_object(void *context, const char *within) {
    const zarri_copier_recoder *recoder = (const zarri_copier_recoder *)context;
    zarri_copier *copier = recoder->copier;
    if (zarri_copier_is_metadata(within)) return ZARR_OK;
    char *name = zarri_copier_new_key(copier, recoder->node->name, within);
    const zarr_status status = name != NULL ? zarri_copier_move(copier, copier->draft, name, ZARRI_COPIER_IS_OBJECT)
                                            : zarri_copier_check_memory(copier);
    zarri_copier_release(copier, name);
    return status;
}

static zarr_status zarri_copier_send_block(zarri_copier_recoder *recoder) {
    zarri_copier *copier = recoder->copier;
    return zarri_copier_flush(copier, zarri_copier_each_key(copier, copier->draft, recoder->node->name, 0,
                                                            zarri_copier_send_object, recoder));
}

static zarr_status zarri_copier_note_checkpoint(const zarri_copier_recoder *recoder, const uint64_t *cell) {
    zarri_copier_marker *marker = &recoder->copier->marker;
    marker->finished = recoder->index;
    marker->rank = recoder->info.rank;
    memcpy(marker->cell, cell, sizeof marker->cell);
    marker->written = recoder->copier->written;
    return zarri_copier_store_marker(recoder->copier);
}

static zarr_status zarri_copier_recode_box(void *context, const uint64_t *block, const zarr_region *box, uint64_t done,
                                           uint64_t total) {
    zarri_copier_recoder *recoder = (zarri_copier_recoder *)context;
    zarri_copier *copier = recoder->copier;
    uint64_t cell[ZARR_MAX_RANK] = {0};
    for (uint32_t axis = 0; axis < recoder->info.rank; axis++)
        cell[axis] = block[axis] / recoder->node->grid.lengths[axis];
    if (copier->marker.finished == recoder->index && zarri_copier_is_before_checkpoint(&copier->marker, cell))
        return ZARR_OK;
    if (recoder->has_block && memcmp(cell, recoder->cell, sizeof cell) != 0) {
        ZARRI_COPIER_TRY(zarri_copier_send_block(recoder));
        ZARRI_COPIER_TRY(zarri_copier_note_checkpoint(recoder, cell));
    }
    recoder->has_block = true;
    memcpy(recoder->cell, cell, sizeof cell);
    if (recoder->intermediate != NULL) done += (total - done) / 2; /* The first pass was the first half. */
    ZARRI_COPIER_TRY(zarri_copier_report_progress(copier, recoder->node, done, total));
    return recoder->info.value_size > 0 ? zarri_copier_encode_values(recoder, box)
                                        : zarri_copier_encode_items(recoder, box);
}

ZARRI_COPIER_PRIVATE zarr_status zarri_copier_recode_array(zarri_copier *copier, const zarri_copier_node *node,
                                                           uint64_t index) {
    zarri_copier_recoder recoder = ZARR_ZERO_INIT;
    recoder.copier = copier;
    recoder.node = node;
    recoder.index = index;
    ZARRI_COPIER_TRY(zarr_array_open(&recoder.drafted, copier->draft, node->name, NULL, copier->error));
    zarr_array_get_info(recoder.drafted, &recoder.info);
    zarr_status status = zarri_copier_choose_box(copier, node, &recoder.info, recoder.lengths);
    if (status == ZARR_OK && node->array != NULL && recoder.info.value_size > 0)
        status = zarri_copier_open_intermediate(copier, node, recoder.lengths, &recoder.intermediate);
    if (status == ZARR_OK)
        status = zarri_copier_each_box(copier, node, node->block, recoder.lengths, zarri_copier_recode_box, &recoder);
    zarri_copier_close_intermediate(recoder.intermediate);
    zarri_copier_release(copier, recoder.buffer);
    if (status == ZARR_OK) status = zarri_copier_send_block(&recoder);
    zarr_array_close(recoder.drafted);
    return status;
}
