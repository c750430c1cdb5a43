/* Shuffles and unshuffles Blosc's blocks, straight between their planes and the user's buffer where it can. */
#include "blosc.h"

enum { ZARRI_MIN_STREAM = 128, ZARRI_TILE_BYTES = ZARRI_FOR_SPEED ? 8192 : 128 };

ZARRI_PRIVATE bool zarri_blosc_can_split(size_t block_size, size_t width) {
    return width <= ZARRI_MAX_STREAMS && block_size / width >= ZARRI_MIN_STREAM;
}

/* A multiple of 8, so that a tile starts at a whole byte of shuffled bits. */
static size_t zarri_tile_values(size_t block_size, size_t width) {
    return (ZARRI_MIN(block_size, ZARRI_TILE_BYTES) + 8 * width - 1) / (8 * width) * 8;
}

ZARRI_PRIVATE uint64_t zarri_frame_memory(size_t block_size, size_t width) {
    return 2 * width * (sizeof(uint8_t *) + 8) + 2 * ZARRI_MIN(block_size, ZARRI_TILE_BYTES) + (uint64_t)block_size;
}

ZARRI_ONE_COPY ZARRI_PRIVATE size_t zarri_blosc_largest_block(const zarr_store *store, size_t size) {
    return store->options.max_block_bytes != 0 ? ZARRI_MIN(store->options.max_block_bytes, size) : size;
}

#if ZARRI_FOR_SPEED
/* Vector kernels are slow on short runs, and only a plain copy can write past the caches. */
static bool zarri_tiles_are_quicker(const zarri_kernels *kernels, const zarri_walk *walk, size_t width) {
    const bool dense_rows =
        ZARRI_SHORTCUTS && walk->depth > 0 && walk->loops->pitch <= 4 * walk->run && walk->loops->count >= 64;
    const bool too_fine = walk->run < 16 * width && (dense_rows || walk->selected > (walk->end - walk->first) / 8);
    return (too_fine && kernels->id != ZARR_KERNELS_SCALAR) || walk->streaming;
}

/* Whether values can go between the planes and the user's buffer without a tile. */
static bool zarri_goes_straight(const zarri_work *work, const zarri_frame *frame, const zarri_walk *walk) {
    const size_t width = frame->width;
    if (walk->unit % width != 0 || zarri_tiles_are_quicker(&work->call.store->kernels, walk, width)) return false;
    return frame->block_size % width == 0 || frame->block_size == frame->size;
}

#define zarri_uses_value_tile(frame) ((frame)->value_tile != NULL)
#else
/* Tiles serve every case, with less code. */
#define zarri_goes_straight(work, frame, walk) false
#define zarri_uses_value_tile(frame) true
#endif

ZARRI_PRIVATE zarr_status zarri_frame_prepare(zarri_work *work, zarri_frame *frame, const zarri_walk *walk) {
    const size_t width = frame->width;
    const bool straight = walk == NULL || zarri_goes_straight(work, frame, walk);
    const zarr_store *store = work->call.store;
    frame->room =
        store->options.max_block_bytes != 0 ? zarri_blosc_largest_block(store, frame->size) : frame->block_size;
    ZARRI_TRY(zarri_buffer_reset(&work->call, &work->block, 2 * width * sizeof(uint8_t *) + frame->room));
    frame->planes = (uint8_t **)(void *)work->block.data;
    frame->tile_planes = frame->planes + width;
    frame->block = (uint8_t *)(frame->tile_planes + width);
    frame->tile_values = zarri_tile_values(frame->block_size, width);
    frame->bit_tile = frame->value_tile = NULL;
    if (straight && (frame->flags & ZARRI_BLOSC_BIT_SHUFFLE) == 0) return ZARR_OK;
    ZARRI_TRY(zarri_buffer_reset(&work->call, &work->tiles, 2 * width * zarri_tile_values(frame->room, width)));
    frame->bit_tile = work->tiles.data;
    if (!straight) frame->value_tile = frame->bit_tile + frame->tile_values * width;
    return ZARR_OK;
}

ZARRI_PRIVATE void zarri_frame_seek(zarri_frame *frame, size_t block) {
    frame->base = block * frame->block_size;
    frame->length = ZARRI_MIN(frame->block_size, frame->size - frame->base);
    const size_t values = frame->length / frame->width;
    const bool bit_shuffled = (frame->flags & ZARRI_BLOSC_BIT_SHUFFLE) != 0 && values % 8 == 0;
    frame->shuffled = bit_shuffled || ((frame->flags & ZARRI_BLOSC_BYTE_SHUFFLE) != 0 && frame->width > 1) ? values : 0;
    const bool split = (frame->flags & ZARRI_BLOSC_UNSPLIT) == 0 && frame->length == frame->block_size &&
                       zarri_blosc_can_split(frame->length, frame->width);
    frame->streams = split ? frame->width : 1;
    for (size_t b = 0; b < frame->width; b++) frame->planes[b] = frame->block + b * values;
}

static void zarri_exchange_plain(zarri_walk *walk, uint8_t *window, size_t base, size_t size, bool from_user) {
#ifndef ZARR_NO_WRITE
    if (from_user) zarri_walk_from_user(walk, window, base, size);
#endif
    if (!from_user) zarri_walk_to_user(walk, window, base, size);
}

ZARRI_PRIVATE void zarri_exchange_values(const zarri_kernels *kernels, const zarri_frame *frame, zarri_walk *walk,
                                         size_t base, size_t size, bool from_user) {
    const zarri_shuffle_kernel kernel = from_user ? kernels->shuffle : kernels->unshuffle;
    zarri_rows rows = {frame->value_tile, 0, 0, 0, size, 1};
    if (frame->width == 1) {
        zarri_exchange_plain(walk, frame->tile_planes[0], base, size, from_user);
    } else if (zarri_uses_value_tile(frame)) {
        if (!from_user) kernel(&rows, frame->tile_planes, frame->width);
        zarri_exchange_plain(walk, frame->value_tile, base, size, from_user);
        if (from_user) kernel(&rows, frame->tile_planes, frame->width);
    } else {
        while (zarri_walk_next(walk, base + size, &rows)) {
            rows.offset -= base;
            kernel(&rows, frame->tile_planes, frame->width);
        }
    }
}

static void zarri_exchange_bits(zarri_bit_kernel kernel, const zarri_frame *frame, size_t first, size_t count) {
    for (size_t b = 0; b < frame->width; b++)
        kernel(frame->tile_planes[b], frame->planes[b] + first / 8, frame->shuffled / 8, count / 8);
}

ZARRI_PRIVATE void zarri_frame_exchange(const zarri_kernels *kernels, const zarri_frame *frame, zarri_walk *walk,
                                        bool from_user) {
    const size_t width = frame->width;
    const bool bits = (frame->flags & ZARRI_BLOSC_BIT_SHUFFLE) != 0;
    while (walk->offset < frame->base + frame->shuffled * width) {
        const size_t first = (walk->offset - frame->base) / width / 8 * 8, left = frame->shuffled - first;
        const size_t count = bits || zarri_uses_value_tile(frame) ? ZARRI_MIN(left, frame->tile_values) : left;
        for (size_t b = 0; b < width; b++)
            frame->tile_planes[b] =
                bits ? frame->bit_tile + b * frame->tile_values : frame->planes[b ^ zarri_walk_flip(walk)] + first;
        if (bits && !from_user) zarri_exchange_bits(kernels->unpack_bits, frame, first, count);
        zarri_exchange_values(kernels, frame, walk, frame->base + first * width, count * width, from_user);
        if (bits && from_user) zarri_exchange_bits(kernels->pack_bits, frame, first, count);
    }
    zarri_exchange_plain(walk, frame->block, frame->base, frame->length, from_user);
}

ZARRI_PRIVATE void zarri_frame_shuffle(const zarri_kernels *kernels, const zarri_frame *frame, const uint8_t *chunk) {
    const size_t width = frame->width, shuffled_bytes = frame->shuffled * width;
    const bool bits = (frame->flags & ZARRI_BLOSC_BIT_SHUFFLE) != 0;
    const uint8_t *values = chunk + frame->base;
    for (size_t first = 0, count; first < frame->shuffled; first += count) {
        count = bits ? ZARRI_MIN(frame->shuffled - first, frame->tile_values) : frame->shuffled;
        const zarri_rows rows = {zarri_unconst(values + first * width), 0, 0, 0, count * width, 1};
        for (size_t b = 0; bits && b < width; b++) frame->tile_planes[b] = frame->bit_tile + b * frame->tile_values;
        kernels->shuffle(&rows, bits ? frame->tile_planes : frame->planes, width);
        if (bits) zarri_exchange_bits(kernels->pack_bits, frame, first, count);
    }
    memcpy(frame->block + shuffled_bytes, values + shuffled_bytes, frame->length - shuffled_bytes);
}
