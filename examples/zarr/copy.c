/* zarr copy. */
#include "copy.h"

#include <string.h>

/* Syncing and requests mostly wait, so threads pay even where cores are few. */
enum { LEAST_TRANSFERS = 8 };
/* The first is for the code, its libraries, stacks, and what malloc holds back. */
enum { PROGRAM_BYTES = 20 << 20, LEAST_MEMORY = 32 << 20 };

typedef struct sides {
    invocation *from, *to;
} sides;

static zarr_status choose_layout(void *context, const char *path, const zarr_array_info *array,
                                 zarr_copy_layout *layout, zarr_error *error) {
    (void)path;
    (void)error;
    parse_layout(((const sides *)context)->from, array, layout);
    return ZARR_OK;
}

/* Returns what is left of --memory for the library's buffers. */
static uint64_t parse_memory(const invocation *run) {
    if (run->options[OPTION_MEMORY] == NULL) return 0;
    const uint64_t memory = parse_size(run, OPTION_MEMORY, 0, UINT64_C(1) << 50, 0);
    if (memory < LEAST_MEMORY) fail(run, "a copy needs --memory %dM or more", LEAST_MEMORY >> 20);
    return memory - PROGRAM_BYTES;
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
    if (status == ZARR_ERR_LIMIT && result->least_memory > parse_memory(both->from))
        fail(both->from, "this copy needs --memory %lluM or more, or else smaller chunks or shards, or fewer --threads",
             (unsigned long long)((result->least_memory + PROGRAM_BYTES - 1) >> 20) + 1);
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
    if (desc.format == 2 && run->options[OPTION_CHECKSUM] != NULL) fail_usage(run, "--checksum needs format 3");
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
        .memory = parse_memory(run),
    };
    zarr_copy_result result;
    zarr_status status;
    npy_source npy;
    const bool is_npy = open_npy(run, &npy);
    if (!is_npy) open_tree(run);
    if (!is_npy) check_dimension_names(run);
    open_store(&target);
    const zarr_copy_temporary temporary = open_intermediate(&target);
    options.temporary = &temporary;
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
