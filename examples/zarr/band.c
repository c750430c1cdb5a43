/* A band is a part of a region that ends where chunks do, but is too large for memory. Reading it in C order would
 * decode each chunk many times. So it is decoded once, box by box, into a temporary file, and gathered from there. */
#include "command.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/statvfs.h>

enum { BOX_BYTES = 1 << 24, MAX_BOX_BYTES = 1 << 26 };

/* Boxes count the band's own values from 0, whatever its start and step in the array. */
static zarr_region extent_of(const band *kept) {
    zarr_region extent = {0};
    memcpy(extent.count, kept->region.count, sizeof extent.count);
    return extent;
}

/* Returns whether all are in the file. */
static bool write_boxes(invocation *run, band *kept, const zarr_options *options, zarr_status *status) {
    const zarr_region extent = extent_of(kept);
    zarr_region box, part = kept->region;
    kept->buffer = resize_or_fail(run, NULL, (size_t)product_of(kept->lengths, run->info.rank), kept->value_size);
    for (bool first = true; next_box(&extent, kept->lengths, run->info.rank, &box, first); first = false) {
        for (uint32_t axis = 0; axis < run->info.rank; axis++) {
            part.start[axis] = kept->region.start[axis] + box.start[axis] * step_of(&part, axis);
            part.count[axis] = box.count[axis];
        }
        const size_t size = (size_t)product_of(box.count, run->info.rank) * kept->value_size;
        *status = zarr_read(run->array, &part, kept->buffer, size, options, &run->error);
        if (*status != ZARR_OK || fwrite(kept->buffer, 1, size, kept->file) != size) return false;
    }
    return fflush(kept->file) == 0;
}

/* Half of the disk is left to others. */
static bool has_room(const band *kept, uint32_t rank) {
    struct statvfs disk;
    return product_of(kept->lengths, rank) <= MAX_BOX_BYTES / kept->value_size && kept->file != NULL &&
           fstatvfs(fileno(kept->file), &disk) == 0 &&
           product_of(kept->region.count, rank) <= (uint64_t)disk.f_bavail * disk.f_frsize / 2 / kept->value_size;
}

zarr_status open_band(invocation *run, band *kept, const zarr_region *region, size_t value_size,
                      const zarr_options *options) {
    zarr_status status = ZARR_OK;
    *kept = (band){.file = open_temporary(run), .region = *region, .value_size = value_size};
    for (uint32_t axis = 0; axis < run->info.rank; axis++) kept->lengths[axis] = count_in_chunk(run, region, axis);
    grow_box(kept->lengths, region->count, run->info.rank, BOX_BYTES / value_size, false);
    if (!has_room(kept, run->info.rank) || !write_boxes(run, kept, options, &status)) close_band(kept);
    return status;
}

static size_t position_in(const zarr_region *outer, const zarr_region *inner, uint32_t rank) {
    uint64_t position = 0;
    for (uint32_t axis = 0; axis < rank; axis++)
        position = position * outer->count[axis] + inner->start[axis] - outer->start[axis];
    return (size_t)position;
}

/* Returns false if they share nothing. */
static bool intersect(const zarr_region *one, const zarr_region *other, uint32_t rank, zarr_region *shared) {
    for (uint32_t axis = 0; axis < rank; axis++) {
        const uint64_t end = one->start[axis] + one->count[axis], other_end = other->start[axis] + other->count[axis];
        shared->start[axis] = one->start[axis] > other->start[axis] ? one->start[axis] : other->start[axis];
        if (shared->start[axis] >= end || shared->start[axis] >= other_end) return false;
        shared->count[axis] = (end < other_end ? end : other_end) - shared->start[axis];
    }
    return true;
}

static void scatter_rows(const band *kept, const zarr_region *shared, const zarr_region *wanted, uint32_t rank,
                         uint8_t *out) {
    uint64_t row_shape[ZARR_MAX_RANK] = {0};
    zarr_region row;
    for (uint32_t axis = 0; axis < rank; axis++) row_shape[axis] = axis + 1 < rank ? 1 : shared->count[axis];
    const size_t size = (size_t)product_of(row_shape, rank) * kept->value_size;
    const uint8_t *in = kept->buffer;
    for (bool first = true; next_box(shared, row_shape, rank, &row, first); first = false, in += size)
        memcpy(out + position_in(wanted, &row, rank) * kept->value_size, in, size);
}

void read_band(const invocation *run, const band *kept, const zarr_region *slab_region, uint8_t *out) {
    const uint32_t rank = run->info.rank;
    const zarr_region extent = extent_of(kept);
    zarr_region wanted = *slab_region, box, shared = {0};
    uint64_t passed = 0;
    for (uint32_t axis = 0; axis < rank; axis++)
        wanted.start[axis] = (wanted.start[axis] - kept->region.start[axis]) / step_of(&wanted, axis);
    for (bool first = true; next_box(&extent, kept->lengths, rank, &box, first); first = false) {
        if (intersect(&box, &wanted, rank, &shared)) {
            const size_t count = (size_t)product_of(shared.count, rank);
            const uint64_t offset = (passed + position_in(&box, &shared, rank)) * kept->value_size;
            if (fseeko(kept->file, (off_t)offset, SEEK_SET) != 0 ||
                fread(kept->buffer, kept->value_size, count, kept->file) != count)
                fail(run, "cannot read a temporary file: %s", strerror(errno));
            scatter_rows(kept, &shared, &wanted, rank, out);
        }
        passed += product_of(box.count, rank);
    }
}

void close_band(band *kept) {
    if (kept->file != NULL) fclose(kept->file);
    free(kept->buffer);
    *kept = (band){0};
}
