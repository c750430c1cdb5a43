/* Text and errors, without stdio. */
#include "private.h"

ZARRI_CF_PRIVATE void zarri_cf_put(zarri_cf_text *text, const char *part) {
    for (; *part != '\0'; part++, text->length++)
        if (text->length + 1 < text->capacity) text->out[text->length] = *part;
    if (text->capacity > 0) text->out[text->length < text->capacity ? text->length : text->capacity - 1] = '\0';
}

ZARRI_CF_PRIVATE void zarri_cf_put_number(zarri_cf_text *text, uint64_t number, unsigned least_digits) {
    char digits[21] = "", *first = digits + sizeof digits - 1;
    for (unsigned made = 0; number > 0 || made < least_digits; made++, number /= 10)
        *--first = (char)('0' + number % 10);
    zarri_cf_put(text, first);
}

ZARRI_CF_PRIVATE zarr_status zarri_cf_fail(const zarr_cf *cf, zarr_error *error, zarr_status status, const char *before,
                                           const char *name, const char *after) {
    char cause[sizeof error->message];
    zarri_cf_text text = {cause, sizeof cause, 0};
    zarri_cf_put(&text, before);
    zarri_cf_put(&text, name);
    zarri_cf_put(&text, after);
    zarri_cf_succeed(error);
    zarr_error_set(error, status, cf != NULL ? cf->path : NULL, cause);
    return status;
}

ZARRI_CF_PRIVATE zarr_status zarri_cf_fail_value(const zarr_cf *cf, zarr_error *error, size_t index, size_t count,
                                                 const char *cause, const char *name) {
    char subject[32];
    zarri_cf_text text = {subject, sizeof subject, 0};
    zarri_cf_put(&text, count > 1 ? "value " : "the value");
    if (count > 1) zarri_cf_put_number(&text, index, 1);
    zarri_cf_put(&text, " ");
    return zarri_cf_fail(cf, error, ZARR_ERR_OVERFLOW, subject, cause, name);
}

ZARRI_CF_PRIVATE zarr_status zarri_cf_fail_size(const zarr_cf *cf, zarr_error *error, uint64_t needed) {
    char number[24];
    zarri_cf_text text = {number, sizeof number, 0};
    zarri_cf_put_number(&text, needed, 1);
    zarri_cf_fail(cf, error, ZARR_ERR_BUFFER, "a buffer has the wrong size; it needs ", number, " bytes");
    if (error != NULL) error->needed = needed;
    return ZARR_ERR_BUFFER;
}

ZARRI_CF_PRIVATE zarr_status zarri_cf_succeed(zarr_error *error) {
    if (error == NULL) return ZARR_OK;
    error->status = ZARR_OK;
    error->names_key = false;
    error->needed = 0;
    error->message[0] = '\0';
    return ZARR_OK;
}
