/* The room that arrays take in their store. */
#include "inspect.h"

#include <inttypes.h>
#include <math.h>

typedef struct adder {
    zarr_store *store;
    stored_size *size;
    zarr_status status;
    zarr_error error;
} adder;

static bool add_object(void *context, const char *key, const zarr_region *region) {
    adder *sum = context;
    uint64_t bytes = 0;
    const zarr_status status = measure_key(sum->store, key, &bytes, &sum->error);
    (void)region;
    sum->size->bytes += bytes;
    if (status != ZARR_ERR_NOT_FOUND) sum->status = status;
    return sum->status == ZARR_OK;
}

zarr_status add_stored_size(invocation *run, stored_size *size) {
    const zarr_array_info *info = &run->info;
    adder sum = {.store = run->store, .size = size};
    double value_bytes = info->value_size > 0 ? (double)info->value_size : (double)NAN;
    for (uint32_t axis = 0; axis < info->rank; axis++) value_bytes *= (double)info->shape[axis];
    size->value_bytes += value_bytes;
    if (add_object(&sum, join_path(run, info->path, info->format == 3 ? "zarr.json" : ".zarray"), NULL) &&
        info->format == 2)
        add_object(&sum, join_path(run, info->path, ".zattrs"), NULL);
    const zarr_status status = sum.status == ZARR_OK ? list_objects(run, add_object, &sum) : sum.status;
    if (sum.status == ZARR_OK) return status;
    run->error = sum.error;
    return sum.status;
}

static double ratio_of(const stored_size *size) {
    return size->bytes > 0 ? size->value_bytes / (double)size->bytes : (double)NAN;
}

void print_stored_size(FILE *out, const stored_size *size) {
    const char *unit = "KMGTPE";
    double scaled = (double)size->bytes / 1024;
    for (; scaled >= 1024; unit++) scaled /= 1024;
    fprintf(out, "%" PRIu64 " bytes", size->bytes);
    if (size->bytes >= 1024) fprintf(out, " (%.1f %ciB)", scaled, *unit);
    if (isfinite(ratio_of(size))) fprintf(out, ", ratio %.2f", ratio_of(size));
}

void print_stored_size_as_json(FILE *out, const stored_size *size) {
    fprintf(out, ", \"stored_bytes\": %" PRIu64 ", \"ratio\": ", size->bytes);
    if (isfinite(ratio_of(size))) fprintf(out, "%.6g", ratio_of(size));
    else fputs("null", out);
}
