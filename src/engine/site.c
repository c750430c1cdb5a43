/* Clears the place of a new node. An array would take files that are named like its chunks for its own, and a v2 node
 * a .zattrs. They go only if the caller said so, or on evidence that an interrupted change of ours left them. */
#include "tree.h"
#ifndef ZARR_NO_WRITE

enum { ZARRI_SITE_LISTING = ZARR_LIST_DEEP | ZARR_LIST_TO_DELETE };

#define ZARRI_IN_THE_WAY "the new node would take this file for its own; move it away, or overwrite"

typedef struct zarri_sweep {
    const zarri_site *site;
    uint32_t form; /* Of the chunk keys that may go, or ZARRI_NO_MARKER if nothing may. */
    bool removes;  /* In a second listing, once all keys have passed. */
} zarri_sweep;

/* Chunks of another rank would be in the way too. But without the "c", numbers could be someone's dates or versions. */
static bool zarri_is_in_the_way(const zarri_meta *meta, const char *name) {
    return zarri_is_chunk_key(name, meta->prefixed_keys, meta->separator,
                              meta->prefixed_keys ? 0 : ZARRI_MAX(meta->rank, 1));
}

static bool zarri_may_go(const zarri_sweep *sweep, const char *name) {
    return ZARRI_MORE_CHECKS ? zarri_has_form(name, sweep->form) : sweep->form != ZARRI_NO_MARKER;
}

/* What a deletion spared was no part of the old node either, and matters only where the new one keeps its chunks. */
static bool zarri_is_spared(const zarri_site *site, const char *name) {
    return ZARRI_MORE_OPTIONS && site->was_node && zarri_after(name, "c/") == NULL && (*name < '0' || *name > '9');
}

static zarr_status zarri_check_key(zarri_call *call, void *context, const char *key, const char *name, bool is_prefix) {
    const zarri_sweep *sweep = (const zarri_sweep *)context;
    const char *last = zarri_last_name(name);
    (void)is_prefix;
    if (last != name && zarri_is_metadata_name(last, strlen(last)) && !zarri_is_spared(sweep->site, name))
        return ZARRI_FAIL(call, ZARR_ERR_EXISTS, "this node would lie inside the new array");
    if (!zarri_is_in_the_way(sweep->site->array, name)) return ZARR_OK;
    if (!zarri_may_go(sweep, name)) return ZARRI_FAIL(call, ZARR_ERR_EXISTS, ZARRI_IN_THE_WAY);
    return sweep->removes ? zarri_remove(call, key) : ZARR_OK;
}

/* Nothing is lost with a .zattrs that is empty, or is what the new node gets anyway. */
static bool zarri_is_redundant(zarri_call *call, const zarri_site *site, zarri_document *attributes) {
    if (site->v2_attributes != NULL && strcmp(attributes->text, site->v2_attributes) == 0) return true;
    const bool is_json = zarri_json_check(call, attributes->text, attributes->size, true, &attributes->root) == ZARR_OK;
    zarri_forgive(call);
    return is_json && *attributes->root == '{' && zarri_json_first(attributes->root) == NULL;
}

static zarr_status zarri_check_attributes(zarri_call *call, const zarri_site *site) {
    zarri_document attributes = ZARR_ZERO_INIT;
    zarr_status status = zarri_document_load(call, &attributes, site->path, ZARRI_V2_ATTRIBUTES_NAME);
    if (attributes.text != NULL && !zarri_is_redundant(call, site, &attributes))
        status = ZARRI_FAIL(call, ZARR_ERR_EXISTS, ZARRI_IN_THE_WAY);
    zarri_document_free(call, &attributes);
    return status;
}

static bool zarri_site_is_v2(const zarri_site *site) {
    return ZARRI_IS_V2(2) && site->is_v2;
}

/* Whether chunks can be in the way, and be found. */
static bool zarri_site_has_chunks(const zarri_call *call, const zarri_site *site) {
    return site->array != NULL && call->store->driver.list != NULL;
}

/* Returns ZARR_ERR_EXISTS for a key that is in the way and may not go. */
static zarr_status zarri_check_site(zarri_call *call, zarri_sweep *sweep) {
    const zarri_site *site = sweep->site;
    if (zarri_site_has_chunks(call, site))
        ZARRI_TRY(zarri_list(call, site->path, ZARRI_SITE_LISTING, zarri_check_key, sweep));
    return zarri_site_is_v2(site) && sweep->form == ZARRI_NO_MARKER ? zarri_check_attributes(call, site) : ZARR_OK;
}

/* Whether a change is under way at the site, or was: then only the lock can tell what is in the way. */
static zarr_status zarri_site_is_busy(zarri_call *call, zarri_site *site, bool *busy) {
    uint32_t lock, form;
    ZARRI_TRY(zarri_read_lock_key(call, site->path, &lock));
    ZARRI_TRY(zarri_read_marker(call, site->path, &form));
    ZARRI_TRY(zarri_has_metadata(call, site->path, busy));
    site->had_old_lock = lock == ZARRI_OLD_LOCK_KEY && !*busy;
    *busy |= lock != ZARRI_NO_LOCK_KEY || form != ZARRI_NO_MARKER;
    return ZARR_OK;
}

/* A new lock file is empty for a moment, like 1.0's. So a create that is refused takes no lock, which one that races
 * with it could take for evidence. A refusal must hold three times, since others may create and delete meanwhile. */
ZARRI_PRIVATE zarr_status zarri_site_inspect(zarri_call *call, zarri_site *site) {
    zarri_sweep sweep = {site, ZARRI_NO_MARKER, false};
    bool busy = false;
    for (unsigned round = 1; !busy; round++) {
        const zarr_status status = zarri_check_site(call, &sweep);
        if (status != ZARR_ERR_EXISTS || round == 3) return status;
        zarri_forgive(call);
        ZARRI_TRY(zarri_site_is_busy(call, site, &busy));
    }
    return ZARR_OK;
}

/* Turns the lock that 1.0 left into a marker, which outlasts an interruption of this call. Where chunks start with "c",
 * bare numbers were not that array's. */
static zarr_status zarri_mark_old_deletion(zarri_call *call, const zarri_site *site, uint32_t *form) {
    uint32_t held = 0;
    if (call->store->driver.list != NULL)
        ZARRI_TRY(zarri_survey(call, site->path, ZARRI_FORM_PREFIXED, ZARRI_HOLDS_CHUNKS, &held));
    *form = (held & ZARRI_HOLDS_CHUNKS) != 0 ? ZARRI_FORM_PREFIXED : ZARRI_FORM_ANY;
    const zarr_status status = zarri_put_marker(call, site->path, *form);
    return status == ZARR_ERR_NO_SPACE ? zarri_forgive(call) : status;
}

static zarr_status zarri_pick_leftover(zarri_call *call, const void *context, const char *key, const char *name,
                                       bool *picked) {
    const zarri_sweep *sweep = (const zarri_sweep *)context;
    (void)call;
    (void)key;
    *picked = zarri_is_in_the_way(sweep->site->array, name) ||
              (sweep->form != ZARRI_FORM_ANY && zarri_has_form(name, sweep->form));
    return ZARR_OK;
}

/* The small build has no requests to make in parallel, and reuses the check's code. */
static zarr_status zarri_remove_leftovers(zarri_call *call, zarri_sweep *sweep) {
    const zarri_site *site = sweep->site;
    sweep->removes = true;
    if (zarri_site_has_chunks(call, site))
        ZARRI_TRY(ZARRI_MORE_CHECKS
                      ? zarri_remove_keys(call, site->path, ZARRI_SITE_LISTING, zarri_pick_leftover, sweep)
                      : zarri_list(call, site->path, ZARRI_SITE_LISTING, zarri_check_key, sweep));
    if (!zarri_site_is_v2(site)) return ZARR_OK;
    if (site->array == NULL) ZARRI_TRY(zarri_put_below(call, site->path, ZARRI_V2_CONSOLIDATED_NAME, NULL));
    return zarri_put_below(call, site->path, ZARRI_V2_ATTRIBUTES_NAME, NULL);
}

/* They come before the metadata, so a marker vouches for them until that is there. */
static zarr_status zarri_put_v2_attributes(zarri_call *call, const zarri_site *site) {
    ZARRI_TRY(zarri_put_marker(call, site->path, ZARRI_FORM_NONE));
    return zarri_put_below(call, site->path, ZARRI_V2_ATTRIBUTES_NAME, site->v2_attributes);
}

ZARRI_PRIVATE zarr_status zarri_site_prepare(zarri_call *call, const zarri_site *site) {
    zarri_sweep sweep = {site, ZARRI_NO_MARKER, false};
    if (site->array == NULL && !zarri_site_is_v2(site)) return ZARR_OK;
    ZARRI_TRY(zarri_read_marker(call, site->path, &sweep.form));
    if (ZARRI_LOCK_KEYS && site->had_old_lock && sweep.form == ZARRI_NO_MARKER)
        ZARRI_TRY(zarri_mark_old_deletion(call, site, &sweep.form));
    const bool is_marked = sweep.form != ZARRI_NO_MARKER, overwrites = ZARRI_MORE_OPTIONS && site->overwrites;
    if (overwrites) sweep.form = ZARRI_FORM_ANY;
    ZARRI_TRY(zarri_check_site(call, &sweep));
    if (is_marked || overwrites) ZARRI_TRY(zarri_barrier(call, zarri_remove_leftovers(call, &sweep)));
    if (zarri_site_is_v2(site) && site->v2_attributes != NULL) return zarri_put_v2_attributes(call, site);
    return is_marked ? zarri_put_below(call, site->path, ZARRI_MARKER_NAME, NULL) : ZARR_OK;
}

ZARRI_PRIVATE zarr_status zarri_site_finish(zarri_call *call, const zarri_site *site) {
    if (!zarri_site_is_v2(site) || site->v2_attributes == NULL) return ZARR_OK;
    return zarri_barrier(call, zarri_put_below(call, site->path, ZARRI_MARKER_NAME, NULL));
}

ZARRI_PRIVATE void zarri_mark_orphans(zarri_call call, const char *path, const zarri_meta *meta) {
    const uint32_t form = meta->prefixed_keys ? (uint32_t)ZARRI_FORM_PREFIXED : ZARRI_MAX(meta->rank, 1);
    zarri_lock lock;
    uint32_t held = 0;
    bool is_node = true;
    call.error = NULL;
    if (zarri_has_metadata(&call, path, &is_node) != ZARR_OK || is_node) return;
    if (zarri_lock_take(&call, &lock, path, ZARR_LOCK_NODE_EXCLUSIVE) != ZARR_OK) return;
    if (zarri_has_metadata(&call, path, &is_node) == ZARR_OK && !is_node)
        zarri_survey(&call, path, form, ZARRI_HOLDS_CHUNKS, &held);
    if ((held & ZARRI_HOLDS_CHUNKS) != 0) zarri_put_marker(&call, path, form);
    zarri_lock_drop(&call, &lock);
}

#endif
