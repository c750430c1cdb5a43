/* The C side of the benchmarks. Python times these functions through ctypes; native.py mirrors the structs.
 * A failure ends the process, so that it cannot pass for a quick run. */
#ifndef BENCH_H
#define BENCH_H
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#define BENCH_RANK 3

static inline void bench_require(bool holds, const char *what) {
    if (holds) return;
    fprintf(stderr, "bench: %s\n", what);
    exit(1);
}

/* Its chunks divide its shards, which divide its shape. Without sharding, `shards` equals `chunks`. */
typedef struct bench_layout {
    const char *path;
    uint64_t shape[BENCH_RANK];
    uint64_t shards[BENCH_RANK];
    uint64_t chunks[BENCH_RANK];
    uint32_t width;
    uint32_t codec;   /* A ZARR_CODEC_ value: none, zstd or Blosc-LZ4. */
    uint32_t shuffle; /* A ZARR_SHUFFLE_ value. */
} bench_layout;

/* One block to shuffle or unshuffle. */
typedef struct bench_block {
    uint8_t *in;
    uint8_t *out;
    size_t size;
    size_t width;
    bool bits;
    bool undo;
} bench_block;

typedef struct bench_array bench_array;

bench_array *bench_open(const char *path, uint32_t threads, bool sync, bool counts_memory);
void bench_close(bench_array *array);
void bench_read(bench_array *array, void *out, size_t size);

void bench_shuffle_ours(const bench_block *block, size_t repeats);
void bench_shuffle_blosc(const bench_block *block, size_t repeats);

#endif
