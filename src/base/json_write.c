/* Writes JSON strings, and objects with one member changed. */
#include "json.h"
#ifndef ZARR_NO_WRITE

ZARRI_PRIVATE void zarri_json_add_string(zarri_text *text, const char *string, size_t size) {
    zarri_text_add(text, "\"", 1);
    for (size_t i = 0; i < size; i++) {
        const uint8_t letter = (uint8_t)string[i];
        if (letter < ' ') zarri_text_print(text, "\\u00%c%c", '0' + letter / 16, "0123456789abcdef"[letter % 16]);
        else zarri_text_print(text, letter == '"' || letter == '\\' ? "\\%c" : "%c", letter);
    }
    zarri_text_add(text, "\"", 1);
}

ZARRI_PRIVATE void zarri_json_add_value(zarri_text *text, const char *value) {
    zarri_text_add(text, value, (size_t)(zarri_json_end(value) - value));
}

ZARRI_PRIVATE void zarri_json_add_lengths(zarri_text *text, const uint64_t *lengths, uint32_t count) {
    zarri_text_add(text, "[", 1);
    for (uint32_t i = 0; i < count; i++)
        zarri_text_print(text, "%s%llu", i > 0 ? ZARRI_COMMA : "", ZARRI_ULL(lengths[i]));
    zarri_text_add(text, "]", 1);
}

static void zarri_json_add_space(zarri_text *text, const char *at) {
    zarri_text_add(text, at, (size_t)(zarri_json_skip_space(at) - at));
}

ZARRI_PRIVATE void zarri_json_add_edited(zarri_text *text, const char *object, const char *name, const char *value) {
    if (object == NULL) object = "{}";
    const char *separator = "";
    const char *after = object + 1; /* The space before the next member, or before the closing brace. */
    zarri_text_add(text, "{", 1);
    bool placed = value == NULL;
    for (const char *member = zarri_json_first(object); member != NULL;) {
        const char *old = zarri_json_next(member);
        const bool matches = zarri_json_is(member, name);
        if (!matches || !placed) {
            zarri_text_print(text, "%s", separator);
            zarri_json_add_space(text, *separator != '\0' ? after : object + 1);
            zarri_text_add(text, member, (size_t)(old - member));
            zarri_json_add_value(text, matches ? value : old);
            separator = ",";
            placed |= matches;
        }
        after = zarri_json_end(old);
        member = *zarri_json_skip_space(after) == ',' ? zarri_json_skip_space(after) + 1 : NULL;
        if (member == NULL) break;
        after = member;
        member = zarri_json_skip_space(member);
    }
    if (!placed) {
        zarri_text_print(text, "%s%s", separator, *separator != '\0' && object[1] == '"' ? " " : "");
        zarri_json_add_space(text, object + 1);
        zarri_json_add_string(text, name, strlen(name));
        zarri_text_add(text, ": ", 2);
        zarri_json_add_value(text, value);
    }
    zarri_json_add_space(text, after);
    zarri_text_add(text, "}", 1);
}

static void zarri_json_build_spliced(zarri_text *text, const void *context) {
    const char *const *parts = (const char *const *)context;
    zarri_text_add(text, parts[0], (size_t)(parts[1] - parts[0]));
    zarri_json_add_value(text, parts[2]);
    zarri_text_print(text, "%s", zarri_json_end(parts[1]));
}

ZARRI_PRIVATE char *zarri_json_splice(zarri_call *call, const char *root, const char *old, const char *value) {
    const char *parts[3] = {root, old, value};
    return zarri_text_build(call, zarri_json_build_spliced, parts);
}

static void zarri_json_build_edited(zarri_text *text, const void *context) {
    const char *const *parts = (const char *const *)context;
    zarri_json_add_edited(text, parts[0], parts[1], parts[2]);
    zarri_text_add(text, "\n", 1);
}

ZARRI_PRIVATE char *zarri_json_edit(zarri_call *call, const char *object, const char *name, const char *value) {
    const char *parts[3] = {object, name, value};
    return zarri_text_build(call, zarri_json_build_edited, parts);
}

ZARRI_PRIVATE void zarri_json_add_escaped(zarri_text *text, uint32_t code) {
    const uint32_t units[] = {code > 0xffff ? 0xd7c0 + (code >> 10) : code, 0xdc00 | (code & 0x3ff)};
    for (size_t i = 0; i < (code > 0xffff ? 2U : 1U); i++) {
        zarri_text_add(text, "\\u", 2);
        for (unsigned digit = 4; digit-- > 0;) zarri_text_add(text, &"0123456789abcdef"[units[i] >> 4 * digit & 15], 1);
    }
}

#if ZARRI_READABLE_JSON
static size_t zarri_ascii_span(const char *text) {
    size_t size = 0;
    while (text[size] != '\0' && (uint8_t)text[size] < 0x80) size++;
    return size;
}

static void zarri_json_build_ascii(zarri_text *text, const void *document) {
    for (const char *at = (const char *)document;;) {
        const size_t plain = zarri_ascii_span(at);
        zarri_text_add(text, at, plain);
        at += plain;
        if (*at == '\0') return;
        zarri_json_add_escaped(text, zarri_take_character(&at));
    }
}

ZARRI_PRIVATE zarr_status zarri_json_make_ascii(zarri_call *call, char **document) {
    if (*document == NULL || (*document)[zarri_ascii_span(*document)] == '\0') return ZARR_OK;
    char *escaped = zarri_text_build(call, zarri_json_build_ascii, *document);
    if (escaped == NULL) return ZARR_ERR_MEMORY;
    zarri_release(call->allocator, *document);
    *document = escaped;
    return ZARR_OK;
}
#endif

#endif
