/* What the libFuzzer targets share. Every other source here is a target, and defines the first two functions. */
#ifndef ZARR_TESTS_FUZZ_HARNESS_H
#define ZARR_TESTS_FUZZ_HARNESS_H
#include "zarr.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void fuzz(const uint8_t *data, size_t size);
/* Calls add_seed with inputs that the library itself wrote. It runs once, before the fuzzer reads its folder. */
void make_seeds(void);

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))
/* The most that a chunk may hold, which keeps every run short. */
enum { MAX_BYTES = 1 << 16 };

#define EXPECT(condition) ((condition) ? (void)0 : found(__FILE__, __LINE__, #condition))
/* `call` must pass &last_error. */
#define EXPECT_OK(call) EXPECT((call) == ZARR_OK)
extern zarr_error last_error;
__attribute__((noreturn)) void found(const char *file, int line, const char *condition);
/* A failure must have left its status and a line of text. Returns whether there was none. */
bool succeeded(zarr_status status);

/* A seed is `head`, which steers the target, and then `body`. */
void add_seed(const void *head, size_t head_size, const void *body, size_t body_size);
/* The same, with a stored value for the body. */
void add_stored_seed(const void *head, size_t head_size, zarr_store *store, const char *key);
/* Bytes with runs and repeats, which compress. */
const uint8_t *sample_bytes(void);

enum { READ_BY_RANGES = 1, CANNOT_LIST = 2 };
/* A memory store that hands out each value in memory of exactly its size, so that ASan sees any read past it. */
zarr_store *open_store(unsigned flags, zarr_store_options options);
void put(zarr_store *store, const char *key, const void *data, size_t size);
/* Returns a copy to free, with a NUL after it; or NULL if the key is absent. */
uint8_t *get(zarr_store *store, const char *key, size_t *size);
/* Memory of exactly this size, to free. */
uint8_t *allocate(size_t size);
char *text_of(const void *data, size_t size);
uint32_t load32(const uint8_t *from);

/* A root array of one axis that is one stored object, "c/0". */
zarr_array *create_line(zarr_store *store, uint32_t dtype, uint64_t length, const char *codecs_json);
/* Reads a part of such an array that three bytes choose. With `whole`, that must succeed and agree with it. */
void check_part(zarr_array *array, const uint8_t *choice, const uint8_t *whole);

#endif
