/* Cuts regions into pieces that fit in memory. Where slabs are small, several threads each read one, so that decoding
 * goes on while a slab is printed. Every thread walks the same list of slabs, and skips those that others claimed. */
#include "command.h"

#include <pthread.h>
#include <stdlib.h>

/* A slab grows past the first size only to end where chunks or their blocks do, so that each is decoded once. */
enum { SLAB_BYTES = 1 << 23, MAX_SLAB_BYTES = 1 << 26, TYPICAL_ITEM_BYTES = 256 };
/* Decoding a chunk so often costs about as much as a way through a temporary file. */
enum { MAX_DECODINGS = 8 };

/* What the threads share. */
typedef struct slab_queue {
    invocation *run;
    const zarr_region *region;
    slab_options options;
    slab_visitor visit;
    void *context;
    size_t value_size, planned_size;
    uint32_t block_size;
    zarr_options read_options;
    uint64_t done, total; /* Values. Only the thread whose turn it is touches the first. */
    pthread_mutex_t mutex;
    pthread_cond_t turned;
    uint64_t claimed, visited; /* Slabs. These and the status are under the mutex. */
    zarr_status status;
} slab_queue;

/* One thread's own. */
typedef struct reader {
    slab_queue *queue;
    uint64_t passed; /* Slabs, its own and the others'. */
    bool stopped;
    band band;
    bool lacks_band; /* There was no room for one. */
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

static bool claim_slab(reader *in, uint64_t number) {
    slab_queue *queue = in->queue;
    pthread_mutex_lock(&queue->mutex);
    in->stopped = queue->status != ZARR_OK;
    const bool is_free = !in->stopped && queue->claimed == number;
    queue->claimed += is_free;
    pthread_mutex_unlock(&queue->mutex);
    return is_free;
}

/* Returns false if an earlier slab failed. */
static bool await_turn(slab_queue *queue, uint64_t number) {
    pthread_mutex_lock(&queue->mutex);
    while (queue->status == ZARR_OK && queue->visited != number) pthread_cond_wait(&queue->turned, &queue->mutex);
    const bool goes_on = queue->status == ZARR_OK;
    pthread_mutex_unlock(&queue->mutex);
    return goes_on;
}

static void end_turn(slab_queue *queue, zarr_status status) {
    pthread_mutex_lock(&queue->mutex);
    queue->visited++;
    queue->status = status;
    pthread_cond_broadcast(&queue->turned);
    pthread_mutex_unlock(&queue->mutex);
}

static void visit_slab(slab_queue *queue, slab *got) {
    const slab_options *options = &queue->options;
    queue->visit(queue->context, got);
    if (queue->value_size == 0) zarr_items_free(queue->run->array, &got->items);
    finish_output(queue->run);
    queue->done += got->count;
    report_progress(NULL, queue->total * options->pass + queue->done,
                    queue->total * (options->passes + !options->passes));
}

static void read_slab(reader *in, const zarr_region *region) {
    slab_queue *queue = in->queue;
    invocation *run = queue->run;
    const uint64_t number = in->passed++;
    if (!claim_slab(in, number)) return;
    slab got = {.count = (size_t)zarr_region_values(run->array, region)};
    const size_t size = got.count * queue->value_size;
    zarr_status status = ZARR_OK;
    zarr_error error;
    if (size > in->capacity) {
        free(in->buffer);
        in->buffer = large_pages.allocate(NULL, in->capacity = size);
        if (in->buffer == NULL) fail(run, "out of memory");
    }
    got.values = in->buffer;
    if (in->band.file != NULL) read_band(run, &in->band, region, got.values);
    else if (size > 0) status = zarr_read(run->array, region, got.values, size, &queue->read_options, &error);
    else status = zarr_read_items(run->array, region, &got.items, NULL, &error);
    in->stopped = status != ZARR_OK;
    if (!await_turn(queue, number)) return;
    if (status == ZARR_OK) visit_slab(queue, &got);
    else run->error = error;
    end_turn(queue, status);
}

static void read_slabs(reader *in, const zarr_region *region, uint32_t axis);

/* Returns false if it has to be read directly. The first slab always is, for whoever wants only the start. Slabs that
 * need a band are large, so there is no other thread. */
static bool read_through_band(reader *in, const zarr_region *region, uint32_t axis) {
    slab_queue *queue = in->queue;
    if (queue->value_size == 0 || in->band.file != NULL || in->lacks_band || in->passed == 0) return false;
    queue->status = open_band(queue->run, &in->band, region, queue->value_size, &queue->read_options);
    in->stopped = queue->status != ZARR_OK;
    in->lacks_band = in->band.file == NULL;
    if (in->lacks_band) return in->stopped;
    read_slabs(in, region, axis);
    close_band(&in->band);
    return true;
}

/* How many positions after this one are decoded with it. */
static uint64_t decoded_after(const slab_queue *queue, uint32_t axis, uint64_t position) {
    const uint64_t chunk = queue->run->info.chunks[axis], within = position % chunk;
    const uint64_t layers = layers_decoded_together(&queue->run->info, axis, queue->block_size);
    const uint64_t in_layers = layers - 1 - within % layers, in_chunk = chunk - 1 - within;
    return in_layers < in_chunk ? in_layers : in_chunk;
}

/* Reads `region`, whose axes before `axis` have a count of 1. */
static void read_slabs(reader *in, const zarr_region *region, uint32_t axis) {
    const invocation *run = in->queue->run;
    const size_t value_size = in->queue->planned_size;
    if (zarr_region_values(run->array, region) <= SLAB_BYTES / value_size || axis == run->info.rank) {
        read_slab(in, region);
        return;
    }
    zarr_region part = *region;
    part.count[axis] = 1;
    const uint64_t step = step_of(region, axis), row = zarr_region_values(run->array, &part);
    const uint64_t usual = SLAB_BYTES / value_size / row, most = MAX_SLAB_BYTES / value_size / row;
    for (uint64_t done = 0; !in->stopped && done < region->count[axis]; done += part.count[axis]) {
        const uint64_t start = part.start[axis] = region->start[axis] + done * step, left = region->count[axis] - done;
        uint64_t count = usual < 1 ? 1 : usual < left ? usual : left;
        count += decoded_after(in->queue, axis, start + (count - 1) * step) / step;
        part.count[axis] = count < left ? count : left;
        if (part.count[axis] > MAX_DECODINGS * (most > 0 ? most : 1) && read_through_band(in, &part, axis)) continue;
        if (count > most) count = most > 0 ? most : 1;
        part.count[axis] = count < left ? count : left;
        /* A server is asked for as much at once as memory allows. */
        const bool is_cut_again = most == 0 || (part.count[axis] == 1 && !run->is_remote);
        read_slabs(in, &part, is_cut_again ? axis + 1 : run->info.rank);
    }
}

static void *run_reader(void *queue) {
    reader in = {.queue = queue};
    read_slabs(&in, in.queue->region, 0);
    free(in.buffer);
    return NULL;
}

/* How many of the largest slabs that read_slabs may cut would fit in MAX_SLAB_BYTES. It may be 0. */
static uint64_t count_fitting_slabs(const slab_queue *queue) {
    const uint64_t most = MAX_SLAB_BYTES / queue->planned_size, usual = SLAB_BYTES / queue->planned_size;
    zarr_region part = *queue->region;
    for (uint32_t axis = 0; axis < queue->run->info.rank; axis++) {
        const uint64_t count = part.count[axis], in_unit = decoded_after(queue, axis, 0) / step_of(&part, axis);
        const uint64_t added = in_unit < count ? in_unit : count - 1;
        part.count[axis] = 1;
        const uint64_t row = zarr_region_values(queue->run->array, &part);
        if (added == 0 && row > usual) continue;
        return added < most ? most / row / ((usual > row ? usual / row : 1) + added) : 0;
    }
    return 0;
}

/* A server's store has many requests in flight for each slab, and the size of strings is only a guess. */
static uint32_t count_readers(const slab_queue *queue, uint32_t threads) {
    if (queue->run->is_remote || queue->value_size == 0) return 1;
    const uint64_t fitting = count_fitting_slabs(queue), slabs = queue->total / (SLAB_BYTES / queue->value_size + 1);
    const uint64_t most = fitting < slabs ? fitting : slabs;
    return most < 1 ? 1 : most < threads ? (uint32_t)most : threads;
}

zarr_status each_slab(invocation *run, const zarr_region *region, slab_options options, slab_visitor visit,
                      void *context) {
    slab_queue queue = {.run = run,
                        .region = region,
                        .options = options,
                        .visit = visit,
                        .context = context,
                        .total = zarr_region_values(run->array, region),
                        .mutex = PTHREAD_MUTEX_INITIALIZER,
                        .turned = PTHREAD_COND_INITIALIZER};
    const bool converts = options.as_dtype != 0 && options.as_dtype != run->info.dtype;
    queue.read_options.as_dtype = converts ? options.as_dtype : 0;
    queue.value_size = converts ? zarr_dtype_size(options.as_dtype) : run->info.value_size;
    queue.planned_size = queue.value_size > 0 ? queue.value_size : sampled_size(run, region);
    if (queue.total == 0) return ZARR_OK;
    if (queue.total > SLAB_BYTES / queue.planned_size) queue.block_size = find_blosc_block_size(run, region);
    const uint32_t threads = count_threads(run, 1), readers = count_readers(&queue, threads);
    if (readers > 1) queue.read_options.threads = (threads - 1) / readers + 1;
    run_on_threads(readers, run_reader, &queue);
    pthread_cond_destroy(&queue.turned);
    pthread_mutex_destroy(&queue.mutex);
    return queue.status;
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
