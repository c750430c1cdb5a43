/* Where the target lies: apart from the source, under a name that is allowed, and within which groups. */
#include "copier.h"

#define ZARRI_COPIER_PROBE "zarr-copy.__lock"

static zarr_status zarri_copier_refuse_overlap(zarri_copier *copier) {
    return zarri_copier_fail(copier, ZARR_ERR_ARGUMENT, NULL,
                             "the source and the target must not lie within each other");
}

static bool zarri_copier_lies_in(const char *inner, const char *outer) {
    const size_t length = strlen(outer);
    return length == 0 || (strncmp(inner, outer, length) == 0 && (inner[length] == '\0' || inner[length] == '/'));
}

static uint32_t zarri_copier_note_start(void *start, const zarr_walk_entry *entry) {
    *(zarr_walk_entry *)start = *entry;
    return ZARR_WALK_STOP;
}

/* A walk does not read the attributes, which may be damaged in a node that is otherwise sound. */
ZARRI_COPIER_PRIVATE zarr_status zarri_copier_probe(zarri_copier *copier, const char *path, uint32_t *kind,
                                                    uint32_t *format) {
    zarr_walk_entry start = ZARR_ZERO_INIT;
    const zarr_status status = zarr_walk(copier->target, path, zarri_copier_note_start, &start, NULL, copier->error);
    bool has_metadata = false;
    *kind = status == ZARR_ERR_METADATA ? ZARR_NODE_DAMAGED : 0;
    *format = 0;
    if (status != ZARR_OK) return status == ZARR_ERR_NOT_FOUND || status == ZARR_ERR_METADATA ? ZARR_OK : status;
    const char *key = zarri_copier_join(copier, path, zarri_copier_document(start.format, start.kind));
    ZARRI_COPIER_TRY(zarri_copier_has_key(copier->target, key, &has_metadata, copier->error));
    *kind = has_metadata ? start.kind : (uint32_t)ZARR_NODE_DAMAGED;
    *format = start.format;
    return ZARR_OK;
}

ZARRI_COPIER_PRIVATE bool zarri_copier_is_sound(uint32_t kind) {
    return kind == ZARR_NODE_ARRAY || kind == ZARR_NODE_GROUP;
}

/* A name that exists, or that the source has, is not ours to judge. */
static zarr_status zarri_copier_check_new_name(zarri_copier *copier, const char *path) {
    const char *name = zarri_copier_last_part(path);
    const bool is_sources = copier->reader == NULL && strcmp(name, zarri_copier_last_part(copier->source.root)) == 0;
    if (*name == '\0' || (is_sources && path == copier->root)) return ZARR_OK;
    ZARRI_COPIER_TRY(zarr_group_create(copier->scratch, name, NULL, copier->error));
    return zarr_delete(copier->scratch, "", NULL, copier->error);
}

ZARRI_COPIER_PRIVATE zarr_status zarri_copier_check_place(zarri_copier *copier, uint32_t *enclosing_format) {
    const char *from = copier->source.root, *path = copier->root;
    uint32_t kind, format;
    *enclosing_format = 0;
    if (copier->source.store == copier->target &&
        (zarri_copier_lies_in(from, path) || zarri_copier_lies_in(path, from)))
        return zarri_copier_refuse_overlap(copier);
    ZARRI_COPIER_TRY(zarri_copier_probe(copier, path, &kind, &format));
    while (*path != '\0') {
        if (kind == 0 && *enclosing_format == 0) ZARRI_COPIER_TRY(zarri_copier_check_new_name(copier, path));
        path = zarri_copier_parent(copier, path);
        ZARRI_COPIER_TRY(zarri_copier_probe(copier, path, &kind, &format));
        if (kind == ZARR_NODE_DAMAGED && format == 0) return ZARR_ERR_METADATA; /* The probe has said why. */
        if (*enclosing_format == 0) *enclosing_format = format;
        if (kind == ZARR_NODE_ARRAY) return zarri_copier_fail(copier, ZARR_ERR_TYPE, NULL, "this lies within an array");
    }
    return zarri_copier_check_memory(copier);
}

static bool zarri_copier_look_alike(const zarri_copier_node *one, const zarri_copier_node *other) {
    return strcmp(zarr_node_metadata(one->source), zarr_node_metadata(other->source)) == 0;
}

/* Puts a key into the target's node, and looks for it in the source's. */
static zarr_status zarri_copier_try_node(zarri_copier *copier, const char *in_target, const char *in_source) {
    const char *put = zarri_copier_join(copier, zarri_copier_join(copier, copier->root, in_target), ZARRI_COPIER_PROBE);
    const char *sought =
        zarri_copier_join(copier, zarri_copier_join(copier, copier->source.root, in_source), ZARRI_COPIER_PROBE);
    const char *token = zarri_copier_print(copier, "zarr-copy probe 1 %016" PRIx64 "\n", copier->fingerprint), *seen;
    size_t size;
    ZARRI_COPIER_TRY(zarri_copier_put_text(copier, copier->target, put, token));
    zarr_error error;
    const zarr_status status = zarri_copier_load(copier, copier->source.store, sought, strlen(token), &seen, &size);
    error = *copier->error;
    ZARRI_COPIER_TRY(zarri_copier_put_text(copier, copier->target, put, NULL));
    if (status == ZARR_OK)
        return seen != NULL && strcmp(seen, token) == 0 ? zarri_copier_refuse_overlap(copier) : ZARR_OK;
    *copier->error = error;
    /* Some servers say "forbidden" of any key that is absent. */
    return status == ZARR_ERR_PERMISSION ? ZARR_OK : zarri_copier_from_source(copier, status);
}

/* No spelling shows that a bucket and a web server, or two handles, hold the same keys. Only nodes with equal metadata
 * can be the same, so only those are tried. */
ZARRI_COPIER_PRIVATE zarr_status zarri_copier_check_distinct(zarri_copier *copier, const zarri_copier_tree *old) {
    const zarri_copier_node *sources = (const zarri_copier_node *)copier->source.nodes.items;
    const zarri_copier_node *targets = (const zarri_copier_node *)old->nodes.items;
    if (copier->reader != NULL || (zarr_store_driver(copier->target)->promises & ZARR_STORE_IN_PROCESS) != 0)
        return ZARR_OK;
    if (old->nodes.count == 0 || targets->source == NULL) return zarri_copier_try_node(copier, "", "");
    for (size_t i = 0; i < old->nodes.count; i++)
        if (targets[i].source != NULL && zarri_copier_look_alike(&targets[i], sources))
            ZARRI_COPIER_TRY(zarri_copier_try_node(copier, targets[i].name, ""));
    for (size_t i = 1; i < copier->source.nodes.count; i++)
        if (zarri_copier_look_alike(targets, &sources[i]))
            ZARRI_COPIER_TRY(zarri_copier_try_node(copier, "", sources[i].name));
    return ZARR_OK;
}

ZARRI_COPIER_PRIVATE zarr_status zarri_copier_create_parents(zarri_copier *copier) {
    zarr_group_desc desc = ZARR_ZERO_INIT;
    zarr_options options = ZARR_ZERO_INIT;
    const char *parent = zarri_copier_parent(copier, copier->root);
    if (*copier->root == '\0') return ZARR_OK;
    ZARRI_COPIER_TRY(zarri_copier_check_memory(copier));
    options.any_name = true; /* Those that are new have been checked. */
    desc.options = &options;
    desc.if_exists = ZARR_OPEN_EXISTING;
    desc.format = ((const zarri_copier_node *)copier->source.nodes.items)->format;
    return zarr_group_create(copier->target, parent, &desc, copier->error);
}

ZARRI_COPIER_PRIVATE zarr_status zarri_copier_refresh_parents(zarri_copier *copier) {
    for (const char *path = copier->root; *path != '\0' && !copier->settings.defer_consolidated;) {
        zarr_node *group;
        bool is_consolidated = false;
        path = zarri_copier_parent(copier, path);
        zarr_status status = zarr_node_open(&group, copier->target, path, NULL, copier->error);
        if (status == ZARR_OK)
            status = zarri_copier_has_consolidated(copier, copier->target, path, group, &is_consolidated);
        zarr_node_close(group);
        if (status != ZARR_ERR_NOT_FOUND) ZARRI_COPIER_TRY(status);
        if (is_consolidated) ZARRI_COPIER_TRY(zarr_consolidate(copier->target, path, NULL, copier->error));
    }
    return zarri_copier_check_memory(copier);
}
