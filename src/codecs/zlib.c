/* The gzip and zlib codecs, on zlib. */
#include "codecs.h"
#ifdef ZARR_USE_ZLIB
#include "../os/os.h"
#include <zlib.h>

enum { ZARRI_ZLIB_WINDOW = 15, ZARRI_GZIP_WRAPPER = 16, ZARRI_EITHER_WRAPPER = 32, ZARRI_ZLIB_MEMORY_LEVEL = 8 };

typedef struct zarri_zlib_stream {
    z_stream stream;
    int window; /* With the wrapper's flag. */
    int level;
} zarri_zlib_stream;

/* Inside Blosc, the decoder gets no codec. */
ZARRI_INLINE bool zarri_is_gzip(const zarri_codec *codec) {
    return codec != NULL && codec->kind != NULL && codec->kind->variant == ZARRI_GZIP;
}

#ifdef ZARR_USE_LIBDEFLATE
#define zarri_uses_libdeflate(allocator) ((allocator)->allocate == zarri_heap().allocate)
#else
#define zarri_uses_libdeflate(allocator) ((void)(allocator), false)
#define zarri_libdeflate_decode(work, transfer) ZARR_ERR_CORRUPT
#define zarri_libdeflate_encode(work, level, gzip, transfer) ZARR_OK
#define zarri_libdeflate_free(work) ((void)0)
#endif

/* zlib documents 256 KiB to deflate and 32 KiB to inflate, and a few more for small objects. libdeflate documents
 * nothing: versions 1.14 and 1.26 take under 12 KiB to inflate, and under 660 KiB to deflate at any of zlib's levels.
 */
ZARRI_PRIVATE uint64_t zarri_zlib_memory(const zarr_store *store, const zarri_codec *codec,
                                         const zarri_memory_case *input) {
    const uint64_t to_inflate = 44 << 10, to_deflate = 272 << 10;
    (void)codec;
    if (zarri_uses_libdeflate(&store->allocator)) return 2 * to_inflate + (input->writing ? 1 << 20 : 0);
    return to_inflate + (input->writing ? to_deflate : 0);
}

static voidpf zarri_zlib_allocate(voidpf context, uInt count, uInt size) {
    return zarri_allocate((zarri_call *)context, (uint64_t)count * size);
}

static void zarri_zlib_release(voidpf context, voidpf memory) {
    zarri_release(((zarri_call *)context)->allocator, memory);
}

static void zarri_zlib_end(zarri_work *work, void **slot, int (*end)(z_streamp)) {
    if (*slot != NULL) end(&((zarri_zlib_stream *)*slot)->stream);
    zarri_release(work->call.allocator, *slot);
    *slot = NULL;
}

ZARRI_PRIVATE void zarri_zlib_free(zarri_work *work) {
    zarri_libdeflate_free(work);
    zarri_zlib_end(work, &work->inflater, inflateEnd);
#ifndef ZARR_NO_WRITE
    zarri_zlib_end(work, &work->deflater, deflateEnd);
#endif
}

ZARRI_PRIVATE zarr_status zarri_zlib_parse(zarri_call *call, zarri_codec *codec, const char *settings) {
    codec->level = 1;
    return zarri_codec_setting(call, settings, "level", Z_DEFAULT_COMPRESSION, Z_BEST_COMPRESSION, &codec->level);
}

/* Points the stream in `*slot` at the transfer. A new stream has no state yet. */
static zarr_status zarri_zlib_aim(zarri_work *work, void **slot, const zarri_transfer *transfer) {
    if ((uInt)transfer->in.size != transfer->in.size || (uInt)transfer->capacity != transfer->capacity)
        return ZARRI_FAIL(&work->call, ZARR_ERR_LIMIT, "gzip and zlib chunks must be under 4 GiB");
    if (*slot == NULL) *slot = zarri_allocate_zeroed(&work->call, sizeof(zarri_zlib_stream), false);
    if (*slot == NULL) return ZARR_ERR_MEMORY;
    z_stream *stream = &((zarri_zlib_stream *)*slot)->stream;
    stream->zalloc = zarri_zlib_allocate;
    stream->zfree = zarri_zlib_release;
    stream->opaque = &work->call;
    stream->next_in = zarri_unconst(transfer->in.data);
    stream->avail_in = (uInt)transfer->in.size;
    stream->next_out = transfer->out;
    stream->avail_out = (uInt)transfer->capacity;
    return ZARR_OK;
}

ZARRI_PRIVATE zarr_status zarri_zlib_decode(zarri_work *work, const zarri_codec *codec, zarri_transfer *transfer) {
    if (zarri_uses_libdeflate(work->call.allocator)) {
        const zarr_status status = zarri_libdeflate_decode(work, transfer);
        if (status != ZARR_ERR_CORRUPT) return status; /* Otherwise zlib finds the cause. */
    }
    ZARRI_TRY(zarri_zlib_aim(work, &work->inflater, transfer));
    z_stream *stream = &((zarri_zlib_stream *)work->inflater)->stream;
    int result =
        stream->state == NULL ? inflateInit2(stream, ZARRI_ZLIB_WINDOW + ZARRI_EITHER_WRAPPER) : inflateReset(stream);
    while (result == Z_OK) {
        result = inflate(stream, Z_FINISH);
        if (result == Z_STREAM_END && stream->avail_in > 0) result = inflateReset(stream); /* gzip's next member. */
    }
    if (result == Z_STREAM_END) transfer->size = transfer->capacity - stream->avail_out;
    if (result == Z_STREAM_END) return ZARR_OK;
    if (result == Z_MEM_ERROR) return ZARR_ERR_MEMORY;
    if (result == Z_BUF_ERROR && stream->avail_out == 0 && stream->avail_in > 0) return ZARR_ERR_BUFFER;
    return ZARRI_FAIL(&work->call, ZARR_ERR_CORRUPT, "damaged %s data: %s", zarri_is_gzip(codec) ? "gzip" : "zlib",
                      stream->msg != NULL ? stream->msg : "it ends early");
}

#ifndef ZARR_NO_WRITE
ZARRI_PRIVATE zarr_status zarri_zlib_encode(zarri_work *work, const zarri_codec *codec, zarri_transfer *transfer) {
    if (zarri_uses_libdeflate(work->call.allocator))
        return zarri_libdeflate_encode(work, codec->level, zarri_is_gzip(codec), transfer);
    const int window = ZARRI_ZLIB_WINDOW + (zarri_is_gzip(codec) ? ZARRI_GZIP_WRAPPER : 0);
    zarri_zlib_stream *deflater = (zarri_zlib_stream *)work->deflater;
    if (deflater != NULL && (deflater->window != window || deflater->level != codec->level))
        zarri_zlib_end(work, &work->deflater, deflateEnd);
    ZARRI_TRY(zarri_zlib_aim(work, &work->deflater, transfer));
    deflater = (zarri_zlib_stream *)work->deflater;
    deflater->window = window;
    deflater->level = codec->level;
    z_stream *stream = &deflater->stream;
    const int ready = stream->state != NULL ? deflateReset(stream)
                                            : deflateInit2(stream, codec->level, Z_DEFLATED, window,
                                                           ZARRI_ZLIB_MEMORY_LEVEL, Z_DEFAULT_STRATEGY);
    if (ready == Z_MEM_ERROR) return ZARR_ERR_MEMORY;
    if (ready != Z_OK) return ZARRI_FAIL(&work->call, ZARR_ERR_UNSUPPORTED, "zlib does not start (code %d)", ready);
    if (deflate(stream, Z_FINISH) != Z_STREAM_END) return ZARR_ERR_BUFFER;
    transfer->size = transfer->capacity - stream->avail_out;
    return ZARR_OK;
}
#endif

#endif
