/* A store that passes every call on to another, after showing it to a hook that may fail it, or do anything else. */
#ifndef ZARR_TESTS_SPY_H
#define ZARR_TESTS_SPY_H
#include "zarr.h"

typedef enum store_call {
    CALL_OPEN,
    CALL_READ,
    CALL_BEGIN,
    CALL_WRITE,
    CALL_PATCH,
    CALL_COMMIT,
    CALL_REMOVE,
    CALL_BARRIER,
    CALL_LIST,
    CALL_LOCK
} store_call;

typedef struct spy {
    zarr_driver inner;
    void *context;
    zarr_status (*before)(void *context, store_call call, const char *key); /* Optional. `key` may be "". */
    void (*node_locked)(void);                                              /* Optional. */
} spy;

zarr_status spy_open(zarr_store **store, spy *self, const zarr_store *inner, const zarr_store_options *options,
                     zarr_error *error);

#endif
