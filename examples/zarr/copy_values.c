/* Copies an array into another layout, in boxes of whole chunks or shards of the target. */
#include "copy.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* A box grows past the first size only to hold a chunk of the source, or one object of the target. */
enum { BOX_BYTES = 1 << 24, MAX_BOX_BYTES = 1 << 26, MAX_BOX_OBJECTS = 1 << 12 };

typedef struct recoder {
    copier *copy;
    const planned_node *node;
    zarr_array *drafted;
    zarr_array_info info;
    zarr_region whole;
    uint64_t lengths[ZARR_MAX_RANK]; /* A box's. */
    uint8_t *buffer;
    uint64_t done, total;
    /* The boxes that hold any of the source's chunks. Each is the rank, for the comparison to know, and its start. */
    uint64_t *starts;
    size_t start_count, sorted_count;
} recoder;

static void choose_box(recoder *work) {
    const copier *copy = work->copy;
    const uint32_t rank = work->info.rank;
    const size_t value_size = copy->npy != NULL ? copy->header.stored_size : work->node->value_size;
    const bool order_f = copy->npy != NULL && copy->header.order_f;
    uint64_t covered[ZARR_MAX_RANK] = {0};
    for (uint32_t axis = 0; axis < rank; axis++) {
        const uint64_t length = work->info.shards[0] != 0 ? work->info.shards[axis] : work->info.chunks[axis];
        const uint64_t shape = work->whole.count[axis] = work->info.shape[axis], chunk = copy->from->info.chunks[axis];
        work->lengths[axis] = length < shape ? length : shape;
        covered[axis] = chunk < shape ? chunk : shape;
    }
    const uint64_t values = product_of(work->lengths, rank);
    const uint64_t most = values < UINT64_MAX / MAX_BOX_OBJECTS ? values * MAX_BOX_OBJECTS : UINT64_MAX;
    const uint64_t wide = MAX_BOX_BYTES / value_size, usual = BOX_BYTES / value_size;
    grow_box(work->lengths, covered, rank, wide < most ? wide : most, order_f);
    grow_box(work->lengths, work->info.shape, rank, usual < most ? usual : most, order_f);
}

static void read_npy_bytes(const copier *copy, uint8_t *into, size_t size, uint64_t offset) {
    for (ssize_t got; size > 0; into += got, size -= (size_t)got, offset += (uint64_t)got)
        if ((got = pread(fileno(copy->npy), into, size, (off_t)offset)) <= 0)
            fail(copy->from, "%s", got < 0 ? strerror(errno) : "the file shrank while it was read");
}

/* Leaves the values in the file's order. A run is as much of the box as lies in one piece there. */
static void read_npy_box(const recoder *work, const zarr_region *box) {
    const npy_header *header = &work->copy->header;
    const uint32_t rank = header->rank;
    zarr_region in_file = {0}, run;
    uint64_t shape[ZARR_MAX_RANK] = {0}, lengths[ZARR_MAX_RANK] = {0};
    bool is_joined = true;
    for (uint32_t i = rank; i-- > 0;) {
        const uint32_t axis = header->order_f ? rank - 1 - i : i;
        shape[i] = header->shape[axis];
        in_file.start[i] = box->start[axis];
        in_file.count[i] = box->count[axis];
        lengths[i] = is_joined ? box->count[axis] : 1;
        is_joined = is_joined && box->count[axis] == shape[i];
    }
    uint8_t *into = work->buffer;
    for (bool first = true; next_box(&in_file, lengths, rank, &run, first); first = false) {
        const size_t size = (size_t)product_of(run.count, rank) * header->stored_size;
        uint64_t position = 0;
        for (uint32_t i = 0; i < rank; i++) position = position * shape[i] + run.start[i];
        read_npy_bytes(work->copy, into, size, header->data_offset + position * header->stored_size);
        into += size;
    }
    unpack_npy(work->copy->from, header, work->buffer, (size_t)zarr_region_values(work->drafted, box));
}

static void draft_box(recoder *work, const zarr_region *box) {
    const copier *copy = work->copy;
    invocation *from = copy->from, *to = copy->to;
    const size_t size = (size_t)zarr_region_values(work->drafted, box) * work->info.value_size;
    uint64_t strides[ZARR_MAX_RANK];
    zarr_items items;
    if (work->info.value_size == 0) {
        check(from, zarr_read_items(from->array, box, &items, NULL, &from->error));
        const zarr_status status = zarr_write_items(work->drafted, box, &items, NULL, &to->error);
        zarr_items_free(from->array, &items);
        check(to, status);
        return;
    }
    if (copy->npy != NULL) read_npy_box(work, box);
    else check(from, zarr_read(from->array, box, work->buffer, size, NULL, &from->error));
    npy_strides(&copy->header, box->count, strides);
    check(to, zarr_write(work->drafted, box, work->buffer, size,
                         &(zarr_options){.strides = copy->header.order_f ? strides : NULL}, &to->error));
}

static void copy_box(recoder *work, const zarr_region *box) {
    copier *copy = work->copy;
    const bool is_resumed = copy->resumes && work->node == copy->nodes + copy->resumed_node;
    if (++work->done <= (is_resumed ? copy->resumed_box : 0)) return;
    draft_box(work, box);
    move_chunks(copy, work->node, work->drafted, box);
    if (work->done < work->total) note_checkpoint(copy, work->node, work->done);
    show_copied(copy, work->node, work->done, work->total);
}

static int compare_starts(const void *left, const void *right) {
    const uint64_t *a = left, *b = right;
    for (uint64_t i = 1; i <= *a; i++)
        if (a[i] != b[i]) return a[i] < b[i] ? -1 : 1;
    return 0;
}

static void drop_repeats(recoder *work) {
    const size_t width = work->info.rank + 1, size = width * sizeof *work->starts;
    size_t kept = 0;
    if (work->start_count > 0) qsort(work->starts, work->start_count, size, compare_starts);
    for (size_t i = 0; i < work->start_count; i++)
        if (kept == 0 || compare_starts(work->starts + (kept - 1) * width, work->starts + i * width) != 0)
            memmove(work->starts + kept++ * width, work->starts + i * width, size);
    work->sorted_count = work->start_count = kept;
}

static bool note_boxes(void *context, const char *key, const zarr_region *stored) {
    recoder *work = context;
    const uint32_t rank = work->info.rank;
    zarr_region touched = {0}, box;
    (void)key;
    for (uint32_t axis = 0; axis < rank; axis++) {
        const uint64_t start = stored->start[axis], length = work->info.shape[axis];
        if (start >= length) return true; /* The source has grown since the copy began. */
        touched.start[axis] = start - start % work->lengths[axis];
        touched.count[axis] =
            (stored->count[axis] < length - start ? start + stored->count[axis] : length) - touched.start[axis];
    }
    for (bool first = true; next_box(&touched, work->lengths, rank, &box, first); first = false) {
        work->starts = grow_list(work->copy->to, work->starts, work->start_count, (rank + 1) * sizeof *work->starts);
        uint64_t *entry = work->starts + work->start_count++ * (rank + 1);
        *entry = rank;
        memcpy(entry + 1, box.start, rank * sizeof *entry);
    }
    if (work->start_count > 2 * work->sorted_count + 1024) drop_repeats(work);
    return true;
}

/* The work is what is stored, however large the shape. */
static void copy_stored_boxes(recoder *work) {
    invocation *from = work->copy->from;
    const uint32_t rank = work->info.rank;
    check(from, list_objects(from, note_boxes, work));
    drop_repeats(work);
    work->total = work->start_count;
    for (size_t i = 0; i < work->start_count; i++) {
        zarr_region rest = {0}, box;
        memcpy(rest.start, work->starts + i * (rank + 1) + 1, rank * sizeof *rest.start);
        for (uint32_t axis = 0; axis < rank; axis++) rest.count[axis] = work->info.shape[axis] - rest.start[axis];
        next_box(&rest, work->lengths, rank, &box, true);
        copy_box(work, &box);
    }
}

static void copy_every_box(recoder *work) {
    const uint32_t rank = work->info.rank;
    zarr_region box = {0};
    for (uint32_t axis = 0; axis < rank; axis++)
        box.count[axis] = (work->info.shape[axis] - 1) / work->lengths[axis] + 1;
    work->total = product_of(box.count, rank);
    for (bool first = true; next_box(&work->whole, work->lengths, rank, &box, first); first = false)
        copy_box(work, &box);
}

void copy_values(copier *copy, const planned_node *node) {
    static recoder work;
    zarr_region largest;
    work = (recoder){.copy = copy, .node = node};
    check(copy->to, zarr_array_open(&work.drafted, copy->draft, node->to, NULL, &copy->to->error));
    zarr_array_get_info(work.drafted, &work.info);
    choose_box(&work);
    if (next_box(&work.whole, work.lengths, work.info.rank, &largest, true)) {
        const uint64_t count = zarr_region_values(work.drafted, &largest);
        work.buffer = resize_or_fail(copy->to, NULL, count < SIZE_MAX ? (size_t)count : SIZE_MAX,
                                     copy->npy != NULL ? copy->header.stored_size : work.info.value_size);
        (node->skips_absent ? copy_stored_boxes : copy_every_box)(&work);
    }
    free(work.buffer);
    free(work.starts);
    zarr_array_close(work.drafted);
}
