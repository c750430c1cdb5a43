/* Statuses and their messages. */
#include "base.h"

enum { ZARRI_MAX_KEY_IN_MESSAGE = 100 };

ZARR_API const char *zarr_status_name(zarr_status status) {
    static const char names[][25] = {"ZARR_OK",
                                     "ZARR_ERR_ARGUMENT",
                                     "ZARR_ERR_RANGE",
                                     "ZARR_ERR_BUFFER",
                                     "ZARR_ERR_NOT_FOUND",
                                     "ZARR_ERR_EXISTS",
                                     "ZARR_ERR_TYPE",
                                     "ZARR_ERR_METADATA",
                                     "ZARR_ERR_CORRUPT",
                                     "ZARR_ERR_UNSUPPORTED",
                                     "ZARR_ERR_LIMIT",
                                     "ZARR_ERR_MEMORY",
                                     "ZARR_ERR_IO",
                                     "ZARR_ERR_NO_SPACE",
                                     "ZARR_ERR_PERMISSION",
                                     "ZARR_ERR_TIMEOUT",
                                     "ZARR_ERR_CONFLICT",
                                     "ZARR_ERR_OUTCOME_UNKNOWN",
                                     "ZARR_ERR_STALE",
                                     "ZARR_ERR_CANCELLED"};
    return status >= 0 && (size_t)status < ZARRI_COUNT(names) ? names[status] : "unknown status";
}

ZARRI_PRIVATE void zarri_error_clear(zarr_error *error) {
    if (error == NULL) return;
    error->status = ZARR_OK;
    error->names_key = false;
    error->needed = 0;
    error->message[0] = '\0';
}

/* A long key loses its start, so that the cause still fits. */
static void zarri_add_key(zarri_text *text, const char *key) {
    const size_t size = strlen(key);
    if (size > ZARRI_MAX_KEY_IN_MESSAGE) {
        key += size - ZARRI_MAX_KEY_IN_MESSAGE;
        while ((*key & 0xc0) == 0x80) key++;
        zarri_text_add(text, "...", 3);
    }
    zarri_text_print(text, "%s: ", size > 0 ? key : "/");
}

ZARRI_PRIVATE void zarri_report(zarri_call *call, zarr_status status, const char *format, ...) {
    zarr_error *error = call->error;
    if (error == NULL) return;
    error->status = status;
    error->names_key = call->key != NULL;
    error->needed = 0;
    zarri_text text = zarri_text_over(error->message, sizeof error->message);
    if (call->key != NULL) zarri_add_key(&text, call->key);
    va_list arguments;
    va_start(arguments, format);
    zarri_text_vprint(&text, format, arguments);
    va_end(arguments);
    char *end = error->message;
    for (; *end != '\0'; end++)
        if ((uint8_t)*end < ' ') *end = ' ';
    if (text.size < text.capacity) return;
    while (end > error->message && (uint8_t)end[-1] >= 0x80) *--end = '\0'; /* No half characters. */
}

ZARRI_PRIVATE zarr_status zarri_restate(zarri_call *call, zarr_status status) {
    if (call->error != NULL) call->error->status = status;
    return status;
}

ZARRI_PRIVATE void zarri_note_needed(zarri_call *call, uint64_t bytes) {
    if (call->error != NULL) call->error->needed = bytes;
}

ZARR_API zarr_status zarr_error_set(zarr_error *error, zarr_status status, const char *key, const char *cause) {
    zarri_call call = ZARR_ZERO_INIT;
    call.error = error;
    call.key = key;
    return ZARRI_FAIL(&call, status, "%s", cause != NULL ? cause : "failed");
}
