/* Decodes Blosc frames, fetching only the blocks that a selection touches. */
#include "blosc.h"

/* The start of a frame: its header and the first blocks' offsets. */
enum { ZARRI_BLOSC_HEAD = ZARRI_FOR_SPEED ? 1024 : 32, ZARRI_ABREAST_BYTES = 4096 };

static zarr_status zarri_blosc_damaged(zarri_call *call, const char *part) {
    return ZARRI_FAIL(call, ZARR_ERR_CORRUPT, "damaged blosc data: bad %s", part);
}

static zarr_status zarri_blosc_check_header(zarri_call *call, const uint8_t *header, uint64_t stored,
                                            zarri_frame *frame) {
    if (stored < ZARRI_BLOSC_HEADER || zarri_load32(header + 12) != stored) return zarri_blosc_damaged(call, "length");
    frame->flags = header[2];
    frame->width = header[3];
    frame->size = zarri_load32(header + 4);
    frame->block_size = zarri_load32(header + 8);
    if (header[0] == 0 || header[0] > ZARRI_BLOSC_VERSION || (frame->flags & ZARRI_BLOSC_RESERVED) != 0 ||
        frame->width == 0)
        return zarri_blosc_damaged(call, "header");
    if ((frame->flags & ZARRI_BLOSC_BYTE_SHUFFLE) != 0 && frame->width > 1)
        frame->flags &= ~(unsigned)ZARRI_BLOSC_BIT_SHUFFLE;
    if (frame->size == 0 || (frame->flags & ZARRI_BLOSC_PLAIN_COPY) != 0)
        return stored - ZARRI_BLOSC_HEADER == frame->size ? ZARR_OK : zarri_blosc_damaged(call, "length");
    if (frame->block_size == 0 || frame->size > ZARRI_BLOSC_MAX_SIZE ||
        (frame->size - 1) / frame->block_size >= (stored - ZARRI_BLOSC_HEADER) / 8)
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

static zarr_status zarri_blosc_decompress(zarri_work *work, const zarri_frame *frame, zarri_transfer *stream) {
    bool sound;
    switch (frame->flags >> ZARRI_BLOSC_COMPRESSOR_SHIFT) {
#ifdef ZARR_USE_ZSTD
    case ZARRI_BLOSC_ZSTD: return zarri_blosc_through_library(work, zarri_zstd_decode, stream);
#endif
#ifdef ZARR_USE_ZLIB
    case ZARRI_BLOSC_ZLIB: return zarri_blosc_through_library(work, zarri_zlib_decode, stream);
#endif
#ifndef ZARR_TINY
    case ZARRI_BLOSC_SNAPPY: sound = zarri_snappy_decompress(stream); break;
#endif
    case ZARRI_BLOSC_LZ4: sound = zarri_lz4_decompress(work, stream); break;
    default: sound = zarri_blosclz_decompress(stream);
    }
    return sound ? ZARR_OK : zarri_blosc_damaged(&work->call, "block");
}

/* Takes the i-th stream of the block at hand off the start of `*in`. */
ZARRI_INLINE bool zarri_blosc_next_stream(const zarri_frame *frame, size_t i, zarri_bytes *in, zarri_transfer *stream) {
    if (in->size < 4 || zarri_load32(in->data) > in->size - 4) return false;
    stream->in = zarri_bytes_of(in->data + 4, zarri_load32(in->data));
    stream->capacity = frame->length / frame->streams;
    stream->out = frame->block + i * stream->capacity;
    stream->size = 0;
    *in = zarri_bytes_of(stream->in.data + stream->in.size, in->size - 4 - stream->in.size);
    return true;
}

/* Decodes as much of the block at hand as `walk` needs. */
static zarr_status zarri_blosc_decode_block(zarri_work *work, const zarri_frame *frame, zarri_bytes in,
                                            const zarri_walk *walk) {
    zarri_lookahead ahead;
    zarri_transfer stream;
    const size_t length = frame->length / frame->streams;
    const bool streams_are_planes = frame->streams == frame->width && frame->shuffled > 0;
    if (length * frame->streams != frame->length) return zarri_blosc_damaged(&work->call, "header");
    stream.ahead =
        ZARRI_FOR_SPEED ? zarri_lookahead_begin(&ahead, walk, frame->base + frame->length, frame->streams) : NULL;
    stream.wanted = ZARRI_MIN(frame->length, walk->end - frame->base);
    if (streams_are_planes && (frame->flags & ZARRI_BLOSC_BIT_SHUFFLE) == 0)
        stream.wanted = (stream.wanted + frame->width - 1) / frame->width;
    else if (frame->shuffled > 0 || frame->streams > 1) stream.wanted = length;
    for (size_t i = 0; i < frame->streams; i++) {
        if (!zarri_blosc_next_stream(frame, i, &in, &stream)) return zarri_blosc_damaged(&work->call, "block");
        if (stream.in.size != length) ZARRI_TRY(zarri_blosc_decompress(work, frame, &stream));
        else if (streams_are_planes) frame->planes[i] = zarri_unconst(stream.in.data);
        else memcpy(stream.out, stream.in.data, length);
    }
    return ZARR_OK;
}

static bool zarri_blosc_can_go_abreast(const zarri_frame *frame) {
    return ZARRI_FOR_SPEED && frame->flags >> ZARRI_BLOSC_COMPRESSOR_SHIFT == ZARRI_BLOSC_LZ4 && frame->streams > 1 &&
           (frame->flags & ZARRI_BLOSC_BYTE_SHUFFLE) != 0 && frame->length % frame->width == 0;
}

/* Decodes all planes a little at a time, and unshuffles each piece while it is in the nearest cache. The wait for the
 * user's memory then passes during LZ4. liblz4 cannot stop and go on, so this is always the built-in decoder. */
ZARRI_OWN_FRAME static zarr_status zarri_blosc_read_abreast(zarri_work *work, const zarri_frame *frame, zarri_bytes in,
                                                            zarri_walk *walk, zarri_lookahead *ahead) {
    zarri_transfer streams[ZARRI_MAX_STREAMS];
    const size_t width = frame->width, values = frame->length / width, step = ZARRI_ABREAST_BYTES / width;
    size_t count = 0;
    for (size_t i = 0; i < width; i++) {
        if (!zarri_blosc_next_stream(frame, i, &in, &streams[count])) return zarri_blosc_damaged(&work->call, "block");
        if (streams[count].in.size == values) frame->planes[i] = zarri_unconst(streams[count].in.data);
        else count++;
    }
    for (size_t done = 0; walk->offset < frame->base + frame->length;) {
        if (walk->offset != frame->base + done * width) done = (walk->offset - frame->base) / width;
        const size_t first = done;
        done = ZARRI_MIN(done + step, values);
        if (ahead != NULL) zarri_lookahead_reach(ahead, frame->base + done * width);
        for (size_t i = 0; i < count; i++)
            if (!zarri_lz4_resume(work, &streams[i], done)) return zarri_blosc_damaged(&work->call, "block");
        for (size_t b = 0; b < width; b++) frame->tile_planes[b] = frame->planes[b] + first;
        zarri_exchange_values(&work->call.store->kernels, frame, walk, frame->base + first * width,
                              (done - first) * width, false);
    }
    return ZARR_OK;
}

/* In quarters of `most`, or the stage would be made anew for every block that is a little larger than the last. */
static zarr_status zarri_blosc_make_room(zarri_work *work, size_t size, size_t most) {
    const size_t quarter = most / 4 + 1, rounded = ZARRI_MIN((size / quarter + 1) * quarter, most);
    return zarri_buffer_reset(&work->call, work->stages, ZARRI_MAX(rounded, size));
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
    if (start <= entry || start >= source->size) return zarri_blosc_damaged(&work->call, "block offset");
    size_t size = (size_t)source->size - start;
    if (!last && next > start) size = ZARRI_MIN(size, next - start);
    if (source->bytes == NULL) {
        const size_t most = (size_t)zarri_encoded_room(frame->room);
        size = ZARRI_MIN(size, most);
        ZARRI_TRY(zarri_buffer_presize(&work->call, &work->stages[0], most));
        if (ZARRI_FOR_SPEED) ZARRI_TRY(zarri_blosc_make_room(work, size, most));
    }
    return zarri_source_view(&work->call, source, start, size, &work->stages[0], encoded);
}

static zarr_status zarri_blosc_read_blocks(zarri_work *work, zarri_frame *frame, const zarri_source *source,
                                           const uint8_t *head, zarri_walk *walk) {
    zarri_lookahead room, *ahead = ZARRI_FOR_SPEED ? zarri_lookahead_begin(&room, walk, walk->end, 1) : NULL;
    ZARRI_TRY(zarri_frame_prepare(work, frame, walk));
    while (walk->offset != ZARRI_WALK_DONE) {
        zarri_bytes encoded;
        zarri_frame_seek(frame, walk->offset / frame->block_size);
        ZARRI_TRY(zarri_blosc_fetch_block(work, frame, source, head, &encoded));
        if (zarri_blosc_can_go_abreast(frame)) {
            ZARRI_TRY(zarri_blosc_read_abreast(work, frame, encoded, walk, ahead));
            continue;
        }
        ZARRI_TRY(zarri_blosc_decode_block(work, frame, encoded, walk));
        zarri_frame_exchange(&work->call.store->kernels, frame, walk, false);
    }
    return ZARR_OK;
}

ZARRI_PRIVATE zarr_status zarri_blosc_read(zarri_work *work, const zarri_source *source, size_t size,
                                           zarri_walk *walk) {
    zarri_call *call = &work->call;
    const zarr_driver *driver = &call->store->driver;
    zarri_source part;
    uint8_t head[ZARRI_BLOSC_HEAD];
    zarri_frame frame;
    const size_t at_once = walk->end - walk->first > size / 2 ? driver->request_bytes : driver->gap_bytes;
    if (ZARRI_FOR_SPEED && source->bytes == NULL && (source->size <= at_once || zarri_is_remote(call->store))) {
        zarri_bytes whole;
        const size_t most = ZARRI_MAX(driver->request_bytes, driver->gap_bytes);
        ZARRI_TRY(zarri_buffer_presize(call, work->stages, ZARRI_MIN(zarri_encoded_room(size), most)));
        ZARRI_TRY(zarri_blosc_make_room(work, (size_t)source->size, ZARRI_MIN(size, most)));
        ZARRI_TRY(zarri_source_view(call, source, 0, source->size, &work->stages[0], &whole));
        zarri_source_over(&part, whole);
        source = &part;
    }
    ZARRI_TRY(zarri_source_read(call, source, 0, (size_t)ZARRI_MIN(source->size, sizeof head), head));
    ZARRI_TRY(zarri_blosc_check_header(call, head, source->size, &frame));
    if (frame.size != size) return zarri_wrong_size(call, frame.size, size);
    if (size > 0 && (frame.flags & ZARRI_BLOSC_PLAIN_COPY) == 0)
        return zarri_blosc_read_blocks(work, &frame, source, head, walk);
    zarri_source_slice(&part, source, ZARRI_BLOSC_HEADER, size);
    return zarri_uncompressed_read(work, &part, size, walk);
}

ZARRI_PRIVATE zarr_status zarri_blosc_decode(zarri_work *work, const zarri_codec *codec, zarri_transfer *transfer) {
    zarri_source source;
    zarri_walk walk;
    (void)codec;
    transfer->size = transfer->in.size >= ZARRI_BLOSC_HEADER ? zarri_load32(transfer->in.data + 4) : 0;
    if (transfer->size > transfer->capacity) return ZARR_ERR_BUFFER;
    zarri_source_over(&source, transfer->in);
    zarri_walk_begin(&walk, transfer->out, transfer->size, NULL);
    return zarri_blosc_read(work, &source, transfer->size, &walk);
}
