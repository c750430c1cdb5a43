/* Checks for the C tests. A program runs its tests with RUN, and returns finish_tests(). A failed check prints its
 * row's name and both values, and the test goes on. One file of each program defines CHECK_IMPLEMENTATION. */
#ifndef ZARR_TESTS_CHECK_H
#define ZARR_TESTS_CHECK_H
#include "zarr.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define RUN(test) run_test(#test, test)
/* For a test of what ZARR_TINY leaves out. tests/compile/features.c checks that it refuses those things. */
#define RUN_UNLESS_TINY(test) (library_is_tiny ? (void)0 : RUN(test))
#define CHECK(name, condition) check_equal(__FILE__, __LINE__, name, #condition, !!(condition), 1)
#define CHECK_EQUAL(name, got, want) check_equal(__FILE__, __LINE__, name, #got, (long long)(got), (long long)(want))
#define CHECK_TEXT(name, got, want) check_text(__FILE__, __LINE__, name, got, want)
/* `call` must pass &last_error. A failure must have the status `want`, and `words` in its message. */
#define CHECK_FAILS(name, call, want, words) check_status(__FILE__, __LINE__, name, call, want, words)
#define CHECK_OK(name, call) CHECK_FAILS(name, call, ZARR_OK, "")
/* For what the rest of a test cannot do without: ends the program. */
#define REQUIRE(call) (CHECK_OK("required", call) ? (void)0 : exit(EXIT_FAILURE))

extern zarr_error last_error;
/* Whether the program is linked with a ZARR_TINY build and tests/tiny.c. */
extern bool library_is_tiny;
void run_test(const char *name, void (*test)(void));
int finish_tests(void);
bool check_equal(const char *file, int line, const char *name, const char *what, long long got, long long want);
bool check_text(const char *file, int line, const char *name, const char *got, const char *want);
bool check_status(const char *file, int line, const char *name, zarr_status got, zarr_status want, const char *words);
/* `codec`, unless the build is tiny: then Blosc-LZ4 stands in for every compressor that it lacks. */
uint32_t available_codec(uint32_t codec);
/* The next number of a seeded sequence. */
uint32_t next_random(uint64_t *state);
/* malloc, also under ZARR_NO_OS. */
const zarr_allocator *heap_allocator(void);

#ifdef CHECK_IMPLEMENTATION
zarr_error last_error;
bool library_is_tiny;
static int checks_made, checks_missed, tests_passed, tests_failed;

static bool count_check(bool holds, const char *file, int line, const char *name) {
    checks_made++;
    if (holds || ++checks_missed > 20) return false;
    printf("%s:%d: %s: ", file, line, name);
    return true;
}

bool check_equal(const char *file, int line, const char *name, const char *what, long long got, long long want) {
    if (count_check(got == want, file, line, name)) printf("%s is %lld, expected %lld\n", what, got, want);
    return got == want;
}

bool check_text(const char *file, int line, const char *name, const char *got, const char *want) {
    const bool holds = got != NULL && strcmp(got, want) == 0;
    if (count_check(holds, file, line, name)) printf("got '%s', expected '%s'\n", got != NULL ? got : "(null)", want);
    return holds;
}

/* In ZARR_TINY the status's name takes the place of the cause, so of `words` only a key at their start counts. */
static bool message_has(const char *words) {
    const char *key_end = strstr(words, ": "), *cause = strstr(last_error.message, "ZARR_ERR_");
    if (strstr(last_error.message, words) != NULL) return true;
    if (!library_is_tiny || cause == NULL) return false;
    if (key_end == NULL || strchr(words, ' ') < key_end) return true;
    const size_t size = (size_t)(key_end - words) + 2;
    return (size_t)(cause - last_error.message) >= size && strncmp(cause - size, words, size) == 0;
}

bool check_status(const char *file, int line, const char *name, zarr_status got, zarr_status want, const char *words) {
    const bool holds = got == want && (got == ZARR_OK || (last_error.status == got && message_has(words)));
    if (count_check(holds, file, line, name))
        printf("got %s '%s', expected %s '%s'\n", zarr_status_name(got), last_error.message, zarr_status_name(want),
               words);
    return holds;
}

uint32_t available_codec(uint32_t codec) {
    return !library_is_tiny || codec == ZARR_CODEC_NONE || codec == ZARR_CODEC_BLOSC_LZ4HC
               ? codec
               : (uint32_t)ZARR_CODEC_BLOSC_LZ4;
}

void run_test(const char *name, void (*test)(void)) {
    checks_made = checks_missed = 0;
    test();
    const bool passed = checks_made > 0 && checks_missed == 0;
    if (!passed) printf("FAILED %s%s\n", name, checks_made == 0 ? ": it checks nothing" : "");
    ++*(passed ? &tests_passed : &tests_failed);
    fflush(stdout);
}

int finish_tests(void) {
    printf("%d passed, %d failed\n", tests_passed, tests_failed);
    return tests_failed == 0 && tests_passed > 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}

static void *heap_allocate(void *context, size_t size) {
    (void)context;
    return malloc(size);
}

static void heap_release(void *context, void *memory) {
    (void)context;
    free(memory);
}

const zarr_allocator *heap_allocator(void) {
    static const zarr_allocator heap = {NULL, heap_allocate, heap_release, NULL};
    return &heap;
}

uint32_t next_random(uint64_t *state) {
    *state = *state * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
    return (uint32_t)(*state >> 32);
}
#endif

#endif
