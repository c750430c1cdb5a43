/* Messages, and text of any length. */
#include "stream.h"

static size_t zarri_stream_room(const zarri_stream_text *text) {
    return text->size < text->capacity ? text->capacity - text->size : 0;
}

static char *zarri_stream_end_of(const zarri_stream_text *text) {
    return zarri_stream_room(text) > 0 ? text->out + text->size : NULL;
}

ZARRI_STREAM_PRIVATE void zarri_stream_print(zarri_stream_text *text, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    text->size += (size_t)vsnprintf(zarri_stream_end_of(text), zarri_stream_room(text), format, arguments);
    va_end(arguments);
}

ZARRI_STREAM_PRIVATE void zarri_stream_print_string(zarri_stream_text *text, const char *string) {
    text->size += zarr_json_write_string(zarri_stream_end_of(text), zarri_stream_room(text), string, strlen(string));
}

ZARRI_STREAM_PRIVATE void zarri_stream_print_double(zarri_stream_text *text, double number) {
    text->size += zarr_json_write_double(zarri_stream_end_of(text), zarri_stream_room(text), number);
}

ZARRI_STREAM_PRIVATE zarr_status zarri_stream_spell(const zarr_stream *stream, zarri_stream_speller spell,
                                                    const void *context, char **out, zarr_error *error) {
    zarri_stream_text text = {NULL, 0, 0};
    spell(&text, context);
    text.capacity = text.size + 1;
    text.size = 0;
    *out = text.out = (char *)zarri_stream_allocate(stream, text.capacity, error);
    if (text.out == NULL) return ZARR_ERR_MEMORY;
    spell(&text, context);
    return ZARR_OK;
}

ZARRI_STREAM_PRIVATE void zarri_stream_explain(const zarr_stream *stream, zarr_error *error, zarr_status status,
                                               const char *format, ...) {
    char cause[sizeof error->message];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(cause, sizeof cause, format, arguments);
    va_end(arguments);
    zarri_stream_finish(ZARR_OK, error);
    zarr_error_set(error, status, stream != NULL ? stream->path : NULL, cause);
}

ZARRI_STREAM_PRIVATE zarr_status zarri_stream_finish(zarr_status status, zarr_error *error) {
    if (status == ZARR_OK && error != NULL) memset(error, 0, sizeof *error);
    return status;
}
