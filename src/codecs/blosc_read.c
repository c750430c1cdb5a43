/* Decodes Blosc frames, fetching only the blocks that a selection touches. */
#include "blosc.h"

/* The start of a frame: its header and the first blocks' offsets. */
enum { ZARRI_BLOSC_HEAD = ZARRI_REMOTE ? 1024 : 32 };

/* As c-blosc does, it ignores what follows the frame. Old versions of z5py left 16 more bytes. */
ZARRI_PRIVATE zarr_status zarri_blosc_check_header(zarri_call *call, const uint8_t *header, uint64_t stored,
                                                   zarri_frame *frame) {
    if (stored < ZARRI_BLOSC_HEADER || zarri_load32(header + 12) > stored) return zarri_blosc_damaged(call, "length");
    frame->encoded_size = zarri_load32(header + 12);
    frame->flags = header[2];
    frame->width = header[3];
    frame->size = zarri_load32(header + 4);
    frame->block_size = zarri_load32(header + 8);
    if (header[0] == 0 || header[0] > ZARRI_BLOSC_VERSION || (frame->flags & ZARRI_BLOSC_RESERVED) != 0 ||
        frame->width == 0 || frame->encoded_size < ZARRI_BLOSC_HEADER)
        return zarri_blosc_damaged(call, "header");
    if ((frame->flags & ZARRI_BLOSC_BYTE_SHUFFLE) != 0 && frame->width > 1)
        frame->flags &= ~(unsigned)ZARRI_BLOSC_BIT_SHUFFLE;
    if (frame->size == 0 || (frame->flags & ZARRI_BLOSC_PLAIN_COPY) != 0)
        return frame->encoded_size - ZARRI_BLOSC_HEADER == frame->size ? ZARR_OK : zarri_blosc_damaged(call, "length");
    if (frame->block_size == 0 || frame->size > ZARRI_BLOSC_MAX_SIZE ||
        (frame->size - 1) / frame->block_size >= (frame->encoded_size - ZARRI_BLOSC_HEADER) / 8)
        return zarri_blosc_damaged(call, "header");
    if (frame->block_size > frame->size) { /* Then the one block is a short last one. */
        frame->block_size = frame->size;
        frame->flags |= ZARRI_BLOSC_UNSPLIT;
    }
    const size_t limit = call->store->options.max_block_bytes;
    if (limit != 0 && frame->block_size > limit)
        return ZARRI_FAIL(call, ZARR_ERR_LIMIT, "blosc blocks of %zu bytes exceed max_block_bytes, %zu",
                          frame->block_size, limit);
    return zarri_blosc_check_compressor(call, frame->flags >> ZARRI_BLOSC_COMPRESSOR_SHIFT);
}

#if defined(ZARR_USE_ZSTD) || defined(ZARR_USE_ZLIB)
static zarr_status zarri_blosc_through_library(zarri_work *work, zarri_coder decode, zarri_transfer *stream) {
    const zarr_status status = decode(work, NULL, stream);
    if (status != ZARR_OK && status != ZARR_ERR_BUFFER) return status;
    return status == ZARR_OK && stream->size >= stream->wanted ? ZARR_OK : zarri_blosc_damaged(&work->call, "block");
}
#endif

#if ZARRI_MORE_CODECS
static bool zarri_blosc_decompress_rare(unsigned compressor, const zarri_transfer *stream) {
    return compressor == ZARRI_BLOSC_SNAPPY ? zarri_snappy_decompress(stream) : zarri_blosclz_decompress(stream);
}
#else
#define zarri_blosc_decompress_rare(compressor, stream) zarri_blosclz_decompress(stream)
#endif

static zarr_status zarri_blosc_decompress(zarri_work *work, const zarri_frame *frame, zarri_transfer *stream) {
    bool sound;
    const unsigned compressor = frame->flags >> ZARRI_BLOSC_COMPRESSOR_SHIFT;
    switch (compressor) {
#ifdef ZARR_USE_ZSTD
    case ZARRI_BLOSC_ZSTD: return zarri_blosc_through_library(work, zarri_zstd_decode, stream);
#endif
#ifdef ZARR_USE_ZLIB
    case ZARRI_BLOSC_ZLIB: return zarri_blosc_through_library(work, zarri_zlib_decode, stream);
#endif
    case ZARRI_BLOSC_LZ4: sound = zarri_own_lz4_decompress(work, stream); break;
    default: sound = zarri_blosc_decompress_rare(compressor, stream);
    }
    return sound ? ZARR_OK : zarri_blosc_damaged(&work->call, "block");
}

#if ZARRI_FOR_SPEED
/* Then a stream that was not compressed needs no copy. */
static bool zarri_streams_are_planes(const zarri_frame *frame) {
    return frame->streams == frame->width && frame->shuffled > 0;
}

/* How much of each stream's `length` bytes the walk needs. */
static size_t zarri_wanted_of_stream(const zarri_frame *frame, const zarri_walk *walk, size_t length) {
    const size_t wanted = ZARRI_MIN(frame->length, walk->end - frame->base);
    if (zarri_streams_are_planes(frame) && (frame->flags & ZARRI_BLOSC_BIT_SHUFFLE) == 0)
        return (wanted + frame->width - 1) / frame->width;
    return frame->shuffled > 0 || frame->streams > 1 ? length : wanted;
}
#else
#define zarri_streams_are_planes(frame) false
#define zarri_wanted_of_stream(frame, walk, length) (length)
#endif

/* Decodes as much of the block at hand as `walk` needs. */
static zarr_status zarri_blosc_decode_block(zarri_work *work, const zarri_frame *frame, zarri_bytes in,
                                            const zarri_walk *walk) {
    zarri_lookahead ahead;
    zarri_transfer stream;
    const size_t length = frame->length / frame->streams;
    if (length * frame->streams != frame->length) return zarri_blosc_damaged(&work->call, "header");
    stream.ahead = zarri_lookahead_begin(&ahead, walk, frame->base + frame->length, frame->streams);
    stream.wanted = zarri_wanted_of_stream(frame, walk, length);
    for (size_t i = 0; i < frame->streams; i++) {
        if (!zarri_blosc_next_stream(frame, i, &in, &stream)) return zarri_blosc_damaged(&work->call, "block");
        if (stream.in.size != length) ZARRI_TRY(zarri_blosc_decompress(work, frame, &stream));
        else if (zarri_streams_are_planes(frame)) frame->planes[i] = zarri_unconst(stream.in.data);
        else memcpy(stream.out, stream.in.data, length);
    }
    return ZARR_OK;
}

#if ZARRI_FOR_SPEED
/* In quarters of `most`, or on a heap the stage would be made anew for each block that is larger than the last. */
static zarr_status zarri_blosc_make_room(zarri_work *work, size_t size, size_t most) {
    const size_t quarter = most / 4 + 1, rounded = ZARRI_MIN((size / quarter + 1) * quarter, most);
    return zarri_buffer_reset(&work->call, work->stages, ZARRI_MAX(rounded, size));
}
#else
#define zarri_blosc_make_room(work, size, most) ZARR_OK
#endif

#if ZARRI_REMOTE
/* The largest frame that is worth fetching whole, for some selection. */
static size_t zarri_blosc_most_at_once(const zarr_driver *driver, size_t chunk_size) {
    return (size_t)ZARRI_MIN(zarri_encoded_room(chunk_size), ZARRI_MAX(driver->request_bytes, driver->gap_bytes));
}

/* Where one request costs less than several, fetches the whole frame and makes `*source` stand for that copy. */
static zarr_status zarri_blosc_fetch_whole(zarri_work *work, const zarri_source **source, size_t size,
                                           const zarri_walk *walk, zarri_source *copy) {
    zarri_call *call = &work->call;
    const zarr_driver *driver = &call->store->driver;
    const size_t at_once = walk->end - walk->first > size / 2 ? driver->request_bytes : driver->gap_bytes;
    const uint64_t stored = (*source)->size;
    zarri_bytes whole;
    if ((*source)->bytes != NULL || (stored > at_once && !zarri_is_remote(call->store))) return ZARR_OK;
    const size_t most = zarri_blosc_most_at_once(driver, size);
    ZARRI_TRY(zarri_buffer_presize(call, work->stages, most));
    ZARRI_TRY(zarri_blosc_make_room(work, (size_t)stored, ZARRI_MIN(size, most)));
    ZARRI_TRY(zarri_source_view(call, *source, 0, stored, &work->stages[0], &whole));
    zarri_source_over(copy, whole);
    *source = copy;
    return ZARR_OK;
}
#else
#define zarri_blosc_most_at_once(driver, chunk_size) 0
#define zarri_blosc_fetch_whole(work, source, size, walk, copy) ZARR_OK
#endif

/* The stage holds a block, a whole small frame, or a window on a chunk that was left uncompressed. */
ZARRI_PRIVATE uint64_t zarri_blosc_stage_memory(const zarr_store *store, size_t chunk_size, bool writing) {
    const zarr_driver *driver = &store->driver;
    const uint64_t block = zarri_encoded_room(zarri_blosc_largest_block(store, chunk_size));
    const size_t at_once = zarri_blosc_most_at_once(driver, chunk_size);
    uint64_t total = (block + ZARRI_ALLOCATION_OVERHEAD) * zarri_blosc_block_sizes(store);
    if (at_once != 0 && at_once != block) total += at_once + ZARRI_ALLOCATION_OVERHEAD;
    /* A write first reads what it must keep, in a pass of its own that takes whole chunks. */
    const uint64_t whole = zarri_encoded_room(chunk_size) + ZARRI_ALLOCATION_OVERHEAD;
    if (writing) return ZARRI_MAX(total, whole);
    return total +
           (driver->gap_bytes > 0 ? ZARRI_MIN(chunk_size, driver->request_bytes) + ZARRI_ALLOCATION_OVERHEAD : 0);
}

/* Blocks may lie in any order, so the next one's offset bounds this one only if it is larger. */
static zarr_status zarri_blosc_fetch_block(zarri_work *work, const zarri_frame *frame, const zarri_source *source,
                                           const uint8_t *head, zarri_bytes *encoded) {
    const size_t entry = ZARRI_BLOSC_HEADER + 4 * (frame->base / frame->block_size);
    const bool last = frame->base + frame->length == frame->size;
    uint8_t offsets[8];
    if (entry + sizeof offsets <= ZARRI_BLOSC_HEAD) memcpy(offsets, head + entry, sizeof offsets);
    else ZARRI_TRY(zarri_source_read(&work->call, source, entry, sizeof offsets, offsets));
    const size_t start = zarri_load32(offsets), next = zarri_load32(offsets + 4);
    if (start <= entry || start >= frame->encoded_size) return zarri_blosc_damaged(&work->call, "block offset");
    size_t size = frame->encoded_size - start;
    if (!last && next > start) size = ZARRI_MIN(size, next - start);
    if (source->bytes == NULL) {
        const size_t most = (size_t)zarri_encoded_room(frame->room);
        size = ZARRI_MIN(size, most);
        ZARRI_TRY(zarri_buffer_presize(&work->call, &work->stages[0], most));
        ZARRI_TRY(zarri_blosc_make_room(work, size, most));
    }
    return zarri_source_view(&work->call, source, start, size, &work->stages[0], encoded);
}

static zarr_status zarri_blosc_read_blocks(zarri_work *work, zarri_frame *frame, const zarri_source *source,
                                           const uint8_t *head, zarri_walk *walk) {
    zarri_lookahead room, *ahead = zarri_lookahead_begin(&room, walk, walk->end, 1);
    ZARRI_TRY(zarri_frame_prepare(work, frame, walk));
    while (walk->offset != ZARRI_WALK_DONE) {
        zarri_bytes encoded;
        zarri_frame_seek(frame, walk->offset / frame->block_size);
        ZARRI_TRY(zarri_blosc_fetch_block(work, frame, source, head, &encoded));
        if (zarri_blosc_can_interleave(frame)) {
            ZARRI_TRY(zarri_blosc_read_interleaved(work, frame, encoded, walk, ahead));
            continue;
        }
        ZARRI_TRY(zarri_blosc_decode_block(work, frame, encoded, walk));
        zarri_frame_exchange(&work->call.store->kernels, frame, walk, false);
    }
    return ZARR_OK;
}

/* Whether all of a frame lies in planes of bytes, which can change places in groups of `flip + 1`. */
ZARRI_INLINE bool zarri_blosc_can_flip(const zarri_frame *frame, size_t flip) {
    const size_t width = frame->width;
    if ((frame->flags & (ZARRI_BLOSC_BYTE_SHUFFLE | ZARRI_BLOSC_PLAIN_COPY)) != ZARRI_BLOSC_BYTE_SHUFFLE) return false;
    return (width & flip) == 0 && frame->size % width == 0 && frame->block_size % width == 0;
}

ZARRI_PRIVATE zarr_status zarri_blosc_read(zarri_work *work, const zarri_codec *codec, const zarri_source *source,
                                           size_t size, zarri_walk *walk) {
    zarri_call *call = &work->call;
    zarri_source part;
    uint8_t head[ZARRI_BLOSC_HEAD];
    zarri_frame frame;
    (void)codec;
    ZARRI_TRY(zarri_blosc_fetch_whole(work, &source, size, walk, &part));
    ZARRI_TRY(zarri_source_read(call, source, 0, (size_t)ZARRI_MIN(source->size, sizeof head), head));
    ZARRI_TRY(zarri_blosc_check_header(call, head, source->size, &frame));
    if (frame.size != size) return zarri_wrong_size(work, frame.size, size);
    if (zarri_walk_flip(walk) != 0 && !zarri_blosc_can_flip(&frame, walk->flip)) walk->flip = 0;
    if (size > 0 && (frame.flags & ZARRI_BLOSC_PLAIN_COPY) == 0)
        return zarri_blosc_read_blocks(work, &frame, source, head, walk);
    zarri_source_slice(&part, source, ZARRI_BLOSC_HEADER, size);
    return zarri_uncompressed_read(work, &part, size, walk);
}

ZARRI_PRIVATE zarr_status zarri_blosc_decode(zarri_work *work, const zarri_codec *codec, zarri_transfer *transfer) {
    zarri_source source;
    zarri_walk walk;
    transfer->size = transfer->in.size >= ZARRI_BLOSC_HEADER ? zarri_load32(transfer->in.data + 4) : 0;
    if (transfer->size > transfer->capacity) return ZARR_ERR_BUFFER;
    zarri_source_over(&source, transfer->in);
    zarri_walk_begin(&walk, transfer->out, transfer->size, NULL);
    return zarri_blosc_read(work, codec, &source, transfer->size, &walk);
}
