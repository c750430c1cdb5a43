/* Refuses a copy whose sides lie within each other. URLs are compared in the one spelling that opening gives them, and
 * local places by their inodes, which no link, mount or case of letters disguises. */
#include "copy.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MAX_LINKS = 40 };

static bool is_same_file(const struct stat *one, const struct stat *other) {
    return one->st_dev == other->st_dev && one->st_ino == other->st_ino;
}

/* Whether resolving the absolute `path` leads through `place`. Its first `checked` bytes are known not to. */
static bool leads_through(const char *path, size_t checked, const struct stat *place, unsigned links) {
    char part[PATH_MAX], linked[2 * PATH_MAX];
    struct stat status;
    if (links > MAX_LINKS || strlen(path) >= sizeof part) return false;
    for (size_t start = checked, end; path[start] != '\0'; start = end) {
        end = start + 1 + strcspn(path + start + 1, "/");
        snprintf(part, sizeof part, "%.*s", (int)end, path);
        if (lstat(part, &status) != 0) return false;
        if (is_same_file(&status, place)) return true;
        if (!S_ISLNK(status.st_mode)) continue;
        char *content = linked + snprintf(linked, PATH_MAX, "%.*s/", (int)start, path);
        const ssize_t size = readlink(part, content, PATH_MAX - 1);
        if (size < 0) continue;
        content[size] = '\0';
        if (*content == '/' ? leads_through(content, 0, place, links + 1)
                            : leads_through(linked, start, place, links + 1))
            return true;
    }
    return false;
}

static bool lies_in_folder(const char *path, const invocation *outer) {
    struct stat folder;
    return !outer->is_remote && outer->file == NULL && stat(outer->place, &folder) == 0 &&
           leads_through(path, 0, &folder, 0);
}

static bool lies_below(const char *inner, const char *outer) {
    return *outer == '\0' || (strncmp(inner, outer, strlen(outer)) == 0 && strchr("/", inner[strlen(outer)]) != NULL);
}

static bool lies_in(const invocation *inner, const invocation *outer) {
    struct stat one, other;
    if (inner->is_remote || outer->is_remote) return lies_below(inner->place, outer->place);
    if (outer->file == NULL) return lies_in_folder(inner->place, outer) || lies_in_folder(inner->opened, outer);
    return inner->file != NULL && stat(inner->file, &one) == 0 && stat(outer->file, &other) == 0 &&
           is_same_file(&one, &other) && lies_below(inner->node, outer->node);
}

void refuse_overlap(const invocation *from, const invocation *to) {
    if (lies_in(from, to) || lies_in(to, from)) fail(to, "FROM and TO must not lie within each other");
}

static void refuse_file_in_target(const char *file, const char *name, const invocation *to) {
    if (lies_in_folder(file, to)) fail(to, "FROM and TO must not lie within each other, but %s is in TO", name);
}

void refuse_npy_in_target(const npy_source *source, const invocation *to) {
    char resolved[PATH_MAX];
    const char *path = source->run->path;
    if (realpath(strcmp(path, "-") == 0 ? "/dev/stdin" : path, resolved) != NULL)
        refuse_file_in_target(resolved, path, to);
}

/* A link in the source may lead into TO. */
void refuse_key_in_target(const invocation *from, const char *key, const invocation *to) {
    char file[2 * PATH_MAX];
    if (from->is_remote || from->file != NULL) return;
    const char *below = key + strlen(from->node);
    snprintf(file, sizeof file, "%s/%s", from->place, below + (*below == '/'));
    refuse_file_in_target(file, key, to);
}
