/* The names of chunks, read from the metadata alone, so that an array need not be decodable; and boxes of a region. */
#include "copier.h"

ZARRI_COPIER_PRIVATE bool zarri_copier_read_lengths(const char *list, uint64_t *lengths, uint32_t *rank) {
    *rank = 0;
    if (zarr_json_type(list) != ZARR_JSON_LIST) return false;
    for (const char *length = zarr_json_first(list); length != NULL; length = zarr_json_next(length))
        if (*rank == ZARR_MAX_RANK || !zarr_json_get_uint(length, &lengths[(*rank)++])) return false;
    return true;
}

static bool zarri_copier_is_extension(const char *extension, const char *name) {
    return zarr_json_equals(extension, name) || zarr_json_equals(zarr_json_member(extension, "name"), name);
}

static const char *zarri_copier_setting(const char *extension, const char *name) {
    return zarr_json_member(zarr_json_member(extension, "configuration"), name);
}

static void zarri_copier_read_key_encoding(zarri_copier_grid *grid, const char *metadata, uint32_t format) {
    const char *encoding = zarr_json_member(metadata, "chunk_key_encoding");
    const char *separator =
        format == 2 ? zarr_json_member(metadata, "dimension_separator") : zarri_copier_setting(encoding, "separator");
    const bool is_transformed = zarr_json_first(zarr_json_member(metadata, "storage_transformers")) != NULL;
    grid->prefixed = format == 3 && zarri_copier_is_extension(encoding, "default");
    grid->is_known = format == 2 || (!is_transformed && (grid->prefixed || zarri_copier_is_extension(encoding, "v2")));
    if (zarr_json_equals(separator, "/")) grid->separator = '/';
    else if (zarr_json_equals(separator, ".")) grid->separator = '.';
    else if (format == 3) grid->separator = grid->prefixed ? '/' : '.';
}

ZARRI_COPIER_PRIVATE zarri_copier_grid zarri_copier_read_grid(zarri_copier *copier, const zarri_copier_node *node,
                                                              const char *metadata, uint32_t format) {
    zarri_copier_grid grid = ZARR_ZERO_INIT;
    uint64_t lengths[ZARR_MAX_RANK], cells[ZARR_MAX_RANK] = {0};
    uint32_t rank;
    const char *chunk_grid = zarr_json_member(metadata, "chunk_grid");
    const char *list =
        format == 2 ? zarr_json_member(metadata, "chunks") : zarri_copier_setting(chunk_grid, "chunk_shape");
    const bool is_regular = (format == 2 || zarri_copier_is_extension(chunk_grid, "regular")) &&
                            zarri_copier_read_lengths(list, lengths, &rank) && rank == node->rank &&
                            zarri_copier_product(lengths, rank) != 0;
    zarri_copier_read_key_encoding(&grid, metadata, format);
    for (uint32_t axis = 0; axis < node->rank; axis++)
        cells[axis] =
            is_regular && node->shape[axis] > 0 ? (node->shape[axis] - 1) / lengths[axis] + 1 : node->shape[axis];
    grid.rank = node->rank;
    grid.cells = zarri_copier_keep_lengths(copier, cells, node->rank);
    grid.lengths = is_regular ? zarri_copier_keep_lengths(copier, lengths, node->rank) : NULL;
    grid.is_known = grid.is_known && grid.cells != NULL;
    return grid;
}

/* Moves past an index, which has no leading zero. Returns NULL if none is there. */
static const char *zarri_copier_take_index(const char *at, uint64_t *index) {
    if (*at < '0' || *at > '9') return NULL;
    *index = 0;
    if (*at == '0') return at + 1;
    for (; *at >= '0' && *at <= '9'; at++)
        *index = *index < UINT64_MAX / 10 ? *index * 10 + (uint64_t)(*at - '0') : UINT64_MAX;
    return at;
}

ZARRI_COPIER_PRIVATE int zarri_copier_match(const zarri_copier_grid *grid, const char *name, uint64_t *cell) {
    const bool starts_with_letter = grid->prefixed || grid->rank == 0;
    char separator = grid->separator;
    if (!grid->is_known || (starts_with_letter && *name++ != (grid->prefixed ? 'c' : '0')))
        return ZARRI_COPIER_NO_CHUNK;
    for (uint32_t axis = 0; axis < grid->rank; axis++) {
        if (axis > 0 || grid->prefixed) {
            if (*name == '\0') return separator != '.' ? ZARRI_COPIER_FOLDER_OF_CHUNKS : ZARRI_COPIER_NO_CHUNK;
            if (separator == 0) separator = *name == '/' ? '/' : '.';
            if (*name++ != separator) return ZARRI_COPIER_NO_CHUNK;
        }
        name = zarri_copier_take_index(name, &cell[axis]);
        if (name == NULL) return ZARRI_COPIER_NO_CHUNK;
    }
    return *name == '\0' ? ZARRI_COPIER_CHUNK : *name == '/' ? ZARRI_COPIER_BELOW_A_CHUNK : ZARRI_COPIER_NO_CHUNK;
}

ZARRI_COPIER_PRIVATE bool zarri_copier_is_in_grid(const zarri_copier_grid *grid, const char *name, uint64_t *cell) {
    if (zarri_copier_match(grid, name, cell) != ZARRI_COPIER_CHUNK) return false;
    for (uint32_t axis = 0; axis < grid->rank; axis++)
        if (cell[axis] >= grid->cells[axis]) return false;
    return true;
}

ZARRI_COPIER_PRIVATE uint64_t zarri_copier_product(const uint64_t *lengths, uint32_t rank) {
    uint64_t product = 1;
    for (uint32_t axis = 0; axis < rank; axis++)
        product = lengths[axis] == 0 || product <= UINT64_MAX / lengths[axis] ? product * lengths[axis] : UINT64_MAX;
    return product;
}

ZARRI_COPIER_PRIVATE zarr_region zarri_copier_whole(const uint64_t *shape, uint32_t rank) {
    zarr_region whole = ZARR_ZERO_INIT;
    for (uint32_t axis = 0; axis < rank; axis++) whole.count[axis] = shape[axis];
    return whole;
}

/* Returns false after the last box. */
static bool zarri_copier_advance(const zarr_region *whole, const uint64_t *lengths, uint32_t rank, uint64_t *start) {
    for (uint32_t axis = rank; axis-- > 0;) {
        const bool has_more = whole->start[axis] + whole->count[axis] - start[axis] > lengths[axis];
        start[axis] = has_more ? start[axis] + lengths[axis] : whole->start[axis];
        if (has_more) return true;
    }
    return false;
}

ZARRI_COPIER_PRIVATE bool zarri_copier_next_box(const zarr_region *whole, const uint64_t *lengths, uint32_t rank,
                                                zarr_region *box, bool first) {
    if (first) *box = *whole;
    if (first ? zarri_copier_product(whole->count, rank) == 0 : !zarri_copier_advance(whole, lengths, rank, box->start))
        return false;
    for (uint32_t axis = 0; axis < rank; axis++)
        box->count[axis] = ZARRI_COPIER_MIN(whole->start[axis] + whole->count[axis] - box->start[axis], lengths[axis]);
    return true;
}
