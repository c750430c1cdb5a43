/* Lists the stored objects of the source's arrays, before they are copied and again after. */
#include "copier.h"

ZARRI_COPIER_PRIVATE zarr_status zarri_copier_from_source(zarri_copier *copier, zarr_status status) {
    if (status != ZARR_OK) copier->result.source_failed = true;
    return status;
}

typedef struct zarri_copier_listing {
    zarri_copier *copier;
    const zarri_copier_node *node;
    const char *path;
    zarri_copier_object_visitor visit;
    void *context;
    zarr_status status; /* The visitor's. */
} zarri_copier_listing;

static bool zarri_copier_visit_chunk(void *context, const char *key, const zarr_region *region) {
    zarri_copier_listing *listing = (zarri_copier_listing *)context;
    listing->status = listing->visit(listing->context, key, region);
    return listing->status == ZARR_OK;
}

ZARRI_COPIER_PRIVATE zarr_status zarri_copier_each_chunk(zarri_copier *copier, const zarri_copier_node *node,
                                                         zarr_array *array, uint32_t flags,
                                                         zarri_copier_object_visitor visit, void *context) {
    zarri_copier_listing listing = {copier, node, NULL, visit, context, ZARR_OK};
    zarr_region whole = zarri_copier_whole(node->shape, node->rank);
    for (uint32_t axis = 0; node->window != NULL && array == node->array && axis < node->rank; axis++) {
        whole.start[axis] = node->window->start[axis];
        if (whole.count[axis] > 0) whole.count[axis] = (whole.count[axis] - 1) * node->window->step[axis] + 1;
    }
    zarr_error error;
    const zarr_status status =
        zarr_list_chunks(array, &whole, flags | ZARR_CHUNKS_PRESUMED, zarri_copier_visit_chunk, &listing, NULL, &error);
    if (listing.status != ZARR_OK || status == ZARR_OK) return listing.status;
    *copier->error = error;
    return array == node->array ? zarri_copier_from_source(copier, status) : status;
}

static zarr_status zarri_copier_visit_undecoded(void *context, const char *name) {
    zarri_copier_listing *listing = (zarri_copier_listing *)context;
    const zarri_copier_grid *grid = &listing->node->source_grid;
    zarr_region region = ZARR_ZERO_INIT;
    if (!zarri_copier_is_in_grid(grid, name, region.start)) return ZARR_OK;
    for (uint32_t axis = 0; axis < grid->rank; axis++) {
        region.count[axis] = grid->lengths != NULL ? grid->lengths[axis] : 1;
        region.start[axis] *= region.count[axis];
    }
    char *key = zarri_copier_new_key(listing->copier, listing->path, name);
    listing->status =
        key != NULL ? listing->visit(listing->context, key, &region) : zarri_copier_check_memory(listing->copier);
    zarri_copier_release(listing->copier, key);
    return listing->status;
}

static zarr_status zarri_copier_visit_every_cell(zarri_copier_listing *listing) {
    const zarri_copier_grid *grid = &listing->node->source_grid;
    const zarr_region whole = zarri_copier_whole(grid->cells, grid->rank);
    uint64_t ones[ZARR_MAX_RANK];
    zarr_region cell;
    for (uint32_t axis = 0; axis < ZARR_MAX_RANK; axis++) ones[axis] = 1;
    for (bool first = true; zarri_copier_next_box(&whole, ones, grid->rank, &cell, first); first = false) {
        char name[sizeof "c" + ZARR_MAX_RANK * sizeof "18446744073709551615"];
        int length = snprintf(name, sizeof name, "%s", grid->prefixed ? "c" : grid->rank == 0 ? "0" : "");
        for (uint32_t axis = 0; axis < grid->rank; axis++) {
            if (length > 0) name[length++] = grid->separator == '/' ? '/' : '.';
            length += snprintf(name + length, sizeof name - (size_t)length, "%" PRIu64, cell.start[axis]);
        }
        ZARRI_COPIER_TRY(zarri_copier_visit_undecoded(listing, name));
    }
    return ZARR_OK;
}

ZARRI_COPIER_PRIVATE zarr_status zarri_copier_each_object(zarri_copier *copier, const zarri_copier_node *node,
                                                          zarri_copier_object_visitor visit, void *context) {
    if (node->array != NULL)
        return zarri_copier_each_chunk(copier, node, node->array, ZARR_CHUNKS_WHOLE_SHARDS, visit, context);
    const char *path = zarri_copier_join(copier, copier->source.root, node->name);
    ZARRI_COPIER_TRY(zarri_copier_check_memory(copier));
    zarri_copier_listing listing = {copier, node, path, visit, context, ZARR_OK};
    zarr_status status = ZARR_OK; /* Where the names of chunks are unknown, the inventory has them as files. */
    if (copier->source.lists && node->source_grid.is_known)
        status = zarri_copier_each_key(copier, copier->source.store, path, 0, zarri_copier_visit_undecoded, &listing);
    else if (node->source_grid.is_known && node->source_grid.lengths != NULL)
        status = zarri_copier_visit_every_cell(&listing);
    else if (!copier->source.lists)
        status = zarri_copier_fail(copier, ZARR_ERR_UNSUPPORTED, NULL, "%s", node->unreadable);
    return listing.status != ZARR_OK ? listing.status : zarri_copier_from_source(copier, status);
}

typedef struct zarri_copier_surveyor {
    zarri_copier *copier;
    const zarri_copier_node *node;
    zarri_copier_survey *survey;
    bool takes_versions;
} zarri_copier_surveyor;

static zarr_status zarri_copier_survey_object(void *context, const char *key, const zarr_region *region) {
    const zarri_copier_surveyor *surveyor = (const zarri_copier_surveyor *)context;
    zarri_copier *copier = surveyor->copier;
    const zarri_copier_node *node = surveyor->node;
    zarri_copier_survey *survey = surveyor->survey;
    zarr_region object = *region;
    uint64_t version = 0;
    if (surveyor->takes_versions && zarri_copier_has_cheap_versions(copier->source.store)) {
        const zarr_status status = zarri_copier_version(copier->source.store, key, &version, copier->error);
        if (status != ZARR_ERR_NOT_FOUND) ZARRI_COPIER_TRY(status);
    }
    if (survey == &node->survey && copier->options.check_source != NULL)
        ZARRI_COPIER_TRY(copier->options.check_source(copier->options.context, key, copier->error));
    if (node->array != NULL) zarr_array_object_at(node->array, region->start, &object, NULL);
    const uint64_t hash = zarri_copier_hash_text(version, zarri_copier_below(key, copier->source.root));
    bool is_past_any_axis = false;
    for (uint32_t axis = 0; axis < node->rank; axis++) {
        if (object.count[axis] <= zarri_copier_source_shape(node)[axis] - object.start[axis]) continue;
        survey->past_axis[axis] += hash;
        is_past_any_axis = true;
    }
    survey->past_any_axis += is_past_any_axis ? hash : 0;
    survey->all += hash;
    survey->count++;
    survey->bytes += (double)zarri_copier_product(region->count, node->rank) * (double)node->value_size;
    return ZARR_OK;
}

static zarr_status zarri_copier_take_survey(zarri_copier *copier, const zarri_copier_node *node,
                                            zarri_copier_survey *survey, bool takes_versions) {
    zarri_copier_surveyor surveyor = {copier, node, survey, takes_versions};
    survey->past_axis = zarri_copier_keep_lengths(copier, NULL, node->rank);
    ZARRI_COPIER_TRY(zarri_copier_check_memory(copier));
    return zarri_copier_each_object(copier, node, zarri_copier_survey_object, &surveyor);
}

ZARRI_COPIER_PRIVATE zarr_status zarri_copier_survey_source(zarri_copier *copier, zarri_copier_node *node) {
    return zarri_copier_take_survey(copier, node, &node->survey, true);
}

/* The library compares the layout of an array that it can decode, each time that its chunks are listed. */
static bool zarri_copier_has_same_layout(const zarri_copier_node *node, const zarr_node *now) {
    static const char *const members[] = {"data_type", "dtype",   "chunks", "chunk_grid", "chunk_key_encoding",
                                          "codecs",    "filters", "order",  "compressor", "fill_value"};
    if (zarr_node_kind(now) != node->kind || zarr_node_format(now) != node->source_format) return false;
    for (size_t i = 0; node->array == NULL && i < ZARRI_COPIER_COUNT(members); i++)
        if (!zarri_copier_is_same_json(zarr_json_member(zarr_node_metadata(node->source), members[i]),
                                       zarr_json_member(zarr_node_metadata(now), members[i])))
            return false;
    return true;
}

/* Whether the array at `now` still holds the values that were surveyed. While its metadata stays untouched, others may
 * write to its chunks. Once that is rewritten, only an append or an attribute explains it, and those change no object
 * but the ones that reach past the old shape. */
static bool zarri_copier_is_intact(const zarri_copier_node *node, const zarr_node *now, uint64_t version,
                                   const zarri_copier_survey *after) {
    const zarri_copier_survey *before = &node->survey;
    uint64_t shape[ZARR_MAX_RANK], ignored_before = before->past_any_axis, ignored_after = after->past_any_axis;
    uint32_t rank, grown = 0;
    const bool has_same_text = strcmp(zarr_node_metadata(node->source), zarr_node_metadata(now)) == 0;
    if (after->count < before->count) return false;
    if (has_same_text && version == node->version) return true;
    if (has_same_text && !node->is_in_dataset) return before->all == after->all;
    if (!zarri_copier_has_same_layout(node, now) ||
        !zarri_copier_read_lengths(zarr_json_member(zarr_node_metadata(now), "shape"), shape, &rank) ||
        rank != node->rank)
        return false;
    for (uint32_t axis = 0; axis < rank; axis++) {
        if (shape[axis] < zarri_copier_source_shape(node)[axis]) return false;
        if (shape[axis] == zarri_copier_source_shape(node)[axis]) continue;
        ignored_before = ++grown == 1 ? before->past_axis[axis] : before->past_any_axis;
        ignored_after = grown == 1 ? after->past_axis[axis] : after->past_any_axis;
    }
    return before->all - ignored_before == after->all - ignored_after;
}

/* The metadata is read last, since other writers delete chunks before they change it. */
static zarr_status zarri_copier_look_again(zarri_copier *copier, const zarri_copier_node *node, const char *path,
                                           bool takes_versions, bool *is_intact) {
    zarr_store *store = copier->source.store;
    const char *key = zarri_copier_join(copier, path, zarri_copier_document(node->source_format, node->kind));
    zarri_copier_survey after = ZARR_ZERO_INIT;
    zarr_node *now;
    uint64_t version = 0;
    ZARRI_COPIER_TRY(zarri_copier_take_survey(copier, node, &after, takes_versions));
    ZARRI_COPIER_TRY(zarr_node_open(&now, store, path, NULL, copier->error));
    zarr_status status = zarri_copier_version(store, key, &version, copier->error);
    if (status == ZARR_ERR_NOT_FOUND && node->version == 0) status = ZARR_OK;
    *is_intact = status == ZARR_OK && zarri_copier_is_intact(node, now, version, &after);
    zarr_node_close(now);
    return status;
}

/* Versions cost an open each, and are needed only if the metadata has been rewritten. */
ZARRI_COPIER_PRIVATE zarr_status zarri_copier_confirm_source(zarri_copier *copier, const zarri_copier_node *node) {
    const char *path = zarri_copier_join(copier, copier->source.root, node->name);
    bool is_intact = false;
    zarr_status status = zarri_copier_look_again(copier, node, path, false, &is_intact);
    if (status == ZARR_OK && !is_intact) status = zarri_copier_look_again(copier, node, path, true, &is_intact);
    if (is_intact) return ZARR_OK;
    if (status == ZARR_OK || status == ZARR_ERR_NOT_FOUND)
        status = zarri_copier_fail(copier, ZARR_ERR_STALE, path, "the array was shrunk or replaced during the copy");
    return zarri_copier_from_source(copier, status);
}
