/* Changes metadata under a lease. Since a lease can be lost at any moment, each key of the node is replaced only on the
 * condition that it still is what the holder first read. */
#include "io.h"
#ifndef ZARR_NO_WRITE

enum { ZARRI_MAX_LOST_LEASES = 8 };

/* The key follows, and then the version. */
typedef struct zarri_seen {
    struct zarri_seen *next;
    size_t version_size;
    bool found;
} zarri_seen;

typedef struct zarri_leased_node {
    const char *path;
    zarr_lease *outer; /* The lease that was in force before. */
    zarri_seen *seen;
    bool covers_children;
} zarri_leased_node;

static zarri_leased_node *zarri_leased_node_of(const zarri_call *call) {
    return (zarri_leased_node *)call->batch.lease->library;
}

ZARRI_PRIVATE zarr_status zarri_lease_begin(zarri_call *call, zarri_lock *lock, const char *name) {
    zarr_lease *lease = (zarr_lease *)lock->held;
    zarri_leased_node *node = (zarri_leased_node *)zarri_allocate_zeroed(call, sizeof *node, false);
    if (node == NULL) {
        zarri_lock_drop(call, lock);
        return ZARR_ERR_MEMORY;
    }
    node->path = name;
    node->outer = call->batch.lease;
    lease->library = node;
    call->batch.lease = lease;
    lock->leased = true;
    return zarri_called_back(call, ZARR_OK, "");
}

static void zarri_forget(zarri_call *call, zarri_seen **link) {
    const zarri_seen *seen = *link;
    *link = seen->next;
    zarri_release(call->allocator, seen);
}

ZARRI_PRIVATE void zarri_lease_end(zarri_call *call) {
    zarri_leased_node *node = zarri_leased_node_of(call);
    while (node->seen != NULL) zarri_forget(call, &node->seen);
    call->batch.lease = node->outer;
    zarri_release(call->allocator, node);
}

ZARRI_PRIVATE void zarri_lease_cover_children(zarri_call *call) {
    if (zarri_holds_lease(call)) zarri_leased_node_of(call)->covers_children = true;
}

/* The link to the note of key, or else the end of the list. */
static zarri_seen **zarri_find_seen(const zarri_call *call, const char *key) {
    zarri_seen **link = &zarri_leased_node_of(call)->seen;
    while (*link != NULL && strcmp((const char *)(*link + 1), key) != 0) link = &(*link)->next;
    return link;
}

static zarr_status zarri_add_seen(zarri_call *call, zarri_seen **link, const char *key, const zarri_reader *reader) {
    const size_t key_size = strlen(key) + 1, version_size = reader->found ? reader->value.version_size : 0;
    zarri_seen *seen = (zarri_seen *)zarri_allocate_zeroed(call, sizeof *seen + key_size + version_size, false);
    if (seen == NULL) return ZARR_ERR_MEMORY;
    seen->found = reader->found;
    seen->version_size = version_size;
    memcpy(seen + 1, key, key_size);
    if (version_size > 0) memcpy((char *)(seen + 1) + key_size, reader->value.version, version_size);
    *link = seen;
    return ZARR_OK;
}

#if ZARRI_REMOTE
ZARRI_PRIVATE zarr_status zarri_lease_note(zarri_call *call, const char *key, const zarri_reader *reader) {
    if (!zarri_holds_lease(call)) return ZARR_OK;
    const zarri_leased_node *node = zarri_leased_node_of(call);
    const char *name = zarri_after(key, node->path);
    if (name == NULL) return ZARR_OK;
    if (!node->covers_children && strchr(name + (*name == '/'), '/') != NULL) return ZARR_OK;
    zarri_seen **link = zarri_find_seen(call, key);
    return *link == NULL ? zarri_add_seen(call, link, key, reader) : ZARR_OK;
}
#endif

ZARRI_PRIVATE void zarri_lease_note_removal(zarri_call *call, const char *key) {
    zarri_seen *seen = *zarri_find_seen(call, key);
    if (seen != NULL) seen->found = false;
}

ZARRI_PRIVATE zarr_status zarri_lease_lost(zarri_call *call) {
    return ZARRI_FAIL(call, ZARR_ERR_TIMEOUT,
                      "another writer changed this while its lease was held; the lease is lost");
}

/* Finds out whether a commit whose answer was lost has landed. If that cannot be shown, it stays unknown. */
static zarr_status zarri_find_outcome(zarri_call *call, const char *key, zarri_bytes text) {
    zarri_call look = *call;
    char *stored;
    size_t size = 0;
    look.error = NULL;
    look.batch.lease = NULL;
    const bool landed = zarri_load_text(&look, key, &stored, &size) == ZARR_OK && stored != NULL && size == text.size &&
                        memcmp(stored, text.data, size) == 0;
    zarri_release(call->allocator, stored);
    return landed ? zarri_called_back(call, ZARR_OK, "") : +ZARR_ERR_OUTCOME_UNKNOWN;
}

static zarr_status zarri_put_as_seen(zarri_call *call, const char *key, const zarri_seen *seen, zarri_bytes text) {
    zarri_reader basis;
    zarri_sink sink;
    memset(&basis, 0, sizeof basis);
    basis.found = seen->found;
    basis.value.version = (const char *)(seen + 1) + strlen(key) + 1;
    basis.value.version_size = seen->version_size;
    ZARRI_TRY(zarri_sink_open(call, &sink, key, NULL));
    return zarri_sink_close(call, &sink, zarri_sink_write(call, &sink, text), true, &basis);
}

ZARRI_PRIVATE zarr_status zarri_lease_put(zarri_call *call, const char *key, zarri_bytes text) {
    zarri_seen **link = zarri_find_seen(call, key);
    if (*link == NULL) {
        zarri_reader reader;
        zarr_status status = zarri_reader_open(call, &reader, key, 0, false);
        if (status == ZARR_OK) status = zarri_add_seen(call, link, key, &reader);
        zarri_reader_close(call, &reader);
        if (status != ZARR_OK) return status;
    }
    const zarr_status status = zarri_put_as_seen(call, key, *link, text);
    zarri_forget(call, link);
    if (status == ZARR_ERR_CONFLICT) return zarri_lease_lost(call);
    return status == ZARR_ERR_OUTCOME_UNKNOWN ? zarri_find_outcome(call, key, text) : status;
}

#if ZARRI_REMOTE
ZARRI_PRIVATE bool zarri_starts_over(zarri_call *call, const zarri_lock *lock, zarr_status status, unsigned *attempts) {
    if (status != ZARR_ERR_TIMEOUT || !lock->leased) return false;
    if (++*attempts == ZARRI_MAX_LOST_LEASES) return false;
    zarri_error_clear(call->error);
    return true;
}
#endif

#endif
