/* Bytes-to-bytes codecs, and chains of them. */
#ifndef ZARRI_CODECS_H
#define ZARRI_CODECS_H

#include "../io/io.h"
#include "../kernels/walk.h"
#include "../types/types.h"

enum { ZARRI_MAX_CODECS = 16, ZARRI_CRC_SIZE = 4, ZARRI_LARGE_FOR_ZSTD = 3 << 17 };

#if !defined(ZARR_TINY) || defined(ZARR_USE_ZSTD) || defined(ZARR_USE_ZLIB)
#define ZARRI_BEYOND_BLOSC 1
#else
#define ZARRI_BEYOND_BLOSC 0
#endif

/* The compressors inside Blosc, by their number in a frame's header. */
enum { ZARRI_BLOSCLZ, ZARRI_BLOSC_LZ4, ZARRI_BLOSC_SNAPPY, ZARRI_BLOSC_ZLIB, ZARRI_BLOSC_ZSTD };

typedef struct zarri_codec {
    const struct zarri_codec_kind *kind;
    const zarr_codec *custom;
    const char *settings; /* For a custom codec. */
    int32_t level;
    uint32_t block_size;
    uint8_t compressor;
    uint8_t shuffle; /* A ZARR_SHUFFLE_ value. */
    uint8_t type_size;
    bool high_compression;
    bool checksum;
#ifndef ZARR_TINY
    bool checksum_first;
    const struct zarri_filter *filter; /* For a codec that works on values. */
#endif
} zarri_codec;

typedef struct zarri_chain {
    zarri_codec *codecs; /* In encoding order. */
    size_t count;
} zarri_chain;

/* One thread's scratch memory. It grows to what the first chunk needs, and then serves the others. */
typedef struct zarri_work {
    zarri_call call;
    zarri_buffer stages[2]; /* Codecs read one and write the other. */
    unsigned turn;
    zarri_buffer block; /* Blosc's planes. */
    zarri_buffer tiles;
    zarri_buffer table; /* LZ4's. */
    void *zstd_decoder;
    void *zstd_encoder;
    void *inflater;
    void *deflater;
#ifndef ZARR_TINY
    size_t values; /* In the chunk that is being decoded, if it starts with a filter. */
#endif
} zarri_work;

/* One run of a codec. If the output does not fit it returns ZARR_ERR_BUFFER, with no message, and sets `size` to what
 * it needs if it knows that. */
typedef struct zarri_transfer {
    zarri_bytes in;
    uint8_t *out;
    size_t capacity;
    size_t wanted; /* A decoder may stop once it has made this much. */
    size_t size;
    zarri_lookahead *ahead; /* May be NULL. */
} zarri_transfer;

typedef zarr_status (*zarri_coder)(zarri_work *work, const zarri_codec *codec, zarri_transfer *transfer);

typedef struct zarri_codec_kind {
    const char *name;
    const char *missing; /* In a build without the codec: what would add it. */
    /* `codec->type_size` starts as the size of a value. NULL for a filter, whose settings depend on its neighbours. */
    zarr_status (*parse)(zarri_call *call, zarri_codec *codec, const char *settings);
    zarri_coder decode;
    zarri_coder encode;
    bool is_trailer; /* Only adds bytes at the end, so it can work in place. */
} zarri_codec_kind;

#define ZARRI_NEEDS_ZSTD "define ZARR_USE_ZSTD and link libzstd"
#define ZARRI_NEEDS_ZLIB "define ZARR_USE_ZLIB and link zlib"

/* Looks `name` up, among the store's extra codecs first, and reads the codec's settings. A custom codec keeps the
 * pointer `settings`. */
ZARRI_PRIVATE zarr_status zarri_codec_parse(zarri_call *call, zarri_codec *codec, const char *name,
                                            const char *settings, size_t value_size);
/* Reads an optional whole number, and brings it within bounds. */
ZARRI_PRIVATE zarr_status zarri_codec_setting(zarri_call *call, const char *settings, const char *name, int32_t least,
                                              int32_t most, int32_t *value);
ZARRI_PRIVATE bool zarri_codec_is(const zarri_codec *codec, const char *name);
ZARRI_PRIVATE void zarri_work_free(zarri_work *work);

/* The room that encoding `size` bytes takes, with any built-in codec. */
ZARRI_PRIVATE uint64_t zarri_encoded_room(uint64_t size);
/* The most that a zarri_work takes, beside its stages, for a codec over `size` bytes, or unless `exact` over any
 * number up to that. UINT64_MAX: unknown. */
ZARRI_PRIVATE uint64_t zarri_codec_memory(const zarr_store *store, const zarri_codec *codec, size_t size, bool exact,
                                          bool writing);
/* Without a cap, buffers follow each frame's own block size, and a smaller one may leave its hole. */
ZARRI_INLINE unsigned zarri_blosc_block_sizes(const zarr_store *store) {
    return store->options.max_block_bytes != 0 ? 1 : 2;
}
/* The largest block that a frame of `size` bytes may have in this store. */
ZARRI_PRIVATE size_t zarri_blosc_largest_block(const zarr_store *store, size_t size);
/* Makes the next stage ready, which leaves the previous one intact. */
ZARRI_PRIVATE zarr_status zarri_next_stage(zarri_work *work, uint64_t capacity, uint8_t **data);
/* Moves the stage that holds `bytes`, if one does, into `keeper`, out of the reach of later chunks. */
ZARRI_PRIVATE void zarri_keep_stage(zarri_work *work, zarri_bytes bytes, zarri_buffer *keeper);

/* Decodes a value of unknown size, leaving the first `skip` codecs undone. `*out` lasts until the next chunk. */
ZARRI_PRIVATE zarr_status zarri_chain_decode(zarri_work *work, const zarri_chain *chain, size_t skip,
                                             const zarri_source *source, zarri_bytes *out);
/* Decodes what `walk` selects of a chunk of `size` bytes into the user's side, fetching as little as it can. */
ZARRI_PRIVATE zarr_status zarri_chain_read(zarri_work *work, const zarri_chain *chain, const zarri_source *source,
                                           size_t size, zarri_walk *walk);
ZARRI_PRIVATE zarr_status zarri_wrong_size(zarri_call *call, uint64_t found, size_t expected);
ZARRI_PRIVATE zarr_status zarri_uncompressed_read(zarri_work *work, const zarri_source *source, size_t size,
                                                  zarri_walk *walk);
ZARRI_PRIVATE zarr_status zarri_crc32c_parse(zarri_call *call, zarri_codec *codec, const char *settings);
/* Checks the CRC32C at the end of `*bytes`, and takes it off. */
ZARRI_PRIVATE zarr_status zarri_crc32c_check(zarri_call *call, zarri_bytes *bytes);
ZARRI_PRIVATE zarr_status zarri_crc32c_decode(zarri_work *work, const zarri_codec *codec, zarri_transfer *transfer);

ZARRI_PRIVATE zarr_status zarri_blosc_parse(zarri_call *call, zarri_codec *codec, const char *settings);
ZARRI_PRIVATE zarr_status zarri_blosc_decode(zarri_work *work, const zarri_codec *codec, zarri_transfer *transfer);
ZARRI_PRIVATE zarr_status zarri_blosc_read(zarri_work *work, const zarri_source *source, size_t size, zarri_walk *walk);
/* These make at least the `wanted` bytes of a bare block, or return false: it is damaged, short or too long. */
ZARRI_PRIVATE bool zarri_blosclz_decompress(const zarri_transfer *stream);
#ifndef ZARR_TINY
ZARRI_PRIVATE bool zarri_snappy_decompress(const zarri_transfer *stream);
#endif
ZARRI_PRIVATE bool zarri_lz4_decompress(const zarri_work *work, zarri_transfer *stream);
/* The built-in decoder, which goes on from where it stopped: `in` is what is left, and `size` what is made. */
ZARRI_PRIVATE bool zarri_lz4_resume(const zarri_work *work, zarri_transfer *stream, size_t wanted);
ZARRI_PRIVATE zarr_status zarri_lz4_parse(zarri_call *call, zarri_codec *codec, const char *settings);
ZARRI_PRIVATE zarr_status zarri_lz4_decode(zarri_work *work, const zarri_codec *codec, zarri_transfer *transfer);
ZARRI_PRIVATE zarr_status zarri_custom_decode(zarri_work *work, const zarri_codec *codec, zarri_transfer *transfer);

#ifndef ZARR_NO_WRITE
/* Encodes a whole chunk, which is the user's side of `walk`, into `sink`. */
ZARRI_PRIVATE zarr_status zarri_chain_write(zarri_work *work, const zarri_chain *chain, zarri_walk *walk,
                                            zarri_sink *sink);
ZARRI_PRIVATE zarr_status zarri_crc32c_encode(zarri_work *work, const zarri_codec *codec, zarri_transfer *transfer);
ZARRI_PRIVATE zarr_status zarri_blosc_encode(zarri_work *work, const zarri_codec *codec, zarri_transfer *transfer);
/* Takes its input from `walk`, and not from the transfer. */
ZARRI_PRIVATE zarr_status zarri_blosc_write(zarri_work *work, const zarri_codec *codec, zarri_walk *walk,
                                            zarri_transfer *transfer);
/* A bare LZ4 block. `level` is the acceleration, or with `high_compression` LZ4HC's level. */
ZARRI_PRIVATE zarr_status zarri_lz4_compress(zarri_work *work, const zarri_codec *codec, zarri_transfer *transfer);
ZARRI_PRIVATE size_t zarri_lz4_table_size(const zarri_codec *codec, size_t input_size);
ZARRI_PRIVATE zarr_status zarri_lz4_encode(zarri_work *work, const zarri_codec *codec, zarri_transfer *transfer);
ZARRI_PRIVATE zarr_status zarri_custom_encode(zarri_work *work, const zarri_codec *codec, zarri_transfer *transfer);
#endif

#ifdef ZARR_USE_ZSTD
ZARRI_PRIVATE zarr_status zarri_zstd_parse(zarri_call *call, zarri_codec *codec, const char *settings);
ZARRI_PRIVATE zarr_status zarri_zstd_decode(zarri_work *work, const zarri_codec *codec, zarri_transfer *transfer);
#ifndef ZARR_NO_WRITE
ZARRI_PRIVATE zarr_status zarri_zstd_encode(zarri_work *work, const zarri_codec *codec, zarri_transfer *transfer);
/* Sends a large input's frame block by block, so that it needs no room of its own. */
ZARRI_PRIVATE zarr_status zarri_zstd_write(zarri_work *work, const zarri_codec *codec, zarri_bytes bytes,
                                           zarri_sink *sink);
#endif
ZARRI_PRIVATE uint64_t zarri_zstd_memory_needed(int level, uint64_t size, bool writing);
ZARRI_PRIVATE void zarri_zstd_free(zarri_work *work);
#endif

#ifdef ZARR_USE_ZLIB
ZARRI_PRIVATE zarr_status zarri_zlib_parse(zarri_call *call, zarri_codec *codec, const char *settings);
ZARRI_PRIVATE zarr_status zarri_zlib_decode(zarri_work *work, const zarri_codec *codec, zarri_transfer *transfer);
#ifndef ZARR_NO_WRITE
ZARRI_PRIVATE zarr_status zarri_zlib_encode(zarri_work *work, const zarri_codec *codec, zarri_transfer *transfer);
#endif
ZARRI_PRIVATE void zarri_zlib_free(zarri_work *work);
#endif

#endif
