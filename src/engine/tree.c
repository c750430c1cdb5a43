/* Deletes nodes. An array loses its metadata first, so that nobody reads its missing chunks as fill. A group loses its
 * consolidated copy first, for the same reason, and its metadata last, so that an interrupted deletion can be repeated.
 */
#include "tree.h"
#ifndef ZARR_NO_WRITE

static uint32_t zarri_deleting_flags(const zarri_deletion *deletion) {
    return ZARR_LIST_TIDY | ZARR_LIST_TO_DELETE | (uint32_t)deletion->keep_foreign * ZARR_LIST_KEEP_FOREIGN;
}

ZARRI_PRIVATE zarr_status zarri_put_below(zarri_call *call, const char *path, const char *name, const char *text) {
    call->blamed = path;
    char *key = zarri_join(call, path, name);
    if (key == NULL) return ZARR_ERR_MEMORY;
    const zarr_status status = text != NULL ? zarri_put_text(call, key, text) : zarri_remove(call, key);
    if (zarri_holds_lease(call) && text == NULL) zarri_lease_note_removal(call, key);
    call->blamed = path;
    zarri_release(call->allocator, key);
    return status;
}

ZARRI_PRIVATE zarr_status zarri_put_marker(zarri_call *call, const char *path, uint32_t form) {
    char line[8];
    zarri_text text = zarri_text_over(line, sizeof line);
    if (form <= ZARR_MAX_RANK) zarri_text_print(&text, "%u\n", (unsigned)form);
    else zarri_text_print(&text, "%c\n", form == ZARRI_FORM_PREFIXED ? 'c' : '*');
    return zarri_barrier(call, zarri_put_below(call, path, ZARRI_MARKER_NAME, line));
}

enum { ZARRI_OURS, ZARRI_FOREIGN, ZARRI_ILLEGIBLE };

/* Judges metadata that failed its check by its text alone. */
static uint32_t zarri_judge_metadata(zarri_call *call, const zarri_document *document) {
    const char *root;
    const bool is_json = zarri_json_check(call, document->text, document->size, true, &root) == ZARR_OK;
    zarri_forgive(call);
    if (!is_json) return strstr(document->text, "\"zarr_format\"") != NULL ? ZARRI_OURS : ZARRI_ILLEGIBLE;
    if (*root == '{' && zarri_json_first(root) == NULL) return ZARRI_ILLEGIBLE;
    const bool has_grid = zarri_json_get(root, "chunks") != NULL || zarri_json_get(root, "chunk_grid") != NULL;
    const bool looks_like_array = has_grid && zarri_json_get(root, "shape") != NULL;
    return looks_like_array || zarri_json_get(root, "zarr_format") != NULL ? ZARRI_OURS : ZARRI_FOREIGN;
}

/* Illegible metadata is taken for a torn node's if Zarr's data lies beside it, or nothing does. */
static zarr_status zarri_judge_by_folder(zarri_call *call, const char *path, uint32_t form, bool *is_ours) {
    const uint32_t data = ZARRI_HOLDS_CHUNKS | ZARRI_HOLDS_NODES;
    uint32_t held = 0;
    const zarr_status status = zarri_survey(call, path, form, data, &held);
    *is_ours = held == 0 || (held & data) != 0;
    return status;
}

ZARRI_PRIVATE zarr_status zarri_inspect_doomed(zarri_call *call, const char *path, zarri_document *document,
                                               zarri_deletion *deletion) {
    const bool sound = zarri_document_check(call, document) == ZARR_OK;
    const uint32_t verdict = sound ? (uint32_t)ZARRI_OURS : zarri_judge_metadata(call, document);
    bool is_ours = verdict == ZARRI_OURS;
    deletion->format = document->format;
    deletion->form = zarri_form_of(document, sound);
    deletion->is_array = sound && document->kind == ZARR_NODE_ARRAY;
    if (verdict == ZARRI_ILLEGIBLE) ZARRI_TRY(zarri_judge_by_folder(call, path, deletion->form, &is_ours));
    call->blamed = document->key;
    if (!is_ours) return ZARRI_FAIL(call, ZARR_ERR_NOT_FOUND, "this file is not Zarr metadata, so nothing is deleted");
    deletion->keep_foreign |= verdict == ZARRI_ILLEGIBLE;
    return ZARR_OK;
}

/* Deleting is how room is made, so it goes on without what cannot be written for lack of room. */
static zarr_status zarri_unless_full(zarri_call *call, zarr_status status) {
    return status == ZARR_ERR_NO_SPACE ? zarri_forgive(call) : status;
}

static zarr_status zarri_remove_own_copy(zarri_call *call, const char *path, const zarri_document *group) {
    zarr_status status = zarri_put_below(call, path, ZARRI_V2_CONSOLIDATED_NAME, NULL);
    if (status == ZARR_OK && group->format == 3 && zarri_json_get(group->root, ZARRI_CONSOLIDATED) != NULL) {
        char *text = zarri_json_edit(call, group->root, ZARRI_CONSOLIDATED, NULL);
        status = text != NULL ? zarri_unless_full(call, zarri_put_text(call, group->key, text)) : ZARR_ERR_MEMORY;
        zarri_release(call->allocator, text);
    }
    return zarri_barrier(call, status);
}

/* v2's first: zarr.json hides it, and must not uncover it for a moment. */
static zarr_status zarri_remove_metadata(zarri_call *call, const char *path) {
    zarr_status status = zarri_put_below(call, path, ZARRI_V2_ARRAY_NAME, NULL);
    if (status == ZARR_OK) status = zarri_put_below(call, path, ZARRI_V2_GROUP_NAME, NULL);
    status = zarri_barrier(call, status);
    if (status == ZARR_OK) status = zarri_put_below(call, path, ZARRI_V3_NAME, NULL);
    return zarri_barrier(call, status);
}

/* A link is listed as a key. It is Zarr's if it leads to a child node, or to a folder of chunks. */
static zarr_status zarri_leads_to_zarr(zarri_call *call, uint32_t form, const char *key, const char *name, bool *does) {
    if (form != ZARRI_FORM_NONE && !zarri_is_chunk_key(name, false, '/', 0)) return ZARR_OK;
    zarr_error *error = call->error;
    call->error = NULL;
    const zarr_status status =
        form == ZARRI_FORM_NONE ? zarri_has_metadata(call, key, does) : zarri_holds_keys(call, key, does);
    call->error = error;
    /* Any other failure is that of a link which leads nowhere, and stays. */
    return status == ZARR_ERR_MEMORY ? ZARRI_FAIL(call, ZARR_ERR_MEMORY, "out of memory") : ZARR_OK;
}

/* The marker goes last, on its own. */
static zarr_status zarri_pick_doomed(zarri_call *call, const void *context, const char *key, const char *name,
                                     bool *picked) {
    const zarri_deletion *deletion = (const zarri_deletion *)context;
    if (strcmp(name, ZARRI_MARKER_NAME) == 0) return ZARR_OK;
    *picked =
        !deletion->keep_foreign || zarri_is_metadata_name(name, strlen(name)) || zarri_has_form(name, deletion->form);
    return *picked ? ZARR_OK : zarri_leads_to_zarr(call, deletion->form, key, name, picked);
}

static zarr_status zarri_delete_child(zarri_call *call, void *context, const char *key, const char *name,
                                      bool is_prefix);

static zarr_status zarri_remove_node(zarri_call *call, const char *path, zarri_deletion *deletion) {
    /* A folder with no metadata, or with damaged metadata, may still hold arrays that are in use. */
    if (!deletion->is_array)
        ZARRI_TRY(zarri_list(call, path, zarri_deleting_flags(deletion), zarri_delete_child, deletion));
    if (!deletion->was_node) return ZARR_OK;
    if (deletion->form != ZARRI_FORM_NONE)
        ZARRI_TRY(zarri_unless_full(call, zarri_put_marker(call, path, deletion->form)));
    else if (ZARRI_IS_V2(deletion->format))
        ZARRI_TRY(zarri_barrier(call, zarri_put_below(call, path, ZARRI_V2_ATTRIBUTES_NAME, NULL)));
    return zarri_remove_metadata(call, path);
}

ZARRI_PRIVATE zarr_status zarri_remove_remains(zarri_call *call, const char *path, const zarri_deletion *deletion) {
    /* A child that was created meanwhile is not locked, so it stays whole. */
    const bool deep = deletion->is_array || (deletion->keep_foreign && deletion->form != ZARRI_FORM_NONE);
    const uint32_t flags = zarri_deleting_flags(deletion) | (deep ? +ZARR_LIST_DEEP : 0U);
    ZARRI_TRY(zarri_barrier(call, zarri_remove_keys(call, path, flags, zarri_pick_doomed, deletion)));
    return zarri_barrier(call, zarri_put_below(call, path, ZARRI_MARKER_NAME, NULL));
}

/* Finds out what the folder is, and removes a group's copy. */
static zarr_status zarri_open_doomed(zarri_call *call, const char *path, zarri_deletion *deletion) {
    zarri_document document;
    const bool keep_foreign = deletion->keep_foreign;
    deletion->was_node = deletion->is_described;
    zarr_status status = zarri_document_find(call, &document, path);
    if (status == ZARR_OK && document.text != NULL) {
        status = zarri_inspect_doomed(call, path, &document, deletion);
        deletion->was_node = status == ZARR_OK;
    }
    if (deletion->depth > 0) { /* The caller named the group above, with all that it holds. */
        deletion->keep_foreign = keep_foreign;
        if (status == ZARR_ERR_NOT_FOUND) status = zarri_forgive(call);
    }
    if (status == ZARR_OK && deletion->was_node && deletion->form == ZARRI_FORM_NONE)
        status = zarri_remove_own_copy(call, path, &document);
    zarri_document_free(call, &document);
    call->blamed = path;
    return status;
}

ZARRI_PRIVATE zarr_status zarri_delete_node(zarri_call *call, const char *path, zarri_deletion *deletion) {
    ZARRI_TRY(zarri_check_group_depth(call, deletion->depth));
    ZARRI_TRY(zarri_open_doomed(call, path, deletion));
    if (!deletion->was_node && deletion->depth == 0) return ZARR_OK;
    if (!deletion->was_node && deletion->keep_foreign) {
        ZARRI_TRY(zarri_read_marker(call, path, &deletion->form));
        if (deletion->form == ZARRI_NO_MARKER) return ZARR_OK;
    }
    const zarr_status status = zarri_remove_node(call, path, deletion);
    if (status != ZARR_OK) return zarri_barrier(call, status);
    return deletion->leaves_chunks && deletion->is_array ? ZARR_OK : zarri_remove_remains(call, path, deletion);
}

/* Locking a folder writes to it, which one that is to be kept may not allow. */
static zarr_status zarri_may_be_zarr(zarri_call *call, const char *path, bool *may) {
    uint32_t form = ZARRI_NO_MARKER;
    ZARRI_TRY(zarri_has_metadata(call, path, may));
    if (!*may) ZARRI_TRY(zarri_read_marker(call, path, &form));
    *may |= form != ZARRI_NO_MARKER;
    return ZARR_OK;
}

static zarr_status zarri_delete_child(zarri_call *call, void *context, const char *key, const char *name,
                                      bool is_prefix) {
    const zarri_deletion *parent = (const zarri_deletion *)context;
    zarri_deletion deletion = ZARR_ZERO_INIT;
    zarri_lock lock = ZARR_ZERO_INIT;
    bool doomed = is_prefix;
    (void)name;
    deletion.keep_foreign = parent->keep_foreign;
    deletion.depth = parent->depth + 1;
    zarr_status status = doomed && deletion.keep_foreign ? zarri_may_be_zarr(call, key, &doomed) : ZARR_OK;
    if (status == ZARR_OK && doomed) status = zarri_lock_take(call, &lock, key, ZARR_LOCK_NODE_EXCLUSIVE);
    if (status != ZARR_OK || !doomed) return zarri_skip_lost_and_found(call, key, status);
    status = zarri_delete_node(call, key, &deletion);
    zarri_lock_drop(call, &lock);
    return status;
}

#endif
