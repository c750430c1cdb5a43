/* Runs a chain of codecs over one chunk. */
#include "filters.h"

ZARRI_PRIVATE uint64_t zarri_encoded_room(uint64_t size) {
    return zarri_add(size, size / 128 + 96);
}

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

/* Runs `coder` from `*bytes` into the next stage, with ever more room until the output fits. */
static zarr_status zarri_run_growing(zarri_work *work, const zarri_codec *codec, zarri_coder coder, uint64_t room,
                                     uint64_t limit, zarri_bytes *bytes) {
    for (;; work->turn--) {
        zarri_transfer transfer = {*bytes, NULL, 0, SIZE_MAX, 0, NULL};
        room = ZARRI_MIN(room, limit);
        ZARRI_TRY(zarri_next_stage(work, room, &transfer.out));
        transfer.capacity = (size_t)room;
        const zarr_status status = coder(work, codec, &transfer);
        if (status == ZARR_OK) *bytes = zarri_bytes_of(transfer.out, transfer.size);
        if (!ZARRI_FULL || status != ZARR_ERR_BUFFER) return status;
        if (room == limit || transfer.size > limit)
            return ZARRI_FAIL(&work->call, ZARR_ERR_LIMIT, "the chunk exceeds max_chunk_bytes, %llu", ZARRI_ULL(limit));
        room = transfer.size > room ? transfer.size : 4 * room;
    }
}

static zarr_status zarri_strip_trailer(zarri_work *work, const zarri_codec *codec, zarri_bytes *bytes) {
    zarri_transfer transfer = {*bytes, NULL, 0, SIZE_MAX, 0, NULL};
    ZARRI_TRY(codec->kind->decode(work, codec, &transfer));
    bytes->size = transfer.size;
    return ZARR_OK;
}

ZARRI_PRIVATE zarr_status zarri_chain_decode(zarri_work *work, const zarri_chain *chain, size_t skip,
                                             const zarri_source *source, zarri_bytes *out) {
    const size_t limit = work->call.store->options.max_chunk_bytes;
    if (ZARRI_FULL && source->size > zarri_encoded_room(limit))
        return ZARRI_FAIL(&work->call, ZARR_ERR_LIMIT, "the chunk exceeds max_chunk_bytes, %llu", ZARRI_ULL(limit));
    work->turn = 1;
    ZARRI_TRY(zarri_source_view(&work->call, source, 0, source->size, &work->stages[0], out));
    for (size_t i = chain->count; i > skip; i--) {
        const zarri_codec *codec = &chain->codecs[i - 1];
        const uint64_t guess = ZARRI_MAX(work->stages[work->turn % 2].capacity, 2 * zarri_encoded_room(out->size));
        ZARRI_TRY(!ZARRI_FULL || codec->kind->is_trailer
                      ? zarri_strip_trailer(work, codec, out)
                      : zarri_run_growing(work, codec, codec->kind->decode, guess, limit, out));
    }
    return ZARR_OK;
}

ZARRI_PRIVATE zarr_status zarri_wrong_size(zarri_call *call, uint64_t found, size_t expected) {
    return ZARRI_FAIL(call, ZARR_ERR_CORRUPT, "the chunk holds %llu bytes of values; this array's chunks have %zu",
                      ZARRI_ULL(found), expected);
}

/* For codecs that make the chunk from its first byte on. */
static zarr_status zarri_decode_whole(zarri_work *work, const zarri_codec *codec, zarri_bytes in, size_t size,
                                      zarri_walk *walk) {
    zarri_transfer transfer = {in, walk->user, size, walk->end, 0, NULL};
    const bool straight = walk->run == size;
    if (!straight) ZARRI_TRY(zarri_next_stage(work, zarri_encoded_room(size), &transfer.out));
    const zarr_status status = codec->kind->decode(work, codec, &transfer);
    if (status == ZARR_ERR_BUFFER)
        return ZARRI_FAIL(&work->call, ZARR_ERR_CORRUPT, "the chunk decodes to more than this array's %zu bytes", size);
    if (status != ZARR_OK) return status;
    if (transfer.size != size) return zarri_wrong_size(&work->call, transfer.size, size);
    if (!straight) zarri_walk_to_user(walk, transfer.out, 0, size);
    return ZARR_OK;
}

ZARRI_PRIVATE zarr_status zarri_chain_read(zarri_work *work, const zarri_chain *chain, const zarri_source *source,
                                           size_t size, zarri_walk *walk) {
    const zarri_codec *first = chain->count > 0 && !chain->codecs->kind->is_trailer ? chain->codecs : NULL;
    const bool blosc = first != NULL && first->kind->parse == zarri_blosc_parse;
    zarri_source decoded;
    work->turn = 0;
#ifndef ZARR_TINY
    if (first != NULL && first->filter != NULL) work->values = size / first->filter->plain_size;
#endif
    if (chain->count > (blosc ? 1U : 0U)) {
        zarri_bytes bytes;
        if (source->bytes == NULL) ZARRI_TRY(zarri_buffer_presize(&work->call, work->stages, zarri_encoded_room(size)));
        ZARRI_TRY(zarri_chain_decode(work, chain, first != NULL, source, &bytes));
        if (ZARRI_BEYOND_BLOSC && first != NULL && !blosc) return zarri_decode_whole(work, first, bytes, size, walk);
        zarri_source_over(&decoded, bytes);
        source = &decoded;
    }
    return blosc ? zarri_blosc_read(work, source, size, walk) : zarri_uncompressed_read(work, source, size, walk);
}

#ifndef ZARR_NO_WRITE
static zarr_status zarri_encode_step(zarri_work *work, const zarri_codec *codec, zarri_bytes *bytes) {
    const zarri_buffer *last = &work->stages[(work->turn + 1) % 2];
    if (codec->kind->is_trailer && bytes->data == last->data && last->capacity - bytes->size >= ZARRI_CRC_SIZE) {
        zarri_transfer transfer = {*bytes, last->data, last->capacity, SIZE_MAX, 0, NULL};
        ZARRI_TRY(codec->kind->encode(work, codec, &transfer));
        bytes->size = transfer.size;
        return ZARR_OK;
    }
    const uint64_t limit = zarri_encoded_room(work->call.store->options.max_chunk_bytes);
    return zarri_run_growing(work, codec, codec->kind->encode, zarri_encoded_room(bytes->size), limit, bytes);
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

ZARRI_PRIVATE zarr_status zarri_chain_write(zarri_work *work, const zarri_chain *chain, zarri_walk *walk,
                                            zarri_sink *sink) {
    zarri_bytes bytes = zarri_bytes_of(walk->user, walk->end);
    const bool blosc = chain->count > 0 && chain->codecs->kind->parse == zarri_blosc_parse;
    const bool scattered = walk->run < walk->end;
    work->turn = 0;
    if (chain->count == 0 && scattered) return zarri_uncompressed_write(work, walk, sink);
    if (blosc || scattered) {
        zarri_transfer transfer = {bytes, NULL, (size_t)zarri_encoded_room(bytes.size), SIZE_MAX, bytes.size, NULL};
        ZARRI_TRY(zarri_next_stage(work, transfer.capacity, &transfer.out));
        if (blosc) ZARRI_TRY(zarri_blosc_write(work, chain->codecs, walk, &transfer));
        else zarri_walk_from_user(walk, transfer.out, 0, bytes.size);
        bytes = zarri_bytes_of(transfer.out, transfer.size);
    }
#ifdef ZARR_USE_ZSTD
    if (chain->count == 1 && chain->codecs->kind->parse == zarri_zstd_parse && bytes.size >= ZARRI_LARGE_FOR_ZSTD)
        return zarri_zstd_write(work, chain->codecs, bytes, sink);
#endif
    for (size_t i = blosc; i < chain->count; i++) ZARRI_TRY(zarri_encode_step(work, &chain->codecs[i], &bytes));
    return zarri_sink_write(&work->call, sink, bytes);
}
#endif
