/* Runs the user's codecs. */
#include "codecs.h"

ZARRI_OWN_FRAME static zarr_status zarri_custom_run(zarri_work *work, const zarri_codec *codec,
                                                    zarri_transfer *transfer, bool encoding) {
    const zarr_codec *custom = codec->custom;
    zarr_codec_call run = {codec->settings,
                           work->call.allocator,
                           transfer->in.data,
                           transfer->in.size,
                           transfer->out,
                           transfer->capacity,
                           0};
    zarr_error cause;
    zarr_error_set(&cause, ZARR_OK, NULL, "failed");
    if (encoding && custom->encode == NULL)
        return ZARRI_FAIL(&work->call, ZARR_ERR_UNSUPPORTED, "%s: %s", custom->name, "cannot encode");
    const zarr_status status = (encoding ? custom->encode : custom->decode)(custom->context, &run, &cause);
    transfer->size = run.output_size;
    if (status == ZARR_ERR_BUFFER || (status == ZARR_OK && run.output_size > transfer->capacity))
        return ZARR_ERR_BUFFER;
    return status == ZARR_OK ? ZARR_OK : ZARRI_FAIL(&work->call, status, "%s: %s", custom->name, cause.message);
}

ZARRI_PRIVATE zarr_status zarri_custom_decode(zarri_work *work, const zarri_codec *codec, zarri_transfer *transfer) {
    return zarri_custom_run(work, codec, transfer, false);
}

#ifndef ZARR_NO_WRITE
ZARRI_PRIVATE zarr_status zarri_custom_encode(zarri_work *work, const zarri_codec *codec, zarri_transfer *transfer) {
    return zarri_custom_run(work, codec, transfer, true);
}
#endif
