/* The floor of the rows on real data: moving the stored bytes, and running the codec's library over them. It does not
 * shuffle, filter, lock or rename, and a read fills no output buffer. It trusts its files, and a little-endian host. */
#include "bench.h"
#include <fcntl.h>
#include <libdeflate.h>
#include <lz4.h>
#include <pthread.h>
#include <string.h>
#include <unistd.h>
#include <zstd.h>

/* In the order of floor.py's CODECS. */
enum { BLOSC_LZ4, BLOSC_ZSTD, ZSTD, GZIP };
enum { MAX_THREADS = 64, FRAME_HEADER = 16, FRAME_PLAIN = 0x02, FRAME_UNSPLIT = 0x10 };

typedef struct floor_chunk {
    const char *path;
    uint64_t offset;
    uint64_t size;
    uint8_t *decoded;     /* If not NULL, a read keeps here what the codec made, and a write takes it from here. */
    uint64_t stream_size; /* A read sets it: how much the codec is given at a time. */
} floor_chunk;

typedef struct floor_job {
    floor_chunk *chunks;
    uint64_t count;
    uint64_t chunk_size;
    uint32_t codec;
    int32_t level;
    uint32_t threads;
    bool writing;
    uint64_t next;
} floor_job;

typedef struct floor_worker {
    const floor_job *job;
    uint8_t *encoded;
    uint8_t *scratch;
    ZSTD_DCtx *decoder;
    ZSTD_CCtx *encoder;
    struct libdeflate_decompressor *inflater;
    struct libdeflate_compressor *deflater;
} floor_worker;

static size_t load32(const uint8_t *bytes) {
    uint32_t value;
    memcpy(&value, bytes, sizeof value);
    return value;
}

static void decode(floor_worker *worker, const uint8_t *in, size_t size, uint8_t *out, size_t length) {
    size_t made = 0;
    switch (worker->job->codec) {
    case BLOSC_LZ4: made = (size_t)LZ4_decompress_safe((const char *)in, (char *)out, (int)size, (int)length); break;
    case GZIP: libdeflate_gzip_decompress(worker->inflater, in, size, out, length, &made); break;
    default: made = ZSTD_decompressDCtx(worker->decoder, out, length, in, size);
    }
    bench_require(made == length, "a stream decodes to the wrong size");
}

/* Unless they are kept, streams land on one another, in the cache, and those that are stored plain are not touched. */
static void decode_frame(floor_worker *worker, floor_chunk *chunk) {
    const uint8_t *frame = worker->encoded;
    const size_t size = worker->job->chunk_size, block_size = load32(frame + 8);
    chunk->stream_size = block_size / ((frame[2] & FRAME_UNSPLIT) != 0 ? 1 : frame[3]);
    if ((frame[2] & FRAME_PLAIN) != 0) {
        if (chunk->decoded != NULL) memcpy(chunk->decoded, frame + FRAME_HEADER, size);
        return;
    }
    for (size_t base = 0; base < size; base += block_size) {
        const uint8_t *stream = frame + load32(frame + FRAME_HEADER + 4 * (base / block_size));
        const size_t end = size - base < block_size ? size : base + block_size;
        const size_t length = end - base < block_size ? end - base : chunk->stream_size;
        for (size_t at = base; at < end; at += length, stream += 4 + load32(stream)) {
            uint8_t *out = chunk->decoded != NULL ? chunk->decoded + at : worker->scratch;
            if (load32(stream) != length) decode(worker, stream + 4, load32(stream), out, length);
            else if (chunk->decoded != NULL) memcpy(out, stream + 4, length);
        }
    }
}

static void read_chunk(floor_worker *worker, floor_chunk *chunk) {
    const int file = open(chunk->path, O_RDONLY);
    bench_require(pread(file, worker->encoded, chunk->size, (off_t)chunk->offset) == (ssize_t)chunk->size, chunk->path);
    close(file);
    chunk->stream_size = worker->job->chunk_size;
    if (worker->job->codec <= BLOSC_ZSTD) decode_frame(worker, chunk);
    else
        decode(worker, worker->encoded, chunk->size, chunk->decoded != NULL ? chunk->decoded : worker->scratch,
               chunk->stream_size);
}

/* Blosc's levels become the library's as they do in zarr.h. */
static size_t encode(floor_worker *worker, const uint8_t *in, size_t size, uint8_t *out) {
    const int level = worker->job->level;
    const size_t room = 2 * size;
    switch (worker->job->codec) {
    case BLOSC_LZ4: return (size_t)LZ4_compress_fast((const char *)in, (char *)out, (int)size, (int)room, 10 - level);
    case BLOSC_ZSTD: return ZSTD_compressCCtx(worker->encoder, out, room, in, size, level == 5 ? 8 : 2 * level - 1);
    case ZSTD: return ZSTD_compressCCtx(worker->encoder, out, room, in, size, level);
    default: return libdeflate_gzip_compress(worker->deflater, in, size, out, room);
    }
}

static void write_chunk(floor_worker *worker, const floor_chunk *chunk) {
    size_t size = 0;
    for (size_t at = 0; at < worker->job->chunk_size; at += chunk->stream_size) {
        const size_t left = worker->job->chunk_size - at;
        const size_t length = left < chunk->stream_size ? left : chunk->stream_size;
        const size_t made = encode(worker, chunk->decoded + at, length, worker->encoded + size);
        bench_require(made > 0 && made <= 2 * length, "a stream does not encode");
        size += made;
    }
    const int file = open(chunk->path, O_WRONLY | O_CREAT | O_EXCL, 0666);
    bench_require(write(file, worker->encoded, size) == (ssize_t)size, chunk->path);
    close(file);
}

static void *work(void *argument) {
    floor_job *job = argument;
    floor_worker worker = {.job = job, .encoded = malloc(2 * job->chunk_size), .scratch = malloc(job->chunk_size)};
    bench_require(worker.encoded != NULL && worker.scratch != NULL, "out of memory");
    if (job->codec == GZIP && job->writing) worker.deflater = libdeflate_alloc_compressor(job->level);
    else if (job->codec == GZIP) worker.inflater = libdeflate_alloc_decompressor();
    else if (job->writing) worker.encoder = ZSTD_createCCtx();
    else worker.decoder = ZSTD_createDCtx();
    for (uint64_t i; (i = __atomic_fetch_add(&job->next, 1, __ATOMIC_RELAXED)) < job->count;) {
        if (job->writing) write_chunk(&worker, &job->chunks[i]);
        else read_chunk(&worker, &job->chunks[i]);
    }
    libdeflate_free_compressor(worker.deflater);
    libdeflate_free_decompressor(worker.inflater);
    ZSTD_freeCCtx(worker.encoder);
    ZSTD_freeDCtx(worker.decoder);
    free(worker.scratch);
    free(worker.encoded);
    return NULL;
}

void bench_floor(floor_job *job) {
    pthread_t others[MAX_THREADS];
    const uint32_t threads = job->threads;
    bench_require(threads <= MAX_THREADS, "too many threads");
    job->next = 0;
    for (uint32_t i = 1; i < threads; i++) bench_require(pthread_create(&others[i], NULL, work, job) == 0, "no thread");
    work(job);
    for (uint32_t i = 1; i < threads; i++) pthread_join(others[i], NULL);
}
