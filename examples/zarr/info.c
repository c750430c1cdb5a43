/* zarr info and zarr attrs. */
#include "inspect.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* A server would be asked for each object, and a ring's arrays are not stored as such. */
static bool is_cheap_to_measure(const invocation *run) {
    return !run->is_remote && run->ring == NULL;
}

static void print_size_of_tree(invocation *run, FILE *out, const tree *all) {
    stored_size size = {0};
    for (size_t i = 0; i < all->count; i++)
        if (all->nodes[i].kind != ZARR_NODE_GROUP &&
            (take_array(run, all->nodes[i].path) != ZARR_OK || add_stored_size(run, &size) != ZARR_OK))
            return;
    fputs(", its arrays take ", out);
    print_stored_size(out, &size);
}

static void print_document(FILE *out, const char *label, const char *json) {
    fputs(label, out);
    print_json(out, json, strlen(json));
}

static void describe_as_text(invocation *run, FILE *out, const zarr_node *node) {
    stored_size size = {0};
    const zarr_array_info *info = &run->info;
    const zarr_field type = type_of(info);
    char codecs[512];
    zarr_array_describe_codecs(run->array, codecs, sizeof codecs);
    fprintf(out, "format      %" PRIu32 "\ndtype       %s", info->format, name_type(run, &type));
    print_lengths(out, "\nshape       ", info->shape, info->rank);
    print_lengths(out, "\nchunks      ", info->chunks, info->rank);
    if (info->shards[0] != 0) print_lengths(out, "\nshards      ", info->shards, info->rank);
    if (info->rectilinear) fputs(" at first; the grid is rectilinear", out);
    print_dims(out, "\ndims        ", info->dims, info->rank);
    fputs("\ncodecs      ", out);
    print_on_one_line(out, codecs);
    fputs("\nfill        ", out);
    if (info->has_fill) print_value(out, &type, info->fill, info->fill_size);
    else fputs("none", out);
    if (is_cheap_to_measure(run) && add_stored_size(run, &size) == ZARR_OK) {
        fputs("\nstored      ", out);
        print_stored_size(out, &size);
    }
    print_document(out, "\nattributes  ", zarr_node_attributes(node));
    fputc('\n', out);
}

static void print_member(FILE *out, const char *label, const char *text) {
    fputs(label, out);
    print_quoted(out, text, strlen(text), true);
}

static void describe_as_json(invocation *run, FILE *out) {
    stored_size size = {0};
    const zarr_array_info *info = &run->info;
    const zarr_field type = type_of(info);
    print_member(out, ", \"dtype\": ", name_type(run, &type));
    print_lengths(out, ", \"shape\": ", info->shape, info->rank);
    print_lengths(out, ", \"chunks\": ", info->chunks, info->rank);
    if (info->shards[0] != 0) print_lengths(out, ", \"shards\": ", info->shards, info->rank);
    else fputs(", \"shards\": null", out);
    print_dims(out, ", \"dims\": ", info->dims, info->rank);
    if (is_cheap_to_measure(run) && add_stored_size(run, &size) == ZARR_OK) print_stored_size_as_json(out, &size);
}

/* A group's object is left open, for its children. Within a tree, a node that cannot be opened shows the reason. */
static void print_node_as_json(invocation *run, FILE *out, const zarr_walk_entry *entry,
                               const dataset_summary *dataset) {
    const bool is_group = entry->kind == ZARR_NODE_GROUP;
    zarr_node *node;
    zarr_status status = zarr_node_open(&node, run->store, entry->path, NULL, &run->error);
    if (status == ZARR_OK && !is_group) status = take_array(run, entry->path);
    const bool is_beyond_us = status == ZARR_ERR_UNSUPPORTED && node != NULL;
    if (entry->depth == 0 && !is_beyond_us) check(run, status);
    fprintf(out, "{\"kind\": \"%s\", \"format\": %" PRIu32,
            is_group       ? "group"
            : node != NULL ? "array"
                           : "damaged",
            entry->format);
    if (is_beyond_us) describe_unreadable_as_json(out, node);
    if (status != ZARR_OK) print_member(out, ", \"error\": ", run->error.message);
    else if (!is_group) describe_as_json(run, out);
    if (node != NULL) print_document(out, ", \"attributes\": ", zarr_node_attributes(node));
    if (node != NULL && !is_group) print_document(out, ", \"metadata\": ", zarr_node_metadata(node));
    if (entry->depth == 0) describe_dataset_as_json(out, dataset);
    fputs(is_group ? ", \"children\": {" : "}", out);
    zarr_node_close(node);
}

static void print_tree_as_json(invocation *run, FILE *out, const tree *all, const dataset_summary *dataset) {
    for (size_t i = 0; i < all->count; i++) {
        const zarr_walk_entry *entry = &all->nodes[i];
        if (i > 0) {
            print_member(out, entry[-1].depth < entry->depth ? "" : ", ", entry->name);
            fputs(": ", out);
        }
        print_node_as_json(run, out, entry, dataset);
        const uint32_t next_depth = i + 1 < all->count ? entry[1].depth : 0;
        for (uint32_t open = entry->depth + (entry->kind == ZARR_NODE_GROUP); open > next_depth; open--)
            fputs("}}", out);
    }
    fputc('\n', out);
}

/* Of an array that has just failed to open. */
static void print_fault(const invocation *run, FILE *out, const char *path) {
    zarr_node *node;
    if (run->error.status == ZARR_ERR_UNSUPPORTED && zarr_node_open(&node, run->store, path, NULL, NULL) == ZARR_OK) {
        describe_unreadable_briefly(out, node);
        zarr_node_close(node);
    }
    fputs("  (", out);
    print_on_one_line(out, run->error.message);
    fputc(')', out);
}

static void print_units(const invocation *run, FILE *out, const char *path) {
    zarr_node *node;
    if (zarr_node_open(&node, run->store, path, NULL, NULL) != ZARR_OK) return;
    const char *units = zarr_json_member(zarr_node_attributes(node), "units");
    if (zarr_json_type(units) == ZARR_JSON_STRING) {
        fputs("  ", out);
        print_json(out, units + 1, zarr_json_size(units) - 2);
    }
    zarr_node_close(node);
}

static void print_tree_line(invocation *run, FILE *out, const zarr_walk_entry *entry, bool with_units) {
    fprintf(out, "%*s", 2 * (int)entry->depth, "");
    print_on_one_line(out, entry->name);
    if (entry->kind == ZARR_NODE_GROUP) {
        fputc('/', out);
    } else if (take_array(run, entry->path) != ZARR_OK) {
        print_fault(run, out, entry->path);
    } else {
        const zarr_field type = type_of(&run->info);
        fprintf(out, "  %s", name_type(run, &type));
        print_lengths(out, " ", run->info.shape, run->info.rank);
        if (run->info.dims[0] != NULL) print_dims(out, " ", run->info.dims, run->info.rank);
        if (with_units) print_units(run, out, entry->path);
    }
    fputc('\n', out);
}

/* The text is collected first, so that a refusal prints none of it. */
void run_info(invocation *run) {
    text_builder builder;
    zarr_node *node;
    open_tree(run);
    const tree all = collect_tree(run);
    const dataset_summary dataset = summarize_dataset(run, &all);
    FILE *out = start_text(run, &builder);
    if (run->options[OPTION_JSON] != NULL) {
        print_tree_as_json(run, out, &all, &dataset);
    } else if (all.nodes->kind == ZARR_NODE_GROUP) {
        print_path(out, run->path);
        fprintf(out, " (a group, format %" PRIu32 ")", all.nodes->format);
        if (is_cheap_to_measure(run)) print_size_of_tree(run, out, &all);
        fputc('\n', out);
        for (size_t i = 1; i < all.count; i++) print_tree_line(run, out, &all.nodes[i], dataset.dim != NULL);
        describe_dataset(out, &dataset);
        if (run->ring != NULL) describe_ring(out, run);
    } else {
        const zarr_status status = take_array(run, run->node);
        const zarr_error fault = run->error;
        if (status != ZARR_ERR_UNSUPPORTED) check(run, status);
        check(run, zarr_node_open(&node, run->store, run->node, NULL, &run->error));
        if (status == ZARR_OK) describe_as_text(run, out, node);
        else describe_unreadable(out, node, fault.message);
        zarr_node_close(node);
    }
    fputs(finish_text(run, &builder), stdout);
}

/* xarray refuses a dataset in which a v3 float array's _FillValue is a plain number; the library's setter codes it. */
static bool is_float_mark(invocation *run, double *value) {
    const char *text = run->set_value + (*run->set_value == '"');
    char *end;
    if (strcmp(run->options[OPTION_SET], "_FillValue") != 0 || take_array(run, run->node) != ZARR_OK) return false;
    *value = strtod(text, &end);
    return run->info.format == 3 && run->info.dtype >= ZARR_FLOAT16 && run->info.dtype <= ZARR_FLOAT64 && end != text &&
           strcmp(end, text != run->set_value ? "\"" : "") == 0;
}

void run_attrs(invocation *run) {
    const char *set = run->options[OPTION_SET], *removed = run->options[OPTION_DELETE];
    zarr_node *node;
    double mark;
    refuse_together(run, OPTION_SET, OPTION_DELETE);
    run->changes = set != NULL || removed != NULL;
    open_store(run);
    if (set != NULL && is_float_mark(run, &mark)) {
        check(run, zarr_attr_set_double(run->store, run->node, set, mark, NULL, &run->error));
    } else if (set != NULL) {
        const zarr_status status = zarr_attr_set_json(run->store, run->node, set, run->set_value, NULL, &run->error);
        if (status == ZARR_ERR_ARGUMENT && strchr("\"[{", *run->set_value) == NULL)
            fail(run, "%s; text needs quotes that the shell keeps, as in '\"m/s\"'", run->error.message);
        check(run, status);
    } else if (removed != NULL) {
        check(run, zarr_attr_delete(run->store, run->node, removed, NULL, &run->error));
    } else {
        check(run, zarr_node_open(&node, run->store, run->node, NULL, &run->error));
        print_document(stdout, "", zarr_node_attributes(node));
        putchar('\n');
        zarr_node_close(node);
    }
}
