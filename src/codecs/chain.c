/* Runs a chain of codecs over one chunk. */
#include "filters.h"

ZARRI_PRIVATE uint64_t zarri_encoded_room(uint64_t size) {
    return zarri_add(size, size / 128 + 96);
}

#if ZARRI_CHAINS
ZARRI_PRIVATE uint64_t zarri_codec_room(const zarri_codec *codec, uint64_t size) {
    return codec->kind->room != NULL ? codec->kind->room(codec, size) : zarri_encoded_room(size);
}
#else
ZARRI_PRIVATE uint64_t zarri_codec_room(const zarri_codec *codec, uint64_t size) {
    (void)codec;
    return zarri_encoded_room(size);
}
#endif

ZARRI_PRIVATE zarr_status zarri_next_stage(zarri_work *work, uint64_t capacity, uint8_t **data) {
    zarri_buffer *stage = &work->stages[work->turn++ % 2];
    const zarr_status status = zarri_buffer_reset(&work->call, stage, capacity);
    *data = stage->data;
    return status;
}

ZARRI_PRIVATE void zarri_keep_stage(zarri_work *work, zarri_bytes bytes, zarri_buffer *keeper) {
    for (zarri_buffer *stage = work->stages; stage < work->stages + 2; stage++) {
        if (stage->data != bytes.data) continue;
        const zarri_buffer spare = *keeper;
        *keeper = *stage;
        *stage = spare;
        return;
    }
}

/* Runs `coder` from `*bytes` into the next stage. After ZARR_ERR_BUFFER, `*needed` is the room that it asks for. */
static zarr_status zarri_run_codec(zarri_work *work, const zarri_codec *codec, zarri_coder coder, uint64_t room,
                                   zarri_bytes *bytes, size_t *needed) {
    zarri_transfer transfer = {*bytes, NULL, (size_t)room, SIZE_MAX, 0, NULL};
    ZARRI_TRY(zarri_next_stage(work, room, &transfer.out));
    const zarr_status status = coder(work, codec, &transfer);
    if (status == ZARR_OK) *bytes = zarri_bytes_of(transfer.out, transfer.size);
    *needed = transfer.size;
    return status;
}

static zarr_status zarri_strip_trailer(zarri_work *work, const zarri_codec *codec, zarri_bytes *bytes) {
    zarri_transfer transfer = {*bytes, NULL, 0, SIZE_MAX, 0, NULL};
    ZARRI_TRY(codec->kind->decode(work, codec, &transfer));
    bytes->size = transfer.size;
    return ZARR_OK;
}

#if ZARRI_CHAINS
static zarr_status zarri_chunk_too_large(zarri_call *call, uint64_t limit) {
    return ZARRI_FAIL(call, ZARR_ERR_LIMIT, "the chunk exceeds max_chunk_bytes, %llu", ZARRI_ULL(limit));
}

static zarr_status zarri_check_stored_size(zarri_call *call, uint64_t size) {
    const size_t limit = call->store->options.max_chunk_bytes;
    return size <= zarri_encoded_room(limit) ? ZARR_OK : zarri_chunk_too_large(call, limit);
}

/* Runs `coder` with ever more room until the output fits. */
static zarr_status zarri_run_growing(zarri_work *work, const zarri_codec *codec, zarri_coder coder, uint64_t room,
                                     uint64_t limit, zarri_bytes *bytes) {
    for (size_t needed = 0;; work->turn--) {
        room = ZARRI_MIN(room, limit);
        const zarr_status status = zarri_run_codec(work, codec, coder, room, bytes, &needed);
        if (status != ZARR_ERR_BUFFER) return status;
        if (room == limit || needed > limit) return zarri_chunk_too_large(&work->call, limit);
        room = needed > room ? needed : 4 * room;
    }
}

static zarr_status zarri_decode_step(zarri_work *work, const zarri_codec *codec, zarri_bytes *bytes) {
    if (zarri_codec_can(codec, ZARRI_IS_TRAILER)) return zarri_strip_trailer(work, codec, bytes);
    const uint64_t guess = ZARRI_MAX(work->stages[work->turn % 2].capacity, 2 * zarri_encoded_room(bytes->size));
    return zarri_run_growing(work, codec, codec->kind->decode, guess, work->call.store->options.max_chunk_bytes, bytes);
}

ZARRI_INLINE zarr_status zarri_encode_into_stage(zarri_work *work, const zarri_codec *codec, zarri_bytes *bytes) {
    const uint64_t limit = zarri_encoded_room(work->call.store->options.max_chunk_bytes);
    return zarri_run_growing(work, codec, codec->kind->encode, zarri_codec_room(codec, bytes->size), limit, bytes);
}
#else
/* Only trailers follow the first codec, and no output is larger than expected. */
#define zarri_check_stored_size(call, size) ZARR_OK
#define zarri_decode_step zarri_strip_trailer

ZARRI_INLINE zarr_status zarri_encode_into_stage(zarri_work *work, const zarri_codec *codec, zarri_bytes *bytes) {
    size_t needed;
    return zarri_run_codec(work, codec, codec->kind->encode, zarri_encoded_room(bytes->size), bytes, &needed);
}
#endif

ZARRI_PRIVATE zarr_status zarri_chain_decode(zarri_work *work, const zarri_chain *chain, size_t skip,
                                             const zarri_source *source, zarri_bytes *out) {
    ZARRI_TRY(zarri_check_stored_size(&work->call, source->size));
    work->turn = 1;
    ZARRI_TRY(zarri_source_view(&work->call, source, 0, source->size, &work->stages[0], out));
    for (size_t i = chain->count; i > skip; i--) ZARRI_TRY(zarri_decode_step(work, &chain->codecs[i - 1], out));
    return ZARR_OK;
}

#if ZARRI_MORE_CHECKS
static const char *zarri_explain_size(const zarri_chain *chain, uint64_t found, size_t expected) {
    if (chain == NULL || !chain->may_be_netcdf_characters || found != expected / 4) return "";
    return "; netCDF 4.9.0 stored characters so: change the dtype from <U1 to |S1";
}
#else
#define zarri_explain_size(chain, found, expected) ""
#endif

ZARRI_PRIVATE zarr_status zarri_wrong_size(zarri_work *work, uint64_t found, size_t expected) {
    return ZARRI_FAIL(&work->call, ZARR_ERR_CORRUPT,
                      "the chunk holds %llu bytes of values; this array's chunks have %zu%s", ZARRI_ULL(found),
                      expected, zarri_explain_size(work->chain, found, expected));
}

ZARRI_PRIVATE zarr_status zarri_read_by_decoding(zarri_work *work, const zarri_codec *codec, const zarri_source *source,
                                                 size_t size, zarri_walk *walk) {
    zarri_transfer transfer = {{source->bytes, (size_t)source->size}, walk->user, size, walk->end, 0, NULL};
    const bool straight = walk->run == size;
    if (!straight) ZARRI_TRY(zarri_next_stage(work, zarri_encoded_room(size), &transfer.out));
    const zarr_status status = codec->kind->decode(work, codec, &transfer);
    if (status == ZARR_ERR_BUFFER)
        return ZARRI_FAIL(&work->call, ZARR_ERR_CORRUPT, "the chunk decodes to more than this array's %zu bytes", size);
    if (status != ZARR_OK) return status;
    if (transfer.size != size) return zarri_wrong_size(work, transfer.size, size);
    if (!straight) zarri_walk_to_user(walk, transfer.out, 0, size);
    return ZARR_OK;
}

#if ZARRI_SHORTCUTS
/* With these settings, each block that a write cuts holds whole values. */
ZARRI_PRIVATE void zarri_chain_ask_flip(const zarr_store *store, const zarri_chain *chain, size_t width,
                                        zarri_walk *walk) {
    const zarri_codec *first = chain->codecs;
    if (chain->count == 0 || !zarri_codec_can(first, ZARRI_FLIPS_BYTES) || store->options.max_block_bytes != 0) return;
    const bool planes_fit = first->type_size <= 16 && first->type_size % width == 0 && (width & (width - 1)) == 0;
    if (first->shuffle == ZARR_SHUFFLE_BYTES && planes_fit) walk->flip = (uint8_t)(width - 1);
}
#endif

ZARRI_PRIVATE zarr_status zarri_chain_read(zarri_work *work, const zarri_chain *chain, const zarri_source *source,
                                           size_t size, zarri_walk *walk) {
    const zarri_codec *first = chain->count > 0 && chain->codecs->kind->read != NULL ? chain->codecs : NULL;
    const bool in_ranges = chain->count == (first != NULL && zarri_codec_can(first, ZARRI_READS_RANGES) ? 1U : 0U);
    zarri_source decoded;
    work->turn = 0;
    work->chain = chain;
    work->chunk_size = size;
    if (!in_ranges) {
        zarri_bytes bytes;
        if (source->bytes == NULL)
            ZARRI_TRY(zarri_buffer_presize(&work->call, work->stages, zarri_codec_room(chain->codecs, size)));
        ZARRI_TRY(zarri_chain_decode(work, chain, first != NULL, source, &bytes));
        zarri_source_over(&decoded, bytes);
        source = &decoded;
    }
    return first != NULL ? first->kind->read(work, first, source, size, walk)
                         : zarri_uncompressed_read(work, source, size, walk);
}

#ifndef ZARR_NO_WRITE
static zarr_status zarri_encode_step(zarri_work *work, const zarri_codec *codec, zarri_bytes *bytes) {
    const zarri_buffer *last = &work->stages[(work->turn + 1) % 2];
    if (zarri_codec_can(codec, ZARRI_IS_TRAILER) && bytes->data == last->data &&
        last->capacity - bytes->size >= ZARRI_CRC_SIZE) {
        zarri_transfer transfer = {*bytes, last->data, last->capacity, SIZE_MAX, 0, NULL};
        ZARRI_TRY(codec->kind->encode(work, codec, &transfer));
        bytes->size = transfer.size;
        return ZARR_OK;
    }
    return zarri_encode_into_stage(work, codec, bytes);
}

/* Sends a scattered chunk window by window, so that it needs no copy of its own. */
static zarr_status zarri_uncompressed_write(zarri_work *work, zarri_walk *walk, zarri_sink *sink) {
    const size_t most = ZARRI_MIN(walk->end, work->call.store->driver.request_bytes);
    uint8_t *window;
    ZARRI_TRY(zarri_next_stage(work, most, &window));
    for (size_t base = 0; base < walk->end; base += most) {
        const size_t size = ZARRI_MIN(most, walk->end - base);
        zarri_walk_from_user(walk, window, base, size);
        ZARRI_TRY(zarri_sink_write(&work->call, sink, zarri_bytes_of(window, size)));
    }
    return ZARR_OK;
}

#if ZARRI_BEYOND_BLOSC
static bool zarri_chain_sends(const zarri_chain *chain, size_t size) {
    return chain->count == 1 && chain->codecs->kind->send != NULL && size >= ZARRI_LARGE_INPUT;
}
#else
#define zarri_chain_sends(chain, size) false
#endif

ZARRI_PRIVATE zarr_status zarri_chain_write(zarri_work *work, const zarri_chain *chain, zarri_walk *walk,
                                            zarri_sink *sink) {
    zarri_bytes bytes = zarri_bytes_of(walk->user, walk->end);
    const bool gathers = chain->count > 0 && chain->codecs->kind->gather != NULL;
    const bool scattered = walk->run < walk->end;
    work->turn = 0;
    if (chain->count == 0 && scattered) return zarri_uncompressed_write(work, walk, sink);
    if (gathers || scattered) {
        zarri_transfer transfer = {bytes, NULL, (size_t)zarri_encoded_room(bytes.size), SIZE_MAX, bytes.size, NULL};
        ZARRI_TRY(zarri_next_stage(work, transfer.capacity, &transfer.out));
        if (gathers) ZARRI_TRY(chain->codecs->kind->gather(work, chain->codecs, walk, &transfer));
        else zarri_walk_from_user(walk, transfer.out, 0, bytes.size);
        bytes = zarri_bytes_of(transfer.out, transfer.size);
    }
    if (zarri_chain_sends(chain, bytes.size)) return chain->codecs->kind->send(work, chain->codecs, bytes, sink);
    for (size_t i = gathers; i < chain->count; i++) ZARRI_TRY(zarri_encode_step(work, &chain->codecs[i], &bytes));
    return zarri_sink_write(&work->call, sink, bytes);
}
#endif
