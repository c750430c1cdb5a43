/* numcodecs' shuffle, which is HDF5's: the first byte of every element, then the second, and so on. */
#include "filters.h"

/* `element_size` starts as what the format means by a size of 0. */
ZARRI_PRIVATE zarr_status zarri_shuffle_parse(zarri_call *call, zarri_codec *codec, const char *settings) {
    const bool v2 = zarri_json_get(settings, "id") != NULL;
    int32_t size = v2 ? 4 : codec->type_size;
    ZARRI_TRY(zarri_codec_setting(call, settings, "elementsize", 0, INT32_MAX, &size));
    if (size != 0) codec->element_size = (uint32_t)size;
    return ZARR_OK;
}

/* Bytes after the last whole element stay as they are. */
static zarr_status zarri_shuffle_run(const zarri_work *work, const zarri_codec *codec, zarri_transfer *transfer,
                                     bool encoding) {
    const zarri_kernels *kernels = &work->call.store->kernels;
    const size_t width = codec->element_size, count = transfer->in.size / width;
    uint8_t *planes[16], *const in = zarri_unconst(transfer->in.data), *const out = transfer->out;
    transfer->size = transfer->in.size;
    if (transfer->size > transfer->capacity) return ZARR_ERR_BUFFER;
    memcpy(out + count * width, in + count * width, transfer->size % width);
    if (width <= ZARRI_COUNT(planes)) {
        const zarri_rows rows = {encoding ? in : out, 0, 0, 0, count * width, 1};
        for (size_t b = 0; b < width; b++) planes[b] = (encoding ? out : in) + b * count;
        (encoding ? kernels->shuffle : kernels->unshuffle)(&rows, planes, width);
        return ZARR_OK;
    }
    for (size_t i = 0; i < count; i++)
        for (size_t b = 0; b < width; b++)
            out[encoding ? b * count + i : i * width + b] = in[encoding ? i * width + b : b * count + i];
    return ZARR_OK;
}

ZARRI_PRIVATE zarr_status zarri_shuffle_decode(zarri_work *work, const zarri_codec *codec, zarri_transfer *transfer) {
    return zarri_shuffle_run(work, codec, transfer, false);
}

#ifndef ZARR_NO_WRITE
ZARRI_PRIVATE zarr_status zarri_shuffle_encode(zarri_work *work, const zarri_codec *codec, zarri_transfer *transfer) {
    return zarri_shuffle_run(work, codec, transfer, true);
}
#endif
