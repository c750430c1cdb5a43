/* Missing values, as xarray understands them: NaN, NaT, v2's fill value, and two attributes. */
#include "dataset.h"
#ifndef ZARR_NO_WRITE

enum { ZARRI_DOUBLE_FRACTION = 52, ZARRI_DOUBLE_BIAS = 1023, ZARRI_DOUBLE_SPECIAL = 2047 };

/* The bits of the double that equals a float of `size` bytes. */
static uint64_t zarri_widen_float(uint64_t bits, size_t size) {
    const zarri_float_format format = zarri_float_format_of(size);
    const uint32_t special = (1U << format.exponent_bits) - 1, one = 1U << format.fraction_bits % 32;
    if (size == sizeof bits) return bits;
    const uint64_t sign = bits >> (8 * size - 1) << 63;
    const uint32_t stored = (uint32_t)bits >> format.fraction_bits & special;
    uint32_t fraction = (uint32_t)bits & (one - 1), exponent = stored + ZARRI_DOUBLE_BIAS - special / 2;
    if (stored == 0 && fraction == 0) return sign;
    if (stored == special) exponent = ZARRI_DOUBLE_SPECIAL;
    if (stored == 0)
        for (fraction *= 2; fraction < one; fraction *= 2) exponent--;
    return sign | (uint64_t)exponent << ZARRI_DOUBLE_FRACTION |
           (uint64_t)(fraction & (one - 1)) << (ZARRI_DOUBLE_FRACTION - format.fraction_bits);
}

/* xarray compares a float with the attribute's double, so that must be the value as the array's type rounds it. */
ZARRI_PRIVATE void zarri_add_fill_attribute(zarri_text *text, uint32_t dtype, const char *missing) {
    const size_t size = zarr_dtype_size(dtype);
    uint64_t bits = 0;
    if (zarri_is_plain_float(dtype) && zarri_json_float(missing, zarri_float_format_of(size), &bits))
        zarri_add_coded_double(text, zarri_widen_float(bits, size));
    else zarri_json_add_value(text, missing);
}

static uint64_t zarri_fill_bits(const zarri_meta *meta) {
    return zarri_load(meta->fill.data, meta->value_size, zarri_host_is_big_endian());
}

static bool zarri_fill_is_nan_or_nat(const zarri_meta *meta) {
    const uint64_t sign = UINT64_C(1) << 63, infinity = (uint64_t)ZARRI_DOUBLE_SPECIAL << ZARRI_DOUBLE_FRACTION;
    if (meta->dtype == ZARR_DATETIME64 || meta->dtype == ZARR_TIMEDELTA64) return zarri_fill_bits(meta) == sign;
    return zarri_is_plain_float(meta->dtype) &&
           (zarri_widen_float(zarri_fill_bits(meta), meta->value_size) & ~sign) > infinity;
}

/* Whether an attribute's value, which may be NULL, is the fill value. */
static bool zarri_names_fill(const zarri_meta *meta, const char *value) {
    uint8_t number[8];
    uint64_t bits = 0;
    if (value == NULL) return false;
    if (meta->dtype == ZARR_STRING) return zarri_json_is(value, (const char *)meta->fill.data);
    if (meta->dtype >= ZARR_INT8 && meta->dtype <= ZARR_UINT64)
        return *value != '"' && zarri_parse_scalar(value, meta->dtype, true, number) &&
               memcmp(number, meta->fill.data, meta->value_size) == 0;
    if (!zarri_is_plain_float(meta->dtype)) return false;
    const uint64_t fill = zarri_widen_float(zarri_fill_bits(meta), meta->value_size);
    if (*value != '"') return zarri_json_float(value, zarri_float_format_of(sizeof bits), &bits) && bits == fill;
    char coded[ZARRI_CODED_DOUBLE_SIZE];
    zarri_text text = zarri_text_over(coded, sizeof coded);
    zarri_add_coded_double(&text, fill);
    return zarri_after(value, coded) != NULL;
}

static bool zarri_attributes_mask_fill(const zarri_meta *meta, const char *attributes) {
    const char *missing = zarri_json_get(attributes, "missing_value");
    for (const char *value = zarri_json_first(missing); value != NULL; value = zarri_json_next(value))
        if (zarri_names_fill(meta, value)) return true;
    return zarri_names_fill(meta, missing) || zarri_names_fill(meta, zarri_json_get(attributes, "_FillValue"));
}

ZARRI_INLINE const char *zarri_say_how_to_mask(const zarri_meta *meta) {
    const bool is_real = (meta->dtype >= ZARR_INT8 && meta->dtype <= ZARR_UINT64) || zarri_is_plain_float(meta->dtype);
    if (meta->dtype == ZARR_BOOL) return "a bool cannot be missing, so use an integer with a missing value";
    if (ZARRI_IS_V2(meta->format)) return "in v2 it needs a fill value";
    if (meta->dtype == ZARR_STRING) return "declare a missing value, or set the attribute missing_value to the fill";
    return is_real ? "declare a missing value, or set the attribute _FillValue to the fill"
                   : "only real numbers, times and strings can be missing";
}

ZARRI_PRIVATE zarr_status zarri_expect_masked_fill(zarri_call *call, const zarr_array *array) {
    const zarri_meta *meta = &array->meta;
    zarri_document document, extra = ZARR_ZERO_INIT;
    const char *attributes = NULL;
    if (zarri_fill_is_nan_or_nat(meta)) return ZARR_OK;
    zarr_status status = zarri_document_open(call, &document, array->path, ZARR_NODE_ARRAY);
    if (status == ZARR_OK) status = zarri_find_attributes(call, array->path, &document, &extra, &attributes);
    const bool is_mark = ZARRI_IS_V2(meta->format) && meta->has_fill && meta->dtype != ZARR_BOOL;
    const bool masked = is_mark || zarri_attributes_mask_fill(meta, attributes);
    zarri_document_free(call, &extra);
    zarri_document_free(call, &document);
    call->blamed = array->path;
    if (status != ZARR_OK || masked) return status;
    return ZARRI_FAIL(call, ZARR_ERR_TYPE,
                      "absent rows would read as its fill value, which xarray does not take as missing; %s",
                      zarri_say_how_to_mask(meta));
}

#endif
