#ifndef ZARRI_PUBLIC_ERRORS_H
#define ZARRI_PUBLIC_ERRORS_H
#include "preamble.h"

typedef int32_t zarr_status;
enum {
    ZARR_OK = 0,
    ZARR_ERR_ARGUMENT = 1,         /* The call makes no sense as written. */
    ZARR_ERR_RANGE = 2,            /* A region leaves the array. */
    ZARR_ERR_BUFFER = 3,           /* The caller's buffer has the wrong size; see zarr_error.needed. */
    ZARR_ERR_NOT_FOUND = 4,        /* No such node, key or attribute. Never stands for a failure to look. */
    ZARR_ERR_EXISTS = 5,           /* Something else is at that path. */
    ZARR_ERR_TYPE = 6,             /* The node, array or attribute is of another kind than the call needs. */
    ZARR_ERR_METADATA = 7,         /* The metadata is not valid Zarr. */
    ZARR_ERR_CORRUPT = 8,          /* A chunk or shard is damaged. */
    ZARR_ERR_UNSUPPORTED = 9,      /* Valid, but beyond this library, this build or this store. */
    ZARR_ERR_LIMIT = 10,           /* Past a stated limit. */
    ZARR_ERR_MEMORY = 11,          /* The allocator returned NULL; see zarr_error.needed. */
    ZARR_ERR_IO = 12,              /* The store failed. */
    ZARR_ERR_NO_SPACE = 13,        /* The store is full. */
    ZARR_ERR_PERMISSION = 14,      /* The store is read-only, or access was denied. */
    ZARR_ERR_TIMEOUT = 15,         /* A lock was not free in time. */
    ZARR_ERR_CONFLICT = 16,        /* A value kept changing under the call. */
    ZARR_ERR_OUTCOME_UNKNOWN = 17, /* The change may or may not have landed: look before you repeat an append. */
    ZARR_ERR_STALE = 18,           /* The array was deleted, replaced, or shrunk below the region. */
    ZARR_ERR_CANCELLED = 19,       /* A callback asked to stop. */
    ZARR_ERR_OVERFLOW = 20,        /* A number does not fit the type that it is converted to. */
    ZARR_ERR_CONDITION = 21,       /* The length is not the if_length of an append, which has changed nothing. */
    ZARR_ERR_UNEQUAL = 22 /* The arrays of a dataset differ in length, and not for a commit that is unfinished. */
};

/* Filled by every call that takes one. Branch on the status, never on the text. */
typedef struct zarr_error {
    zarr_status status;
    bool names_key;    /* Whether the message starts with a key. */
    uint64_t needed;   /* The bytes that the buffer needs, or with ZARR_ERR_MEMORY those of the refused request. */
    char message[256]; /* One line, "key: cause". Empty after success. */
} zarr_error;

/* The name of a status, such as "ZARR_ERR_RANGE". The text is static. */
ZARR_API const char *zarr_status_name(zarr_status status);

/* For callbacks: writes "key: cause" into `error` and returns `status`. `error` may be NULL.
 * With a NULL `key` the library adds the one that it is working on. */
ZARR_API zarr_status zarr_error_set(zarr_error *error, zarr_status status, const char *key, const char *cause);

#endif
