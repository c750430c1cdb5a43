/* The two keys that an unfinished copy has in its target. The plan says what it is going to write, and the marker how
 * far it has come. docs/on-disk.md has their formats. */
#include "copier.h"

#define ZARRI_COPIER_PLAN_START "zarr-copy plan 1 "
enum { ZARRI_COPIER_MARKER_BYTES = 1024 };

/* Reads a number and the space or line break after it. `*at` becomes NULL if that fails, and then stays so. */
static uint64_t zarri_copier_take_number(const char **at, int base) {
    char *end = NULL;
    const bool is_digit = *at != NULL && **at != '\0' && strchr("0123456789abcdef", **at) != NULL;
    const uint64_t number = is_digit ? strtoull(*at, &end, base) : 0;
    *at = is_digit && (*end == ' ' || *end == '\n') ? end + 1 : NULL;
    return number;
}

static const char *zarri_copier_after(const char *text, const char *start) {
    return strncmp(text, start, strlen(start)) == 0 ? text + strlen(start) : NULL;
}

static const uint64_t *zarri_copier_take_lengths(zarri_copier *copier, const char **at, uint32_t rank) {
    uint64_t *lengths = zarri_copier_keep_lengths(copier, NULL, rank);
    for (uint32_t axis = 0; lengths != NULL && axis < rank; axis++) lengths[axis] = zarri_copier_take_number(at, 10);
    return lengths;
}

static bool zarri_copier_parse_claim(zarri_copier *copier, const char *at, zarri_copier_plan *plan) {
    zarri_copier_claim claim = ZARR_ZERO_INIT;
    if (at == NULL || strlen(at) < 3) return false;
    claim.grid.is_known = at[0] != '?';
    claim.grid.prefixed = at[0] == 'c';
    if (at[1] != '?') claim.grid.separator = at[1];
    at += 3;
    const uint64_t rank = zarri_copier_take_number(&at, 10);
    if (rank > ZARR_MAX_RANK) return false;
    claim.grid.rank = (uint32_t)rank;
    claim.grid.cells = zarri_copier_take_lengths(copier, &at, claim.grid.rank);
    claim.block = zarri_copier_take_lengths(copier, &at, claim.grid.rank);
    claim.name = at;
    void *item = at != NULL ? zarri_copier_push(copier, &plan->arrays, 1, sizeof claim) : NULL;
    if (item != NULL) memcpy(item, &claim, sizeof claim);
    return item != NULL;
}

static bool zarri_copier_parse_file(zarri_copier *copier, const char *at, zarri_copier_plan *plan) {
    zarri_copier_file file;
    file.sample = zarri_copier_take_number(&at, 16);
    file.name = at;
    void *item = at != NULL ? zarri_copier_push(copier, &plan->files, 1, sizeof file) : NULL;
    if (item != NULL) memcpy(item, &file, sizeof file);
    return item != NULL;
}

/* Each record ends with a NUL, which no name holds. The plan points into the text. */
static zarr_status zarri_copier_parse_plan(zarri_copier *copier, const char *text, size_t size,
                                           zarri_copier_plan *plan) {
    for (const char *record = text; record < text + size; record += strlen(record) + 1) {
        const bool is_sound = zarri_copier_parse_claim(copier, zarri_copier_after(record, "array "), plan) ||
                              zarri_copier_parse_file(copier, zarri_copier_after(record, "file "), plan);
        ZARRI_COPIER_TRY(zarri_copier_check_memory(copier));
        if (!is_sound)
            return zarri_copier_fail(copier, ZARR_ERR_EXISTS,
                                     zarri_copier_join(copier, copier->root, ZARRI_COPIER_PLAN),
                                     "the plan of an unfinished copy is damaged; remove the folder");
    }
    return ZARR_OK;
}

static void zarri_copier_add_to_plan(zarri_copier *copier, const char *text, size_t size) {
    void *room = zarri_copier_push(copier, &copier->plan_text, size, 1);
    if (room != NULL) memcpy(room, text, size);
}

static void zarri_copier_spell_length(zarri_copier *copier, uint64_t length) {
    char text[24];
    zarri_copier_add_to_plan(copier, text, (size_t)snprintf(text, sizeof text, "%" PRIu64 " ", length));
}

static void zarri_copier_spell_claim(zarri_copier *copier, const zarri_copier_node *node) {
    const zarri_copier_grid *grid = &node->grid;
    const uint32_t rank = grid->is_known ? grid->rank : 0;
    char start[] = "array ?? ";
    if (grid->is_known) start[strlen("array ")] = grid->prefixed ? 'c' : '-';
    if (grid->separator != 0) start[strlen("array ?")] = grid->separator;
    zarri_copier_add_to_plan(copier, start, strlen(start));
    zarri_copier_spell_length(copier, rank);
    for (uint32_t axis = 0; axis < rank; axis++) zarri_copier_spell_length(copier, grid->cells[axis]);
    for (uint32_t axis = 0; axis < rank; axis++)
        zarri_copier_spell_length(copier, node->is_recoded ? (node->block[axis] - 1) / grid->lengths[axis] + 1 : 0);
    zarri_copier_add_to_plan(copier, node->name, strlen(node->name) + 1);
}

static void zarri_copier_spell_plan_start(char *start, size_t capacity, uint64_t fingerprint) {
    snprintf(start, capacity, ZARRI_COPIER_PLAN_START "%016" PRIx64, fingerprint);
}

enum { ZARRI_COPIER_PLAN_START_SIZE = sizeof ZARRI_COPIER_PLAN_START + 16 };

ZARRI_COPIER_PRIVATE zarr_status zarri_copier_spell_plan(zarri_copier *copier, const zarri_copier_list *files) {
    const zarri_copier_node *nodes = (const zarri_copier_node *)copier->source.nodes.items;
    zarri_copier_push(copier, &copier->plan_text, ZARRI_COPIER_PLAN_START_SIZE, 1);
    for (size_t i = 0; i < copier->source.nodes.count; i++)
        if (nodes[i].kind == ZARR_NODE_ARRAY) zarri_copier_spell_claim(copier, &nodes[i]);
    for (size_t i = 0; i < files->count; i++) {
        const zarri_copier_file *file = (const zarri_copier_file *)files->items + i;
        char start[32];
        zarri_copier_add_to_plan(copier, start,
                                 (size_t)snprintf(start, sizeof start, "file %016" PRIx64 " ", file->sample));
        zarri_copier_add_to_plan(copier, file->name, strlen(file->name) + 1);
    }
    ZARRI_COPIER_TRY(zarri_copier_check_memory(copier));
    char *text = (char *)copier->plan_text.items;
    copier->fingerprint = zarri_copier_hash(copier->fingerprint, text, copier->plan_text.count);
    zarri_copier_spell_plan_start(text, ZARRI_COPIER_PLAN_START_SIZE, copier->fingerprint);
    return zarri_copier_parse_plan(copier, text + ZARRI_COPIER_PLAN_START_SIZE,
                                   copier->plan_text.count - ZARRI_COPIER_PLAN_START_SIZE, &copier->plan);
}

ZARRI_COPIER_PRIVATE zarr_status zarri_copier_store_plan(zarri_copier *copier) {
    return zarri_copier_put(copier, copier->target, zarri_copier_join(copier, copier->root, ZARRI_COPIER_PLAN),
                            (const char *)copier->plan_text.items, copier->plan_text.count);
}

ZARRI_COPIER_PRIVATE zarr_status zarri_copier_load_plan(zarri_copier *copier, zarri_copier_plan *plan) {
    const char *key = zarri_copier_join(copier, copier->root, ZARRI_COPIER_PLAN), *text;
    char start[ZARRI_COPIER_PLAN_START_SIZE];
    size_t size;
    ZARRI_COPIER_TRY(zarri_copier_load(copier, copier->target, key, SIZE_MAX / 4, &text, &size));
    if (text == NULL) return ZARR_OK;
    if (zarri_copier_after(text, ZARRI_COPIER_PLAN_START) == NULL)
        return zarri_copier_fail(copier, ZARR_ERR_EXISTS, key, "this file is in the way, and no copy wrote it");
    zarri_copier_spell_plan_start(start, sizeof start, copier->marker.fingerprint);
    if (size < sizeof start || strcmp(text, start) != 0) return ZARR_OK;
    return zarri_copier_parse_plan(copier, text + sizeof start, size - sizeof start, plan);
}

/* Release 1.0 wrote a fingerprint and two numbers, which say nothing of the keys. */
static bool zarri_copier_is_marker_of_1_0(const char *at) {
    if (strspn(at, "0123456789abcdef") != 16) return false;
    zarri_copier_take_number(&at, 16);
    zarri_copier_take_number(&at, 10);
    zarri_copier_take_number(&at, 10);
    return at != NULL && *at == '\0';
}

static bool zarri_copier_parse_marker(const char *at, zarri_copier_marker *marker) {
    if (zarri_copier_take_number(&at, 10) != ZARRI_COPIER_MARKER_VERSION) return false;
    marker->fingerprint = zarri_copier_take_number(&at, 16);
    marker->is_publishing = zarri_copier_take_number(&at, 10) != 0;
    marker->is_clearing = zarri_copier_take_number(&at, 10) != 0;
    marker->finished = zarri_copier_take_number(&at, 10);
    marker->begun = zarri_copier_take_number(&at, 10);
    marker->written.count = zarri_copier_take_number(&at, 10);
    marker->written.names = zarri_copier_take_number(&at, 16);
    marker->written.versions = zarri_copier_take_number(&at, 16);
    while (at != NULL && *at != '\0' && marker->rank < ZARR_MAX_RANK)
        marker->cell[marker->rank++] = zarri_copier_take_number(&at, 10);
    return at != NULL && *at == '\0';
}

ZARRI_COPIER_PRIVATE zarr_status zarri_copier_load_marker(zarri_copier *copier) {
    const char *key = zarri_copier_join(copier, copier->root, ZARR_COPY_MARKER), *text;
    zarri_copier_marker *marker = &copier->marker;
    size_t size;
    memset(marker, 0, sizeof *marker);
    ZARRI_COPIER_TRY(zarri_copier_load(copier, copier->target, key, ZARRI_COPIER_MARKER_BYTES, &text, &size));
    if (text == NULL) return ZARR_OK;
    if (zarri_copier_is_marker_of_1_0(text)) marker->version = ZARRI_COPIER_MARKER_OF_1_0;
    else if (zarri_copier_parse_marker(zarri_copier_after(text, "zarr-copy "), marker))
        marker->version = ZARRI_COPIER_MARKER_VERSION;
    if (marker->version != 0) return ZARR_OK;
    return zarri_copier_fail(copier, ZARR_ERR_EXISTS, key,
                             "this file is in the way, and no copy of this release wrote it");
}

ZARRI_COPIER_PRIVATE zarr_status zarri_copier_store_marker(zarri_copier *copier) {
    zarri_copier_marker *marker = &copier->marker;
    char text[ZARRI_COPIER_MARKER_BYTES];
    marker->version = ZARRI_COPIER_MARKER_VERSION;
    int size = snprintf(
        text, sizeof text,
        "zarr-copy %d\n%016" PRIx64 " %d %d\n%" PRIu64 " %" PRIu64 "\n%" PRIu64 " %016" PRIx64 " %016" PRIx64 "\n",
        ZARRI_COPIER_MARKER_VERSION, marker->fingerprint, marker->is_publishing, marker->is_clearing, marker->finished,
        marker->begun, marker->written.count, marker->written.names, marker->written.versions);
    for (uint32_t axis = 0; axis < marker->rank; axis++)
        size += snprintf(text + size, sizeof text - (size_t)size, "%" PRIu64 "%c", marker->cell[axis],
                         axis + 1 < marker->rank ? ' ' : '\n');
    char *key = zarri_copier_new_key(copier, copier->root, ZARR_COPY_MARKER);
    const zarr_status status = zarri_copier_put_text(copier, copier->target, key, text);
    zarri_copier_release(copier, key);
    return status;
}

/* The plan goes first, so that it is never there without a marker. */
ZARRI_COPIER_PRIVATE zarr_status zarri_copier_remove_marker(zarri_copier *copier) {
    const char *plan = zarri_copier_join(copier, copier->root, ZARRI_COPIER_PLAN);
    ZARRI_COPIER_TRY(zarri_copier_put_text(copier, copier->target, plan, NULL));
    return zarri_copier_put_text(copier, copier->target, zarri_copier_join(copier, copier->root, ZARR_COPY_MARKER),
                                 NULL);
}

ZARRI_COPIER_PRIVATE bool zarri_copier_is_before_checkpoint(const zarri_copier_marker *marker, const uint64_t *cell) {
    for (uint32_t axis = 0; axis < marker->rank; axis++)
        if (cell[axis] != marker->cell[axis]) return cell[axis] < marker->cell[axis];
    return false;
}
