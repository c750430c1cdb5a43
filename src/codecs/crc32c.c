/* The crc32c codec. */
#include "filters.h"

static zarr_status zarri_refuse_location(zarri_call *call, const char *location) {
    return ZARRI_JSON_FAIL(call, ZARR_ERR_UNSUPPORTED, "crc32c's location", location, "that is not supported");
}

#if ZARRI_MORE_CODECS
static zarr_status zarri_crc32c_relocate(zarri_call *call, zarri_codec *codec, const char *location) {
    if (!zarri_json_is(location, "start")) return zarri_refuse_location(call, location);
    codec->kind = zarri_leading_crc32c_kind();
    codec->checksum_first = true;
    return ZARR_OK;
}
#else
#define zarri_crc32c_relocate(call, codec, location) ((void)(codec), zarri_refuse_location(call, location))
#endif

ZARRI_PRIVATE zarr_status zarri_crc32c_parse(zarri_call *call, zarri_codec *codec, const char *settings) {
    const char *location = zarri_json_get(settings, "location");
    return location == NULL || zarri_json_is(location, "end") ? ZARR_OK : zarri_crc32c_relocate(call, codec, location);
}

ZARRI_PRIVATE zarr_status zarri_crc32c_check(zarri_call *call, zarri_bytes *bytes) {
    if (bytes->size >= ZARRI_CRC_SIZE) {
        bytes->size -= ZARRI_CRC_SIZE;
        if (call->store->kernels.crc32c(bytes->data, bytes->size) == zarri_load32(bytes->data + bytes->size))
            return ZARR_OK;
    }
    return ZARRI_FAIL(call, ZARR_ERR_CORRUPT, "the crc32c checksum does not match");
}

ZARRI_PRIVATE zarr_status zarri_crc32c_decode(zarri_work *work, const zarri_codec *codec, zarri_transfer *transfer) {
    (void)codec;
    const zarr_status status = zarri_crc32c_check(&work->call, &transfer->in);
    transfer->size = transfer->in.size;
    return status;
}

#ifndef ZARR_NO_WRITE
ZARRI_PRIVATE zarr_status zarri_crc32c_encode(zarri_work *work, const zarri_codec *codec, zarri_transfer *transfer) {
    const zarri_bytes in = transfer->in;
    (void)codec;
    transfer->size = in.size + ZARRI_CRC_SIZE;
    if (transfer->size > transfer->capacity) return ZARR_ERR_BUFFER;
    if (transfer->out != in.data) memcpy(transfer->out, in.data, in.size);
    zarri_store32(transfer->out + in.size, work->call.store->kernels.crc32c(in.data, in.size));
    return ZARR_OK;
}
#endif
