/* zarr cat, and its text and raw forms. */
#include "command.h"

#include <unistd.h>

typedef struct printer {
    zarr_field type;
    bool is_raw;
    uint64_t line_values;
    uint64_t printed;
} printer;

static void print_slab(void *context, const slab *got) {
    printer *out = context;
    const size_t fixed = out->type.value_size;
    if (out->is_raw && fixed > 0) {
        swap_if_big_endian(&out->type, got->values, got->count * fixed);
        fwrite(got->values, fixed, got->count, stdout);
        return;
    }
    for (size_t i = 0; i < got->count; i++) {
        const uint8_t *value =
            fixed > 0 ? got->values + i * fixed : (const uint8_t *)got->items.data + got->items.offsets[i];
        const size_t size = fixed > 0 ? fixed : (size_t)(got->items.offsets[i + 1] - got->items.offsets[i]);
        if (out->is_raw) {
            for (size_t b = 0; b < 4; b++) putchar((uint8_t)(size >> 8 * b));
            fwrite(value, 1, size, stdout);
        } else {
            print_value(stdout, &out->type, value, size);
            putchar(++out->printed % out->line_values == 0 ? '\n' : ' ');
        }
    }
}

zarr_status print_region(invocation *run, const zarr_region *region) {
    const uint32_t rank = run->info.rank;
    printer out = {type_of(&run->info), run->options[OPTION_RAW] != NULL, rank > 1 ? region->count[rank - 1] : 1, 0};
    return each_slab(run, region, (slab_options){0}, print_slab, &out);
}

void take_plain_array(invocation *run) {
    const zarr_status status = take_array(run, run->node);
    if (status == ZARR_ERR_TYPE) run->hint = "; a dataset needs --csv";
    check(run, status);
}

void run_cat(invocation *run) {
    static const option_id for_csv[] = {OPTION_DECODE, OPTION_STORED, OPTION_FROM, OPTION_TO, OPTION_DIM};
    zarr_region region = {0};
    refuse_together(run, OPTION_RAW, OPTION_NPY);
    refuse_together(run, OPTION_RAW, OPTION_PNG);
    refuse_together(run, OPTION_NPY, OPTION_PNG);
    refuse_without(run, OPTION_RANGE, OPTION_PNG);
    for (size_t i = 0; i < sizeof for_csv / sizeof for_csv[0]; i++) refuse_without(run, for_csv[i], OPTION_CSV);
    parse_region(run, &region);
    if (run->options[OPTION_CSV] != NULL) {
        cat_csv(run);
        return;
    }
    open_store(run);
    take_plain_array(run);
    parse_region(run, &region);
    /* Text that goes through a pipe is likely to reach the same terminal. */
    const bool is_text = !run->options[OPTION_RAW] && !run->options[OPTION_NPY] && !run->options[OPTION_PNG];
    if (!isatty(STDOUT_FILENO) && (!is_text || lseek(STDOUT_FILENO, 0, SEEK_CUR) >= 0)) start_progress(run, false);
    if (run->options[OPTION_PNG] != NULL) print_png(run, &region);
    else if (run->options[OPTION_NPY] != NULL) print_npy(run, &region);
    else check(run, print_region(run, &region));
}
