/* zarr stats. */
#include "inspect.h"
#include "zarr_cf.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

enum { PIECE = 4096 };

/* In the widest type of its kind, so that 64-bit integers stay exact. */
typedef union number {
    int64_t integer;
    uint64_t natural;
    double real;
} number;

typedef struct summary {
    zarr_cf *cf;
    uint32_t stored; /* The type, with the sign that CF gives it. */
    uint32_t widest; /* 0: the values have no order. */
    bool unpacks;
    bool fill_is_value; /* Whatever CF says. */
    uint64_t count, missing, present;
    number least, greatest;
    long double sum;
} summary;

static bool is_less(uint32_t widest, number one, number other) {
    if (widest == ZARR_FLOAT64) return one.real < other.real;
    return widest == ZARR_INT64 ? one.integer < other.integer : one.natural < other.natural;
}

/* Counts each of up to PIECE values `times` times. */
static void add_piece(invocation *run, summary *all, const uint8_t *values, size_t count, uint64_t times) {
    const size_t size = run->info.value_size;
    number numbers[PIECE];
    long double sum = 0;
    if (all->widest != 0)
        check(run, all->unpacks ? zarr_cf_decode(all->cf, ZARR_FLOAT64, numbers, sizeof numbers, values, count * size,
                                                 &run->error)
                                : zarr_convert(all->widest, numbers, sizeof numbers, all->stored, values, count * size,
                                               0, &run->error));
    for (size_t i = 0; i < count; i++) {
        const uint8_t *stored = values + i * size;
        if (zarr_cf_is_missing(all->cf, stored) && !(all->fill_is_value && memcmp(stored, run->info.fill, size) == 0)) {
            all->missing += times;
        } else if (all->widest != 0) {
            const number value = numbers[i];
            if (all->present == 0 || is_less(all->widest, value, all->least)) all->least = value;
            if (all->present == 0 || is_less(all->widest, all->greatest, value)) all->greatest = value;
            all->present += times;
            sum += all->widest == ZARR_FLOAT64 ? (long double)value.real
                   : all->widest == ZARR_INT64 ? (long double)value.integer
                                               : (long double)value.natural;
        }
    }
    all->sum += sum * (long double)times;
}

static void add_values(invocation *run, summary *all) {
    const box_list list = find_stored_boxes(run, NULL);
    uint64_t unread = all->count;
    for (size_t i = 0; i < list.count; i++) {
        slab got = read_box_values(run, list.boxes[i]);
        for (size_t at = 0; at < got.count; at += PIECE)
            add_piece(run, all, got.values + at * run->info.value_size, got.count - at < PIECE ? got.count - at : PIECE,
                      1);
        unread -= got.count;
        free_box_values(run, &got);
        report_progress(NULL, i + 1, list.count);
    }
    if (unread > 0) add_piece(run, all, run->info.fill, 1, unread);
    free_boxes(&list);
}

/* xarray takes a v2 fill value for missing. An array without names of axes is not for xarray, and its 0 is a 0. */
static bool has_plain_fill(const zarr_array_info *info) {
    double fill = 0;
    if (info->format != 2 || info->dims[0] != NULL) return false;
    if (info->time_unit != NULL) return memcmp(info->fill, &(int64_t){INT64_MIN}, sizeof(int64_t)) != 0;
    zarr_convert(ZARR_FLOAT64, &fill, sizeof fill, info->dtype, info->fill, info->fill_size, ZARR_OVERFLOW_CLAMP, NULL);
    return !isnan(fill);
}

static summary summarize(invocation *run) {
    const bool decodes = run->options[OPTION_DECODE] != NULL;
    summary all = {.count = product_of(run->info.shape, run->info.rank)};
    zarr_cf_info cf;
    if (all.count == UINT64_MAX) fail(run, "%s: it has too many values to count", run->info.path);
    if (run->info.value_size == 0) return all;
    check(run, zarr_cf_open(&all.cf, run->store, run->array,
                            &(zarr_cf_options){.no_times = true, .no_unpacking = !decodes}, &run->error));
    zarr_cf_get_info(all.cf, &cf);
    all.stored = cf.dtype;
    all.fill_is_value = has_plain_fill(&run->info);
    all.unpacks = decodes && cf.packed;
    if (cf.kind != ZARR_CF_OTHER)
        all.widest = all.unpacks || is_float(cf.dtype) ? ZARR_FLOAT64
                     : cf.dtype == ZARR_UINT64         ? ZARR_UINT64
                                                       : ZARR_INT64;
    add_values(run, &all);
    zarr_cf_close(all.cf);
    return all;
}

/* JSON gets a string for what it has no number for. */
static void print_figure(const invocation *run, FILE *out, const char *name, const zarr_field *type, number value) {
    const bool is_json = run->options[OPTION_JSON] != NULL;
    fprintf(out, is_json ? ", \"%s\": " : "\n%-9s", name);
    if (type == NULL) {
        fputs(is_json ? "null" : "none", out);
        return;
    }
    const bool is_text = type->time_unit != NULL || (type->dtype == ZARR_FLOAT64 && !isfinite(value.real));
    if (is_json && is_text) fputc('"', out);
    if (!is_json && type->dtype == ZARR_FLOAT32) print_value(out, type, &(float){(float)value.real}, sizeof(float));
    else print_value(out, type, &value, sizeof value);
    if (is_json && is_text) fputc('"', out);
}

static void print_summary(invocation *run, FILE *out) {
    const bool is_json = run->options[OPTION_JSON] != NULL, is_time = run->info.time_unit != NULL;
    const summary all = summarize(run);
    const long double exact = all.present > 0 ? all.sum / (long double)all.present : 0;
    zarr_field type = is_time ? type_of(&run->info) : (zarr_field){.dtype = all.widest};
    const zarr_field *shown = all.present > 0 ? &type : NULL;
    number mean = {.real = (double)exact};
    stored_size size = {0};
    check(run, add_stored_size(run, &size));
    fprintf(out, is_json ? "{\"count\": %" PRIu64 ", \"missing\": %" PRIu64 : "count    %" PRIu64 "\nmissing  %" PRIu64,
            all.count, all.missing);
    if (!is_json && !all.unpacks && run->info.dtype == ZARR_FLOAT32) type.dtype = ZARR_FLOAT32;
    print_figure(run, out, "min", shown, all.least);
    print_figure(run, out, "max", shown, all.greatest);
    if (is_time) mean.integer = exact < (long double)all.greatest.integer ? (int64_t)exact : all.greatest.integer;
    else type.dtype = ZARR_FLOAT64;
    print_figure(run, out, "mean", shown, mean);
    if (!is_json) fputs("\nstored   ", out);
    (is_json ? print_stored_size_as_json : print_stored_size)(out, &size);
    fputc(is_json ? '}' : '\n', out);
}

/* The text is collected first, so that a refusal prints none of it. */
void run_stats(invocation *run) {
    const bool is_json = run->options[OPTION_JSON] != NULL;
    text_builder builder;
    open_tree(run);
    const tree all = collect_with_strays(run);
    const bool in_group = all.nodes->kind == ZARR_NODE_GROUP;
    FILE *out = start_text(run, &builder);
    start_progress(run, false);
    if (is_json && in_group) fputc('{', out);
    for (size_t i = 0, printed = 0; i < all.count; i++) {
        const char *name = name_below(run, all.nodes[i].path);
        if (all.nodes[i].kind == ZARR_NODE_GROUP) continue;
        check(run, take_array(run, all.nodes[i].path));
        if (printed++ > 0) fputs(is_json ? ", " : "\n", out);
        if (in_group && is_json) print_quoted(out, name, strlen(name), true);
        else if (in_group) print_on_one_line(out, name);
        if (in_group) fputs(is_json ? ": " : ":\n", out);
        print_summary(run, out);
    }
    if (is_json) fputs(in_group ? "}\n" : "\n", out);
    end_progress(false);
    fputs(finish_text(run, &builder), stdout);
}
