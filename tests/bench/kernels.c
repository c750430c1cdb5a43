/* Holds the library, so that its private shuffles and LZ4 decoder can be timed alone, beside c-blosc's. */
#define ZARR_IMPLEMENTATION
#include "zarr.h"

#include "bench.h"

/* Only c-blosc's static library offers these. They choose their instruction set at run time. */
void blosc_internal_shuffle(size_t width, size_t size, const uint8_t *in, const uint8_t *out);
void blosc_internal_unshuffle(size_t width, size_t size, const uint8_t *in, const uint8_t *out);
int blosc_internal_bitshuffle(size_t width, size_t size, const uint8_t *in, const uint8_t *out, const uint8_t *spare);
int blosc_internal_bitunshuffle(size_t width, size_t size, const uint8_t *in, const uint8_t *out, const uint8_t *spare);

typedef int32_t (*blosc2_kernel)(int32_t width, int32_t size, const void *in, void *out);

/* Goes through the same tiles and dispatch as a block of a real chunk. */
void bench_shuffle_ours(const bench_block *block, size_t repeats) {
    zarr_store *store;
    zarri_work work = ZARR_ZERO_INIT;
    zarri_walk walk;
    zarri_frame frame = {.size = block->size, .block_size = block->size, .width = block->width};
    frame.flags = block->bits ? ZARRI_BLOSC_BIT_SHUFFLE : ZARRI_BLOSC_BYTE_SHUFFLE;
    bench_require(zarr_store_open_memory(&store, NULL, NULL) == ZARR_OK, "no store");
    work.call.store = store;
    work.call.allocator = &store->allocator;
    zarri_walk_begin(&walk, block->undo ? block->out : block->in, block->size, NULL);
    bench_require(zarri_frame_prepare(&work, &frame, &walk) == ZARR_OK, "out of memory");
    frame.block = block->undo ? block->in : block->out;
    for (size_t i = 0; i < repeats; i++) {
        zarri_walk_rewind(&walk);
        zarri_frame_seek(&frame, 0);
        zarri_frame_exchange(&store->kernels, &frame, &walk, !block->undo);
    }
    zarri_release(work.call.allocator, work.block.data);
    zarr_store_close(store, NULL);
}

void bench_shuffle_blosc(const bench_block *block, size_t repeats) {
    uint8_t *spare = malloc(block->size);
    bench_require(spare != NULL, "out of memory");
    for (size_t i = 0; i < repeats; i++) {
        if (block->bits)
            (block->undo ? blosc_internal_bitunshuffle : blosc_internal_bitshuffle)(block->width, block->size,
                                                                                    block->in, block->out, spare);
        else
            (block->undo ? blosc_internal_unshuffle : blosc_internal_shuffle)(block->width, block->size, block->in,
                                                                              block->out);
    }
    free(spare);
}

void bench_shuffle_blosc2(const bench_block *block, size_t repeats, blosc2_kernel kernel) {
    for (size_t i = 0; i < repeats; i++) kernel((int32_t)block->width, (int32_t)block->size, block->in, block->out);
}

/* Each stream lands `pitch` bytes after the one before: 0 keeps the output in the cache, as a read does. */
void bench_lz4_decode(const uint8_t *in, const uint64_t *offsets, size_t count, uint8_t *out, size_t size,
                      size_t pitch) {
    zarri_work work = ZARR_ZERO_INIT;
    bench_require(zarr_store_open_memory(&work.call.store, NULL, NULL) == ZARR_OK, "no store");
    for (size_t i = 0; i < count; i++) {
        zarri_transfer stream = {.in = {in + offsets[i], offsets[i + 1] - offsets[i]},
                                 .out = out + i * pitch,
                                 .capacity = size,
                                 .wanted = size};
        bench_require(zarri_lz4_decompress(&work, &stream), "an LZ4 stream decodes to the wrong size");
    }
    zarr_store_close(work.call.store, NULL);
}
