/* The paths of nodes and the keys of chunks. */
#include "leftovers.h"
#include "trailer.h"

ZARRI_PRIVATE bool zarri_is_metadata_name(const char *name, size_t size) {
    const char *reserved = ZARRI_V3_NAME "\0" ZARRI_V2_ARRAY_NAME "\0" ZARRI_V2_GROUP_NAME "\0" ZARRI_V2_ATTRIBUTES_NAME
                                         "\0.zmetadata\0" ZARRI_INTENT_NAME "\0";
    for (; *reserved != '\0'; reserved += strlen(reserved) + 1)
        if (zarri_after(name, reserved) == name + size) return true;
    return ZARRI_MORE_CHECKS && zarri_after(name, ".zsync") == name + size; /* A sync's manifest goes with its node. */
}

ZARRI_PRIVATE bool zarri_is_scratch_name(const char *name, size_t size) {
    return zarri_after(name, "._") != NULL || (size > 8 && zarri_after(name + size - 8, ".partial") != NULL);
}

static bool zarri_is_reserved_name(const char *name, size_t size) {
    if (ZARRI_MORE_CHECKS && zarri_after(name, ZARRI_MARKER_NAME) == name + size) return true;
    return zarri_is_metadata_name(name, size) || (size >= 7 && zarri_after(name + size - 7, ".__lock") != NULL);
}

/* zarr-python takes a backslash for a slash, and xarray then refuses the whole group. */
static bool zarri_is_unwise_name(const char *name, size_t size, size_t dots) {
    if (ZARRI_MORE_CHECKS && (zarri_is_scratch_name(name, size) || memchr(name, '\\', size) != NULL)) return true;
    return dots == size || zarri_after(name, "__") != NULL || !zarri_is_utf8(name, size);
}

static zarr_status zarri_refuse_name(zarri_call *call, const char *name, size_t size) {
    return ZARRI_FAIL(call, ZARR_ERR_ARGUMENT, "a node cannot be named \"%.*s\"", (int)ZARRI_MIN(size, 64), name);
}

ZARRI_PRIVATE zarr_status zarri_check_new_name(zarri_call *call, const char *path) {
    const char *name = zarri_last_name(path);
    const size_t size = strlen(name);
    call->blamed = path;
    return size > 0 && zarri_is_unwise_name(name, size, strspn(name, ".")) ? zarri_refuse_name(call, name, size)
                                                                           : ZARR_OK;
}

ZARRI_PRIVATE bool zarri_go_up(char *path) {
    const size_t last = (size_t)(zarri_last_name(path) - path);
    if (*path == '\0') return false;
    path[last > 0 ? last - 1 : 0] = '\0';
    return true;
}

ZARRI_PRIVATE size_t zarri_path_depth(const char *path) {
    size_t depth = *path != '\0';
    for (; *path != '\0'; path++) depth += *path == '/';
    return depth;
}

ZARRI_PRIVATE zarr_status zarri_check_group_depth(zarri_call *call, size_t depth) {
    const uint32_t asked = ZARRI_MORE_OPTIONS ? call->store->options.max_group_depth : 0;
    const size_t limit = asked != 0 ? asked : ZARR_DEFAULT_MAX_GROUP_DEPTH;
    if (depth <= limit) return ZARR_OK;
    return ZARRI_FAIL(call, ZARR_ERR_LIMIT, "groups nest deeper than max_group_depth, %zu", limit);
}

ZARRI_PRIVATE zarr_status zarri_clean_path(zarri_call *call, const char *path, bool creating, char **clean) {
    *clean = NULL;
    call->blamed = path = path != NULL ? path : "";
    if (call->store == NULL) return ZARRI_FAIL(call, ZARR_ERR_ARGUMENT, "%s is NULL", "the store");
    const size_t capacity = strlen(path) + 1;
    *clean = (char *)zarri_allocate(call, capacity);
    if (*clean == NULL) return ZARR_ERR_MEMORY;
    zarri_text text = zarri_text_over(*clean, capacity);
    for (size_t size = 0; *path != '\0'; path += size + (path[size] == '/')) {
        size_t dots = 0;
        for (size = 0; path[size] != '\0' && path[size] != '/'; size++) dots += path[size] == '.';
        if (size == 0) continue;
        const bool is_taken = creating && zarri_is_reserved_name(path, size);
        const bool is_unwise = !ZARRI_MORE_CHECKS && creating && zarri_is_unwise_name(path, size, dots);
        if ((dots == size && size <= 2) || is_taken || is_unwise) return zarri_refuse_name(call, path, size);
        if (text.size > 0) zarri_text_add(&text, "/", 1);
        zarri_text_add(&text, path, size);
    }
    call->blamed = *clean;
    return ZARRI_MORE_OPTIONS && creating ? zarri_check_group_depth(call, zarri_path_depth(*clean)) : ZARR_OK;
}

ZARRI_PRIVATE size_t zarri_key_capacity(const zarri_meta *meta, const char *path) {
    return strlen(path) + sizeof "/c" + meta->rank * sizeof "9223372036854775807";
}

ZARRI_PRIVATE void zarri_chunk_key(zarri_text *key, const zarri_meta *meta, const char *path, const uint64_t *cell) {
    zarri_text_add_path(key, path, meta->prefixed_keys ? "c" : meta->rank == 0 ? "0" : "");
    for (uint32_t axis = 0; axis < meta->rank; axis++) {
        if (axis > 0 || meta->prefixed_keys) zarri_text_add(key, &meta->separator, 1);
        zarri_text_add_number(key, cell[axis]);
    }
}

/* Moves past a chunk's index, which has no leading zero. */
static const char *zarri_skip_index(const char *at) {
    if (*at < '0' || *at > '9') return NULL;
    if (*at == '0') return at + 1;
    while (*at >= '0' && *at <= '9') at++;
    return at;
}

ZARRI_PRIVATE bool zarri_is_chunk_key(const char *name, bool prefixed, char separator, uint32_t parts) {
    uint32_t found = 1;
    name = prefixed ? zarri_after(name, "c") : zarri_skip_index(name);
    for (; name != NULL && *name == separator; found++) name = zarri_skip_index(name + 1);
    return name != NULL && *name == '\0' && (parts == 0 || found == parts);
}

ZARRI_PRIVATE bool zarri_parse_chunk_key(const zarri_meta *meta, const char *name, uint64_t *cell) {
    if (meta->prefixed_keys && *name++ != 'c') return false;
    for (uint32_t axis = 0; axis < meta->rank; axis++) {
        if ((axis > 0 || meta->prefixed_keys) && *name++ != meta->separator) return false;
        const char *end = zarri_skip_index(name);
        if (end == NULL) return false;
        for (cell[axis] = 0; name < end; name++)
            cell[axis] = zarri_add(zarri_multiply(cell[axis], 10), (uint64_t)(*name - '0'));
    }
    return *name == '\0';
}
