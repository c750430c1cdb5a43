/* Reads the units of datetime64 and timedelta64. */
#include "dtype.h"

ZARRI_PRIVATE bool zarri_parse_time_unit(const char *text, const char *end, uint32_t *scale, const char **unit) {
    *scale = 1;
    zarri_take_count(&text, scale);
    if (zarri_after(text, "\xce\xbcs") == end) {
        *unit = "us";
        return true;
    }
    for (*unit = "generic\0Y\0M\0W\0D\0h\0m\0s\0ms\0us\0ns\0ps\0fs\0as\0"; **unit != '\0'; *unit += strlen(*unit) + 1)
        if (zarri_after(text, *unit) == end) return true;
    return false;
}

static zarr_status zarri_keep_time_unit(const zarri_type_reader *reader, uint64_t scale, const char *unit,
                                        zarr_field *type) {
    const size_t capacity = sizeof "2147483647generic";
    char *kept = (char *)zarri_meta_allocate(reader->call, reader->meta, capacity);
    if (kept == NULL) return ZARR_ERR_MEMORY;
    zarri_text text = zarri_text_over(kept, capacity);
    if (scale > 1) zarri_text_print(&text, "%llu", ZARRI_ULL(scale));
    zarri_text_print(&text, "%s", unit);
    type->time_unit = kept;
    return ZARR_OK;
}

ZARRI_PRIVATE zarr_status zarri_read_v3_time(const zarri_type_reader *reader, const char *settings, zarr_field *type) {
    const char *given_scale = zarri_json_get(settings, "scale_factor"), *unit;
    char spelt[ZARRI_MAX_TYPE_NAME];
    uint64_t scale = 1;
    uint32_t in_unit;
    zarri_spell_type(zarri_json_get(settings, "unit"), spelt);
    if (!zarri_parse_time_unit(spelt, spelt + strlen(spelt), &in_unit, &unit) || in_unit != 1 ||
        (given_scale != NULL && !zarri_json_unsigned(given_scale, INT32_MAX, &scale)))
        return ZARRI_BAD_TYPE(reader, settings, "expected a unit and a scale_factor");
    return zarri_keep_time_unit(reader, scale, unit, type);
}

ZARRI_PRIVATE zarr_status zarri_read_numpy_time(const zarri_type_reader *reader, const char *rest, zarr_field *type) {
    const char *end = rest + strlen(rest) - 1, *unit = "generic";
    uint32_t scale = 1;
    if (*rest != '8') return ZARR_OK;
    if (end != rest && (rest[1] != '[' || *end != ']' || !zarri_parse_time_unit(rest + 2, end, &scale, &unit)))
        return ZARR_OK;
    type->value_size = 8;
    return zarri_keep_time_unit(reader, scale, unit, type);
}
