/* What OME's RFC-9 recommends for a zipped OME-Zarr: the order of entries, and the archive's comment. */
#include "zip.h"
#ifndef ZARR_NO_WRITE

/* The depth of a node's zarr.json. SIZE_MAX for any other entry. */
static size_t zarri_zip_metadata_depth(const char *name) {
    size_t depth = 0;
    for (const char *slash; (slash = strchr(name, '/')) != NULL; name = slash + 1) depth++;
    return strcmp(name, "zarr.json") == 0 ? depth : SIZE_MAX;
}

ZARRI_ZIP_PRIVATE int zarri_zip_metadata_first(const void *left, const void *right) {
    const size_t a = zarri_zip_metadata_depth(((const zarri_zip_entry *)left)->name);
    const size_t b = zarri_zip_metadata_depth(((const zarri_zip_entry *)right)->name);
    return a != b ? (a > b) - (a < b) : zarri_zip_order(left, right);
}

ZARRI_ZIP_PRIVATE bool zarri_zip_is_ozx(const zarri_zip *zip) {
    const char *extension = strrchr(zip->key, '.');
    return extension != NULL && (strcmp(extension, ".ozx") == 0 || strcmp(extension, ".OZX") == 0);
}

/* Sets `*text` to the root's metadata with a NUL after it, which the caller releases. */
static zarr_status zarri_zip_load_root(zarri_zip *zip, char **text, size_t *size, zarr_error *error) {
    const zarr_read_hint whole = {UINT64_MAX, false};
    zarr_value value = ZARR_ZERO_INIT;
    ZARRI_ZIP_TRY(zarri_zip_open(zip, "zarr.json", &whole, &value, error));
    zarr_status status = ZARR_ERR_MEMORY;
    *text = (char *)zarri_zip_allocate(zip, value.size + 1, error);
    *size = (size_t)value.size;
    if (*text != NULL) {
        const zarr_range all = {0, *size, *text};
        if (value.bytes != NULL) memcpy(*text, value.bytes, *size);
        status = value.bytes != NULL ? ZARR_OK : zarri_zip_read(zip, &value, &all, 1, error);
        (*text)[*size] = '\0';
    }
    zarri_zip_close(zip, &value);
    return status;
}

static zarr_status zarri_zip_set_ome_comment(zarri_zip *zip, const char *version, zarr_error *error) {
    char start[64] = "{\"ome\":{\"version\":";
    const size_t size = strlen(start) + zarr_json_size(version);
    if (zarr_json_type(version) != ZARR_JSON_STRING || size > sizeof start) return ZARR_OK;
    memcpy(start + strlen(start), version, zarr_json_size(version));
    zarri_zip_release(zip, zip->comment);
    zip->comment =
        zarri_zip_join(zip, start, size, ",\"zipFile\":{\"centralDirectory\":{\"jsonFirst\":true}}}}", "", error);
    if (zip->comment == NULL) return ZARR_ERR_MEMORY;
    zip->comment_size = strlen(zip->comment);
    return ZARR_OK;
}

ZARRI_ZIP_PRIVATE zarr_status zarri_zip_add_ome_comment(zarri_zip *zip, zarr_error *error) {
    const char *root = NULL;
    char *text = NULL;
    size_t size = 0;
    if (!zarri_zip_is_ozx(zip) || zip->comment_size > 0 || zip->root_size > 0) return ZARR_OK;
    zarr_status status = zarri_zip_load_root(zip, &text, &size, error);
    if (status == ZARR_OK && zarr_json_check(text, size, ZARR_JSON_ALLOW_NAN, &root, NULL) == ZARR_OK) {
        const char *ome = zarr_json_member(zarr_json_member(root, "attributes"), "ome");
        status = zarri_zip_set_ome_comment(zip, zarr_json_member(ome, "version"), error);
    }
    zarri_zip_release(zip, text);
    return status == ZARR_ERR_NOT_FOUND ? ZARR_OK : status;
}

#endif
