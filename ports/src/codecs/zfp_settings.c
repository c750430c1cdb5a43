/* Tells libzfp a chunk's type and shape, and the codec's mode. */
#include "private.h"
#ifdef ZARR_CODECS_USE_ZFP

static zfp_type zarri_codecs_zfp_type(uint32_t dtype, bool has_header) {
    if (dtype == ZARR_FLOAT32 || dtype == ZARR_FLOAT64) return dtype == ZARR_FLOAT32 ? zfp_type_float : zfp_type_double;
    if (dtype < ZARR_INT8 || dtype > ZARR_UINT64 || (has_header && dtype != ZARR_INT32 && dtype != ZARR_INT64))
        return zfp_type_none;
    return zarr_dtype_size(dtype) == sizeof(int64_t) ? zfp_type_int64 : zfp_type_int32;
}

ZARRI_CODECS_PRIVATE const char *zarri_codecs_zfp_describe(const zarr_codec_call *call, bool has_header,
                                                           zfp_field *field) {
    const uint16_t one = 1;
    const bool host_is_big_endian = *(const uint8_t *)&one == 0;
    size_t *sides[] = {&field->nx, &field->ny, &field->nz, &field->nw};
    memset(field, 0, sizeof *field);
    field->type = zarri_codecs_zfp_type(call->dtype, has_header);
    field->nx = 1;
    if (field->type == zfp_type_none)
        return has_header ? "it takes int32, int64, float32 and float64" : "it takes integers, float32 and float64";
    if (call->rank > 4) return "it takes up to four axes";
    if (call->value_size > 1 && call->big_endian != host_is_big_endian)
        return "it takes only this machine's byte order";
    if (host_is_big_endian && stream_word_bits != 8) return "a big-endian machine needs a libzfp with 8-bit words";
    for (uint32_t i = 0; i < call->rank; i++) *sides[i] = (size_t)call->shape[call->rank - 1 - i];
    return NULL;
}

static bool zarri_codecs_zfp_set_expert(const char *settings, zfp_stream *stream) {
    int64_t least = -1, most = -1, precision = -1, exponent = INT64_MIN;
    const bool valid = zarri_codecs_setting(settings, "minbits", 0, ZFP_MAX_BITS, &least) &&
                       zarri_codecs_setting(settings, "maxbits", 1, INT_MAX, &most) &&
                       zarri_codecs_setting(settings, "maxprec", 1, ZFP_MAX_PREC, &precision) &&
                       zarri_codecs_setting(settings, "minexp", INT16_MIN, INT16_MAX, &exponent);
    if (!valid || least < 0 || most < 0 || precision < 0 || exponent == INT64_MIN) return false;
    return zfp_stream_set_params(stream, (uint)least, (uint)most, (uint)precision, (int)exponent) != 0;
}

/* numcodecs gives the mode as libzfp's number, and means no loss by a negative or absent amount. */
ZARRI_CODECS_PRIVATE bool zarri_codecs_zfp_configure(const char *settings, bool has_header, const zfp_field *field,
                                                     zfp_stream *stream) {
    static const struct {
        const char *name, *amount;
        double most;
    } modes[] = {{"", "", 0},
                 {"expert", "", 0},
                 {"fixed_rate", "rate", 65},
                 {"fixed_precision", "precision", UINT_MAX},
                 {"fixed_accuracy", "tolerance", 1e308},
                 {"reversible", "", 0}}; /* In the order of zfp_mode. */
    int64_t mode = has_header ? zfp_mode_fixed_accuracy : zfp_mode_null;
    double amount = -1;
    if (has_header && !zarri_codecs_setting(settings, "mode", zfp_mode_fixed_rate, zfp_mode_reversible, &mode))
        return false;
    for (int64_t i = zfp_mode_expert; !has_header && i <= zfp_mode_reversible; i++)
        if (zarr_json_equals(zarr_json_member(settings, "mode"), modes[i].name)) mode = i;
    if (mode == zfp_mode_expert) return zarri_codecs_zfp_set_expert(settings, stream);
    zarr_json_get_double(zarr_json_member(settings, modes[mode].amount), &amount);
    if (mode == zfp_mode_reversible || (has_header && amount < 0)) {
        zfp_stream_set_reversible(stream);
        return true;
    }
    if (mode == zfp_mode_null || !(amount >= 0 && amount <= modes[mode].most)) return false;
    if (mode == zfp_mode_fixed_rate)
        return zfp_stream_set_rate(stream, amount, field->type, zfp_field_dimensionality(field), zfp_false) > 0;
    if (mode == zfp_mode_fixed_precision) zfp_stream_set_precision(stream, (uint)amount);
    else zfp_stream_set_accuracy(stream, amount);
    return true;
}

#endif
