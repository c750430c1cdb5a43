#ifndef ZARRI_PUBLIC_APPENDER_H
#define ZARRI_PUBLIC_APPENDER_H
#include "arrays.h"
#ifndef ZARR_NO_WRITE

/* Collects rows or frames, and appends them along the first axis a whole chunk or shard at a time.
 * Rows that are still pending are not acknowledged: a crash loses them, and nothing else. */
typedef struct zarr_appender zarr_appender;

typedef struct zarr_appender_options {
    /* The most rows that it holds, which sets its memory. 0: the length of a shard, or else of a chunk; on a
     * rectilinear grid the longest one's, and each is stored as soon as it is full. */
    uint64_t max_rows;
    uint32_t threads; /* These and the rest are as in zarr_options. */
    uint32_t lock_timeout_ms;
    bool no_sync;
    bool defer_consolidated;
    uint32_t as_dtype;
    uint32_t overflow;
    bool store_fill;
} zarr_appender_options;

typedef struct zarr_appender_state {
    uint64_t length;    /* The array's length when last seen. After a restart, this is where logging resumes. */
    uint64_t committed; /* Rows that this appender has stored. */
    uint64_t pending;   /* Rows that it holds. */
} zarr_appender_state;

/* Refreshes `array`, which must outlive the appender, and takes the memory for the rows. Returns ZARR_ERR_TYPE for a
 * variable-length type or an `as_dtype` that does not convert, and ZARR_ERR_ARGUMENT if the rows hold no values. */
ZARR_API zarr_status zarr_appender_open(zarr_appender **appender, zarr_array *array,
                                        const zarr_appender_options *options, zarr_error *error);

/* Takes whole rows, or returns ZARR_ERR_BUFFER. If one of their values cannot be stored, it fails as zarr_append does
 * and takes none. After a failure of the store the pending rows are kept for another try, and the state tells how many
 * of these rows were taken. After ZARR_ERR_OUTCOME_UNKNOWN the rows in question count as committed, so none lands
 * twice. */
ZARR_API zarr_status zarr_appender_write(zarr_appender *appender, const void *rows, size_t size, zarr_error *error);

/* Stores the pending rows, and fails as zarr_appender_write does. */
ZARR_API zarr_status zarr_appender_flush(zarr_appender *appender, zarr_error *error);

/* Reaches no store, and cannot fail. */
ZARR_API zarr_appender_state zarr_appender_get_state(const zarr_appender *appender);

/* Flushes, then frees the appender even if that failed. NULL is allowed. */
ZARR_API zarr_status zarr_appender_close(zarr_appender *appender, zarr_error *error);

#endif
#endif
