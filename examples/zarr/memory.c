/* Memory, and text in it. Running out ends the command. */
#include "command.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

void *resize_or_fail(const invocation *run, void *memory, size_t count, size_t size) {
    size_t bytes;
    void *resized = __builtin_mul_overflow(count, size, &bytes) ? NULL : realloc(memory, bytes > 0 ? bytes : 1);
    if (resized == NULL) fail(run, "out of memory");
    return resized;
}

static void *allocate_in_large_pages(void *context, size_t size) {
    (void)context;
#ifdef MADV_HUGEPAGE
    const size_t page = 1 << 21;
    void *memory;
    if (size >= page && posix_memalign(&memory, page, size) == 0) {
        (void)madvise(memory, size / page * page, MADV_HUGEPAGE);
        return memory;
    }
#endif
    return malloc(size);
}

static void release_memory(void *context, void *memory) {
    (void)context;
    free(memory);
}

const zarr_allocator large_pages = {.allocate = allocate_in_large_pages, .release = release_memory};

/* It doubles whenever its length is a power of two. */
void *grow_list(const invocation *run, void *list, size_t count, size_t size) {
    return (count & (count - 1)) == 0 ? resize_or_fail(run, list, count > 0 ? 2 * count : 1, size) : list;
}

/* Keeps the memory within reach, so that a leak checker finds only real leaks. */
static void *keep(const invocation *run, void *memory) {
    static void **kept;
    static size_t count;
    if (memory == NULL) fail(run, "out of memory");
    kept = grow_list(run, kept, count, sizeof *kept);
    return kept[count++] = memory;
}

void *allocate_zeroed(const invocation *run, size_t count, size_t size) {
    return keep(run, calloc(count > 0 ? count : 1, size));
}

void *keep_copy(const invocation *run, const void *memory, size_t size) {
    return memcpy(allocate_zeroed(run, size, 1), memory, size);
}

char *format_text(const invocation *run, const char *format, ...) {
    char *text;
    va_list arguments;
    va_start(arguments, format);
    const int size = vasprintf(&text, format, arguments);
    va_end(arguments);
    return keep(run, size >= 0 ? text : NULL);
}

FILE *start_text(const invocation *run, text_builder *builder) {
    builder->out = open_memstream(&builder->text, &builder->size);
    if (builder->out == NULL) fail(run, "out of memory");
    return builder->out;
}

char *finish_text(const invocation *run, text_builder *builder) {
    const bool failed = ferror(builder->out);
    return keep(run, fclose(builder->out) == 0 && !failed ? builder->text : NULL);
}
