/* What zarr info adds for a group that is a dataset. */
#include "table.h"

#include <inttypes.h>
#include <string.h>

static bool has_time_units(const zarr_node *node) {
    char units[128];
    const char *value = zarr_json_member(zarr_node_attributes(node), "units");
    return zarr_json_get_string(value, units, sizeof units, NULL) && strstr(units, " since ") != NULL;
}

/* Any group with named axes opens as a dataset. It is shown as one if it was declared so, or has a time. */
static bool looks_like_dataset(const invocation *run, const tree *nodes) {
    bool found = false;
    for (const zarr_walk_entry *entry = nodes->nodes; !found && entry < nodes->nodes + nodes->count; entry++) {
        zarr_node *node;
        if (entry->depth != 1 || entry->kind != ZARR_NODE_ARRAY) continue;
        if (zarr_node_open(&node, run->store, entry->path, NULL, NULL) != ZARR_OK) continue;
        found = zarr_node_in_dataset(node, NULL) || has_time_units(node);
        zarr_node_close(node);
    }
    return found;
}

/* NULL if it cannot be read; zarr check says why. */
static const char *spell_coordinate(const invocation *run, zarr_array *array, uint64_t row) {
    const zarr_region region = {.start = {row}, .count = {1}};
    char date[ZARR_CF_TIME_TEXT_SIZE];
    const char *text = NULL;
    zarr_cf_info info = {0};
    zarr_cf_time time;
    zarr_cf *cf;
    uint64_t stored;
    double number;
    text_builder builder;
    if (zarr_cf_open(&cf, run->store, array, NULL, NULL) != ZARR_OK) return NULL;
    zarr_cf_get_info(cf, &info);
    if (info.kind == ZARR_CF_TIMES &&
        zarr_cf_read(cf, &region, ZARR_CF_TIME, &time, sizeof time, NULL, NULL) == ZARR_OK) {
        zarr_cf_format_time(date, sizeof date, time, info.calendar);
        text = format_text(run, "%s", date);
    } else if (info.packed && zarr_cf_read(cf, &region, ZARR_FLOAT64, &number, sizeof number, NULL, NULL) == ZARR_OK) {
        text = format_text(run, "%.15g", number);
    } else if (info.kind == ZARR_CF_NUMBERS &&
               zarr_read(array, &region, &stored, sizeof stored, NULL, NULL) == ZARR_OK) {
        print_value(start_text(run, &builder), &(zarr_field){.dtype = info.dtype}, &stored,
                    zarr_dtype_size(info.dtype));
        text = finish_text(run, &builder);
    }
    zarr_cf_close(cf);
    return text;
}

dataset_summary summarize_dataset(invocation *run, const tree *nodes) {
    dataset_summary summary = {0};
    zarr_dataset *dataset;
    zarr_dataset_info info;
    zarr_node *group = NULL;
    if (!looks_like_dataset(run, nodes)) return summary;
    zarr_status status = zarr_dataset_open(&dataset, run->store, run->node, NULL, &run->error);
    if (status == ZARR_OK) status = zarr_dataset_snapshot(dataset, &group, NULL, &run->error);
    if (status == ZARR_ERR_UNEQUAL) summary.fault = format_text(run, "%s", run->error.message);
    if (status == ZARR_OK) {
        zarr_dataset_get_info(dataset, &info);
        summary.dim = format_text(run, "%s", info.dim);
        summary.length = zarr_dataset_length(dataset);
        summary.increasing = info.increasing;
        zarr_attr_get_uint(group, "first_kept_row", &summary.first_kept_row, NULL);
    }
    if (status == ZARR_OK && info.has_coordinate && summary.length > 0) {
        zarr_array *coordinate = zarr_dataset_variable(dataset, 0, NULL, NULL);
        summary.first = spell_coordinate(run, coordinate, 0);
        summary.last = spell_coordinate(run, coordinate, summary.length - 1);
    }
    zarr_node_close(group);
    zarr_dataset_close(dataset);
    return summary;
}

void describe_dataset(FILE *out, const dataset_summary *summary) {
    if (summary->fault != NULL) {
        print_on_one_line(out, summary->fault);
        fputc('\n', out);
    }
    if (summary->dim == NULL) return;
    fprintf(out, "a dataset of %" PRIu64 " %s along ", summary->length, summary->length == 1 ? "row" : "rows");
    print_on_one_line(out, summary->dim);
    if (summary->increasing) fputs(", increasing", out);
    if (summary->first != NULL && summary->last != NULL) fprintf(out, ", from %s to %s", summary->first, summary->last);
    if (summary->first_kept_row > 0) fprintf(out, "; trimmed before row %" PRIu64, summary->first_kept_row);
    fputc('\n', out);
}

void describe_dataset_as_json(FILE *out, const dataset_summary *summary) {
    if (summary->dim == NULL) return;
    fputs(", \"dataset\": {\"dim\": ", out);
    print_quoted(out, summary->dim, strlen(summary->dim), true);
    fprintf(out, ", \"length\": %" PRIu64 ", \"first_kept_row\": %" PRIu64 ", \"increasing\": %s}", summary->length,
            summary->first_kept_row, summary->increasing ? "true" : "false");
}
