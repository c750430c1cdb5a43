#include "worker.h"
#ifdef ON_S3
#include "zarr_s3.h"
#endif

#ifdef _WIN32
#include <fcntl.h>
#include <io.h>
#include <windows.h>
#else
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>
#endif

const char *directory;
zarr_error error;
static char **settings;

void expect(bool holds, const char *what) {
    if (holds) return;
    fprintf(stderr, "%s\n", what);
    exit(EXIT_FAILURE);
}

void must(zarr_status status) {
    if (status != ZARR_OK) fprintf(stderr, "%s: ", zarr_status_name(status));
    expect(status == ZARR_OK, error.message);
}

void *allocate(size_t size) {
    void *memory = malloc(size);
    expect(memory != NULL, "out of memory");
    return memory;
}

const char *text_setting(const char *name) {
    const size_t size = strlen(name);
    for (char **each = settings; *each != NULL; each++)
        if (strncmp(*each, name, size) == 0 && (*each)[size] == '=') return *each + size + 1;
    return NULL;
}

int setting(const char *name) {
    const char *text = text_setting(name);
    return text != NULL ? (int)strtol(text, NULL, 10) : 0;
}

void pause_at(const char *word) {
    char line[8];
    puts(word);
    fflush(stdout);
    expect(fgets(line, sizeof line, stdin) != NULL, "the test has gone");
}

static void empty_file(const char *key) {
    char path[1024];
    snprintf(path, sizeof path, "%s/%s", directory, key);
    FILE *file = fopen(path, "wb");
    expect(file != NULL && fclose(file) == 0, "cannot write in place");
}

/* A change is held after the old value was read. An unlocked store has not opened its temporary by then. */
static zarr_status misbehave(void *context, store_call call, const char *key) {
    static bool was_held, wanted_key_is_open;
    const char *hold = text_setting("hold"), *hold_read = text_setting("hold_read");
    (void)context;
    if (call == CALL_WRITE && setting("in_place")) empty_file(key);
    if (call == CALL_OPEN) wanted_key_is_open = hold_read != NULL && strstr(key, hold_read) != NULL;
    const bool changing = call == (setting("unlocked") ? CALL_BEGIN : CALL_WRITE) && hold != NULL && strstr(key, hold);
    if (!was_held && (changing || (call == CALL_READ && wanted_key_is_open))) {
        was_held = true;
        pause_at("held");
    }
    return ZARR_OK;
}

zarr_store *open_store(zarr_store_options options) {
    static spy watcher = {.before = misbehave};
    zarr_store *store;
    options.no_sync = setting("no_sync") != 0;
    options.single_writer = setting("unlocked") != 0;
#ifdef ON_S3
    must(zarr_store_open_s3(
        &store, directory,
        &(zarr_s3_options){.lease_ms = (uint32_t)setting("lease_ms"), .http.attempts = (uint32_t)setting("attempts")},
        &options, &error));
#else
    must(zarr_store_open_dir(&store, directory, &options, &error));
#endif
    if (text_setting("hold") != NULL || text_setting("hold_read") != NULL)
        must(spy_open(&store, &watcher, store, &options, &error));
    return store;
}

zarr_array *open_array(zarr_store *store, const char *path) {
    zarr_array *array;
    must(zarr_array_open(&array, store, path, NULL, &error));
    return array;
}

void run_workers(int count, void (*job)(void *context, int index), void *context) {
    if (count == 0) job(context, setting("index"));
#ifndef _WIN32
    bool all_succeeded = true;
    fflush(stdout);
    for (int index = 0; index < count; index++) {
        const pid_t child = fork();
        expect(child >= 0, "cannot fork");
        if (child > 0) continue;
        job(context, index);
        exit(EXIT_SUCCESS);
    }
    for (int status; wait(&status) > 0;) {
        if (WIFSIGNALED(status)) fprintf(stderr, "a worker ended with: %s\n", strsignal(WTERMSIG(status)));
        all_succeeded = all_succeeded && status == 0;
    }
    expect(all_succeeded, "a worker failed");
    struct rusage usage;
    if (setting("peak") && getrusage(RUSAGE_CHILDREN, &usage) == 0) printf("%ld\n", usage.ru_maxrss);
#endif
}

static int run(int argc, char **argv) {
    static const struct {
        const char *name;
        void (*play)(void);
    } roles[] = {
        {"append", append_batches},      {"append-to-many", append_to_many}, {"write-chunks", write_chunks},
        {"hand-over", hand_over_shards}, {"receive", receive_shards},        {"print", print_array},
        {"live-writer", live_writer},    {"live-reader", live_reader},       {"commit", commit_batches},
#ifndef _WIN32
        {"write-planes", write_planes},  {"read-ranges", read_ranges},
#endif
    };
    for (size_t i = 0; argc > 2 && i < sizeof roles / sizeof *roles; i++) {
        if (strcmp(argv[1], roles[i].name) != 0) continue;
        directory = argv[2];
        settings = argv + 3;
        roles[i].play();
        return EXIT_SUCCESS;
    }
    fputs("usage: worker ROLE DIRECTORY [NAME=VALUE]...\n", stderr);
    return EXIT_FAILURE;
}

#ifdef _WIN32
int wmain(int argc, wchar_t **wide) {
    static char texts[16][2048], *argv[17];
    for (int i = 0; i < argc && i < 16; i++)
        WideCharToMultiByte(CP_UTF8, 0, wide[i], -1, argv[i] = texts[i], sizeof *texts, NULL, NULL);
    _setmode(_fileno(stdin), _O_BINARY);
    _setmode(_fileno(stdout), _O_BINARY);
    return run(argc, argv);
}
#else
int main(int argc, char **argv) {
    return run(argc, argv);
}
#endif
