/* numcodecs' checksums: four little-endian bytes before or after the data. */
#include "filters.h"
#ifdef ZARR_USE_ZLIB
#include <zlib.h>
#endif
#ifdef ZARR_USE_LIBDEFLATE
#include <libdeflate.h>
#endif

/* HDF5's: over big-endian words, and with 65535 in place of 0 for any sum that is not 0 itself. */
static uint32_t zarri_fletcher32(zarri_bytes bytes) {
    const size_t unreduced = 1 << 16; /* So many bytes cannot overflow the sums. */
    uint64_t sum = 0, sum_of_sums = 0;
    for (size_t at = 0; at < bytes.size;) {
        const size_t end = at + ZARRI_MIN(bytes.size - at, unreduced);
        for (; end - at >= 2; at += 2) sum_of_sums += sum += (uint32_t)bytes.data[at] << 8 | bytes.data[at + 1];
        if (at < end) sum_of_sums += sum += (uint32_t)bytes.data[at++] << 8;
        while (sum >> 16 != 0) sum = (sum & 0xffff) + (sum >> 16);
        while (sum_of_sums >> 16 != 0) sum_of_sums = (sum_of_sums & 0xffff) + (sum_of_sums >> 16);
    }
    return (uint32_t)(sum_of_sums << 16 | sum);
}

static uint32_t zarri_checksum(const zarri_work *work, const zarri_codec *codec, zarri_bytes bytes) {
    switch (codec->kind->variant) {
#ifdef ZARR_USE_LIBDEFLATE
    case ZARRI_CRC32: return libdeflate_crc32(0, bytes.data, bytes.size);
    case ZARRI_ADLER32: return libdeflate_adler32(1, bytes.data, bytes.size);
#elif defined(ZARR_USE_ZLIB)
    case ZARRI_CRC32: return (uint32_t)crc32_z(0, bytes.data, bytes.size);
    case ZARRI_ADLER32: return (uint32_t)adler32_z(1, bytes.data, bytes.size);
#endif
    case ZARRI_FLETCHER32: return zarri_fletcher32(bytes);
    default: return work->call.store->kernels.crc32c(bytes.data, bytes.size);
    }
}

ZARRI_PRIVATE zarr_status zarri_checksum_parse(zarri_call *call, zarri_codec *codec, const char *settings) {
    const char *location = zarri_json_get(settings, "location");
    codec->checksum_first =
        location != NULL ? zarri_json_is(location, "start") : codec->kind->variant != ZARRI_FLETCHER32;
    if (location == NULL || codec->checksum_first || zarri_json_is(location, "end")) return ZARR_OK;
    return ZARRI_JSON_FAIL(call, ZARR_ERR_METADATA, "a checksum's location", location, "expected \"start\" or \"end\"");
}

ZARRI_PRIVATE zarr_status zarri_checksum_decode(zarri_work *work, const zarri_codec *codec, zarri_transfer *transfer) {
    const zarri_bytes in = transfer->in;
    if (in.size >= ZARRI_CRC_SIZE) {
        const zarri_bytes data = {in.data + (codec->checksum_first ? ZARRI_CRC_SIZE : 0), in.size - ZARRI_CRC_SIZE};
        transfer->size = data.size;
        if (data.size > transfer->capacity) return ZARR_ERR_BUFFER;
        memcpy(transfer->out, data.data, data.size);
        if (zarri_checksum(work, codec, data) == zarri_load32(in.data + (codec->checksum_first ? 0 : data.size)))
            return ZARR_OK;
    }
    return ZARRI_FAIL(&work->call, ZARR_ERR_CORRUPT, "the %s checksum does not match", codec->kind->name);
}

#ifndef ZARR_NO_WRITE
ZARRI_PRIVATE zarr_status zarri_checksum_encode(zarri_work *work, const zarri_codec *codec, zarri_transfer *transfer) {
    const zarri_bytes in = transfer->in;
    transfer->size = in.size + ZARRI_CRC_SIZE;
    if (transfer->size > transfer->capacity) return ZARR_ERR_BUFFER;
    memcpy(transfer->out + (codec->checksum_first ? ZARRI_CRC_SIZE : 0), in.data, in.size);
    zarri_store32(transfer->out + (codec->checksum_first ? 0 : in.size), zarri_checksum(work, codec, in));
    return ZARR_OK;
}
#endif
