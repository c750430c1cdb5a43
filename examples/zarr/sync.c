/* zarr sync. */
#include "copy.h"

#include <poll.h>
#include <signal.h>
#include <string.h>
#include <time.h>

enum { LEAST_TRANSFERS = 8, PAUSE_MS = 500, LONGEST_PAUSE_MS = 30000, MOST_TRIES = 3 };

typedef struct syncing {
    invocation *from, *to;
    unsigned failures; /* In a row. */
    clock_t started;   /* The processor time at the start of the pass. */
} syncing;

static volatile sig_atomic_t is_interrupted;

static void interrupt(int signal_number) {
    (void)signal_number;
    is_interrupted = 1;
}

/* The first signal lets the transfers in hand end, so that no upload stays open. A second ends the process. */
static void catch_interruptions(void) {
    const struct sigaction action = {.sa_handler = interrupt, .sa_flags = (int)(SA_RESETHAND | SA_RESTART)};
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
}

static bool show_progress(void *context, uint64_t done, uint64_t total) {
    return report_progress(context, done, total) && !is_interrupted;
}

static bool warn_of_omission(void *context, const char *key, const char *reason) {
    char message[4096];
    snprintf(message, sizeof message, "left out %s%s%s", key, *key != '\0' ? ": " : "", reason);
    warn_once(((const syncing *)context)->from, message);
    return true;
}

static zarr_status check_source(void *context, const char *key, zarr_error *error) {
    const syncing *state = context;
    (void)error;
    refuse_key_in_target(state->from, key, state->to);
    return ZARR_OK;
}

static bool met_a_change(zarr_status status) {
    return status == ZARR_ERR_CONFLICT || status == ZARR_ERR_STALE;
}

static bool may_pass(zarr_status status) {
    return met_a_change(status) || status == ZARR_ERR_IO || status == ZARR_ERR_TIMEOUT ||
           status == ZARR_ERR_OUTCOME_UNKNOWN;
}

/* A large source gets longer pauses, so that watching it takes at most a fifth of a core. */
static int choose_pause(const syncing *state) {
    const double busy_ms = (double)(clock() - state->started) * 1000 / CLOCKS_PER_SEC;
    const double pause = PAUSE_MS * (double)(1U << (state->failures < 8 ? state->failures : 8)) + 4 * busy_ms;
    return pause < LONGEST_PAUSE_MS ? (int)pause : LONGEST_PAUSE_MS;
}

static bool goes_on(void *context, const zarr_sync_result *pass, const zarr_error *error) {
    syncing *state = context;
    state->failures = error->status != ZARR_OK ? state->failures + 1 : 0;
    if (is_interrupted || (error->status != ZARR_OK && !may_pass(error->status))) return false;
    if (state->from->options[OPTION_FOLLOW] == NULL) return met_a_change(error->status) && state->failures < MOST_TRIES;
    if (error->status != ZARR_OK)
        print_warning(pass->source_failed ? state->from : state->to, "%s; trying again", error->message);
    poll(NULL, 0, choose_pause(state));
    state->started = clock();
    return !is_interrupted;
}

static void check_sync(const syncing *state, zarr_status status, const zarr_sync_result *result) {
    invocation *blamed = result->source_failed ? state->from : state->to;
    blamed->error = state->to->error;
    const char *message = blamed->error.message;
    if (status == ZARR_ERR_CANCELLED && state->from->options[OPTION_FOLLOW] != NULL) return;
    if (strstr(message, "is longer than") != NULL) blamed->hint = "; --delete drops those rows";
    if (strstr(message, "agree") != NULL || strstr(message, "share no values") != NULL)
        blamed->hint = "; if it is the same, --adopt overwrites them";
    check(blamed, status);
}

static void open_target(invocation *from, invocation *to) {
    open_store(to);
    if (to->file != NULL && from->options[OPTION_FOLLOW] != NULL)
        fail(to, "a zip archive is written only at the end, so --follow cannot fill it");
}

void run_sync(invocation *run) {
    static invocation target;
    target = *run;
    target.path = run->second_path;
    target.changes = target.creates = true;
    if (strstr(run->path, "://") == NULL && find_ring(run, run->path)) {
        if (run->options[OPTION_DELETE_LOST] != NULL || run->options[OPTION_ADOPT] != NULL)
            fail_usage(run, "--delete and --adopt do not apply to a ring");
        open_target(run, &target);
        sync_ring(run, &target);
        close_all(&target);
        return;
    }
    if (run->options[OPTION_NEW_RING] != NULL) fail_usage(run, "--new-ring needs a ring as FROM");
    open_tree(run);
    if (run->ring != NULL) fail(run, "a ring is synced as a whole; name its file");
    open_target(run, &target);
    refuse_overlap(run, &target);
    syncing state = {run, &target, 0, clock()};
    const zarr_sync_options options = {
        .context = &state,
        .left_out = warn_of_omission,
        .check_source = check_source,
        .progress = show_progress,
        .again = goes_on,
        .source_name = run->place,
        .transfers = count_threads(run, LEAST_TRANSFERS),
        .delete_lost = run->options[OPTION_DELETE_LOST] != NULL,
        .adopt = run->options[OPTION_ADOPT] != NULL,
    };
    zarr_sync_result result;
    catch_interruptions();
    start_progress(run, true);
    check_sync(&state, zarr_sync(run->store, run->node, target.store, target.node, &options, &result, &target.error),
               &result);
    close_all(&target);
}
