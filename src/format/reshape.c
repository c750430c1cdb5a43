/* Gives stored metadata another shape. */
#include "format.h"
#ifndef ZARR_NO_WRITE

#if ZARRI_SHORTCUTS
/* Without escapes, a plain search finds every use of a word, and is much faster than parsing. */
static bool zarri_surely_lacks(const char *document, const char *word) {
    return strchr(document, '\\') == NULL && strstr(document, word) == NULL;
}

/* The document is known to have a shape, so a word that occurs only once is its name. */
static const char *zarri_find_shape(const char *root) {
    const char *const quoted = "\"shape\"", *const name = strchr(root, '\\') == NULL ? strstr(root, quoted) : NULL;
    return name != NULL && strstr(name + 1, quoted) == NULL ? zarri_json_next(name) : zarri_json_get(root, "shape");
}
#else
#define zarri_surely_lacks(document, word) false
#define zarri_find_shape(root) zarri_json_get(root, "shape")
#endif

#if ZARRI_GRIDS
typedef struct zarri_growing_grid {
    const char *document;
    const char *list;
    const uint64_t *shape;
} zarri_growing_grid;

/* The last entry of each axis that falls short repeats more often. All else keeps its spelling. */
static void zarri_build_grown_grid(zarri_text *text, const void *context) {
    const zarri_growing_grid *grid = (const zarri_growing_grid *)context;
    const char *copied = grid->document;
    const uint64_t *wanted = grid->shape;
    for (const char *axis = zarri_json_first(grid->list); axis != NULL; axis = zarri_json_next(axis), wanted++) {
        const char *last = NULL;
        uint64_t reach = 0, length = 1, count = 0;
        for (const char *entry = zarri_json_first(axis); entry != NULL; entry = zarri_json_next(entry)) {
            zarri_parse_run(last = entry, &length, &count);
            reach = zarri_add(reach, zarri_multiply(length, count));
        }
        if (last == NULL || reach >= *wanted) continue;
        zarri_text_add(text, copied, (size_t)(last - copied));
        zarri_text_print(text, "[%llu, %llu]", ZARRI_ULL(length),
                         ZARRI_ULL(count + zarri_divide(*wanted - reach - 1, length) + 1));
        copied = zarri_json_end(last);
    }
    zarri_text_print(text, "%s", copied);
}

/* Takes a document, and returns it with a rectilinear grid that covers `shape`. */
static char *zarri_with_grid_over(zarri_call *call, char *document, const uint64_t *shape) {
    const char *settings;
    uint64_t format = 0;
    if (zarri_surely_lacks(document, "rectilinear")) return document;
    zarri_json_unsigned(zarri_json_get(document, "zarr_format"), 3, &format);
    if (format != 3 ||
        !zarri_json_is(zarri_extension(zarri_json_get(document, "chunk_grid"), &settings), "rectilinear"))
        return document;
    const zarri_growing_grid grid = {document, zarri_json_get(settings, "chunk_shapes"), shape};
    char *grown = zarri_text_build(call, zarri_build_grown_grid, &grid);
    zarri_release(call->allocator, document);
    return grown;
}
#else
#define zarri_with_grid_over(call, document, shape) (document)
#endif

typedef struct zarri_reshaping {
    const char *root;
    const char *old_shape;
    const uint64_t *shape;
    uint32_t rank;
} zarri_reshaping;

static void zarri_build_reshaped(zarri_text *text, const void *context) {
    const zarri_reshaping *change = (const zarri_reshaping *)context;
    zarri_text_add(text, change->root, (size_t)(change->old_shape - change->root));
    zarri_json_add_lengths(text, change->shape, change->rank);
    zarri_text_print(text, "%s", zarri_json_end(change->old_shape));
}

ZARRI_PRIVATE char *zarri_with_shape(zarri_call *call, const char *root, const uint64_t *shape, uint32_t rank) {
    const zarri_reshaping change = {root, zarri_find_shape(root), shape, rank};
    char *document = zarri_text_build(call, zarri_build_reshaped, &change);
    return document != NULL ? zarri_with_grid_over(call, document, shape) : NULL;
}

#endif
