/* The lz4 codec: the decoded size in four bytes, then one LZ4 block. With ZARR_USE_LZ4, liblz4 codes the block. */
#include "codecs.h"

enum { ZARRI_LZ4_HEADER = 4, ZARRI_LZ4_MAX_RATIO = 255, ZARRI_LZ4_MAX_INPUT = 0x7e000000 };

#ifdef ZARR_USE_LZ4
#include <lz4.h>

ZARRI_PRIVATE bool zarri_lz4_decompress(const zarri_work *work, zarri_transfer *stream) {
    const char *in = (const char *)stream->in.data;
    char *out = (char *)stream->out;
    (void)work;
    if (stream->in.size > INT32_MAX || stream->capacity > INT32_MAX) return false;
    const int size = (int)stream->in.size, capacity = (int)stream->capacity;
    return (stream->wanted < stream->capacity
                ? LZ4_decompress_safe_partial(in, out, size, (int)stream->wanted, capacity)
                : LZ4_decompress_safe(in, out, size, capacity)) >= (int)stream->wanted;
}

#ifndef ZARR_NO_WRITE
#include <lz4hc.h>

ZARRI_PRIVATE size_t zarri_lz4_table_size(const zarri_codec *codec, size_t input_size) {
    (void)input_size;
    return (size_t)(codec->high_compression ? LZ4_sizeofStateHC() : LZ4_sizeofState());
}

ZARRI_PRIVATE zarr_status zarri_lz4_compress(zarri_work *work, const zarri_codec *codec, zarri_transfer *transfer) {
    ZARRI_TRY(zarri_buffer_reset(&work->call, &work->table, zarri_lz4_table_size(codec, transfer->in.size)));
    const int made = (codec->high_compression ? LZ4_compress_HC_extStateHC : LZ4_compress_fast_extState)(
        work->table.data, (const char *)transfer->in.data, (char *)transfer->out, (int)transfer->in.size,
        (int)ZARRI_MIN(transfer->capacity, INT32_MAX), codec->level);
    transfer->size = (size_t)made;
    return made > 0 ? ZARR_OK : ZARR_ERR_BUFFER;
}
#endif
#endif

ZARRI_PRIVATE zarr_status zarri_lz4_parse(zarri_call *call, zarri_codec *codec, const char *settings) {
    codec->level = 1;
    return zarri_codec_setting(call, settings, "acceleration", 1, 65537, &codec->level);
}

ZARRI_PRIVATE zarr_status zarri_lz4_decode(zarri_work *work, const zarri_codec *codec, zarri_transfer *transfer) {
    const zarri_bytes in = transfer->in;
    (void)codec;
    if (in.size > ZARRI_LZ4_HEADER && zarri_load32(in.data) / ZARRI_LZ4_MAX_RATIO <= in.size) {
        transfer->size = zarri_load32(in.data);
        if (transfer->size > transfer->capacity) return ZARR_ERR_BUFFER;
        const size_t wanted = ZARRI_MIN(transfer->wanted, transfer->size);
        zarri_transfer block = {
            {in.data + ZARRI_LZ4_HEADER, in.size - ZARRI_LZ4_HEADER}, transfer->out, transfer->size, wanted, 0, NULL};
        if (zarri_lz4_decompress(work, &block)) return ZARR_OK;
    }
    return ZARRI_FAIL(&work->call, ZARR_ERR_CORRUPT, "damaged lz4 data");
}

#ifdef ZARR_NO_WRITE
#define zarri_lz4_table_size(codec, input_size) ((void)(codec), (size_t)0)
#endif

ZARRI_PRIVATE uint64_t zarri_lz4_memory(const zarr_store *store, const zarri_codec *codec,
                                        const zarri_memory_case *input) {
    (void)store;
    if (!input->writing) return 0;
    return zarri_lz4_table_memory(zarri_lz4_table_size(codec, input->size), input);
}

#ifndef ZARR_NO_WRITE
ZARRI_PRIVATE zarr_status zarri_lz4_encode(zarri_work *work, const zarri_codec *codec, zarri_transfer *transfer) {
    zarri_transfer block = {
        transfer->in, transfer->out + ZARRI_LZ4_HEADER, transfer->capacity - ZARRI_LZ4_HEADER, SIZE_MAX, 0, NULL};
    if (transfer->in.size > ZARRI_LZ4_MAX_INPUT)
        return ZARRI_FAIL(&work->call, ZARR_ERR_LIMIT, "the chunk is too large for %s", "lz4");
    ZARRI_TRY(zarri_lz4_compress(work, codec, &block));
    zarri_store32(transfer->out, transfer->in.size);
    transfer->size = ZARRI_LZ4_HEADER + block.size;
    return ZARR_OK;
}
#endif
