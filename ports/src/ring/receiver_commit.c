/* The receiver's side of the dataset. A commit holds the rows and the number of the next, and depends on the length at
 * which the last such number was read. So it can be repeated, or raced, without doubling a row. */
#include "receiver.h"
#ifndef ZARR_RING_NO_DATASETS

enum { ZARRI_RING_NAME_SIZE = 48, ZARRI_RING_COMMIT_TRIES = 1000 };

/* What the dataset's attributes say. */
typedef struct zarri_ring_progress {
    uint64_t length, next_row, lost_rows;
    bool names_this_ring, names_other_ring;
    char other_ring[ZARRI_RING_NAME_SIZE + 32]; /* The member that keeps that one's next row, after a comma. */
} zarri_ring_progress;

ZARRI_RING_PRIVATE zarr_status zarri_ring_refuse_other(const zarr_receiver *receiver, zarr_error *error) {
    return zarr_error_set(error, ZARR_ERR_EXISTS, *receiver->path != '\0' ? receiver->path : NULL,
                          "the dataset is filled from another ring; set new_ring to go on with this one");
}

static int zarri_ring_hex_digit(char digit) {
    return digit >= '0' && digit <= '9' ? digit - '0' : digit >= 'a' && digit <= 'f' ? digit - 'a' + 10 : -1;
}

/* Leaves `introduction` empty if the group names no ring. */
static zarr_status zarri_ring_load_introduction(const zarr_receiver *receiver, const zarr_node *group,
                                                zarri_ring_buffer *introduction, zarr_error *error) {
    const char *json = zarr_json_member(zarr_node_attributes(group), "ring_declaration");
    size_t length = 0;
    introduction->size = 0;
    if (json == NULL) return ZARR_OK;
    ZARRI_RING_TRY(zarri_ring_reserve(receiver->allocator, introduction, zarr_json_size(json), error));
    char *text = (char *)introduction->bytes;
    if (zarr_json_get_string(json, text, introduction->capacity, &length) && length > 2 && text[1] == ':') {
        if (text[0] != '0' + ZARRI_RING_VERSION)
            return zarri_ring_fail(error, ZARR_ERR_UNSUPPORTED, "the attribute ring_declaration has a later format");
        size_t size = 0;
        for (text += 2; zarri_ring_hex_digit(text[0]) >= 0 && zarri_ring_hex_digit(text[1]) >= 0; text += 2)
            introduction->bytes[size++] = (uint8_t)(16 * zarri_ring_hex_digit(text[0]) + zarri_ring_hex_digit(text[1]));
        if (*text == '\0' && size > sizeof(uint64_t)) introduction->size = size;
    }
    if (introduction->size > 0) return ZARR_OK;
    return zarri_ring_fail(error, ZARR_ERR_METADATA, "the attribute ring_declaration is damaged");
}

/* The attribute that keeps a ring's next row after another has taken over. */
static char *zarri_ring_spell_earlier(char *out, const zarri_ring_buffer *introduction) {
    out = zarri_ring_spell_hex(zarri_ring_spell_text(out, "ring_next_row_"), zarri_ring_identity_of(introduction), 16);
    return zarri_ring_spell_hex(zarri_ring_spell_text(out, "_"),
                                zarri_ring_crc(0, introduction->bytes, introduction->size), 8);
}

static zarr_status zarri_ring_read_attributes(const zarr_receiver *receiver, const zarr_node *group,
                                              const zarri_ring_buffer *named, zarri_ring_progress *progress,
                                              zarr_error *error) {
    const zarri_ring_buffer *own = &receiver->introduction;
    char name[ZARRI_RING_NAME_SIZE];
    if (named->size == 0) return ZARR_OK;
    ZARRI_RING_TRY(zarr_attr_get_uint(group, "ring_next_row", &progress->next_row, error));
    ZARRI_RING_TRY(zarr_attr_get_uint(group, "ring_lost_rows", &progress->lost_rows, error));
    progress->names_this_ring = named->size == own->size && memcmp(named->bytes, own->bytes, own->size) == 0;
    progress->names_other_ring = !progress->names_this_ring;
    if (progress->names_this_ring) return ZARR_OK;
    char *at = zarri_ring_spell_earlier(zarri_ring_spell_text(progress->other_ring, ",\""), named);
    zarri_ring_spell_number(zarri_ring_spell_text(at, "\":"), progress->next_row);
    zarri_ring_spell_earlier(name, own);
    progress->next_row = 0;
    if (zarr_json_member(zarr_node_attributes(group), name) == NULL) return ZARR_OK;
    return zarr_attr_get_uint(group, name, &progress->next_row, error);
}

static zarr_status zarri_ring_read_progress(zarr_receiver *receiver, zarri_ring_progress *progress, zarr_error *error) {
    zarri_ring_buffer named = ZARR_ZERO_INIT;
    zarr_node *group = NULL;
    memset(progress, 0, sizeof *progress);
    ZARRI_RING_TRY(zarr_dataset_snapshot(receiver->dataset, &group, NULL, error));
    progress->length = zarr_dataset_length(receiver->dataset);
    zarr_status status = zarri_ring_load_introduction(receiver, group, &named, error);
    if (status == ZARR_OK) status = zarri_ring_read_attributes(receiver, group, &named, progress, error);
    zarri_ring_release(receiver->allocator, named.bytes);
    zarr_node_close(group);
    if (status == ZARR_OK && progress->names_other_ring && !receiver->options.new_ring)
        return zarri_ring_refuse_other(receiver, error);
    return status;
}

/* Leaves nothing uncommitted, and wants `next_row`. */
static void zarri_ring_settle_at(zarr_receiver *receiver, uint64_t next_row) {
    if (next_row != receiver->next_row) receiver->whole.kind = 0;
    receiver->info.next_row = receiver->next_row = next_row;
    receiver->rows.size = 0;
}

ZARRI_RING_PRIVATE void zarri_ring_forget(zarr_receiver *receiver) {
    zarr_dataset_close(receiver->dataset);
    zarri_ring_release(receiver->allocator, receiver->desc);
    receiver->dataset = NULL;
    receiver->desc = NULL;
    receiver->info.identity = 0;
    receiver->whole.kind = 0;
    zarri_ring_settle_at(receiver, 0);
}

static zarr_status zarri_ring_open_dataset(zarr_receiver *receiver, zarr_error *error) {
    zarr_dataset_desc *desc = receiver->desc;
    desc->if_exists = ZARR_OPEN_EXISTING;
    desc->chunk_rows = receiver->options.chunk_rows;
    desc->format = receiver->options.format;
    desc->layout = receiver->options.layout;
    const zarr_status status = zarr_dataset_create(&receiver->dataset, receiver->store, receiver->path, desc, error);
    /* Firmware cannot check its attributes. If they are not valid, a dataset that was made by hand takes the rows. */
    if (status == ZARR_ERR_ARGUMENT &&
        zarr_dataset_open(&receiver->dataset, receiver->store, receiver->path, desc, NULL) == ZARR_OK)
        return zarri_ring_fail(error, ZARR_OK, "");
    if (status != ZARR_ERR_EXISTS) return status;
    if (error != NULL) error->status = ZARR_ERR_TYPE;
    return ZARR_ERR_TYPE;
}

ZARRI_RING_PRIVATE zarr_status zarri_ring_adopt(zarr_receiver *receiver, zarr_error *error) {
    const zarri_ring_buffer *introduction = &receiver->introduction;
    zarri_ring_progress progress;
    ZARRI_RING_TRY(zarri_ring_parse(&receiver->desc, introduction->bytes, introduction->size - sizeof(uint64_t),
                                    receiver->allocator, error));
    zarr_status status = zarri_ring_open_dataset(receiver, error);
    if (status == ZARR_OK) status = zarri_ring_read_progress(receiver, &progress, error);
    if (status != ZARR_OK) {
        zarri_ring_forget(receiver);
        return status;
    }
    receiver->info.identity = zarri_ring_identity_of(introduction);
    receiver->is_recorded = progress.names_this_ring;
    zarri_ring_settle_at(receiver, progress.next_row);
    return ZARR_OK;
}

ZARRI_RING_PRIVATE zarr_status zarri_ring_resume(zarr_receiver *receiver, zarr_error *error) {
    zarri_ring_buffer *introduction = &receiver->introduction;
    zarr_node *group = NULL;
    zarr_status status = zarr_node_open(&group, receiver->store, receiver->path, NULL, error);
    if (status == ZARR_ERR_NOT_FOUND) return zarri_ring_fail(error, ZARR_OK, "");
    if (status == ZARR_OK) status = zarri_ring_load_introduction(receiver, group, introduction, error);
    zarr_node_close(group);
    if (status != ZARR_OK || introduction->size == 0) return status;
    receiver->has_tag = true;
    receiver->tag = zarri_ring_crc(0, introduction->bytes, introduction->size);
    return zarri_ring_adopt(receiver, error);
}

/* Commits what lies beyond the dataset's next row, which another receiver may have moved. */
static zarr_status zarri_ring_try_commit(zarr_receiver *receiver, const zarri_ring_progress *progress,
                                         zarr_error *error) {
    const size_t row_size = receiver->desc->row_size, held = receiver->rows.size / row_size;
    const size_t count = (size_t)ZARRI_RING_MIN(receiver->next_row - progress->next_row, held);
    const zarr_ring_gap gap = {progress->next_row, receiver->next_row - progress->next_row - count,
                               receiver->gap_is_damage};
    zarri_ring_buffer json = ZARR_ZERO_INIT;
    zarr_commit commit = ZARR_ZERO_INIT;
    zarr_options options = ZARR_ZERO_INIT;
    ZARRI_RING_TRY(zarri_ring_spell_attributes(receiver->allocator, &json, &receiver->introduction, receiver->next_row,
                                               progress->lost_rows + gap.count, progress->other_ring, error));
    commit.rows = count > 0 ? receiver->rows.bytes + (held - count) * row_size : NULL;
    commit.size = count * row_size;
    commit.attributes = (const char *)json.bytes;
    options.if_length = &progress->length;
    const zarr_status status = zarr_dataset_commit(receiver->dataset, &commit, NULL, &options, error);
    zarri_ring_release(receiver->allocator, json.bytes);
    if (status != ZARR_OK) return status;
    receiver->is_recorded = true;
    receiver->info.appended_rows += count;
    receiver->info.lost_rows += gap.count;
    zarri_ring_settle_at(receiver, receiver->next_row);
    if (gap.count > 0 && receiver->options.on_gap != NULL)
        receiver->options.on_gap(receiver->options.gap_context, &gap);
    return ZARR_OK;
}

ZARRI_RING_PRIVATE zarr_status zarri_ring_commit_rows(zarr_receiver *receiver, zarr_error *error) {
    zarr_status status = ZARR_ERR_CONDITION;
    if (receiver->desc == NULL || (receiver->is_recorded && receiver->next_row == receiver->info.next_row))
        return ZARR_OK;
    for (int tries = 0; status == ZARR_ERR_CONDITION && tries < ZARRI_RING_COMMIT_TRIES; tries++) {
        zarri_ring_progress progress;
        ZARRI_RING_TRY(zarri_ring_read_progress(receiver, &progress, error));
        /* The dataset has all of it already, or was put back to an older state. */
        if (progress.next_row >= receiver->next_row || progress.next_row < receiver->info.next_row) {
            zarri_ring_settle_at(receiver, progress.next_row);
            receiver->is_recorded = progress.names_this_ring;
            if (receiver->is_recorded) return ZARR_OK;
        }
        status = zarri_ring_try_commit(receiver, &progress, error);
    }
    return status;
}

#endif
