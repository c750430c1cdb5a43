/* Statuses and their messages. */
#include "base.h"

enum { ZARRI_MAX_KEY_IN_MESSAGE = 100 };

/* In the order of their numbers. */
#define ZARRI_STATUS_NAMES(prefix)                                                                                     \
    "ZARR_OK\0" prefix "ARGUMENT\0" prefix "RANGE\0" prefix "BUFFER\0" prefix "NOT_FOUND\0" prefix "EXISTS\0" prefix   \
    "TYPE\0" prefix "METADATA\0" prefix "CORRUPT\0" prefix "UNSUPPORTED\0" prefix "LIMIT\0" prefix "MEMORY\0" prefix   \
    "IO\0" prefix "NO_SPACE\0" prefix "PERMISSION\0" prefix "TIMEOUT\0" prefix "CONFLICT\0" prefix                     \
    "OUTCOME_UNKNOWN\0" prefix "STALE\0" prefix "CANCELLED\0" prefix "OVERFLOW\0" prefix "CONDITION\0" prefix          \
    "UNEQUAL"

static const char *zarri_nth_name(const char *names, zarr_status status) {
    if (status < ZARR_OK || status > ZARR_ERR_UNEQUAL) return "UNKNOWN";
    for (; status > 0; status--) names += strlen(names) + 1;
    return names;
}

ZARR_API const char *zarr_status_name(zarr_status status) {
    static const char names[] = ZARRI_STATUS_NAMES("ZARR_ERR_");
    return zarri_nth_name(names, status);
}

ZARRI_PRIVATE void zarri_error_clear(zarr_error *error) {
    if (error != NULL) memset(error, 0, offsetof(zarr_error, message) + 1);
}

#if ZARRI_MESSAGES
/* A message that was cut must not end within a character. */
static void zarri_end_at_character(zarr_error *error, char *end) {
    if (end < error->message + sizeof error->message - 1) return;
    while (end > error->message && (uint8_t)end[-1] >= 0x80) *--end = '\0';
}
#else
#define zarri_end_at_character(error, end) ((void)0)
#endif

/* Puts `start` before the message, and keeps that to one line. */
static void zarri_prepend(zarr_error *error, const char *start) {
    const size_t most = sizeof error->message - 1, whole = strlen(start), size = ZARRI_MIN(whole, most);
    char *end = error->message;
    memmove(end + size, end, ZARRI_MIN(strlen(end) + 1, most - size));
    memcpy(end, start, size);
    for (end[most] = '\0'; *end != '\0'; end++)
        if ((uint8_t)*end < ' ') *end = ' ';
    zarri_end_at_character(error, end);
}

/* A long key loses its start, so that the cause still fits. */
ZARRI_PRIVATE void zarri_name_key(zarri_call *call) {
    zarr_error *error = call->error;
    const char *key = call->blamed;
    if (error->names_key || key == NULL) return;
    const size_t size = strlen(key);
    const bool cut = size > ZARRI_MAX_KEY_IN_MESSAGE;
    if (cut) key += size - ZARRI_MAX_KEY_IN_MESSAGE;
    while (cut && (*key & 0xc0) == 0x80) key++;
    zarri_prepend(error, size > 0 ? ": " : "/: ");
    zarri_prepend(error, key);
    if (cut) zarri_prepend(error, "...");
    error->names_key = true;
}

/* The message is `kind` and then `cause`. */
static void zarri_report_text(zarri_call *call, zarr_status status, const char *kind, const char *cause) {
    zarr_error *error = call->error;
    if (error == NULL) return;
    zarri_error_clear(error);
    error->status = status;
    zarri_prepend(error, cause);
    zarri_prepend(error, kind);
    zarri_name_key(call);
}

ZARRI_PRIVATE void zarri_report(zarri_call *call, zarr_status status, const char *format, ...) {
    zarr_error *error = call->error;
    if (error == NULL) return;
    zarri_error_clear(error);
    error->status = status;
    zarri_text text = zarri_text_over(error->message, sizeof error->message);
    va_list arguments;
    va_start(arguments, format);
    zarri_text_vprint(&text, format, arguments);
    va_end(arguments);
    zarri_prepend(error, "");
    zarri_name_key(call);
}

ZARRI_PRIVATE zarr_status zarri_report_briefly(zarri_call *call, zarr_status status) {
    static const char names[] = ZARRI_STATUS_NAMES("");
    zarri_report_text(call, status, "ZARR_ERR_", zarri_nth_name(names, status));
    return status;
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
    call.blamed = key;
    zarri_report_text(&call, status, "", cause != NULL ? cause : "failed");
    return status;
}
