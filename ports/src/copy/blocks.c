/* Cuts an array that is encoded anew into blocks and boxes.
 *
 * A block is a number of whole chunks or shards of the target, which are sent together. A box is what is read and
 * encoded at a time: a whole block, or a part of one large shard. Where absent chunks can be skipped, a box shrinks to
 * the bounds of what the source stores in it, so that the work follows what is stored. */
#include "copier.h"

/* A box grows past this size only to hold a chunk of the source, or one chunk of the target. */
enum { ZARRI_COPIER_BOX_BYTES = 1 << 24, ZARRI_COPIER_BLOCK_OBJECTS = 1 << 12 };
/* Each box rewrites its shard in memory, so a well-filled one is given only about this many. */
enum { ZARRI_COPIER_BOXES_IN_A_SHARD = 8 };
enum { ZARRI_COPIER_TYPICAL_ITEM_BYTES = 256, ZARRI_COPIER_SMALL_SHARD_BYTES = 1 << 20 };

static void zarri_copier_clip(uint64_t *clipped, const uint64_t *lengths, const zarri_copier_node *node) {
    for (uint32_t axis = 0; axis < node->rank; axis++)
        clipped[axis] = ZARRI_COPIER_MAX(ZARRI_COPIER_MIN(lengths[axis], node->shape[axis]), 1);
}

ZARRI_COPIER_PRIVATE void zarri_copier_grow(const zarri_copier *copier, uint64_t *lengths, const uint64_t *limits,
                                            uint32_t rank, uint64_t most) {
    const bool order_f = copier->reader != NULL && copier->reader->order_f;
    most /= zarri_copier_product(lengths, rank);
    for (uint32_t i = 0; i < rank && most > 1; i++) {
        const uint32_t axis = order_f ? i : rank - 1 - i;
        const uint64_t needed = limits[axis] > lengths[axis] ? (limits[axis] - 1) / lengths[axis] + 1 : 1;
        const uint64_t factor = ZARRI_COPIER_MIN(needed, most);
        lengths[axis] *= factor;
        most /= factor;
    }
}

/* First so that each chunk of the source is decoded once, and then up to `usual` bytes. */
static void zarri_copier_grow_box(const zarri_copier *copier, const zarri_copier_node *node, uint64_t *lengths,
                                  const uint64_t *limits, uint64_t usual, uint64_t most_values) {
    if (copier->options.memory != 0) usual = ZARRI_COPIER_MIN(usual, node->box_bytes);
    const uint64_t wide = ZARRI_COPIER_MAX(usual, node->box_bytes);
    if (node->array != NULL) {
        uint64_t covered[ZARR_MAX_RANK];
        zarri_copier_source_chunk(node, covered);
        for (uint32_t axis = 0; axis < node->rank; axis++)
            covered[axis] = ZARRI_COPIER_MIN(covered[axis], limits[axis]);
        zarri_copier_grow(copier, lengths, covered, node->rank, ZARRI_COPIER_MIN(wide / node->value_size, most_values));
    }
    zarri_copier_grow(copier, lengths, limits, node->rank, ZARRI_COPIER_MIN(usual / node->value_size, most_values));
}

/* From a chunk at the array's start, in its middle and at its end. */
static size_t zarri_copier_sample_item_size(const zarri_copier_node *node) {
    size_t size = ZARRI_COPIER_TYPICAL_ITEM_BYTES;
    zarr_array_info source;
    zarr_array_get_info(node->array, &source);
    for (uint64_t halves = 0; halves <= 2; halves++) {
        zarr_region sample = ZARR_ZERO_INIT;
        zarr_items items;
        for (uint32_t axis = 0; axis < node->rank; axis++) {
            sample.count[axis] = ZARRI_COPIER_MIN(source.chunks[axis], node->shape[axis]);
            sample.start[axis] = (node->shape[axis] - sample.count[axis]) / 2 * halves;
        }
        if (zarri_copier_product(sample.count, node->rank) == zarri_copier_product(node->shape, node->rank)) break;
        if (zarri_copier_product(sample.count, node->rank) == 0) break;
        sample = zarri_copier_in_source(node, &sample);
        if (zarr_read_items(node->array, &sample, &items, NULL, NULL) != ZARR_OK) continue; /* Its turn will tell. */
        size = ZARRI_COPIER_MAX(size, items.data_size / items.count);
        zarr_items_free(node->array, &items);
    }
    return size;
}

ZARRI_COPIER_PRIVATE zarr_status zarri_copier_choose_block(zarri_copier *copier, zarri_copier_node *node,
                                                           const zarr_array *drafted) {
    uint64_t block[ZARR_MAX_RANK] = {0};
    zarr_array_info target;
    zarr_array_get_info(drafted, &target);
    if (target.value_size == 0 && node->array == NULL)
        return zarri_copier_fail(copier, ZARR_ERR_TYPE, NULL, "a reader's values must have a fixed size");
    node->value_size = target.value_size > 0 ? target.value_size : zarri_copier_sample_item_size(node);
    zarri_copier_share_memory(copier, node, drafted);
    zarri_copier_clip(block, target.shards[0] != 0 ? target.shards : target.chunks, node);
    const uint64_t factors[] = {zarri_copier_product(block, node->rank), ZARRI_COPIER_BLOCK_OBJECTS};
    zarri_copier_grow_box(copier, node, block, node->shape, ZARRI_COPIER_BOX_BYTES, zarri_copier_product(factors, 2));
    node->block = zarri_copier_keep_lengths(copier, block, node->rank);
    return zarri_copier_check_memory(copier);
}

typedef struct zarri_copier_boxes {
    zarri_copier *copier;
    const zarri_copier_node *node;
    const uint64_t *block, *lengths; /* A block's and a box's. */
    uint64_t stored_values;
    /* The boxes that hold any of the source's chunks. Each has the rank, for the comparison to know. Then come, for
     * each axis in turn, the start of its block, its own start, and the start and the end of what is stored in it. */
    zarri_copier_list stored;
    size_t merged_count;
} zarri_copier_boxes;

static size_t zarri_copier_entry_width(uint32_t rank) {
    return 1 + 4 * (size_t)rank;
}

static int zarri_copier_compare_entries(const void *one, const void *other) {
    const uint64_t *a = (const uint64_t *)one, *b = (const uint64_t *)other;
    for (uint64_t i = 1; i <= 2 * a[0]; i++)
        if (a[i] != b[i]) return a[i] < b[i] ? -1 : 1;
    return 0;
}

static void zarri_copier_merge_entries(zarri_copier_boxes *boxes) {
    const size_t rank = boxes->node->rank, width = zarri_copier_entry_width(boxes->node->rank);
    uint64_t *entries = (uint64_t *)boxes->stored.items;
    size_t kept = 0;
    if (boxes->stored.count > 1)
        qsort(entries, boxes->stored.count, width * sizeof *entries, zarri_copier_compare_entries);
    for (size_t i = 0; i < boxes->stored.count; i++) {
        const uint64_t *entry = entries + i * width;
        if (kept == 0 || zarri_copier_compare_entries(entries + (kept - 1) * width, entry) != 0)
            memmove(entries + kept++ * width, entry, width * sizeof *entry);
        uint64_t *merged = entries + (kept - 1) * width;
        for (size_t start = 1 + 2 * rank, end = start + rank; end < width; start++, end++) {
            merged[start] = ZARRI_COPIER_MIN(merged[start], entry[start]);
            merged[end] = ZARRI_COPIER_MAX(merged[end], entry[end]);
        }
    }
    boxes->merged_count = boxes->stored.count = kept;
}

ZARRI_COPIER_PRIVATE zarr_region zarri_copier_touched(const zarr_region *outer, const zarr_region *stored,
                                                      const uint64_t *lengths, uint32_t rank) {
    zarr_region touched = ZARR_ZERO_INIT;
    for (uint32_t axis = 0; axis < rank; axis++) {
        const uint64_t start = ZARRI_COPIER_MAX(stored->start[axis], outer->start[axis]);
        const uint64_t end =
            ZARRI_COPIER_MIN(stored->start[axis] + stored->count[axis], outer->start[axis] + outer->count[axis]);
        touched.start[axis] = start - (start - outer->start[axis]) % lengths[axis];
        touched.count[axis] = end > start ? end - touched.start[axis] : 0;
    }
    return touched;
}

static zarr_status zarri_copier_note_boxes(zarri_copier_boxes *boxes, const zarr_region *block,
                                           const zarr_region *stored) {
    const uint32_t rank = boxes->node->rank;
    const zarr_region touched = zarri_copier_touched(block, stored, boxes->lengths, rank);
    zarr_region box;
    for (bool first = true; zarri_copier_next_box(&touched, boxes->lengths, rank, &box, first); first = false) {
        uint64_t *entry = (uint64_t *)zarri_copier_push(boxes->copier, &boxes->stored, 1,
                                                        zarri_copier_entry_width(rank) * sizeof *entry);
        if (entry == NULL) return zarri_copier_check_memory(boxes->copier);
        *entry++ = rank;
        for (uint32_t axis = 0; axis < rank; axis++) {
            entry[axis] = block->start[axis];
            entry[rank + axis] = box.start[axis];
            entry[2 * rank + axis] = ZARRI_COPIER_MAX(box.start[axis], stored->start[axis]);
            entry[3 * rank + axis] = box.start[axis] + box.count[axis];
        }
    }
    if (boxes->stored.count > 2 * boxes->merged_count + 1024) zarri_copier_merge_entries(boxes);
    return ZARR_OK;
}

static zarr_status zarri_copier_note_stored(void *context, const char *key, const zarr_region *chunk) {
    zarri_copier_boxes *boxes = (zarri_copier_boxes *)context;
    const zarri_copier_node *node = boxes->node;
    const zarr_region whole = zarri_copier_whole(node->shape, node->rank);
    const zarr_region stored = zarri_copier_in_target(node, chunk);
    const zarr_region touched = zarri_copier_touched(&whole, &stored, boxes->block, node->rank);
    zarr_region block;
    (void)key;
    for (bool first = true; zarri_copier_next_box(&touched, boxes->block, node->rank, &block, first); first = false)
        ZARRI_COPIER_TRY(zarri_copier_note_boxes(boxes, &block, &stored));
    return ZARR_OK;
}

static zarr_status zarri_copier_count_stored(void *context, const char *key, const zarr_region *chunk) {
    zarri_copier_boxes *boxes = (zarri_copier_boxes *)context;
    const zarr_region stored = zarri_copier_in_target(boxes->node, chunk);
    const uint64_t values = zarri_copier_product(stored.count, boxes->node->rank);
    (void)key;
    boxes->stored_values += ZARRI_COPIER_MIN(values, UINT64_MAX - boxes->stored_values);
    return ZARR_OK;
}

/* Asking a small shard which chunks it has costs more than reading its fill values. */
static zarr_status zarri_copier_each_stored(zarri_copier_boxes *boxes, zarri_copier_object_visitor visit) {
    const zarri_copier_node *node = boxes->node;
    zarr_array_info source;
    zarr_array_get_info(node->array, &source);
    const bool is_small =
        zarri_copier_product(source.shards, node->rank) <= ZARRI_COPIER_SMALL_SHARD_BYTES / node->value_size;
    const uint32_t flags = is_small ? ZARR_CHUNKS_WHOLE_SHARDS : 0;
    return zarri_copier_each_chunk(boxes->copier, node, node->array, flags, visit, boxes);
}

ZARRI_COPIER_PRIVATE zarr_status zarri_copier_choose_box(zarri_copier *copier, const zarri_copier_node *node,
                                                         const zarr_array_info *target, uint64_t *lengths) {
    zarri_copier_boxes boxes = ZARR_ZERO_INIT;
    boxes.copier = copier;
    boxes.node = node;
    uint64_t values = zarri_copier_product(node->block, node->rank);
    memcpy(lengths, node->block, node->rank * sizeof *lengths);
    if (target->shards[0] == 0 || values <= node->box_bytes / node->value_size) return ZARR_OK;
    if (node->skips_absent) {
        ZARRI_COPIER_TRY(zarri_copier_each_stored(&boxes, zarri_copier_count_stored));
        values = ZARRI_COPIER_MIN(values, boxes.stored_values);
    }
    const uint64_t share[] = {values / ZARRI_COPIER_BOXES_IN_A_SHARD, node->value_size};
    const uint64_t usual = ZARRI_COPIER_MAX(zarri_copier_product(share, 2), (uint64_t)ZARRI_COPIER_BOX_BYTES);
    zarri_copier_clip(lengths, target->chunks, node);
    zarri_copier_grow_box(copier, node, lengths, node->block, usual, UINT64_MAX);
    return ZARR_OK;
}

static zarr_status zarri_copier_each_stored_box(zarri_copier_boxes *boxes, zarri_copier_box_visitor visit,
                                                void *context) {
    const uint32_t rank = boxes->node->rank;
    ZARRI_COPIER_TRY(zarri_copier_each_stored(boxes, zarri_copier_note_stored));
    zarri_copier_merge_entries(boxes);
    for (size_t i = 0; i < boxes->stored.count; i++) {
        const uint64_t *entry = (const uint64_t *)boxes->stored.items + i * zarri_copier_entry_width(rank) + 1;
        zarr_region box = ZARR_ZERO_INIT;
        for (uint32_t axis = 0; axis < rank; axis++) {
            box.start[axis] = entry[2 * rank + axis];
            box.count[axis] = entry[3 * rank + axis] - box.start[axis];
        }
        ZARRI_COPIER_TRY(visit(context, entry, &box, i, boxes->stored.count));
    }
    return ZARR_OK;
}

static zarr_status zarri_copier_each_box_of_all(const zarri_copier_boxes *boxes, zarri_copier_box_visitor visit,
                                                void *context) {
    const zarri_copier_node *node = boxes->node;
    const uint32_t rank = node->rank;
    const zarr_region whole = zarri_copier_whole(node->shape, rank);
    zarr_region block, box;
    uint64_t done = 0;
    for (bool is_first = true; zarri_copier_next_box(&whole, boxes->block, rank, &block, is_first); is_first = false) {
        for (bool first = true; zarri_copier_next_box(&block, boxes->lengths, rank, &box, first); first = false) {
            ZARRI_COPIER_TRY(visit(context, block.start, &box, done, zarri_copier_product(node->shape, rank)));
            done += zarri_copier_product(box.count, rank);
        }
    }
    return ZARR_OK;
}

ZARRI_COPIER_PRIVATE zarr_status zarri_copier_each_box(zarri_copier *copier, const zarri_copier_node *node,
                                                       const uint64_t *block, const uint64_t *lengths,
                                                       zarri_copier_box_visitor visit, void *context) {
    zarri_copier_boxes boxes = ZARR_ZERO_INIT;
    boxes.copier = copier;
    boxes.node = node;
    boxes.block = block;
    boxes.lengths = lengths;
    const zarr_status status = node->skips_absent ? zarri_copier_each_stored_box(&boxes, visit, context)
                                                  : zarri_copier_each_box_of_all(&boxes, visit, context);
    zarri_copier_release(copier, boxes.stored.items);
    return status;
}
