/* Carries xarray's two conventions from one format to the other.
 *
 * The axes' names are the attribute _ARRAY_DIMENSIONS in v2, and a part of the metadata in v3.
 * The value that means "missing" is v2's fill value or, where that is null, the attribute _FillValue. In v3 it is only
 * the attribute, with floats in base64. */
#include "copier.h"

#define ZARRI_COPIER_DIMS "_ARRAY_DIMENSIONS"
#define ZARRI_COPIER_MISSING "_FillValue"

/* A number, in the widest type of its kind. */
typedef union zarri_copier_number {
    double parts[2];
    int64_t integer;
    uint64_t natural;
} zarri_copier_number;

static bool zarri_copier_is_complex(uint32_t dtype) {
    return dtype == ZARR_COMPLEX64 || dtype == ZARR_COMPLEX128;
}

static bool zarri_copier_is_inexact(uint32_t dtype) {
    return dtype >= ZARR_FLOAT16 && dtype <= ZARR_COMPLEX128;
}

/* The types for which xarray reads a _FillValue in v3. */
static bool zarri_copier_can_mark_missing(uint32_t dtype) {
    return dtype >= ZARR_BOOL && dtype <= ZARR_COMPLEX128;
}

static const char *zarri_copier_attribute(const zarri_copier_node *node, const char *name) {
    return zarr_json_member(zarr_node_attributes(node->source), name);
}

ZARRI_COPIER_PRIVATE void zarri_copier_read_nczarr_dims(zarri_copier *copier, const zarri_copier_node *node,
                                                        zarr_array_info *info) {
    const char *metadata = zarr_node_metadata(node->source), *nczarr = zarr_json_member(metadata, "_NCZARR_ARRAY");
    const char *paths =
        zarr_json_member(nczarr != NULL ? nczarr : zarr_json_member(metadata, "_nczarr_array"), "dimrefs");
    const char *names[ZARR_MAX_RANK] = {NULL}, *path = zarr_json_first(paths);
    if (info->format != 2 || node->format != 3 || info->dims[0] != NULL) return;
    for (uint32_t axis = 0; axis < info->rank; axis++, path = zarr_json_next(path)) {
        char *text = (char *)zarri_copier_keep(copier, zarr_json_size(path));
        if (text == NULL || !zarr_json_get_string(path, text, zarr_json_size(path), NULL)) return;
        names[axis] = zarri_copier_last_part(text);
    }
    memcpy((void *)info->dims, (const void *)names, sizeof names);
}

/* The library codes the _FillValue of a v3 float array, so one in the scratch store does that for any number. */
static zarr_status zarri_copier_make_float_array(zarri_copier *copier) {
    zarr_array_desc desc = ZARR_ZERO_INIT;
    desc.dtype = ZARR_FLOAT64;
    desc.format = 3;
    desc.if_exists = ZARR_OVERWRITE;
    return zarr_array_create(NULL, copier->scratch, "", &desc, copier->error);
}

static zarr_status zarri_copier_code_float(zarri_copier *copier, double number, const char **json) {
    zarr_node *node;
    ZARRI_COPIER_TRY(zarri_copier_make_float_array(copier));
    ZARRI_COPIER_TRY(zarr_attr_set_double(copier->scratch, "", ZARRI_COPIER_MISSING, number, NULL, copier->error));
    ZARRI_COPIER_TRY(zarr_node_open(&node, copier->scratch, "", NULL, copier->error));
    const char *coded = zarr_json_member(zarr_node_attributes(node), ZARRI_COPIER_MISSING);
    *json = zarri_copier_print(copier, "%.*s", (int)zarr_json_size(coded), coded);
    zarr_node_close(node);
    return ZARR_OK;
}

/* Takes a plain number too. Returns ZARR_ERR_TYPE for anything else. */
static zarr_status zarri_copier_decode_float(zarri_copier *copier, const char *json, double *number) {
    zarr_node *node;
    if (zarr_json_get_double(json, number)) return ZARR_OK;
    if (zarr_json_type(json) != ZARR_JSON_STRING) return ZARR_ERR_TYPE;
    const char *text = zarri_copier_print(copier, "%.*s", (int)zarr_json_size(json), json);
    ZARRI_COPIER_TRY(zarri_copier_make_float_array(copier));
    ZARRI_COPIER_TRY(zarr_attr_set_json(copier->scratch, "", ZARRI_COPIER_MISSING, text, NULL, copier->error));
    ZARRI_COPIER_TRY(zarr_node_open(&node, copier->scratch, "", NULL, copier->error));
    const zarr_status status = zarr_attr_get_double(node, ZARRI_COPIER_MISSING, number, copier->error);
    zarr_node_close(node);
    return status;
}

static zarr_status zarri_copier_decode_number(zarri_copier *copier, const char *json, uint32_t dtype,
                                              zarri_copier_number *number, uint32_t *widest) {
    const uint32_t type = zarr_json_type(json);
    memset(number, 0, sizeof *number);
    *widest = zarri_copier_is_inexact(dtype) ? ZARR_COMPLEX128 : ZARR_INT64;
    if (zarri_copier_is_complex(dtype) && type == ZARR_JSON_LIST) {
        ZARRI_COPIER_TRY(zarri_copier_decode_float(copier, zarr_json_first(json), &number->parts[0]));
        return zarri_copier_decode_float(copier, zarr_json_next(zarr_json_first(json)), &number->parts[1]);
    }
    if (zarri_copier_is_inexact(dtype)) return zarri_copier_decode_float(copier, json, &number->parts[0]);
    number->integer = type == ZARR_JSON_TRUE;
    if (type == ZARR_JSON_TRUE || type == ZARR_JSON_FALSE || zarr_json_get_int(json, &number->integer)) return ZARR_OK;
    *widest = ZARR_UINT64;
    return zarr_json_get_uint(json, &number->natural) ? ZARR_OK : ZARR_ERR_TYPE;
}

/* Gives the attribute as a value of the array's type. That is NULL if it is absent, or no such value. */
static zarr_status zarri_copier_get_missing(zarri_copier *copier, const zarri_copier_node *node,
                                            const zarr_array_info *info, const void **missing) {
    zarri_copier_number number;
    uint32_t widest;
    *missing = NULL;
    if (!zarri_copier_can_mark_missing(info->dtype)) return ZARR_OK;
    const zarr_status status = zarri_copier_decode_number(copier, zarri_copier_attribute(node, ZARRI_COPIER_MISSING),
                                                          node->source_dtype, &number, &widest);
    if (status != ZARR_OK) return status == ZARR_ERR_TYPE ? ZARR_OK : status;
    void *value = zarri_copier_keep(copier, info->value_size);
    if (value != NULL && zarr_convert(info->dtype, value, info->value_size, widest, &number, zarr_dtype_size(widest),
                                      ZARR_OVERFLOW_FAIL, NULL) == ZARR_OK)
        *missing = memcmp(value, info->fill, info->value_size) == 0 ? info->fill : value;
    return zarri_copier_check_memory(copier);
}

/* NaN and NaT mean missing without being declared. */
static bool zarri_copier_is_missing_anyway(const zarr_array_info *info, const void *value) {
    const int64_t not_a_time = INT64_MIN;
    uint64_t bits = 0;
    if (info->dtype == ZARR_DATETIME64 || info->dtype == ZARR_TIMEDELTA64)
        return memcmp(value, &not_a_time, sizeof not_a_time) == 0;
    const bool is_float = zarri_copier_is_inexact(info->dtype) && !zarri_copier_is_complex(info->dtype);
    return is_float &&
           zarr_convert(ZARR_FLOAT64, &bits, sizeof bits, info->dtype, value, info->value_size, 0, NULL) == ZARR_OK &&
           bits << 1 > UINT64_C(0x7ff) << 53;
}

ZARRI_COPIER_PRIVATE zarr_status zarri_copier_translate_fill(zarri_copier *copier, const zarri_copier_node *node,
                                                             const zarr_array_info *info, zarr_array_desc *desc,
                                                             bool *fill_marks_missing) {
    const void *missing;
    *fill_marks_missing = false;
    if (info->format != 3 || desc->format != 2 || (desc->rank > 0 && desc->dims[0] == NULL)) return ZARR_OK;
    ZARRI_COPIER_TRY(zarri_copier_get_missing(copier, node, info, &missing));
    *fill_marks_missing = missing != NULL;
    if (missing == NULL && zarri_copier_is_missing_anyway(info, info->fill)) return ZARR_OK;
    desc->fill = missing;
    desc->fill_size = missing != NULL ? info->value_size : 0;
    return ZARR_OK;
}

/* As xarray spells the attribute in v3. */
static zarr_status zarri_copier_spell_missing(zarri_copier *copier, const zarr_array_info *info, const void *value,
                                              const char **json) {
    const bool is_signed = info->dtype >= ZARR_INT8 && info->dtype <= ZARR_INT64;
    const uint32_t widest = zarri_copier_is_inexact(info->dtype) ? ZARR_COMPLEX128
                            : is_signed                          ? ZARR_INT64
                                                                 : ZARR_UINT64;
    zarri_copier_number number;
    const char *imaginary;
    ZARRI_COPIER_TRY(
        zarr_convert(widest, &number, zarr_dtype_size(widest), info->dtype, value, info->value_size, 0, copier->error));
    if (info->dtype == ZARR_BOOL) *json = number.natural != 0 ? "true" : "false";
    else if (widest == ZARR_INT64) *json = zarri_copier_print(copier, "%" PRId64, number.integer);
    else if (widest == ZARR_UINT64) *json = zarri_copier_print(copier, "%" PRIu64, number.natural);
    else ZARRI_COPIER_TRY(zarri_copier_code_float(copier, number.parts[0], json));
    if (!zarri_copier_is_complex(info->dtype)) return ZARR_OK;
    ZARRI_COPIER_TRY(zarri_copier_code_float(copier, number.parts[1], &imaginary));
    *json = zarri_copier_print(copier, "[%s, %s]", *json, imaginary);
    return ZARR_OK;
}

/* From v2 to v3. `fill_counts` says whether xarray took the source's fill value for missing. */
static zarr_status zarri_copier_declare_missing(zarri_copier *copier, const zarri_copier_node *node,
                                                const zarr_array_info *info, bool fill_counts) {
    const bool has_attribute = zarri_copier_attribute(node, ZARRI_COPIER_MISSING) != NULL;
    const bool can_mark = zarri_copier_can_mark_missing(info->dtype);
    const bool fill_needs_mark = fill_counts && !zarri_copier_is_missing_anyway(info, info->fill);
    const char *json = NULL;
    const void *declared;
    ZARRI_COPIER_TRY(zarri_copier_get_missing(copier, node, info, &declared));
    const void *missing = fill_counts ? info->fill : declared;
    const bool both_are_nan = declared != NULL && !fill_needs_mark && zarri_copier_is_missing_anyway(info, declared);
    if (has_attribute && (declared == NULL || (declared != missing && !both_are_nan)))
        zarri_copier_omit(copier, &copier->source, zarri_copier_join(copier, node->name, ".zattrs"),
                          declared == NULL ? "its _FillValue, which xarray cannot read in v3 for this type"
                                           : "its _FillValue, since xarray took the other fill value for missing");
    if (fill_needs_mark && !can_mark)
        zarri_copier_omit(copier, &copier->source, zarri_copier_join(copier, node->name, ".zarray"),
                          "that its fill value means missing to xarray, which v3 cannot say for this type");
    if (can_mark && missing != NULL && (has_attribute || fill_needs_mark)) {
        ZARRI_COPIER_TRY(zarri_copier_spell_missing(copier, info, missing, &json));
        return zarr_attr_set_json(copier->draft, node->name, ZARRI_COPIER_MISSING, json, NULL, copier->error);
    }
    return has_attribute ? zarr_attr_delete(copier->draft, node->name, ZARRI_COPIER_MISSING, NULL, copier->error)
                         : ZARR_OK;
}

/* Within a format, the attribute follows a new type. */
static zarr_status zarri_copier_convert_missing(zarri_copier *copier, const zarri_copier_node *node,
                                                const zarr_array_info *info, const zarr_array_desc *desc) {
    const void *missing;
    const char *json = NULL;
    if (node->dtype == 0 || zarri_copier_attribute(node, ZARRI_COPIER_MISSING) == NULL) return ZARR_OK;
    ZARRI_COPIER_TRY(zarri_copier_get_missing(copier, node, info, &missing));
    if (missing == NULL)
        return zarri_copier_fail(copier, ZARR_ERR_OVERFLOW, info->path, "its _FillValue is no %s",
                                 zarr_dtype_name(info->dtype));
    if (info->format != 3 || desc->format != 3) return ZARR_OK;
    ZARRI_COPIER_TRY(zarri_copier_spell_missing(copier, info, missing, &json));
    return zarr_attr_set_json(copier->draft, node->name, ZARRI_COPIER_MISSING, json, NULL, copier->error);
}

static const char *zarri_copier_spell_dims(zarri_copier *copier, const zarr_array_desc *desc) {
    const char *list = "";
    for (uint32_t axis = 0; axis < desc->rank; axis++) {
        const char *name = desc->dims[axis];
        const size_t capacity = zarr_json_write_string(NULL, 0, name, strlen(name)) + 1;
        char *quoted = (char *)zarri_copier_keep(copier, capacity);
        if (quoted == NULL) break;
        zarr_json_write_string(quoted, capacity, name, strlen(name));
        list = zarri_copier_print(copier, "%s%s%s", list, axis > 0 ? ", " : "", quoted);
    }
    return zarri_copier_print(copier, "[%s]", list);
}

ZARRI_COPIER_PRIVATE zarr_status zarri_copier_translate_attributes(zarri_copier *copier, const zarri_copier_node *node,
                                                                   const zarr_array_info *info,
                                                                   const zarr_array_desc *desc,
                                                                   bool fill_marks_missing) {
    zarr_store *draft = copier->draft;
    const bool is_listed = zarri_copier_attribute(node, ZARRI_COPIER_DIMS) != NULL, has_names = desc->dims[0] != NULL;
    const bool was_for_xarray = info->rank > 0 ? info->dims[0] != NULL : is_listed;
    if (node->dtype != 0 && zarri_copier_attribute(node, "_Unsigned") != NULL)
        return zarri_copier_fail(copier, ZARR_ERR_UNSUPPORTED, info->path,
                                 "its _Unsigned holds only for its present type");
    ZARRI_COPIER_TRY(zarri_copier_convert_missing(copier, node, info, desc));
    if (info->format == 3 && desc->format == 3) return ZARR_OK;
    if (info->format == desc->format &&
        memcmp((const void *)info->dims, (const void *)desc->dims, sizeof info->dims) == 0)
        return ZARR_OK;
    if (fill_marks_missing)
        ZARRI_COPIER_TRY(zarr_attr_delete(draft, node->name, ZARRI_COPIER_MISSING, NULL, copier->error));
    if (desc->format == 2 && (has_names || desc->rank == 0)) /* xarray needs the list even for a single value. */
        return zarr_attr_set_json(draft, node->name, ZARRI_COPIER_DIMS, zarri_copier_spell_dims(copier, desc), NULL,
                                  copier->error);
    if (is_listed && (was_for_xarray || has_names))
        ZARRI_COPIER_TRY(zarr_attr_delete(draft, node->name, ZARRI_COPIER_DIMS, NULL, copier->error));
    if (desc->format == 2 || !(was_for_xarray || has_names)) return ZARR_OK;
    return zarri_copier_declare_missing(copier, node, info, was_for_xarray && info->has_fill);
}
