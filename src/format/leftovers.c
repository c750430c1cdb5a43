/* Tells chunks from other keys without their array's metadata, and reads the evidence of unfinished changes. */
#include "leftovers.h"

#define ZARRI_LOCK_KEY_NAME ".node.__lock"

ZARRI_PRIVATE uint32_t zarri_form_of(const zarri_document *document, bool sound) {
    const char *settings;
    if (document->kind != ZARR_NODE_ARRAY) return ZARRI_FORM_NONE;
    if (!sound) return document->format == 3 ? ZARRI_FORM_PREFIXED : ZARRI_FORM_ANY;
    const char *encoding = zarri_extension(zarri_json_get(document->root, "chunk_key_encoding"), &settings);
    if (document->format == 3 && !zarri_json_is(encoding, "v2")) return ZARRI_FORM_PREFIXED;
    const size_t rank = zarri_json_count(zarri_json_get(document->root, "shape"));
    return rank <= ZARR_MAX_RANK ? (uint32_t)ZARRI_MAX(rank, 1) : (uint32_t)ZARRI_FORM_ANY;
}

static bool zarri_has_either_separator(const char *name, bool prefixed, uint32_t parts) {
    return zarri_is_chunk_key(name, prefixed, '/', parts) || zarri_is_chunk_key(name, prefixed, '.', parts);
}

ZARRI_PRIVATE bool zarri_has_form(const char *name, uint32_t form) {
    if (form == ZARRI_FORM_ANY) return zarri_has_either_separator(name, *name == 'c', 0);
    if (form == ZARRI_FORM_PREFIXED) return zarri_has_either_separator(name, true, 0);
    return form != ZARRI_FORM_NONE && form != ZARRI_NO_MARKER && zarri_has_either_separator(name, false, form);
}

static uint32_t zarri_parse_form(const char *text) {
    uint32_t parts = 0;
    if (*text == 'c') return ZARRI_FORM_PREFIXED;
    if (*text == '*') return ZARRI_FORM_ANY;
    for (; *text >= '0' && *text <= '9' && parts <= ZARR_MAX_RANK; text++) parts = 10 * parts + (uint32_t)(*text - '0');
    return parts <= ZARR_MAX_RANK ? parts : (uint32_t)ZARRI_FORM_NONE;
}

ZARRI_PRIVATE zarr_status zarri_read_marker(zarri_call *call, const char *path, uint32_t *form) {
    zarri_document marker = ZARR_ZERO_INIT;
    const zarr_status status = zarri_document_load(call, &marker, path, ZARRI_MARKER_NAME);
    if (marker.text == NULL) *form = ZARRI_NO_MARKER;
    else *form = ZARRI_MORE_CHECKS ? zarri_parse_form(marker.text) : (uint32_t)ZARRI_FORM_ANY;
    zarri_document_free(call, &marker);
    return status;
}

/* Release 1.0's lock files are empty, and its leases have no version. */
static bool zarri_is_old_lock(const zarri_document *lock) {
    return lock->size == 0 || (zarri_after(lock->text, "holder ") != NULL && strstr(lock->text, "\nversion ") == NULL);
}

ZARRI_PRIVATE zarr_status zarri_read_lock_key(zarri_call *call, const char *path, uint32_t *found) {
    zarri_document lock = ZARR_ZERO_INIT;
    const zarr_status status = ZARRI_LOCK_KEYS ? zarri_document_load(call, &lock, path, ZARRI_LOCK_KEY_NAME) : ZARR_OK;
    *found = lock.text == NULL ? ZARRI_NO_LOCK_KEY : zarri_is_old_lock(&lock) ? ZARRI_OLD_LOCK_KEY : ZARRI_NEW_LOCK_KEY;
    zarri_document_free(call, &lock);
    return status;
}

ZARRI_PRIVATE zarr_status zarri_is_unfinished(zarri_call *call, const char *path, bool *unfinished) {
    uint32_t form, lock;
    ZARRI_TRY(zarri_read_marker(call, path, &form));
    ZARRI_TRY(zarri_read_lock_key(call, path, &lock));
    *unfinished = form != ZARRI_NO_MARKER || lock == ZARRI_OLD_LOCK_KEY;
    return ZARR_OK;
}

typedef struct zarri_findings {
    uint32_t form;
    uint32_t enough;
    uint32_t found;
} zarri_findings;

static zarr_status zarri_survey_key(zarri_call *call, void *context, const char *key, const char *name,
                                    bool is_prefix) {
    zarri_findings *findings = (zarri_findings *)context;
    const char *last = zarri_last_name(name);
    (void)call;
    (void)key;
    (void)is_prefix;
    if (zarri_has_form(name, findings->form)) findings->found |= ZARRI_HOLDS_CHUNKS;
    else if (!zarri_is_metadata_name(last, strlen(last))) findings->found |= ZARRI_HOLDS_OTHERS;
    else if (last != name) findings->found |= ZARRI_HOLDS_NODES;
    return (findings->found & findings->enough) != 0 ? ZARR_ERR_CANCELLED : ZARR_OK;
}

ZARRI_PRIVATE zarr_status zarri_survey(zarri_call *call, const char *path, uint32_t form, uint32_t enough,
                                       uint32_t *found) {
    zarri_findings findings = {form, enough, 0};
    const zarr_status status =
        zarri_list(call, path, ZARR_LIST_DEEP | ZARR_LIST_TO_DELETE, zarri_survey_key, &findings);
    *found = findings.found;
    return (findings.found & enough) != 0 ? zarri_forgive(call) : status;
}
