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
    for (uint32_t i = 0; i < count; i++) zarri_text_print(text, "%s%llu", i > 0 ? ", " : "", ZARRI_ULL(lengths[i]));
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

static void zarri_json_build_edited(zarri_text *text, const void *context) {
    const char *const *parts = (const char *const *)context;
    zarri_json_add_edited(text, parts[0], parts[1], parts[2]);
    zarri_text_add(text, "\n", 1);
}

ZARRI_PRIVATE char *zarri_json_edit(zarri_call *call, const char *object, const char *name, const char *value) {
    const char *parts[3] = {object, name, value};
    return zarri_text_build(call, zarri_json_build_edited, parts);
}

#endif
