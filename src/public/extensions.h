#ifndef ZARRI_PUBLIC_EXTENSIONS_H
#define ZARRI_PUBLIC_EXTENSIONS_H
#include "memory.h"

/* One run of a codec over one chunk. Its pointers belong to the library, and last for that run. */
typedef struct zarr_codec_call {
    const char *settings;            /* The codec's configuration object, as JSON text. */
    const zarr_allocator *allocator; /* For working memory, which the codec releases before it returns. */
    const void *input;
    size_t input_size;
    void *output;
    size_t output_capacity;
    size_t output_size; /* Set by the codec. */
    /* The rest describes the decoded bytes, if they are a chunk's values. It is all 0 if they are not: after another
     * compressor, packbits or strings, over a whole shard, and for the chunks of a rectilinear grid. */
    uint32_t dtype; /* After the filters. */
    size_t value_size;
    bool big_endian;
    uint32_t rank;
    const uint64_t *shape; /* As the values are stored, after transposes and reshapes: the last axis varies fastest. */
} zarr_codec_call;

/* The most that a codec needs for one chunk. It starts zeroed. */
typedef struct zarr_codec_bounds {
    uint64_t encoded_size;  /* The output that encoding can make. */
    uint64_t decode_memory; /* What a run holds from the allocator, counting 16 more bytes for each allocation. */
    uint64_t encode_memory;
} zarr_codec_bounds;

/* A codec of your own. It may run on several threads at once. If the output does not fit, return
 * ZARR_ERR_BUFFER, and the call is repeated with more room. The library adds the key to your messages. */
typedef struct zarr_codec {
    /* The v3 name or v2 id; "numcodecs." before it matches too. Wins over a built-in bytes-to-bytes codec. */
    const char *name;
    void *context;
    zarr_status (*decode)(void *context, zarr_codec_call *call, zarr_error *error);
    zarr_status (*encode)(void *context, zarr_codec_call *call, zarr_error *error); /* NULL: read-only. */
    /* Optional: fills `bounds` for any input of up to call->input_size decoded bytes. The call has no buffers and no
     * allocator. With this, zarr_array_memory has an answer, and encoding is never repeated. */
    void (*get_bounds)(void *context, const zarr_codec_call *call, zarr_codec_bounds *bounds);
    /* It turns an array into bytes, as zfp does. In v3 it then stands in the place of "bytes", and gets values in the
     * host's byte order. An array in which it would get no values is ZARR_ERR_UNSUPPORTED. */
    bool encodes_arrays;
} zarr_codec;

/* A piece of the library's work. It reports its own failures. */
typedef void (*zarr_task)(void *argument, uint64_t index, uint32_t worker);

/* Runs `task` once for each index below `count`, and returns when all have finished. Tasks that overlap in time must
 * get different values of `worker`, below `workers`. Calls are never nested. */
typedef void (*zarr_parallel_for)(void *context, uint32_t workers, uint64_t count, zarr_task task, void *argument);

#endif
