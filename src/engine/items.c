/* Chunks of variable-length items: a count, then each item's size and bytes, with 32-bit little-endian numbers.
 * The rest of the engine sees an item as a zarri_bytes, a value of fixed size. */
#include "writing.h"

/* The bytes of the items that one chunk gave to a read follow this. */
typedef struct zarri_item_block {
    struct zarri_item_block *next;
} zarri_item_block;

ZARRI_PRIVATE zarr_status zarri_load_items(zarri_worker *worker, const zarri_source *source) {
    zarri_call *call = &worker->work.call;
    const size_t count = zarri_chunk_size(worker) / sizeof(zarri_bytes);
    zarri_bytes in;
    zarri_walk whole;
    if (source == NULL) return zarri_load_chunk(worker, NULL, &whole);
    ZARRI_TRY(zarri_chain_decode(&worker->work, &worker->chunk_tier->level->chain, 0, source, &in));
    zarri_keep_stage(&worker->work, in, &worker->chunk_tier->decoded);
    if (in.size / 4 <= count || zarri_load32(in.data) != count)
        return ZARRI_FAIL(call, ZARR_ERR_CORRUPT, "the chunk does not hold this array's %zu items", count);
    ZARRI_TRY(zarri_buffer_reset(call, &worker->chunk, zarri_chunk_size(worker)));
    zarri_bytes *items = (zarri_bytes *)(void *)worker->chunk.data;
    size_t at = 4;
    for (size_t i = 0; i < count; i++) {
        if (in.size - at < 4 || zarri_load32(in.data + at) > in.size - at - 4)
            return ZARRI_FAIL(call, ZARR_ERR_CORRUPT, "item %zu runs past the end of the chunk", i);
        items[i] = zarri_bytes_of(in.data + at + 4, zarri_load32(in.data + at));
        at += 4 + items[i].size;
    }
    return at == in.size ? ZARR_OK
                         : ZARRI_FAIL(call, ZARR_ERR_CORRUPT, "%zu bytes follow the chunk's last item", in.size - at);
}

/* Counts the bytes of the selected items. With `to`, also moves them there. */
static size_t zarri_gather_items(zarri_walk *walk, uint8_t *chunk, uint8_t *to) {
    size_t total = 0;
    for (zarri_rows rows; zarri_walk_next(walk, ZARRI_WALK_DONE, &rows);) {
        for (size_t row = 0; row < rows.count; row++) {
            zarri_bytes *items = (zarri_bytes *)(void *)(chunk + rows.offset + row * rows.pitch);
            for (size_t i = 0; i < rows.size / sizeof *items; total += items[i++].size)
                if (to != NULL) items[i].data = (const uint8_t *)memcpy(to + total, items[i].data, items[i].size);
        }
    }
    zarri_walk_rewind(walk);
    return total;
}

ZARRI_PRIVATE zarr_status zarri_read_items(zarri_worker *worker, const zarri_source *source, const zarri_box *box) {
    zarri_walk walk;
    ZARRI_TRY(zarri_load_items(worker, source));
    zarri_chunk_walk(worker, box, &walk);
    const size_t size = zarri_gather_items(&walk, worker->chunk.data, NULL);
    zarri_item_block *block = (zarri_item_block *)zarri_allocate(&worker->work.call, (uint64_t)size + sizeof *block);
    if (block == NULL) return ZARR_ERR_MEMORY;
    block->next = (zarri_item_block *)worker->item_blocks;
    worker->item_blocks = block;
    zarri_gather_items(&walk, worker->chunk.data, (uint8_t *)(block + 1));
    zarri_walk_to_user(&walk, worker->chunk.data, 0, zarri_chunk_size(worker));
    return ZARR_OK;
}

ZARRI_PRIVATE void zarri_free_item_blocks(zarri_job *job) {
    for (uint32_t i = 0; i < job->worker_count; i++) {
        for (zarri_item_block *block = (zarri_item_block *)job->workers[i].item_blocks, *next; block != NULL;
             block = next) {
            next = block->next;
            zarri_release(job->call->allocator, block);
        }
    }
}

#ifndef ZARR_NO_WRITE
ZARRI_PRIVATE zarr_status zarri_write_items(zarri_worker *worker, const zarri_update *update, const zarri_source *old,
                                            const zarri_box *box, zarri_sink *sink) {
    const zarri_job *job = worker->job;
    zarri_call *call = &worker->work.call;
    const size_t count = zarri_chunk_size(worker) / sizeof(zarri_bytes),
                 limit = ZARRI_MIN(call->store->options.max_chunk_bytes, UINT32_MAX);
    const zarri_bytes fill = job->meta->fill;
    zarri_buffer *built = &worker->chunk_tier->built;
    zarri_walk walk;
    ZARRI_TRY(zarri_load_items(worker, old));
    zarri_chunk_walk(worker, box, &walk);
    zarri_walk_from_user(&walk, worker->chunk.data, 0, zarri_chunk_size(worker));
    const zarri_bytes *items = (const zarri_bytes *)(void *)worker->chunk.data;
    uint64_t size = 4;
    bool all_fill = !update->keeps_fill;
    for (size_t i = 0; i < count; i++) {
        size = zarri_add(size, 4 + (uint64_t)items[i].size);
        all_fill = all_fill && items[i].size == fill.size && memcmp(items[i].data, fill.data, fill.size) == 0;
    }
    if (all_fill) return ZARR_OK;
    if (size > limit)
        return ZARRI_FAIL(call, ZARR_ERR_LIMIT, "the chunk exceeds max_chunk_bytes, %llu", ZARRI_ULL(limit));
    ZARRI_TRY(zarri_buffer_reset(call, built, size));
    zarri_store32(built->data, count);
    for (size_t i = 0, at = 4; i < count; at += 4 + items[i++].size) {
        zarri_store32(built->data + at, items[i].size);
        memcpy(built->data + at + 4, items[i].data, items[i].size);
    }
    zarri_walk_begin(&walk, built->data, (size_t)size, NULL);
    return zarri_chain_write(&worker->work, &worker->chunk_tier->level->chain, &walk, sink);
}
#endif
