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

static void zarri_ring_blosc_options(zarr_blosc_options *options, uint32_t shuffle, uint32_t width) {
    memset(options, 0, sizeof *options);
    options->level = 9;
    options->shuffle = shuffle;
    options->value_size = width;
    options->block_size = ZARRI_RING_BLOCK_SIZE;
}

ZARR_API size_t zarr_ring_work_size(size_t batch_size) {
    batch_size = ZARRI_RING_MIN(batch_size, (size_t)ZARR_RING_MAX_SECTOR);
#ifdef ZARR_TINY /* A bound for the built-in coder, which the tests hold to. Asking Blosc would take more code. */
    return 2 * batch_size + 4 * ZARRI_RING_MIN(batch_size, (size_t)ZARRI_RING_BLOCK_SIZE) + 1536;
#else
    zarr_blosc_options options;
    zarri_ring_blosc_options(&options, ZARR_SHUFFLE_BITS, 1);
    return 2 * batch_size + (size_t)zarr_blosc_memory(batch_size, ZARR_TO_WRITE, &options);
#endif
}

/* A variable's values, in the work memory. The room for frames ends where they start, and Blosc's memory follows. */
typedef struct zarri_ring_column {
    uint8_t *values;
    uint32_t size, width;
} zarri_ring_column;

/* Puts a column's frame at `out`. It tries both shuffles, since which is better depends on the signal. Returns the
 * frame's size, or 0 if none fits. */
static size_t zarri_ring_compress_column(const zarr_ring *ring, uint8_t *out, const zarri_ring_column *column) {
    uint8_t *workspace = column->values + column->size;
    const size_t workspace_size = ring->options.work_size - (size_t)(workspace - (uint8_t *)ring->options.work);
    const size_t capacity = (size_t)(column->values - out) - 1;
    size_t best = 0, room = capacity;
    zarr_blosc_options options;
    zarri_ring_blosc_options(&options, ZARR_SHUFFLE_BYTES, column->width);
    for (; options.shuffle <= ZARR_SHUFFLE_BITS; options.shuffle += ZARR_SHUFFLE_BITS) {
        size_t made;
        if (zarr_blosc_compress(out + best, room, &made, column->values, column->size, &options, workspace,
                                workspace_size, NULL) != ZARR_OK)
            continue;
        memmove(out, out + best, made);
        best = made;
        room = ZARRI_RING_MIN(best - 1, capacity - best);
    }
    return best;
}

ZARRI_RING_PRIVATE uint32_t zarri_ring_compress(zarr_ring *ring, const void *rows, uint32_t count) {
    const zarr_variable *variable = ring->desc->variables;
    uint8_t *frames = (uint8_t *)ring->options.work;
    zarri_ring_column column;
    size_t used = 0;
    column.values = frames + count * ring->head.row_size;
    ring->decoded_offset = 0;
    for (size_t left = ring->desc->variable_count; left > 0; left--, variable++) {
        const uint8_t *value = (const uint8_t *)rows + variable->offset;
        const uint32_t value_size = zarri_ring_size_of(variable);
        column.width = zarri_ring_width(variable);
        for (column.size = 0; column.size < count * value_size;
             column.size += value_size, value += ring->desc->row_size)
            zarri_ring_order(column.values + column.size, value, value_size, column.width);
        const size_t made = zarri_ring_compress_column(ring, frames + used, &column);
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
