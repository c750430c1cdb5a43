/* The parts of keys, and hashes. */
#include "copier.h"

ZARRI_COPIER_PRIVATE const char *zarri_copier_below(const char *key, const char *path) {
    const size_t length = strlen(path);
    return key + length + (length > 0 && key[length] == '/');
}

ZARRI_COPIER_PRIVATE const char *zarri_copier_last_part(const char *key) {
    const char *slash = strrchr(key, '/');
    return slash != NULL ? slash + 1 : key;
}

ZARRI_COPIER_PRIVATE size_t zarri_copier_folder_length(const char *key) {
    const char *slash = strrchr(key, '/');
    return slash != NULL ? (size_t)(slash - key) : 0;
}

ZARRI_COPIER_PRIVATE const char *zarri_copier_parent(zarri_copier *copier, const char *path) {
    return zarri_copier_print(copier, "%.*s", (int)zarri_copier_folder_length(path), path);
}

ZARRI_COPIER_PRIVATE bool zarri_copier_ends_with(const char *text, const char *suffix) {
    return strlen(text) >= strlen(suffix) && strcmp(text + strlen(text) - strlen(suffix), suffix) == 0;
}

ZARRI_COPIER_PRIVATE bool zarri_copier_is_metadata(const char *key) {
    static const char *const names[] = {"zarr.json", ".zarray", ".zgroup", ".zattrs", ".zmetadata"};
    for (size_t i = 0; i < ZARRI_COPIER_COUNT(names); i++)
        if (strcmp(zarri_copier_last_part(key), names[i]) == 0) return true;
    return false;
}

ZARRI_COPIER_PRIVATE const char *zarri_copier_document(uint32_t format, uint32_t kind) {
    return format == 3 ? "zarr.json" : kind == ZARR_NODE_GROUP ? ".zgroup" : ".zarray";
}

/* FNV-1a, and then SplitMix64's finisher, so that sums of the hashes of similar names differ too. */
ZARRI_COPIER_PRIVATE uint64_t zarri_copier_hash(uint64_t hash, const void *bytes, size_t size) {
    hash ^= UINT64_C(0xcbf29ce484222325);
    for (size_t i = 0; i < size; i++) hash = (hash ^ ((const uint8_t *)bytes)[i]) * UINT64_C(0x100000001b3);
    hash = (hash ^ hash >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    hash = (hash ^ hash >> 27) * UINT64_C(0x94d049bb133111eb);
    return hash ^ hash >> 31;
}

ZARRI_COPIER_PRIVATE uint64_t zarri_copier_hash_text(uint64_t hash, const char *text) {
    return zarri_copier_hash(hash, text, strlen(text));
}
