/* Cuts regions into pieces that fit in memory. */
#include "command.h"

#include <stdlib.h>
#include <sys/mman.h>

/* A slab grows past the first size only to end where chunks do, so that each is decoded once. */
enum { SLAB_BYTES = 1 << 23, MAX_SLAB_BYTES = 1 << 26, TYPICAL_ITEM_BYTES = 256 };
/* Decoding a chunk so often costs about as much as a way through a temporary file. */
enum { MAX_DECODINGS = 8 };

typedef struct reader {
    invocation *run;
    slab_options options;
    slab_visitor visit;
    void *context;
    size_t value_size, planned_size;
    band band;
    bool lacks_band; /* There was no room for one. */
    zarr_status status;
    uint64_t done, total;
    uint8_t *buffer;
    size_t capacity;
} reader;

uint64_t product_of(const uint64_t *lengths, uint32_t rank) {
    uint64_t product = 1;
    for (uint32_t axis = 0; axis < rank; axis++)
        if (__builtin_mul_overflow(product, lengths[axis], &product)) product = UINT64_MAX;
    return product;
}

uint64_t step_of(const zarr_region *region, uint32_t axis) {
    return region->step[axis] > 0 ? region->step[axis] : 1;
}

uint64_t count_in_chunk(const invocation *run, const zarr_region *region, uint32_t axis) {
    const uint64_t most = (run->info.chunks[axis] - 1) / step_of(region, axis) + 1;
    return most < region->count[axis] ? most : region->count[axis];
}

size_t planned_size(size_t value_size) {
    return value_size > 0 ? value_size : TYPICAL_ITEM_BYTES;
}

size_t sampled_size(const invocation *run, const zarr_region *region) {
    size_t size = planned_size(run->info.value_size);
    for (uint64_t halves = 0; run->info.value_size == 0 && halves <= 2; halves++) {
        zarr_region sample = *region;
        zarr_items items;
        for (uint32_t axis = 0; axis < run->info.rank; axis++) {
            sample.count[axis] = count_in_chunk(run, region, axis);
            sample.start[axis] += (region->count[axis] - sample.count[axis]) / 2 * halves * step_of(region, axis);
        }
        if (zarr_region_values(run->array, &sample) == zarr_region_values(run->array, region)) break;
        if (zarr_read_items(run->array, &sample, &items, NULL, NULL) != ZARR_OK) continue; /* Its turn will tell. */
        if (items.data_size / items.count > size) size = items.data_size / items.count;
        zarr_items_free(run->array, &items);
    }
    return size;
}

/* Faulting in a slab 4 KiB at a time takes longer than decoding it. */
static uint8_t *allocate_in_large_pages(const invocation *run, size_t size) {
    uint8_t *memory = resize_or_fail(run, NULL, size, 1);
#ifdef MADV_HUGEPAGE
    const size_t page = 1 << 21, skipped = (0 - (uintptr_t)memory) % page;
    if (size >= skipped + page) (void)madvise(memory + skipped, (size - skipped) / page * page, MADV_HUGEPAGE);
#endif
    return memory;
}

static void read_slab(reader *in, const zarr_region *region) {
    invocation *run = in->run;
    const zarr_options options = {.as_dtype = in->options.as_dtype};
    slab got = {.count = (size_t)zarr_region_values(run->array, region)};
    const size_t size = got.count * in->value_size;
    if (size > in->capacity) {
        free(in->buffer);
        in->buffer = allocate_in_large_pages(run, in->capacity = size);
    }
    got.values = in->buffer;
    if (in->band.file != NULL) read_band(run, &in->band, region, got.values);
    else if (in->value_size > 0) in->status = zarr_read(run->array, region, got.values, size, &options, &run->error);
    else in->status = zarr_read_items(run->array, region, &got.items, NULL, &run->error);
    if (in->status != ZARR_OK) return;
    in->visit(in->context, &got);
    if (in->value_size == 0) zarr_items_free(run->array, &got.items);
    finish_output(run);
    in->done += got.count;
    report_progress(NULL, in->total * in->options.pass + in->done,
                    in->total * (in->options.passes + !in->options.passes));
}

static void read_slabs(reader *in, const zarr_region *region, uint32_t axis);

/* Returns false if it has to be read directly. The first slab always is, for whoever wants only the start. */
static bool read_through_band(reader *in, const zarr_region *region, uint32_t axis) {
    if (in->value_size == 0 || in->band.file != NULL || in->lacks_band || in->done == 0) return false;
    in->status =
        open_band(in->run, &in->band, region, in->value_size, &(zarr_options){.as_dtype = in->options.as_dtype});
    in->lacks_band = in->band.file == NULL;
    if (in->lacks_band) return in->status != ZARR_OK;
    read_slabs(in, region, axis);
    close_band(&in->band);
    return true;
}

/* Reads `region`, whose axes before `axis` have a count of 1. */
static void read_slabs(reader *in, const zarr_region *region, uint32_t axis) {
    const zarr_array_info *info = &in->run->info;
    const size_t value_size = in->planned_size;
    if (zarr_region_values(in->run->array, region) <= SLAB_BYTES / value_size || axis == info->rank) {
        read_slab(in, region);
        return;
    }
    zarr_region part = *region;
    part.count[axis] = 1;
    const uint64_t step = step_of(region, axis), row = zarr_region_values(in->run->array, &part);
    const uint64_t usual = SLAB_BYTES / value_size / row, most = MAX_SLAB_BYTES / value_size / row,
                   chunk = info->chunks[axis];
    for (uint64_t done = 0; in->status == ZARR_OK && done < region->count[axis]; done += part.count[axis]) {
        const uint64_t start = part.start[axis] = region->start[axis] + done * step, left = region->count[axis] - done;
        uint64_t count = usual < 1 ? 1 : usual < left ? usual : left;
        count += (chunk - 1 - (start + (count - 1) * step) % chunk) / step;
        part.count[axis] = count < left ? count : left;
        if (part.count[axis] > MAX_DECODINGS * (most > 0 ? most : 1) && read_through_band(in, &part, axis)) continue;
        if (count > most) count = most > 0 ? most : 1;
        part.count[axis] = count < left ? count : left;
        read_slabs(in, &part, most > 0 ? info->rank : axis + 1);
    }
}

zarr_status each_slab(invocation *run, const zarr_region *region, slab_options options, slab_visitor visit,
                      void *context) {
    static reader in;
    if (options.as_dtype == run->info.dtype) options.as_dtype = 0;
    in = (reader){.run = run, .options = options, .visit = visit, .context = context};
    in.value_size = options.as_dtype != 0 ? zarr_dtype_size(options.as_dtype) : run->info.value_size;
    in.total = zarr_region_values(run->array, region);
    in.planned_size = in.value_size > 0 ? in.value_size : sampled_size(run, region);
    if (in.total > 0) read_slabs(&in, region, 0);
    free(in.buffer);
    return in.status;
}

bool next_box(const zarr_region *whole, const uint64_t *lengths, uint32_t rank, zarr_region *box, bool first) {
    uint32_t moved = rank;
    if (first) *box = *whole;
    while (!first && moved > 0 &&
           whole->start[moved - 1] + whole->count[moved - 1] - box->start[moved - 1] <= lengths[moved - 1]) {
        moved--;
        box->start[moved] = whole->start[moved];
    }
    if (first ? product_of(whole->count, rank) == 0 : moved == 0) return false;
    if (!first) box->start[moved - 1] += lengths[moved - 1];
    for (uint32_t axis = 0; axis < rank; axis++) {
        const uint64_t left = whole->start[axis] + whole->count[axis] - box->start[axis];
        box->count[axis] = left < lengths[axis] ? left : lengths[axis];
    }
    return true;
}

void grow_box(uint64_t *lengths, const uint64_t *limits, uint32_t rank, uint64_t most, bool first_axis_first) {
    for (uint32_t axis = 0; axis < rank; axis++) most /= lengths[axis] > 0 ? lengths[axis] : 1;
    for (uint32_t i = 0; i < rank && most > 1; i++) {
        const uint32_t axis = first_axis_first ? i : rank - 1 - i;
        const uint64_t needed =
            limits[axis] > lengths[axis] && lengths[axis] > 0 ? (limits[axis] - 1) / lengths[axis] + 1 : 1;
        const uint64_t factor = needed < most ? needed : most;
        lengths[axis] *= factor;
        most /= factor;
    }
}
