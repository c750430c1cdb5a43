/* zarr copy. While it is unfinished, a marker in the target says what is being copied and how far that has come. */
#include "copy.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

enum { PROGRESS_STEPS = 1 << 20 };

void note_checkpoint(const copier *copy, const planned_node *node, uint64_t boxes) {
    static const char *marker;
    char text[64];
    if (marker == NULL) marker = join_path(copy->to, copy->to->node, COPY_MARKER);
    snprintf(text, sizeof text, "%016" PRIx64 " %td %" PRIu64 "\n", copy->fingerprint, node - copy->nodes, boxes);
    put_text(copy->to, copy->to->store, marker, text);
}

void show_copied(const copier *copy, const planned_node *node, uint64_t done, uint64_t total) {
    const double bytes = copy->bytes_done + (done < total ? node->bytes * (double)done / (double)total : node->bytes);
    report_progress(NULL, (uint64_t)(bytes / (copy->bytes + 1) * (PROGRESS_STEPS - 1)), PROGRESS_STEPS);
}

static bool names_npy(const char *path) {
    struct stat status;
    return ends_with(path, strlen(path), ".npy") && strstr(path, "://") == NULL &&
           (stat(path, &status) != 0 || !S_ISDIR(status.st_mode));
}

/* Any file but an archive is taken for one, and so is a pipe. */
static bool open_npy(copier *copy) {
    invocation *run = copy->from;
    struct stat status;
    const bool is_stdin = strcmp(run->path, "-") == 0;
    if (!is_stdin && !names_npy(run->path) && (stat(run->path, &status) != 0 || S_ISDIR(status.st_mode))) return false;
    FILE *file = is_stdin ? stdin : fopen(run->path, "rb");
    if (file == NULL || fstat(fileno(file), &status) != 0) fail(run, "%s", strerror(errno));
    uint8_t *start = resize_or_fail(run, NULL, SPOOL_BYTES, 1);
    const bool is_regular = S_ISREG(status.st_mode);
    if (!is_regular) file = spool(run, file, start, 0, UINT64_MAX);
    const ssize_t size = fstat(fileno(file), &status) == 0 ? pread(fileno(file), start, MAX_NPY_HEADER, 0) : -1;
    if (size < 0) fail(run, "%s", strerror(errno));
    const bool is_npy = is_stdin || !is_regular || names_npy(run->path) || (size > 0 && *start == 0x93);
    if (is_npy) copy->header = parse_npy(run, start, (size_t)size, (uint64_t)status.st_size);
    free(start);
    if (!is_npy) fclose(file);
    copy->npy = is_npy ? file : NULL;
    const int64_t version[] = {status.st_size, status.st_mtim.tv_sec, status.st_mtim.tv_nsec, (int64_t)status.st_ino};
    copy->fingerprint = hash_bytes(1, version, sizeof version);
    return is_npy;
}

static const char *temporary_npy;

static void remove_temporary_npy(void) {
    if (temporary_npy != NULL) unlink(temporary_npy);
}

static void copy_to_npy(invocation *from, const invocation *to) {
    zarr_region region = {0};
    for (option_id option = OPTION_CHUNKS; option <= OPTION_DIMS; option++)
        if (to->options[option] != NULL) fail_usage(to, "a .npy file has no --%s", option_name(option));
    if (names_npy(from->path) || strcmp(from->path, "-") == 0) fail_usage(to, "FROM and TO are both .npy files");
    open_array(from);
    parse_region(from, &region);
    if (access(to->path, F_OK) == 0 && to->options[OPTION_OVERWRITE] == NULL)
        fail(to, "it exists; --overwrite replaces it");
    from->output = format_text(to, "%s.partial", to->path);
    if (freopen(from->output, "ab", stdout) == NULL) fail(to, "%s", strerror(errno));
    if (flock(fileno(stdout), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) fail(to, "another copy is writing it");
    temporary_npy = from->output;
    if (atexit(remove_temporary_npy) != 0 || ftruncate(fileno(stdout), 0) != 0) fail(to, "%s", strerror(errno));
    start_progress(from, true);
    print_npy(from, &region);
    finish_output(from);
    if ((to->options[OPTION_NO_SYNC] == NULL && fsync(fileno(stdout)) != 0) || rename(temporary_npy, to->path) != 0)
        fail(to, "%s", strerror(errno));
    temporary_npy = NULL;
}

static bool lies_in(const char *inner, const char *outer) {
    return strncmp(inner, outer, strlen(outer)) == 0 && strchr("/", inner[strlen(outer)]) != NULL;
}

void refuse_within_target(const copier *copy, const char *file, const char *name) {
    char resolved[PATH_MAX];
    if (realpath(file, resolved) != NULL && lies_in(resolved, copy->to->place))
        fail(copy->to, "FROM and TO must not lie within each other, but %s is in TO", name);
}

static const char *parent_of(const invocation *run, const char *path) {
    const char *slash = strrchr(path, '/');
    return format_text(run, "%.*s", slash != NULL ? (int)(slash - path) : 0, path);
}

/* NULL if there is none. */
static zarr_node *find_node(invocation *run, const char *path) {
    zarr_node *node;
    const zarr_status status = zarr_node_open(&node, run->store, path, NULL, &run->error);
    if (status != ZARR_ERR_NOT_FOUND) check(run, status);
    return node;
}

/* 0 if no group encloses the target. */
static uint32_t enclosing_format(invocation *to) {
    uint32_t format = 0, kind = ZARR_NODE_GROUP;
    for (const char *path = to->node; format == 0 && *path != '\0';) {
        zarr_node *node = find_node(to, path = parent_of(to, path));
        if (node != NULL) format = zarr_node_format(node), kind = zarr_node_kind(node);
        zarr_node_close(node);
    }
    if (kind != ZARR_NODE_GROUP) fail(to, "this lies within an array");
    return format;
}

static bool has_metadata(invocation *to, const char *path) {
    static const char *const names[] = {"zarr.json", ".zarray", ".zgroup"};
    bool found = false;
    for (size_t i = 0; !found && i < sizeof names / sizeof names[0]; i++)
        check(to, has_key(to->store, join_path(to, path, names[i]), &found, &to->error));
    return found;
}

static bool note_any_key(void *found, const char *key) {
    (void)key;
    *(bool *)found = true;
    return false;
}

typedef enum target_state { TARGET_EMPTY, TARGET_RESUMABLE, TARGET_UNFINISHED, TARGET_NODE } target_state;

/* Refuses a target that holds what is not ours to remove. */
static target_state inspect_target(copier *copy) {
    invocation *to = copy->to;
    char text[64], *at;
    const zarr_status status = get_text(to->store, join_path(to, to->node, COPY_MARKER), text, sizeof text, &to->error);
    if (status != ZARR_ERR_NOT_FOUND) check(to, status);
    if (status == ZARR_OK && strtoull(text, &at, 16) == copy->fingerprint && *at == ' ') {
        copy->resumed_node = (size_t)strtoull(at, &at, 10);
        copy->resumed_box = strtoull(at, NULL, 10);
        if (to->options[OPTION_OVERWRITE] == NULL || !has_metadata(to, to->node)) return TARGET_RESUMABLE;
    }
    if (has_metadata(to, to->node)) {
        if (to->options[OPTION_OVERWRITE] == NULL)
            fail(to, "an array or group already exists here; --overwrite replaces it");
        return TARGET_NODE;
    }
    bool holds_keys = false;
    if (status == ZARR_OK) return TARGET_UNFINISHED;
    each_key(to, to->store, to->node, 0, note_any_key, &holds_keys);
    if (holds_keys) fail(to, "this is not empty, and is no array or group");
    return TARGET_EMPTY;
}

typedef struct sweeper {
    invocation *run;
    const char *marker;
    zarr_batch batch;
    bool metadata_only;
} sweeper;

static bool sweep_key(void *context, const char *key) {
    sweeper *sweep = context;
    const zarr_driver *driver = zarr_store_driver(sweep->run->store);
    const bool is_metadata = ends_with(key, strlen(key), "/zarr.json") || ends_with(key, strlen(key), "/.zarray");
    if (strcmp(key, sweep->marker) != 0 && (is_metadata || !sweep->metadata_only))
        check(sweep->run, driver->remove(driver->context, &sweep->batch, key, NULL, &sweep->run->error));
    return true;
}

/* Metadata goes first, so that no array is seen without its chunks. The marker stays, in case this is interrupted. */
static void sweep_target(invocation *to) {
    for (int round = 0; round < 2; round++) {
        sweeper sweep = {to, join_path(to, to->node, COPY_MARKER), start_batch(to), round == 0};
        each_key(to, to->store, to->node, ZARR_LIST_TO_DELETE | ZARR_LIST_TIDY, sweep_key, &sweep);
        check(to, end_batch(to->store, &sweep.batch, ZARR_OK, &to->error));
    }
}

/* What makes it a node comes last. */
static void publish(copier *copy, const planned_node *node) {
    static const char *const names[] = {".zattrs", ".zmetadata", ".zgroup", ".zarray", "zarr.json"};
    invocation *to = copy->to;
    for (size_t i = 0; i < sizeof names / sizeof names[0]; i++) {
        const char *key = join_path(to, node->to, names[i]);
        zarr_batch batch = start_batch(to);
        check(to, end_batch(to->store, &batch, copy_value(copy->draft, key, to->store, key, &batch, &to->error),
                            &to->error));
    }
}

static void copy_arrays(copier *copy) {
    for (const planned_node *node = copy->nodes; node < copy->nodes + copy->count; node++) {
        if (node->kind != ZARR_NODE_ARRAY) continue;
        if (!copy->resumes || !has_metadata(copy->to, node->to)) {
            if (copy->npy == NULL) check(copy->from, take_array(copy->from, node->from));
            if (node->moves_chunks) move_chunks(copy, node, NULL, NULL);
            else copy_values(copy, node);
            publish(copy, node);
        }
        copy->bytes_done += node->bytes;
    }
}

static void refresh_groups_above(invocation *to) {
    for (const char *path = to->node; *path != '\0';) {
        zarr_node *group = find_node(to, path = parent_of(to, path));
        const bool is_consolidated = group != NULL && has_consolidated(to, path, group);
        zarr_node_close(group);
        if (is_consolidated) check(to, zarr_consolidate(to->store, path, NULL, &to->error));
    }
}

/* The node's lock keeps others from making it meanwhile. A lease is held only while the marker is set, or else a killed
 * copy would keep the next one waiting. */
static void fill_target(copier *copy) {
    invocation *to = copy->to;
    const zarr_driver *driver = zarr_store_driver(to->store);
    const zarr_locks *locks = to->options[OPTION_SINGLE_WRITER] == NULL ? &driver->locks : NULL;
    const bool is_lease = (driver->promises & ZARR_STORE_LEASES) != 0;
    void *held = NULL;
    if (inspect_target(copy) == TARGET_NODE) check(to, zarr_delete(to->store, to->node, NULL, &to->error));
    if (*to->node != '\0')
        check(to, zarr_group_create(to->store, parent_of(to, to->node),
                                    &(zarr_group_desc){.if_exists = ZARR_OPEN_EXISTING, .format = copy->nodes->format},
                                    &to->error));
    if (locks != NULL)
        check(to, locks->acquire(locks->context, to->node, ZARR_LOCK_NODE_EXCLUSIVE, start_batch(to).lock_timeout_ms,
                                 &held, &to->error));
    const target_state state = inspect_target(copy);
    if (state == TARGET_NODE) fail(to, "someone else has just made an array or group here");
    if (state == TARGET_UNFINISHED) sweep_target(to);
    copy->resumes = state == TARGET_RESUMABLE;
    if (!copy->resumes) note_checkpoint(copy, copy->nodes, 0);
    if (locks != NULL && is_lease) locks->release(locks->context, held);
    copy_arrays(copy);
    for (size_t i = copy->count; i-- > 0;)
        if (copy->nodes[i].kind == ZARR_NODE_GROUP) publish(copy, &copy->nodes[i]);
    if (locks != NULL && !is_lease) locks->release(locks->context, held);
    refresh_groups_above(to);
    put_text(to, to->store, join_path(to, to->node, COPY_MARKER), NULL);
}

void run_copy(invocation *run) {
    static invocation target;
    static copier copy;
    target = *run;
    target.path = run->second_path;
    target.changes = target.creates = true;
    copy = (copier){.from = run, .to = &target};
    parse_codec(run, &(zarr_array_desc){0});
    if (strcmp(target.path, "-") == 0) fail_usage(run, "TO cannot be standard output; use cat --npy");
    if (names_npy(target.path)) {
        copy_to_npy(run, &target);
        return;
    }
    if (!open_npy(&copy)) open_tree(run);
    open_store(&target);
    if (copy.npy != NULL) refuse_within_target(&copy, copy.npy == stdin ? "/dev/stdin" : run->path, run->path);
    else if (lies_in(target.place, run->place) || lies_in(run->place, target.place))
        fail(&target, "FROM and TO must not lie within each other");
    plan_copy(&copy, enclosing_format(&target));
    start_progress(run, true);
    show_copied(&copy, copy.nodes, 0, 1);
    fill_target(&copy);
    close_all(&target);
    report_progress(NULL, 1, 1);
    zarr_store_close(copy.draft, NULL);
}
