/* Encodes Blosc frames. A frame names its own compressor, so arrays set to BloscLZ or Snappy get LZ4 frames. */
#include "blosc.h"
#ifndef ZARR_NO_WRITE

#ifdef ZARRI_TWO_LZ4_CODERS
#define zarri_blosc_lz4_coder(codec) ((codec)->high_compression ? zarri_lz4_compress : zarri_own_lz4_compress)
#else
#define zarri_blosc_lz4_coder(codec) zarri_lz4_compress
#endif

static zarr_status zarri_blosc_compress(zarri_work *work, const zarri_codec *codec, zarri_transfer *stream) {
    const zarri_codec inner = zarri_blosc_inner_codec(codec);
    switch (codec->compressor) {
#ifdef ZARR_USE_ZSTD
    case ZARRI_BLOSC_ZSTD: return zarri_zstd_encode(work, &inner, stream);
#endif
#ifdef ZARR_USE_ZLIB
    case ZARRI_BLOSC_ZLIB: return zarri_zlib_encode(work, &inner, stream);
#endif
    default: return zarri_blosc_lz4_coder(codec)(work, &inner, stream);
    }
}

/* Adds the block at hand to `out`, or returns ZARR_ERR_BUFFER once the frame exceeds `encoded_size`. */
static zarr_status zarri_blosc_encode_block(zarri_work *work, const zarri_codec *codec, const zarri_frame *frame,
                                            const zarri_walk *walk, zarri_transfer *out) {
    zarri_lookahead next_block;
    zarri_lookahead *ahead =
        walk != NULL ? zarri_lookahead_begin(&next_block, walk, frame->base + 2 * frame->length, frame->streams) : NULL;
    if (ahead != NULL && walk->offset == ZARRI_WALK_DONE) zarri_lookahead_to_neighbour(ahead, frame->block_size);
    const size_t length = frame->length / frame->streams, limit = frame->encoded_size;
    for (size_t i = 0; i < frame->streams; i++) {
        if (out->size + 4 >= limit) return ZARR_ERR_BUFFER;
        const size_t room = limit - out->size - 4;
        zarri_transfer stream = {{frame->block + i * length, length},
                                 out->out + out->size + 4,
                                 ZARRI_MIN(room, length - 1),
                                 SIZE_MAX,
                                 0,
                                 ahead};
        const zarr_status status = zarri_blosc_compress(work, codec, &stream);
        if (status == ZARR_ERR_BUFFER && length <= room) memcpy(stream.out, stream.in.data, stream.size = length);
        else if (status != ZARR_OK) return status;
        zarri_store32(out->out + out->size, stream.size);
        out->size += 4 + stream.size;
    }
    return ZARR_OK;
}

/* Fills the block at hand: from `walk`, or else from the transfer's input. A program links only the one that it uses.
 */
typedef void (*zarri_block_filler)(const zarri_kernels *kernels, const zarri_frame *frame, zarri_walk *walk,
                                   const zarri_transfer *transfer);

static zarr_status zarri_blosc_encode_blocks(zarri_work *work, const zarri_codec *codec, zarri_frame *frame,
                                             zarri_block_filler fill, zarri_walk *walk, zarri_transfer *out) {
    if (codec->level == 0 || frame->size < ZARRI_MIN_BLOCK) return ZARR_ERR_BUFFER;
    const size_t blocks = (frame->size - 1) / frame->block_size + 1;
    out->size = ZARRI_BLOSC_HEADER + 4 * blocks;
    if (out->size > frame->encoded_size) return ZARR_ERR_BUFFER;
    ZARRI_TRY(zarri_frame_prepare(work, frame, walk));
    for (size_t block = 0; block < blocks; block++) {
        zarri_store32(out->out + ZARRI_BLOSC_HEADER + 4 * block, out->size);
        zarri_frame_seek(frame, block);
        fill(&work->call.store->kernels, frame, walk, out);
        ZARRI_TRY(zarri_blosc_encode_block(work, codec, frame, walk, out));
    }
    return ZARR_OK;
}

static zarr_status zarri_blosc_encode_frame(zarri_work *work, const zarri_codec *codec, zarri_block_filler fill,
                                            zarri_walk *walk, zarri_transfer *transfer) {
    zarri_frame frame;
    frame.size = transfer->in.size;
    if (frame.size > ZARRI_BLOSC_MAX_SIZE)
        return ZARRI_FAIL(&work->call, ZARR_ERR_LIMIT, "the chunk is too large for %s", "blosc");
    /* Blocks are worth it only while they take less than a plain copy. */
    frame.encoded_size = ZARRI_MIN(ZARRI_BLOSC_HEADER + frame.size, transfer->capacity);
    frame.width = codec->type_size;
    frame.block_size = zarri_blosc_block_size(codec, zarri_blosc_largest_block(work->call.store, frame.size));
    frame.flags = (unsigned)(codec->compressor < ZARRI_BLOSC_ZLIB ? +ZARRI_BLOSC_LZ4 : codec->compressor)
                  << ZARRI_BLOSC_COMPRESSOR_SHIFT;
    if (codec->shuffle != ZARR_SHUFFLE_NONE)
        frame.flags |= codec->shuffle == ZARR_SHUFFLE_BITS ? ZARRI_BLOSC_BIT_SHUFFLE : ZARRI_BLOSC_BYTE_SHUFFLE;
    if (codec->compressor == ZARRI_BLOSC_ZSTD || !zarri_blosc_can_split(frame.block_size, frame.width))
        frame.flags |= ZARRI_BLOSC_UNSPLIT;
    const zarr_status status = zarri_blosc_encode_blocks(work, codec, &frame, fill, walk, transfer);
    if (status == ZARR_ERR_BUFFER) {
        frame.flags |= ZARRI_BLOSC_PLAIN_COPY;
        transfer->size = ZARRI_BLOSC_HEADER + frame.size;
        if (transfer->size > transfer->capacity) return ZARR_ERR_BUFFER;
        frame.block = transfer->out + ZARRI_BLOSC_HEADER;
        frame.base = frame.shuffled = 0;
        frame.length = frame.size;
        if (frame.size > 0) fill(NULL, &frame, walk, transfer);
    } else if (status != ZARR_OK) {
        return status;
    }
    const size_t compressor_version = 1;
    zarri_store32(transfer->out, ZARRI_BLOSC_VERSION | compressor_version << 8 | frame.flags << 16 | frame.width << 24);
    zarri_store32(transfer->out + 4, frame.size);
    zarri_store32(transfer->out + 8, frame.block_size);
    zarri_store32(transfer->out + 12, transfer->size);
    return ZARR_OK;
}

static void zarri_fill_from_walk(const zarri_kernels *kernels, const zarri_frame *frame, zarri_walk *walk,
                                 const zarri_transfer *transfer) {
    (void)transfer;
    if (frame->base == 0) zarri_walk_rewind(walk);
    zarri_frame_exchange(kernels, frame, walk, true);
    if (zarri_walk_flip(walk) == 0) return;
    const size_t in_planes = frame->shuffled * frame->width;
    zarri_swap_bytes(frame->block + in_planes, frame->length - in_planes, zarri_walk_flip(walk) + 1);
}

ZARRI_PRIVATE zarr_status zarri_blosc_write(zarri_work *work, const zarri_codec *codec, zarri_walk *walk,
                                            zarri_transfer *transfer) {
    return zarri_blosc_encode_frame(work, codec, zarri_fill_from_walk, walk, transfer);
}

static void zarri_fill_from_input(const zarri_kernels *kernels, const zarri_frame *frame, zarri_walk *walk,
                                  const zarri_transfer *transfer) {
    (void)walk;
    zarri_frame_shuffle(kernels, frame, transfer->in.data);
}

ZARRI_PRIVATE zarr_status zarri_blosc_encode(zarri_work *work, const zarri_codec *codec, zarri_transfer *transfer) {
    return zarri_blosc_encode_frame(work, codec, zarri_fill_from_input, NULL, transfer);
}

#endif
