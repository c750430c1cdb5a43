/* Lists an array's stored objects. */
#include "command.h"

/* In a store that cannot list, the library would ask for each key in turn, a round trip at a time. A stand-in that
 * answers yes to all of them gives the keys at once, so that they can be fetched side by side. */
static const zarr_driver *real;
static bool says_yes;

static zarr_status open_or_pretend(void *context, const char *key, const zarr_read_hint *hint, zarr_value *value,
                                   zarr_error *error) {
    return says_yes ? ZARR_OK : real->open(context, key, hint, value, error);
}

static void close_or_pretend(void *context, zarr_value *value) {
    if (!says_yes && real->close != NULL) real->close(context, value);
}

zarr_status list_objects(invocation *run, zarr_chunk_visitor visit, void *context) {
    zarr_store *stand_in;
    zarr_array *array;
    real = zarr_store_driver(run->store);
    if (real->list != NULL) return zarr_list_chunks(run->array, NULL, true, visit, context, NULL, &run->error);
    const zarr_driver driver = {
        .context = real->context, .open = open_or_pretend, .read = real->read, .close = close_or_pretend};
    check(run, zarr_store_open(&stand_in, &driver, &(zarr_store_options){.unchanging = true}, &run->error));
    zarr_status status = zarr_array_open(&array, stand_in, run->info.path, NULL, &run->error);
    says_yes = true;
    if (status == ZARR_OK) status = zarr_list_chunks(array, NULL, true, visit, context, NULL, &run->error);
    says_yes = false;
    zarr_array_close(array);
    zarr_store_close(stand_in, NULL);
    return status;
}
