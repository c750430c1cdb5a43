/* Reads and writes the lines of white space after an array's metadata. */
#include "trailer.h"

enum { ZARRI_MARK_VERSION = 1 };

/* From the lowest bit up: 8 for the version, 8 for the axis, and the lowest 32 of the length. */
static uint64_t zarri_mark_bits(uint32_t axis, uint64_t length) {
    return (length & UINT32_MAX) << 16 | axis << 8 | ZARRI_MARK_VERSION;
}

/* The line that follows the end of the line at `at`, if it has `count` bits. */
static const char *zarri_next_bit_line(const char *at, size_t count) {
    const char *line = zarri_after(at, "\n");
    if (line == NULL) return NULL;
    size_t size = 0;
    while (line[size] == ' ' || line[size] == '\t') size++;
    return size == count && line[size] == '\n' ? line : NULL;
}

static uint64_t zarri_bits_of_line(const char *line, size_t count) {
    uint64_t bits = 0;
    for (; count > 0; count--) bits = bits << 1 | (line[count - 1] == '\t');
    return bits;
}

ZARRI_PRIVATE const char *zarri_find_commit_mark(const char *root) {
    return zarri_next_bit_line(zarri_json_end(root), ZARRI_MARK_BITS);
}

ZARRI_PRIVATE bool zarri_find_token(const char *root, uint64_t *token) {
    const char *mark = zarri_find_commit_mark(root);
    const char *line =
        zarri_next_bit_line(mark != NULL ? mark + ZARRI_MARK_BITS : zarri_json_end(root), ZARRI_TOKEN_BITS);
    if (line != NULL) *token = zarri_bits_of_line(line, ZARRI_TOKEN_BITS);
    return line != NULL;
}

ZARRI_PRIVATE bool zarri_is_marked(const char *root, uint32_t *axis) {
    const char *line = zarri_find_commit_mark(root);
    uint64_t length = 0;
    if (line == NULL) return false;
    const uint64_t bits = zarri_bits_of_line(line, ZARRI_MARK_BITS);
    *axis = (uint8_t)(bits >> 8);
    const char *number = zarri_json_element(zarri_json_get(root, "shape"), *axis);
    return zarri_json_unsigned(number, ZARRI_MAX_LENGTH, &length) && bits == zarri_mark_bits(*axis, length);
}

#ifndef ZARR_NO_WRITE
ZARRI_PRIVATE void zarri_add_bit_line(zarri_text *text, uint64_t bits, unsigned count) {
    for (; count > 0; count--, bits >>= 1) zarri_text_add(text, (bits & 1) != 0 ? "\t" : " ", 1);
    zarri_text_add(text, "\n", 1);
}

ZARRI_PRIVATE void zarri_add_commit_mark_of(zarri_text *text, const char *root) {
    const char *line = zarri_find_commit_mark(root);
    zarri_text_add(text, "\n", 1);
    if (line != NULL) zarri_text_add(text, line, ZARRI_MARK_BITS + 1);
}

ZARRI_PRIVATE zarr_status zarri_put_commit_mark(zarri_call *call, char **document, uint32_t axis, uint64_t length) {
    const size_t capacity = strlen(*document) + ZARRI_MARK_BITS + sizeof "\n\n";
    char *marked = (char *)zarri_allocate(call, capacity);
    if (marked == NULL) return ZARR_ERR_MEMORY;
    zarri_text text = zarri_text_over(marked, capacity);
    zarri_json_add_value(&text, *document);
    zarri_text_add(&text, "\n", 1);
    zarri_add_bit_line(&text, zarri_mark_bits(axis, length), ZARRI_MARK_BITS);
    zarri_release(call->allocator, *document);
    *document = marked;
    return ZARR_OK;
}

#if ZARRI_CONSOLIDATION
/* A void mark would be valid again if the array came back to its length. It would then keep that length out of the
 * consolidated metadata, which a build that never refreshes that need not fear. */
ZARRI_PRIVATE void zarri_drop_commit_mark(char *document) {
    const bool may_have_one = strchr(document, '\t') != NULL; /* Its version has a set bit. */
    const char *line = may_have_one ? zarri_find_commit_mark(document) : NULL;
    if (line != NULL) document[line - document] = '\0';
}
#endif
#endif
