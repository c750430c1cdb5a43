/* Bytes-to-bytes codecs, and chains of them. */
#ifndef ZARRI_CODECS_H
#define ZARRI_CODECS_H

#include "../io/io.h"
#include "../kernels/walk.h"
#include "../types/types.h"

enum { ZARRI_MAX_CODECS = 16, ZARRI_CRC_SIZE = 4, ZARRI_LARGE_INPUT = 3 << 17 };

/* Whether the build has a compressor other than Blosc. */
#if ZARRI_MORE_CODECS || defined(ZARR_USE_ZSTD) || defined(ZARR_USE_ZLIB)
#define ZARRI_BEYOND_BLOSC 1
#else
#define ZARRI_BEYOND_BLOSC 0
#endif

/* Whether the build has its own LZ4 coder. In Blosc that is faster than liblz4 and stores less, so liblz4 is left with
 * LZ4HC and the plain lz4 codec. A small build uses only one of the two. */
#if !defined(ZARR_USE_LZ4)
#define ZARRI_OWN_LZ4 1
#define zarri_lz4_decompress zarri_own_lz4_decompress
#define zarri_lz4_compress zarri_own_lz4_compress
#define zarri_own_lz4_table_size zarri_lz4_table_size
#elif ZARRI_SHORTCUTS
#define ZARRI_OWN_LZ4 1
#define ZARRI_TWO_LZ4_CODERS
#else
#define ZARRI_OWN_LZ4 0
#define zarri_own_lz4_decompress zarri_lz4_decompress
#define zarri_own_lz4_compress zarri_lz4_compress
#endif

/* The compressors inside Blosc, by their number in a frame's header. */
enum { ZARRI_BLOSCLZ, ZARRI_BLOSC_LZ4, ZARRI_BLOSC_SNAPPY, ZARRI_BLOSC_ZLIB, ZARRI_BLOSC_ZSTD };

ZARRI_INLINE const char *zarri_compressor_name(unsigned compressor) {
    static const char names[][8] = {"blosclz", "lz4", "snappy", "zlib", "zstd", "unknown"};
    return names[ZARRI_MIN(compressor, ZARRI_BLOSC_ZSTD + 1U)];
}

/* A codec with its settings. */
typedef struct zarri_codec {
    const struct zarri_codec_kind *kind;
    const struct zarri_filter *filter; /* For a codec that works on values. */
    int32_t level;
    uint32_t block_size;
    uint32_t element_size; /* numcodecs' shuffle. */
    uint8_t compressor;
    uint8_t shuffle; /* A ZARR_SHUFFLE_ value. */
    uint8_t type_size;
    bool high_compression;
    bool checksum;
    bool checksum_first;
} zarri_codec;

typedef struct zarri_chain {
    zarri_codec *codecs; /* In encoding order. */
    uint8_t count;
    bool may_be_netcdf_characters; /* Explains a chunk that has a quarter of its size. */
} zarri_chain;

/* One thread's scratch memory. It grows to what the first chunk needs, and then serves the others. */
typedef struct zarri_work {
    zarri_call call;
    zarri_buffer stages[2]; /* Codecs read one and write the other. */
    unsigned turn;
    zarri_buffer block; /* Blosc's planes. */
    zarri_buffer tiles;
    zarri_buffer table;       /* LZ4's. */
    const zarri_chain *chain; /* Of the chunk that is being read, */
    size_t chunk_size;        /* and its decoded size. */
#ifdef ZARR_USE_ZSTD
    void *zstd_decoder;
    void *zstd_encoder;
#endif
#ifdef ZARR_USE_ZLIB
    void *inflater;
    void *deflater;
#endif
#ifdef ZARR_USE_LIBDEFLATE
    void *quick_inflater;
    void *quick_deflater;
    int quick_level;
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

/* The input of a codec whose memory is asked for. */
typedef struct zarri_memory_case {
    size_t size; /* Decoded. */
    bool exact;  /* Otherwise any size up to that. */
    bool writing;
} zarri_memory_case;

enum {
    ZARRI_IS_TRAILER = 1,     /* It only adds bytes at the end, so it can work in place. */
    ZARRI_READS_RANGES = 2,   /* Its `read` fetches only the parts of a stored value that it needs. */
    ZARRI_HAS_COMPRESSOR = 4, /* `codec->compressor` is a choice of its settings. */
    ZARRI_ENCODES_ARRAYS = 8, /* In v3 it stands in the place of "bytes". */
    ZARRI_FLIPS_BYTES = 16    /* Its `read` and `gather` follow a walk's `flip`. */
};
/* Tells apart codecs that share their functions. */
enum { ZARRI_ONLY_VARIANT, ZARRI_GZIP, ZARRI_CRC32, ZARRI_ADLER32, ZARRI_FLETCHER32 };

/* A row of the table of codecs: what one can do. The functions from `gather` on may be NULL. */
typedef struct zarri_codec_kind {
    const char *name;
    uint8_t abilities;
    uint8_t variant;
    /* `codec->type_size` starts as the size of a value. NULL for a filter, whose settings depend on its neighbours. */
    zarr_status (*parse)(zarri_call *call, zarri_codec *codec, const char *settings);
    zarri_coder decode;
    zarri_coder encode;
    /* First in a chain, it decodes what `walk` selects of a chunk of `size` bytes. NULL for a trailer. */
    zarr_status (*read)(zarri_work *work, const zarri_codec *codec, const zarri_source *source, size_t size,
                        zarri_walk *walk);
    /* First in a chain, it encodes straight from `walk`. Of the transfer's input it takes only the size. */
    zarr_status (*gather)(zarri_work *work, const zarri_codec *codec, zarri_walk *walk, zarri_transfer *transfer);
    /* Alone in a chain, it encodes ZARRI_LARGE_INPUT bytes or more piece by piece, with no room for all the output. */
    zarr_status (*send)(zarri_work *work, const zarri_codec *codec, zarri_bytes bytes, zarri_sink *sink);
    /* The most that it takes of a zarri_work, beside the stages. UINT64_MAX: unknown. */
    uint64_t (*memory)(const zarr_store *store, const zarri_codec *codec, const zarri_memory_case *input);
    /* The most that it makes of `size` bytes, if that can be more than zarri_encoded_room. */
    uint64_t (*room)(const zarri_codec *codec, uint64_t size);
} zarri_codec_kind;

ZARRI_INLINE bool zarri_codec_can(const zarri_codec *codec, unsigned ability) {
    return (codec->kind->abilities & ability) != 0;
}

/* One use of a codec from the store's options. */
typedef struct zarri_extra_codec {
    zarri_codec_kind kind; /* First, so that a zarri_codec's row leads here. */
    const zarr_codec *callbacks;
    zarr_codec_call constants; /* The fields that are the same in every run. */
} zarri_extra_codec;

/* For a row's functions that a build leaves out. */
#ifdef ZARR_NO_WRITE
#define ZARRI_ENCODER(function) NULL
#else
#define ZARRI_ENCODER(function) function
#endif

#define ZARRI_NEEDS_ZSTD "define ZARR_USE_ZSTD and link libzstd"
#define ZARRI_NEEDS_ZLIB "define ZARR_USE_ZLIB and link zlib"

/* Whether a JSON string is `name`, with or without numcodecs' prefix. */
ZARRI_PRIVATE bool zarri_names_codec(const char *json_name, const char *name);
/* Looks `name` up among the built-in codecs, and reads the codec's settings. */
ZARRI_PRIVATE zarr_status zarri_codec_parse(zarri_call *call, zarri_codec *codec, const char *name,
                                            const char *settings, size_t value_size);
/* Fills all of `*extra` but its constants. */
ZARRI_PRIVATE void zarri_extra_codec_init(zarri_extra_codec *extra, const zarr_codec *callbacks);
/* Reads an optional whole number, and brings it within bounds. */
ZARRI_PRIVATE zarr_status zarri_codec_setting(zarri_call *call, const char *settings, const char *name, int32_t least,
                                              int32_t most, int32_t *value);
/* Writes a name for people, such as "blosc(lz4)". */
ZARRI_PRIVATE void zarri_add_codec_name(zarri_text *text, const zarri_codec *codec);
ZARRI_PRIVATE void zarri_work_free(zarri_work *work);

/* The room that encoding `size` bytes takes, with any built-in compressor and checksums. */
ZARRI_PRIVATE uint64_t zarri_encoded_room(uint64_t size);
/* The same with one codec, and with a whole chain. */
ZARRI_PRIVATE uint64_t zarri_codec_room(const zarri_codec *codec, uint64_t size);
ZARRI_PRIVATE uint64_t zarri_chain_room(const zarri_chain *chain, uint64_t size);
/* The most that a zarri_work takes from the allocator to run a chain: over a chunk of `size` bytes, or unless
 * `is_chunk` over a shard of up to that. UINT64_MAX: unknown. */
ZARRI_PRIVATE uint64_t zarri_chain_memory(const zarr_store *store, const zarri_chain *chain, uint64_t size,
                                          bool is_chunk, bool writing);
/* The stage of a chain that is one codec with ZARRI_READS_RANGES. */
ZARRI_PRIVATE uint64_t zarri_blosc_stage_memory(const zarr_store *store, size_t chunk_size, bool writing);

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
#if ZARRI_SHORTCUTS
/* Blosc can reverse each group of `width` bytes at no cost, by taking its planes in another order. This asks for that
 * where the chain allows it, and zarri_walk_flip says whether it did. A read withdraws it if the frame does not fit. */
ZARRI_PRIVATE void zarri_chain_ask_flip(const zarr_store *store, const zarri_chain *chain, size_t width,
                                        zarri_walk *walk);
#else
#define zarri_chain_ask_flip(store, chain, width, walk) ((void)(walk))
#endif
/* The `read` of a codec that makes the chunk from its first byte on. */
ZARRI_PRIVATE zarr_status zarri_read_by_decoding(zarri_work *work, const zarri_codec *codec, const zarri_source *source,
                                                 size_t size, zarri_walk *walk);
ZARRI_PRIVATE zarr_status zarri_wrong_size(zarri_work *work, uint64_t found, size_t expected);
ZARRI_PRIVATE zarr_status zarri_uncompressed_read(zarri_work *work, const zarri_source *source, size_t size,
                                                  zarri_walk *walk);
ZARRI_PRIVATE zarr_status zarri_crc32c_parse(zarri_call *call, zarri_codec *codec, const char *settings);
/* Checks the CRC32C at the end of `*bytes`, and takes it off. */
ZARRI_PRIVATE zarr_status zarri_crc32c_check(zarri_call *call, zarri_bytes *bytes);
ZARRI_PRIVATE zarr_status zarri_crc32c_decode(zarri_work *work, const zarri_codec *codec, zarri_transfer *transfer);

ZARRI_PRIVATE zarr_status zarri_blosc_parse(zarri_call *call, zarri_codec *codec, const char *settings);
ZARRI_PRIVATE zarr_status zarri_blosc_decode(zarri_work *work, const zarri_codec *codec, zarri_transfer *transfer);
ZARRI_PRIVATE zarr_status zarri_blosc_read(zarri_work *work, const zarri_codec *codec, const zarri_source *source,
                                           size_t size, zarri_walk *walk);
ZARRI_PRIVATE uint64_t zarri_blosc_memory(const zarr_store *store, const zarri_codec *codec,
                                          const zarri_memory_case *input);
/* These make at least the `wanted` bytes of a bare block, or return false: it is damaged, short or too long. */
ZARRI_PRIVATE bool zarri_blosclz_decompress(const zarri_transfer *stream);
ZARRI_PRIVATE bool zarri_snappy_decompress(const zarri_transfer *stream);
ZARRI_PRIVATE bool zarri_lz4_decompress(const zarri_work *work, zarri_transfer *stream);
#ifdef ZARRI_TWO_LZ4_CODERS
ZARRI_PRIVATE bool zarri_own_lz4_decompress(const zarri_work *work, zarri_transfer *stream);
#endif
/* The built-in decoder, which goes on from where it stopped: `in` is what is left, and `size` what is made. */
ZARRI_PRIVATE bool zarri_lz4_resume(const zarri_work *work, zarri_transfer *stream, size_t wanted);
ZARRI_PRIVATE zarr_status zarri_lz4_parse(zarri_call *call, zarri_codec *codec, const char *settings);
ZARRI_PRIVATE zarr_status zarri_lz4_decode(zarri_work *work, const zarri_codec *codec, zarri_transfer *transfer);
/* The encoder's table is replaced by a larger one when inputs differ. */
#define zarri_lz4_table_memory(size, input) (((size) + ZARRI_ALLOCATION_OVERHEAD) * ((input)->exact ? 1 : 2))
ZARRI_PRIVATE uint64_t zarri_lz4_memory(const zarr_store *store, const zarri_codec *codec,
                                        const zarri_memory_case *input);

#ifndef ZARR_NO_WRITE
/* Encodes a whole chunk, which is the user's side of `walk`, into `sink`. */
ZARRI_PRIVATE zarr_status zarri_chain_write(zarri_work *work, const zarri_chain *chain, zarri_walk *walk,
                                            zarri_sink *sink);
ZARRI_PRIVATE zarr_status zarri_crc32c_encode(zarri_work *work, const zarri_codec *codec, zarri_transfer *transfer);
ZARRI_PRIVATE zarr_status zarri_blosc_encode(zarri_work *work, const zarri_codec *codec, zarri_transfer *transfer);
ZARRI_PRIVATE zarr_status zarri_blosc_write(zarri_work *work, const zarri_codec *codec, zarri_walk *walk,
                                            zarri_transfer *transfer);
/* A bare LZ4 block. `level` is the acceleration, or with `high_compression` LZ4HC's level. */
ZARRI_PRIVATE zarr_status zarri_lz4_compress(zarri_work *work, const zarri_codec *codec, zarri_transfer *transfer);
#ifdef ZARRI_TWO_LZ4_CODERS
ZARRI_PRIVATE zarr_status zarri_own_lz4_compress(zarri_work *work, const zarri_codec *codec, zarri_transfer *transfer);
ZARRI_PRIVATE size_t zarri_own_lz4_table_size(const zarri_codec *codec, size_t input_size);
#endif
ZARRI_PRIVATE size_t zarri_lz4_table_size(const zarri_codec *codec, size_t input_size);
ZARRI_PRIVATE zarr_status zarri_lz4_encode(zarri_work *work, const zarri_codec *codec, zarri_transfer *transfer);
#endif

#ifdef ZARR_USE_ZSTD
ZARRI_PRIVATE zarr_status zarri_zstd_parse(zarri_call *call, zarri_codec *codec, const char *settings);
ZARRI_PRIVATE zarr_status zarri_zstd_decode(zarri_work *work, const zarri_codec *codec, zarri_transfer *transfer);
#ifndef ZARR_NO_WRITE
ZARRI_PRIVATE zarr_status zarri_zstd_encode(zarri_work *work, const zarri_codec *codec, zarri_transfer *transfer);
ZARRI_PRIVATE zarr_status zarri_zstd_write(zarri_work *work, const zarri_codec *codec, zarri_bytes bytes,
                                           zarri_sink *sink);
#endif
ZARRI_PRIVATE uint64_t zarri_zstd_memory(const zarr_store *store, const zarri_codec *codec,
                                         const zarri_memory_case *input);
ZARRI_PRIVATE void zarri_zstd_free(zarri_work *work);
#else
#define zarri_zstd_free(work) ((void)0)
#endif

#ifdef ZARR_USE_ZLIB
ZARRI_PRIVATE zarr_status zarri_zlib_parse(zarri_call *call, zarri_codec *codec, const char *settings);
ZARRI_PRIVATE zarr_status zarri_zlib_decode(zarri_work *work, const zarri_codec *codec, zarri_transfer *transfer);
#ifndef ZARR_NO_WRITE
ZARRI_PRIVATE zarr_status zarri_zlib_encode(zarri_work *work, const zarri_codec *codec, zarri_transfer *transfer);
#endif
ZARRI_PRIVATE uint64_t zarri_zlib_memory(const zarr_store *store, const zarri_codec *codec,
                                         const zarri_memory_case *input);
ZARRI_PRIVATE void zarri_zlib_free(zarri_work *work);
#else
#define zarri_zlib_free(work) ((void)0)
#endif

#ifdef ZARR_USE_LIBDEFLATE
/* libdeflate does not say why it fails, so this gives ZARR_ERR_CORRUPT with no message, also for lack of room. */
ZARRI_PRIVATE zarr_status zarri_libdeflate_decode(zarri_work *work, zarri_transfer *transfer);
#ifndef ZARR_NO_WRITE
ZARRI_PRIVATE zarr_status zarri_libdeflate_encode(zarri_work *work, int level, bool gzip, zarri_transfer *transfer);
#endif
ZARRI_PRIVATE void zarri_libdeflate_free(zarri_work *work);
#endif

#endif
