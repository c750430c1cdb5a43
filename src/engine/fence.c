/* Fences off a lease's earlier holders. Versions may follow content, so a holder changes the metadata's bytes before it
 * touches an object: it ends them with a line of white space that spells its token. The line stays when the shape is
 * published, so that a holder who lost the answer can tell its own text from another's with the same shape. */
#include "../format/trailer.h"
#include "writing.h"
#ifndef ZARR_NO_WRITE

typedef struct zarri_fenced_text {
    const char *root;
    uint64_t token;
} zarri_fenced_text;

static void zarri_build_fenced(zarri_text *text, const void *context) {
    const zarri_fenced_text *fenced = (const zarri_fenced_text *)context;
    zarri_json_add_value(text, fenced->root);
    zarri_add_commit_mark_of(text, fenced->root);
    zarri_add_bit_line(text, fenced->token, ZARRI_TOKEN_BITS);
}

static char *zarri_with_token(zarri_call *call, const char *root) {
    const zarri_fenced_text fenced = {root, call->batch.lease->token};
    return zarri_text_build(call, zarri_build_fenced, &fenced);
}

ZARRI_PRIVATE zarr_status zarri_raise_fence(zarri_member *member) {
    zarri_call *call = member->job->call;
    const char *key = call->blamed = member->job->array->key;
    char *text = zarri_with_token(call, member->document.root);
    if (text == NULL) return ZARR_ERR_MEMORY;
    const zarr_status status = zarri_barrier(call, zarri_put_text(call, key, text));
    zarri_release(call->allocator, text);
    return status == ZARR_ERR_OUTCOME_UNKNOWN ? zarri_restate(call, ZARR_ERR_IO) : status; /* Nobody could tell. */
}

ZARRI_PRIVATE zarr_status zarri_check_fence(zarri_call *call, const char *key, const zarr_lease *lease) {
    char spelled[ZARRI_TOKEN_BITS + 2], *stored;
    zarri_text line = zarri_text_over(spelled, sizeof spelled);
    size_t size = 0;
    zarri_add_bit_line(&line, lease->token, ZARRI_TOKEN_BITS);
    ZARRI_TRY(zarri_load_text(call, key, &stored, &size));
    const bool stands =
        stored != NULL && size > line.size && memcmp(stored + size - line.size, spelled, line.size) == 0;
    zarri_release(call->allocator, stored);
    return stands ? ZARR_OK : zarri_lease_lost(call);
}

ZARRI_PRIVATE zarr_status zarri_put_fenced(zarri_member *member, char **text) {
    zarri_call *call = member->job->call;
    const char *key = member->job->array->key;
    char *fenced = zarri_with_token(call, *text);
    if (fenced == NULL) return ZARR_ERR_MEMORY;
    zarri_release(call->allocator, *text);
    *text = fenced;
    ZARRI_TRY(zarri_check_fence(call, key, call->batch.lease));
    return zarri_put_text(call, key, fenced);
}

#endif
