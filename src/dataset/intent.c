/* A commit's intent: the attributes that come with its rows. It is durable before any shape is, so whoever completes
 * the commit has them. A commit without attributes needs none, since the marks say all the rest. */
#include "dataset.h"
#ifndef ZARR_NO_WRITE

enum { ZARRI_INTENT_VERSION = 1 };

typedef struct zarri_intent {
    const char *dim;
    uint64_t length;
    const char *attributes;
} zarri_intent;

static void zarri_build_intent(zarri_text *text, const void *context) {
    const zarri_intent *intent = (const zarri_intent *)context;
    zarri_text_print(text, "{\"version\": %d, \"length\": %llu, \"dim\": ", ZARRI_INTENT_VERSION,
                     ZARRI_ULL(intent->length));
    zarri_json_add_string(text, intent->dim, strlen(intent->dim));
    zarri_text_print(text, ", \"attributes\": %s}\n", intent->attributes);
}

ZARRI_PRIVATE zarr_status zarri_put_intent(zarri_dataset_call *on, uint64_t length, const char *attributes) {
    const zarri_intent intent = {on->dataset->dim, length, attributes};
    zarri_call *call = &on->call;
    call->blamed = on->dataset->path;
    if (on->other_intent)
        return ZARRI_FAIL(call, ZARR_ERR_CONFLICT,
                          "a commit along another dimension is unfinished; commit there first");
    char *text = zarri_text_build(call, zarri_build_intent, &intent);
    if (text == NULL) return ZARR_ERR_MEMORY;
    const zarr_status status = zarri_put_below(call, on->dataset->path, ZARRI_INTENT_NAME, text);
    zarri_release(call->allocator, text);
    return status;
}

ZARRI_PRIVATE zarr_status zarri_load_intent(zarri_dataset_call *on, zarri_document *intent, uint64_t length,
                                            const char **attributes) {
    zarri_call *call = &on->call;
    uint64_t number = 0;
    *attributes = NULL;
    on->other_intent = false;
    ZARRI_TRY(zarri_document_load(call, intent, on->dataset->path, ZARRI_INTENT_NAME));
    if (intent->text == NULL) return ZARR_OK;
    ZARRI_TRY(zarri_json_check(call, intent->text, intent->size, true, &intent->root));
    const char *version = zarri_json_get(intent->root, "version"), *given = zarri_json_get(intent->root, "attributes");
    if (!zarri_json_unsigned(version, ZARRI_INTENT_VERSION, &number) || !zarri_json_opens(given, '{'))
        return ZARRI_JSON_FAIL(call, ZARR_ERR_UNSUPPORTED, "its version", version, "expected a commit of version 1");
    on->other_intent = !zarri_json_is(zarri_json_get(intent->root, "dim"), on->dataset->dim);
    if (on->other_intent) zarri_document_free(call, intent);
    else if (zarri_json_unsigned(zarri_json_get(intent->root, "length"), length, &number) && number == length)
        *attributes = given;
    return ZARR_OK;
}

ZARRI_PRIVATE zarr_status zarri_drop_intent(zarri_dataset_call *on) {
    return zarri_barrier(&on->call, zarri_put_below(&on->call, on->dataset->path, ZARRI_INTENT_NAME, NULL));
}

#endif
