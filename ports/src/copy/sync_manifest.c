/* The manifest, which says what the target holds. docs/on-disk.md has its format.
 *
 * It may know too little, but is never wrong: an object is taken out of it before that object changes. */
#include "sync.h"

#define ZARRI_SYNC_MAGIC "zarr-sync "
#define ZARRI_SYNC_START ZARRI_SYNC_MAGIC "1\n"
enum { ZARRI_SYNC_START_SIZE = sizeof ZARRI_SYNC_START - 1, ZARRI_SYNC_NUMBER_SIZE = 8 };
enum { ZARRI_SYNC_RECORD_SIZE = 3 * ZARRI_SYNC_NUMBER_SIZE }; /* Before the name. */
enum { ZARRI_SYNC_EMPTY_SIZE = ZARRI_SYNC_START_SIZE + 2 * ZARRI_SYNC_NUMBER_SIZE };

static uint64_t zarri_sync_get_number(const char *at) {
    uint64_t number = 0;
    for (int i = 0; i < ZARRI_SYNC_NUMBER_SIZE; i++) number |= (uint64_t)(uint8_t)at[i] << 8 * i;
    return number;
}

static char *zarri_sync_put_number(char *at, uint64_t number) {
    for (int i = 0; i < ZARRI_SYNC_NUMBER_SIZE; i++) *at++ = (char)(uint8_t)(number >> 8 * i);
    return at;
}

static const char *zarri_sync_manifest_key(zarri_sync *sync) {
    return zarri_copier_join(&sync->copier, sync->copier.root, ZARR_SYNC_MANIFEST);
}

static uint64_t zarri_sync_hash_source_name(const zarri_sync *sync) {
    return sync->options.source_name != NULL ? zarri_copier_hash_text(0, sync->options.source_name) : 0;
}

/* One that is damaged counts as lost. */
static zarr_status zarri_sync_parse_manifest(zarri_sync *sync, const char *text, size_t size) {
    const size_t magic_size = strlen(ZARRI_SYNC_MAGIC);
    if (size < ZARRI_SYNC_EMPTY_SIZE || memcmp(text, ZARRI_SYNC_MAGIC, magic_size) != 0) return ZARR_OK;
    if (memcmp(text, ZARRI_SYNC_START, ZARRI_SYNC_START_SIZE) != 0)
        return zarri_copier_fail(&sync->copier, ZARR_ERR_UNSUPPORTED, zarri_sync_manifest_key(sync),
                                 "a later release wrote this manifest; use that release, or remove it");
    const char *at = text + ZARRI_SYNC_START_SIZE, *end = text + size - ZARRI_SYNC_NUMBER_SIZE;
    if (zarri_sync_get_number(end) != zarri_copier_hash(0, text, (size_t)(end - text))) return ZARR_OK;
    sync->knows_source =
        sync->options.source_name != NULL && zarri_sync_get_number(at) == zarri_sync_hash_source_name(sync);
    for (at += ZARRI_SYNC_NUMBER_SIZE; end - at > ZARRI_SYNC_RECORD_SIZE;) {
        const char *name = at + ZARRI_SYNC_RECORD_SIZE;
        const uint64_t content = zarri_sync_get_number(at);
        zarri_sync_object *object = zarri_sync_note(sync, name, content != 0 ? ZARRI_SYNC_IN_MANIFEST : 0);
        if (object == NULL) return zarri_copier_check_memory(&sync->copier);
        if (sync->knows_source) object->version = zarri_sync_get_number(at + ZARRI_SYNC_NUMBER_SIZE);
        object->flags |= ZARRI_SYNC_WAS_SENT;
        object->content = content;
        object->target_version = zarri_sync_get_number(name - ZARRI_SYNC_NUMBER_SIZE);
        at = name + strlen(name) + 1;
    }
    return ZARR_OK;
}

static zarr_status zarri_sync_get_manifest_version(zarri_sync *sync, uint64_t *version) {
    const zarr_status status =
        zarri_copier_version(sync->copier.target, zarri_sync_manifest_key(sync), version, sync->copier.error);
    return status == ZARR_ERR_NOT_FOUND ? ZARR_OK : status;
}

static zarr_status zarri_sync_note_in_target(void *context, const char *name) {
    zarri_sync *sync = (zarri_sync *)context;
    if (strcmp(name, ZARR_COPY_MARKER) == 0)
        return zarri_copier_fail(&sync->copier, ZARR_ERR_EXISTS, sync->copier.root,
                                 "a copy to this place is unfinished; run it again first");
    if (strcmp(name, ZARR_SYNC_MANIFEST) != 0) zarri_sync_note(sync, name, ZARRI_SYNC_IN_TARGET);
    return zarri_copier_check_memory(&sync->copier);
}

/* A record holds only while the target has the version that it names. */
static void zarri_sync_check_record(zarri_sync_object *object, uint64_t target_version) {
    if (object->content != 0 && object->target_version != 0 && object->target_version != target_version) {
        object->content = 0;
        object->flags = (object->flags | ZARRI_SYNC_WAS_CHANGED) & ~(uint32_t)ZARRI_SYNC_IN_MANIFEST;
    }
    object->target_version = target_version;
}

static zarr_status zarri_sync_note_listed_version(void *context, const char *name, const zarr_value *value) {
    zarri_sync *sync = (zarri_sync *)context;
    ZARRI_COPIER_TRY(zarri_sync_note_in_target(sync, name));
    zarri_sync_object *object = zarri_sync_find(sync, name);
    if (object == NULL) return ZARR_OK;
    zarri_sync_check_record(object, zarri_sync_hash_version(zarr_store_driver(sync->copier.target), value));
    zarri_sync_keep_version(&sync->copier, object, value);
    return zarri_copier_check_memory(&sync->copier);
}

static zarr_status zarri_sync_note_and_open(void *context, const char *name) {
    zarri_sync *sync = (zarri_sync *)context;
    zarri_copier *copier = &sync->copier;
    uint64_t version = 0;
    ZARRI_COPIER_TRY(zarri_sync_note_in_target(sync, name));
    zarri_sync_object *object = zarri_sync_find(sync, name);
    if (!zarri_sync_has(object, ZARRI_SYNC_WAS_SENT) && !zarri_copier_is_metadata(name)) return ZARR_OK;
    char *key = zarri_copier_new_key(copier, copier->root, name);
    const zarr_status status = key != NULL ? zarri_sync_get_target_version(copier, key, &version, copier->error)
                                           : zarri_copier_check_memory(copier);
    zarri_copier_release(copier, key);
    zarri_sync_check_record(object, version);
    return status;
}

ZARRI_COPIER_PRIVATE zarr_status zarri_sync_read_target(zarri_sync *sync) {
    zarri_copier *copier = &sync->copier;
    zarri_sync_object *object;
    const char *text = NULL;
    size_t size = 0;
    zarri_sync_forget_all(sync);
    sync->knows_source = false;
    ZARRI_COPIER_TRY(zarri_sync_get_manifest_version(sync, &sync->manifest_version));
    if (sync->manifest_version != 0)
        ZARRI_COPIER_TRY(
            zarri_copier_load(copier, copier->target, zarri_sync_manifest_key(sync), SIZE_MAX / 4, &text, &size));
    if (text != NULL) ZARRI_COPIER_TRY(zarri_sync_parse_manifest(sync, text, size));
    ZARRI_COPIER_TRY(
        zarr_store_driver(copier->target)->list_versions != NULL
            ? zarri_sync_list_versions(sync, copier->target, copier->root, zarri_sync_note_listed_version)
            : zarri_copier_each_key(copier, copier->target, copier->root, 0, zarri_sync_note_and_open, sync));
    ZARRI_SYNC_EACH(object, sync, ZARRI_SYNC_IN_MANIFEST) {
        if (!zarri_sync_has(object, ZARRI_SYNC_IN_TARGET)) object->content = 0;
    }
    return ZARR_OK;
}

ZARRI_COPIER_PRIVATE zarr_status zarri_sync_check_manifest(zarri_sync *sync) {
    uint64_t version;
    ZARRI_COPIER_TRY(zarri_sync_get_manifest_version(sync, &version));
    if (version == sync->manifest_version) return ZARR_OK;
    return zarri_copier_fail(&sync->copier, ZARR_ERR_CONFLICT, zarri_sync_manifest_key(sync),
                             "someone else has changed it meanwhile; is another sync running?");
}

static bool zarri_sync_is_recorded(const zarri_sync_object *object) {
    return zarri_sync_has(object, ZARRI_SYNC_WAS_SENT) &&
           zarri_sync_has(object, ZARRI_SYNC_IN_TARGET | ZARRI_SYNC_TO_SEND);
}

static bool zarri_sync_is_settled(const zarri_sync_object *object) {
    return zarri_sync_is_recorded(object) && object->content != 0 &&
           !zarri_sync_has(object, ZARRI_SYNC_TO_SEND | ZARRI_SYNC_TO_REMOVE);
}

ZARRI_COPIER_PRIVATE uint64_t zarri_sync_count_unrecorded(const zarri_sync *sync) {
    const zarri_sync_object *object;
    uint64_t count = 0;
    ZARRI_SYNC_EACH(object, sync, ZARRI_SYNC_LASTING) {
        count += zarri_sync_is_settled(object) != zarri_sync_has(object, ZARRI_SYNC_IN_MANIFEST);
    }
    return count;
}

static void zarri_sync_spell_manifest(zarri_sync *sync, char *text) {
    zarri_sync_object *object;
    memcpy(text, ZARRI_SYNC_START, ZARRI_SYNC_START_SIZE);
    char *at = zarri_sync_put_number(text + ZARRI_SYNC_START_SIZE, zarri_sync_hash_source_name(sync));
    ZARRI_SYNC_EACH(object, sync, ZARRI_SYNC_LASTING) {
        const bool is_settled = zarri_sync_is_settled(object);
        const size_t name_size = strlen(zarri_sync_name(object)) + 1;
        object->flags &= ~(uint32_t)ZARRI_SYNC_IN_MANIFEST;
        if (is_settled) object->flags |= ZARRI_SYNC_IN_MANIFEST;
        if (!zarri_sync_is_recorded(object)) continue;
        at = zarri_sync_put_number(at, is_settled ? object->content : 0);
        at = zarri_sync_put_number(at, is_settled ? object->version : 0);
        at = zarri_sync_put_number(at, is_settled ? object->target_version : 0);
        memcpy(at, zarri_sync_name(object), name_size);
        at += name_size;
    }
    zarri_sync_put_number(at, zarri_copier_hash(0, text, (size_t)(at - text)));
}

ZARRI_COPIER_PRIVATE zarr_status zarri_sync_store_manifest(zarri_sync *sync) {
    zarri_copier *copier = &sync->copier;
    const zarri_sync_object *object;
    size_t size = ZARRI_SYNC_EMPTY_SIZE;
    ZARRI_COPIER_TRY(zarri_sync_check_manifest(sync));
    ZARRI_SYNC_EACH(object, sync, ZARRI_SYNC_WAS_SENT) {
        if (zarri_sync_is_recorded(object)) size += ZARRI_SYNC_RECORD_SIZE + strlen(zarri_sync_name(object)) + 1;
    }
    char *text = (char *)zarri_copier_allocate(copier, size);
    if (text == NULL) return zarri_copier_check_memory(copier);
    zarri_sync_spell_manifest(sync, text);
    const zarr_status status = zarri_copier_put(copier, copier->target, zarri_sync_manifest_key(sync), text, size);
    zarri_copier_release(copier, text);
    ZARRI_COPIER_TRY(status);
    sync->knows_source = true;
    return zarri_sync_get_manifest_version(sync, &sync->manifest_version);
}
