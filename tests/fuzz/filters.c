/* Filters and checksums. An input is eight bytes of choices, which build a list of up to three, and then a chunk; or
 * the values to write. A part must equal the whole, and values that only lossless filters have seen must come back. */
#include "harness.h"

enum { HEAD = 8, AS_V2 = 2, BIG = 4, WRITING = 8 };

typedef struct number_type {
    uint32_t dtype;
    const char *code; /* NumPy's, if it has one. */
} number_type;

static const number_type types[] = {
    {ZARR_BOOL, "b1"},    {ZARR_INT8, "i1"},     {ZARR_UINT8, "u1"},          {ZARR_INT16, "i2"},
    {ZARR_UINT16, "u2"},  {ZARR_INT32, "i4"},    {ZARR_INT64, "i8"},          {ZARR_UINT64, "u8"},
    {ZARR_FLOAT16, "f2"}, {ZARR_FLOAT32, "f4"},  {ZARR_FLOAT64, "f8"},        {ZARR_COMPLEX64, "c8"},
    {ZARR_INT4, NULL},    {ZARR_BFLOAT16, NULL}, {ZARR_FLOAT8_E8M0FNU, NULL}, {ZARR_FLOAT6_E2M3FN, NULL}};

enum {
    NONE,
    DELTA,
    FIXED_SCALE,
    QUANTIZE,
    BITROUND,
    ASTYPE,
    SCALE_OFFSET,
    CAST,
    PACKBITS,
    SHUFFLE,
    FLETCHER,
    CRC,
    ADLER,
    KINDS
};

static const char *const names[KINDS] = {"",           "delta",        "fixedscaleoffset", "quantize", "bitround",
                                         "astype",     "scale_offset", "cast_value",       "packbits", "shuffle",
                                         "fletcher32", "crc32",        "adler32"};

static void spell_settings(char *out, size_t capacity, unsigned kind, unsigned choice) {
    static const char *const scales[] = {"1", "-2", "0.1", "1e30"};
    static const char *const roundings[] = {"nearest-even", "towards-zero", "towards-positive", "nearest-away"};
    static const char *const ranges[] = {"null", "\"clamp\"", "\"wrap\"",
                                         "null, \"scalar_map\": {\"encode\": [[1, 0]], \"decode\": [[1, 1]]}"};
    static const char *const paddings[] = {"none", "first_byte", "last_byte", "none"};
    const number_type *type = &types[choice % COUNT(types)];
    const char *name = zarr_dtype_name(type->dtype), *code = type->code != NULL ? type->code : name;
    const unsigned first = choice / 16 % 4, second = choice / 64;
    const char order = second % 2 == 0 ? '<' : '>';
    if (kind == DELTA || kind == QUANTIZE)
        snprintf(out, capacity, "\"%s\": \"%c%s\", \"digits\": %d", first == 0 ? "_" : "astype", order, code,
                 5 * (int)second - 5);
    else if (kind == FIXED_SCALE)
        snprintf(out, capacity, "\"astype\": \"%c%s\", \"scale\": %s, \"offset\": %u", order, code, scales[first],
                 second);
    else if (kind == ASTYPE) snprintf(out, capacity, "\"encode_dtype\": \"%c%s\"", order, code);
    else if (kind == SCALE_OFFSET)
        snprintf(out, capacity, "\"scale\": %s, \"offset\": %d", scales[first], (int)(choice % 16) - 4);
    else if (kind == CAST)
        snprintf(out, capacity, "\"data_type\": \"%s\", \"rounding\": \"%s\", \"out_of_range\": %s", name,
                 roundings[first], ranges[second]);
    else if (kind == PACKBITS)
        snprintf(out, capacity, "\"first_bit\": %u, \"last_bit\": %u, \"padding_encoding\": \"%s\"", first, choice % 16,
                 paddings[second]);
    else
        snprintf(out, capacity, "\"keepbits\": %u, \"elementsize\": %u, \"location\": \"%s\"", choice % 64, choice % 32,
                 second < 2 ? "start" : "end");
}

/* Byte 1 chooses the type and the length, and bytes 2 to 7 each filter and its settings. v3 gets its bytes codec before
 * the first that works on bytes. Returns whether they are all lossless. */
static bool spell_list(char *out, size_t capacity, const uint8_t *choices) {
    const bool v2 = (choices[0] & AS_V2) != 0;
    bool has_bytes = v2, lossless = true;
    size_t size = 0;
    for (size_t i = 1; i <= 4; i++) {
        const unsigned kind = i < 4 ? choices[2 * i] % KINDS : KINDS;
        char settings[200];
        if (kind >= SHUFFLE && !has_bytes)
            size += (size_t)snprintf(out + size, capacity - size,
                                     ",{\"name\": \"bytes\", \"configuration\": {\"endian\": \"%s\"}}",
                                     (choices[0] & BIG) != 0 ? "big" : "little");
        has_bytes |= kind >= PACKBITS;
        if (kind == NONE || kind == KINDS) continue;
        lossless &=
            kind >= SHUFFLE || (kind == DELTA && i == 1 && types[choices[1] % COUNT(types)].dtype <= ZARR_UINT64);
        spell_settings(settings, sizeof settings, kind, choices[2 * i + 1]);
        size += (size_t)snprintf(out + size, capacity - size,
                                 v2 ? ",{\"id\": \"%s%s\", %s}" : ",{\"name\": \"%s%s\", \"configuration\": {%s}}",
                                 v2 || (kind >= SCALE_OFFSET && kind <= PACKBITS) ? "" : "numcodecs.", names[kind],
                                 settings);
    }
    snprintf(out + (size > 0 ? size : 1), 2, "]");
    out[0] = '[';
    return lossless;
}

/* Returns the array, or NULL if the choices make no valid one. v2's filters leave their types to be inferred, which
 * only stored metadata may. */
static zarr_array *create(zarr_store *store, const uint8_t *choices, bool *lossless) {
    const number_type *type = &types[choices[1] % COUNT(types)];
    const unsigned length = 1 + choices[1] / COUNT(types);
    char list[1200], v2[1400];
    zarr_array_desc desc = {
        .dtype = type->dtype, .rank = 1, .shape = {length}, .chunks = {length}, .v2_keys = true, .codecs_json = list};
    zarr_array *array;
    *lossless = spell_list(list, sizeof list, choices);
    snprintf(v2, sizeof v2,
             "{\"zarr_format\": 2, \"shape\": [%u], \"chunks\": [%u], \"order\": \"C\", \"dtype\": \"%c%s\", "
             "\"filters\": %s}",
             length, length, (choices[0] & BIG) != 0 && type->code != NULL ? '>' : '<',
             type->code != NULL ? type->code : zarr_dtype_name(type->dtype), list);
    if ((choices[0] & AS_V2) != 0) desc.metadata_json = v2;
    succeeded(zarr_array_create(&array, store, "", &desc, &last_error));
    return array;
}

/* v2 allows a filter that changes values after one that makes bytes. Nobody can read what that writes. */
static bool spoils_bytes(const uint8_t *choices) {
    bool has_bytes = false;
    for (size_t i = 2; i < HEAD; i += 2) {
        const unsigned kind = choices[i] % KINDS;
        if (has_bytes && kind != NONE && kind < PACKBITS) return true;
        has_bytes |= kind >= PACKBITS;
    }
    return false;
}

static size_t whole_size(const zarr_array *array, const uint8_t *choices) {
    return (size_t)zarr_array_length(array, 0) * zarr_dtype_size(types[choices[1] % COUNT(types)].dtype);
}

static bool write_whole(zarr_array *array, const uint8_t *choices, const uint8_t *values, size_t available) {
    if (array == NULL || available < whole_size(array, choices)) return false;
    const zarr_status status = zarr_write(array, NULL, values, whole_size(array, choices), NULL, &last_error);
    EXPECT(status != ZARR_ERR_BUFFER);
    return succeeded(status);
}

static void check_chunk(zarr_array *array, const uint8_t *choices, const uint8_t *written, bool lossless) {
    const size_t size = whole_size(array, choices);
    uint8_t *whole = allocate(size);
    const bool read = succeeded(zarr_read(array, NULL, whole, size, NULL, &last_error));
    EXPECT(read || last_error.status == ZARR_ERR_CORRUPT || last_error.status == ZARR_ERR_LIMIT);
    /* Only v3's two filters may refuse to decode, a value that they were right to store. */
    if (written != NULL && !spoils_bytes(choices))
        EXPECT(read || strstr(last_error.message, "does not fit the") != NULL);
    if (written != NULL && lossless) EXPECT(read && memcmp(whole, written, size) == 0);
    check_part(array, choices + 5, read ? whole : NULL);
    free(whole);
}

void fuzz(const uint8_t *data, size_t size) {
    bool lossless;
    if (size < HEAD) return;
    zarr_store *store = open_store(data[0] & READ_BY_RANGES, (zarr_store_options){0});
    zarr_array *array = create(store, data, &lossless);
    if (array != NULL && (data[0] & WRITING) == 0) {
        put(store, "0", data + HEAD, size - HEAD);
        check_chunk(array, data, NULL, lossless);
    } else if (write_whole(array, data, data + HEAD, size - HEAD)) {
        check_chunk(array, data, data + HEAD, lossless);
    }
    zarr_array_close(array);
    zarr_store_close(store, NULL);
}

/* Each filter alone, with the first few choices that it takes. */
void make_seeds(void) {
    static const uint8_t values[64] = {1, 1, 1, 1, 1, 0, 0, 1};
    for (unsigned kind = NONE + 1; kind < KINDS; kind++) {
        unsigned made = 0;
        for (unsigned i = 0; i < 256 && made < 6; i++) {
            uint8_t choices[HEAD] = {i % 8, (uint8_t)(48 + 7 * i % 16), (uint8_t)kind, (uint8_t)(37 * i + i / 16)};
            bool lossless;
            size_t size;
            zarr_store *store = open_store(0, (zarr_store_options){0});
            zarr_array *array = create(store, choices, &lossless);
            uint8_t *chunk = write_whole(array, choices, values, sizeof values) ? get(store, "0", &size) : NULL;
            if (chunk != NULL) {
                add_seed(choices, HEAD, chunk, size);
                choices[0] |= WRITING;
                add_seed(choices, HEAD, values, sizeof values);
                made++;
            }
            free(chunk);
            zarr_array_close(array);
            zarr_store_close(store, NULL);
        }
        EXPECT(made > 0);
    }
}
