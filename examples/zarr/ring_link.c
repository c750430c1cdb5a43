/* zarr packets, zarr ingest, and zarr sync from a ring. */
#include "ring.h"

#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum { DEFAULT_PACKET = 4096, QUIET_MS = 250, QUIET_BEFORE_REPLY_MS = 20, LONGEST_WAIT_S = 5 };

void run_packets(invocation *run) {
    static uint8_t packet[ZARR_RING_MAX_PACKET];
    const size_t capacity = (size_t)parse_size(run, OPTION_SIZE, ZARR_RING_MIN_PACKET, 1 << 16, DEFAULT_PACKET);
    const uint64_t from = (uint64_t)parse_number(run, OPTION_FROM, 0, INT64_MAX, 0);
    zarr_ring_cursor cursor;
    if (access(run->path, R_OK) != 0) fail(run, "%s", strerror(errno));
    if (!find_ring(run, run->path)) fail(run, "this is no file that holds a ring");
    if (from > ring_info(run).next_row)
        fail(run, "--from is %" PRIu64 ", but the ring's next row is %" PRIu64, from, ring_info(run).next_row);
    check(run, zarr_ring_seek(&cursor, run->ring, from, &run->error));
    for (size_t size = 1; size > 0 && !ferror(stdout);) {
        check(run, zarr_ring_next_packet(&cursor, packet, capacity, &size, &run->error));
        fwrite(packet, 1, size, stdout);
    }
}

static zarr_receiver_options receiver_options(invocation *run) {
    static zarr_array_desc layout;
    parse_codec(run, &layout);
    return (zarr_receiver_options){.new_ring = run->options[OPTION_NEW_RING] != NULL,
                                   .on_gap = warn_of_gap,
                                   .gap_context = run,
                                   .chunk_rows = (uint64_t)parse_number(run, OPTION_CHUNKS, 1, INT64_MAX, 0),
                                   .format = layout.format,
                                   .layout = &layout};
}

static void check_receiver(invocation *run, zarr_status status) {
    if (status == ZARR_ERR_EXISTS && strstr(run->error.message, "new_ring") != NULL) run->hint = " (--new-ring)";
    check(run, status);
}

static void commit_and_reply(invocation *run, zarr_receiver *receiver) {
    uint8_t reply[ZARR_RING_REPLY_SIZE];
    check_receiver(run, zarr_receiver_flush(receiver, &run->error));
    if (run->options[OPTION_REPLY] == NULL || !zarr_receiver_reply(receiver, reply)) return;
    fwrite(reply, 1, sizeof reply, stdout);
    finish_output(run);
}

/* On a live line it commits whenever that falls quiet, and every few seconds if it never does. */
static void receive(invocation *run, zarr_receiver *receiver) {
    static uint8_t bytes[1 << 16];
    const int quiet_ms = run->options[OPTION_REPLY] != NULL ? QUIET_BEFORE_REPLY_MS : QUIET_MS;
    struct pollfd line = {.fd = STDIN_FILENO, .events = POLLIN};
    time_t waiting_since = 0;
    for (ssize_t got; (got = read(STDIN_FILENO, bytes, sizeof bytes)) != 0;) {
        if (got < 0 && (errno == EINTR || (errno == EAGAIN && poll(&line, 1, -1) >= 0))) continue;
        const int read_failure = got < 0 ? errno : 0;
        const zarr_status status = zarr_receiver_write(receiver, bytes, got > 0 ? (size_t)got : 0, &run->error);
        if (status != ZARR_OK || read_failure != 0) zarr_receiver_flush(receiver, NULL); /* What came before is good. */
        check_receiver(run, status);
        if (read_failure != 0) fail(run, "cannot read standard input: %s", strerror(read_failure));
        if (waiting_since == 0) waiting_since = time(NULL);
        if (poll(&line, 1, quiet_ms) > 0 && time(NULL) - waiting_since < LONGEST_WAIT_S) continue;
        commit_and_reply(run, receiver);
        waiting_since = 0;
    }
    commit_and_reply(run, receiver);
}

void run_ingest(invocation *run) {
    const zarr_receiver_options options = receiver_options(run);
    zarr_receiver *receiver;
    zarr_receiver_info info;
    run->changes = run->creates = true;
    open_store(run);
    if (run->options[OPTION_REPLY] != NULL && run->file != NULL)
        fail(run, "--reply needs a store whose commits last, and an archive's do only when it is closed");
    check_receiver(run, zarr_receiver_open(&receiver, run->store, run->node, &options, &run->error));
    receive(run, receiver);
    zarr_receiver_get_info(receiver, &info);
    zarr_receiver_close(receiver);
    if (info.identity == 0 && info.packets == 0 && info.damaged_bytes > 0)
        fail(run, "the input holds no intact packet; zarr packets makes them from a ring or a dump");
    close_all(run);
    if (info.damaged_bytes > 0)
        print_warning(run, "warning: %" PRIu64 " damaged bytes were skipped", info.damaged_bytes);
    if (info.identity == 0 && info.packets > 0)
        print_warning(run, "warning: the ring's declaration has not arrived whole, so nothing was appended");
    else if (info.early_packets > 0)
        print_warning(run, "warning: row %" PRIu64 " is missing, so the packets after it were not appended",
                      info.next_row);
    if (run->options[OPTION_REPLY] == NULL) printf("%" PRIu64 "\n", info.next_row);
}

void sync_ring(invocation *from, invocation *to) {
    const zarr_receiver_options options = receiver_options(to);
    uint64_t drained = UINT64_MAX;
    for (bool follows = true; follows; follows = from->options[OPTION_FOLLOW] != NULL) {
        if (drained != UINT64_MAX) {
            poll(NULL, 0, QUIET_MS);
            check(from, zarr_ring_refresh(from->ring, &from->error));
        }
        if (drained == ring_info(from).next_row) continue;
        drained = ring_info(from).next_row;
        check_receiver(to, zarr_ring_drain(from->ring, to->store, to->node, &options, NULL, &to->error));
    }
}
