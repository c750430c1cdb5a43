/* Splits a path into a store, which is the outermost node around it or a zip archive, and a path within that. */
#include "command.h"
#include "zarr_copy.h"
#include "zarr_codecs.h"
#include "zarr_zip.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

typedef struct archive {
    zarr_store *store;
    char *file;
    size_t existing_size; /* Of the part of its path that was there before. */
} archive;
static archive being_written;

bool ends_with(const char *text, size_t size, const char *suffix) {
    return size > strlen(suffix) && strncasecmp(text + size - strlen(suffix), suffix, strlen(suffix)) == 0;
}

size_t find_zip_name(const char *path) {
    for (size_t end = 0; path[end] != '\0';) {
        end += 1 + strcspn(path + end + 1, "/");
        if (ends_with(path, end, ".zip") || ends_with(path, end, ".ozx")) return end;
    }
    return 0;
}

const char *join_path(const invocation *run, const char *path, const char *name) {
    return format_text(run, "%s%s%s", path, *path != '\0' && *name != '\0' ? "/" : "", name);
}

const char *tidy_path(const invocation *run, const char *path) {
    const char *tidy = "";
    char *rest = format_text(run, "%s", path);
    for (const char *name; (name = strsep(&rest, "/")) != NULL;)
        if (strcmp(name, ".") != 0) tidy = join_path(run, tidy, name);
    return tidy;
}

/* Resolves links and dots in the part of the path that exists, and gives that part's size. `*absent` is the path as it
 * was given, up to the first name that is not there. */
static char *make_absolute(const invocation *run, size_t *existing_size, const char **absent) {
    char *existing = format_text(run, "%s", run->path), resolved[PATH_MAX];
    size_t size = strlen(existing);
    while (realpath(size > 0 ? existing : *run->path == '/' ? "/" : ".", resolved) == NULL) {
        if ((errno != ENOENT && errno != ENOTDIR) || size == 0) fail(run, "%s", strerror(errno));
        const char *slash = strrchr(existing, '/');
        size = slash != NULL ? (size_t)(slash - existing) : 0;
        existing[size] = '\0';
    }
    const char *rest = tidy_path(run, run->path + size);
    if (strstr(format_text(run, "/%s/", rest), "/../") != NULL) fail(run, "\"..\" follows what is no directory");
    size += strspn(run->path + size, "/");
    *absent = format_text(run, "%.*s", (int)(size + strcspn(run->path + size, "/")), run->path);
    *existing_size = strlen(resolved);
    return format_text(run, "%s%s%s", resolved, *rest != '\0' && *existing_size > 1 ? "/" : "", rest);
}

static bool starts_as_zip(const invocation *run, const char *path) {
    char start[2] = "";
    FILE *file = fopen(path, "rb");
    if (file == NULL) fail(run, "%s", strerror(errno));
    const bool found = fread(start, sizeof start, 1, file) == 1 && memcmp(start, "PK", sizeof start) == 0;
    fclose(file);
    return found;
}

/* An archive that exists may have any name, and a folder is never one. */
static size_t find_archive(const invocation *run, const char *path, size_t existing_size) {
    struct stat status;
    const char *existing = format_text(run, "%.*s", (int)existing_size, path);
    const size_t named = find_zip_name(path + existing_size);
    if (stat(existing, &status) != 0 || !S_ISREG(status.st_mode)) return named > 0 ? existing_size + named : 0;
    if (ends_with(existing, existing_size, ".npy")) fail(run, "only copy takes a .npy file for a path");
    if (ends_with(existing, existing_size, ".npz"))
        fail(run, "a .npz file is a zip archive of .npy files; unzip it, and copy each");
    if (find_zip_name(strrchr(existing, '/')) == 0 && !starts_as_zip(run, existing))
        fail(run, "%s is a file, not a directory or a zip archive", strrchr(existing, '/') + 1);
    return existing_size;
}

static bool is_node(const invocation *run, const char *path, int size) {
    static const char *const names[] = {"zarr.json", ".zgroup", ".zarray"};
    for (size_t i = 0; i < sizeof names / sizeof names[0]; i++)
        if (access(format_text(run, "%.*s/%s", size, path, names[i]), F_OK) == 0) return true;
    return false;
}

/* The size of `path`, which is absolute, up to the end of its outermost node, or else all of it. */
static size_t find_outermost_node(const invocation *run, const char *path) {
    size_t size = 0;
    do size += 1 + strcspn(path + size + 1, "/");
    while (path[size] != '\0' && !is_node(run, path, (int)size));
    return size;
}

/* A link within a group is a part of that group, so only links above it are resolved. */
static const char *keep_inner_links(const invocation *run) {
    char folder[PATH_MAX] = "", resolved[PATH_MAX];
    if (*run->path != '/' && getcwd(folder, sizeof folder) == NULL) return run->place;
    const char *typed = format_text(run, "/%s", tidy_path(run, join_path(run, folder, run->path)));
    if (strstr(format_text(run, "%s/", typed), "/../") != NULL || typed[1] == '\0') return run->place;
    const size_t size = find_outermost_node(run, typed);
    if (realpath(format_text(run, "%.*s", (int)size, typed), resolved) == NULL) return run->place;
    return format_text(run, "%s%s", resolved, typed + size);
}

static bool note_other_file(void *found, const char *key) {
    *(bool *)found = strncmp(key, "__MACOSX/", strlen("__MACOSX/")) != 0;
    return !*(bool *)found;
}

/* Whether --overwrite may start the archive afresh, which drops the folder that enclosed its store. Nothing else may be
 * lost by that, so the store's deletion is tried, and then undone. */
static bool is_replaced_whole(invocation *run, const char *file, const zarr_store_options *options) {
    const zarr_zip_options from_top = {.mode = ZARR_ZIP_UPDATE, .root = ""};
    struct stat status;
    zarr_store *store;
    bool holds_more = false;
    if (stat(file, &status) != 0 || status.st_size == 0) return true;
    check(run, zarr_store_open_zip(&store, file, NULL, options, &run->error));
    const char *root = format_text(run, "%s", zarr_zip_root(store));
    zarr_store_close(store, NULL);
    if (*root == '\0') return false;
    check(run, zarr_store_open_zip(&store, file, &from_top, options, &run->error));
    zarr_zip_discard(store);
    const bool was_node = zarr_delete(store, root, &(zarr_options){.keep_foreign = true}, NULL) == ZARR_OK;
    if (was_node) each_key(run, store, "", 0, note_other_file, &holds_more);
    zarr_store_close(store, NULL);
    return was_node && !holds_more;
}

static void open_archive(invocation *run, size_t size, size_t existing_size, const zarr_store_options *options) {
    char *file = format_text(run, "%.*s", (int)size, run->place);
    const bool overwrites = run->changes && run->place[size] == '\0' && run->options[OPTION_OVERWRITE] != NULL;
    const bool replaces = overwrites && find_zip_name(strrchr(file, '/')) > 0 && is_replaced_whole(run, file, options);
    const zarr_zip_options zip = {.mode = !run->changes ? ZARR_ZIP_READ
                                          : replaces    ? ZARR_ZIP_REPLACE
                                                        : ZARR_ZIP_UPDATE};
    check(run, zarr_store_open_zip(&run->store, run->file = file, &zip, options, &run->error));
    if (run->changes) being_written = (archive){run->store, file, existing_size};
}

static const char *open_local(invocation *run, const zarr_store_options *options) {
    size_t existing_size;
    const char *absent, *path = run->opened = run->place = make_absolute(run, &existing_size, &absent);
    if (open_ring_store(run, format_text(run, "%.*s", (int)existing_size, path), options)) return path + existing_size;
    size_t size = find_archive(run, path, existing_size);
    if (!run->creates && path[existing_size] != '\0' && size != existing_size) {
        if (find_zip_name(absent) == strlen(absent)) fail(run, "no array or group here: there is no such zip archive");
        fail(run, "no array or group here: the directory %s does not exist", absent);
    }
    if (size > 0) {
        open_archive(run, size, existing_size, options);
        return path + size;
    }
    if (!run->creates && !is_node(run, path, (int)strlen(path)) &&
        access(join_path(run, path, ZARR_COPY_MARKER), F_OK) == 0)
        fail(run, "no array or group here yet: a copy is unfinished, and the same command resumes it");
    size = find_outermost_node(run, path = run->opened = keep_inner_links(run));
    check(run, zarr_store_open_dir(&run->store, format_text(run, "%.*s", (int)size, path), options, &run->error));
    return path + size;
}

/* The folder that encloses an archive's store may be named in the path, or left out. */
static const char *skip_zip_root(const invocation *run, const char *node) {
    const char *root = zarr_zip_root(run->store);
    const size_t size = root != NULL ? strlen(root) : 0;
    if (size == 0 || strncmp(node, root, size - 1) != 0 || strchr("/", node[size - 1]) == NULL) return node;
    return node + size - (node[size - 1] == '\0');
}

static zarr_store_options store_options(const invocation *run) {
    const bool is_url = strstr(run->path, "://") != NULL; /* A remote store has a default of its own. */
    size_t codec_count;
    const zarr_codec *codecs = zarr_codecs_get(&codec_count);
    /* The other commands keep to small pages, of which only those that are touched take memory. */
    const bool is_bulk = strcmp(run->command, "cat") == 0 || strcmp(run->command, "write") == 0;
    return (zarr_store_options){
        .allocator = is_bulk && !is_url ? &large_pages : NULL,
        .codecs = codecs,
        .codec_count = codec_count,
        .threads = (uint32_t)parse_number(run, OPTION_THREADS, 1, ZARR_MAX_THREADS, is_url ? 0 : ZARR_ALL_CORES),
        .lock_timeout_ms = (uint32_t)parse_number(run, OPTION_LOCK_TIMEOUT, 1, INT32_MAX, 0),
        .no_sync = run->options[OPTION_NO_SYNC] != NULL,
        .single_writer = run->options[OPTION_SINGLE_WRITER] != NULL,
        .warn = strcmp(run->command, "copy") != 0 ? warn_once : NULL, /* A copy names what it leaves out itself. */
        .warn_context = (void *)(uintptr_t)run,
        .use_consolidated = strcmp(run->command, "info") == 0 && strncasecmp(run->path, "http", 4) == 0 && is_url,
    };
}

void open_store(invocation *run) {
    const zarr_store_options options = store_options(run);
    run->is_remote = strstr(run->path, "://") != NULL;
    const char *rest = run->is_remote ? open_remote(run, &options) : open_local(run, &options);
    run->node = skip_zip_root(run, tidy_path(run, rest));
}

void open_tree(invocation *run) {
    const zarr_store_options options = store_options(run);
    open_store(run);
    if (zarr_store_driver(run->store)->list == NULL) reach_listing(run, &options);
}

zarr_status take_array(invocation *run, const char *path) {
    zarr_array_close(run->array);
    const zarr_status status = zarr_array_open(&run->array, run->store, path, NULL, &run->error);
    if (status == ZARR_OK) zarr_array_get_info(run->array, &run->info);
    return status;
}

void open_array(invocation *run) {
    open_store(run);
    check(run, take_array(run, run->node));
}

void close_all(invocation *run) {
    zarr_store *store = run->store, *outer = run->outer;
    zarr_array_close(run->array);
    run->array = NULL;
    run->store = run->outer = NULL;
    if (store == being_written.store) being_written.store = NULL;
    check(run, zarr_store_close(store, &run->error));
    check(run, zarr_store_close(outer, &run->error));
    zarr_ring_close(run->ring);
    run->ring = NULL;
}

void abandon_archive(void) {
    if (being_written.store == NULL) return;
    zarr_zip_discard(being_written.store);
    zarr_store_close(being_written.store, NULL);
    for (char *slash; (slash = strrchr(being_written.file, '/')) > being_written.file + being_written.existing_size;) {
        *slash = '\0';
        if (rmdir(being_written.file) != 0) return;
    }
}
