/* Between UTF-8 and NumPy's characters, through iconv. */
#include "command.h"

#include <iconv.h>

/* Returns the bytes that came out, or SIZE_MAX. */
static size_t recode(bool to_utf8, const void *in, size_t size, void *out, size_t capacity) {
    static iconv_t converters[2];
    const char *wide = __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ ? "UCS-4LE" : "UCS-4BE";
    char *from = (char *)(uintptr_t)in, *to = out;
    if (converters[to_utf8] == NULL)
        converters[to_utf8] = to_utf8 ? iconv_open("UTF-8", wide) : iconv_open(wide, "UTF-8");
    const bool failed =
        converters[to_utf8] == (iconv_t)-1 || iconv(converters[to_utf8], &from, &size, &to, &capacity) != 0;
    return failed ? SIZE_MAX : (size_t)(to - (char *)out);
}

bool print_character(FILE *out, uint32_t character) {
    char bytes[4];
    const size_t size =
        character <= 0x10ffff ? recode(true, &character, sizeof character, bytes, sizeof bytes) : SIZE_MAX;
    if (size != SIZE_MAX) fwrite(bytes, 1, size, out);
    return size != SIZE_MAX;
}

size_t decode_utf8(const char *text, size_t size, uint32_t *characters, size_t capacity) {
    const size_t made = size > 0 ? recode(false, text, size, characters, capacity * sizeof *characters) : 0;
    return made != SIZE_MAX ? made / sizeof *characters : SIZE_MAX;
}
