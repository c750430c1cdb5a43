/* A ring as a read-only store. Its metadata is that of a dataset made in memory; its chunks are made when opened. */
#include "view.h"
#ifndef ZARR_RING_NO_DATASETS

enum { ZARRI_RING_MAX_CHUNK = 1 << 30 };

/* How much of a chunk's key, NAME/c/INDEX and a /0 for each further axis, a key or a prefix has. */
typedef struct zarri_ring_key {
    const zarr_variable *variable;
    uint32_t depth; /* Its segments after the name. */
    uint64_t index;
} zarri_ring_key;

static uint64_t zarri_ring_chunk_count(const zarri_ring_view *view) {
    return (view->length + view->chunk_rows - 1) / view->chunk_rows;
}

/* Takes a number as a writer would spell it, and returns its length, or 0. */
static size_t zarri_ring_parse_index(const char *text, uint64_t *index) {
    const size_t digits = strspn(text, "0123456789");
    *index = 0;
    if (digits > 18 || (digits > 1 && *text == '0')) return 0;
    for (size_t i = 0; i < digits; i++) *index = *index * 10 + (uint64_t)(text[i] - '0');
    return digits;
}

static bool zarri_ring_parse_key(const zarri_ring_view *view, const char *text, zarri_ring_key *key) {
    const zarr_dataset_desc *desc = view->ring->desc;
    size_t size = strcspn(text, "/");
    memset(key, 0, sizeof *key);
    for (size_t i = 0; i < desc->variable_count; i++)
        if (strncmp(desc->variables[i].name, text, size) == 0 && desc->variables[i].name[size] == '\0')
            key->variable = &desc->variables[i];
    if (key->variable == NULL || view->length == 0) return false;
    for (text += size; text[0] == '/' && text[1] != '\0'; text += size, key->depth++) {
        text++;
        size = key->depth == 1 ? zarri_ring_parse_index(text, &key->index) : *text == (key->depth == 0 ? 'c' : '0');
        if (size == 0) return false;
    }
    return (*text == '\0' || *text == '/') && key->index < zarri_ring_chunk_count(view);
}

static zarr_status zarri_ring_copy_metadata(const zarri_ring_view *view, const char *key, const zarr_read_hint *hint,
                                            zarri_ring_buffer *copy, zarr_error *error) {
    const zarr_driver *inner = zarr_store_driver(view->metadata);
    zarr_value value = ZARR_ZERO_INIT;
    ZARRI_RING_TRY(inner->open(inner->context, key, hint, &value, error));
    const zarr_status status = zarri_ring_add(&view->allocator, copy, value.bytes, (size_t)value.size, error);
    if (inner->close != NULL) inner->close(inner->context, &value);
    return status;
}

static zarr_status zarri_ring_view_open(void *context, const char *key, const zarr_read_hint *hint, zarr_value *value,
                                        zarr_error *error) {
    const zarri_ring_view *view = (const zarri_ring_view *)context;
    zarri_ring_buffer made = ZARR_ZERO_INIT;
    zarri_ring_key parsed;
    const bool is_chunk = zarri_ring_parse_key(view, key, &parsed) && parsed.depth == 2 + parsed.variable->rank;
    const zarr_status status = is_chunk ? zarri_ring_make_chunk(view, parsed.variable, parsed.index, &made, error)
                                        : zarri_ring_copy_metadata(view, key, hint, &made, error);
    if (status != ZARR_OK) {
        zarri_ring_release(&view->allocator, made.bytes);
        return status;
    }
    value->bytes = value->handle = made.bytes;
    value->size = made.size;
    return ZARR_OK;
}

static void zarri_ring_view_close(void *context, zarr_value *value) {
    zarri_ring_release(&((const zarri_ring_view *)context)->allocator, value->handle);
}

static zarr_status zarri_ring_view_list(void *context, const char *prefix, uint32_t flags, zarr_key_visitor visit,
                                        void *visit_context, zarr_error *error) {
    const zarri_ring_view *view = (const zarri_ring_view *)context;
    const zarr_driver *inner = zarr_store_driver(view->metadata);
    zarri_ring_key key;
    char name[24];
    ZARRI_RING_TRY(inner->list(inner->context, prefix, flags & ~(uint32_t)ZARR_LIST_DEEP, visit, visit_context, error));
    if (!zarri_ring_parse_key(view, prefix, &key) || key.depth > 1 + key.variable->rank) return ZARR_OK;
    const bool is_prefix = key.depth < 1 + key.variable->rank;
    if (key.depth != 1) return visit(visit_context, key.depth == 0 ? "c" : "0", is_prefix);
    for (uint64_t index = 0; index < zarri_ring_chunk_count(view); index++) {
        zarri_ring_spell_number(name, index);
        ZARRI_RING_TRY(visit(visit_context, name, is_prefix));
    }
    return ZARR_OK;
}

static zarr_status zarri_ring_view_destroy(void *context, zarr_error *error) {
    zarri_ring_view *view = (zarri_ring_view *)context;
    const zarr_allocator allocator = view->allocator;
    const zarr_status status = zarr_store_close(view->metadata, error);
    zarri_ring_release(&allocator, view->runs.bytes);
    zarri_ring_release(&allocator, view);
    return status;
}

/* Gives each variable the view's chunks, whatever the declaration says. */
static zarr_status zarri_ring_create_in_memory(zarri_ring_view *view, zarr_dataset **dataset, zarr_error *error) {
    zarr_dataset_desc desc = *view->ring->desc;
    const size_t count = desc.variable_count;
    zarr_array_desc *layouts = (zarr_array_desc *)zarri_ring_allocate(
        &view->allocator, count * (sizeof(zarr_array_desc) + sizeof(zarr_variable)), error);
    if (layouts == NULL) return ZARR_ERR_MEMORY;
    zarr_variable *variables = (zarr_variable *)(void *)(layouts + count);
    memset(layouts, 0, count * sizeof *layouts);
    for (size_t i = 0; i < count; i++) {
        variables[i] = desc.variables[i];
        variables[i].layout = &layouts[i];
        layouts[i].codec = ZARRI_RING_BLOSC ? ZARR_CODEC_BLOSC_LZ4 : ZARR_CODEC_NONE;
        layouts[i].chunks[0] = view->chunk_rows;
        for (uint32_t axis = 0; axis < variables[i].rank && axis + 1 < ZARR_MAX_RANK; axis++)
            layouts[i].chunks[axis + 1] = variables[i].shape[axis];
    }
    desc.variables = variables;
    desc.format = 3;
    desc.if_exists = ZARR_FAIL_IF_EXISTS;
    desc.layout = NULL;
    desc.options = NULL;
    const zarr_status status = zarr_dataset_create(dataset, view->metadata, "", &desc, error);
    zarri_ring_release(&view->allocator, layouts);
    return status;
}

static zarr_status zarri_ring_fill_in_metadata(zarri_ring_view *view, zarr_dataset *dataset, zarr_error *error) {
    zarri_ring_buffer introduction = ZARR_ZERO_INIT, json = ZARR_ZERO_INIT;
    zarr_commit commit = ZARR_ZERO_INIT;
    zarr_status status = zarri_ring_introduce(&view->allocator, &introduction, view->ring, error);
    if (status == ZARR_OK)
        status = zarri_ring_spell_attributes(&view->allocator, &json, &introduction, view->next_row,
                                             view->next_row - view->length, "", error);
    commit.attributes = (const char *)json.bytes;
    if (status == ZARR_OK) status = zarr_dataset_commit(dataset, &commit, NULL, NULL, error);
    zarri_ring_release(&view->allocator, json.bytes);
    zarri_ring_release(&view->allocator, introduction.bytes);
    zarr_array *array = NULL;
    for (size_t i = 0; status == ZARR_OK && (array = zarr_dataset_variable(dataset, i, NULL, NULL)) != NULL; i++) {
        zarr_array_info info;
        zarr_array_get_info(array, &info);
        info.shape[0] = view->length;
        status = zarr_resize(array, info.shape, info.rank, NULL, error);
    }
    return status;
}

static zarr_status zarri_ring_build_view(zarri_ring_view *view, const zarr_ring_view_options *options,
                                         zarr_error *error) {
    zarr_store_options in_memory = ZARR_ZERO_INIT;
    zarr_dataset *dataset = NULL;
    ZARRI_RING_TRY(zarri_ring_find_runs(view, options, error));
    const size_t row_size = ZARRI_RING_MAX(view->ring->desc->row_size, view->ring->head.row_size);
    view->chunk_rows = options->chunk_rows;
    if (view->chunk_rows == 0)
        for (view->chunk_rows = 1; 2 * view->chunk_rows * row_size <= ZARRI_RING_BY_HOST(1 << 18, 1024);)
            view->chunk_rows *= 2;
    if (view->chunk_rows > ZARRI_RING_MAX_CHUNK / row_size)
        return zarri_ring_fail(error, ZARR_ERR_LIMIT, "chunk_rows is more than 1 GiB of rows");
    in_memory.allocator = &view->allocator;
    ZARRI_RING_TRY(zarr_store_open_memory(&view->metadata, &in_memory, error));
    ZARRI_RING_TRY(zarri_ring_create_in_memory(view, &dataset, error));
    const zarr_status status = zarri_ring_fill_in_metadata(view, dataset, error);
    zarr_dataset_close(dataset);
    return status;
}

ZARR_API zarr_status zarr_store_open_ring(zarr_store **store, zarr_ring *ring,
                                          const zarr_ring_view_options *view_options, const zarr_store_options *options,
                                          zarr_error *error) {
    const zarr_ring_view_options defaults = ZARR_ZERO_INIT;
    zarr_driver driver = ZARR_ZERO_INIT;
    zarr_allocator allocator;
    if (store == NULL) return zarri_ring_fail(error, ZARR_ERR_ARGUMENT, "an argument is NULL");
    *store = NULL;
    ZARRI_RING_TRY(zarri_ring_choose_allocator(&allocator, options != NULL ? options->allocator : NULL, error));
    zarri_ring_view *view = (zarri_ring_view *)zarri_ring_allocate(&allocator, sizeof *view, error);
    if (view == NULL) return ZARR_ERR_MEMORY;
    memset(view, 0, sizeof *view);
    view->allocator = allocator;
    view->ring = ring;
    driver.context = view;
    driver.open = zarri_ring_view_open;
    driver.close = zarri_ring_view_close;
    driver.list = zarri_ring_view_list;
    driver.destroy = zarri_ring_view_destroy;
    zarr_status status = zarri_ring_build_view(view, view_options != NULL ? view_options : &defaults, error);
    if (status == ZARR_OK) status = zarr_store_open(store, &driver, options, error);
    if (status != ZARR_OK) zarri_ring_view_destroy(view, NULL);
    return status;
}

#endif
