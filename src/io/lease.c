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
    zarri_seen *seen;  /* The list is under the store's mutex. Only one thread at a time deals with any one key. */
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

ZARRI_PRIVATE void zarri_lease_end(zarri_call *call) {
    zarri_leased_node *node = zarri_leased_node_of(call);
    while (node->seen != NULL) {
        const zarri_seen *seen = node->seen;
        node->seen = seen->next;
        zarri_release(call->allocator, seen);
    }
    call->batch.lease = node->outer;
    zarri_release(call->allocator, node);
}

ZARRI_PRIVATE void zarri_lease_cover_children(zarri_call *call) {
    if (zarri_holds_lease(call)) zarri_leased_node_of(call)->covers_children = true;
}

/* Takes the note of `key` off the list. Gives NULL if there is none. */
static zarri_seen *zarri_take_seen(const zarri_call *call, const char *key) {
    zarri_enter(call->store);
    zarri_seen **link = &zarri_leased_node_of(call)->seen;
    while (*link != NULL && strcmp((const char *)(*link + 1), key) != 0) link = &(*link)->next;
    zarri_seen *seen = *link;
    if (seen != NULL) *link = seen->next;
    zarri_leave(call->store);
    return seen;
}

static void zarri_keep_seen(const zarri_call *call, zarri_seen *seen) {
    zarri_leased_node *node = zarri_leased_node_of(call);
    zarri_enter(call->store);
    seen->next = node->seen;
    node->seen = seen;
    zarri_leave(call->store);
}

static zarri_seen *zarri_new_seen(zarri_call *call, const char *key, const zarri_reader *reader) {
    const size_t key_size = strlen(key) + 1, version_size = reader->found ? reader->value.version_size : 0;
    zarri_seen *seen = (zarri_seen *)zarri_allocate_zeroed(call, sizeof *seen + key_size + version_size, false);
    if (seen == NULL) return NULL;
    seen->found = reader->found;
    seen->version_size = version_size;
    memcpy(seen + 1, key, key_size);
    if (version_size > 0) memcpy((char *)(seen + 1) + key_size, reader->value.version, version_size);
    return seen;
}

#if ZARRI_REMOTE
ZARRI_PRIVATE zarr_status zarri_lease_note(zarri_call *call, const char *key, const zarri_reader *reader) {
    if (!zarri_holds_lease(call)) return ZARR_OK;
    const zarri_leased_node *node = zarri_leased_node_of(call);
    const char *name = zarri_after(key, node->path);
    if (name == NULL) return ZARR_OK;
    if (!node->covers_children && strchr(name + (*name == '/'), '/') != NULL) return ZARR_OK;
    zarri_seen *seen = zarri_take_seen(call, key);
    if (seen == NULL) seen = zarri_new_seen(call, key, reader);
    if (seen == NULL) return ZARR_ERR_MEMORY;
    zarri_keep_seen(call, seen);
    return ZARR_OK;
}
#endif

ZARRI_PRIVATE void zarri_lease_note_removal(zarri_call *call, const char *key) {
    zarri_seen *seen = zarri_take_seen(call, key);
    if (seen == NULL) return;
    seen->found = false;
    zarri_keep_seen(call, seen);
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
    const zarri_seen *seen = zarri_take_seen(call, key);
    if (seen == NULL) {
        zarri_reader reader;
        const zarr_status opened = zarri_reader_open(call, &reader, key, 0, false);
        if (opened == ZARR_OK) seen = zarri_new_seen(call, key, &reader);
        zarri_reader_close(call, &reader);
        if (seen == NULL) return opened != ZARR_OK ? opened : +ZARR_ERR_MEMORY;
    }
    const zarr_status status = zarri_put_as_seen(call, key, seen, text);
    zarri_release(call->allocator, seen);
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
