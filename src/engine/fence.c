/* Fences off a lease's earlier holders. Versions may follow content, so a holder changes the metadata's bytes before it
 * touches an object: it ends them with a line of white space that spells its token. The mark stays when the shape is
 * published, so that a holder who lost the answer can tell its own text from another's with the same shape. */
#include "remote.h"
#ifndef ZARR_NO_WRITE

enum { ZARRI_MARK_BITS = 64 };

typedef struct zarri_marking {
    const char *root;
    uint64_t token;
} zarri_marking;

static void zarri_add_mark(zarri_text *text, uint64_t token) {
    for (int bit = 0; bit < ZARRI_MARK_BITS; bit++) zarri_text_add(text, (token >> bit & 1) != 0 ? "\t" : " ", 1);
    zarri_text_add(text, "\n", 1);
}

static void zarri_build_marked(zarri_text *text, const void *context) {
    const zarri_marking *marking = (const zarri_marking *)context;
    zarri_json_add_value(text, marking->root);
    zarri_text_add(text, "\n", 1);
    zarri_add_mark(text, marking->token);
}

static char *zarri_marked(zarri_call *call, const char *root) {
    const zarri_marking marking = {root, call->batch.lease->token};
    return zarri_text_build(call, zarri_build_marked, &marking);
}

ZARRI_PRIVATE zarr_status zarri_raise_fence(zarri_job *job, const char *root) {
    zarri_call *call = job->call;
    call->blamed = job->array->key;
    char *text = zarri_marked(call, root);
    if (text == NULL) return ZARR_ERR_MEMORY;
    const zarr_status status = zarri_barrier(call, zarri_put_text(call, call->blamed, text));
    zarri_release(call->allocator, text);
    return status == ZARR_ERR_OUTCOME_UNKNOWN ? zarri_restate(call, ZARR_ERR_IO) : status; /* Nobody could tell. */
}

ZARRI_PRIVATE zarr_status zarri_check_fence(zarri_call *call, const char *key, const zarr_lease *lease) {
    char spelled[ZARRI_MARK_BITS + 2], *stored;
    zarri_text mark = zarri_text_over(spelled, sizeof spelled);
    size_t size = 0;
    zarri_add_mark(&mark, lease->token);
    call->blamed = key;
    ZARRI_TRY(zarri_load_text(call, key, &stored, &size));
    const bool stands =
        stored != NULL && size > mark.size && memcmp(stored + size - mark.size, spelled, mark.size) == 0;
    zarri_release(call->allocator, stored);
    return stands ? ZARR_OK : zarri_lease_lost(call);
}

ZARRI_PRIVATE zarr_status zarri_put_fenced(zarri_call *call, char **text) {
    char *marked = zarri_marked(call, *text);
    if (marked == NULL) return ZARR_ERR_MEMORY;
    zarri_release(call->allocator, *text);
    *text = marked;
    ZARRI_TRY(zarri_check_fence(call, call->blamed, call->batch.lease));
    return zarri_put_text(call, call->blamed, marked);
}

#endif
