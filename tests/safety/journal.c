#include "journal.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { KEY_SIZE = 64, MAX_VALUE = 3072, MAX_HOLDS = 64, PAUSE_US = 250 };

typedef struct change {
    struct change *older;
    char key[KEY_SIZE];
    uint64_t version;
    const zarr_batch *unsynced; /* The batch whose barrier it waits for; NULL once it is durable. */
    const zarr_lease *lease;
    bool removes, superseded;
    size_t size;
    char bytes[MAX_VALUE];
} change;

typedef struct hold {
    zarr_lease lease;
    bool lost;
    char name[KEY_SIZE];
    uint32_t mode; /* 0: free. */
} hold;

typedef struct journal {
    pthread_mutex_t mutex;
    bool conditions;
    unsigned manners;
    change *newest;
    uint64_t changes;
    hold holds[MAX_HOLDS];
} journal;

static const zarr_batch never_synced;

static void *allocate(size_t size) {
    void *memory = calloc(1, size);
    if (memory == NULL) abort();
    return memory;
}

static change *find(const journal *self, const char *key) {
    change *found = self->newest;
    while (found != NULL && strcmp(found->key, key) != 0) found = found->older;
    return found;
}

static zarr_status journal_open_value(void *context, const char *key, const zarr_read_hint *hint, zarr_value *value,
                                      zarr_error *error) {
    journal *self = context;
    (void)hint, (void)error;
    pthread_mutex_lock(&self->mutex);
    change *found = find(self, key);
    pthread_mutex_unlock(&self->mutex);
    if (found == NULL || found->removes) return ZARR_ERR_NOT_FOUND;
    *value = (zarr_value){
        .handle = found, .size = found->size, .version = &found->version, .version_size = sizeof found->version};
    return ZARR_OK;
}

static zarr_status journal_read(void *context, const zarr_value *value, const zarr_range *ranges, size_t count,
                                zarr_error *error) {
    journal *self = context;
    const change *opened = value->handle;
    (void)error;
    pthread_mutex_lock(&self->mutex);
    const bool gone = self->conditions && opened->superseded;
    pthread_mutex_unlock(&self->mutex);
    if (gone) return ZARR_ERR_CONFLICT;
    for (size_t i = 0; i < count; i++) {
        if (ranges[i].offset + ranges[i].size > opened->size) abort();
        memcpy(ranges[i].into, opened->bytes + ranges[i].offset, ranges[i].size);
    }
    return ZARR_OK;
}

static change *new_change(const zarr_batch *batch, const char *key) {
    change *made = allocate(sizeof *made);
    snprintf(made->key, sizeof made->key, "%s", key);
    made->unsynced = batch->durable ? batch : &never_synced;
    made->lease = batch->lease;
    return made;
}

static zarr_status journal_begin(void *context, zarr_batch *batch, const char *key, void **writer, zarr_error *error) {
    (void)context, (void)error;
    *writer = new_change(batch, key);
    return ZARR_OK;
}

static zarr_status journal_write(void *context, void *writer, const void *data, size_t size, zarr_error *error) {
    change *made = writer;
    (void)context, (void)error;
    if (size > MAX_VALUE - made->size) return ZARR_ERR_NO_SPACE;
    memcpy(made->bytes + made->size, data, size);
    made->size += size;
    return ZARR_OK;
}

static uint64_t digest(const change *made) {
    uint64_t hash = made->size;
    for (size_t i = 0; i < made->size; i++) hash = (hash ^ (uint8_t)made->bytes[i]) * UINT64_C(0x100000001b3);
    return hash;
}

static bool satisfies(const journal *self, const change *current, const zarr_condition *condition) {
    if (condition == NULL || (self->manners & NO_CONDITIONS) != 0) return true;
    if (current == NULL || current->removes) return condition->version == NULL || (self->manners & LAX_REMOVALS) != 0;
    return condition->version != NULL && memcmp(condition->version, &current->version, sizeof current->version) == 0;
}

static zarr_status journal_commit(void *context, void *writer, const zarr_condition *condition, zarr_error *error) {
    journal *self = context;
    change *made = writer;
    (void)error;
    pthread_mutex_lock(&self->mutex);
    change *current = find(self, made->key);
    const bool withheld = made->lease != NULL && ((const hold *)made->lease)->lost &&
                          (condition == NULL || (self->manners & LATE_CHANGES) == 0);
    const bool accepted = !withheld && satisfies(self, current, condition);
    if (accepted) {
        if (current != NULL) current->superseded = true;
        made->version = self->manners != 0 ? digest(made) : ++self->changes;
        made->older = self->newest;
        self->newest = made;
    }
    pthread_mutex_unlock(&self->mutex);
    if (!accepted) free(made);
    return accepted ? ZARR_OK : withheld ? ZARR_ERR_TIMEOUT : ZARR_ERR_CONFLICT;
}

static void journal_abort(void *context, void *writer) {
    (void)context;
    free(writer);
}

static zarr_status journal_remove(void *context, zarr_batch *batch, const char *key, const zarr_condition *condition,
                                  zarr_error *error) {
    if (condition != NULL && (((journal *)context)->manners & LAX_REMOVALS) != 0) return ZARR_ERR_UNSUPPORTED;
    change *made = new_change(batch, key);
    made->removes = true;
    return journal_commit(context, made, condition, error);
}

static zarr_status journal_barrier(void *context, zarr_batch *batch, zarr_error *error) {
    journal *self = context;
    (void)error;
    pthread_mutex_lock(&self->mutex);
    for (change *each = self->newest; each != NULL; each = each->older)
        if (each->unsynced == batch) each->unsynced = NULL;
    pthread_mutex_unlock(&self->mutex);
    return ZARR_OK;
}

/* The name directly below `prefix`, or "" if the change holds no value there. */
static bool name_below(journal *self, const change *each, const char *prefix, char *name) {
    pthread_mutex_lock(&self->mutex);
    const bool listed = !each->superseded && !each->removes && strncmp(each->key, prefix, strlen(prefix)) == 0;
    pthread_mutex_unlock(&self->mutex);
    const char *rest = listed ? each->key + strlen(prefix) : "";
    snprintf(name, KEY_SIZE, "%.*s", (int)strcspn(rest, "/"), rest);
    return strchr(rest, '/') != NULL;
}

static zarr_status journal_list(void *context, const char *prefix, uint32_t flags, zarr_key_visitor visit,
                                void *visit_context, zarr_error *error) {
    journal *self = context;
    char name[KEY_SIZE], previous[KEY_SIZE] = "";
    zarr_status status = ZARR_OK;
    (void)flags, (void)error;
    pthread_mutex_lock(&self->mutex);
    const change *newest = self->newest;
    pthread_mutex_unlock(&self->mutex);
    while (status == ZARR_OK) { /* Each round finds the next name in order, so that a folder comes once. */
        char next[KEY_SIZE] = "";
        bool next_is_prefix = false;
        for (const change *each = newest; each != NULL; each = each->older) {
            const bool is_prefix = name_below(self, each, prefix, name);
            if (strcmp(name, previous) <= 0 || (next[0] != '\0' && strcmp(name, next) >= 0)) continue;
            memcpy(next, name, KEY_SIZE);
            next_is_prefix = is_prefix;
        }
        if (next[0] == '\0') break;
        memcpy(previous, next, KEY_SIZE);
        status = visit(visit_context, next, next_is_prefix);
    }
    return status;
}

static zarr_status journal_destroy(void *context, zarr_error *error) {
    journal *self = context;
    (void)error;
    for (change *each = self->newest, *older; each != NULL; each = older) {
        older = each->older;
        free(each);
    }
    pthread_mutex_destroy(&self->mutex);
    free(self);
    return ZARR_OK;
}

static hold *try_lock(journal *self, const char *name, uint32_t mode) {
    hold *vacant = NULL;
    for (hold *each = self->holds; each < self->holds + MAX_HOLDS; each++) {
        if (each->mode == 0) vacant = each;
        if (each->mode == 0 || each->lost || strcmp(each->name, name) != 0) continue;
        if (self->manners != 0 && (mode != ZARR_LOCK_NODE_EXCLUSIVE || each->mode != mode)) continue;
        if ((self->manners & SHORT_LEASES) != 0) each->lost = true;
        else if (mode != ZARR_LOCK_NODE_SHARED || each->mode != mode) return NULL;
    }
    if (vacant == NULL) abort();
    snprintf(vacant->name, KEY_SIZE, "%s", name);
    vacant->mode = mode;
    vacant->lost = false;
    vacant->lease.token = self->manners != 0 ? ++self->changes : 0;
    return vacant;
}

static zarr_status journal_acquire(void *context, const char *name, uint32_t mode, uint32_t timeout_ms, void **held,
                                   zarr_error *error) {
    journal *self = context;
    (void)error;
    for (uint64_t waited = PAUSE_US;; waited += PAUSE_US) {
        pthread_mutex_lock(&self->mutex);
        *held = try_lock(self, name, mode);
        pthread_mutex_unlock(&self->mutex);
        if (*held != NULL) return ZARR_OK;
        if (timeout_ms != 0 && waited >= (uint64_t)timeout_ms * 1000) return ZARR_ERR_TIMEOUT;
        usleep(PAUSE_US);
    }
}

static void journal_release(void *context, void *held) {
    journal *self = context;
    pthread_mutex_lock(&self->mutex);
    ((hold *)held)->mode = 0;
    pthread_mutex_unlock(&self->mutex);
}

static zarr_status open_with(zarr_store **store, bool conditions, unsigned manners, const zarr_store_options *options,
                             zarr_error *error) {
    const uint32_t leases = manners != 0 ? ZARR_STORE_LEASES | ZARR_STORE_REMOTE : 0;
    journal *self = allocate(sizeof *self);
    pthread_mutex_init(&self->mutex, NULL);
    self->conditions = conditions;
    self->manners = manners;
    const zarr_driver driver = {.context = self,
                                .promises = conditions ? ZARR_STORE_CONDITIONS | leases : 0,
                                .open = journal_open_value,
                                .read = journal_read,
                                .begin = journal_begin,
                                .write = journal_write,
                                .commit = journal_commit,
                                .abort = journal_abort,
                                .remove = journal_remove,
                                .barrier = journal_barrier,
                                .list = journal_list,
                                .destroy = journal_destroy,
                                .locks = {.context = self, .acquire = journal_acquire, .release = journal_release}};
    const zarr_status status = zarr_store_open(store, &driver, options, error);
    if (status != ZARR_OK) journal_destroy(self, NULL);
    return status;
}

zarr_status journal_open(zarr_store **store, bool conditions, const zarr_store_options *options, zarr_error *error) {
    return open_with(store, conditions, 0, options, error);
}

zarr_status journal_open_leased(zarr_store **store, unsigned manners, const zarr_store_options *options,
                                zarr_error *error) {
    return open_with(store, true, manners, options, error);
}

unsigned journal_unsynced(const zarr_store *store) {
    const journal *self = zarr_store_driver(store)->context;
    unsigned count = 0;
    for (const change *each = self->newest; each != NULL; each = each->older) count += each->unsynced != NULL;
    return count;
}

zarr_status journal_open_after_cut(zarr_store **copy, const zarr_store *store, uint64_t kept, zarr_error *error) {
    const journal *self = zarr_store_driver(store)->context;
    const zarr_status status = journal_open(copy, false, NULL, error);
    if (status != ZARR_OK) return status;
    journal *survivor = zarr_store_driver(*copy)->context;
    for (const change *each = self->newest; each != NULL; each = each->older) {
        const bool lost = each->unsynced != NULL && (kept & 1) == 0;
        if (each->unsynced != NULL) kept >>= 1;
        if (lost || find(survivor, each->key) != NULL) continue;
        change *same = memcpy(allocate(sizeof *same), each, sizeof *same);
        same->unsynced = NULL;
        same->superseded = false;
        journal_commit(survivor, same, NULL, NULL);
    }
    return ZARR_OK;
}
