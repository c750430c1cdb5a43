/* zarr info and zarr attrs. */
#include "command.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* Links can make a tree endless. */
enum { MAX_TREE_DEPTH = 128 };

typedef struct tree {
    invocation *run;
    FILE *out;
    const char *path;
    int depth;
    bool any_child;
} tree;

static void print_lengths(FILE *out, const char *label, const uint64_t *lengths, uint32_t rank) {
    fprintf(out, "%s[", label);
    for (uint32_t axis = 0; axis < rank; axis++) fprintf(out, "%s%" PRIu64, axis > 0 ? ", " : "", lengths[axis]);
    fputc(']', out);
}

static void print_dims(FILE *out, const char *label, const zarr_array_info *info) {
    fprintf(out, "%s[", label);
    for (uint32_t axis = 0; axis < info->rank; axis++) {
        if (axis > 0) fputs(", ", out);
        if (info->dims[axis] != NULL) print_quoted(out, info->dims[axis], strlen(info->dims[axis]), true);
        else fputs("null", out);
    }
    fputc(']', out);
}

static void describe_as_text(FILE *out, const zarr_array *array, const zarr_node *node) {
    zarr_array_info info;
    char codecs[512];
    zarr_array_get_info(array, &info);
    zarr_array_describe_codecs(array, codecs, sizeof codecs);
    fprintf(out, "format      %" PRIu32 "\ndtype       %s", info.format, zarr_dtype_name(info.dtype));
    print_lengths(out, "\nshape       ", info.shape, info.rank);
    print_lengths(out, "\nchunks      ", info.chunks, info.rank);
    if (info.shards[0] != 0) print_lengths(out, "\nshards      ", info.shards, info.rank);
    print_dims(out, "\ndims        ", &info);
    fprintf(out, "\ncodecs      %s\nfill        ", codecs);
    if (info.has_fill) print_value(out, info.dtype, info.fill, info.fill_size);
    fprintf(out, "%s\nattributes  %s\n", info.has_fill ? "" : "none", zarr_node_attributes(node));
}

static void describe_as_json(FILE *out, const zarr_array *array) {
    zarr_array_info info;
    zarr_array_get_info(array, &info);
    fprintf(out, ", \"dtype\": \"%s\"", zarr_dtype_name(info.dtype));
    print_lengths(out, ", \"shape\": ", info.shape, info.rank);
    print_lengths(out, ", \"chunks\": ", info.chunks, info.rank);
    if (info.shards[0] != 0) print_lengths(out, ", \"shards\": ", info.shards, info.rank);
    else fputs(", \"shards\": null", out);
    print_dims(out, ", \"dims\": ", &info);
}

static void describe(tree *at);

static bool describe_child(void *context, const char *name, uint32_t kind) {
    tree *parent = context;
    char *path;
    if (parent->depth == MAX_TREE_DEPTH) fail(parent->run, "groups nest deeper than %d levels", MAX_TREE_DEPTH);
    if (asprintf(&path, "%s/%s", parent->path, name) < 0) fail(parent->run, "out of memory");
    if (parent->run->options[OPTION_JSON] != NULL) {
        fputs(parent->any_child ? ", " : "", parent->out);
        print_quoted(parent->out, name, strlen(name), true);
        fputs(": ", parent->out);
    } else {
        fprintf(parent->out, "%*s%s%s", 2 * parent->depth + 2, "", name, kind == ZARR_NODE_GROUP ? "/\n" : "  ");
    }
    parent->any_child = true;
    describe(&(tree){parent->run, parent->out, path, parent->depth + 1, false});
    free(path);
    return true;
}

/* Within a tree, a node that cannot be opened is shown with the reason. */
static void describe_failure(const tree *at, const char *json_before, const char *json_after) {
    const invocation *run = at->run;
    if (at->depth == 0) check(run, run->error.status);
    if (run->options[OPTION_JSON] == NULL) {
        fprintf(at->out, "(%s)\n", run->error.message);
        return;
    }
    fprintf(at->out, "%s\"error\": ", json_before);
    print_quoted(at->out, run->error.message, strlen(run->error.message), true);
    fputs(json_after, at->out);
}

static void describe_array(const tree *at, const zarr_node *node) {
    invocation *run = at->run;
    const bool json = run->options[OPTION_JSON] != NULL;
    zarr_array *array;
    zarr_array_info info;
    const zarr_status status = zarr_array_open(&array, run->store, at->path, NULL, &run->error);
    if (status != ZARR_OK) {
        describe_failure(at, ", ", "");
    } else if (json) {
        describe_as_json(at->out, array);
    } else if (at->depth == 0) {
        describe_as_text(at->out, array, node);
    } else {
        zarr_array_get_info(array, &info);
        fputs(zarr_dtype_name(info.dtype), at->out);
        print_lengths(at->out, " ", info.shape, info.rank);
        fputc('\n', at->out);
    }
    zarr_array_close(array);
}

static void describe(tree *at) {
    invocation *run = at->run;
    const bool json = run->options[OPTION_JSON] != NULL;
    zarr_node *node;
    if (zarr_node_open(&node, run->store, at->path, NULL, &run->error) != ZARR_OK) {
        describe_failure(at, "{", "}");
        return;
    }
    const bool is_array = zarr_node_kind(node) == ZARR_NODE_ARRAY;
    if (json)
        fprintf(at->out, "{\"kind\": \"%s\", \"format\": %" PRIu32, is_array ? "array" : "group",
                zarr_node_format(node));
    else if (!is_array && at->depth == 0)
        fprintf(at->out, "%s (a group, format %" PRIu32 ")\n", run->path, zarr_node_format(node));
    if (is_array) describe_array(at, node);
    if (json)
        fprintf(at->out, ", \"attributes\": %s, %s", zarr_node_attributes(node),
                is_array ? "\"metadata\": " : "\"children\": {");
    if (json && is_array) fputs(zarr_node_metadata(node), at->out);
    zarr_node_close(node);
    if (!is_array) check(run, zarr_list(run->store, at->path, describe_child, at, NULL, &run->error));
    if (json) fprintf(at->out, "%s}%s", is_array ? "" : "}", at->depth == 0 ? "\n" : "");
}

/* The text is collected first, so that a refusal prints none of it. */
void run_info(invocation *run) {
    static char *text;
    size_t size = 0;
    open_store(run);
    tree root = {run, open_memstream(&text, &size), run->node, 0, false};
    if (root.out == NULL) fail(run, "out of memory");
    describe(&root);
    if (fclose(root.out) != 0) fail(run, "out of memory");
    fwrite(text, 1, size, stdout);
    free(text);
}

void run_attrs(invocation *run) {
    const char *set = run->options[OPTION_SET], *removed = run->options[OPTION_DELETE];
    zarr_node *node;
    if (set != NULL && removed != NULL) fail_usage(run, "--set and --delete exclude each other");
    open_store(run);
    if (set != NULL) {
        check(run, zarr_attr_set_json(run->store, run->node, set, run->set_value, NULL, &run->error));
    } else if (removed != NULL) {
        check(run, zarr_attr_delete(run->store, run->node, removed, NULL, &run->error));
    } else {
        check(run, zarr_node_open(&node, run->store, run->node, NULL, &run->error));
        puts(zarr_node_attributes(node));
        zarr_node_close(node);
    }
}
