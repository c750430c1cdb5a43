/* Builds text without printf or a locale. */
#include "base.h"

ZARRI_PRIVATE zarri_text zarri_text_over(char *data, size_t capacity) {
    const zarri_text text = {data, capacity, 0};
    if (capacity > 0) data[0] = '\0';
    return text;
}

ZARRI_PRIVATE void zarri_text_add(zarri_text *text, const char *data, size_t size) {
    if (text->size + 1 < text->capacity) {
        const size_t fits = ZARRI_MIN(size, text->capacity - 1 - text->size);
        memcpy(text->data + text->size, data, fits);
        text->data[text->size + fits] = '\0';
    }
    text->size += size;
}

ZARRI_PRIVATE void zarri_text_put(zarri_text *text, const char *string) {
    zarri_text_add(text, string, strlen(string));
}

ZARRI_PRIVATE void zarri_text_add_number(zarri_text *text, uint64_t value) {
    char digits[20];
    size_t first = sizeof digits;
    do {
        const uint64_t higher = zarri_divide(value, 10);
        digits[--first] = (char)('0' + (value - 10 * higher));
        value = higher;
    } while (value != 0);
    zarri_text_add(text, digits + first, sizeof digits - first);
}

ZARRI_PRIVATE void zarri_text_vprint(zarri_text *text, const char *format, va_list arguments) {
    for (; *format != '\0'; format++) {
        if (*format != '%') {
            zarri_text_add(text, format, 1);
        } else if (*++format == 's') {
            zarri_text_put(text, va_arg(arguments, const char *));
        } else if (*format == '.') {
            const int size = va_arg(arguments, int);
            zarri_text_add(text, va_arg(arguments, const char *), (size_t)size);
            format += 2;
        } else if (*format == 'c') {
            const char letter = (char)va_arg(arguments, int);
            zarri_text_add(text, &letter, 1);
        } else if (*format == 'd') {
            const int value = va_arg(arguments, int);
            if (value < 0) zarri_text_add(text, "-", 1);
            zarri_text_add_number(text, value < 0 ? 0U - (unsigned)value : (unsigned)value);
        } else if (*format == 'u') {
            zarri_text_add_number(text, va_arg(arguments, unsigned));
        } else if (*format == 'z') {
            zarri_text_add_number(text, va_arg(arguments, size_t));
            format += 1;
        } else {
            zarri_text_add_number(text, va_arg(arguments, unsigned long long));
            format += 2;
        }
    }
}

ZARRI_PRIVATE void zarri_text_print(zarri_text *text, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    zarri_text_vprint(text, format, arguments);
    va_end(arguments);
}

ZARRI_PRIVATE char *zarri_text_build(zarri_call *call, zarri_text_builder build, const void *context) {
    zarri_text text = ZARR_ZERO_INIT;
    build(&text, context);
    char *data = (char *)zarri_allocate(call, (uint64_t)text.size + 1);
    if (data == NULL) return NULL;
    text = zarri_text_over(data, text.size + 1);
    build(&text, context);
    return data;
}

ZARRI_PRIVATE void zarri_text_add_path(zarri_text *text, const char *path, const char *name) {
    zarri_text_put(text, path);
    zarri_text_add(text, "/", *path != '\0');
    zarri_text_put(text, name);
}

ZARRI_PRIVATE char *zarri_join(zarri_call *call, const char *path, const char *name) {
    const size_t capacity = strlen(path) + strlen(name) + 2;
    char *data = (char *)zarri_allocate(call, capacity);
    if (data == NULL) return NULL;
    zarri_text text = zarri_text_over(data, capacity);
    zarri_text_add_path(&text, path, name);
    return data;
}

ZARRI_PRIVATE const char *zarri_after(const char *text, const char *prefix) {
    while (*prefix != '\0')
        if (*text++ != *prefix++) return NULL;
    return text;
}

ZARRI_PRIVATE bool zarri_is_utf8(const void *data, size_t size) {
    const uint8_t *bytes = (const uint8_t *)data;
    for (size_t at = 0; at < size;) {
        uint32_t code = bytes[at++];
        if (code < 0x80) continue;
        if (code < 0xc2 || code > 0xf4) return false;
        const unsigned more = code < 0xe0 ? 1 : code < 0xf0 ? 2 : 3;
        code &= 0x3fU >> more;
        for (unsigned i = 0; i < more; i++) {
            if (at == size || (bytes[at] & 0xc0) != 0x80) return false;
            code = code << 6 | (bytes[at++] & 0x3fU);
        }
        const bool overlong = code < 1U << (5 * more + 1);
        if (overlong || code > 0x10ffff || (code >= 0xd800 && code <= 0xdfff)) return false;
    }
    return true;
}

ZARRI_PRIVATE uint32_t zarri_take_character(const char **at) {
    const unsigned lead = (uint8_t)(*at)[0];
    unsigned more = lead < 0xc0 ? 0 : lead < 0xe0 ? 1 : lead < 0xf0 ? 2 : 3;
    uint32_t code = more > 0 ? lead & 0x3fU >> more : lead;
    for (++*at; more > 0 && **at != '\0'; more--, ++*at) code = code << 6 | ((uint8_t)(*at)[0] & 0x3fU);
    return code;
}
