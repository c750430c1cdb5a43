/* The driver's open, read and list. A value in the archive counts until its entry is gone; then the staged one does. */
#include "zip.h"

ZARRI_ZIP_PRIVATE zarr_status zarri_zip_staged_key(const zarri_zip *zip, const char *key, char **staged,
                                                   zarr_error *error) {
    *staged = NULL;
    if (zip->process != ZARRI_ZIP_PROCESS())
        return zarr_error_set(error, ZARR_ERR_PERMISSION, zip->key,
                              "an archive that is being written belongs to the process that opened it");
    *staged = zarri_zip_join(zip, "", 0, zip->staging, key, error);
    return *staged != NULL ? ZARR_OK : ZARR_ERR_MEMORY;
}

ZARRI_ZIP_PRIVATE zarr_status zarri_zip_open_staged(const zarri_zip *zip, const char *key, const zarr_read_hint *hint,
                                                    zarr_value *value, zarr_error *error) {
    char *staged;
    ZARRI_ZIP_TRY(zarri_zip_staged_key(zip, key, &staged, error));
    zarr_value *inner = (zarr_value *)zarri_zip_allocate(zip, sizeof *inner, error);
    zarr_status status = ZARR_ERR_MEMORY;
    if (inner != NULL) {
        memset(inner, 0, sizeof *inner);
        status = zip->outer->open(zip->outer->context, staged, hint, inner, error);
        *value = *inner;
        value->handle = inner;
        value->room[0] = 0;
    }
    if (status != ZARR_OK) zarri_zip_release(zip, inner);
    zarri_zip_release(zip, staged);
    return status;
}

/* Whether an absent key may be there in a code page: its first name beyond ASCII is one that no entry has. */
static bool zarri_zip_may_be_in_code_page(const zarri_zip *zip, const char *key) {
    size_t size = 0;
    if (!zip->has_code_page) return false;
    while (key[size] != '\0' && (uint8_t)key[size] < 0x80) size++;
    return key[size] != '\0' && zarri_zip_find(zip, key, size + strcspn(key + size, "/") + 1) == NULL;
}

ZARRI_ZIP_PRIVATE zarr_status zarri_zip_open(void *context, const char *key, const zarr_read_hint *hint,
                                             zarr_value *value, zarr_error *error) {
    zarri_zip *zip = (zarri_zip *)context;
    zarri_zip_entry *entry = zarri_zip_find(zip, key, strlen(key) + 1);
    if (entry != NULL) return zarri_zip_open_entry(zip, entry, hint, value, error);
    if (zarri_zip_may_be_in_code_page(zip, key))
        return zarr_error_set(error, ZARR_ERR_UNSUPPORTED, NULL,
                              "the archive has names in a code page that it does not state; zip it again as UTF-8");
    return zip->staging != NULL ? zarri_zip_open_staged(zip, key, hint, value, error) : ZARR_ERR_NOT_FOUND;
}

ZARRI_ZIP_PRIVATE zarr_status zarri_zip_read(void *context, const zarr_value *value, const zarr_range *ranges,
                                             size_t count, zarr_error *error) {
    const zarri_zip *zip = (const zarri_zip *)context;
    zarr_range moved[32];
    if (value->room[0] == 0) return zarri_zip_read_outer(zip, (const zarr_value *)value->handle, ranges, count, error);
    while (count > 0) {
        size_t taken = 0;
        for (; taken < sizeof moved / sizeof moved[0] && count > 0; taken++, count--) {
            moved[taken] = *ranges++;
            moved[taken].offset += value->room[0];
        }
        ZARRI_ZIP_TRY(zarri_zip_read_outer(zip, &zip->archive, moved, taken, error));
    }
    return ZARR_OK;
}

ZARRI_ZIP_PRIVATE void zarri_zip_close(void *context, zarr_value *value) {
    const zarri_zip *zip = (const zarri_zip *)context;
    if (value->room[0] == 0) zarri_zip_close_outer(zip, (zarr_value *)value->handle);
    zarri_zip_release(zip, value->handle);
}

typedef struct zarri_zip_listing {
    const zarri_zip *zip;
    const char *prefix;
    zarr_key_visitor visit;
    void *context;
    zarr_error *error;
} zarri_zip_listing;

/* Leaves out what the archive will list. */
static zarr_status zarri_zip_visit_staged(void *context, const char *name, bool is_prefix) {
    const zarri_zip_listing *listing = (const zarri_zip_listing *)context;
    const zarri_zip *zip = listing->zip;
    char *key =
        zarri_zip_join(zip, listing->prefix, strlen(listing->prefix), name, is_prefix ? "/" : "", listing->error);
    if (key == NULL) return ZARR_ERR_MEMORY;
    const bool archived = zarri_zip_find(zip, key, strlen(key) + !is_prefix) != NULL;
    zarri_zip_release(zip, key);
    return archived ? ZARR_OK : listing->visit(listing->context, name, is_prefix);
}

ZARRI_ZIP_PRIVATE zarr_status zarri_zip_list(void *context, const char *prefix, uint32_t flags, zarr_key_visitor visit,
                                             void *visit_context, zarr_error *error) {
    const zarri_zip *zip = (const zarri_zip *)context;
    zarri_zip_listing listing = {zip, prefix, visit, visit_context, error};
    char *staged;
    (void)flags;
    if (zip->staging != NULL) {
        ZARRI_ZIP_TRY(zarri_zip_staged_key(zip, prefix, &staged, error));
        const zarr_status status =
            zip->outer->list(zip->outer->context, staged, 0, zarri_zip_visit_staged, &listing, error);
        zarri_zip_release(zip, staged);
        if (status != ZARR_OK) return status;
    }
    return zarri_zip_list_archive(zip, prefix, visit, visit_context, error);
}
