/* The receiver's public functions, and finding packets in a stream of bytes. */
#include "receiver.h"
#ifndef ZARR_RING_NO_DATASETS

ZARR_API zarr_status zarr_receiver_open(zarr_receiver **receiver, zarr_store *store, const char *path,
                                        const zarr_receiver_options *options, zarr_error *error) {
    if (receiver != NULL) *receiver = NULL;
    if (receiver == NULL || store == NULL) return zarri_ring_fail(error, ZARR_ERR_ARGUMENT, "an argument is NULL");
    if (path == NULL) path = "";
    const zarr_allocator *allocator = zarr_store_allocator(store);
    zarr_receiver *made = (zarr_receiver *)zarri_ring_allocate(allocator, sizeof *made + strlen(path) + 1, error);
    if (made == NULL) return ZARR_ERR_MEMORY;
    memset(made, 0, sizeof *made);
    made->store = store;
    made->allocator = allocator;
    made->path = (const char *)memcpy(made + 1, path, strlen(path) + 1);
    if (options != NULL) made->options = *options;
    if (made->options.commit_bytes == 0) made->options.commit_bytes = ZARRI_RING_BY_HOST(1 << 22, 1024);
    if (made->options.reorder_bytes == 0) made->options.reorder_bytes = ZARRI_RING_BY_HOST(1 << 26, 1024);
    const zarr_status status = zarri_ring_resume(made, error);
    if (status == ZARR_OK) *receiver = made;
    else zarr_receiver_close(made);
    return status;
}

/* The packets that the receiver passed over without failing. */
typedef struct zarri_ring_refusals {
    bool other_ring, later_format;
} zarri_ring_refusals;

static zarr_status zarri_ring_route(zarr_receiver *receiver, const uint8_t *packet, size_t size,
                                    zarri_ring_refusals *refused, zarr_error *error) {
    const uint32_t tag = (uint32_t)zarri_ring_load(packet + ZARRI_PACKET_TAG, 4);
    const bool is_other = receiver->has_tag && tag != receiver->tag;
    if (packet[1] >> 4 != ZARRI_RING_VERSION) {
        refused->later_format = true;
        return ZARR_OK;
    }
    if (is_other && !receiver->options.new_ring) {
        refused->other_ring = true;
        return ZARR_OK;
    }
    if (is_other) {
        ZARRI_RING_TRY(zarri_ring_commit_rows(receiver, error));
        zarri_ring_drop_early(receiver);
        zarri_ring_forget(receiver);
    }
    receiver->has_tag = true;
    receiver->tag = tag;
    receiver->info.packets++;
    return zarri_ring_take_packet(receiver, packet, size, error);
}

/* Takes the stream's packets, and keeps its end if that may become one. A packet that lost its end makes those behind
 * it wait, until its announced size has come. `looks_past` takes them now. */
static zarr_status zarri_ring_find_packets(zarr_receiver *receiver, bool looks_past, zarri_ring_refusals *refused,
                                           zarr_error *error) {
    zarri_ring_buffer *stream = &receiver->stream;
    zarr_status status = ZARR_OK;
    size_t done = 0, kept = SIZE_MAX, at = 0;
    while (status == ZARR_OK && stream->size - at >= ZARRI_PACKET_PREFIX) {
        const size_t size = zarri_ring_packet_size(stream->bytes + at);
        if (size > stream->size - at) {
            kept = ZARRI_RING_MIN(kept, at);
            if (!looks_past) break;
        } else if (size > 0 && zarri_ring_packet_is_intact(stream->bytes + at, size)) {
            receiver->info.damaged_bytes += at - done;
            status = zarri_ring_route(receiver, stream->bytes + at, size, refused, error);
            at = done = at + size;
            kept = SIZE_MAX;
            continue;
        }
        at++;
    }
    kept = ZARRI_RING_MIN(kept, at);
    receiver->info.damaged_bytes += kept - done;
    stream->size -= kept;
    if (kept > 0) memmove(stream->bytes, stream->bytes + kept, stream->size);
    return status;
}

static zarr_status zarri_ring_report(const zarr_receiver *receiver, const zarri_ring_refusals *refused,
                                     zarr_error *error) {
    if (refused->later_format) return zarri_ring_fail(error, ZARR_ERR_UNSUPPORTED, "a packet has a later format");
    return refused->other_ring ? zarri_ring_refuse_other(receiver, error) : zarri_ring_fail(error, ZARR_OK, "");
}

ZARR_API zarr_status zarr_receiver_write(zarr_receiver *receiver, const void *bytes, size_t size, zarr_error *error) {
    zarri_ring_refusals refused = {false, false};
    if (receiver == NULL || (bytes == NULL && size > 0))
        return zarri_ring_fail(error, ZARR_ERR_ARGUMENT, "an argument is NULL");
    for (size_t at = 0, part; at < size; at += part) {
        part = ZARRI_RING_MIN(size - at, ZARRI_RING_BY_HOST(1 << 16, 256));
        ZARRI_RING_TRY(
            zarri_ring_add(receiver->allocator, &receiver->stream, (const uint8_t *)bytes + at, part, error));
        ZARRI_RING_TRY(zarri_ring_find_packets(receiver, false, &refused, error));
    }
    return zarri_ring_report(receiver, &refused, error);
}

ZARR_API zarr_status zarr_receiver_flush(zarr_receiver *receiver, zarr_error *error) {
    zarri_ring_refusals refused = {false, false};
    if (receiver == NULL) return zarri_ring_fail(error, ZARR_ERR_ARGUMENT, "an argument is NULL");
    ZARRI_RING_TRY(zarri_ring_find_packets(receiver, true, &refused, error));
    /* A commit may find that another receiver has moved on, to where packets wait. */
    do {
        ZARRI_RING_TRY(zarri_ring_commit_rows(receiver, error));
        ZARRI_RING_TRY(zarri_ring_take_early(receiver, error));
    } while (receiver->next_row != receiver->info.next_row);
    return zarri_ring_report(receiver, &refused, error);
}

ZARR_API bool zarr_receiver_reply(const zarr_receiver *receiver, void *reply) {
    const bool has_part = receiver->whole.kind != 0 && receiver->next_row == receiver->info.next_row;
    if (!receiver->has_tag) return false;
    zarri_ring_store((uint8_t *)reply + ZARRI_PACKET_BODY, ZARRI_PACKET_LENGTH_SIZE,
                     has_part ? receiver->whole.bytes.size : 0);
    zarri_ring_wrap((uint8_t *)reply, ZARR_RING_REPLY_SIZE - ZARRI_RING_CHECK_SIZE,
                    receiver->desc != NULL ? ZARRI_PACKET_WANTS_ROW : ZARRI_PACKET_WANTS_DECLARATION, receiver->tag,
                    receiver->info.next_row);
    return true;
}

ZARR_API void zarr_receiver_get_info(const zarr_receiver *receiver, zarr_receiver_info *info) {
    *info = receiver->info;
    info->damaged_bytes += receiver->stream.size;
    info->early_packets = zarri_ring_count_early(receiver) + receiver->dropped_packets;
}

ZARR_API void zarr_receiver_close(zarr_receiver *receiver) {
    if (receiver == NULL) return;
    const zarr_allocator *allocator = receiver->allocator;
    zarri_ring_drop_early(receiver);
    zarri_ring_forget(receiver);
    zarri_ring_release(allocator, receiver->stream.bytes);
    zarri_ring_release(allocator, receiver->introduction.bytes);
    zarri_ring_release(allocator, receiver->early.bytes);
    zarri_ring_release(allocator, receiver->whole.bytes.bytes);
    zarri_ring_release(allocator, receiver->rows.bytes);
    zarri_ring_release(allocator, receiver);
}

#endif
