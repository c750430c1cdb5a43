/* Encodes Blosc frames. A frame names its own compressor, so arrays set to BloscLZ or Snappy get LZ4 frames. */
#include "blosc.h"
#ifndef ZARR_NO_WRITE

#ifdef ZARR_NO_OS
enum { ZARRI_PLANE_BYTES = 1024, ZARRI_STREAM_BYTES = 4096, ZARRI_BLOCK_BYTES = 4096 };
#else
enum { ZARRI_PLANE_BYTES = 32768, ZARRI_STREAM_BYTES = 65536, ZARRI_BLOCK_BYTES = 262144 };
#endif
enum { ZARRI_MIN_BLOCK = 128 };

ZARRI_PRIVATE size_t zarri_blosc_block_size(const zarri_codec *codec, size_t size) {
    const size_t width = codec->type_size;
    const bool fast = codec->compressor < ZARRI_BLOSC_ZLIB && !codec->high_compression;
    /* Short planes of bytes stay in the near caches. Anything else would lose too much without LZ4's whole reach. */
    const bool short_planes = !ZARRI_FULL || (width > 1 && codec->shuffle == ZARR_SHUFFLE_BYTES);
    const size_t stream = short_planes ? (size_t)ZARRI_PLANE_BYTES : (size_t)ZARRI_STREAM_BYTES;
    size_t block_size = fast ? ZARRI_MIN(stream * width, ZARRI_BLOCK_BYTES) : (size_t)ZARRI_BLOCK_BYTES;
    /* A block and an encoded chunk then take less memory than two chunks. */
    if (ZARRI_FOR_SPEED && fast && short_planes)
        block_size = ZARRI_MIN(block_size, ZARRI_MAX(size / 2, ZARRI_PLANE_BYTES));
    if (codec->block_size != 0) block_size = ZARRI_MAX(codec->block_size, ZARRI_MIN_BLOCK);
    block_size = ZARRI_MIN(block_size, size);
    const size_t unit = codec->shuffle == ZARR_SHUFFLE_BITS && block_size >= 8 * width ? 8 * width : width;
    return unit > 1 && block_size >= unit ? block_size / unit * unit : ZARRI_MAX(block_size, 1);
}

static zarr_status zarri_blosc_compress(zarri_work *work, const zarri_codec *codec, zarri_transfer *stream) {
    zarri_codec inner = *codec;
    switch (codec->compressor) {
#ifdef ZARR_USE_ZSTD
    case ZARRI_BLOSC_ZSTD: inner.level = zarri_blosc_zstd_level(codec); return zarri_zstd_encode(work, &inner, stream);
#endif
#ifdef ZARR_USE_ZLIB
    case ZARRI_BLOSC_ZLIB: return zarri_zlib_encode(work, &inner, stream);
#endif
    default:
        if (!codec->high_compression) inner.level = 10 - codec->level;
        return zarri_lz4_compress(work, &inner, stream);
    }
}

/* Adds the block at hand to `out`, or returns ZARR_ERR_BUFFER once the frame is no smaller than a plain copy. */
static zarr_status zarri_blosc_encode_block(zarri_work *work, const zarri_codec *codec, const zarri_frame *frame,
                                            const zarri_walk *walk, zarri_transfer *out) {
    zarri_lookahead next_block;
    zarri_lookahead *ahead =
        ZARRI_FOR_SPEED ? zarri_lookahead_begin(&next_block, walk, frame->base + 2 * frame->length, frame->streams)
                        : NULL;
    const size_t length = frame->length / frame->streams, limit = ZARRI_BLOSC_HEADER + frame->size;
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

static zarr_status zarri_blosc_encode_blocks(zarri_work *work, const zarri_codec *codec, zarri_frame *frame,
                                             zarri_walk *walk, zarri_transfer *out) {
    if (codec->level == 0 || frame->size < ZARRI_MIN_BLOCK) return ZARR_ERR_BUFFER;
    const size_t blocks = (frame->size - 1) / frame->block_size + 1;
    ZARRI_TRY(zarri_frame_prepare(work, frame, walk));
    out->size = ZARRI_BLOSC_HEADER + 4 * blocks;
    for (size_t block = 0; block < blocks; block++) {
        zarri_store32(out->out + ZARRI_BLOSC_HEADER + 4 * block, out->size);
        zarri_frame_seek(frame, block);
        zarri_frame_exchange(&work->call.store->kernels, frame, walk, true);
        ZARRI_TRY(zarri_blosc_encode_block(work, codec, frame, walk, out));
    }
    return ZARR_OK;
}

ZARRI_PRIVATE zarr_status zarri_blosc_write(zarri_work *work, const zarri_codec *codec, zarri_walk *walk,
                                            zarri_transfer *transfer) {
    zarri_frame frame;
    frame.size = walk->end;
    if (frame.size > ZARRI_BLOSC_MAX_SIZE)
        return ZARRI_FAIL(&work->call, ZARR_ERR_LIMIT, "the chunk is too large for %s", "blosc");
    frame.width = codec->type_size;
    frame.block_size = zarri_blosc_block_size(codec, zarri_blosc_largest_block(work->call.store, frame.size));
    frame.flags = (unsigned)(codec->compressor < ZARRI_BLOSC_ZLIB ? +ZARRI_BLOSC_LZ4 : codec->compressor)
                  << ZARRI_BLOSC_COMPRESSOR_SHIFT;
    if (codec->shuffle != ZARR_SHUFFLE_NONE)
        frame.flags |= codec->shuffle == ZARR_SHUFFLE_BITS ? ZARRI_BLOSC_BIT_SHUFFLE : ZARRI_BLOSC_BYTE_SHUFFLE;
    if (codec->compressor == ZARRI_BLOSC_ZSTD || !zarri_blosc_can_split(frame.block_size, frame.width))
        frame.flags |= ZARRI_BLOSC_UNSPLIT;
    const zarr_status status = zarri_blosc_encode_blocks(work, codec, &frame, walk, transfer);
    if (status == ZARR_ERR_BUFFER) {
        frame.flags |= ZARRI_BLOSC_PLAIN_COPY;
        transfer->size = ZARRI_BLOSC_HEADER + frame.size;
        zarri_walk_rewind(walk);
        zarri_walk_from_user(walk, transfer->out + ZARRI_BLOSC_HEADER, 0, frame.size);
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

ZARRI_PRIVATE zarr_status zarri_blosc_encode(zarri_work *work, const zarri_codec *codec, zarri_transfer *transfer) {
    zarri_walk walk;
    if (transfer->capacity < ZARRI_BLOSC_HEADER + transfer->in.size) return ZARR_ERR_BUFFER;
    zarri_walk_begin(&walk, transfer->in.data, transfer->in.size, NULL);
    return zarri_blosc_write(work, codec, &walk, transfer);
}

#endif
