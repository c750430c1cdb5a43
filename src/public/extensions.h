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
} zarr_codec_call;

/* A bytes-to-bytes codec of your own. It may run on several threads at once. If the output does not fit, return
 * ZARR_ERR_BUFFER, and the call is repeated with more room. The library adds the key to your messages. */
typedef struct zarr_codec {
    /* The v3 name or v2 id; "numcodecs." before it matches too. Wins over a built-in bytes-to-bytes codec. */
    const char *name;
    void *context;
    zarr_status (*decode)(void *context, zarr_codec_call *call, zarr_error *error);
    zarr_status (*encode)(void *context, zarr_codec_call *call, zarr_error *error); /* NULL: read-only. */
} zarr_codec;

/* A piece of the library's work. It reports its own failures. */
typedef void (*zarr_task)(void *argument, uint64_t index, uint32_t worker);

/* Runs `task` once for each index below `count`, and returns when all have finished. Tasks that overlap in time must
 * get different values of `worker`, below `workers`. Calls are never nested. */
typedef void (*zarr_parallel_for)(void *context, uint32_t workers, uint64_t count, zarr_task task, void *argument);

#endif
