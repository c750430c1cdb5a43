/* Lists an array's stored objects. */
#include "command.h"

zarr_status list_objects(invocation *run, zarr_chunk_visitor visit, void *context) {
    return zarr_list_chunks(run->array, NULL, ZARR_CHUNKS_WHOLE_SHARDS | ZARR_CHUNKS_PRESUMED, visit, context, NULL,
                            &run->error);
}
