/* What every layer uses: the state of a call, errors, memory, text and checked arithmetic. */
#ifndef ZARRI_BASE_H
#define ZARRI_BASE_H
#include "../public/attributes.h"
#include "features.h"

#include <stdarg.h>
#include <string.h>

#ifndef ZARRI_PRIVATE
#define ZARRI_PRIVATE extern
#endif

#if defined(__GNUC__) && !defined(__clang__) && defined(_WIN32)
#define ZARRI_FORMAT(at) __attribute__((format(gnu_printf, at, (at) + 1)))
#elif defined(__GNUC__) || defined(__clang__)
#define ZARRI_FORMAT(at) __attribute__((format(printf, at, (at) + 1)))
#else
#define ZARRI_FORMAT(at)
#endif

/* ZARRI_OWN_FRAME keeps a function's locals off its caller's stack, where they would stay under deeper calls. */
#if defined(__GNUC__) || defined(__clang__)
#define ZARRI_OWN_FRAME __attribute__((noinline))
#else
#define ZARRI_OWN_FRAME
#endif
/* For a small function that GCC would inline even when that takes more flash. */
#if ZARRI_FOR_SPEED
#define ZARRI_ONE_COPY
#else
#define ZARRI_ONE_COPY ZARRI_OWN_FRAME
#endif
#define ZARRI_INLINE static inline ZARRI_MAYBE_UNUSED

#define ZARRI_COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define ZARRI_ULL(value) ((unsigned long long)(value))
/* The plus makes an int of an enum, which C++ would warn of here. */
#define ZARRI_MIN(a, b) ((a) < (b) ? +(a) : +(b))
#define ZARRI_MAX(a, b) ((a) > (b) ? +(a) : +(b))

/* Passes a failure up. For functions that hold nothing to release. */
#define ZARRI_TRY(expression)                                                                                          \
    do {                                                                                                               \
        const zarr_status zarri_tried = (expression);                                                                  \
        if (zarri_tried != ZARR_OK) return zarri_tried;                                                                \
    } while (0)

/* One thread's part of one public call. */
typedef struct zarri_call {
    const zarr_allocator *allocator;
    zarr_error *error;  /* May be NULL. */
    const char *blamed; /* The key that a failure's message starts with. May be NULL. */
    zarr_store *store;
    zarr_batch batch;
    zarr_batch *lent_batch;              /* Unless NULL, objects are replaced in this one, which is another call's. */
    const struct zarri_catalog *catalog; /* Consolidated metadata that stands in for the nodes' own, or NULL. */
#if ZARRI_MORE_OPTIONS
    uint32_t max_json_depth; /* 0: the default. */
#endif
} zarri_call;

typedef struct zarri_bytes {
    const uint8_t *data;
    size_t size;
} zarri_bytes;

/* Text that counts what does not fit, so that building it twice, to measure and then to write, cannot fail. */
typedef struct zarri_text {
    char *data;
    size_t capacity; /* The final NUL included. */
    size_t size;
} zarri_text;

ZARRI_PRIVATE zarri_text zarri_text_over(char *data, size_t capacity);
ZARRI_PRIVATE void zarri_text_add(zarri_text *text, const char *data, size_t size);
ZARRI_PRIVATE void zarri_text_put(zarri_text *text, const char *string);
ZARRI_PRIVATE void zarri_text_add_number(zarri_text *text, uint64_t value);
/* "path/name", or only the name below the root. */
ZARRI_PRIVATE void zarri_text_add_path(zarri_text *text, const char *path, const char *name);
/* Knows %s, %.*s, %c, %d, %u, %zu and %llu. */
ZARRI_PRIVATE void zarri_text_print(zarri_text *text, const char *format, ...) ZARRI_FORMAT(2);
ZARRI_PRIVATE void zarri_text_vprint(zarri_text *text, const char *format, va_list arguments);
ZARRI_PRIVATE bool zarri_is_utf8(const void *data, size_t size);
/* What follows `prefix` in `text`, or NULL if `text` starts otherwise. */
ZARRI_PRIVATE const char *zarri_after(const char *text, const char *prefix);

/* Decodes a character of UTF-8 text that ends with a NUL, and moves past it. */
ZARRI_PRIVATE uint32_t zarri_take_character(const char **at);
/* Decodes in place, unless the text is not base64. */
ZARRI_PRIVATE bool zarri_decode_base64(zarri_bytes *text);
#ifndef ZARR_NO_WRITE
/* As a JSON string. */
ZARRI_PRIVATE void zarri_add_base64(zarri_text *text, zarri_bytes bytes);
#endif

ZARRI_PRIVATE void zarri_error_clear(zarr_error *error);
ZARRI_PRIVATE void zarri_report(zarri_call *call, zarr_status status, const char *format, ...) ZARRI_FORMAT(3);
/* Writes "key: cause" and yields `status`. A macro, so that compilers and analysers see which value that is. */
#if ZARRI_MESSAGES
#define ZARRI_FAIL(call, status, ...) (zarri_report(call, status, __VA_ARGS__), (zarr_status)(status))
#else
#define ZARRI_FAIL(call, status, ...)                                                                                  \
    ((void)sizeof(zarri_report(call, status, __VA_ARGS__), 0), zarri_surely_failed(zarri_report_briefly(call, status)))
#endif
/* Writes "key: " and the status's name. It returns the status, which takes less flash than loading that again. */
ZARRI_PRIVATE zarr_status zarri_report_briefly(zarri_call *call, zarr_status status);

ZARRI_INLINE zarr_status zarri_surely_failed(zarr_status status) {
#if defined(__GNUC__) && !defined(__TINYC__)
    if (status == ZARR_OK) __builtin_unreachable();
#endif
    return status;
}

/* Puts the key before a message that lacks one. */
ZARRI_PRIVATE void zarri_name_key(zarri_call *call);
/* Gives a reported failure another status, and returns that. */
ZARRI_PRIVATE zarr_status zarri_restate(zarri_call *call, zarr_status status);
ZARRI_PRIVATE void zarri_note_needed(zarri_call *call, uint64_t bytes);

/* The most that zarr_pool adds to a request. */
enum { ZARRI_ALLOCATION_OVERHEAD = 16 };
/* What a request takes of a pool. */
ZARRI_PRIVATE uint64_t zarri_allocation_memory(uint64_t size);
/* The same for a buffer that doubles as it fills to `size`, and leaves its earlier selves behind as holes. */
ZARRI_PRIVATE uint64_t zarri_growing_memory(uint64_t size);

/* These return NULL after reporting ZARR_ERR_MEMORY. A size that does not fit size_t fails like any other. */
ZARRI_PRIVATE void *zarri_allocate(zarri_call *call, uint64_t size);
ZARRI_PRIVATE void *zarri_allocate_zeroed(zarri_call *call, uint64_t size, bool lasting);
ZARRI_PRIVATE char *zarri_join(zarri_call *call, const char *path, const char *name);
ZARRI_PRIVATE void zarri_release(const zarr_allocator *allocator, const void *memory);

typedef void (*zarri_text_builder)(zarri_text *text, const void *context);
/* Returns what `build` writes, in memory of just that size. */
ZARRI_PRIVATE char *zarri_text_build(zarri_call *call, zarri_text_builder build, const void *context);

typedef struct zarri_buffer {
    uint8_t *data;
    size_t size;
    size_t capacity;
} zarri_buffer;

/* Empties the buffer and makes room for `capacity` bytes. */
ZARRI_PRIVATE zarr_status zarri_buffer_reset(zarri_call *call, zarri_buffer *buffer, uint64_t capacity);
#if ZARRI_FOR_SPEED
/* In a pool, gives the buffer the most that it will need at once, since growing it later would leave a hole. */
ZARRI_INLINE zarr_status zarri_buffer_presize(zarri_call *call, zarri_buffer *buffer, uint64_t most) {
    return call->allocator->allocate_lasting == NULL ? ZARR_OK : zarri_buffer_reset(call, buffer, most);
}
#else
#define zarri_buffer_presize zarri_buffer_reset
#endif
ZARRI_PRIVATE zarr_status zarri_buffer_append(zarri_call *call, zarri_buffer *buffer, const void *data, size_t size);
ZARRI_PRIVATE void zarri_buffer_free(zarri_call *call, zarri_buffer *buffer);

/* These stick at UINT64_MAX, which no limit or allocation accepts. */
ZARRI_PRIVATE uint64_t zarri_multiply(uint64_t a, uint64_t b);
ZARRI_PRIVATE uint64_t zarri_add(uint64_t a, uint64_t b);
ZARRI_PRIVATE uint64_t zarri_divide(uint64_t a, uint64_t b);
ZARRI_PRIVATE uint64_t zarri_remainder(uint64_t a, uint64_t b);
/* Tells versions of a document apart; no defence against an adversary. Builds differ in it, so it is never stored. */
ZARRI_PRIVATE uint64_t zarri_hash(uint64_t hash, const void *data, size_t size);
ZARRI_PRIVATE uint64_t zarri_load(const uint8_t *from, size_t size, bool big_endian);
ZARRI_PRIVATE void zarri_store(uint8_t *to, size_t size, bool big_endian, uint64_t value);

/* Reverses each group of `width` bytes. */
ZARRI_PRIVATE void zarri_swap_bytes(uint8_t *data, size_t size, size_t width);
#if ZARRI_TYPED_LOOPS
/* The buffers are the same, or lie apart. */
ZARRI_PRIVATE void zarri_copy_swapped(uint8_t *to, const uint8_t *from, size_t size, size_t width);
#endif

ZARRI_INLINE bool zarri_host_is_big_endian(void) {
    const uint16_t one = 1;
    return *(const uint8_t *)&one == 0;
}

ZARRI_INLINE uint32_t zarri_load32(const uint8_t *from) {
    return (uint32_t)from[0] | (uint32_t)from[1] << 8 | (uint32_t)from[2] << 16 | (uint32_t)from[3] << 24;
}

ZARRI_INLINE void zarri_store32(uint8_t *to, size_t value) {
    zarri_store(to, 4, false, value);
}

ZARRI_INLINE zarri_bytes zarri_bytes_of(const void *data, size_t size) {
    const zarri_bytes bytes = {(const uint8_t *)data, size};
    return bytes;
}

/* For structures that serve both directions, and only write through the pointer in one of them. */
ZARRI_INLINE uint8_t *zarri_unconst(const void *pointer) {
    uint8_t *result;
    memcpy(&result, &pointer, sizeof result);
    return result;
}

#endif
