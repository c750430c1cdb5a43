/* Turns a stored declaration back into a dataset's description. */
#include "datasets.h"
#ifndef ZARR_RING_NO_DATASETS

typedef struct zarri_ring_parser {
    const uint8_t *at, *end;
    bool failed;
} zarri_ring_parser;

static uint32_t zarri_ring_take_number(zarri_ring_parser *parser) {
    uint32_t number = 0;
    for (unsigned shift = 0; shift < 28 && parser->at < parser->end; shift += 7) {
        number |= (uint32_t)(*parser->at & 127) << shift;
        if (*parser->at++ < 128) return number;
    }
    parser->failed = true;
    return 0;
}

/* The empty text stands for NULL. */
static const char *zarri_ring_take_text(zarri_ring_parser *parser) {
    const uint8_t *text = parser->at, *end = (const uint8_t *)memchr(text, 0, (size_t)(parser->end - text));
    if (end == NULL) parser->failed = true;
    else parser->at = end + 1;
    return end != NULL && end > text ? (const char *)text : NULL;
}

/* Without `lengths` and `dims`, it passes over the axes. */
static void zarri_ring_take_variable(zarri_ring_parser *parser, zarr_variable *variable, uint64_t *lengths,
                                     const char **dims) {
    memset(variable, 0, sizeof *variable);
    variable->name = zarri_ring_take_text(parser);
    variable->dtype = zarri_ring_take_number(parser);
    variable->value_size = zarri_ring_take_number(parser);
    if (zarr_dtype_size(variable->dtype) != 0 || variable->dtype == ZARR_DATETIME64 ||
        variable->dtype == ZARR_TIMEDELTA64)
        variable->value_size = 0;
    variable->time_unit = zarri_ring_take_text(parser);
    variable->units = zarri_ring_take_text(parser);
    variable->missing = zarri_ring_take_text(parser);
    variable->attributes = zarri_ring_take_text(parser);
    variable->rank = zarri_ring_take_number(parser);
    if (variable->rank >= ZARR_MAX_RANK) parser->failed = true;
    for (uint32_t axis = 0; axis < variable->rank && !parser->failed; axis++) {
        const uint32_t length = zarri_ring_take_number(parser);
        const char *name = zarri_ring_take_text(parser);
        if (lengths == NULL) continue;
        lengths[axis] = length;
        dims[axis] = name;
        variable->shape = lengths;
        if (name != NULL) variable->dims = dims;
    }
}

static size_t zarri_ring_take_group(zarri_ring_parser *parser, zarr_dataset_desc *desc) {
    memset(desc, 0, sizeof *desc);
    desc->variable_count = zarri_ring_take_number(parser);
    desc->dim = zarri_ring_take_text(parser);
    desc->attributes = zarri_ring_take_text(parser);
    return desc->variable_count;
}

/* Whether writing `desc` gives those bytes again, which vouches for all that is in it. */
static bool zarri_ring_is_declared_as(const zarr_dataset_desc *desc, const uint8_t *bytes, size_t size) {
    zarri_ring_sink sink;
    zarri_ring_sink_begin(&sink, 0);
    return zarri_ring_put_declaration(&sink, desc) > 0 && desc->row_size <= ZARR_RING_MAX_SECTOR && sink.size == size &&
           sink.check == zarri_ring_crc(0, bytes, size);
}

ZARRI_RING_PRIVATE zarr_status zarri_ring_parse(zarr_dataset_desc **parsed, const uint8_t *bytes, size_t size,
                                                const zarr_allocator *allocator, zarr_error *error) {
    zarri_ring_parser parser = {bytes, bytes + size, size > ZARR_RING_MAX_DECLARATION};
    zarr_dataset_desc counted;
    zarr_variable skipped;
    size_t axes = 0;
    *parsed = NULL;
    const size_t count = zarri_ring_take_group(&parser, &counted);
    for (size_t i = 0; i < count && !parser.failed; i++) {
        zarri_ring_take_variable(&parser, &skipped, NULL, NULL);
        axes += skipped.rank;
    }
    if (!parser.failed) {
        const size_t tables = axes * (sizeof(uint64_t) + sizeof(char *)) + count * sizeof(zarr_variable);
        zarr_dataset_desc *desc =
            (zarr_dataset_desc *)zarri_ring_allocate(allocator, sizeof *desc + tables + size, error);
        if (desc == NULL) return ZARR_ERR_MEMORY;
        uint64_t *lengths = (uint64_t *)(void *)(desc + 1);
        zarr_variable *variables = (zarr_variable *)(void *)(lengths + axes);
        const char **dims = (const char **)(void *)(variables + count);
        parser.at = (const uint8_t *)memcpy((void *)(dims + axes), bytes, size);
        parser.end = parser.at + size;
        zarri_ring_take_group(&parser, desc);
        desc->variables = variables;
        for (zarr_variable *variable = variables; variable < variables + count; variable++) {
            zarri_ring_take_variable(&parser, variable, lengths, dims);
            lengths += variable->rank;
            dims += variable->rank;
            variable->offset = desc->row_size;
            variable->size = zarri_ring_size_of(variable);
            desc->row_size = ZARRI_RING_MIN(desc->row_size + variable->size, ZARR_RING_MAX_SECTOR + (size_t)1);
        }
        if (zarri_ring_is_declared_as(desc, bytes, size)) *parsed = desc;
        else zarri_ring_release(allocator, desc);
    }
    if (*parsed != NULL) return ZARR_OK;
    zarri_ring_fail(error, ZARR_ERR_CORRUPT, "the ring's declaration makes no sense");
    return ZARR_ERR_CORRUPT;
}

ZARRI_RING_PRIVATE zarr_status zarri_ring_introduce(const zarr_allocator *allocator, zarri_ring_buffer *introduction,
                                                    const zarr_ring *ring, zarr_error *error) {
    const uint32_t size = ring->head.declaration_size + (uint32_t)sizeof(uint64_t);
    zarri_ring_sink sink;
    ZARRI_RING_TRY(zarri_ring_reserve(allocator, introduction, size, error));
    zarri_ring_sink_window(&sink, introduction->bytes, 0, size);
    zarri_ring_put_introduction(&sink, ring);
    introduction->size = size;
    return ZARR_OK;
}

#ifndef ZARR_NO_OS
ZARRI_RING_PRIVATE zarr_status zarri_ring_try_dataset(const zarr_dataset_desc *desc, zarr_error *error) {
    zarr_store *store = NULL;
    zarr_dataset *dataset = NULL;
    ZARRI_RING_TRY(zarr_store_open_memory(&store, NULL, error));
    zarr_dataset_desc tried = *desc;
    tried.if_exists = ZARR_FAIL_IF_EXISTS;
    const zarr_status status = zarr_dataset_create(&dataset, store, "", &tried, error);
    zarr_dataset_close(dataset);
    zarr_store_close(store, NULL);
    return status;
}
#endif

#endif
