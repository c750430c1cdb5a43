/* Runs the extra codecs of a store's options. */
#include "codecs.h"

static const zarri_extra_codec *zarri_extra_of(const zarri_codec *codec) {
    return (const zarri_extra_codec *)(const void *)codec->kind;
}

ZARRI_OWN_FRAME static zarr_status zarri_extra_run(zarri_work *work, const zarri_codec *codec, zarri_transfer *transfer,
                                                   bool encoding) {
    const zarr_codec *callbacks = zarri_extra_of(codec)->callbacks;
    zarr_codec_call run = zarri_extra_of(codec)->constants;
    zarr_error cause;
    run.allocator = work->call.allocator;
    run.input = transfer->in.data;
    run.input_size = transfer->in.size;
    run.output = transfer->out;
    run.output_capacity = transfer->capacity;
    zarr_error_set(&cause, ZARR_OK, NULL, "failed");
    if (encoding && callbacks->encode == NULL)
        return ZARRI_FAIL(&work->call, ZARR_ERR_UNSUPPORTED, "%s: %s", callbacks->name, "cannot encode");
    const zarr_status status = (encoding ? callbacks->encode : callbacks->decode)(callbacks->context, &run, &cause);
    transfer->size = run.output_size;
    if (status == ZARR_ERR_BUFFER || (status == ZARR_OK && run.output_size > transfer->capacity))
        return ZARR_ERR_BUFFER;
    return status == ZARR_OK ? ZARR_OK : ZARRI_FAIL(&work->call, status, "%s: %s", callbacks->name, cause.message);
}

static zarr_status zarri_extra_decode(zarri_work *work, const zarri_codec *codec, zarri_transfer *transfer) {
    return zarri_extra_run(work, codec, transfer, false);
}

static zarr_status zarri_extra_encode(zarri_work *work, const zarri_codec *codec, zarri_transfer *transfer) {
    return zarri_extra_run(work, codec, transfer, true);
}

static zarr_codec_bounds zarri_extra_bounds(const zarri_codec *codec, uint64_t size) {
    const zarr_codec *callbacks = zarri_extra_of(codec)->callbacks;
    zarr_codec_call call = zarri_extra_of(codec)->constants;
    zarr_codec_bounds bounds = ZARR_ZERO_INIT;
    call.input_size = (size_t)ZARRI_MIN(size, SIZE_MAX / 2);
    if (callbacks->get_bounds != NULL) callbacks->get_bounds(callbacks->context, &call, &bounds);
    else bounds.decode_memory = UINT64_MAX;
    return bounds;
}

/* A write also decodes what it keeps of a chunk. */
static uint64_t zarri_extra_memory(const zarr_store *store, const zarri_codec *codec, const zarri_memory_case *input) {
    const zarr_codec_bounds bounds = zarri_extra_bounds(codec, input->size);
    (void)store;
    return zarri_add(bounds.decode_memory, input->writing ? bounds.encode_memory : 0);
}

static uint64_t zarri_extra_room(const zarri_codec *codec, uint64_t size) {
    const uint64_t declared = zarri_extra_bounds(codec, size).encoded_size;
    return ZARRI_MAX(declared, zarri_encoded_room(size));
}

ZARRI_PRIVATE void zarri_extra_codec_init(zarri_extra_codec *extra, const zarr_codec *callbacks) {
    zarri_codec_kind *kind = &extra->kind;
    extra->callbacks = callbacks;
    kind->name = callbacks->name;
    kind->abilities = callbacks->encodes_arrays ? ZARRI_ENCODES_ARRAYS : 0;
    kind->decode = zarri_extra_decode;
    kind->encode = zarri_extra_encode;
    kind->read = zarri_read_by_decoding;
    kind->memory = zarri_extra_memory;
    kind->room = zarri_extra_room;
}
