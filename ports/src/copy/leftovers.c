/* Decides what becomes of the keys in a target that holds no node.
 *
 * A key is an earlier copy's only if that copy's plan names it, and its marker says that it had come that far. Nothing
 * else is removed. Other files stay, and are refused if they are nodes or in the way. */
#include "copier.h"

enum { ZARRI_COPIER_FOREIGN, ZARRI_COPIER_FINISHED_OBJECT, ZARRI_COPIER_UNFINISHED_OBJECT, ZARRI_COPIER_PUBLISHED };

typedef struct zarri_copier_leftovers {
    zarri_copier *copier;
    const zarri_copier_plan *plan; /* The earlier copy's. */
    zarri_copier_marker marker;
    zarri_copier_tally finished;
    bool has_published;
    bool removes_objects; /* In this round of a sweep. */
} zarri_copier_leftovers;

static bool zarri_copier_is_own_key(const char *name) {
    return strcmp(name, ZARR_COPY_MARKER) == 0 || strcmp(name, ZARRI_COPIER_PLAN) == 0;
}

static zarr_status zarri_copier_refuse_any(void *context, const char *name) {
    zarri_copier *copier = (zarri_copier *)context;
    return zarri_copier_fail(copier, ZARR_ERR_EXISTS, copier->root,
                             "this is not empty, and is no array or group: it holds %s", name);
}

ZARRI_COPIER_PRIVATE zarr_status zarri_copier_expect_empty(zarri_copier *copier) {
    return zarri_copier_each_key(copier, copier->target, copier->root, ZARR_LIST_TO_DELETE, zarri_copier_refuse_any,
                                 copier);
}

static bool zarri_copier_is_in_the_way(const zarri_copier *copier, const char *name) {
    const zarri_copier_list *files = &copier->plan.files, *nodes = &copier->source.nodes;
    const zarri_copier_node *owner = (const zarri_copier_node *)zarri_copier_find_owner(nodes, sizeof *owner, name);
    const char *within = zarri_copier_below(name, owner != NULL ? owner->name : "");
    const size_t size = sizeof(zarri_copier_file);
    uint64_t cell[ZARR_MAX_RANK];
    if (owner == NULL) return false;
    if (zarri_copier_find(&copier->source.files, size, name, strlen(name), '\0') != NULL)
        return copier->options.if_exists != ZARR_OVERWRITE;
    if (strchr(within, '/') == NULL && zarri_copier_is_metadata(within)) return true;
    if (zarri_copier_match(&owner->grid, within, cell) != ZARRI_COPIER_NO_CHUNK) return true;
    /* A file where a folder is needed, or the reverse. */
    return zarri_copier_find(files, size, name, strlen(name), '/') != NULL ||
           zarri_copier_find_owner(files, size, name) != NULL;
}

ZARRI_COPIER_PRIVATE zarr_status zarri_copier_check_spared(zarri_copier *copier, const char *name) {
    if (!zarri_copier_is_in_the_way(copier, name)) return ZARR_OK;
    return zarri_copier_fail(copier, ZARR_ERR_EXISTS, zarri_copier_join(copier, copier->root, name),
                             "this is in the way of the copy, and is not the copy's to remove");
}

static zarri_copier_node *zarri_copier_owner_of(const zarri_copier *copier, const char *name) {
    return (zarri_copier_node *)zarri_copier_find_owner(&copier->source.nodes, sizeof(zarri_copier_node), name);
}

/* The listing gives a link as a key. One that leads to a node would become a child of the group that it lies in. */
static bool zarri_copier_may_link_to_child(const zarri_copier *copier, const char *name) {
    const zarri_copier_node *owner = zarri_copier_owner_of(copier, name);
    return zarri_copier_has_cheap_versions(copier->target) && owner != NULL && owner->kind == ZARR_NODE_GROUP &&
           strchr(zarri_copier_below(name, owner->name), '/') == NULL;
}

static zarr_status zarri_copier_check_foreign(zarri_copier *copier, const char *name) {
    uint32_t kind = 0, format;
    if (zarri_copier_is_metadata(name)) {
        const char *folder = zarri_copier_parent(copier, name);
        ZARRI_COPIER_TRY(zarri_copier_probe(copier, zarri_copier_join(copier, copier->root, folder), &kind, &format));
    }
    if (kind == 0 && zarri_copier_may_link_to_child(copier, name)) { /* Any failure is that of a link to no node. */
        const char *path = zarri_copier_join(copier, copier->root, name);
        if (zarri_copier_probe(copier, path, &kind, &format) == ZARR_ERR_MEMORY) return ZARR_ERR_MEMORY;
    }
    if (!zarri_copier_is_sound(kind)) return zarri_copier_check_spared(copier, name);
    return zarri_copier_fail(copier, ZARR_ERR_EXISTS, zarri_copier_join(copier, copier->root, name),
                             "the unfinished copy did not write this %s; move it away",
                             kind == ZARR_NODE_ARRAY ? "array" : "group");
}

static int zarri_copier_classify_object(const zarri_copier_leftovers *leftovers, const char *name) {
    const zarri_copier_list *arrays = &leftovers->plan->arrays;
    const zarri_copier_claim *claim = (const zarri_copier_claim *)zarri_copier_find_owner(arrays, sizeof *claim, name);
    const zarri_copier_marker *marker = &leftovers->marker;
    uint64_t cell[ZARR_MAX_RANK] = {0};
    if (claim == NULL || !zarri_copier_is_in_grid(&claim->grid, zarri_copier_below(name, claim->name), cell))
        return ZARRI_COPIER_FOREIGN;
    const uint64_t index = (uint64_t)(claim - (const zarri_copier_claim *)arrays->items);
    for (uint32_t axis = 0; axis < claim->grid.rank; axis++)
        if (claim->block[axis] != 0) cell[axis] -= cell[axis] % claim->block[axis];
    if (index < marker->finished || (index == marker->finished && zarri_copier_is_before_checkpoint(marker, cell)))
        return ZARRI_COPIER_FINISHED_OBJECT;
    return index < marker->begun ? ZARRI_COPIER_UNFINISHED_OBJECT : ZARRI_COPIER_FOREIGN;
}

static zarr_status zarri_copier_classify(const zarri_copier_leftovers *leftovers, const char *name, int *kind) {
    zarri_copier *copier = leftovers->copier;
    const zarri_copier_file *file =
        (const zarri_copier_file *)zarri_copier_find(&leftovers->plan->files, sizeof *file, name, strlen(name), '\0');
    uint64_t sample = 0;
    *kind = zarri_copier_classify_object(leftovers, name);
    if (file == NULL || !leftovers->marker.is_publishing) return ZARR_OK;
    ZARRI_COPIER_TRY(zarri_copier_sample(copier, copier->target, zarri_copier_join(copier, copier->root, name),
                                         ZARRI_COPIER_SAMPLE_BYTES, &sample, copier->error));
    bool is_equal = sample == file->sample;
    if (!is_equal && leftovers->marker.version == ZARRI_COPIER_MARKER_OF_1_0 && zarri_copier_is_metadata(name))
        ZARRI_COPIER_TRY(zarri_copier_compare_metadata(copier, name, &is_equal)); /* It spaced its text otherwise. */
    if (is_equal) *kind = ZARRI_COPIER_PUBLISHED;
    return ZARR_OK;
}

/* 1.0's marker does not say whether an array that it finished was written to since, so its values must tell. */
static zarr_status zarri_copier_check_array_of_1_0(zarri_copier *copier, const char *name) {
    const zarri_copier_node *node = zarri_copier_owner_of(copier, name);
    bool is_equal = false;
    if (node->kind != ZARR_NODE_ARRAY || copier->options.if_exists == ZARR_OVERWRITE ||
        strcmp(zarri_copier_below(name, node->name), zarri_copier_document(node->format, node->kind)) != 0)
        return ZARR_OK;
    if (node->array != NULL) ZARRI_COPIER_TRY(zarri_copier_compare(copier, node, &is_equal));
    return is_equal ? ZARR_OK : zarri_copier_check_foreign(copier, name);
}

static zarr_status zarri_copier_inspect_key(void *context, const char *name) {
    zarri_copier_leftovers *leftovers = (zarri_copier_leftovers *)context;
    zarri_copier *copier = leftovers->copier;
    int kind;
    if (zarri_copier_is_own_key(name)) return ZARR_OK;
    ZARRI_COPIER_TRY(zarri_copier_classify(leftovers, name, &kind));
    if (kind == ZARRI_COPIER_FOREIGN) return zarri_copier_check_foreign(copier, name);
    if (kind == ZARRI_COPIER_UNFINISHED_OBJECT) {
        zarri_copier_owner_of(copier, name)->found++;
        return ZARR_OK;
    }
    if (kind == ZARRI_COPIER_PUBLISHED) {
        leftovers->has_published = true;
        return leftovers->marker.version == ZARRI_COPIER_MARKER_OF_1_0 ? zarri_copier_check_array_of_1_0(copier, name)
                                                                       : ZARR_OK;
    }
    char *key = zarri_copier_new_key(copier, copier->root, name);
    const zarr_status status = key != NULL ? zarri_copier_add_to_tally(copier, &leftovers->finished, key, copier->error)
                                           : zarri_copier_check_memory(copier);
    zarri_copier_release(copier, key);
    return status;
}

/* A copy that resumes drops only the objects that it had encoded since its checkpoint. It compares moved ones. */
static zarr_status zarri_copier_sweep_key(void *context, const char *name) {
    const zarri_copier_leftovers *leftovers = (const zarri_copier_leftovers *)context;
    zarri_copier *copier = leftovers->copier;
    int kind = zarri_copier_classify_object(leftovers, name);
    bool is_removed = kind != ZARRI_COPIER_FOREIGN;
    if (!leftovers->removes_objects) {
        ZARRI_COPIER_TRY(zarri_copier_classify(leftovers, name, &kind));
        is_removed = kind == ZARRI_COPIER_PUBLISHED;
    } else if (copier->result.resumed) {
        is_removed = kind == ZARRI_COPIER_UNFINISHED_OBJECT && zarri_copier_owner_of(copier, name)->is_recoded;
    }
    return is_removed ? zarri_copier_move(copier, NULL, name, 0) : ZARR_OK;
}

static zarr_status zarri_copier_sweep(zarri_copier_leftovers *leftovers, bool removes_objects) {
    zarri_copier *copier = leftovers->copier;
    leftovers->removes_objects = removes_objects;
    return zarri_copier_flush(copier,
                              zarri_copier_each_key(copier, copier->target, copier->root,
                                                    ZARR_LIST_TO_DELETE | ZARR_LIST_TIDY | ZARR_LIST_KEEP_FOREIGN,
                                                    zarri_copier_sweep_key, leftovers));
}

/* Sets `*is_intact` if the finished objects are as they were written. Fewer, or the same names with other versions, is
 * what deleting or moving the folder leaves. More names, or any change to a node that could be opened, is someone's
 * work. */
static zarr_status zarri_copier_check_tally(const zarri_copier_leftovers *leftovers, bool *is_intact) {
    zarri_copier *copier = leftovers->copier;
    const zarri_copier_tally *found = &leftovers->finished, *written = &leftovers->marker.written;
    const bool has_same_names = found->count == written->count && found->names == written->names;
    *is_intact = has_same_names && found->versions == written->versions && !leftovers->marker.is_clearing;
    if (*is_intact || leftovers->marker.is_clearing || copier->options.if_exists == ZARR_OVERWRITE) return ZARR_OK;
    if (!leftovers->has_published && (has_same_names || found->count < written->count)) return ZARR_OK;
    return zarri_copier_fail(
        copier, ZARR_ERR_EXISTS, copier->root,
        "the chunks of an unfinished copy have been changed since, and only overwriting drops them");
}

static bool zarri_copier_knows_source(const zarri_copier *copier) {
    return copier->options.source_name != NULL ||
           (copier->reader == NULL && zarri_copier_has_cheap_versions(copier->source.store));
}

static zarr_status zarri_copier_resume_or_clear(zarri_copier_leftovers *leftovers) {
    zarri_copier *copier = leftovers->copier;
    const bool is_of_1_0 = leftovers->marker.version == ZARRI_COPIER_MARKER_OF_1_0;
    bool is_intact;
    ZARRI_COPIER_TRY(zarri_copier_each_key(copier, copier->target, copier->root, ZARR_LIST_TO_DELETE,
                                           zarri_copier_inspect_key, leftovers));
    ZARRI_COPIER_TRY(zarri_copier_check_tally(leftovers, &is_intact));
    copier->result.resumed = is_intact && leftovers->plan == &copier->plan && zarri_copier_knows_source(copier);
    if (copier->result.resumed) return zarri_copier_sweep(leftovers, true);
    copier->marker.is_clearing = true; /* The tally is about to be wrong, and the sweep may be interrupted. */
    if (!is_of_1_0 && !leftovers->marker.is_clearing) ZARRI_COPIER_TRY(zarri_copier_store_marker(copier));
    /* Metadata goes first, so that no array is seen without its chunks. */
    if (leftovers->has_published) ZARRI_COPIER_TRY(zarri_copier_sweep(leftovers, false));
    return zarri_copier_sweep(leftovers, true);
}

ZARRI_COPIER_PRIVATE zarr_status zarri_copier_settle_leftovers(zarri_copier *copier) {
    zarri_copier_leftovers leftovers = ZARR_ZERO_INIT;
    zarri_copier_plan stored = ZARR_ZERO_INIT;
    leftovers.copier = copier;
    leftovers.marker = copier->marker;
    leftovers.plan = copier->marker.fingerprint == copier->fingerprint ? &copier->plan : &stored;
    if (copier->marker.version == ZARRI_COPIER_MARKER_OF_1_0) { /* It vouches for what this copy would write too. */
        leftovers.plan = &copier->plan;
        leftovers.marker.begun = copier->plan.arrays.count;
        leftovers.marker.is_publishing = leftovers.marker.is_clearing = true;
    }
    zarr_status status = zarri_copier_load_plan(copier, &stored);
    if (status == ZARR_OK) status = zarri_copier_resume_or_clear(&leftovers);
    zarri_copier_release(copier, stored.arrays.items);
    zarri_copier_release(copier, stored.files.items);
    return status;
}
