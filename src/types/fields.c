/* Goes through the parts of values: a record's fields, a string's characters. */
#include "strips.h"

#define zarri_is_utf32(dtype) (zarri_is_sized(dtype) && (dtype) == ZARR_FIXED_UTF32)
#define zarri_field_count(type) (zarri_is_record((type)->dtype) ? (type)->field_count : 0)

ZARRI_PRIVATE size_t zarri_swap_width_of(uint32_t dtype) {
    return zarri_is_utf32(dtype) ? 4 : ZARRI_MAX(zarri_dtype_of(dtype)->bits / 8U, 1);
}

static bool zarri_field_swaps(const zarr_field *field, bool big_endian) {
    return zarri_swap_width_of(field->dtype) > 1 && (big_endian || field->big_endian) != zarri_host_is_big_endian();
}

ZARRI_PRIVATE bool zarri_differs_on_disk(const zarr_field *type, bool big_endian) {
    for (size_t i = 0; i < type->field_count; i++)
        if (zarri_field_swaps(&type->fields[i], big_endian) || zarri_differs_on_disk(&type->fields[i], big_endian))
            return true;
    return zarri_is_narrow(type->dtype);
}

static void zarri_translate_field(const zarr_field *type, bool big_endian, uint8_t *value, bool to_disk) {
    const zarri_numeric native = zarri_part_of(zarri_in_memory(type->dtype));
    if (type->field_count > 0) {
        zarri_translate_values(type, big_endian, value, ZARRI_MAX(type->count, 1), type->value_size, to_disk);
    } else if (!zarri_is_narrow(type->dtype)) {
        zarri_swap_bytes(value, zarri_field_size(type), zarri_swap_width_of(type->dtype));
    } else {
        const uint64_t kept = to_disk ? zarri_low_bits(zarri_dtype_of(type->dtype)->bits) : UINT8_MAX;
        for (size_t i = 0; i < zarri_field_size(type); i++)
            value[i] = (uint8_t)(zarri_get_bits(native, value + i) & kept);
    }
}

#if ZARRI_TYPED_LOOPS
ZARRI_INLINE void zarri_swap_each(uint8_t *values, size_t count, size_t pitch, size_t width) {
    for (; count > 0; count--, values += pitch) {
        uint64_t bits = 0;
        memcpy(&bits, values, width);
        bits = __builtin_bswap64(bits) >> (64 - 8 * width);
        memcpy(values, &bits, width);
    }
}

/* Swaps a field that is one number in each of `count` records, or returns false. */
static bool zarri_swap_column(const zarr_field *field, uint8_t *values, size_t count, size_t pitch) {
    switch (zarri_field_size(field) == zarri_swap_width_of(field->dtype) ? field->value_size : 0) {
    case 2: zarri_swap_each(values, count, pitch, 2); return true;
    case 4: zarri_swap_each(values, count, pitch, 4); return true;
    case 8: zarri_swap_each(values, count, pitch, 8); return true;
    default: return false;
    }
}
#else
#define zarri_swap_column(field, values, count, pitch) false
#endif

ZARRI_PRIVATE void zarri_translate_values(const zarr_field *type, bool big_endian, uint8_t *values, size_t count,
                                          size_t pitch, bool to_disk) {
    const bool record = type->field_count > 0;
    for (size_t i = 0; i < ZARRI_MAX(type->field_count, 1); i++) {
        const zarr_field *field = record ? &type->fields[i] : type;
        if (!zarri_field_swaps(field, big_endian) && !zarri_differs_on_disk(field, big_endian)) continue;
        if (zarri_swap_column(field, values + field->offset, count, pitch)) continue;
        for (size_t n = 0; n < count; n++)
            zarri_translate_field(field, big_endian, values + n * pitch + field->offset, to_disk);
    }
}

ZARRI_PRIVATE bool zarri_takes_all_bits(const zarr_field *type) {
    for (size_t i = 0; i < zarri_field_count(type); i++)
        if (!zarri_takes_all_bits(&type->fields[i])) return false;
    return type->dtype != ZARR_BOOL && !zarri_is_utf32(type->dtype) && !zarri_is_narrow(type->dtype);
}

#if ZARRI_TYPED_LOOPS
/* How many of the first bytes are surely 0 or 1. */
static size_t zarri_skip_bools(const uint8_t *data, size_t size) {
    size_t at = 0;
    for (uint8_t seen = 0; size - at >= ZARRI_STRIP; at += ZARRI_STRIP) {
        ZARRI_EACH_OF_STRIP(i) seen |= data[at + i];
        if (seen > 1) break;
    }
    return at;
}
#else
#define zarri_skip_bools(data, size) 0
#endif

ZARRI_PRIVATE bool zarri_holds_only_bools(const uint8_t *data, size_t size) {
    for (size_t at = zarri_skip_bools(data, size); at < size; at++)
        if (data[at] > 1) return false;
    return true;
}

static const char *zarri_find_invalid_in(uint32_t dtype, const uint8_t *data, size_t size) {
    if (dtype == ZARR_BOOL && !zarri_holds_only_bools(data, size)) return "a bool must be 0 or 1";
    for (size_t at = 0; zarri_is_utf32(dtype) && at < size; at += 4) {
        uint32_t character;
        memcpy(&character, data + at, sizeof character);
        if (character > 0x10ffff) return "a character lies beyond Unicode";
    }
    for (size_t at = 0; zarri_is_narrow(dtype) && at < size; at++)
        if ((uint8_t)zarri_get_bits(zarri_part_of(zarri_in_memory(dtype)), data + at) != data[at])
            return "a value has more bits than its type";
    return NULL;
}

#if ZARRI_RECORDS
ZARRI_PRIVATE const char *zarri_find_invalid(const zarr_field *type, const uint8_t *values, size_t count,
                                             size_t pitch) {
    const char *fault = NULL;
    if (!zarri_is_record(type->dtype)) {
        if (pitch == type->value_size) return zarri_find_invalid_in(type->dtype, values, count * pitch);
        for (size_t n = 0; n < count && fault == NULL; n++)
            fault = zarri_find_invalid_in(type->dtype, values + n * pitch, type->value_size);
    }
    for (size_t i = 0; fault == NULL && i < zarri_field_count(type); i++) {
        const zarr_field *field = &type->fields[i];
        if (zarri_takes_all_bits(field)) continue;
        for (size_t at = 0; fault == NULL && at < zarri_field_size(field); at += field->value_size)
            fault = zarri_find_invalid(field, values + field->offset + at, count, pitch);
    }
    return fault;
}
#else
/* Only records make values lie apart. */
ZARRI_PRIVATE const char *zarri_find_invalid(const zarr_field *type, const uint8_t *values, size_t count,
                                             size_t pitch) {
    return zarri_find_invalid_in(type->dtype, values, count * pitch);
}
#endif

ZARRI_PRIVATE uint64_t zarri_hash_type(uint64_t hash, const zarr_field *type, bool with_byte_order) {
    const size_t facts[] = {type->dtype, type->value_size, type->count, type->field_count,
                            with_byte_order && type->big_endian};
    hash = zarri_hash(hash, facts, sizeof facts);
    if (type->name != NULL) hash = zarri_hash(hash, type->name, strlen(type->name) + 1);
    if (type->time_unit != NULL) hash = zarri_hash(hash, type->time_unit, strlen(type->time_unit) + 1);
    for (size_t i = 0; i < zarri_field_count(type); i++)
        hash = zarri_hash_type(hash, &type->fields[i], with_byte_order);
    return hash;
}
