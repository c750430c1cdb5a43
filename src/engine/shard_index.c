/* A shard's index. Chunks are numbered in C order of the array's axes, however the index itself is laid out. */
#include "engine.h"

static zarr_status zarri_load_index(zarri_worker *worker, const void *context, uint8_t *into) {
    const zarri_shard *shard = (const zarri_shard *)context;
    zarri_call *call = &worker->work.call;
    zarri_bytes index = zarri_bytes_of(into, shard->level->size);
    ZARRI_TRY(zarri_source_read(call, &shard->source, shard->level->index_first ? 0 : shard->source.size - index.size,
                                index.size, into));
    for (unsigned i = 0; i < shard->level->index_checksums; i++)
        if (zarri_crc32c_check(call, &index) != ZARR_OK)
            return ZARRI_FAIL(call, ZARR_ERR_CORRUPT, "the shard index's crc32c checksum does not match");
    return ZARR_OK;
}

static zarr_status zarri_load_cached_index(zarri_worker *worker, const zarri_shard *shard, bool *served) {
    zarri_walk whole;
    zarri_walk_begin(&whole, shard->index, shard->level->size, NULL);
    return zarri_through_cache(worker, shard->depth, shard->level->size, zarri_load_index, shard, &whole, served);
}

/* Undoes the codecs that apply to a whole shard. */
static zarr_status zarri_decode_shard(zarri_worker *worker, zarri_tier *tier, zarri_source *source) {
    zarri_bytes bytes;
    ZARRI_TRY(zarri_chain_decode(&worker->work, &tier->level->chain, 0, source, &bytes));
    zarri_keep_stage(&worker->work, bytes, &tier->decoded);
    zarri_source_over(source, bytes);
    return ZARR_OK;
}

ZARRI_PRIVATE zarr_status zarri_shard_open(zarri_worker *worker, zarri_shard *shard, uint32_t depth,
                                           const zarri_source *source) {
    zarri_call *call = &worker->work.call;
    zarri_tier *tier = &worker->tiers[depth];
    const zarri_level *level = tier->level;
    memset(shard, 0, sizeof *shard);
    shard->level = level;
    shard->box = &tier->box;
    shard->depth = depth;
    shard->entries = zarri_shard_entries(level);
    ZARRI_TRY(zarri_buffer_reset(call, &tier->index, shard->level->size));
    shard->index = tier->index.data;
    if (source == NULL) {
        memset(shard->index, 0xff, shard->level->size);
        return ZARR_OK;
    }
    shard->source = *source;
    if (ZARRI_MORE_CODECS && level->chain.count > 0) ZARRI_TRY(zarri_decode_shard(worker, tier, &shard->source));
    if (shard->source.size < shard->level->size)
        return ZARRI_FAIL(call, ZARR_ERR_CORRUPT, "the shard has %llu bytes; its index alone needs %zu",
                          ZARRI_ULL(shard->source.size), shard->level->size);
    bool served = false;
    if (zarri_uses_cache(worker)) ZARRI_TRY(zarri_load_cached_index(worker, shard, &served));
    return served ? ZARR_OK : zarri_load_index(worker, shard, shard->index);
}

ZARRI_PRIVATE size_t zarri_number_in_shard(const zarri_job *job, const zarri_level *shard, const uint64_t *cell) {
    size_t number = 0;
    for (uint32_t i = 0; i < job->rank; i++) number = number * (size_t)shard->sides[i] + (size_t)cell[i];
    return number;
}

ZARRI_PRIVATE size_t zarri_shard_seek(zarri_worker *worker, const zarri_shard *shard, uint64_t n) {
    zarri_tier *tier = &worker->tiers[shard->depth + 1];
    zarri_box_cell(worker->job, shard->box, shard->level->inner, n, tier);
    return zarri_number_in_shard(worker->job, shard->level, tier->cell);
}

static uint8_t *zarri_shard_field(const zarri_job *job, const zarri_shard *shard, size_t number, size_t field) {
    const zarri_level *level = shard->level;
    uint32_t in_place = 0;
    while (in_place <= job->rank && level->order[in_place] == in_place) in_place++;
    if (ZARRI_FOR_SPEED && in_place > job->rank) return shard->index + 8 * (2 * number + field);
    size_t position = 0;
    for (uint32_t i = 0; i <= job->rank; i++) {
        const uint32_t axis = level->order[i];
        size_t rest = number;
        for (uint32_t later = axis + 1; later < job->rank; later++) rest /= (size_t)level->sides[later];
        const size_t side = axis < job->rank ? (size_t)level->sides[axis] : 2;
        position = position * side + (axis < job->rank ? rest % side : field);
    }
    return shard->index + 8 * position;
}

ZARRI_PRIVATE uint64_t zarri_shard_get(const zarri_job *job, const zarri_shard *shard, size_t number, size_t field) {
    return zarri_load(zarri_shard_field(job, shard, number, field), 8, shard->level->big_endian);
}

ZARRI_PRIVATE void zarri_shard_enter(const zarri_job *job, const zarri_shard *shard, size_t number, uint64_t offset,
                                     uint64_t size) {
    const bool big_endian = shard->level->big_endian;
    zarri_store(zarri_shard_field(job, shard, number, 0), 8, big_endian, size > 0 ? offset : UINT64_MAX);
    zarri_store(zarri_shard_field(job, shard, number, 1), 8, big_endian, size > 0 ? size : UINT64_MAX);
}

ZARRI_PRIVATE zarr_status zarri_shard_find(zarri_worker *worker, const zarri_shard *shard, size_t number,
                                           zarri_source *part, const zarri_source **found) {
    const uint64_t offset = zarri_shard_get(worker->job, shard, number, 0);
    const uint64_t size = zarri_shard_get(worker->job, shard, number, 1);
    const uint64_t first = shard->level->index_first ? shard->level->size : 0;
    *found = NULL;
    if ((offset & size) == UINT64_MAX) return ZARR_OK;
    if (size == 0 || offset < first || zarri_add(offset - first, size) > shard->source.size - shard->level->size)
        return ZARRI_FAIL(&worker->work.call, ZARR_ERR_CORRUPT, "the shard's index has no valid place for chunk %zu",
                          number);
    zarri_source_slice(part, &shard->source, offset, size);
    *found = part;
    return ZARR_OK;
}
