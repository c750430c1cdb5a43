/* The reshape codec. It moves no value, so a level only notes the shape that later codecs see. */
#include "format.h"
#if ZARRI_MORE_CODECS

typedef struct zarri_sides {
    uint32_t rank;
    uint64_t sides[ZARR_MAX_RANK + 1];
} zarri_sides;

static uint64_t zarri_product_of_sides(const zarri_sides *shape, uint64_t first, uint64_t end) {
    uint64_t product = 1;
    for (uint64_t i = first; i < end; i++) product = zarri_multiply(product, shape->sides[i]);
    return product;
}

ZARRI_PRIVATE uint32_t zarri_get_coded_shape(const zarri_meta *meta, const zarri_level *level, uint64_t *sides) {
    const uint32_t rank = level->reshaped != NULL ? level->reshaped_rank : meta->rank;
    for (uint32_t i = 0; i < rank; i++)
        sides[i] = level->reshaped != NULL ? level->reshaped[i] : level->shape[level->order[i]];
    return rank;
}

/* Reads a list of the input's axes, which must ascend from `*next_axis`. Returns their product, or 0. */
static uint64_t zarri_parse_merged_axes(const char *list, const zarri_sides *in, uint64_t *next_axis) {
    uint64_t side = 1, axis;
    for (const char *item = zarri_json_first(list); item != NULL; item = zarri_json_next(item)) {
        if (!zarri_json_unsigned(item, ZARR_MAX_RANK, &axis) || axis < *next_axis || axis >= in->rank) return 0;
        side = zarri_multiply(side, in->sides[axis]);
        *next_axis = axis + 1;
    }
    return side;
}

/* Each side is a length, a list of the input's axes, or -1 for what is left. */
static bool zarri_parse_reshaped_sides(const char *list, const zarri_sides *in, zarri_sides *out) {
    const uint64_t total = zarri_product_of_sides(in, 0, in->rank);
    uint64_t next_axis = 0, *left = NULL;
    for (const char *item = zarri_json_first(list); item != NULL; item = zarri_json_next(item)) {
        uint64_t *side = &out->sides[out->rank++];
        bool negative = false;
        if (*item == '[') *side = zarri_parse_merged_axes(item, in, &next_axis);
        else if (!zarri_json_integer(item, side, &negative)) return false;
        if (*side == 0 || (negative && (*side != 1 || left != NULL))) return false;
        if (negative) left = side;
    }
    if (left != NULL) *left = total / zarri_product_of_sides(out, 0, out->rank);
    return zarri_product_of_sides(out, 0, out->rank) == total;
}

/* A side that names axes must lie where those do in the order of the values. */
static bool zarri_merged_axes_stay_in_place(const char *list, const zarri_sides *in, const zarri_sides *out) {
    uint32_t i = 0;
    for (const char *item = zarri_json_first(list); item != NULL; item = zarri_json_next(item), i++) {
        uint64_t first = 0, end = 0;
        if (*item != '[' || !zarri_json_unsigned(zarri_json_first(item), ZARR_MAX_RANK, &first)) continue;
        zarri_parse_merged_axes(item, in, &end);
        if (zarri_product_of_sides(out, 0, i) != zarri_product_of_sides(in, 0, first) ||
            zarri_product_of_sides(out, i + 1, out->rank) != zarri_product_of_sides(in, end, in->rank))
            return false;
    }
    return true;
}

/* A length that suits the largest cell of a rectilinear grid need not suit the others. */
static bool zarri_names_a_length(const char *list) {
    uint64_t length = 0;
    for (const char *item = zarri_json_first(list); item != NULL; item = zarri_json_next(item))
        if (zarri_json_unsigned(item, UINT64_MAX, &length) && length > 1) return true;
    return false;
}

ZARRI_PRIVATE zarr_status zarri_parse_reshape(zarri_call *call, zarri_meta *meta, zarri_level *level,
                                              const char *settings) {
    const char *list = zarri_json_get(settings, "shape");
    zarri_sides in, out = ZARR_ZERO_INIT;
    in.rank = zarri_get_coded_shape(meta, level, in.sides);
    if (zarri_json_count(list) > ZARR_MAX_RANK)
        return ZARRI_FAIL(call, ZARR_ERR_LIMIT, "more than %d %s", ZARR_MAX_RANK, "axes after a reshape");
    if (!zarri_json_opens(list, '[') || !zarri_parse_reshaped_sides(list, &in, &out) ||
        !zarri_merged_axes_stay_in_place(list, &in, &out))
        return ZARRI_JSON_FAIL(call, ZARR_ERR_METADATA, "a reshape's shape", list,
                               "expected one that holds a chunk's values, in their order");
    if (ZARRI_GRID(level) != NULL && zarri_names_a_length(list))
        return ZARRI_JSON_FAIL(call, ZARR_ERR_UNSUPPORTED, "a reshape's shape", list,
                               "a rectilinear grid takes only axes, 1 and -1");
    if (level->reshaped == NULL) level->reshaped = (uint64_t *)zarri_meta_allocate(call, meta, sizeof out.sides);
    if (level->reshaped == NULL) return ZARR_ERR_MEMORY;
    memcpy(level->reshaped, out.sides, sizeof out.sides);
    level->reshaped_rank = (uint8_t)out.rank;
    return ZARR_OK;
}

/* Where each reshaped axis is made of whole stored ones, moving it is moving those. */
ZARRI_PRIVATE zarr_status zarri_transpose_reshaped(zarri_call *call, const zarri_meta *meta, zarri_level *level,
                                                   const uint8_t *order) {
    uint8_t starts[ZARR_MAX_RANK + 1] = {0}, old[ZARR_MAX_RANK];
    zarri_sides before;
    before.rank = zarri_get_coded_shape(meta, level, before.sides);
    for (uint32_t i = 0, axis = 0; i < before.rank; starts[++i] = (uint8_t)axis) {
        uint64_t product = 1;
        while (product < before.sides[i] && axis < meta->rank) product *= level->shape[level->order[axis++]];
        if (product != before.sides[i] || ZARRI_GRID(level) != NULL)
            return ZARRI_FAIL(call, ZARR_ERR_UNSUPPORTED,
                              "a transpose after a reshape needs a regular grid, and no axis split");
    }
    memcpy(old, level->order, meta->rank);
    for (uint32_t i = 0, placed = 0; i < before.rank; i++) {
        level->reshaped[i] = before.sides[order[i]];
        for (uint32_t axis = starts[order[i]]; axis < starts[order[i] + 1]; axis++) level->order[placed++] = old[axis];
    }
    return ZARR_OK;
}

#endif
