/* Finds a group's children without a listing, from the paths that OME-Zarr's attributes name. */
#include "../public/json.h"
#include "api.h"
#if ZARRI_REMOTE

typedef struct zarri_named_children {
    zarri_call *call;
    const char *group;
    const char *below; /* The path to the group from the one whose attributes are being read. */
    zarri_child **children;
} zarri_named_children;

/* The rest of `path` below the folder `below`, or NULL. */
static const char *zarri_path_below(const char *path, const char *below) {
    const char *rest = zarri_after(path, below);
    return *below == '\0' ? path : rest != NULL && *rest == '/' ? rest + 1 : NULL;
}

/* Adds the child that the path in the string `value` leads through, if any. */
static zarr_status zarri_add_named_child(const zarri_named_children *named, const char *value) {
    if (!zarri_json_opens(value, '"')) return ZARR_OK;
    const size_t room = zarr_json_size(value), start = strlen(named->group) + (*named->group != '\0');
    zarri_child *child = (zarri_child *)zarri_allocate_zeroed(named->call, sizeof *child + start + room, false);
    if (child == NULL) return ZARR_ERR_MEMORY;
    char *path = (char *)(child + 1), *name = path + start;
    const char *rest = zarr_json_get_string(value, name, room, NULL) ? zarri_path_below(name, named->below) : NULL;
    const size_t size = rest != NULL ? strcspn(rest, "/") : 0;
    if (size == 0 || (size <= 2 && strspn(rest, ".") >= size)) {
        zarri_release(named->call->allocator, child);
        return ZARR_OK;
    }
    memmove(name, rest, size);
    name[size] = '\0';
    memcpy(path, named->group, start); /* NOLINT(bugprone-not-null-terminated-result): the name follows. */
    if (start > 0) path[start - 1] = '/';
    child->next = *named->children;
    *named->children = child;
    return ZARR_OK;
}

static const char *zarri_first_element(const char *list) {
    return zarri_json_opens(list, '[') ? zarri_json_first(list) : NULL;
}

/* The list holds paths, or objects that have one. */
static zarr_status zarri_add_named_children(const zarri_named_children *named, const char *list) {
    for (const char *item = zarri_first_element(list); item != NULL; item = zarri_json_next(item))
        ZARRI_TRY(zarri_add_named_child(named, *item == '{' ? zarri_json_get(item, "path") : item));
    return ZARR_OK;
}

/* Since version 0.5 the attributes are inside "ome". An image's labels are in a group that nothing names. */
static zarr_status zarri_add_ome_children(const zarri_named_children *named, const char *holder,
                                          const char *attributes) {
    const char *ome = zarri_json_get(attributes, "ome");
    if (ome == NULL) ome = attributes;
    const char *first_scale = zarri_first_element(zarri_json_get(ome, "multiscales"));
    for (const char *scale = first_scale; scale != NULL; scale = zarri_json_next(scale))
        ZARRI_TRY(zarri_add_named_children(named, zarri_json_get(scale, "datasets")));
    if (*named->children != NULL) ZARRI_TRY(zarri_add_named_child(named, "\"labels\""));
    if (ome != attributes || strcmp(zarri_last_name(holder), "labels") == 0) /* Elsewhere it is a common word. */
        ZARRI_TRY(zarri_add_named_children(named, zarri_json_get(ome, "labels")));
    ZARRI_TRY(zarri_add_named_children(named, zarri_json_get(zarri_json_get(ome, "plate"), "wells")));
    return zarri_add_named_children(named, zarri_json_get(zarri_json_get(ome, "well"), "images"));
}

static zarr_status zarri_add_children_named_by(const zarri_named_children *named, const char *holder) {
    zarri_document node = ZARR_ZERO_INIT, extra = ZARR_ZERO_INIT;
    const char *attributes = NULL;
    zarr_status status = zarri_document_open(named->call, &node, holder, 0);
    if (status == ZARR_OK) status = zarri_find_attributes(named->call, holder, &node, &extra, &attributes);
    if (status == ZARR_OK) status = zarri_add_ome_children(named, holder, attributes);
    zarri_document_free(named->call, &extra);
    zarri_document_free(named->call, &node);
    named->call->blamed = NULL;
    return status == ZARR_OK || status == ZARR_ERR_NOT_FOUND ? zarri_forgive(named->call) : status;
}

ZARRI_PRIVATE zarr_status zarri_collect_ome_children(zarri_call *call, const char *path, zarri_child **children) {
    zarri_named_children named = {call, path, "", children};
    size_t size = strlen(path);
    char *holder = (char *)zarri_allocate_zeroed(call, size + 1, false);
    if (holder == NULL) return ZARR_ERR_MEMORY;
    zarr_status status = zarri_add_children_named_by(&named, (const char *)memcpy(holder, path, size));
    while (status == ZARR_OK && *children == NULL && size > 0) {
        while (size > 0 && path[--size] != '/') continue;
        holder[size] = '\0';
        named.below = path + size + (size > 0);
        status = zarri_add_children_named_by(&named, holder);
    }
    zarri_release(call->allocator, holder);
    return status == ZARR_OK ? zarri_collect_children(call, path, false, NULL, children) : status;
}

#endif
