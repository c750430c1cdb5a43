/* Metadata as other writers spell it, and as the specifications want ours. */
#include "unit.h"

#define BYTES "{'name': 'bytes', 'configuration': {'endian': 'little'}}"
#define SHARD(shape, index)                                                                                            \
    "{'name': 'sharding_indexed', 'configuration': {'chunk_shape': " shape ", 'codecs': [" BYTES                       \
    "], 'index_codecs': " index "}}"

/* Of two members with one name the last counts, so `changes` overrides a valid 2 x 2 array of uint8. */
static const char *v3_with(const char *changes) {
    return json("{'zarr_format': 3, 'node_type': 'array', 'shape': [2, 2], 'data_type': 'uint8', 'fill_value': 0, "
                "'codecs': [" BYTES "],"
                "'chunk_grid': {'name': 'regular', 'configuration': {'chunk_shape': [2, 2]}}, 'chunk_key_encoding': "
                "{'name': 'default'}, %s}",
                changes);
}

static const char *v2_with(const char *changes) {
    return json("{'zarr_format': 2, 'shape': [2, 2], 'chunks': [2, 2], 'dtype': '|u1', 'fill_value': 0, 'order': 'C', "
                "'compressor': null,"
                "'filters': null, %s}",
                changes);
}

static zarr_status open_with(zarr_store **store, zarr_array **array, int format, const char *changes) {
    *store = open_memory((zarr_store_options){0});
    put_text(*store, format == 3 ? "zarr.json" : ".zarray", format == 3 ? v3_with(changes) : v2_with(changes));
    return zarr_array_open(array, *store, "", NULL, &last_error);
}

static void test_other_spellings_are_read(void) {
    static const struct {
        int format;
        const char *changes, *key, *want;
    } cases[] = {
        {3, "'codecs': ['bytes'], 'chunk_key_encoding': 'default'", "c/0/0", "abcd"},
        {3, "'codecs': [{'name': 'endian', 'configuration': {'endian': 'big', 'stray': 1}}]", "c/0/0", "abcd"},
        {3, "'codecs': [{'name': 'transpose', 'configuration': {'order': 'F'}}, 'bytes']", "c/0/0", "acbd"},
        {3, "'codecs': [{'name': 'transpose', 'configuration': {'order': 'C'}}, 'bytes']", "c/0/0", "abcd"},
        {3, "'dimension_names': null, 'storage_transformers': [], 'attributes': null", "c/0/0", "abcd"},
        {3, "'consolidated_metadata': null, 'codecs': [{'name': 'bytes'}]", "c/0/0", "abcd"},
        {3, "'dimension_names': [], 'extra': {'must_understand': false}", "c/0/0", "abcd"},
        {3, "'attributes': {'a': NaN, 'b': [-Infinity]}, 'sh\\u0061pe': [2.0, 2]", "c/0/0", "abcd"},
        {3, "'chunk_key_encoding': {'name': 'v2'}", "0.0", "abcd"},
        {3, "'chunk_key_encoding': {'name': 'v2', 'configuration': {'separator': '\\/'}}", "0/0", "abcd"},
        {3, "'chunk_key_encoding': {'name': 'default', 'configuration': {'separator': '.'}}", "c.0.0", "abcd"},
        {2, "'dtype': '<u1', 'filters': [], '_nczarr_array': {}", "0.0", "abcd"},
        {2, "'order': 'F'", "0.0", "acbd"},
        {2, "'dimension_separator': '/'", "0/0", "abcd"},
        {2, "'dimension_separator': null", "0/0", "abcd"},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        zarr_store *store = open_memory((zarr_store_options){0});
        zarr_array *array;
        char marked[1024], values[5] = "";
        snprintf(marked, sizeof marked, "\xef\xbb\xbf\r\n%s\r\n",
                 (cases[i].format == 3 ? v3_with : v2_with)(cases[i].changes));
        put_text(store, cases[i].format == 3 ? "zarr.json" : ".zarray", marked);
        put_text(store, cases[i].key, "abcd");
        put_text(store, "7/notes", "no chunk");
        if (CHECK_OK(cases[i].changes, zarr_array_open(&array, store, "", NULL, &last_error))) {
            CHECK_OK(cases[i].changes, zarr_resize(array, (uint64_t[]){3, 2}, 2, NULL, &last_error));
            CHECK_OK(cases[i].changes, zarr_read(array, &(zarr_region){.count = {2, 2}}, values, 4, NULL, &last_error));
            CHECK_TEXT(cases[i].changes, values, cases[i].want);
        }
        zarr_array_close(array);
        close_store(store);
    }
}

static void resize_to_9_rows(const char *changes) {
    zarr_store *store;
    zarr_array *array;
    REQUIRE(open_with(&store, &array, 3, changes));
    CHECK_OK(changes, zarr_resize(array, (uint64_t[]){9, 2}, 2, NULL, &last_error));
    zarr_array_close(array);
    if (CHECK_OK(changes, zarr_array_open(&array, store, "", NULL, &last_error)))
        CHECK_EQUAL(changes, zarr_array_length(array, 0), 9);
    zarr_array_close(array);
    close_store(store);
}

static void test_a_resize_changes_the_shape_that_counts(void) {
    resize_to_9_rows("'attributes': {}");
    resize_to_9_rows("'attributes': {'shape': [1, 1], 'a': 'shape'}");
    resize_to_9_rows("'shape': [4, 2]");
    resize_to_9_rows("'sh\\u0061pe': [4, 2]");
}

static void test_a_resize_grows_a_grid_however_its_name_is_spelled(void) {
    resize_to_9_rows("'chunk_grid': {'name': 'rectiline\\u0061r', 'configuration': {'kind': 'inline', "
                     "'chunk_shapes': [[1, 2], 2]}}");
}

static void test_wrong_metadata_is_refused_by_name(void) {
    enum { WRONG = ZARR_ERR_METADATA, BEYOND = ZARR_ERR_UNSUPPORTED };
    static const struct {
        int format;
        zarr_status status;
        const char *changes, *words;
    } cases[] = {
        {3, WRONG, "\n 'a': }", "zarr.json: not valid JSON: unexpected character at line 2, column 7"},
        {3, WRONG, "'a': 01", "not valid JSON"},
        {3, WRONG, "'a': '\\x'", "not valid JSON"},
        {3, WRONG, "'a': [1,]", "not valid JSON"},
        {3, WRONG, "'a': 1} {", "not valid JSON"},
        {3, WRONG, "'a': '\\u12'", "not valid JSON"},
        {3, WRONG, "'a': [1}", "not valid JSON"},
        {3, WRONG, "'zarr_format': 4", "zarr_format is 4"},
        {3, WRONG, "'node_type': 'x'", "node_type is \"x\""},
        {3, ZARR_ERR_TYPE, "'node_type': 'group'", "a group, not an array"},
        {3, WRONG, "'shape': [-1, 2]", "shape is [-1, 2]"},
        {3, WRONG, "'shape': [1.5, 2]", "shape is"},
        {3, WRONG, "'shape': null", "shape is missing"},
        {3, WRONG, "'shape': [9223372036854775808, 2]", "shape is"},
        {3, WRONG, "'shape': [2]", "chunk_shape is [2, 2]"},
        {3, ZARR_ERR_LIMIT, "'shape': [1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1]",
         "more than 32 axes"},
        {3, BEYOND, "'data_type': 'int7'", "data_type is \"int7\""},
        {3, BEYOND, "'data_type': 'uint8\\u0000'", "data_type is"},
        {3, BEYOND, "'surprise': {}", "\"surprise\""},
        {3, BEYOND, "'storage_transformers': [{'name': 'x'}]", "storage_transformers"},
        {3, BEYOND, "'chunk_grid': {'name': 'hexagonal'}", "hexagonal"},
        {3, BEYOND, "'chunk_key_encoding': 'hashed'", "hashed"},
        {3, WRONG, "'chunk_key_encoding': {'name': 'v2', 'configuration': {'separator': '-'}}", "separator is \"-\""},
        {3, WRONG, "'dimension_names': ['x']", "dimension_names"},
        {3, WRONG, "'fill_value': 256", "fill_value is 256"},
        {3, WRONG, "'fill_value': -1", "fill_value"},
        {3, WRONG, "'fill_value': 'NaN'", "of type uint8"},
        {3, WRONG, "'codecs': []", "makes bytes is missing"},
        {3, WRONG, "'codecs': ['crc32c']", "makes bytes is \"crc32c\""},
        {3, WRONG, "'codecs': ['bytes', 'bytes']", "comes after"},
        {3, WRONG, "'codecs': ['vlen-utf8']", "expected bytes"},
        {3, WRONG, "'data_type': 'string', 'fill_value': ''", "expected vlen-utf8"},
        {3, BEYOND, "'codecs': ['bytes', 'squeeze']", "\"squeeze\""},
        {3, BEYOND, "'codecs': ['conditional', 'bytes']", "\"conditional\""},
        {3, BEYOND, "'codecs': ['bytes', {'name': 'blosc', 'configuration': {'cname': 'rot13'}}]", "rot13"},
        {3, WRONG, "'codecs': [{'name': 'bytes', 'configuration': {'endian': 'middle'}}]", "endian is \"middle\""},
        {3, WRONG, "'codecs': [{'name': 'transpose', 'configuration': {'order': [0, 0]}}, 'bytes']", "each axis once"},
        {3, WRONG, "'codecs': [{'name': 'transpose', 'configuration': {'order': [1, 0, 2]}}, 'bytes']",
         "each axis once"},
        {3, WRONG, "'codecs': [" SHARD("[1, 3]", "['bytes']") "]", "must divide"},
        {3, WRONG, "'codecs': [" SHARD("[1, 0]", "['bytes']") "]", "must divide"},
        {3, BEYOND, "'codecs': [" SHARD("[1, 1]", "['bytes', 'blosc']") "]", "index_codecs"},
#ifndef ZARR_USE_ZSTD
        {3, BEYOND, "'codecs': ['bytes', 'zstd']", "define ZARR_USE_ZSTD and link libzstd"},
        {2, BEYOND, "'compressor': {'id': 'blosc', 'cname': 'zstd'}", "define ZARR_USE_ZSTD and link libzstd"},
#endif
#ifndef ZARR_USE_ZLIB
        {2, BEYOND, "'compressor': {'id': 'zlib'}", "define ZARR_USE_ZLIB and link zlib"},
#endif
        {2, WRONG, "'chunks': [0, 2]", ".zarray: chunks is [0, 2]"},
        {2, WRONG, "'order': 'K'", "order is \"K\""},
        {2, ZARR_ERR_LIMIT, "'chunks': [4294967296, 4294967296]", "max_chunk_bytes"},
        {2, BEYOND, "'dtype': '<i3'", "dtype is \"<i3\""},
        {2, BEYOND, "'dtype': '|O', 'filters': [{'id': 'pickle'}]", "pickle"},
        {2, BEYOND, "'filters': [{'id': 'categorize'}]", "categorize"},
        {2, BEYOND, "'filters': [{'id': 'crc32c', 'location': 'middle'}]", "location"},
        {2, WRONG, "'filters': {}", "filters is {}"},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        zarr_store *store;
        zarr_array *array;
        const bool left_out = library_is_tiny && strstr(cases[i].changes, "'string'") != NULL;
        CHECK_FAILS(cases[i].changes, open_with(&store, &array, cases[i].format, cases[i].changes),
                    left_out ? BEYOND : cases[i].status, cases[i].words);
        CHECK(cases[i].changes, array == NULL);
        close_store(store);
    }
}

static void test_unreadable_documents_name_their_cause(void) {
    static char deep[2000];
    zarr_store *store = open_memory((zarr_store_options){.max_metadata_bytes = sizeof deep - 1});
    zarr_array *array;
    memset(deep, '[', sizeof deep);
    const struct {
        const char *text;
        size_t size;
        zarr_status status;
        const char *words;
    } cases[] = {{"", 0, ZARR_ERR_METADATA, "unexpected end"},
                 {"\xff\xfe{\0}\0", 6, ZARR_ERR_METADATA, "UTF-16"},
                 {"{}\0", 3, ZARR_ERR_METADATA, "not valid JSON"},
                 {"[]", 2, ZARR_ERR_METADATA, "expected an object"},
                 {deep, sizeof deep - 1, ZARR_ERR_LIMIT, "deeper than max_json_depth, 512"},
                 {deep, sizeof deep, ZARR_ERR_LIMIT, "max_metadata_bytes"}};
    for (size_t i = 0; i < COUNT(cases); i++) {
        put_key(store, "a/zarr.json", cases[i].text, cases[i].size);
        CHECK_FAILS(cases[i].words, zarr_array_open(&array, store, "a", NULL, &last_error), cases[i].status,
                    cases[i].words);
    }
    close_store(store);
}

static uint64_t load(const void *value, size_t size) {
    union {
        uint8_t one;
        uint16_t two;
        uint32_t four;
        uint64_t eight;
    } bits;
    memcpy(&bits, value, size);
    return size == 1 ? bits.one : size == 2 ? bits.two : size == 4 ? bits.four : bits.eight;
}

/* `ours` is how an array created with those bits spells them. */
static void test_fill_values_keep_their_bits(void) {
    static const struct {
        const char *dtype, *fill;
        uint64_t bits;
        const char *ours;
    } cases[] = {
        {"uint64", "18446744073709551615", UINT64_MAX, "18446744073709551615"},
        {"int64", "-9223372036854775808", 1ULL << 63, "-9223372036854775808"},
        {"int16", "-2.0", 0xfffe, "-2"},
        {"int8", "'-128'", 0x80, "-128"},
        {"bool", "0", 0, "false"},
        {"bool", "true", 1, "true"},
        {"float32", "'NaN'", 0x7fc00000, "'NaN'"},
        {"float32", "'0x7FC00001'", 0x7fc00001, "'0x7fc00001'"},
        {"float32", "0.1", 0x3dcccccd, "0.10000000149011612"},
        {"float32", "1.00000005960464477540", 0x3f800001, "1.0000001192092896"},
        {"float64", "'-Infinity'", 0xfff0000000000000, "'-Infinity'"},
        {"float64", "-0.0", 1ULL << 63, "-0.0"},
        {"float16", "65504", 0x7bff, "65504.0"},
        {"float16", "65520", 0x7c00, "'Infinity'"},
        {"float16", "6e-8", 1, "5.960464477539063e-8"},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        zarr_store *store;
        zarr_array *array;
        zarr_array_info info;
        char text[1024];
        snprintf(text, sizeof text, "'data_type': '%s', 'fill_value': %s", cases[i].dtype, cases[i].fill);
        REQUIRE(open_with(&store, &array, 3, text));
        zarr_array_get_info(array, &info);
        CHECK_EQUAL(text, load(info.fill, info.fill_size), cases[i].bits);
        const zarr_array_desc desc = {.dtype = info.dtype, .fill = info.fill, .fill_size = info.fill_size};
        REQUIRE(create_anew(NULL, store, "", desc));
        get_key(store, "zarr.json", text, sizeof text);
        /* ZARR_TINY spells most floats as their bits. */
        if (!library_is_tiny) CHECK(text, strstr(text, json("'fill_value': %s,", cases[i].ours)) != NULL);
        zarr_array_close(array);
        REQUIRE(zarr_array_open(&array, store, "", NULL, &last_error));
        zarr_array_get_info(array, &info);
        CHECK_EQUAL(text, load(info.fill, info.fill_size), cases[i].bits);
        zarr_array_close(array);
        close_store(store);
    }
}

static void test_keys_follow_the_specification(void) {
    const uint64_t far = UINT64_C(1) << 40;
    const struct {
        zarr_array_desc desc;
        const char *key;
    } cases[] = {
        {{.rank = 2}, "a/c/1099511627776/7"},
        {{.rank = 2, .separator = '.'}, "a/c.1099511627776.7"},
        {{.rank = 2, .v2_keys = true}, "a/1099511627776.7"},
        {{.rank = 2, .format = 2, .separator = '/'}, "a/1099511627776/7"},
        {{.rank = 0}, "a/c"},
        {{.rank = 0, .format = 2}, "a/0"},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        zarr_store *store = open_scratch((zarr_store_options){0});
        zarr_array_desc desc = cases[i].desc;
        zarr_array *array;
        desc.dtype = ZARR_UINT8;
        for (uint32_t axis = 0; axis < desc.rank; axis++) desc.shape[axis] = INT64_MAX, desc.chunks[axis] = 1;
        REQUIRE(zarr_array_create(&array, store, "a", &desc, &last_error));
        CHECK_OK("write",
                 zarr_write(array, &(zarr_region){.start = {far, 7}, .count = {1, 1}}, "x", 1, NULL, &last_error));
        CHECK(cases[i].key, has_key(store, cases[i].key));
        CHECK_OK("shrinking costs what is stored",
                 zarr_resize(array, (uint64_t[]){far, 9}, desc.rank, NULL, &last_error));
        CHECK_EQUAL(cases[i].key, has_key(store, cases[i].key), desc.rank == 0);
        zarr_array_close(array);
        close_store(store);
    }
}

static void test_only_chunks_of_the_declared_fill_are_dropped(void) {
    const float values[2] = {0.0F, -0.0F};
    for (uint32_t format = 2; format <= 3; format++) {
        zarr_store *store = open_memory((zarr_store_options){0});
        zarr_array *array;
        const zarr_array_desc desc = {
            .dtype = ZARR_FLOAT32, .rank = 1, .shape = {2}, .chunks = {1}, .format = format, .v2_keys = true};
        REQUIRE(zarr_array_create(&array, store, "", &desc, &last_error));
        REQUIRE(zarr_write(array, NULL, (float[]){1, 1}, sizeof values, NULL, &last_error));
        REQUIRE(zarr_write(array, NULL, values, sizeof values, NULL, &last_error));
        CHECK_EQUAL("zeros stay only under v2's null", has_key(store, "0"), format == 2);
        CHECK("minus zero is not the fill value", has_key(store, "1"));
        zarr_array_close(array);
        close_store(store);
    }
}

static void test_rewrites_keep_what_is_not_ours(void) {
    static const char *const theirs[] = {
        "'_nczarr_array': {'n': 1.50E+2}, 'dtype': '<u8', 'fill_value': 18446744073709551615",
        "'x': {'must_understand': false, 'n': 1.50E+2}, 'data_type': 'int64', 'fill_value': 9007199254740993, "
        "'attributes': {'shape': [9], 'nan': NaN, 'k': 1}"};
    for (int format = 2; format <= 3; format++) {
        const char *key = format == 3 ? "zarr.json" : ".zarray";
        zarr_store *store;
        zarr_array *array;
        char before[1024], after[1024];
        REQUIRE(open_with(&store, &array, format, theirs[format - 2]));
        get_key(store, key, before, sizeof before);
        REQUIRE(zarr_append(array, (int64_t[]){1, 2}, 16, NULL, NULL, &last_error));
        get_key(store, key, after, sizeof after);
        char *shape = strstr(before, "[2, 2]");
        shape[1] = '3';
        if (library_is_tiny) memmove(shape + 3, shape + 4, strlen(shape + 3)); /* It writes no white space. */
        CHECK_TEXT("only the shape differs", after, before);
        REQUIRE(zarr_attr_set_int(store, "", "k", 1, NULL, &last_error));
        get_key(store, key, after, sizeof after);
        CHECK("nor does an attribute change the rest", strncmp(after, before, strlen(before)) == 0);
        zarr_array_close(array);
        close_store(store);
    }
}

static void test_a_codec_is_never_written_bare(void) {
    static const struct {
        const char *given, *written;
    } cases[] = {
        {"['bytes', {'name': 'crc32c'}]", "[" BYTES ", {'name': 'crc32c', 'configuration': {}}]"},
        {"[{'name': 'sharding_indexed', 'configuration': {'index_codecs': [{'name': 'bytes'}], 'chunk_shape': [],\n"
         "'codecs': ['bytes',  'numcodecs.lz4']}}]",
         "[{'name': 'sharding_indexed', 'configuration': {'index_codecs': [" BYTES "], 'chunk_shape': [],\n"
         "'codecs': [" BYTES ",  {'name': 'numcodecs.lz4', 'configuration': {}}]}}]"},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        zarr_store *store = open_memory((zarr_store_options){0});
        const zarr_array_desc desc = {.dtype = ZARR_INT16, .codecs_json = json(cases[i].given)};
        char text[1024];
        REQUIRE(zarr_array_create(NULL, store, "", &desc, &last_error));
        get_key(store, "zarr.json", text, sizeof text);
        CHECK(text, strstr(text, json(cases[i].written)) != NULL);
        close_store(store);
    }
}

static void test_v2_fill_values(void) {
    static const struct {
        zarr_array_desc desc;
        const char *spelt;
    } written[] = {{{.dtype = ZARR_INT32}, "null"},
                   {{.dtype = ZARR_INT32, .fill_json = "0"}, "0"},
                   {{.dtype = ZARR_FLOAT32, .fill_json = "\"NaN\""}, "'NaN'"},
                   {{.dtype = ZARR_FLOAT32, .fill_json = "\"0x7fc00001\""}, "'NaN'"}};
    zarr_store *store;
    zarr_array *array;
    zarr_items items;
    char text[512] = "????";
    REQUIRE(open_with(&store, &array, 2, "'fill_value': null"));
    CHECK_OK("read", zarr_read(array, NULL, text, 4, NULL, &last_error));
    CHECK_EQUAL("null reads as zeros", load(text, 4), 0);
    zarr_array_close(array);
    close_store(store);
    REQUIRE(open_with(&store, &array, 2, "'dtype': '|O', 'filters': [{'id': 'vlen-utf8'}], 'fill_value': 0"));
    CHECK_OK("read", zarr_read_items(array, NULL, &items, NULL, &last_error));
    CHECK("0 is the empty string", items.count == 4 && items.data_size == 0);
    zarr_items_free(array, &items);
    zarr_array_close(array);
    for (size_t i = 0; i < COUNT(written); i++) {
        zarr_array_desc desc = written[i].desc;
        desc.format = 2;
        desc.if_exists = ZARR_OVERWRITE;
        REQUIRE(zarr_array_create(NULL, store, "", &desc, &last_error));
        get_key(store, ".zarray", text, sizeof text);
        CHECK(text, strstr(text, json("'fill_value': %s,", written[i].spelt)) != NULL);
    }
    close_store(store);
}

static void test_undeclared_nested_keys_are_found_without_a_listing(void) {
    zarr_store *store = open_memory((zarr_store_options){0}), *view = open_view(store, false, (zarr_store_options){0});
    zarr_array *array;
    char values[5] = "";
    put_text(store, ".zarray", v2_with("'fill_value': 1"));
    put_text(store, "0/0", "abcd");
    REQUIRE(zarr_array_open(&array, view, "", NULL, &last_error));
    CHECK_OK("read", zarr_read(array, NULL, values, 4, NULL, &last_error));
    CHECK_TEXT("values", values, "abcd");
    zarr_array_close(array);
    put_text(store, "1.0", "efgh");
    CHECK_FAILS("beside a flat key", zarr_array_open(&array, store, "", NULL, &last_error), ZARR_ERR_METADATA,
                "declare dimension_separator");
    close_store(view);
    close_store(store);
}

static bool count_chunk(void *count, const char *key, const zarr_region *region) {
    (void)key;
    (void)region;
    return ++*(int *)count > 0;
}

static void test_nested_keys_that_cannot_be_found_at_once_are_never_fill(void) {
    zarr_store *store = open_memory((zarr_store_options){0}), *view = open_view(store, false, (zarr_store_options){0});
    zarr_array *array;
    char values[9] = "";
    put_text(store, "a.b/.zarray", v2_with("'shape': [4, 2], 'fill_value': 120"));
    REQUIRE(zarr_array_open(&array, view, "a.b", NULL, &last_error));
    CHECK_OK("with no chunk", zarr_read(array, NULL, values, 8, NULL, &last_error));
    CHECK_TEXT("values", values, "xxxxxxxx");
    put_text(store, "a.b/1/0", "abcd");
    CHECK_FAILS("with the second alone", zarr_read(array, NULL, values, 8, NULL, &last_error), ZARR_ERR_METADATA,
                "a.b/1/0: chunks are nested");
    int chunks = 0;
    for (uint32_t flags = 0; flags <= ZARR_CHUNKS_PRESUMED; flags += ZARR_CHUNKS_PRESUMED)
        CHECK_FAILS("nor absent", zarr_list_chunks(array, NULL, flags, count_chunk, &chunks, NULL, &last_error),
                    ZARR_ERR_METADATA, "a.b/1/0: chunks are nested");
    put_text(store, "a.b/0.0", "abcd");
    CHECK_OK("a flat key settles it",
             zarr_list_chunks(array, NULL, ZARR_CHUNKS_PRESUMED, count_chunk, &chunks, NULL, &last_error));
    CHECK_EQUAL("one found and one presumed", chunks, 2);
    zarr_array_close(array);
    close_store(view);
    close_store(store);
}

static void test_an_empty_axis_may_have_no_chunk_length(void) {
    zarr_store *store;
    zarr_array *array;
    REQUIRE(open_with(&store, &array, 2, "'shape': [0, 2], 'chunks': [0, 2]"));
    CHECK_OK("read", zarr_read(array, NULL, NULL, 0, NULL, &last_error));
    CHECK_FAILS("append", zarr_append(array, "ab", 2, NULL, NULL, &last_error), ZARR_ERR_METADATA, "chunk length is 0");
    zarr_array_close(array);
    close_store(store);
}

void run_metadata_tests(void) {
    RUN(test_other_spellings_are_read);
    RUN(test_a_resize_changes_the_shape_that_counts);
    RUN_UNLESS_TINY(test_a_resize_grows_a_grid_however_its_name_is_spelled);
    RUN(test_wrong_metadata_is_refused_by_name);
    RUN(test_unreadable_documents_name_their_cause);
    RUN(test_fill_values_keep_their_bits);
    RUN(test_keys_follow_the_specification);
    RUN(test_only_chunks_of_the_declared_fill_are_dropped);
    RUN(test_rewrites_keep_what_is_not_ours);
    RUN_UNLESS_TINY(test_a_codec_is_never_written_bare);
    RUN_UNLESS_TINY(test_v2_fill_values);
    RUN(test_undeclared_nested_keys_are_found_without_a_listing);
    RUN_UNLESS_TINY(test_nested_keys_that_cannot_be_found_at_once_are_never_fill);
    RUN(test_an_empty_axis_may_have_no_chunk_length);
}
