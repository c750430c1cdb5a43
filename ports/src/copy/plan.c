/* Settles all that the target is to hold, and a fingerprint of that and of the source. */
#include "copier.h"

static void zarri_copier_add_number(zarri_copier *copier, uint64_t number) {
    copier->fingerprint = zarri_copier_hash(copier->fingerprint, &number, sizeof number);
}

static zarr_status zarri_copier_show_key(zarri_copier *copier, const char *name) {
    const zarr_copy_options *options = &copier->options;
    if (options->check_source == NULL) return ZARR_OK;
    return options->check_source(options->context, zarri_copier_join(copier, copier->source.root, name), copier->error);
}

static zarr_status zarri_copier_plan_node(zarri_copier *copier, zarri_copier_node *node, uint32_t format) {
    node->format = format != 0 ? format : node->source_format;
    ZARRI_COPIER_TRY(zarri_copier_draft_node(copier, node));
    ZARRI_COPIER_TRY(zarri_copier_check_memory(copier));
    if (node->source != NULL) {
        const char *document = zarri_copier_document(node->source_format, node->kind);
        ZARRI_COPIER_TRY(zarri_copier_show_key(copier, zarri_copier_join(copier, node->name, document)));
        if (node->source_format == 2)
            ZARRI_COPIER_TRY(zarri_copier_show_key(copier, zarri_copier_join(copier, node->name, ".zattrs")));
        if (node->kind == ZARR_NODE_ARRAY) ZARRI_COPIER_TRY(zarri_copier_survey_source(copier, node));
        copier->fingerprint = zarri_copier_hash_text(copier->fingerprint, zarr_node_metadata(node->source));
        zarri_copier_add_number(copier, node->survey.all);
        for (uint32_t axis = 0; node->window != NULL && axis < node->rank; axis++) {
            zarri_copier_add_number(copier, node->window->start[axis]);
            zarri_copier_add_number(copier, node->window->step[axis]);
        }
    }
    if (node->is_recoded && !node->skips_absent)
        node->survey.bytes = (double)zarri_copier_product(node->shape, node->rank) * (double)node->value_size;
    copier->bytes += node->survey.bytes;
    return ZARR_OK;
}

static bool zarri_copier_changes_metadata(const zarri_copier_node *node) {
    return node->is_recoded || node->has_other_shape || node->format != node->source_format;
}

static bool zarri_copier_has_odd_part(const char *name) {
    for (const char *part = name;; part += strcspn(part, "/") + 1) {
        const size_t length = strcspn(part, "/");
        if (length <= 2 && strspn(part, ".") == length) return true;
        if (part[length] == '\0') return false;
    }
}

/* Why a file cannot lie beside what the copy writes, or NULL. */
static const char *zarri_copier_find_clash(const zarri_copier *copier, const char *name, bool changes_metadata) {
    const zarri_copier_list *nodes = &copier->source.nodes, *files = &copier->source.files;
    const zarri_copier_node *owner = (const zarri_copier_node *)zarri_copier_find_owner(nodes, sizeof *owner, name);
    const char *within = zarri_copier_below(name, owner->name);
    const size_t length = strlen(name);
    uint64_t cell[ZARR_MAX_RANK];
    if (zarri_copier_has_odd_part(name)) return "its name is no path";
    if (zarri_copier_find(nodes, sizeof *owner, name, length, '\0') != NULL ||
        zarri_copier_find(nodes, sizeof *owner, name, length, '/') != NULL ||
        zarri_copier_find(files, sizeof(zarri_copier_file), name, length, '/') != NULL)
        return "a folder has the same name";
    if (changes_metadata && strchr(within, '/') == NULL && zarri_copier_is_metadata(within))
        return "it is a second set of metadata, which would not describe the copy";
    if (owner->is_recoded && zarri_copier_match(&owner->grid, within, cell) != ZARRI_COPIER_NO_CHUNK)
        return "the new layout needs that name for a chunk";
    return NULL;
}

/* A link to nothing, a pipe, or a file that is gone or not ours to read. A server that fails may recover. */
static bool zarri_copier_is_out_of_reach(const zarri_copier *copier, zarr_status status) {
    if (status == ZARR_ERR_IO) return !zarri_copier_is_remote(copier->source.store);
    return status == ZARR_ERR_NOT_FOUND || status == ZARR_ERR_PERMISSION || status == ZARR_ERR_UNSUPPORTED;
}

/* Sets `*reason` if the file is left out. */
static zarr_status zarri_copier_plan_file(zarri_copier *copier, zarri_copier_file *file, const char **reason) {
    const zarri_copier_tree *source = &copier->source;
    const zarri_copier_node *owner =
        (const zarri_copier_node *)zarri_copier_find_owner(&source->nodes, sizeof *owner, file->name);
    const bool may_be_chunk = owner->kind == ZARR_NODE_ARRAY && !owner->source_grid.is_known;
    const char *key = zarri_copier_join(copier, source->root, file->name);
    uint64_t version = 0;
    zarr_status status =
        zarri_copier_sample(copier, source->store, key, ZARRI_COPIER_SAMPLE_BYTES, &file->sample, copier->error);
    if (status == ZARR_OK && zarri_copier_has_cheap_versions(source->store))
        status = zarri_copier_version(source->store, key, &version, copier->error);
    zarri_copier_add_number(copier, version);
    if (status == ZARR_OK) return zarri_copier_show_key(copier, file->name);
    if (may_be_chunk || !zarri_copier_is_out_of_reach(copier, status)) return status;
    *reason = status == ZARR_ERR_NOT_FOUND ? "it is gone" : copier->error->message;
    return ZARR_OK;
}

ZARRI_COPIER_PRIVATE zarr_status zarri_copier_plan_files(zarri_copier *copier, bool changes_metadata) {
    zarri_copier_list *list = &copier->source.files;
    zarri_copier_file *files = (zarri_copier_file *)list->items;
    size_t kept = 0;
    bool *is_left_out = (bool *)zarri_copier_keep(copier, list->count * sizeof(bool));
    if (is_left_out == NULL) return zarri_copier_check_memory(copier);
    for (size_t i = 0; i < list->count; i++) {
        const char *reason = zarri_copier_find_clash(copier, files[i].name, changes_metadata);
        if (reason == NULL) ZARRI_COPIER_TRY(zarri_copier_plan_file(copier, &files[i], &reason));
        is_left_out[i] = reason != NULL;
        if (reason != NULL) zarri_copier_omit(copier, &copier->source, files[i].name, reason);
    }
    for (size_t i = 0; i < list->count; i++)
        if (!is_left_out[i]) files[kept++] = files[i];
    list->count = kept;
    return ZARR_OK;
}

typedef struct zarri_copier_planner {
    zarri_copier *copier;
    zarri_copier_list files; /* The source's, and the draft's metadata. */
} zarri_copier_planner;

static zarr_status zarri_copier_plan_document(void *context, const char *name) {
    zarri_copier_planner *planner = (zarri_copier_planner *)context;
    zarri_copier *copier = planner->copier;
    zarri_copier_file *file = (zarri_copier_file *)zarri_copier_push(copier, &planner->files, 1, sizeof *file);
    if (file == NULL) return zarri_copier_check_memory(copier);
    file->name = zarri_copier_print(copier, "%s", name);
    return zarri_copier_sample(copier, copier->draft, name, ZARRI_COPIER_SAMPLE_BYTES, &file->sample, copier->error);
}

static zarr_status zarri_copier_list_all_files(zarri_copier_planner *planner) {
    zarri_copier *copier = planner->copier;
    const zarri_copier_list *others = &copier->source.files;
    void *room = zarri_copier_push(copier, &planner->files, others->count, sizeof(zarri_copier_file));
    if (room != NULL && others->count > 0) memcpy(room, others->items, others->count * sizeof(zarri_copier_file));
    ZARRI_COPIER_TRY(zarri_copier_each_key(copier, copier->draft, "", 0, zarri_copier_plan_document, planner));
    ZARRI_COPIER_TRY(zarri_copier_check_memory(copier));
    zarri_copier_sort(planner->files.items, planner->files.count, sizeof(zarri_copier_file));
    return zarri_copier_spell_plan(copier, &planner->files);
}

ZARRI_COPIER_PRIVATE zarr_status zarri_copier_make_plan(zarri_copier *copier, uint32_t format) {
    zarri_copier_node *nodes = (zarri_copier_node *)copier->source.nodes.items;
    const size_t count = copier->source.nodes.count;
    zarri_copier_planner planner = {copier, ZARR_ZERO_INIT};
    bool changes_metadata = false;
    if (copier->options.source_name != NULL)
        copier->fingerprint = zarri_copier_hash_text(0, copier->options.source_name);
    for (size_t i = 0; i < count; i++) {
        ZARRI_COPIER_TRY(zarri_copier_plan_node(copier, &nodes[i], format));
        changes_metadata = changes_metadata || zarri_copier_changes_metadata(&nodes[i]);
    }
    for (size_t i = count; i-- > 0;)
        if (nodes[i].is_consolidated)
            ZARRI_COPIER_TRY(zarr_consolidate(copier->draft, nodes[i].name, NULL, copier->error));
    ZARRI_COPIER_TRY(zarri_copier_plan_files(copier, changes_metadata));
    const zarr_status status = zarri_copier_list_all_files(&planner);
    zarri_copier_release(copier, planner.files.items);
    return status;
}
