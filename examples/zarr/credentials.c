/* S3 credentials from another program, by AWS's credential_process protocol; and the settings of an AWS profile. */
#include "command.h"

#ifdef WITH_CURL
#include "credentials.h"
#include "zarr_cf.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

extern char **environ; /* NOLINT(readability-redundant-declaration): not every system declares it. */

enum { MAX_OUTPUT = 1 << 15, MAX_ARGUMENTS = 6 };

typedef struct program {
    const char *name; /* For messages. The user's own command line may hold secrets. */
    const char *arguments[MAX_ARGUMENTS];
} program;

typedef struct keys {
    char access[256], secret[256], token[MAX_OUTPUT];
    int64_t expires;
    uint64_t number; /* Counts the program's answers. 0: none yet. */
} keys;

/* A command opens several stores, which share each answer. */
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static program source;
static keys latest;

static bool is_set(const char *variable) {
    const char *value = getenv(variable);
    return value != NULL && *value != '\0';
}

/* The child gets no standard input, since ours may hold the data to store. Returns an errno value. */
static int start(const program *wanted, int output, pid_t *child) {
    posix_spawn_file_actions_t actions;
    int failure = posix_spawn_file_actions_init(&actions);
    if (failure != 0) return failure;
    failure = posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
    if (failure == 0) failure = posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    if (failure == 0)
        failure =
            posix_spawnp(child, *wanted->arguments, &actions, NULL, (char **)(uintptr_t)wanted->arguments, environ);
    posix_spawn_file_actions_destroy(&actions);
    return failure;
}

static zarr_status refuse(const program *wanted, const char *cause, zarr_error *error) {
    zarr_error_set(error, ZARR_ERR_PERMISSION, wanted->name, cause);
    return ZARR_ERR_PERMISSION;
}

/* Runs the program to its end, and gives what it printed. */
static zarr_status capture(const program *wanted, char output[MAX_OUTPUT], zarr_error *error) {
    int ends[2], outcome = -1;
    pid_t child = 0;
    if (pipe(ends) != 0) return refuse(wanted, strerror(errno), error);
    for (int i = 0; i < 2; i++) fcntl(ends[i], F_SETFD, FD_CLOEXEC);
    const int failure = start(wanted, ends[1], &child);
    close(ends[1]);
    size_t size = 0;
    for (ssize_t got = 1; failure == 0 && size < MAX_OUTPUT && (got > 0 || (got < 0 && errno == EINTR));) {
        got = read(ends[0], output + size, MAX_OUTPUT - size);
        if (got > 0) size += (size_t)got;
    }
    close(ends[0]);
    if (failure != 0) return refuse(wanted, failure == ENOENT ? "it is not installed" : strerror(failure), error);
    while (waitpid(child, &outcome, 0) < 0 && errno == EINTR) continue;
    if (size == MAX_OUTPUT) return refuse(wanted, "it printed 32 KiB or more", error);
    output[size] = '\0';
    return outcome == 0 ? ZARR_OK : refuse(wanted, "it failed", error);
}

static bool is_given(const char *value) {
    return zarr_json_type(value) > ZARR_JSON_NULL;
}

static bool get_key(const char *object, const char *name, char *out, size_t capacity) {
    return zarr_json_get_string(zarr_json_member(object, name), out, capacity, NULL) && *out != '\0';
}

/* Returns what is wrong with the output, or NULL. It quotes none of it. */
static const char *parse_keys(const char *output, keys *found) {
    const char *root = NULL;
    int64_t version = 0;
    char moment[64];
    zarr_cf_time expiry = {0};
    if (zarr_json_check(output, strlen(output), 0, &root, NULL) != ZARR_OK) return "its output is no JSON";
    if (!zarr_json_get_int(zarr_json_member(root, "Version"), &version) || version != 1)
        return "its output lacks \"Version\": 1";
    if (!get_key(root, "AccessKeyId", found->access, sizeof found->access) ||
        !get_key(root, "SecretAccessKey", found->secret, sizeof found->secret))
        return "its output lacks a valid AccessKeyId or SecretAccessKey";
    const char *token = zarr_json_member(root, "SessionToken");
    if (is_given(token) && !zarr_json_get_string(token, found->token, sizeof found->token, NULL))
        return "its SessionToken is no string";
    if (is_given(zarr_json_member(root, "Expiration")) &&
        (!get_key(root, "Expiration", moment, sizeof moment) ||
         zarr_cf_parse_time(moment, ZARR_CF_PROLEPTIC, &expiry, NULL, NULL) != ZARR_OK))
        return "its Expiration is no ISO 8601 time";
    found->expires = expiry.seconds;
    return NULL;
}

/* Under the mutex. */
static zarr_status fetch_keys(zarr_error *error) {
    static char output[MAX_OUTPUT];
    static keys found;
    const zarr_status status = capture(&source, output, error);
    if (status != ZARR_OK) return status;
    memset(&found, 0, sizeof found);
    const char *fault = parse_keys(output, &found);
    if (fault != NULL) return refuse(&source, fault, error);
    found.number = latest.number + 1;
    latest = found;
    return ZARR_OK;
}

/* The context is the store's own copy of the keys. If those are the latest, it is asking for newer ones. */
static zarr_status give_credentials(void *context, zarr_s3_credentials *credentials, zarr_error *error) {
    keys *own = context;
    pthread_mutex_lock(&mutex);
    const bool expired = latest.expires != 0 && latest.expires <= time(NULL);
    const zarr_status status = own->number == latest.number || expired ? fetch_keys(error) : ZARR_OK;
    *own = latest;
    pthread_mutex_unlock(&mutex);
    *credentials = (zarr_s3_credentials){own->access, own->secret, own->token, own->expires};
    return status;
}

/* NULL if the profile lacks it. */
static const char *profile_setting(const invocation *run, const char *name) {
    static char output[MAX_OUTPUT];
    const program getter = {"aws", {"aws", "configure", "get", name}};
    if (capture(&getter, output, NULL) != ZARR_OK) return NULL;
    return format_text(run, "%.*s", (int)strcspn(output, "\r\n"), output);
}

/* The profile's name reaches the AWS command in the environment alone, so no shell or parser of options sees it. */
void choose_credentials(invocation *run, zarr_s3_options *s3) {
    static const char *region, *endpoint;
    const bool has_process = is_set("ZARR_CREDENTIAL_PROCESS");
    const bool has_keys = is_set("AWS_ACCESS_KEY_ID") || is_set("AWS_SECRET_ACCESS_KEY");
    if (s3->anonymous || (!has_process && (has_keys || !is_set("AWS_PROFILE")))) return;
    if (source.name == NULL) {
        const program own = {"ZARR_CREDENTIAL_PROCESS", {"/bin/sh", "-c", getenv("ZARR_CREDENTIAL_PROCESS")}};
        const program aws = {"aws", {"aws", "configure", "export-credentials", "--format", "process"}};
        source = has_process ? own : aws;
        if (fetch_keys(&run->error) != ZARR_OK)
            fail(run, "no credentials%s: %s; --anonymous does without", has_process ? "" : " for AWS_PROFILE",
                 run->error.message);
        if (!has_process && !is_set("AWS_REGION") && !is_set("AWS_DEFAULT_REGION"))
            region = profile_setting(run, "region");
        if (!has_process && !is_set("AWS_ENDPOINT_URL") && !is_set("AWS_ENDPOINT_URL_S3"))
            endpoint = profile_setting(run, "endpoint_url");
    }
    s3->region = region;
    s3->endpoint = endpoint;
    s3->get_credentials = give_credentials;
    s3->credentials_context = allocate_zeroed(run, 1, sizeof(keys));
}

#endif
