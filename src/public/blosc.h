/* Blosc frames in plain buffers, as c-blosc 1.x makes and reads them. These functions need no store and no allocator:
 * they work in `workspace`, which may have any alignment and holds nothing between calls. No buffers may overlap. */
#ifndef ZARRI_PUBLIC_BLOSC_H
#define ZARRI_PUBLIC_BLOSC_H
#include "arrays.h"

/* A frame is never longer than its input by more than this, the size of its header. */
#define ZARR_BLOSC_OVERHEAD 16

typedef struct zarr_blosc_options {
    uint32_t codec;      /* One of the ZARR_CODEC_BLOSC_ values. */
    int32_t level;       /* From 1 to 9. 0: 5. */
    uint32_t shuffle;    /* A ZARR_SHUFFLE_ value. */
    uint32_t value_size; /* The bytes in each value that is shuffled. 0, or more than 255: 1. */
    uint32_t block_size; /* The bytes that are compressed at a time, which bounds the workspace. 0: automatic. */
} zarr_blosc_options;

/* The workspace that is enough to decompress any frame of up to `size` decoded bytes with these options, or with
 * ZARR_TO_WRITE also to compress one. */
ZARR_API uint64_t zarr_blosc_memory(size_t size, uint32_t purpose, const zarr_blosc_options *options);

#ifndef ZARR_NO_WRITE
/* Compresses `in` into one frame, and sets `*size` to its length. Returns ZARR_ERR_BUFFER if the frame would not fit
 * `capacity`; `in_size` + ZARR_BLOSC_OVERHEAD is always enough. A workspace that is too small is ZARR_ERR_MEMORY, and
 * an input of 2 GiB is ZARR_ERR_LIMIT. */
ZARR_API zarr_status zarr_blosc_compress(void *out, size_t capacity, size_t *size, const void *in, size_t in_size,
                                         const zarr_blosc_options *options, void *workspace, size_t workspace_size,
                                         zarr_error *error);
#endif

/* Reads the header of the frame in `in`. Sets `*size` to its decoded size, and `*options` to what zarr_blosc_memory
 * needs to know of it. Returns ZARR_ERR_CORRUPT, or ZARR_ERR_UNSUPPORTED for a compressor that this build lacks. */
ZARR_API zarr_status zarr_blosc_describe(size_t *size, zarr_blosc_options *options, const void *in, size_t in_size,
                                         zarr_error *error);

/* Decompresses the frame at the start of `in`, and sets `*size` to the decoded size. Fails as zarr_blosc_describe does,
 * with ZARR_ERR_BUFFER if that size exceeds `capacity`, or with ZARR_ERR_MEMORY if the workspace is too small. A frame
 * has no checksum, so damage can also give wrong bytes; it never leads outside the buffers. */
ZARR_API zarr_status zarr_blosc_decompress(void *out, size_t capacity, size_t *size, const void *in, size_t in_size,
                                           void *workspace, size_t workspace_size, zarr_error *error);

#endif
