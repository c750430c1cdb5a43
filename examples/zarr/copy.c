/* zarr copy. */
#include "copy.h"

#include <string.h>

/* Syncing and requests mostly wait, so threads pay even where cores are few. */
enum { LEAST_TRANSFERS = 8 };

typedef struct sides {
    invocation *from, *to;
} sides;

static bool asks_for_layout(const invocation *run) {
    static const option_id options[] = {OPTION_CHUNKS, OPTION_SHARDS,  OPTION_CODEC,
                                        OPTION_LEVEL,  OPTION_SHUFFLE, OPTION_DIMS};
    for (size_t i = 0; i < sizeof options / sizeof options[0]; i++)
        if (run->options[options[i]] != NULL) return true;
    return false;
}

static zarr_status choose_layout(void *context, const char *path, const zarr_array_info *array,
                                 zarr_copy_layout *layout, zarr_error *error) {
    invocation named = *((const sides *)context)->from; /* So that a refusal names the array within a tree. */
    zarr_array_desc desc = {
        .rank = array->rank, .codec = layout->codec, .level = layout->level, .shuffle = layout->shuffle};
    (void)error;
    if (strcmp(path, named.node) != 0) named.path = path;
    memcpy(desc.chunks, layout->chunks, sizeof desc.chunks);
    memcpy(desc.shards, layout->shards, sizeof desc.shards);
    memcpy(desc.dims, layout->dims, sizeof desc.dims);
    parse_codec(&named, &desc);
    parse_axes(&named, &desc);
    memcpy(layout->chunks, desc.chunks, sizeof desc.chunks);
    memcpy(layout->shards, desc.shards, sizeof desc.shards);
    memcpy(layout->dims, desc.dims, sizeof desc.dims);
    layout->codec = desc.codec;
    layout->level = desc.level;
    layout->shuffle = desc.shuffle;
    layout->exact_shards = named.options[OPTION_SHARDS] != NULL;
    layout->exact_codec = named.options[OPTION_CODEC] != NULL;
    return ZARR_OK;
}

static bool warn_of_omission(void *context, const char *key, const char *reason) {
    print_warning(((const sides *)context)->from, "left out %s%s%s", key, *key != '\0' ? ": " : "", reason);
    return true;
}

static zarr_status check_source(void *context, const char *key, zarr_error *error) {
    const sides *both = context;
    (void)error;
    refuse_key_in_target(both->from, key, both->to);
    return ZARR_OK;
}

/* The library notices changes in a directory, but not in an archive. */
static const char *name_source(const invocation *from) {
    struct stat archive;
    if (from->ring != NULL) return name_ring_state(from);
    if (from->file == NULL || stat(from->file, &archive) != 0) return from->place;
    return format_text(from, "%s %s", from->place, file_version(from, &archive));
}

static void check_copy(const sides *both, zarr_status status, const zarr_copy_result *result) {
    invocation *blamed = result->source_failed ? both->from : both->to;
    blamed->error = both->to->error;
    if (status == ZARR_ERR_EXISTS && strstr(blamed->error.message, "already exists") != NULL)
        blamed->hint = "; --overwrite replaces it";
    check(blamed, status);
}

void run_copy(invocation *run) {
    static invocation target;
    target = *run;
    target.path = run->second_path;
    target.changes = target.creates = true;
    zarr_array_desc desc = {0};
    parse_codec(run, &desc);
    if (strcmp(target.path, "-") == 0) fail_usage(run, "TO cannot be standard output; use cat --npy");
    if (names_npy(target.path)) {
        copy_to_npy(run, &target);
        return;
    }
    sides both = {run, &target};
    zarr_copy_options options = {
        .if_exists = run->options[OPTION_OVERWRITE] != NULL ? ZARR_OVERWRITE : ZARR_FAIL_IF_EXISTS,
        .format = desc.format,
        .context = &both,
        .choose_layout = asks_for_layout(run) ? choose_layout : NULL,
        .left_out = warn_of_omission,
        .check_source = check_source,
        .progress = report_progress,
        .threads = count_threads(run, 1),
        .transfers = count_threads(run, LEAST_TRANSFERS),
    };
    zarr_copy_result result;
    zarr_status status;
    npy_source npy;
    const bool is_npy = open_npy(run, &npy);
    if (!is_npy) open_tree(run);
    open_store(&target);
    start_progress(run, true);
    if (is_npy) {
        refuse_npy_in_target(&npy, &target);
        const zarr_copy_reader reader = read_npy(&npy, &desc);
        options.source_name = npy.version;
        status = zarr_copy_from_reader(&reader, target.store, target.node, &options, &result, &target.error);
    } else {
        refuse_overlap(run, &target);
        options.source_name = name_source(run);
        status = zarr_copy(run->store, run->node, target.store, target.node, &options, &result, &target.error);
    }
    check_copy(&both, status, &result);
    close_all(&target);
}
