/* numcodecs' lzma. Its settings are those of Python's lzma module: a container, a check, and a preset or filters. */
#include "private.h"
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
