/* gzip and zlib on libdeflate, which is two to three times as fast as zlib. It can only allocate through one global
 * function, so it serves the stores that use malloc, and zlib.c those that have an allocator of their own. */
#include "codecs.h"
#ifdef ZARR_USE_LIBDEFLATE
#include <libdeflate.h>

static zarr_status zarri_libdeflate_lacks_memory(zarri_work *work) {
    return ZARRI_FAIL(&work->call, ZARR_ERR_MEMORY, "out of memory: no room for libdeflate's state");
}

ZARRI_PRIVATE void zarri_libdeflate_free(zarri_work *work) {
    libdeflate_free_decompressor((struct libdeflate_decompressor *)work->quick_inflater);
#ifndef ZARR_NO_WRITE
    libdeflate_free_compressor((struct libdeflate_compressor *)work->quick_deflater);
#endif
}

/* Either wrapper is taken, whichever the metadata names, and several members make one value. */
ZARRI_PRIVATE zarr_status zarri_libdeflate_decode(zarri_work *work, zarri_transfer *transfer) {
    if (work->quick_inflater == NULL) work->quick_inflater = libdeflate_alloc_decompressor();
    if (work->quick_inflater == NULL) return zarri_libdeflate_lacks_memory(work);
    zarri_bytes in = transfer->in;
    size_t size = 0;
    do {
        const bool gzip = in.size >= 2 && in.data[0] == 0x1f && in.data[1] == 0x8b;
        size_t taken = 0, made = 0;
        const enum libdeflate_result result = (gzip ? libdeflate_gzip_decompress_ex : libdeflate_zlib_decompress_ex)(
            (struct libdeflate_decompressor *)work->quick_inflater, in.data, in.size, transfer->out + size,
            transfer->capacity - size, &taken, &made);
        if (result != LIBDEFLATE_SUCCESS) return ZARR_ERR_CORRUPT;
        in = zarri_bytes_of(in.data + taken, in.size - taken);
        size += made;
    } while (in.size > 0);
    transfer->size = size;
    return ZARR_OK;
}

#ifndef ZARR_NO_WRITE
ZARRI_PRIVATE zarr_status zarri_libdeflate_encode(zarri_work *work, int level, bool gzip, zarri_transfer *transfer) {
    const int usual_level = 6;
    if (work->quick_deflater == NULL || work->quick_level != level) {
        libdeflate_free_compressor((struct libdeflate_compressor *)work->quick_deflater);
        work->quick_deflater = libdeflate_alloc_compressor(level < 0 ? usual_level : level);
        work->quick_level = level;
    }
    if (work->quick_deflater == NULL) return zarri_libdeflate_lacks_memory(work);
    transfer->size = (gzip ? libdeflate_gzip_compress : libdeflate_zlib_compress)(
        (struct libdeflate_compressor *)work->quick_deflater, transfer->in.data, transfer->in.size, transfer->out,
        transfer->capacity);
    return transfer->size > 0 ? ZARR_OK : ZARR_ERR_BUFFER;
}
#endif

#endif
