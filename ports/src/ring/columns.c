/* A batch as Blosc frames, one for each variable. The work memory holds the frames, then the columns, then Blosc's. */
#include "ring.h"

ZARRI_RING_PRIVATE void zarri_ring_rows_of_columns(const zarr_dataset_desc *desc, const uint8_t *columns,
                                                   uint32_t total, uint32_t first, uint32_t count, uint8_t *rows) {
    for (size_t i = 0; i < desc->variable_count; i++) {
        const zarr_variable *variable = &desc->variables[i];
        const size_t size = zarri_ring_size_of(variable), width = zarri_ring_width(variable);
        for (size_t row = 0; row < count; row++)
            zarri_ring_order(rows + row * desc->row_size + variable->offset, columns + (first + row) * size, size,
                             width);
        columns += total * size;
    }
}

#if ZARRI_RING_BLOSC
enum { ZARRI_RING_BLOCK_SIZE = 1024, ZARRI_RING_FRAME_SIZE_OFFSET = 12 };

static zarr_blosc_options zarri_ring_blosc_options(uint32_t shuffle, uint32_t width) {
    zarr_blosc_options options = ZARR_ZERO_INIT;
    options.level = 9;
    options.shuffle = shuffle;
    options.value_size = width;
    options.block_size = ZARRI_RING_BLOCK_SIZE;
    return options;
}

ZARR_API size_t zarr_ring_work_size(size_t batch_size) {
    batch_size = ZARRI_RING_MIN(batch_size, (size_t)ZARR_RING_MAX_SECTOR);
#ifdef ZARR_TINY /* A bound for the built-in coder, which the tests hold to. Asking Blosc would take more code. */
    return 2 * batch_size + 4 * ZARRI_RING_MIN(batch_size, (size_t)ZARRI_RING_BLOCK_SIZE) + 1536;
#else
    const zarr_blosc_options options = zarri_ring_blosc_options(ZARR_SHUFFLE_BITS, 1);
    return 2 * batch_size + (size_t)zarr_blosc_memory(batch_size, ZARR_TO_WRITE, &options);
#endif
}

/* Tries both shuffles, since which is better depends on the signal. Returns the frame's size, or 0 if none fits. */
static size_t zarri_ring_compress_column(uint8_t *out, size_t capacity, const uint8_t *column, size_t size,
                                         uint32_t width, uint8_t *workspace, size_t workspace_size) {
    size_t best = 0;
    for (uint32_t shuffle = ZARR_SHUFFLE_BYTES; shuffle <= ZARR_SHUFFLE_BITS; shuffle += ZARR_SHUFFLE_BITS) {
        const zarr_blosc_options options = zarri_ring_blosc_options(shuffle, width);
        const size_t room = best > 0 ? ZARRI_RING_MIN(best - 1, capacity - best) : capacity;
        size_t made = 0;
        if (zarr_blosc_compress(out + best, room, &made, column, size, &options, workspace, workspace_size, NULL) !=
            ZARR_OK)
            continue;
        memmove(out, out + best, made);
        best = made;
    }
    return best;
}

ZARRI_RING_PRIVATE uint32_t zarri_ring_compress(zarr_ring *ring, const void *rows, uint32_t count) {
    const zarr_dataset_desc *desc = ring->desc;
    const size_t rows_size = count * ring->head.row_size;
    uint8_t *frames = (uint8_t *)ring->options.work, *column = frames + rows_size, *workspace = column + rows_size;
    size_t used = 0;
    ring->decoded_offset = 0;
    for (size_t i = 0; i < desc->variable_count; i++) {
        const zarr_variable *variable = &desc->variables[i];
        const uint8_t *value = (const uint8_t *)rows + variable->offset;
        const uint32_t value_size = zarri_ring_size_of(variable), width = zarri_ring_width(variable);
        for (size_t row = 0; row < count; row++)
            zarri_ring_order(column + row * value_size, value + row * desc->row_size, value_size, width);
        const size_t made = zarri_ring_compress_column(frames + used, rows_size - 1 - used, column, count * value_size,
                                                       width, workspace, ring->options.work_size - 2 * rows_size);
        if (made == 0) return 0;
        used += made;
    }
    return (uint32_t)used;
}

ZARRI_RING_PRIVATE bool zarri_ring_decompress(const zarr_dataset_desc *desc, const uint8_t *frames, size_t size,
                                              uint32_t count, uint8_t *work, size_t work_size) {
    for (size_t i = 0; i < desc->variable_count; i++) {
        const size_t wanted = count * zarri_ring_size_of(&desc->variables[i]);
        const size_t length =
            size >= ZARR_BLOSC_OVERHEAD ? (size_t)zarri_ring_load(frames + ZARRI_RING_FRAME_SIZE_OFFSET, 4) : SIZE_MAX;
        size_t made = 0;
        if (length > size ||
            zarr_blosc_decompress(work, wanted, &made, frames, length, work + wanted, work_size - wanted, NULL) !=
                ZARR_OK ||
            made != wanted)
            return false;
        frames += length;
        size -= length;
        work += wanted;
        work_size -= wanted;
    }
    return true;
}

#else
ZARR_API size_t zarr_ring_work_size(size_t batch_size) {
    (void)batch_size;
    return 0;
}

ZARRI_RING_PRIVATE uint32_t zarri_ring_compress(zarr_ring *ring, const void *rows, uint32_t count) {
    (void)ring, (void)rows, (void)count;
    return 0;
}

ZARRI_RING_PRIVATE bool zarri_ring_decompress(const zarr_dataset_desc *desc, const uint8_t *frames, size_t size,
                                              uint32_t count, uint8_t *work, size_t work_size) {
    (void)desc, (void)frames, (void)size, (void)count, (void)work, (void)work_size;
    return false;
}
#endif
