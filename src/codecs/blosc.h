/* A Blosc frame: a header, each block's offset, then the blocks. A block is shuffled, then cut into one stream or
 * into one for each byte of a value. A stream is its size, then its bytes: as they were if the size is unchanged. */
#ifndef ZARRI_BLOSC_H
#define ZARRI_BLOSC_H
#include "../public/blosc.h"
#include "codecs.h"

enum {
    ZARRI_BLOSC_HEADER = ZARR_BLOSC_OVERHEAD,
    ZARRI_MIN_BLOCK = 128,
    ZARRI_MAX_STREAMS = 16,
    ZARRI_BLOSC_VERSION = 2,
    ZARRI_BLOSC_MAX_SIZE = INT32_MAX - ZARRI_BLOSC_HEADER,
    ZARRI_BLOSC_BYTE_SHUFFLE = 0x01,
    ZARRI_BLOSC_PLAIN_COPY = 0x02,
    ZARRI_BLOSC_BIT_SHUFFLE = 0x04,
    ZARRI_BLOSC_RESERVED = 0x08,
    ZARRI_BLOSC_UNSPLIT = 0x10,
    ZARRI_BLOSC_COMPRESSOR_SHIFT = 5
};

/* A frame's geometry, the block at hand, and scratch memory for it. */
typedef struct zarri_frame {
    size_t size; /* Decoded. */
    size_t encoded_size;
    size_t block_size;
    size_t width;
    unsigned flags;

    size_t base;     /* Where the block starts in the chunk, */
    size_t length;   /* its size, */
    size_t shuffled; /* how many of its values are shuffled, */
    size_t streams;  /* and into how many streams it is cut. */

    size_t room; /* The block size that buffers are made for. With a limit it is that, so that they never regrow. */
    uint8_t *block;
    uint8_t **planes; /* Where each byte of the shuffled values lies: in `block`, or among the encoded bytes. */
    /* A few values at a time pass through tiles, if their bits are shuffled or the selection is too fine. */
    uint8_t **tile_planes;
    uint8_t *bit_tile;
    uint8_t *value_tile; /* NULL if values go straight between the planes and the user's buffer. */
    size_t tile_values;
} zarri_frame;

ZARRI_PRIVATE bool zarri_blosc_can_split(size_t block_size, size_t width);
/* The largest block that a frame of `size` bytes may have in this store. */
ZARRI_PRIVATE size_t zarri_blosc_largest_block(const zarr_store *store, size_t size);
/* Without a cap, buffers follow each frame's own block size, and a smaller one may leave its hole. */
ZARRI_INLINE unsigned zarri_blosc_block_sizes(const zarr_store *store) {
    return store->options.max_block_bytes != 0 ? 1 : 2;
}
/* The scratch memory of a frame, at most. */
ZARRI_PRIVATE uint64_t zarri_frame_memory(size_t block_size, size_t width);
/* Fills the geometry from a header, of which `stored` bytes are there, and checks it. */
ZARRI_PRIVATE zarr_status zarri_blosc_check_header(zarri_call *call, const uint8_t *header, uint64_t stored,
                                                   zarri_frame *frame);
/* Sets up scratch memory, once the geometry is known. Without a walk, it is for zarri_frame_shuffle. */
ZARRI_PRIVATE zarr_status zarri_frame_prepare(zarri_work *work, zarri_frame *frame, const zarri_walk *walk);
ZARRI_PRIVATE void zarri_frame_seek(zarri_frame *frame, size_t block);
/* Moves what `walk` selects of the block at hand from the user's side into the block, or the other way. */
ZARRI_PRIVATE void zarri_frame_exchange(const zarri_kernels *kernels, const zarri_frame *frame, zarri_walk *walk,
                                        bool from_user);
/* Fills the block at hand from a plain buffer that holds the whole chunk. */
ZARRI_PRIVATE void zarri_frame_shuffle(const zarri_kernels *kernels, const zarri_frame *frame, const uint8_t *chunk);
/* Moves values between the user's side and `tile_planes`, which hold the chunk's bytes from `base` to `base + size`. */
ZARRI_PRIVATE void zarri_exchange_values(const zarri_kernels *kernels, const zarri_frame *frame, zarri_walk *walk,
                                         size_t base, size_t size, bool from_user);
/* Fails if this build cannot decode the compressor. */
ZARRI_PRIVATE zarr_status zarri_blosc_check_compressor(zarri_call *call, unsigned compressor);
/* The settings for the compressor inside. */
ZARRI_PRIVATE zarri_codec zarri_blosc_inner_codec(const zarri_codec *codec);
/* The size of our own blocks for an input of `size` bytes: at most, and then cut to whole values. */
ZARRI_PRIVATE size_t zarri_blosc_block_limit(const zarri_codec *codec, size_t size);
ZARRI_PRIVATE size_t zarri_blosc_block_size(const zarri_codec *codec, size_t size);

#if ZARRI_FOR_SPEED
/* Decodes the block at hand and unshuffles it in one pass. */
ZARRI_PRIVATE zarr_status zarri_blosc_read_interleaved(zarri_work *work, const zarri_frame *frame, zarri_bytes in,
                                                       zarri_walk *walk, zarri_lookahead *ahead);
ZARRI_PRIVATE bool zarri_blosc_can_interleave(const zarri_frame *frame);
#else
#define zarri_blosc_read_interleaved(work, frame, in, walk, ahead) ((void)(ahead), ZARR_OK)
#define zarri_blosc_can_interleave(frame) false
#endif

ZARRI_INLINE zarr_status zarri_blosc_damaged(zarri_call *call, const char *part) {
    return ZARRI_FAIL(call, ZARR_ERR_CORRUPT, "damaged blosc data: bad %s", part);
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

#endif
