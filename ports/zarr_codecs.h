/* More codecs for zarr.h, each on its own library. In one file, define ZARR_CODECS_IMPLEMENTATION and the switches that
 * you want before including this header.
 *
 *     ZARR_CODECS_USE_BZ2    numcodecs' bz2                          link -lbz2
 *     ZARR_CODECS_USE_LZMA   numcodecs' lzma                         link -llzma
 *     ZARR_CODECS_USE_ZFP    the registry's zfp, numcodecs' zfpy     link -lzfp, 1.0 or later
 *
 *     zarr_store_options options = ZARR_ZERO_INIT;
 *     options.codecs = zarr_codecs_get(&options.codec_count);
 *     zarr_store_open_dir(&store, "old.zarr", &options, &error);
 *
 * To create an array with one, name it in zarr_array_desc.codecs_json. */
#ifndef ZARR_CODECS_INCLUDED
#define ZARR_CODECS_INCLUDED
#include "zarr.h"

/* The codecs that were switched on, for zarr_store_options.codecs. The table is static, and `*count` receives its
 * length, which may be 0. Their working memory comes from the store's allocator, but for a few small blocks that libzfp
 * takes from malloc. Lossy zfp refuses what it would garble, with ZARR_ERR_OVERFLOW: NaN, the infinities, and integers
 * that need their type's two highest bits. */
ZARR_API const zarr_codec *zarr_codecs_get(size_t *count);

#endif

#if defined(ZARR_CODECS_IMPLEMENTATION) && !defined(ZARR_CODECS_IMPLEMENTED)
#define ZARR_CODECS_IMPLEMENTED
#define ZARRI_CODECS_PRIVATE static

/* ---- ports/src/codecs/private.h ---- */
/* What the sources of the codecs share. */
#ifndef ZARRI_CODECS_PORT_H
#define ZARRI_CODECS_PORT_H

#include <limits.h>
#include <string.h>

#ifndef ZARRI_CODECS_PRIVATE
#define ZARRI_CODECS_PRIVATE extern
#endif

static inline zarr_status zarri_codecs_fail(zarr_error *error, zarr_status status, const char *cause) {
    zarr_error_set(error, status, NULL, cause);
    return status;
}

/* For these two, the context is the codec's call. */
static inline void *zarri_codecs_allocate(void *context, size_t count, size_t size) {
    const zarr_allocator *allocator = ((const zarr_codec_call *)context)->allocator;
    return size == 0 || count <= SIZE_MAX / size ? allocator->allocate(allocator->context, count * size) : NULL;
}

static inline void zarri_codecs_release(void *context, void *memory) {
    const zarr_allocator *allocator = ((const zarr_codec_call *)context)->allocator;
    if (memory != NULL) allocator->release(allocator->context, memory);
}

/* Leaves `*number` alone if the setting is absent or null. Returns false if it is no whole number in the range. */
static inline bool zarri_codecs_setting(const char *settings, const char *name, int64_t least, int64_t most,
                                        int64_t *number) {
    const char *value = zarr_json_member(settings, name);
    return zarr_json_type(value) <= ZARR_JSON_NULL ||
           (zarr_json_get_int(value, number) && *number >= least && *number <= most);
}

#ifdef ZARR_CODECS_USE_BZ2
ZARRI_CODECS_PRIVATE zarr_status zarri_codecs_bz2_decode(void *context, zarr_codec_call *call, zarr_error *error);
ZARRI_CODECS_PRIVATE zarr_status zarri_codecs_bz2_encode(void *context, zarr_codec_call *call, zarr_error *error);
ZARRI_CODECS_PRIVATE void zarri_codecs_bz2_bounds(void *context, const zarr_codec_call *call,
                                                  zarr_codec_bounds *bounds);
#endif

#ifdef ZARR_CODECS_USE_LZMA
ZARRI_CODECS_PRIVATE zarr_status zarri_codecs_lzma_decode(void *context, zarr_codec_call *call, zarr_error *error);
ZARRI_CODECS_PRIVATE zarr_status zarri_codecs_lzma_encode(void *context, zarr_codec_call *call, zarr_error *error);
ZARRI_CODECS_PRIVATE void zarri_codecs_lzma_bounds(void *context, const zarr_codec_call *call,
                                                   zarr_codec_bounds *bounds);
#endif

#ifdef ZARR_CODECS_USE_ZFP
#include <zfp.h>

/* A chunk as libzfp sees it. */
typedef struct zarri_codecs_zfp {
    zarr_codec_call *call;
    bool has_header; /* The codec is numcodecs'. */
    zfp_field field;
    zfp_stream *stream;
    void *words; /* The compressed bits, aligned and with room to spare. */
} zarri_codecs_zfp;

/* Sets the field's type and shape. Returns why zfp cannot take the chunk, or NULL. */
ZARRI_CODECS_PRIVATE const char *zarri_codecs_zfp_describe(const zarr_codec_call *call, bool has_header,
                                                           zfp_field *field);
/* Returns false if the settings are not valid. */
ZARRI_CODECS_PRIVATE bool zarri_codecs_zfp_configure(const char *settings, bool has_header, const zfp_field *field,
                                                     zfp_stream *stream);
/* Fills the field from the call's input. Returns why a value cannot be stored, or NULL. */
ZARRI_CODECS_PRIVATE const char *zarri_codecs_zfp_promote(const zarri_codecs_zfp *job);
/* Fills the call's output from the field. */
ZARRI_CODECS_PRIVATE void zarri_codecs_zfp_demote(const zarri_codecs_zfp *job);

ZARRI_CODECS_PRIVATE zarr_status zarri_codecs_zfp_decode(void *context, zarr_codec_call *call, zarr_error *error);
ZARRI_CODECS_PRIVATE zarr_status zarri_codecs_zfp_encode(void *context, zarr_codec_call *call, zarr_error *error);
ZARRI_CODECS_PRIVATE void zarri_codecs_zfp_bounds(void *context, const zarr_codec_call *call,
                                                  zarr_codec_bounds *bounds);
ZARRI_CODECS_PRIVATE zarr_status zarri_codecs_zfpy_decode(void *context, zarr_codec_call *call, zarr_error *error);
ZARRI_CODECS_PRIVATE zarr_status zarri_codecs_zfpy_encode(void *context, zarr_codec_call *call, zarr_error *error);
ZARRI_CODECS_PRIVATE void zarri_codecs_zfpy_bounds(void *context, const zarr_codec_call *call,
                                                   zarr_codec_bounds *bounds);
#endif

#endif

/* ---- ports/src/codecs/bz2.c ---- */
/* numcodecs' bz2: one bzip2 stream, or several in a row. */
#ifdef ZARR_CODECS_USE_BZ2
#include <bzlib.h>

static void *zarri_codecs_bz2_allocate(void *context, int count, int size) {
    return zarri_codecs_allocate(context, (size_t)count, (size_t)size);
}

/* A `level` of 0 decodes. */
static zarr_status zarri_codecs_bz2_run(zarr_codec_call *call, int level, zarr_error *error) {
    bz_stream stream;
    int result;
    if (call->input_size > UINT_MAX) return zarri_codecs_fail(error, ZARR_ERR_LIMIT, "the chunk has 4 GiB or more");
    memset(&stream, 0, sizeof stream);
    memcpy((void *)&stream.next_in, (const void *)&call->input, sizeof stream.next_in); /* libbz2 lacks the const. */
    stream.avail_in = (unsigned)call->input_size;
    stream.next_out = (char *)call->output;
    stream.avail_out = call->output_capacity < UINT_MAX ? (unsigned)call->output_capacity : UINT_MAX;
    stream.bzalloc = zarri_codecs_bz2_allocate;
    stream.bzfree = zarri_codecs_release;
    stream.opaque = call;
    do {
        result = level > 0 ? BZ2_bzCompressInit(&stream, level, 0, 0) : BZ2_bzDecompressInit(&stream, 0, 0);
        if (result != BZ_OK) break;
        result = level > 0 ? BZ2_bzCompress(&stream, BZ_FINISH) : BZ2_bzDecompress(&stream);
        (level > 0 ? BZ2_bzCompressEnd : BZ2_bzDecompressEnd)(&stream);
    } while (result == BZ_STREAM_END && stream.avail_in > 0);
    call->output_size = (size_t)(stream.next_out - (char *)call->output);
    if (result == BZ_STREAM_END) return ZARR_OK;
    if (result == BZ_MEM_ERROR) return zarri_codecs_fail(error, ZARR_ERR_MEMORY, "out of memory");
    const bool was_cut = level == 0 && result == BZ_OK && stream.avail_in == 0;
    if (result >= BZ_OK && !was_cut) return ZARR_ERR_BUFFER;
    return zarri_codecs_fail(error, ZARR_ERR_CORRUPT, was_cut ? "the data ends early" : "damaged data");
}

ZARRI_CODECS_PRIVATE zarr_status zarri_codecs_bz2_decode(void *context, zarr_codec_call *call, zarr_error *error) {
    (void)context;
    return zarri_codecs_bz2_run(call, 0, error);
}

ZARRI_CODECS_PRIVATE zarr_status zarri_codecs_bz2_encode(void *context, zarr_codec_call *call, zarr_error *error) {
    int64_t level = 1;
    (void)context;
    if (!zarri_codecs_setting(call->settings, "level", 1, 9, &level))
        return zarri_codecs_fail(error, ZARR_ERR_METADATA, "level must be from 1 to 9");
    return zarri_codecs_bz2_run(call, (int)level, error);
}

/* By bzip2's manual, at level 9. */
ZARRI_CODECS_PRIVATE void zarri_codecs_bz2_bounds(void *context, const zarr_codec_call *call,
                                                  zarr_codec_bounds *bounds) {
    const uint64_t block = 900000;
    (void)context;
    bounds->encoded_size = (uint64_t)call->input_size * 101 / 100 + 600;
    bounds->decode_memory = 100000 + 4 * block;
    bounds->encode_memory = 400000 + 8 * block;
}

#endif

/* ---- ports/src/codecs/lzma.c ---- */
/* numcodecs' lzma. Its settings are those of Python's lzma module: a container, a check, and a preset or filters. */
#ifdef ZARR_CODECS_USE_LZMA
#include <lzma.h>

enum { ZARRI_CODECS_LZMA_AUTO, ZARRI_CODECS_LZMA_XZ, ZARRI_CODECS_LZMA_ALONE, ZARRI_CODECS_LZMA_RAW };
enum { ZARRI_CODECS_LZMA_OVERHEAD = 1 << 20 }; /* What liblzma's figures for its filters leave out. */

typedef union zarri_codecs_lzma_options {
    lzma_options_lzma lzma;
    lzma_options_delta delta;
    lzma_options_bcj branches;
} zarri_codecs_lzma_options;

typedef struct zarri_codecs_lzma {
    int64_t format, check;
    lzma_filter filters[LZMA_FILTERS_MAX + 1];
    zarri_codecs_lzma_options options[LZMA_FILTERS_MAX];
    lzma_options_lzma *compressor; /* One of those, or NULL. */
} zarri_codecs_lzma;

static bool zarri_codecs_lzma_number(const char *settings, const char *name, uint32_t *number) {
    int64_t given = *number;
    const bool valid = zarri_codecs_setting(settings, name, 0, UINT32_MAX, &given);
    *number = (uint32_t)given;
    return valid;
}

/* liblzma checks the ranges itself. */
static bool zarri_codecs_lzma_read_compressor(const char *settings, lzma_options_lzma *options) {
    uint32_t preset = LZMA_PRESET_DEFAULT;
    if (!zarri_codecs_lzma_number(settings, "preset", &preset) || lzma_lzma_preset(options, preset)) return false;
    uint32_t mode = options->mode, finder = options->mf;
    const struct {
        const char *name;
        uint32_t *number;
    } numbers[] = {
        {"dict_size", &options->dict_size}, {"lc", &options->lc},       {"lp", &options->lp}, {"pb", &options->pb},
        {"nice_len", &options->nice_len},   {"depth", &options->depth}, {"mode", &mode},      {"mf", &finder}};
    for (size_t i = 0; i < sizeof numbers / sizeof *numbers; i++)
        if (!zarri_codecs_lzma_number(settings, numbers[i].name, numbers[i].number)) return false;
    if (mode > LZMA_MODE_NORMAL || finder > LZMA_MF_BT4) return false;
    options->mode = (lzma_mode)mode;
    options->mf = (lzma_match_finder)finder;
    return true;
}

static bool zarri_codecs_lzma_read_filter(zarri_codecs_lzma *plan, size_t index, lzma_vli id, const char *settings) {
    zarri_codecs_lzma_options *options = &plan->options[index];
    plan->filters[index].id = id;
    plan->filters[index].options = options;
    plan->filters[index + 1].id = LZMA_VLI_UNKNOWN;
    if (id == LZMA_FILTER_LZMA1 || id == LZMA_FILTER_LZMA2) {
        plan->compressor = &options->lzma;
        return zarri_codecs_lzma_read_compressor(settings, plan->compressor);
    }
    if (id != LZMA_FILTER_DELTA)
        return zarri_codecs_lzma_number(settings, "start_offset", &options->branches.start_offset);
    options->delta.dist = 1;
    return zarri_codecs_lzma_number(settings, "dist", &options->delta.dist);
}

static bool zarri_codecs_lzma_read_filters(zarri_codecs_lzma *plan, const char *settings) {
    const char *list = zarr_json_member(settings, "filters");
    const lzma_vli usual = plan->format == ZARRI_CODECS_LZMA_ALONE ? LZMA_FILTER_LZMA1 : LZMA_FILTER_LZMA2;
    if (zarr_json_type(list) <= ZARR_JSON_NULL)
        return plan->format != ZARRI_CODECS_LZMA_RAW && zarri_codecs_lzma_read_filter(plan, 0, usual, settings);
    size_t count = 0;
    for (const char *filter = zarr_json_first(list); filter != NULL; filter = zarr_json_next(filter)) {
        uint64_t id = 0;
        if (count == LZMA_FILTERS_MAX || !zarr_json_get_uint(zarr_json_member(filter, "id"), &id) ||
            !zarri_codecs_lzma_read_filter(plan, count++, id, filter))
            return false;
    }
    return plan->compressor != NULL;
}

static bool zarri_codecs_lzma_read(zarri_codecs_lzma *plan, const char *settings) {
    memset(plan, 0, sizeof *plan);
    plan->format = ZARRI_CODECS_LZMA_XZ;
    plan->check = -1;
    return zarri_codecs_setting(settings, "format", 0, ZARRI_CODECS_LZMA_RAW, &plan->format) &&
           zarri_codecs_setting(settings, "check", -1, LZMA_CHECK_ID_MAX, &plan->check) &&
           zarri_codecs_lzma_read_filters(plan, settings) && lzma_raw_decoder_memusage(plan->filters) != UINT64_MAX;
}

/* A dictionary larger than the chunk gains nothing, and costs up to 674 MiB to encode with. */
static void zarri_codecs_lzma_fit(const zarri_codecs_lzma *plan, size_t size) {
    const size_t enough = size > LZMA_DICT_SIZE_MIN ? size : LZMA_DICT_SIZE_MIN;
    if (plan->compressor->dict_size > enough) plan->compressor->dict_size = (uint32_t)enough;
}

/* A container names its own dictionary. One beyond both the settings and the highest preset is taken for damage. */
static uint64_t zarri_codecs_lzma_decode_memory(const zarri_codecs_lzma *plan) {
    const uint64_t declared = lzma_raw_decoder_memusage(plan->filters), highest = lzma_easy_decoder_memusage(9);
    return (declared > highest || plan->format == ZARRI_CODECS_LZMA_RAW ? declared : highest) +
           ZARRI_CODECS_LZMA_OVERHEAD;
}

static lzma_ret zarri_codecs_lzma_start(lzma_stream *stream, const zarri_codecs_lzma *plan, bool encoding) {
    const lzma_check check = plan->check < 0 ? LZMA_CHECK_CRC64 : (lzma_check)plan->check;
    if (plan->format == ZARRI_CODECS_LZMA_RAW)
        return (encoding ? lzma_raw_encoder : lzma_raw_decoder)(stream, plan->filters);
    if (!encoding) return lzma_auto_decoder(stream, zarri_codecs_lzma_decode_memory(plan), LZMA_CONCATENATED);
    if (plan->format != ZARRI_CODECS_LZMA_ALONE) return lzma_stream_encoder(stream, plan->filters, check);
    return plan->filters->id == LZMA_FILTER_LZMA1 ? lzma_alone_encoder(stream, plan->compressor) : LZMA_OPTIONS_ERROR;
}

static zarr_status zarri_codecs_lzma_run(zarr_codec_call *call, bool encoding, zarr_error *error) {
    const lzma_allocator allocator = {zarri_codecs_allocate, zarri_codecs_release, call};
    lzma_stream stream = LZMA_STREAM_INIT;
    zarri_codecs_lzma plan;
    if (!zarri_codecs_lzma_read(&plan, call->settings))
        return zarri_codecs_fail(error, ZARR_ERR_METADATA, "format, check, preset or filters is not valid");
    if (encoding) zarri_codecs_lzma_fit(&plan, call->input_size);
    stream.allocator = &allocator;
    lzma_ret result = zarri_codecs_lzma_start(&stream, &plan, encoding);
    const bool started = result == LZMA_OK;
    stream.next_in = (const uint8_t *)call->input;
    stream.avail_in = call->input_size;
    stream.next_out = (uint8_t *)call->output;
    stream.avail_out = call->output_capacity;
    while (result == LZMA_OK) result = lzma_code(&stream, LZMA_FINISH);
    const bool needs_room = result == LZMA_BUF_ERROR && stream.avail_out == 0;
    const bool is_whole = result == LZMA_STREAM_END && stream.avail_in == 0;
    call->output_size = call->output_capacity - stream.avail_out;
    lzma_end(&stream);
    if (is_whole || needs_room) return is_whole ? +ZARR_OK : +ZARR_ERR_BUFFER;
    if (result == LZMA_MEM_ERROR) return zarri_codecs_fail(error, ZARR_ERR_MEMORY, "out of memory");
    if (encoding || !started) return zarri_codecs_fail(error, ZARR_ERR_METADATA, "liblzma refuses these settings");
    return zarri_codecs_fail(error, ZARR_ERR_CORRUPT,
                             result == LZMA_BUF_ERROR ? "the data ends early" : "damaged data");
}

ZARRI_CODECS_PRIVATE zarr_status zarri_codecs_lzma_decode(void *context, zarr_codec_call *call, zarr_error *error) {
    (void)context;
    return zarri_codecs_lzma_run(call, false, error);
}

ZARRI_CODECS_PRIVATE zarr_status zarri_codecs_lzma_encode(void *context, zarr_codec_call *call, zarr_error *error) {
    (void)context;
    return zarri_codecs_lzma_run(call, true, error);
}

/* LZMA1 cannot store bytes as they are, so noise grows a little. */
ZARRI_CODECS_PRIVATE void zarri_codecs_lzma_bounds(void *context, const zarr_codec_call *call,
                                                   zarr_codec_bounds *bounds) {
    zarri_codecs_lzma plan;
    (void)context;
    bounds->encoded_size = (uint64_t)call->input_size + call->input_size / 3 + 2048;
    if (!zarri_codecs_lzma_read(&plan, call->settings)) return;
    bounds->decode_memory = zarri_codecs_lzma_decode_memory(&plan);
    zarri_codecs_lzma_fit(&plan, call->input_size);
    const uint64_t memory = lzma_raw_encoder_memusage(plan.filters);
    if (memory != UINT64_MAX) bounds->encode_memory = memory + ZARRI_CODECS_LZMA_OVERHEAD;
}

#endif

/* ---- ports/src/codecs/table.c ---- */
/* The codecs of this build. */

#define ZARRI_CODECS_ROW(name, encodes_arrays)                                                                         \
    {                                                                                                                  \
#name, NULL, zarri_codecs_##name##_decode, zarri_codecs_##name##_encode, zarri_codecs_##name##_bounds,         \
            encodes_arrays                                                                                             \
    }

ZARR_API const zarr_codec *zarr_codecs_get(size_t *count) {
    static const zarr_codec codecs[] = {
#ifdef ZARR_CODECS_USE_BZ2
        ZARRI_CODECS_ROW(bz2, false),
#endif
#ifdef ZARR_CODECS_USE_LZMA
        ZARRI_CODECS_ROW(lzma, false),
#endif
#ifdef ZARR_CODECS_USE_ZFP
        ZARRI_CODECS_ROW(zfp, true),           ZARRI_CODECS_ROW(zfpy, true),
#endif
        {NULL, NULL, NULL, NULL, NULL, false}, /* C has no empty arrays. */
    };
    *count = sizeof codecs / sizeof *codecs - 1;
    return codecs;
}

/* ---- ports/src/codecs/zfp.c ---- */
/* The registry's zfp, and numcodecs' zfpy, whose chunks start with a header. libzfp never checks for the end of its
 * input, so it reads from a copy that is as long as any input could make it go. */
#ifdef ZARR_CODECS_USE_ZFP

enum { ZARRI_CODECS_ZFP_WORD = 8, ZARRI_CODECS_ZFP_HEADER = 32 };

/* The most bytes that libzfp reads or writes. A block has a few words about itself, and then for each bit plane a bit
 * from each value; finding the values that matter takes two more bits from each. */
static uint64_t zarri_codecs_zfp_most(const zfp_field *field, uint least_bits) {
    const uint64_t values = UINT64_C(1) << 2 * zfp_field_dimensionality(field);
    const uint64_t bits = 128 + values * (zfp_field_precision(field) + 2);
    return zfp_field_blocks(field) * ((bits > least_bits ? bits : least_bits) / 8 + 1) +
           2 * (uint64_t)ZARRI_CODECS_ZFP_HEADER;
}

/* Gives the stream `size` bytes: the first `copied` of the call's input, and then zeros. */
static zarr_status zarri_codecs_zfp_attach(zarri_codecs_zfp *job, uint64_t size, size_t copied, zarr_error *error) {
    if (job->stream->stream != NULL) stream_close(job->stream->stream);
    zarri_codecs_release(job->call, job->words);
    job->words = size < SIZE_MAX / 2 ? zarri_codecs_allocate(job->call, 1, (size_t)size) : NULL;
    zfp_stream_set_bit_stream(job->stream, job->words != NULL ? stream_open(job->words, (size_t)size) : NULL);
    if (job->words == NULL || job->stream->stream == NULL)
        return zarri_codecs_fail(error, ZARR_ERR_MEMORY, "out of memory");
    if (copied > 0) memcpy(job->words, job->call->input, copied);
    memset((uint8_t *)job->words + copied, 0, (size_t)size - copied);
    return ZARR_OK;
}

/* After a filter, numcodecs compresses a chunk as one row. */
static zfp_field zarri_codecs_zfp_flattened(zfp_field field) {
    zfp_field_set_size_1d(&field, zfp_field_size(&field, NULL));
    return field;
}

static zarr_status zarri_codecs_zfp_read_header(zarri_codecs_zfp *job, zarr_error *error) {
    const size_t size =
        job->call->input_size < ZARRI_CODECS_ZFP_HEADER ? job->call->input_size : +ZARRI_CODECS_ZFP_HEADER;
    const zfp_field flat = zarri_codecs_zfp_flattened(job->field);
    zfp_field found = job->field;
    const zarr_status status = zarri_codecs_zfp_attach(job, ZARRI_CODECS_ZFP_HEADER, size, error);
    if (status != ZARR_OK) return status;
    if (zfp_read_header(job->stream, &found, ZFP_HEADER_FULL) == 0)
        return zarri_codecs_fail(error, ZARR_ERR_CORRUPT, "damaged header");
    if (zfp_field_metadata(&found) == zfp_field_metadata(&flat)) job->field = flat;
    if (zfp_field_metadata(&found) == zfp_field_metadata(&job->field)) return ZARR_OK;
    return zarri_codecs_fail(error, ZARR_ERR_CORRUPT, "the header names another type or shape than the array's");
}

static zarr_status zarri_codecs_zfp_take_settings(zarri_codecs_zfp *job, zarr_error *error) {
    if (zarri_codecs_zfp_configure(job->call->settings, job->has_header, &job->field, job->stream)) return ZARR_OK;
    return zarri_codecs_fail(error, ZARR_ERR_METADATA, "the mode, or a setting that it needs, is missing or not valid");
}

static zarr_status zarri_codecs_zfp_decompress(zarri_codecs_zfp *job, zarr_error *error) {
    zarr_codec_call *call = job->call;
    const size_t size = call->input_size;
    call->output_size = zfp_field_size(&job->field, NULL) * call->value_size;
    if (call->output_size > call->output_capacity) return ZARR_ERR_BUFFER;
    zarr_status status = (job->has_header ? zarri_codecs_zfp_read_header : zarri_codecs_zfp_take_settings)(job, error);
    if (status != ZARR_OK) return status;
    const uint64_t header_bits = job->has_header ? stream_rtell(job->stream->stream) : 0;
    const uint64_t most = zarri_codecs_zfp_most(&job->field, job->stream->minbits);
    if ((uint64_t)zfp_field_blocks(&job->field) * job->stream->minbits / 8 > size)
        return zarri_codecs_fail(error, ZARR_ERR_CORRUPT, "the data ends early");
    status = zarri_codecs_zfp_attach(job, most, size < most ? size : (size_t)most, error);
    if (status != ZARR_OK) return status;
    stream_rseek(job->stream->stream, header_bits);
    const size_t used = zfp_decompress(job->stream, &job->field);
    if (used == 0 || used > size || size - used >= ZARRI_CODECS_ZFP_WORD)
        return zarri_codecs_fail(error, ZARR_ERR_CORRUPT, used > size ? "the data ends early" : "damaged data");
    zarri_codecs_zfp_demote(job);
    return ZARR_OK;
}

/* The output is whole words of 8 bytes, which a libzfp with words of any size can read. */
static zarr_status zarri_codecs_zfp_compress(zarri_codecs_zfp *job, zarr_error *error) {
    zarr_codec_call *call = job->call;
    zarr_status status = zarri_codecs_zfp_take_settings(job, error);
    if (status == ZARR_OK)
        status = zarri_codecs_zfp_attach(job, zarri_codecs_zfp_most(&job->field, job->stream->minbits), 0, error);
    if (status != ZARR_OK) return status;
    const char *fault = zarri_codecs_zfp_promote(job);
    if (fault != NULL) return zarri_codecs_fail(error, ZARR_ERR_OVERFLOW, fault);
    if (job->has_header && zfp_write_header(job->stream, &job->field, ZFP_HEADER_FULL) == 0)
        return zarri_codecs_fail(error, ZARR_ERR_LIMIT, "an axis of the chunk is too long for the header");
    const size_t size = zfp_compress(job->stream, &job->field);
    if (size == 0) return zarri_codecs_fail(error, ZARR_ERR_UNSUPPORTED, "libzfp refuses the chunk");
    call->output_size = (size + ZARRI_CODECS_ZFP_WORD - 1) / ZARRI_CODECS_ZFP_WORD * ZARRI_CODECS_ZFP_WORD;
    if (call->output_size > call->output_capacity) return ZARR_ERR_BUFFER;
    memcpy(call->output, job->words, call->output_size);
    return ZARR_OK;
}

static zarr_status zarri_codecs_zfp_run(zarr_codec_call *call, bool has_header,
                                        zarr_status (*work)(zarri_codecs_zfp *job, zarr_error *error),
                                        zarr_error *error) {
    zarri_codecs_zfp job;
    const char *fault = zarri_codecs_zfp_describe(call, has_header, &job.field);
    if (fault != NULL) return zarri_codecs_fail(error, ZARR_ERR_UNSUPPORTED, fault);
    job.call = call;
    job.has_header = has_header;
    job.words = NULL;
    job.stream = zfp_stream_open(NULL);
    job.field.data = zarri_codecs_allocate(call, zfp_field_size(&job.field, NULL), zfp_type_size(job.field.type));
    const zarr_status status = job.stream != NULL && job.field.data != NULL
                                   ? work(&job, error)
                                   : zarri_codecs_fail(error, ZARR_ERR_MEMORY, "out of memory");
    if (job.stream != NULL && job.stream->stream != NULL) stream_close(job.stream->stream);
    if (job.stream != NULL) zfp_stream_close(job.stream);
    zarri_codecs_release(call, job.words);
    zarri_codecs_release(call, job.field.data);
    return status;
}

static void zarri_codecs_zfp_fill_bounds(const zarr_codec_call *call, bool has_header, zarr_codec_bounds *bounds) {
    zfp_field field;
    zfp_stream stream;
    memset(&stream, 0, sizeof stream);
    if (zarri_codecs_zfp_describe(call, has_header, &field) != NULL) return;
    zarri_codecs_zfp_configure(call->settings, has_header, &field, &stream);
    const zfp_field flat = zarri_codecs_zfp_flattened(field);
    const uint64_t values = (uint64_t)zfp_field_size(&field, NULL) * zfp_type_size(field.type);
    const uint64_t as_row = has_header ? zarri_codecs_zfp_most(&flat, stream.minbits) : 0;
    bounds->encoded_size = zarri_codecs_zfp_most(&field, stream.minbits);
    bounds->encode_memory = values + bounds->encoded_size + 32;
    bounds->decode_memory = values + (as_row > bounds->encoded_size ? as_row : bounds->encoded_size) + 32;
}

ZARRI_CODECS_PRIVATE zarr_status zarri_codecs_zfp_decode(void *context, zarr_codec_call *call, zarr_error *error) {
    (void)context;
    return zarri_codecs_zfp_run(call, false, zarri_codecs_zfp_decompress, error);
}

ZARRI_CODECS_PRIVATE zarr_status zarri_codecs_zfp_encode(void *context, zarr_codec_call *call, zarr_error *error) {
    (void)context;
    return zarri_codecs_zfp_run(call, false, zarri_codecs_zfp_compress, error);
}

ZARRI_CODECS_PRIVATE void zarri_codecs_zfp_bounds(void *context, const zarr_codec_call *call,
                                                  zarr_codec_bounds *bounds) {
    (void)context;
    zarri_codecs_zfp_fill_bounds(call, false, bounds);
}

ZARRI_CODECS_PRIVATE zarr_status zarri_codecs_zfpy_decode(void *context, zarr_codec_call *call, zarr_error *error) {
    (void)context;
    return zarri_codecs_zfp_run(call, true, zarri_codecs_zfp_decompress, error);
}

ZARRI_CODECS_PRIVATE zarr_status zarri_codecs_zfpy_encode(void *context, zarr_codec_call *call, zarr_error *error) {
    (void)context;
    return zarri_codecs_zfp_run(call, true, zarri_codecs_zfp_compress, error);
}

ZARRI_CODECS_PRIVATE void zarri_codecs_zfpy_bounds(void *context, const zarr_codec_call *call,
                                                   zarr_codec_bounds *bounds) {
    (void)context;
    zarri_codecs_zfp_fill_bounds(call, true, bounds);
}

#endif

/* ---- ports/src/codecs/zfp_settings.c ---- */
/* Tells libzfp a chunk's type and shape, and the codec's mode. */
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

/* ---- ports/src/codecs/zfp_values.c ---- */
/* Moves a chunk's values into the four types that libzfp has, and back. */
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
#endif
