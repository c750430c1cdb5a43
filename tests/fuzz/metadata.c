/* Metadata. An input is a byte of choices, a document, a NUL, and the value of the first chunk or shard. The document
 * is a zarr.json, a .zarray or a .zmetadata. A part must equal the whole, what is written must read back, and a walk
 * through consolidated metadata must reach only nodes that open. */
#include "harness.h"

enum { AS_V2 = 4, AS_CONSOLIDATED = 8, MAX_VALUES = 1024 };

static void put_first_chunk(zarr_store *store, const zarr_array_info *info, const uint8_t *chunk, size_t size) {
    char key[2 * ZARR_MAX_RANK + 2] = "c";
    for (uint32_t axis = 0; axis < info->rank; axis++) {
        key[1 + 2 * axis] = info->format == 3 ? '/' : '.';
        key[2 + 2 * axis] = '0';
    }
    put(store, info->format == 3 ? key : info->rank > 0 ? key + 2 : "0", chunk, size);
}

/* The filters' own target knows which of them keep which values. */
static bool keeps_values(const zarr_array *array) {
    static const char *const changing[] = {"delta", "scale", "quantize", "bitround", "astype", "cast", "packbits"};
    char codecs[4096];
    zarr_array_describe_codecs(array, codecs, sizeof codecs);
    for (size_t i = 0; i < COUNT(changing); i++)
        if (strstr(codecs, changing[i]) != NULL) return false;
    return true;
}

static void check_values(zarr_array *array, const zarr_array_info *info, const zarr_region *region) {
    static uint8_t whole[MAX_BYTES];
    const size_t size = info->value_size;
    uint8_t *first = allocate(size), *ones = memset(allocate(size), 1, size);
    zarr_region corner = {0};
    for (uint32_t axis = 0; axis < info->rank; axis++) corner.count[axis] = 1;
    const bool read = succeeded(zarr_read(array, region, whole, sizeof whole, NULL, &last_error));
    const bool read_first = succeeded(zarr_read(array, &corner, first, size, NULL, &last_error));
    EXPECT(!read || (read_first && memcmp(first, whole, size) == 0));
    if (succeeded(zarr_write(array, &corner, ones, size, NULL, &last_error)) && keeps_values(array)) {
        const zarr_status status = zarr_read(array, &corner, first, size, NULL, &last_error);
        EXPECT(status == ZARR_ERR_LIMIT || (status == ZARR_OK && memcmp(first, ones, size) == 0));
    }
    free(ones);
    free(first);
}

static bool count_chunk(void *left, const char *key, const zarr_region *region) {
    EXPECT(key != NULL && region != NULL);
    return --*(int *)left > 0;
}

static void check_array(zarr_store *store, zarr_array *array, const uint8_t *chunk, size_t size) {
    zarr_array_info info;
    zarr_region region = {0};
    zarr_items items;
    zarr_array_get_info(array, &info);
    zarr_array_memory(array, ZARR_TO_WRITE, NULL);
    uint64_t room = info.value_size > MAX_BYTES / MAX_VALUES ? MAX_BYTES / info.value_size : MAX_VALUES;
    for (uint32_t axis = 0; axis < info.rank; axis++) {
        if (info.shape[axis] == 0) return;
        region.count[axis] = info.shape[axis] < room ? info.shape[axis] : room;
        room /= region.count[axis];
    }
    put_first_chunk(store, &info, chunk, size);
    succeeded(zarr_list_chunks(array, &region, 0, count_chunk, &(int){8}, NULL, &last_error));
    if (info.value_size > 0) {
        check_values(array, &info, &region);
    } else if (succeeded(zarr_read_items(array, &region, &items, NULL, &last_error))) {
        succeeded(zarr_write_items(array, &region, &items, NULL, &last_error));
        zarr_items_free(array, &items);
    }
    if (succeeded(zarr_attr_set_int(store, "", "a", 1, NULL, &last_error)))
        EXPECT_OK(zarr_refresh(array, NULL, &last_error));
}

static uint32_t open_node(void *store, const zarr_walk_entry *entry) {
    zarr_array *array;
    zarr_node *node;
    const zarr_status status = zarr_node_open(&node, store, entry->path, NULL, &last_error);
    if (succeeded(status)) EXPECT(zarr_node_kind(node) == entry->kind && zarr_node_format(node) == entry->format);
    else EXPECT(status == ZARR_ERR_METADATA || entry->kind == ZARR_NODE_DAMAGED);
    zarr_node_close(node);
    if (succeeded(zarr_array_open(&array, store, entry->path, NULL, &last_error)))
        EXPECT(entry->kind == ZARR_NODE_ARRAY);
    zarr_array_close(array);
    return ZARR_WALK_CONTINUE;
}

static void check_group(zarr_store *store) {
    succeeded(zarr_walk(store, "", open_node, store, NULL, &last_error));
    succeeded(zarr_group_create(store, "g/new", NULL, &last_error));
}

static const char *document_key(unsigned choices) {
    return (choices & AS_V2) == 0 ? "zarr.json" : (choices & AS_CONSOLIDATED) != 0 ? ".zmetadata" : ".zarray";
}

void fuzz(const uint8_t *data, size_t size) {
    if (size == 0) return;
    const unsigned choices = data[0];
    const uint8_t *text = data + 1, *end = data + size, *nul = memchr(text, 0, size - 1), *chunk = nul ? nul + 1 : end;
    const zarr_store_options options = {.use_consolidated = (choices & AS_CONSOLIDATED) != 0};
    zarr_store *store = open_store(choices & (READ_BY_RANGES | CANNOT_LIST), options);
    zarr_array *array;
    put(store, document_key(choices), text, (size_t)((nul != NULL ? nul : end) - text));
    if (options.use_consolidated) check_group(store);
    if (succeeded(zarr_array_open(&array, store, "", NULL, &last_error)))
        check_array(store, array, chunk, (size_t)(end - chunk));
    zarr_array_close(array);
    zarr_store_close(store, NULL);
}

/* Without its white space, on which the fuzzer would waste its changes. */
static void add_document(zarr_store *store, uint8_t choices, const char *chunk_key) {
    size_t size, kept = 1;
    uint8_t *text = get(store, document_key(choices), &size), *head = allocate(size + 2);
    head[0] = choices;
    for (size_t i = 0; i <= size; i++)
        if (text[i] != ' ' && text[i] != '\n') head[kept++] = text[i];
    if (chunk_key != NULL) add_stored_seed(head, kept, store, chunk_key);
    else add_seed(head, kept, "", 0);
    free(head);
    free(text);
}

static void add_array(zarr_array_desc desc) {
    const uint64_t offsets[33] = {[1] = 1, 1, 3, 3, 3, 3, 3, 3};
    zarr_store *store = open_store(0, (zarr_store_options){0});
    zarr_array *array;
    zarr_array_info info;
    desc.rank = 2;
    desc.shape[0] = desc.shape[1] = 8;
    if (desc.chunks[0] == 0 && desc.grid_json == NULL) desc.chunks[0] = desc.chunks[1] = 4;
    const zarr_region row = {.count = {1, 8}};
    EXPECT_OK(zarr_array_create(&array, store, "", &desc, &last_error));
    zarr_array_get_info(array, &info);
    if (info.value_size == 0)
        EXPECT_OK(zarr_write_items(array, &row, &(zarr_items){"abc", 3, offsets, 8}, NULL, &last_error));
    else EXPECT_OK(zarr_write(array, &row, sample_bytes(), 8 * info.value_size, NULL, &last_error));
    add_document(store, desc.format == 2 ? AS_V2 : 0, desc.format == 2 ? "0.0" : "c/0/0");
    zarr_array_close(array);
    zarr_store_close(store, NULL);
}

static void add_tree(uint32_t format, uint8_t choices) {
    const zarr_array_desc desc = {.dtype = ZARR_INT8, .rank = 1, .dims = {"x"}, .codec = ZARR_CODEC_NONE};
    zarr_store *store = open_store(0, (zarr_store_options){0});
    EXPECT_OK(zarr_group_create(store, "", &(zarr_group_desc){.format = format}, &last_error));
    EXPECT_OK(zarr_array_create(NULL, store, "g/a", &desc, &last_error));
    EXPECT_OK(zarr_group_create(store, "g.h", NULL, &last_error));
    EXPECT_OK(zarr_consolidate(store, "", NULL, &last_error));
    add_document(store, choices | AS_CONSOLIDATED | (format == 2 ? AS_V2 : 0), NULL);
    zarr_store_close(store, NULL);
}

void make_seeds(void) {
    static const zarr_field fields[] = {{.name = "t", .dtype = ZARR_DATETIME64, .time_unit = "10ms"},
                                        {.name = "s", .dtype = ZARR_FIXED_BYTES, .value_size = 3}};
    static const zarr_array_desc both_formats[] = {
        {.dtype = ZARR_RECORD,
         .fields = fields,
         .field_count = 2,
         .big_endian = true,
         .fill = "a fill value",
         .fill_size = 11},
        {.dtype = ZARR_RAW, .value_size = 2, .codec = ZARR_CODEC_NONE},
        {.dtype = ZARR_FLOAT8_E4M3FN, .fill_json = "\"NaN\"", .codec = ZARR_CODEC_NONE},
        {.dtype = ZARR_INT16, .codec = ZARR_CODEC_NONE, .big_endian = true, .order_f = true},
        {.dtype = ZARR_FLOAT32, .fill_json = "1.5e-3", .dims = {"y", "x"}, .shuffle = ZARR_SHUFFLE_BITS},
        {.dtype = ZARR_COMPLEX64, .fill_json = "[\"NaN\", 1]", .codec = ZARR_CODEC_LZ4},
        {.dtype = ZARR_UINT64, .codec = ZARR_CODEC_ZSTD},
        {.dtype = ZARR_STRING, .fill_json = "\"none\"", .codec = ZARR_CODEC_GZIP},
        {.dtype = ZARR_BYTES, .fill = "ab", .fill_size = 2, .codec = ZARR_CODEC_BLOSC_ZSTD},
    };
    static const zarr_array_desc one_format[] = {
        {.dtype = ZARR_UINT8, .grid_json = "[[1, [2, 2], 3], 4]", .codec = ZARR_CODEC_NONE},
        {.dtype = ZARR_UINT8, .grid_json = "[[2, 6], [[4, 2]]]", .chunks = {2, 2}, .codec = ZARR_CODEC_NONE},
        {.dtype = ZARR_UINT8,
         .codecs_json =
             "[{\"name\": \"scale_offset\", \"configuration\": {\"scale\": 2}}, {\"name\": \"cast_value\", "
             "\"configuration\": {\"data_type\": \"int16\", \"scalar_map\": {\"encode\": [[2, 4]]}}}, \"packbits\"]"},
        {.dtype = ZARR_INT16,
         .format = 2,
         .filters_json =
             "[{\"id\": \"fixedscaleoffset\", \"dtype\": \"<i2\", \"astype\": \"<i4\", \"scale\": 2, \"offset\": 1}, "
             "{\"id\": \"delta\", \"dtype\": \"<i4\"}, {\"id\": \"shuffle\", \"elementsize\": 4}, {\"id\": "
             "\"crc32\"}]"},
        {.dtype = ZARR_UINT8, .shards = {8, 4}, .codec = ZARR_CODEC_NONE, .checksum = true},
        {.dtype = ZARR_FLOAT16, .shards = {4, 8}, .index_first = true, .order_f = true},
        {.dtype = ZARR_STRING, .shards = {8, 8}, .codec = ZARR_CODEC_NONE},
        {.dtype = ZARR_INT32,
         .codecs_json = "[{\"name\": \"sharding_indexed\", \"configuration\": {\"chunk_shape\": [2, 2], \"codecs\": "
                        "[\"bytes\"], \"index_codecs\": [{\"name\": \"transpose\", \"configuration\": {\"order\": [2, "
                        "0, 1]}}, \"bytes\"]}}, \"numcodecs.lz4\"]"},
    };
    for (size_t i = 0; i < COUNT(one_format); i++) add_array(one_format[i]);
    for (uint32_t format = 2; format <= 3; format++) {
        for (size_t i = 0; i < COUNT(both_formats); i++) {
            zarr_array_desc desc = both_formats[i];
            desc.format = format;
            add_array(desc);
        }
        add_tree(format, 0);
        add_tree(format, CANNOT_LIST);
    }
}
