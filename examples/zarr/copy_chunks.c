/* Moves stored objects to the target as they are, several at a time. */
#include "copy.h"

#include <stdlib.h>
#include <string.h>

/* Syncing and requests mostly wait, so threads pay even where cores are few. */
enum { LEAST_THREADS = 8, MAX_ROUND = 1024, ROUNDS = 100 };

typedef struct mover {
    copier *copy;
    const planned_node *node;
    zarr_store *source;
    const char *path; /* The array's, in that store. */
    bool skips_present;
    char *keys[MAX_ROUND];
    size_t count, next;
    uint64_t moved;
    bool failed;
    zarr_error error; /* The first. */
} mover;

static zarr_status move_object(const mover *move, const char *key, zarr_batch *batch, zarr_error *error) {
    const char *path = move->node->to, *name = key + strlen(move->path) + (*move->path != '\0');
    zarr_store *target = move->copy->to->store;
    bool present = false;
    char *new_key;
    if (asprintf(&new_key, "%s%s%s", path, *path != '\0' ? "/" : "", name) < 0)
        return zarr_error_set(error, ZARR_ERR_MEMORY, key, "out of memory");
    zarr_status status = move->skips_present ? has_key(target, new_key, &present, error) : ZARR_OK;
    if (status == ZARR_OK && !present) status = copy_value(move->source, key, target, new_key, batch, error);
    free(new_key);
    return status;
}

static void *move_objects(void *context) {
    mover *move = context;
    zarr_batch batch = start_batch(move->copy->to);
    zarr_error error = {0};
    zarr_status status = ZARR_OK;
    for (size_t i; status == ZARR_OK && !__atomic_load_n(&move->failed, __ATOMIC_RELAXED) &&
                   (i = __atomic_fetch_add(&move->next, 1, __ATOMIC_RELAXED)) < move->count;)
        status = move_object(move, move->keys[i], &batch, &error);
    error.status = end_batch(move->copy->to->store, &batch, status, &error);
    if (error.status != ZARR_OK && !__atomic_exchange_n(&move->failed, true, __ATOMIC_RELAXED)) move->error = error;
    return NULL;
}

static void finish_round(mover *move) {
    const copier *copy = move->copy;
    const zarr_driver *draft = zarr_store_driver(copy->draft);
    const size_t threads = count_threads(copy->to, LEAST_THREADS);
    move->next = 0;
    run_on_threads(move->count < threads ? move->count : threads, move_objects, move);
    if (move->failed) fail(copy->to, "cannot copy %s", move->error.message);
    for (size_t i = 0; i < move->count; i++) {
        if (move->source == copy->draft) draft->remove(draft->context, &(zarr_batch){0}, move->keys[i], NULL, NULL);
        free(move->keys[i]);
    }
    move->moved += move->count;
    move->count = 0;
    if (move->source != copy->draft) show_copied(copy, move->node, move->moved, move->node->objects);
}

/* Rounds are short where objects are few, so that the bar moves. */
static bool add_object(void *context, const char *key, const zarr_region *region) {
    mover *move = context;
    (void)region;
    if ((move->keys[move->count++] = strdup(key)) == NULL) fail(move->copy->to, "out of memory");
    const bool is_enough = move->source != move->copy->draft && move->count > move->node->objects / ROUNDS &&
                           move->count >= 2 * count_threads(move->copy->to, LEAST_THREADS);
    if (move->count == MAX_ROUND || is_enough) finish_round(move);
    return true;
}

void move_chunks(copier *copy, const planned_node *node, zarr_array *drafted, const zarr_region *box) {
    static mover move;
    const bool is_drafted = drafted != NULL;
    move = (mover){.copy = copy,
                   .node = node,
                   .source = is_drafted ? copy->draft : copy->from->store,
                   .path = is_drafted ? node->to : node->from,
                   .skips_present = copy->resumes && !is_drafted};
    check(copy->from, is_drafted ? zarr_list_chunks(drafted, box, true, add_object, &move, NULL, &copy->from->error)
                                 : list_objects(copy->from, add_object, &move));
    finish_round(&move);
}
