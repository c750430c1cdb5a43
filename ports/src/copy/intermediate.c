/* Rechunks in two passes, where each box of the target needs a little of very many chunks of the source.
 *
 * The first pass reads the source once, in slabs of whole chunks. It cuts each slab along the target's boxes, and
 * appends the pieces to the caller's temporary storage, compressed. Each piece links to the one before it in the same
 * box, so memory holds only a link for each box. The second pass follows a box's links. */
#include "copier.h"

enum { ZARRI_COPIER_MAX_PIECE_BYTES = 1 << 20, ZARRI_COPIER_MAX_LINKS = 1 << 18 };
/* Decoding each chunk so often costs more than the way through an intermediate. */
enum { ZARRI_COPIER_CROSSING_DECODINGS = 3 };

typedef struct zarri_copier_link {
    uint64_t offset, size; /* 0 bytes: there is no such piece. */
} zarri_copier_link;

/* A Blosc frame follows it. Only the process that wrote it reads it. */
typedef struct zarri_copier_piece {
    zarri_copier_link earlier;
    uint64_t start[ZARR_MAX_RANK], count[ZARR_MAX_RANK];
} zarri_copier_piece;

struct zarri_copier_intermediate {
    zarri_copier *copier;
    const zarri_copier_node *node;
    uint64_t lengths[ZARR_MAX_RANK]; /* A box's. */
    zarri_copier_link *last;         /* For each box. */
    uint64_t size;
    zarr_blosc_options codec;
    uint8_t *slab, *values, *record, *workspace;
    size_t piece_bytes, record_bytes, workspace_bytes;
};

static uint64_t zarri_copier_parts(uint64_t length, uint64_t part) {
    return length > 0 ? (length - 1) / part + 1 : 0;
}

static void zarri_copier_count_boxes(const zarri_copier_node *node, const uint64_t *lengths, uint64_t *counts) {
    for (uint32_t axis = 0; axis < node->rank; axis++)
        counts[axis] = zarri_copier_parts(node->shape[axis], node->block[axis]) *
                       zarri_copier_parts(node->block[axis], lengths[axis]);
}

static zarri_copier_link *zarri_copier_last_piece(const zarri_copier_intermediate *kept, const uint64_t *position) {
    const zarri_copier_node *node = kept->node;
    uint64_t counts[ZARR_MAX_RANK], index = 0;
    zarri_copier_count_boxes(node, kept->lengths, counts);
    for (uint32_t axis = 0; axis < node->rank; axis++) {
        const uint64_t block = node->block[axis], length = kept->lengths[axis];
        index = index * counts[axis] + position[axis] / block * zarri_copier_parts(block, length) +
                position[axis] % block / length;
    }
    return &kept->last[index];
}

static zarr_region zarri_copier_overlap(const zarr_region *one, const zarr_region *other, uint32_t rank) {
    zarr_region both = ZARR_ZERO_INIT;
    for (uint32_t axis = 0; axis < rank; axis++) {
        const uint64_t end =
            ZARRI_COPIER_MIN(one->start[axis] + one->count[axis], other->start[axis] + other->count[axis]);
        both.start[axis] = ZARRI_COPIER_MAX(one->start[axis], other->start[axis]);
        both.count[axis] = end > both.start[axis] ? end - both.start[axis] : 0;
    }
    return both;
}

static size_t zarri_copier_offset_in(const zarri_copier_node *node, const zarr_region *box, const uint64_t *position) {
    uint64_t index = 0;
    for (uint32_t axis = 0; axis < node->rank; axis++)
        index = index * box->count[axis] + position[axis] - box->start[axis];
    return (size_t)index * node->value_size;
}

/* Copies the values that two dense boxes have in common. */
static void zarri_copier_copy_overlap(const zarri_copier_node *node, uint8_t *out, const zarr_region *to,
                                      const uint8_t *in, const zarr_region *from) {
    const zarr_region both = zarri_copier_overlap(to, from, node->rank);
    uint64_t run[ZARR_MAX_RANK];
    zarr_region part;
    bool is_dense = true;
    for (uint32_t axis = node->rank; axis-- > 0;) {
        run[axis] = is_dense ? both.count[axis] : 1;
        is_dense = is_dense && both.count[axis] == to->count[axis] && both.count[axis] == from->count[axis];
    }
    const size_t size = (size_t)zarri_copier_product(run, node->rank) * node->value_size;
    for (bool first = true; zarri_copier_next_box(&both, run, node->rank, &part, first); first = false)
        memcpy(out + zarri_copier_offset_in(node, to, part.start), in + zarri_copier_offset_in(node, from, part.start),
               size);
}

static zarr_status zarri_copier_append_piece(zarri_copier_intermediate *kept, const zarr_region *slab,
                                             const zarr_region *region) {
    zarri_copier *copier = kept->copier;
    const zarr_copy_temporary *temporary = copier->options.temporary;
    const size_t bytes = (size_t)zarri_copier_product(region->count, kept->node->rank) * kept->node->value_size;
    zarri_copier_link *last = zarri_copier_last_piece(kept, region->start);
    zarri_copier_piece piece;
    size_t size;
    piece.earlier = *last;
    memcpy(piece.start, region->start, sizeof piece.start);
    memcpy(piece.count, region->count, sizeof piece.count);
    memcpy(kept->record, &piece, sizeof piece);
    zarri_copier_copy_overlap(kept->node, kept->values, region, kept->slab, slab);
    ZARRI_COPIER_TRY(zarr_blosc_compress(kept->record + sizeof piece, kept->record_bytes - sizeof piece, &size,
                                         kept->values, bytes, &kept->codec, kept->workspace, kept->workspace_bytes,
                                         copier->error));
    last->offset = kept->size;
    last->size = size += sizeof piece;
    kept->size += size;
    return temporary->write(temporary->context, last->offset, kept->record, size, copier->error);
}

static zarr_status zarri_copier_cut_block(zarri_copier_intermediate *kept, const zarr_region *slab,
                                          const zarr_region *block) {
    const uint32_t rank = kept->node->rank;
    const zarr_region touched = zarri_copier_touched(block, slab, kept->lengths, rank);
    zarr_region box, piece;
    for (bool is_first = true; zarri_copier_next_box(&touched, kept->lengths, rank, &box, is_first); is_first = false) {
        const zarr_region both = zarri_copier_overlap(&box, slab, rank);
        uint64_t lengths[ZARR_MAX_RANK];
        for (uint32_t axis = 0; axis < rank; axis++) lengths[axis] = 1;
        zarri_copier_grow(kept->copier, lengths, both.count, rank, kept->piece_bytes / kept->node->value_size);
        for (bool first = true; zarri_copier_next_box(&both, lengths, rank, &piece, first); first = false)
            ZARRI_COPIER_TRY(zarri_copier_append_piece(kept, slab, &piece));
    }
    return ZARR_OK;
}

static zarr_status zarri_copier_cut_slab(void *context, const uint64_t *start, const zarr_region *slab, uint64_t done,
                                         uint64_t total) {
    zarri_copier_intermediate *kept = (zarri_copier_intermediate *)context;
    const zarri_copier_node *node = kept->node;
    const zarr_region whole = zarri_copier_whole(node->shape, node->rank);
    const zarr_region touched = zarri_copier_touched(&whole, slab, node->block, node->rank);
    const size_t size = (size_t)zarri_copier_product(slab->count, node->rank) * node->value_size;
    zarr_region block;
    (void)start;
    ZARRI_COPIER_TRY(zarri_copier_report_progress(kept->copier, node, done / 2, total));
    ZARRI_COPIER_TRY(zarri_copier_read_box(kept->copier, node, slab, kept->slab, size));
    for (bool first = true; zarri_copier_next_box(&touched, node->block, node->rank, &block, first); first = false)
        ZARRI_COPIER_TRY(zarri_copier_cut_block(kept, slab, &block));
    return ZARR_OK;
}

static zarr_status zarri_copier_run_first_pass(zarri_copier_intermediate *kept) {
    const zarri_copier_node *node = kept->node;
    uint64_t slab[ZARR_MAX_RANK] = {0};
    zarri_copier_source_chunk(node, slab);
    zarri_copier_grow(kept->copier, slab, node->shape, node->rank, node->box_bytes / node->value_size * 2);
    kept->slab =
        (uint8_t *)zarri_copier_allocate(kept->copier, zarri_copier_product(slab, node->rank) * node->value_size);
    ZARRI_COPIER_TRY(zarri_copier_check_memory(kept->copier));
    const zarr_status status = zarri_copier_each_box(kept->copier, node, slab, slab, zarri_copier_cut_slab, kept);
    zarri_copier_release(kept->copier, kept->slab);
    return status;
}

/* Like the source's, so that the pieces are about as small as its chunks, and the build has it. */
static zarr_blosc_options zarri_copier_choose_piece_codec(const zarri_copier_node *node) {
    zarr_blosc_options codec = ZARR_ZERO_INIT;
    const uint32_t source = node->source_codec;
    codec.value_size = (uint32_t)node->value_size;
    if (source == ZARR_CODEC_ZSTD || source == ZARR_CODEC_BLOSC_ZSTD) codec.codec = ZARR_CODEC_BLOSC_ZSTD;
    if (source == ZARR_CODEC_GZIP || source == ZARR_CODEC_ZLIB || source == ZARR_CODEC_BLOSC_ZLIB)
        codec.codec = ZARR_CODEC_BLOSC_ZLIB;
    if (codec.codec != ZARR_CODEC_BLOSC_LZ4) codec.level = 2;
    codec.shuffle = node->source_shuffle;
    codec.block_size = ZARRI_COPIER_MAX_PIECE_BYTES / 4;
    return codec;
}

static bool zarri_copier_chunks_cross(const zarri_copier_node *node, const uint64_t *lengths) {
    uint64_t chunk[ZARR_MAX_RANK];
    double decodings = 1;
    zarri_copier_source_chunk(node, chunk);
    for (uint32_t axis = 0; axis < node->rank; axis++)
        decodings *= (double)zarri_copier_parts(chunk[axis], lengths[axis]);
    return decodings >= (double)ZARRI_COPIER_CROSSING_DECODINGS;
}

ZARRI_COPIER_PRIVATE zarr_status zarri_copier_open_intermediate(zarri_copier *copier, const zarri_copier_node *node,
                                                                const uint64_t *lengths,
                                                                zarri_copier_intermediate **opened) {
    uint64_t counts[ZARR_MAX_RANK] = {0};
    zarri_copier_count_boxes(node, lengths, counts);
    const uint64_t boxes = zarri_copier_product(counts, node->rank);
    /* A vast array that stores little has more boxes than links would fit. */
    const bool links_fit =
        boxes <= ZARRI_COPIER_MAX(node->box_bytes / 4 / sizeof(zarri_copier_link), (uint64_t)ZARRI_COPIER_MAX_LINKS);
    *opened = NULL;
    if (copier->options.temporary == NULL || !links_fit || !zarri_copier_chunks_cross(node, lengths)) return ZARR_OK;
    zarri_copier_intermediate *kept = (zarri_copier_intermediate *)zarri_copier_keep(copier, sizeof *kept);
    if (kept == NULL) return zarri_copier_check_memory(copier);
    *opened = kept;
    kept->copier = copier;
    kept->node = node;
    memcpy(kept->lengths, lengths, node->rank * sizeof *lengths);
    kept->codec = zarri_copier_choose_piece_codec(node);
    kept->piece_bytes = ZARRI_COPIER_MAX(node->value_size, (size_t)ZARRI_COPIER_MAX_PIECE_BYTES);
    kept->record_bytes = sizeof(zarri_copier_piece) + kept->piece_bytes + ZARR_BLOSC_OVERHEAD;
    kept->workspace_bytes = (size_t)zarr_blosc_memory(kept->piece_bytes, ZARR_TO_WRITE, &kept->codec);
    kept->values = (uint8_t *)zarri_copier_allocate(copier, kept->piece_bytes);
    kept->record = (uint8_t *)zarri_copier_allocate(copier, kept->record_bytes);
    kept->workspace = (uint8_t *)zarri_copier_allocate(copier, kept->workspace_bytes);
    kept->last = (zarri_copier_link *)zarri_copier_allocate(copier, boxes * sizeof *kept->last);
    ZARRI_COPIER_TRY(zarri_copier_check_memory(copier));
    memset(kept->last, 0, (size_t)boxes * sizeof *kept->last);
    return zarri_copier_run_first_pass(kept);
}

static void zarri_copier_repeat_fill(const zarri_copier_node *node, uint8_t *out, size_t size) {
    memcpy(out, node->source_fill, node->value_size);
    for (size_t done = node->value_size; done < size; done *= 2)
        memcpy(out + done, out, ZARRI_COPIER_MIN(done, size - done));
}

ZARRI_COPIER_PRIVATE zarr_status zarri_copier_read_intermediate(const zarri_copier_intermediate *kept,
                                                                const zarr_region *box, void *out, size_t size) {
    zarri_copier *copier = kept->copier;
    const zarr_copy_temporary *temporary = copier->options.temporary;
    zarri_copier_piece piece;
    zarri_copier_repeat_fill(kept->node, (uint8_t *)out, size);
    for (zarri_copier_link link = *zarri_copier_last_piece(kept, box->start); link.size > 0; link = piece.earlier) {
        zarr_region region = ZARR_ZERO_INIT;
        size_t decoded;
        ZARRI_COPIER_TRY(
            temporary->read(temporary->context, link.offset, kept->record, (size_t)link.size, copier->error));
        memcpy(&piece, kept->record, sizeof piece);
        memcpy(region.start, piece.start, sizeof piece.start);
        memcpy(region.count, piece.count, sizeof piece.count);
        ZARRI_COPIER_TRY(zarr_blosc_decompress(kept->values, kept->piece_bytes, &decoded, kept->record + sizeof piece,
                                               (size_t)link.size - sizeof piece, kept->workspace, kept->workspace_bytes,
                                               copier->error));
        const bool is_sound = piece.earlier.size <= kept->record_bytes &&
                              piece.earlier.offset + piece.earlier.size <= link.offset &&
                              decoded == zarri_copier_product(piece.count, kept->node->rank) * kept->node->value_size;
        if (!is_sound) return zarri_copier_fail(copier, ZARR_ERR_CORRUPT, NULL, "the intermediate is damaged");
        zarri_copier_copy_overlap(kept->node, (uint8_t *)out, box, kept->values, &region);
    }
    return ZARR_OK;
}

ZARRI_COPIER_PRIVATE void zarri_copier_close_intermediate(zarri_copier_intermediate *kept) {
    if (kept == NULL) return;
    zarri_copier_release(kept->copier, kept->values);
    zarri_copier_release(kept->copier, kept->record);
    zarri_copier_release(kept->copier, kept->workspace);
    zarri_copier_release(kept->copier, kept->last);
}
