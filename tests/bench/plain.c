/* What a C programmer would write without a Zarr library: pread, c-blosc or libzstd, memcpy. And the floor, which
 * only fetches the bytes and runs LZ4 or zstd over them. Both trust their files, and a little-endian host. */
#include "bench.h"
#include "zarr.h"
#include <blosc.h>
#include <fcntl.h>
#include <lz4.h>
#include <pthread.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zstd.h>

enum { MAX_THREADS = 64, INDEX_CHECKSUM = 4, BLOSC_LEVEL = 5, BLOSC_UNSPLIT = 0x10, TASK_BYTES = 1 << 19 };

typedef struct plain_worker plain_worker;

typedef struct plain_job {
    const bench_layout *layout;
    void (*handle)(plain_worker *, uint64_t chunk);
    uint8_t *values;
    size_t chunk_size;
    uint64_t chunks;
    uint64_t chunks_in_shard;
    uint64_t next_chunk;
} plain_job;

struct plain_worker {
    plain_job *job;
    uint8_t *encoded;
    uint8_t *decoded;
    uint64_t *index; /* The offset and size of each chunk in the open file. */
    uint64_t shard;
    int file;
    ZSTD_DCtx *decoder;
};

static size_t encoded_room(const plain_job *job) {
    return ZSTD_compressBound(job->chunk_size) + BLOSC_MAX_OVERHEAD;
}

static uint64_t cell_count(const uint64_t *outer, const uint64_t *cell) {
    return outer[0] / cell[0] * (outer[1] / cell[1]) * (outer[2] / cell[2]);
}

static void cell_position(uint64_t number, const uint64_t *outer, const uint64_t *cell, uint64_t *position) {
    for (size_t axis = BENCH_RANK; axis-- > 0;) {
        position[axis] = number % (outer[axis] / cell[axis]);
        number /= outer[axis] / cell[axis];
    }
}

static void shard_path(const bench_layout *layout, uint64_t shard, char *path, size_t capacity) {
    uint64_t at[BENCH_RANK];
    cell_position(shard, layout->shape, layout->shards, at);
    snprintf(path, capacity, "%s/c/%u/%u/%u", layout->path, (unsigned)at[0], (unsigned)at[1], (unsigned)at[2]);
}

static void copy_chunk(plain_worker *worker, uint64_t chunk, bool to_values) {
    const plain_job *job = worker->job;
    const bench_layout *layout = job->layout;
    uint64_t shard[BENCH_RANK], at[BENCH_RANK];
    cell_position(chunk / job->chunks_in_shard, layout->shape, layout->shards, shard);
    cell_position(chunk % job->chunks_in_shard, layout->shards, layout->chunks, at);
    for (size_t axis = 0; axis < BENCH_RANK; axis++)
        at[axis] = shard[axis] * layout->shards[axis] + at[axis] * layout->chunks[axis];
    const size_t row_size = layout->chunks[2] * layout->width;
    uint8_t *row = worker->decoded;
    for (uint64_t z = at[0]; z < at[0] + layout->chunks[0]; z++) {
        for (uint64_t y = at[1]; y < at[1] + layout->chunks[1]; y++, row += row_size) {
            uint8_t *values = job->values + ((z * layout->shape[1] + y) * layout->shape[2] + at[2]) * layout->width;
            memcpy(to_values ? values : row, to_values ? row : values, row_size);
        }
    }
}

static void read_exactly(int file, void *into, uint64_t size, uint64_t offset) {
    bench_require(pread(file, into, size, (off_t)offset) == (ssize_t)size, "short read");
}

static void open_shard(plain_worker *worker, uint64_t shard) {
    const plain_job *job = worker->job;
    char path[4096];
    struct stat status;
    if (worker->file >= 0) close(worker->file);
    shard_path(job->layout, shard, path, sizeof path);
    worker->shard = shard;
    worker->file = open(path, O_RDONLY);
    bench_require(worker->file >= 0 && fstat(worker->file, &status) == 0, path);
    const uint64_t size = (uint64_t)status.st_size, index_size = job->chunks_in_shard * 2 * sizeof *worker->index;
    worker->index[0] = 0;
    worker->index[1] = size;
    if (job->chunks_in_shard > 1)
        read_exactly(worker->file, worker->index, index_size, size - index_size - INDEX_CHECKSUM);
}

static size_t fetch(plain_worker *worker, uint64_t chunk, uint8_t *into) {
    const uint64_t shard = chunk / worker->job->chunks_in_shard;
    if (worker->file < 0 || worker->shard != shard) open_shard(worker, shard);
    const uint64_t *entry = worker->index + 2 * (chunk % worker->job->chunks_in_shard);
    bench_require(entry[1] <= encoded_room(worker->job), "a chunk is absent or too large");
    read_exactly(worker->file, into, entry[1], entry[0]);
    return entry[1];
}

static uint32_t load32(const uint8_t *bytes) {
    uint32_t value;
    memcpy(&value, bytes, sizeof value);
    return value;
}

/* Every block lands on the one before, in the cache, and a stream that is stored plain is not touched. */
static size_t run_lz4_over_frame(const uint8_t *frame, uint8_t *scratch) {
    const size_t size = load32(frame + 4), block_size = load32(frame + 8);
    const size_t streams = (frame[2] & BLOSC_UNSPLIT) != 0 ? 1 : frame[3], length = block_size / streams;
    size_t made = 0;
    if ((frame[2] & BLOSC_MEMCPYED) != 0) return size;
    for (size_t block = 0; block < size / block_size; block++) {
        const uint8_t *stream = frame + load32(frame + BLOSC_MAX_OVERHEAD + 4 * block);
        for (size_t i = 0; i < streams; i++, stream += 4 + load32(stream)) {
            if (load32(stream) == length) made += length;
            else
                made += (size_t)LZ4_decompress_safe((const char *)stream + 4, (char *)scratch + i * length,
                                                    (int)load32(stream), (int)length);
        }
    }
    return made;
}

static void decode_chunk(plain_worker *worker, uint64_t chunk) {
    const plain_job *job = worker->job;
    const uint32_t codec = job->layout->codec;
    size_t size = fetch(worker, chunk, codec == ZARR_CODEC_NONE ? worker->decoded : worker->encoded);
    if (codec == ZARR_CODEC_ZSTD)
        size = ZSTD_decompressDCtx(worker->decoder, worker->decoded, job->chunk_size, worker->encoded, size);
    else if (codec == ZARR_CODEC_BLOSC_LZ4 && job->values == NULL)
        size = run_lz4_over_frame(worker->encoded, worker->decoded);
    else if (codec == ZARR_CODEC_BLOSC_LZ4)
        size = (size_t)blosc_decompress_ctx(worker->encoded, worker->decoded, job->chunk_size, 1);
    bench_require(size == job->chunk_size, "a chunk decodes to the wrong size");
    if (job->values != NULL) copy_chunk(worker, chunk, true);
}

static int create_file(char *path, size_t root_length) {
    const int flags = O_WRONLY | O_CREAT | O_TRUNC, file = open(path, flags, 0666);
    if (file >= 0) return file;
    for (char *slash = strchr(path + root_length + 1, '/'); slash != NULL; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        mkdir(path, 0777);
        *slash = '/';
    }
    return open(path, flags, 0666);
}

static void encode_chunk(plain_worker *worker, uint64_t chunk) {
    const plain_job *job = worker->job;
    const bench_layout *layout = job->layout;
    char path[4096];
    copy_chunk(worker, chunk, false);
    const int shuffle = layout->shuffle == ZARR_SHUFFLE_BITS ? BLOSC_BITSHUFFLE : BLOSC_SHUFFLE;
    const int size = blosc_compress_ctx(BLOSC_LEVEL, shuffle, layout->width, job->chunk_size, worker->decoded,
                                        worker->encoded, encoded_room(job), "lz4", 0, 1);
    shard_path(layout, chunk, path, sizeof path);
    const int file = create_file(path, strlen(layout->path));
    bench_require(size > 0 && file >= 0 && write(file, worker->encoded, (size_t)size) == size, path);
    close(file);
}

static void *work(void *argument) {
    plain_job *job = argument;
    plain_worker worker = {.job = job, .file = -1, .decoder = ZSTD_createDCtx()};
    worker.encoded = malloc(encoded_room(job));
    worker.decoded = malloc(encoded_room(job));
    worker.index = calloc(2 * job->chunks_in_shard, sizeof *worker.index);
    bench_require(worker.encoded && worker.decoded && worker.index && worker.decoder, "out of memory");
    const uint64_t batch = (TASK_BYTES + job->chunk_size - 1) / job->chunk_size;
    for (uint64_t first; (first = __atomic_fetch_add(&job->next_chunk, batch, __ATOMIC_RELAXED)) < job->chunks;)
        for (uint64_t chunk = first; chunk < first + batch && chunk < job->chunks; chunk++) job->handle(&worker, chunk);
    if (worker.file >= 0) close(worker.file);
    ZSTD_freeDCtx(worker.decoder);
    free(worker.index);
    free(worker.decoded);
    free(worker.encoded);
    return NULL;
}

static void run(const bench_layout *layout, void (*handle)(plain_worker *, uint64_t), uint8_t *values,
                uint32_t threads) {
    plain_job job = {.layout = layout, .handle = handle, .values = values};
    job.chunk_size = layout->chunks[0] * layout->chunks[1] * layout->chunks[2] * layout->width;
    job.chunks = cell_count(layout->shape, layout->chunks);
    job.chunks_in_shard = cell_count(layout->shards, layout->chunks);
    pthread_t others[MAX_THREADS];
    bench_require(threads <= MAX_THREADS, "too many threads");
    for (uint32_t i = 1; i < threads; i++)
        bench_require(pthread_create(&others[i], NULL, work, &job) == 0, "no thread");
    work(&job);
    for (uint32_t i = 1; i < threads; i++) pthread_join(others[i], NULL);
}

/* With a NULL `out`, this is the floor. */
void bench_plain_read(const bench_layout *layout, uint8_t *out, uint32_t threads) {
    run(layout, decode_chunk, out, threads);
}

/* For Blosc without shards. It writes in place, with no lock and no rename. */
void bench_plain_write(const bench_layout *layout, uint8_t *values, uint32_t threads) {
    run(layout, encode_chunk, values, threads);
}

/* The floor of an atomic append: replacing a chunk and the metadata, with no lock, no read and no codec. */
void bench_plain_replace(const char *folder, const void *batch, size_t size, size_t count) {
    char temporary[4096], path[4096];
    snprintf(temporary, sizeof temporary, "%s/new", folder);
    for (size_t i = 0; i < 2 * count; i++) {
        snprintf(path, sizeof path, "%s/%zu", folder, i % 2);
        const int file = open(temporary, O_WRONLY | O_CREAT, 0666);
        bench_require(write(file, batch, size) == (ssize_t)size && close(file) == 0 && rename(temporary, path) == 0,
                      "cannot replace a file");
    }
}
