/* Makes the calls that it reads from standard input, on one store of int32 arrays.
 *
 * A request is a line, VERB and then NAME=VALUE fields with tabs between, followed by `size` bytes. Lists have commas.
 * The answer is a line of the status, a number, a size and the message, followed by that many bytes. */
#include "zarr_conformance.h"
#include "zarr_s3.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MAX_FIELDS = 32, MAX_LEASES = 32, VARIABLES = 21 };

static char *fields[MAX_FIELDS];
static zarr_store *store;
static zarr_array *array;
static zarr_error error;
static void *given;
static uint64_t result, renewals;
static FILE *payload;
static long allocations, failing_allocation;
static void *pool_memory, *leases[MAX_LEASES];

static const char *text(const char *name) {
    const size_t size = strlen(name);
    for (char **field = fields + 1; *field != NULL; field++)
        if (strncmp(*field, name, size) == 0 && (*field)[size] == '=') return *field + size + 1;
    return NULL;
}

static uint32_t list(const char *name, uint64_t *numbers) {
    uint32_t count = 0;
    char *end;
    for (const char *at = text(name); at != NULL && *at != '\0'; at = end + (*end == ','))
        numbers[count++] = strtoull(at, &end, 10);
    return count;
}

static uint32_t number(const char *name) {
    uint64_t numbers[ZARR_MAX_RANK] = {0};
    list(name, numbers);
    return (uint32_t)numbers[0];
}

static void *allocate_or_fail(void *context, size_t size) {
    (void)context;
    return ++allocations == failing_allocation ? NULL : malloc(size);
}

static void release(void *context, void *memory) {
    (void)context;
    free(memory);
}

static zarr_status close_store(void) {
    zarr_array_close(array);
    const zarr_status status = zarr_store_close(store, &error);
    free(pool_memory);
    pool_memory = NULL;
    array = NULL;
    store = NULL;
    return status;
}

/* The file has the two keys, the token and the expiry, with spaces between. Any other text is the failure to report. */
static zarr_status read_credentials(void *path, zarr_s3_credentials *credentials, zarr_error *failure) {
    static char line[1 << 13];
    char *rest = NULL;
    FILE *file = fopen(path, "r");
    if (file == NULL || fgets(line, sizeof line, file) == NULL) abort();
    fclose(file);
    renewals++;
    if (strchr(line, ' ') == NULL) return zarr_error_set(failure, ZARR_ERR_NOT_FOUND, NULL, line);
    credentials->access_key = strtok_r(line, " ", &rest);
    credentials->secret_key = strtok_r(NULL, " ", &rest);
    credentials->session_token = strtok_r(NULL, " ", &rest);
    credentials->expires = strtoll(rest, NULL, 10);
    return ZARR_OK;
}

static zarr_status count_renewals(void) {
    result = renewals;
    return ZARR_OK;
}

static zarr_status open_store(void) {
    static char credentials_path[1024];
    snprintf(credentials_path, sizeof credentials_path, "%s", text("credentials") != NULL ? text("credentials") : "");
    static const zarr_allocator failing = {.allocate = allocate_or_fail, .release = release};
    const char *headers[MAX_FIELDS] = {NULL}, *url = text("url");
    for (size_t i = 1, count = 0; fields[i] != NULL; i++) /* header=, header2= and so on. */
        if (strncmp(fields[i], "header", strlen("header")) == 0) headers[count++] = strchr(fields[i], '=') + 1;
    close_store();
    const size_t pool_bytes = number("pool_bytes");
    if (pool_bytes > 0) pool_memory = malloc(pool_bytes);
    const zarr_allocator pool = zarr_pool(pool_memory, pool_bytes);
    const zarr_allocator *unpooled = text("failing_allocation") != NULL ? &failing : NULL;
    const zarr_store_options options = {.allocator = pool_memory != NULL ? &pool : unpooled,
                                        .threads = number("threads"),
                                        .lock_timeout_ms = number("lock_timeout_ms"),
                                        .single_writer = number("single_writer"),
                                        .unchanging = number("unchanging"),
                                        .cache_bytes = number("cache_bytes")};
    const zarr_s3_options s3 = {.endpoint = text("endpoint"),
                                .region = text("region"),
                                .access_key = text("access_key"),
                                .secret_key = text("secret_key"),
                                .session_token = text("session_token"),
                                .anonymous = number("anonymous"),
                                .addressing = number("addressing"),
                                .part_bytes = number("part_bytes"),
                                .upload_memory = number("upload_memory"),
                                .get_credentials = *credentials_path != '\0' ? read_credentials : NULL,
                                .credentials_context = credentials_path,
                                .lease_ms = number("lease_ms"),
                                .http = {.ca_file = text("ca_file"),
                                         .headers = headers,
                                         .cloud_endpoint = text("cloud_endpoint"),
                                         .timeout_ms = number("timeout_ms"),
                                         .attempts = number("attempts"),
                                         .forbidden_is_absent = number("forbidden_is_absent")}};
    allocations = 0;
    failing_allocation = number("failing_allocation");
    return *url == 's' ? zarr_store_open_s3(&store, url, &s3, &options, &error)
                       : zarr_store_open_http(&store, url, &s3.http, &options, &error);
}

static zarr_status create(void) {
    static const int32_t fill = -1;
    zarr_array_desc desc = {.dtype = ZARR_INT32,
                            .fill = &fill,
                            .fill_size = sizeof fill,
                            .if_exists = number("if_exists"),
                            .format = number("format"),
                            .codec = number("codec"),
                            .index_first = number("index_first")};
    desc.rank = list("shape", desc.shape);
    list("chunks", desc.chunks);
    list("shards", desc.shards);
    zarr_array_close(array);
    return zarr_array_create(&array, store, text("path"), &desc, &error);
}

static zarr_status open_array(void) {
    zarr_array_close(array);
    const zarr_status status = zarr_array_open(&array, store, text("path"), NULL, &error);
    if (status == ZARR_OK) result = zarr_array_length(array, 0);
    return status;
}

/* Returns the region's size in bytes. */
static size_t take_region(zarr_region *region) {
    size_t size = sizeof(int32_t);
    list("start", region->start);
    list("step", region->step);
    for (uint32_t axis = list("count", region->count); axis-- > 0;) size *= (size_t)region->count[axis];
    return size;
}

static zarr_status read_values(void) {
    zarr_region region = {0};
    const size_t size = take_region(&region);
    void *values = malloc(size + 1);
    const zarr_status status = zarr_read(array, &region, values, size, NULL, &error);
    if (status == ZARR_OK) fwrite(values, 1, size, payload);
    free(values);
    return status;
}

static zarr_status write_values(void) {
    zarr_region region = {0};
    take_region(&region);
    return zarr_write(array, &region, given, number("size"), NULL, &error);
}

static zarr_status append(void) {
    return zarr_append(array, given, number("size"), &result, NULL, &error);
}

static zarr_status resize(void) {
    uint64_t shape[ZARR_MAX_RANK];
    const uint32_t rank = list("shape", shape);
    return zarr_resize(array, shape, rank, NULL, &error);
}

static zarr_status set_attribute(void) {
    return zarr_attr_set_json(store, text("path"), text("name"), text("json"), NULL, &error);
}

static zarr_status create_group(void) {
    return zarr_group_create(store, text("path"), &(zarr_group_desc){.format = number("format")}, &error);
}

static zarr_status delete_node(void) {
    return zarr_delete(store, text("path"), NULL, &error);
}

static zarr_status consolidate(void) {
    return zarr_consolidate(store, text("path"), NULL, &error);
}

static bool print_child(void *context, const char *name, uint32_t kind) {
    (void)context, (void)kind;
    return fprintf(payload, "%s\n", name) > 0;
}

static zarr_status list_children(void) {
    return zarr_list(store, text("path"), print_child, NULL, NULL, &error);
}

static zarr_status count_allocations(void) {
    result = (uint64_t)allocations;
    return ZARR_OK;
}

/* Appends rows of 21 values to the dataset at the root, which it makes if need be. */
static zarr_status commit_rows(void) {
    char names[VARIABLES][16];
    zarr_variable variables[VARIABLES];
    for (size_t i = 0; i < VARIABLES; i++) {
        snprintf(names[i], sizeof names[i], "v%u", (unsigned)i);
        variables[i] = (zarr_variable){.name = names[i], .offset = i * sizeof(int32_t), .dtype = ZARR_INT32};
    }
    const zarr_dataset_desc desc = {.variables = variables,
                                    .variable_count = VARIABLES,
                                    .row_size = sizeof(int32_t[VARIABLES]),
                                    .chunk_rows = 16,
                                    .if_exists = ZARR_OPEN_EXISTING};
    zarr_dataset *dataset = NULL;
    zarr_status status = zarr_dataset_create(&dataset, store, "", &desc, &error);
    if (status == ZARR_OK) status = zarr_dataset_append(dataset, given, number("size"), &result, NULL, &error);
    zarr_dataset_close(dataset);
    return status;
}

/* These go straight to the driver. `index` names one of the leases that the client holds. */
static zarr_status acquire_lease(void) {
    const zarr_locks *locks = &zarr_store_driver(store)->locks;
    return locks->acquire(locks->context, text("path"), ZARR_LOCK_NODE_EXCLUSIVE, number("timeout_ms"),
                          &leases[number("index")], &error);
}

static zarr_status release_lease(void) {
    const zarr_locks *locks = &zarr_store_driver(store)->locks;
    locks->release(locks->context, leases[number("index")]);
    leases[number("index")] = NULL;
    return ZARR_OK;
}

static zarr_status print_key(void *context, const char *name, bool is_prefix) {
    (void)context, (void)is_prefix;
    return fprintf(payload, "%s\n", name) > 0 ? ZARR_OK : ZARR_ERR_IO;
}

static zarr_status list_keys(void) {
    const zarr_driver *driver = zarr_store_driver(store);
    return driver->list(driver->context, "", 0, print_key, NULL, &error);
}

static zarr_status put_key(void) {
    const zarr_driver *driver = zarr_store_driver(store);
    zarr_batch batch = {.lease = text("index") != NULL ? leases[number("index")] : NULL, .staging = number("staging")};
    void *writer;
    zarr_status status = driver->begin(driver->context, &batch, text("key"), &writer, &error);
    if (status != ZARR_OK) return status;
    status = driver->write(driver->context, writer, given, number("size"), &error);
    if (status == ZARR_OK && batch.staging) status = driver->write(driver->context, writer, given, 0, &error);
    if (status == ZARR_OK) return driver->commit(driver->context, writer, NULL, &error);
    driver->abort(driver->context, writer);
    return status;
}

/* Reads the region in a child, and waits for it. The answer's number is the child's exit status. */
static zarr_status read_in_child(void) {
    int outcome = -1;
    const pid_t child = fork();
    if (child == 0) _exit(read_values() != ZARR_OK || close_store() != ZARR_OK);
    waitpid(child, &outcome, 0);
    result = (uint64_t)outcome;
    return ZARR_OK;
}

typedef struct errand {
    void (*task)(void *argument);
    void *argument;
} errand;

static void *run_errand(void *context) {
    const errand *self = context;
    self->task(self->argument);
    return NULL;
}

static void on_another_thread(void *context, void (*task)(void *argument), void *argument) {
    errand self = {task, argument};
    pthread_t thread;
    (void)context;
    if (pthread_create(&thread, NULL, run_errand, &self) != 0 || pthread_join(thread, NULL) != 0) abort();
}

static void note_skipped(void *context, const char *check, uint32_t outcome, const char *detail) {
    (void)context, (void)detail;
    if (outcome == ZARR_CONFORMANCE_SKIPPED) fprintf(payload, "%s\n", check);
}

static zarr_status conform(void) {
    const char *const keys[] = {text("key"), NULL};
    const zarr_conformance_options options = {
        .report = note_skipped, .on_another_thread = on_another_thread, .keys = keys};
    return zarr_conformance_run(store, &options, &error);
}

static zarr_status call(const char *verb) {
    static const struct {
        const char *name;
        zarr_status (*run)(void);
    } verbs[] = {{"open_store", open_store}, {"create", create},           {"open", open_array},
                 {"read", read_values},      {"write", write_values},      {"append", append},
                 {"resize", resize},         {"attribute", set_attribute}, {"group", create_group},
                 {"delete", delete_node},    {"consolidate", consolidate}, {"list", list_children},
                 {"conform", conform},       {"fork", read_in_child},      {"allocations", count_allocations},
                 {"acquire", acquire_lease}, {"release", release_lease},   {"put", put_key},
                 {"commit", commit_rows},    {"keys", list_keys},          {"renewals", count_renewals}};
    for (size_t i = 0; i < sizeof verbs / sizeof *verbs; i++)
        if (strcmp(verb, verbs[i].name) == 0) return verbs[i].run();
    abort();
}

int main(void) {
    static char line[1 << 14];
    while (fgets(line, sizeof line, stdin) != NULL) {
        char *bytes = NULL;
        size_t size = 0;
        memset(fields, 0, sizeof fields);
        for (size_t i = 0; i + 1 < MAX_FIELDS && (fields[i] = strtok(i == 0 ? line : NULL, "\t\n")) != NULL;) i++;
        given = malloc((size_t)number("size") + 1);
        payload = open_memstream(&bytes, &size);
        if (fields[0] == NULL || given == NULL || payload == NULL) abort();
        if (fread(given, 1, number("size"), stdin) != number("size")) abort();
        result = 0;
        const zarr_status status = call(fields[0]);
        fclose(payload);
        printf("%s\t%" PRIu64 "\t%zu\t%s\n", zarr_status_name(status), result, size, status ? error.message : "");
        fwrite(bytes, 1, size, stdout);
        fflush(stdout);
        free(bytes);
        free(given);
    }
    return close_store();
}
