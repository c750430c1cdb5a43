/* The quickest way to read the usual Blosc block, LZ4 over shuffled bytes. It decodes all planes a little at a time,
 * and unshuffles each piece while it is in the nearest cache. The wait for the user's memory then passes during LZ4. */
#include "blosc.h"
#if ZARRI_FOR_SPEED

enum { ZARRI_PIECE_BYTES = 4096 };

ZARRI_PRIVATE bool zarri_blosc_can_interleave(const zarri_frame *frame) {
    return frame->flags >> ZARRI_BLOSC_COMPRESSOR_SHIFT == ZARRI_BLOSC_LZ4 && frame->streams > 1 &&
           (frame->flags & ZARRI_BLOSC_BYTE_SHUFFLE) != 0 && frame->length % frame->width == 0;
}

ZARRI_OWN_FRAME ZARRI_PRIVATE zarr_status zarri_blosc_read_interleaved(zarri_work *work, const zarri_frame *frame,
                                                                       zarri_bytes in, zarri_walk *walk,
                                                                       zarri_lookahead *ahead) {
    zarri_transfer streams[ZARRI_MAX_STREAMS];
    const size_t width = frame->width, values = frame->length / width, step = ZARRI_PIECE_BYTES / width;
    size_t count = 0;
    for (size_t i = 0; i < width; i++) {
        if (!zarri_blosc_next_stream(frame, i, &in, &streams[count])) return zarri_blosc_damaged(&work->call, "block");
        if (streams[count].in.size == values) frame->planes[i] = zarri_unconst(streams[count].in.data);
        else count++;
    }
    for (size_t done = 0; walk->offset < frame->base + frame->length;) {
        if (walk->offset != frame->base + done * width) done = (walk->offset - frame->base) / width;
        const size_t first = done;
        done = ZARRI_MIN(done + step, values);
        if (ahead != NULL) zarri_lookahead_reach(ahead, frame->base + done * width);
        for (size_t i = 0; i < count; i++)
            if (!zarri_lz4_resume(work, &streams[i], done)) return zarri_blosc_damaged(&work->call, "block");
        for (size_t b = 0; b < width; b++) frame->tile_planes[b] = frame->planes[b ^ zarri_walk_flip(walk)] + first;
        zarri_exchange_values(&work->call.store->kernels, frame, walk, frame->base + first * width,
                              (done - first) * width, false);
    }
    return ZARR_OK;
}

#endif
