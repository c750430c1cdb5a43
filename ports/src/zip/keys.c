/* Looks keys up in the directory, and chooses the store's root. */
#include "zip.h"

static const char *zarri_zip_key(const zarri_zip *zip, size_t index) {
    return zip->entries[index].name + zip->root_size;
}

/* The first entry whose key starts with `size` bytes of `text` or sorts after them; with `past`, only the latter. */
static size_t zarri_zip_bound(const zarri_zip *zip, const char *text, size_t size, bool past) {
    size_t low = zip->first;
    for (size_t high = zip->end; low < high;) {
        const size_t middle = low + (high - low) / 2;
        if (strncmp(zarri_zip_key(zip, middle), text, size) < (int)past) low = middle + 1;
        else high = middle;
    }
    return low;
}

ZARRI_ZIP_PRIVATE zarri_zip_entry *zarri_zip_find(const zarri_zip *zip, const char *text, size_t size) {
    const size_t end = zarri_zip_bound(zip, text, size, true);
    size_t at = zarri_zip_bound(zip, text, size, false);
    zarri_zip_enter(zip);
    while (at < end && zip->entries[at].gone) at++;
    zarri_zip_leave(zip);
    return at < end ? &zip->entries[at] : NULL;
}

/* The size of the one folder directly below the root, with its '/', if there is no metadata beside it. Else 0. */
static size_t zarri_zip_enclosing(const zarri_zip *zip, const char **folder) {
    size_t found = 0;
    for (size_t at = zip->first; at < zip->end;) {
        const char *key = zarri_zip_key(zip, at), *slash = strchr(key, '/');
        const size_t size = slash != NULL ? (size_t)(slash - key) + 1 : strlen(key) + 1;
        if (strcmp(key, "zarr.json") == 0 || strcmp(key, ".zgroup") == 0 || strcmp(key, ".zarray") == 0) return 0;
        if (slash != NULL && strncmp(key, "__MACOSX/", strlen("__MACOSX/")) != 0) {
            if (found != 0) return 0;
            found = size;
            *folder = key;
        }
        at = zarri_zip_bound(zip, key, size, true);
    }
    return found;
}

static void zarri_zip_descend(zarri_zip *zip, const char *folder, size_t size) {
    const size_t first = zarri_zip_bound(zip, folder, size, false);
    zip->end = zarri_zip_bound(zip, folder, size, true);
    zip->first = first;
    zip->root_size += size;
}

ZARRI_ZIP_PRIVATE zarr_status zarri_zip_choose_root(zarri_zip *zip, const char *given, zarr_error *error) {
    const char *folder = "";
    zip->end = zip->count;
    if (given == NULL && zip->entries != NULL) {
        for (size_t size; (size = zarri_zip_enclosing(zip, &folder)) > 0;) zarri_zip_descend(zip, folder, size);
        folder = zip->root_size > 0 ? zip->entries[zip->first].name : "";
    }
    zip->root = zarri_zip_join(zip, folder, zip->root_size, given != NULL ? given : "", "/", error);
    if (zip->root == NULL) return ZARR_ERR_MEMORY;
    const size_t size =
        zarri_zip_normalize_name(zip->root, (const uint8_t *)zip->root, strlen(zip->root), ZARRI_ZIP_FROM_UNIX);
    if (given != NULL) zarri_zip_descend(zip, zip->root, size);
    return ZARR_OK;
}

ZARRI_ZIP_PRIVATE zarr_status zarri_zip_list_archive(const zarri_zip *zip, const char *prefix, zarr_key_visitor visit,
                                                     void *context, zarr_error *error) {
    const size_t skip = strlen(prefix), end = zarri_zip_bound(zip, prefix, skip, true);
    zarr_status status = ZARR_OK;
    for (size_t at = zarri_zip_bound(zip, prefix, skip, false); status == ZARR_OK && at < end;) {
        const char *key = zarri_zip_key(zip, at);
        const size_t length = strcspn(key + skip, "/"), size = skip + length + 1;
        at = zarri_zip_bound(zip, key, size, true);
        /* No listed key may lead out of a directory that it is copied to. */
        if ((length <= 2 && strspn(key + skip, ".") == length) || zarri_zip_find(zip, key, size) == NULL) continue;
        char *name = zarri_zip_join(zip, key + skip, length, "", "", error);
        status = name != NULL ? visit(context, name, key[size - 1] == '/') : ZARR_ERR_MEMORY;
        zarri_zip_release(zip, name);
    }
    return status;
}
