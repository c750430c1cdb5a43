/* Base64, in which metadata holds bytes. */
#include "base.h"

static int zarri_base64_digit(char letter) {
    if (letter >= 'A' && letter <= 'Z') return letter - 'A';
    if (letter >= 'a' && letter <= 'z') return letter - 'a' + 26;
    if (letter >= '0' && letter <= '9') return letter - '0' + 52;
    return letter == '+' ? 62 : letter == '/' ? 63 : -1;
}

ZARRI_PRIVATE bool zarri_decode_base64(zarri_bytes *text) {
    uint8_t *data = zarri_unconst(text->data);
    size_t digits = 0, size = 0;
    while (digits < text->size && zarri_base64_digit((char)data[digits]) >= 0) digits++;
    if (text->size % 4 != 0 || text->size - digits > 2 || memcmp(data + digits, "==", text->size - digits) != 0)
        return false;
    for (uint32_t i = 0, bits = 0; i < digits; i++) {
        bits = bits << 6 | (uint32_t)zarri_base64_digit((char)data[i]);
        if (i % 4 != 0) data[size++] = (uint8_t)(bits >> (6 - i % 4 * 2));
    }
    text->size = size;
    return true;
}

#ifndef ZARR_NO_WRITE
ZARRI_PRIVATE void zarri_add_base64(zarri_text *text, zarri_bytes bytes) {
    zarri_text_add(text, "\"", 1);
    for (size_t at = 0; at < bytes.size; at += 3) {
        const size_t count = ZARRI_MIN(bytes.size - at, 3);
        const uint32_t bits = (uint32_t)zarri_load(bytes.data + at, count, true) << 8 * (3 - count);
        for (size_t i = 0; i < 4; i++) {
            char letter = '+';
            while (zarri_base64_digit(letter) != (int)(bits >> (18 - 6 * i) & 63)) letter++;
            zarri_text_add(text, i <= count ? &letter : "=", 1);
        }
    }
    zarri_text_add(text, "\"", 1);
}
#endif
