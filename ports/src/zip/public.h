#ifndef ZARR_ZIP_INCLUDED
#define ZARR_ZIP_INCLUDED
#include "zarr.h"

enum {
    ZARR_ZIP_READ = 0,
    ZARR_ZIP_UPDATE = 1, /* Keeps what the archive holds, or makes a new one. */
    ZARR_ZIP_REPLACE = 2 /* Starts empty. */
};

typedef struct zarr_zip_options {
    uint32_t mode; /* A ZARR_ZIP_ value. */
    /* The folder in the archive that is the store's root; "" is the top. NULL: the top, unless that holds no Zarr
     * metadata and a single folder, in which case the same rule is applied to that folder. */
    const char *root;
    /* A deflated entry is inflated whole; a larger one is ZARR_ERR_LIMIT. 0: ZARR_DEFAULT_MAX_CHUNK_BYTES. */
    size_t max_inflated_bytes;
} zarr_zip_options;

/* The three ways to open an archive return ZARR_ERR_NOT_FOUND, ZARR_ERR_CORRUPT for what is not a whole zip archive,
 * and ZARR_ERR_UNSUPPORTED for one in several parts. An entry's own faults are reported when it is read. */

#ifndef ZARR_NO_OS
/* The archive is the file at `path`. */
ZARR_API zarr_status zarr_store_open_zip(zarr_store **store, const char *path, const zarr_zip_options *zip_options,
                                         const zarr_store_options *options, zarr_error *error);
#endif

/* For reading only. `bytes` must outlive the store; stored entries are decoded from where they lie. */
ZARR_API zarr_status zarr_store_open_zip_memory(zarr_store **store, const void *bytes, size_t size,
                                                const zarr_zip_options *zip_options, const zarr_store_options *options,
                                                zarr_error *error);

/* The archive is the value of `key` in `outer`, which must outlive the store. Only the ranges that are needed are
 * fetched. Writing needs ZARR_STORE_BEGIN_LOCKS, which a directory has; else it is ZARR_ERR_UNSUPPORTED. */
ZARR_API zarr_status zarr_store_open_zip_in(zarr_store **store, zarr_store *outer, const char *key,
                                            const zarr_zip_options *zip_options, const zarr_store_options *options,
                                            zarr_error *error);

/* The folder that is the store's root: "", or ending with '/'. It belongs to the store. NULL for another kind. */
ZARR_API const char *zarr_zip_root(const zarr_store *store);

/* Makes zarr_store_close drop all changes and leave the archive as it was. Ignores NULL, and other kinds of store. */
ZARR_API void zarr_zip_discard(zarr_store *store);

#endif
