/* Prints text that others wrote, so that it cannot steer a terminal or disguise what stands beside it. */
#include "command.h"

#include <inttypes.h>
#include <string.h>

/* Python's stand-ins for the bytes of broken UTF-8 start here. JSON can spell them, and no real text holds them. */
enum { STRAY_BYTES = 0xdc00, LAST_CHARACTER = 0x10ffff };

size_t take_character(const char *text, size_t size, uint32_t *character) {
    const uint8_t first = (uint8_t)*text;
    const size_t length = first >= 0xf0 ? 4 : first >= 0xe0 ? 3 : 2;
    *character = first;
    if (first < 0x80) return 1;
    if (length <= size && decode_utf8(text, length, character, 1) == 1 && *character <= LAST_CHARACTER) return length;
    *character = STRAY_BYTES + first;
    return 1;
}

static bool is_stray_byte(uint32_t character) {
    return character >= STRAY_BYTES + 0x80 && character <= STRAY_BYTES + 0xff;
}

bool is_utf8(const char *text, size_t size) {
    uint32_t character = 0;
    for (size_t at = 0; at < size && !is_stray_byte(character);) at += take_character(text + at, size - at, &character);
    return !is_stray_byte(character);
}

bool must_escape(uint32_t character) {
    static const uint32_t ranges[][2] = {
        {0x0000, 0x001f}, {0x007f, 0x009f},                   /* The C0 and C1 controls. */
        {0x061c, 0x061c}, {0x200e, 0x200f}, {0x2066, 0x2069}, /* Marks and isolates of direction. */
        {0x2028, 0x202e},                                     /* Line breaks, and overrides of direction. */
        {0xd800, 0xdfff},                                     /* Surrogates, and so stray bytes. */
    };
    for (size_t i = 0; i < sizeof ranges / sizeof ranges[0]; i++)
        if (character >= ranges[i][0] && character <= ranges[i][1]) return true;
    return false;
}

void print_escaped(FILE *out, const char *text, size_t size, const char *kept, const char *backslashed) {
    for (size_t at = 0, length; at < size; at += length) {
        uint32_t character;
        length = take_character(text + at, size - at, &character);
        const bool is_ascii = character > 0 && character < 0x80;
        if (is_ascii && strchr(backslashed, text[at]) != NULL) fprintf(out, "\\%c", text[at] == '\n' ? 'n' : text[at]);
        else if (must_escape(character) && !(is_ascii && strchr(kept, text[at]) != NULL))
            fprintf(out, "\\u%04" PRIx32, character);
        else if (length == 1) putc(text[at], out);
        else fwrite(text + at, 1, length, out);
    }
}

void print_on_one_line(FILE *out, const char *text) {
    print_escaped(out, text, strlen(text), "", "\n");
}

/* In JSON a raw carriage return is only ever space, and all else that needs escaping stands within a string. */
void print_json(FILE *out, const char *json, size_t size) {
    for (const char *end = json + size, *stop; json < end; json = stop + (stop < end)) {
        stop = memchr(json, '\r', (size_t)(end - json));
        if (stop == NULL) stop = end;
        print_escaped(out, json, (size_t)(stop - json), "\n\t", "");
    }
}
