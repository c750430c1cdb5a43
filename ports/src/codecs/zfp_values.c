/* Moves a chunk's values into the four types that libzfp has, and back. */
#include "private.h"
#ifdef ZARR_CODECS_USE_ZFP

static bool zarri_codecs_zfp_is_unsigned(const zarr_codec_call *call) {
    return call->dtype >= ZARR_UINT8 && call->dtype <= ZARR_UINT64;
}

/* The registry spreads integers of 8 and 16 bits over 31, centred on 0. */
static int32_t zarri_codecs_zfp_step(const zarr_codec_call *call) {
    return INT32_C(1) << (31 - 8 * call->value_size);
}

static int32_t zarri_codecs_zfp_half_range(const zarr_codec_call *call) {
    return INT32_C(1) << (8 * call->value_size - 1);
}

static void zarri_codecs_zfp_widen(const zarr_codec_call *call, int32_t *out, size_t count) {
    const uint8_t *in = (const uint8_t *)call->input;
    const int32_t half = zarri_codecs_zfp_half_range(call), sign = zarri_codecs_zfp_is_unsigned(call) ? 0 : half;
    for (size_t i = 0; i < count; i++) {
        uint16_t bits = in[i];
        if (call->value_size == 2) memcpy(&bits, in + 2 * i, sizeof bits);
        out[i] = ((bits ^ sign) - half) * zarri_codecs_zfp_step(call);
    }
}

static void zarri_codecs_zfp_narrow(const zarr_codec_call *call, const int32_t *in, size_t count) {
    uint8_t *out = (uint8_t *)call->output;
    const int32_t half = zarri_codecs_zfp_half_range(call), sign = zarri_codecs_zfp_is_unsigned(call) ? 0 : half;
    for (size_t i = 0; i < count; i++) {
        const int64_t raised = (int64_t)in[i] + (INT32_C(1) << 30);
        const int64_t level = raised < 0 ? 0 : raised / zarri_codecs_zfp_step(call);
        const uint16_t bits = (uint16_t)((level < 2 * (int64_t)half ? level : 2 * half - 1) ^ sign);
        if (call->value_size == 2) memcpy(out + 2 * i, &bits, sizeof bits);
        else out[i] = (uint8_t)bits;
    }
}

/* The field's value, as the bits of an integer. One of four bytes is moved to the top. */
static uint64_t zarri_codecs_zfp_bits(const zarri_codecs_zfp *job, size_t index) {
    const uint8_t *value = (const uint8_t *)job->field.data + index * job->call->value_size;
    uint32_t narrow;
    uint64_t wide;
    if (job->call->value_size == sizeof wide) return *(uint64_t *)memcpy(&wide, value, sizeof wide);
    return (uint64_t) * (uint32_t *)memcpy(&narrow, value, sizeof narrow) << 32;
}

ZARRI_CODECS_PRIVATE const char *zarri_codecs_zfp_promote(const zarri_codecs_zfp *job) {
    const zarr_codec_call *call = job->call;
    const size_t count = zfp_field_size(&job->field, NULL);
    const bool is_lossy = job->stream->minexp >= ZFP_MIN_EXP;
    const bool is_float = call->dtype == ZARR_FLOAT32 || call->dtype == ZARR_FLOAT64;
    const uint64_t exponent = call->dtype == ZARR_FLOAT32 ? UINT64_C(0xff) << 55 : UINT64_C(0x7ff) << 52;
    if (call->value_size < 4) {
        zarri_codecs_zfp_widen(call, (int32_t *)job->field.data, count);
        return NULL;
    }
    memcpy(job->field.data, call->input, count * call->value_size);
    for (size_t i = 0; i < count; i++) {
        const uint64_t bits = zarri_codecs_zfp_bits(job, i), top = bits >> 62;
        if (zarri_codecs_zfp_is_unsigned(call) && top >= 2)
            return "an unsigned value is too large for the signed type that zfp stores";
        if (is_lossy && is_float && (bits & exponent) == exponent)
            return "a value or the fill value is NaN or infinite, which only the reversible mode can store";
        if (is_lossy && !is_float && (top == 1 || top == 2))
            return "an integer is so large that only the reversible mode can store it";
    }
    return NULL;
}

ZARRI_CODECS_PRIVATE void zarri_codecs_zfp_demote(const zarri_codecs_zfp *job) {
    const zarr_codec_call *call = job->call;
    const size_t count = zfp_field_size(&job->field, NULL);
    if (call->value_size < 4) {
        zarri_codecs_zfp_narrow(call, (const int32_t *)job->field.data, count);
        return;
    }
    memcpy(call->output, job->field.data, count * call->value_size);
    for (size_t i = 0; zarri_codecs_zfp_is_unsigned(call) && i < count; i++) /* Loss can take a value below 0. */
        if (zarri_codecs_zfp_bits(job, i) >> 63 != 0)
            memset((uint8_t *)call->output + i * call->value_size, 0, call->value_size);
}

#endif
