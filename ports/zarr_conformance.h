/* Checks that a store and its locks keep zarr.h's contract. In one file, define ZARR_CONFORMANCE_IMPLEMENTATION before
 * including this header.
 *
 *     if (zarr_conformance_run(store, NULL, &error) != ZARR_OK) puts(error.message);
 *
 * It needs no heap, no stdio and no static RAM, so it runs on the target. It writes a few KiB in one folder and removes
 * them. A read-only store is checked against what it lists, and `keys`. To check locks alone, give them to a memory
 * store. It cannot cut the power or kill a lock's holder: those promises need tests of your own. Later versions add
 * checks. */
#ifndef ZARR_CONFORMANCE_INCLUDED
#define ZARR_CONFORMANCE_INCLUDED
#include "zarr.h"

enum { ZARR_CONFORMANCE_PASSED = 1, ZARR_CONFORMANCE_FAILED = 2, ZARR_CONFORMANCE_SKIPPED = 3 };

typedef struct zarr_conformance_options {
    const char *folder; /* Of at most 64 bytes, holding nothing. NULL: "zarr-conformance". */
    void *context;
    /* Optional: hears each check's ZARR_CONFORMANCE_ outcome. `detail` is empty for one that passed. */
    void (*report)(void *context, const char *check, uint32_t outcome, const char *detail);
    /* Runs `task` on another thread, and returns when it has finished. NULL: locks are not checked for exclusion. */
    void (*on_another_thread)(void *context, void (*task)(void *argument), void *argument);
    const char *const *keys; /* Optional, up to a NULL: keys of a read-only store, to read with every hint. */
} zarr_conformance_options;

/* Runs every check that applies. If one fails, returns ZARR_ERR_IO, with the first failure as "check: cause". */
ZARR_API zarr_status zarr_conformance_run(zarr_store *store, const zarr_conformance_options *options,
                                          zarr_error *error);

#endif

#if defined(ZARR_CONFORMANCE_IMPLEMENTATION) && !defined(ZARR_CONFORMANCE_IMPLEMENTED)
#define ZARR_CONFORMANCE_IMPLEMENTED
#include <string.h>

/* Values are longer than a sector and than littlefs's inline files, and move in pieces that divide neither. */
enum {
    ZARRI_CONFORM_FOLDER = 64,
    ZARRI_CONFORM_KEY = 256,
    ZARRI_CONFORM_PIECE = 61,
    ZARRI_CONFORM_LONG = 1500,
    ZARRI_CONFORM_WAIT_MS = 20
};

/* The names that the checks use. Bit i of a listing's result stands for the i-th. */
static const char zarri_conform_names[][24] = {"a", "ab", "d/x", "d/e/y", "dd/z", "d", "dd", ".z [+=%] \xc3\xa9"};
enum { ZARRI_CONFORM_KEYS = 5, ZARRI_CONFORM_ODD = 7, ZARRI_CONFORM_NAMES = 8 };

typedef struct zarri_conform {
    const zarr_driver *driver;
    zarr_conformance_options options;
    zarr_batch batch;
    zarr_error error;
    const char *failure; /* The check's first. A check goes on after it, so that it ends what it began. */
    const char *skipped;
    zarr_error first;
    char key[ZARRI_CONFORM_KEY];
    char odd_name[sizeof zarri_conform_names[0]]; /* As much of it as the store can spell. */
} zarri_conform;

/* Byte i of a value is a function of i and its seed. */
typedef struct zarri_conform_content {
    unsigned seed;
    size_t size;
} zarri_conform_content;

typedef struct zarri_conform_writer {
    void *handle;
    bool begun;
    char key[ZARRI_CONFORM_FOLDER + 1 + sizeof zarri_conform_names[0]];
} zarri_conform_writer;

static bool zarri_conform_expect(zarri_conform *t, bool holds, const char *otherwise) {
    if (!holds && t->failure == NULL) t->failure = otherwise;
    return holds;
}

static bool zarri_conform_promises(const zarri_conform *t, uint32_t promise) {
    return (t->driver->promises & promise) != 0;
}

static const char *zarri_conform_join(const zarri_conform *t, char *key, const char *name) {
    const size_t length = strlen(t->options.folder);
    memcpy(key, t->options.folder, length + 1);
    key[length] = '/';
    memcpy(key + length + 1, name, strlen(name) + 1);
    return key;
}

static const char *zarri_conform_name(const zarri_conform *t, unsigned number) {
    return number == ZARRI_CONFORM_ODD ? t->odd_name : zarri_conform_names[number];
}

static uint8_t zarri_conform_byte(unsigned seed, size_t offset) {
    return (uint8_t)(offset * 7 + offset / 251 + (size_t)seed * 37);
}

static zarr_status zarri_conform_open(zarri_conform *t, const char *name, zarr_value *value) {
    const zarr_read_hint hint = {0, false};
    memset(value, 0, sizeof *value);
    return t->driver->open(t->driver->context, zarri_conform_join(t, t->key, name), &hint, value, &t->error);
}

static void zarri_conform_close(zarri_conform *t, zarr_value *value) {
    if (t->driver->close != NULL) t->driver->close(t->driver->context, value);
}

/* Reads two ranges to a request, the later one first. Other bytes than `content` are ZARR_ERR_CORRUPT. */
static zarr_status zarri_conform_compare(zarri_conform *t, const zarr_value *value, zarri_conform_content content) {
    uint8_t piece[ZARRI_CONFORM_PIECE];
    if (value->size != content.size) return ZARR_ERR_CORRUPT;
    for (size_t at = 0; at < content.size; at += sizeof piece) {
        const size_t size = content.size - at < sizeof piece ? content.size - at : sizeof piece, half = size / 2;
        const zarr_range ranges[] = {{at + half, size - half, piece + half}, {at, half, piece}};
        zarr_status status = ZARR_OK;
        for (size_t i = 0; i < size; i++) piece[i] = (uint8_t)~zarri_conform_byte(content.seed, at + i);
        if (value->bytes != NULL) memcpy(piece, (const uint8_t *)value->bytes + at, size);
        else status = t->driver->read(t->driver->context, value, ranges, half > 0 ? 2 : 1, &t->error);
        if (status != ZARR_OK) return status;
        for (size_t i = 0; i < size; i++)
            if (piece[i] != zarri_conform_byte(content.seed, at + i)) return ZARR_ERR_CORRUPT;
    }
    return ZARR_OK;
}

static bool zarri_conform_holds(zarri_conform *t, const char *name, unsigned seed, size_t size) {
    const zarri_conform_content content = {seed, size};
    zarr_value value;
    if (zarri_conform_open(t, name, &value) != ZARR_OK) return false;
    const zarr_status status = zarri_conform_compare(t, &value, content);
    zarri_conform_close(t, &value);
    return status == ZARR_OK;
}

static bool zarri_conform_is_absent(zarri_conform *t, const char *name) {
    zarr_value value;
    const zarr_status status = zarri_conform_open(t, name, &value);
    if (status == ZARR_OK) zarri_conform_close(t, &value);
    return status == ZARR_ERR_NOT_FOUND;
}

static void zarri_conform_write(zarri_conform *t, zarri_conform_writer *writer, unsigned seed, size_t from, size_t to) {
    uint8_t piece[ZARRI_CONFORM_PIECE];
    for (size_t at = from; writer->begun && at < to; at += sizeof piece) {
        const size_t size = to - at < sizeof piece ? to - at : sizeof piece;
        for (size_t i = 0; i < size; i++) piece[i] = zarri_conform_byte(seed, at + i);
        const zarr_status status = t->driver->write(t->driver->context, writer->handle, piece, size, &t->error);
        if (!zarri_conform_expect(t, status == ZARR_OK, "write failed")) return;
    }
}

static void zarri_conform_begin(zarri_conform *t, zarri_conform_writer *writer, const char *name, unsigned seed,
                                size_t size) {
    const char *key = zarri_conform_join(t, writer->key, name);
    const zarr_status status = t->driver->begin(t->driver->context, &t->batch, key, &writer->handle, &t->error);
    writer->begun = zarri_conform_expect(t, status == ZARR_OK, "begin failed");
    zarri_conform_write(t, writer, seed, 0, size);
}

static zarr_status zarri_conform_commit_if(zarri_conform *t, zarri_conform_writer *writer,
                                           const zarr_condition *condition) {
    if (!writer->begun) return ZARR_ERR_IO;
    return t->driver->commit(t->driver->context, writer->handle, condition, &t->error);
}

static void zarri_conform_commit(zarri_conform *t, zarri_conform_writer *writer) {
    zarri_conform_expect(t, zarri_conform_commit_if(t, writer, NULL) == ZARR_OK, "commit failed");
}

static void zarri_conform_abort(zarri_conform *t, zarri_conform_writer *writer) {
    if (writer->begun) t->driver->abort(t->driver->context, writer->handle);
}

static zarr_status zarri_conform_put_if(zarri_conform *t, const char *name, unsigned seed, size_t size,
                                        const zarr_condition *condition) {
    zarri_conform_writer writer;
    zarri_conform_begin(t, &writer, name, seed, size);
    return zarri_conform_commit_if(t, &writer, condition);
}

static void zarri_conform_put(zarri_conform *t, const char *name, unsigned seed, size_t size) {
    zarri_conform_expect(t, zarri_conform_put_if(t, name, seed, size, NULL) == ZARR_OK, "commit failed");
}

static zarr_status zarri_conform_remove(zarri_conform *t, const char *name, const zarr_condition *condition) {
    return t->driver->remove(t->driver->context, &t->batch, zarri_conform_join(t, t->key, name), condition, &t->error);
}

static void zarri_conform_missing_keys(zarri_conform *t) {
    zarri_conform_expect(t, zarri_conform_is_absent(t, "a"), "an absent key is not ZARR_ERR_NOT_FOUND");
    zarri_conform_put(t, "d/x", 1, 10);
    zarr_value folder;
    if (!zarri_conform_expect(t, zarri_conform_open(t, "d", &folder) != ZARR_OK, "a folder opens as a value"))
        zarri_conform_close(t, &folder);
    zarri_conform_expect(t, zarri_conform_is_absent(t, "d/x/zarr.json"),
                         "a key below a value is not ZARR_ERR_NOT_FOUND");
}

static void zarri_conform_round_trip(zarri_conform *t) {
    static const uint16_t sizes[] = {1, 512, ZARRI_CONFORM_LONG, 511, 0, 2};
    for (unsigned i = 0; i < sizeof sizes / sizeof sizes[0]; i++) {
        zarri_conform_put(t, "d/e/y", i, sizes[i]);
        zarri_conform_expect(t, zarri_conform_holds(t, "d/e/y", i, sizes[i]),
                             "a value does not read as it was written");
    }
    zarr_value value;
    const zarr_status status = zarri_conform_open(t, t->odd_name, &value);
    if (status == ZARR_OK) zarri_conform_close(t, &value);
    if (status == ZARR_ERR_UNSUPPORTED) {
        *strrchr(t->odd_name, ' ') = '\0';
        t->skipped = "the store refuses names beyond ASCII; the rest passed";
    }
    zarri_conform_put(t, t->odd_name, 1, 10);
    zarri_conform_expect(t, zarri_conform_holds(t, t->odd_name, 1, 10), "a key with odd characters is lost");
}

static void zarri_conform_hints(zarri_conform *t) {
    static const zarr_read_hint hints[] = {{16, false}, {16, true}, {9999, true}, {UINT64_MAX, false}};
    const zarri_conform_content content = {1, 300};
    zarri_conform_put(t, "a", content.seed, content.size);
    for (size_t i = 0; i < sizeof hints / sizeof hints[0]; i++) {
        zarr_value value = ZARR_ZERO_INIT;
        const char *key = zarri_conform_join(t, t->key, "a");
        const zarr_status status = t->driver->open(t->driver->context, key, &hints[i], &value, &t->error);
        if (!zarri_conform_expect(t, status == ZARR_OK, "open fails with a hint")) return;
        zarri_conform_expect(t, zarri_conform_compare(t, &value, content) == ZARR_OK, "a hint changes what is read");
        zarri_conform_close(t, &value);
    }
}

static void zarri_conform_atomic_commit(zarri_conform *t) {
    zarri_conform_writer replacing, adding;
    zarri_conform_put(t, "a", 1, ZARRI_CONFORM_LONG);
    zarri_conform_begin(t, &replacing, "a", 2, 700);
    zarri_conform_begin(t, &adding, "ab", 3, ZARRI_CONFORM_LONG);
    zarri_conform_write(t, &replacing, 2, 700, ZARRI_CONFORM_LONG);
    zarri_conform_expect(t, zarri_conform_holds(t, "a", 1, ZARRI_CONFORM_LONG),
                         "the old value is gone before the commit");
    zarri_conform_expect(t, zarri_conform_is_absent(t, "ab"), "a new key appears before its commit");
    zarri_conform_commit(t, &replacing);
    zarri_conform_commit(t, &adding);
    zarri_conform_expect(
        t, zarri_conform_holds(t, "a", 2, ZARRI_CONFORM_LONG) && zarri_conform_holds(t, "ab", 3, ZARRI_CONFORM_LONG),
        "two writers disturb each other");
}

static void zarri_conform_aborting(zarri_conform *t) {
    zarri_conform_writer writer;
    zarri_conform_put(t, "a", 1, 100);
    zarri_conform_begin(t, &writer, "a", 2, ZARRI_CONFORM_LONG);
    zarri_conform_abort(t, &writer);
    zarri_conform_expect(t, zarri_conform_holds(t, "a", 1, 100), "abort changes the value");
    zarri_conform_begin(t, &writer, "ab", 2, 100);
    zarri_conform_abort(t, &writer);
    zarri_conform_expect(t, zarri_conform_is_absent(t, "ab"), "abort leaves a key");
    zarri_conform_put(t, "a", 3, 50);
    zarri_conform_expect(t, zarri_conform_holds(t, "a", 3, 50), "aborted bytes turn up in the next value");
}

static void zarri_conform_one_version(zarri_conform *t) {
    const zarri_conform_content content = {1, ZARRI_CONFORM_LONG};
    for (int removing = 0; removing < 2; removing++) {
        zarr_value value;
        zarri_conform_put(t, "a", content.seed, content.size);
        if (!zarri_conform_expect(t, zarri_conform_open(t, "a", &value) == ZARR_OK, "open failed")) return;
        if (removing)
            zarri_conform_expect(t, zarri_conform_remove(t, "a", NULL) == ZARR_OK, "an open value cannot be removed");
        /* Many times, so that its space may be used again. */
        for (unsigned seed = 2; seed < 34; seed++) zarri_conform_put(t, removing ? "ab" : "a", seed, content.size);
        const zarr_status status = zarri_conform_compare(t, &value, content);
        zarri_conform_expect(t, status == ZARR_OK || status == ZARR_ERR_CONFLICT,
                             "a replaced value gives neither its own bytes nor ZARR_ERR_CONFLICT");
        zarri_conform_close(t, &value);
    }
}

/* Opens `key` as if `earlier` had been remembered, and asks whether that is still right. */
static zarr_status zarri_conform_presume(zarri_conform *t, const char *key, const zarr_value *earlier) {
    const zarr_read_hint hint = {0, false};
    zarr_value value = ZARR_ZERO_INIT;
    value.size = earlier->size;
    value.version = earlier->version;
    value.version_size = earlier->version_size;
    zarr_status status = t->driver->open(t->driver->context, key, &hint, &value, &t->error);
    if (status != ZARR_OK) return status;
    const bool same = value.version_size == earlier->version_size &&
                      (value.version_size == 0 || memcmp(value.version, earlier->version, value.version_size) == 0);
    if (!same) status = ZARR_ERR_CONFLICT;
    else if (value.bytes == NULL) status = t->driver->read(t->driver->context, &value, NULL, 0, &t->error);
    zarri_conform_close(t, &value);
    return status;
}

static void zarri_conform_presuming(zarri_conform *t) {
    zarr_value value;
    zarri_conform_put(t, "a", 1, 100);
    if (!zarri_conform_expect(t, zarri_conform_open(t, "a", &value) == ZARR_OK, "open failed")) return;
    zarri_conform_expect(t, zarri_conform_presume(t, t->key, &value) == ZARR_OK,
                         "the current version is not confirmed");
    zarri_conform_put(t, "a", 2, 100);
    zarri_conform_expect(t, value.version_size == 0 || zarri_conform_presume(t, t->key, &value) == ZARR_ERR_CONFLICT,
                         "a version that is gone is confirmed");
    zarri_conform_close(t, &value);
}

static void zarri_conform_removing(zarri_conform *t) {
    zarri_conform_writer writer;
    zarri_conform_expect(t, zarri_conform_remove(t, "dd/z", NULL) == ZARR_OK, "removing an absent key fails");
    zarri_conform_put(t, "a", 1, 10);
    zarri_conform_put(t, "ab", 2, 10);
    zarri_conform_expect(t, zarri_conform_remove(t, "a", NULL) == ZARR_OK && zarri_conform_is_absent(t, "a"),
                         "a removed key stays");
    zarri_conform_expect(t, zarri_conform_holds(t, "ab", 2, 10), "remove takes a neighbour too");
    zarri_conform_begin(t, &writer, "ab", 3, 10);
    zarri_conform_expect(t, zarri_conform_remove(t, "ab", NULL) == ZARR_OK, "remove fails while the key has a writer");
    zarri_conform_abort(t, &writer);
    zarri_conform_expect(t, zarri_conform_is_absent(t, "ab"), "abort brings a removed key back");
}

static void zarri_conform_patching(zarri_conform *t) {
    zarri_conform_writer writer;
    uint8_t piece[ZARRI_CONFORM_PIECE];
    if (t->driver->patch == NULL) {
        t->skipped = "the store has no patch";
        return;
    }
    zarri_conform_begin(t, &writer, "a", 1, 5);
    zarri_conform_write(t, &writer, 2, 5, 5 + sizeof piece);
    zarri_conform_write(t, &writer, 1, 5 + sizeof piece, 1000);
    for (size_t i = 0; i < sizeof piece; i++) piece[i] = zarri_conform_byte(1, 5 + i);
    if (!writer.begun) return;
    const zarr_status status = t->driver->patch(t->driver->context, writer.handle, 5, piece, sizeof piece, &t->error);
    zarri_conform_commit(t, &writer);
    zarri_conform_expect(t, status == ZARR_OK && zarri_conform_holds(t, "a", 1, 1000), "a patched value is wrong");
}

static void zarri_conform_conditions(zarri_conform *t) {
    const zarr_condition absent = {NULL, 0};
    zarr_value value;
    if (!zarri_conform_promises(t, ZARR_STORE_CONDITIONS)) {
        t->skipped = "the store promises no conditions";
        return;
    }
    zarri_conform_expect(t, zarri_conform_put_if(t, "a", 1, 10, &absent) == ZARR_OK, "an absent key cannot be created");
    zarri_conform_expect(t, zarri_conform_put_if(t, "a", 2, 10, &absent) == ZARR_ERR_CONFLICT,
                         "a key is created twice");
    if (!zarri_conform_expect(t, zarri_conform_open(t, "a", &value) == ZARR_OK, "open failed")) return;
    const zarr_condition same = {value.version, value.version_size};
    zarri_conform_expect(t, value.version != NULL, "a value has no version");
    zarri_conform_expect(t, zarri_conform_put_if(t, "a", 3, 10, &same) == ZARR_OK, "the current version is refused");
    zarri_conform_expect(t, zarri_conform_put_if(t, "a", 4, 10, &same) == ZARR_ERR_CONFLICT,
                         "commit takes an old version");
    const zarr_status removed = zarri_conform_remove(t, "a", &same);
    const bool refuses = removed == ZARR_ERR_UNSUPPORTED && zarri_conform_promises(t, ZARR_STORE_LEASES);
    zarri_conform_expect(t, removed == ZARR_ERR_CONFLICT || refuses, "remove takes an old version");
    zarri_conform_expect(t, zarri_conform_holds(t, "a", 3, 10), "a refused change lands");
    zarri_conform_remove(t, "a", NULL);
    zarri_conform_expect(t, refuses || zarri_conform_put_if(t, "a", 5, 10, &same) == ZARR_ERR_CONFLICT,
                         "commit takes a removed key for a version");
    zarri_conform_close(t, &value);
}

typedef struct zarri_conform_listing {
    zarri_conform *t;
    unsigned seen;
    unsigned visits;
    zarr_status answer;
    bool removes;
} zarri_conform_listing;

static zarr_status zarri_conform_note(void *context, const char *name, bool is_prefix) {
    zarri_conform_listing *listing = (zarri_conform_listing *)context;
    unsigned i = 0;
    while (i < ZARRI_CONFORM_NAMES && strcmp(name, zarri_conform_name(listing->t, i)) != 0) i++;
    if (is_prefix != (i >= ZARRI_CONFORM_KEYS && i < ZARRI_CONFORM_ODD)) i = ZARRI_CONFORM_NAMES;
    listing->seen |= 1U << i;
    listing->visits++;
    if (listing->removes && !is_prefix && i < ZARRI_CONFORM_NAMES) return zarri_conform_remove(listing->t, name, NULL);
    return listing->answer;
}

static zarr_status zarri_conform_list(zarri_conform_listing *listing, const char *below) {
    const zarr_driver *driver = listing->t->driver;
    char prefix[ZARRI_CONFORM_FOLDER + 8];
    listing->seen = listing->visits = 0;
    return driver->list(driver->context, zarri_conform_join(listing->t, prefix, below), 0, zarri_conform_note, listing,
                        &listing->t->error);
}

static void zarri_conform_listings(zarri_conform *t) {
    const unsigned direct = 1U << 0 | 1U << 1 | 1U << 5 | 1U << 6 | 1U << ZARRI_CONFORM_ODD;
    zarri_conform_listing listing = {t, 0, 0, ZARR_OK, false};
    zarri_conform_writer writer;
    if (t->driver->list == NULL) {
        t->skipped = "the store has no list";
        return;
    }
    zarri_conform_expect(t, zarri_conform_list(&listing, "no/") == ZARR_OK && listing.seen == 0,
                         "an absent prefix is not empty");
    for (unsigned i = 0; i < ZARRI_CONFORM_KEYS; i++) zarri_conform_put(t, zarri_conform_names[i], i, 10);
    zarri_conform_put(t, t->odd_name, 1, 10);
    zarri_conform_expect(t, zarri_conform_list(&listing, "") == ZARR_OK && listing.seen == direct,
                         "a listing is not the keys and folders directly below the prefix");
    zarri_conform_expect(t, zarri_conform_list(&listing, "d/") == ZARR_OK && listing.visits == 2,
                         "a listing repeats a name, or strays from its prefix");
    zarri_conform_begin(t, &writer, "a", 1, 10);
    zarri_conform_expect(t, zarri_conform_list(&listing, "") == ZARR_OK && listing.seen == direct,
                         "a temporary is listed");
    zarri_conform_abort(t, &writer);
    listing.answer = ZARR_ERR_CANCELLED;
    zarri_conform_expect(t, zarri_conform_list(&listing, "") == ZARR_ERR_CANCELLED && listing.visits == 1,
                         "the visitor's status does not end the listing");
    listing.answer = ZARR_OK;
    listing.removes = true;
    zarri_conform_expect(t, zarri_conform_list(&listing, "") == ZARR_OK && listing.seen == direct,
                         "removing the visited key makes the listing miss another");
}

static zarr_status zarri_conform_walk(void *context, const char *name, bool is_prefix);

/* Lists below t->key, which is "" or a prefix. */
static zarr_status zarri_conform_walk_below(zarri_conform_listing *listing) {
    zarri_conform *t = listing->t;
    char prefix[ZARRI_CONFORM_KEY];
    memcpy(prefix, t->key, sizeof prefix);
    return t->driver->list(t->driver->context, prefix, 0, zarri_conform_walk, listing, &t->error);
}

static zarr_status zarri_conform_walk(void *context, const char *name, bool is_prefix) {
    zarri_conform_listing *listing = (zarri_conform_listing *)context;
    zarri_conform *t = listing->t;
    const zarr_read_hint hint = {0, false};
    const size_t outer = strlen(t->key), length = strlen(name);
    zarr_value value = ZARR_ZERO_INIT;
    uint8_t last;
    if (outer + length + 2 > sizeof t->key) return ZARR_OK;
    memcpy(t->key + outer, name, length + 1);
    zarri_conform_expect(t, length > 0 && strchr(name, '/') == NULL, "a listed name is not directly below the prefix");
    zarr_status status = t->driver->open(t->driver->context, t->key, &hint, &value, &t->error);
    zarri_conform_expect(t, (status != ZARR_OK) == is_prefix, "open and list disagree");
    if (status == ZARR_OK) {
        const zarr_range range = {value.size - 1, 1, &last};
        if (value.size > 0 && value.bytes == NULL)
            zarri_conform_expect(t, t->driver->read(t->driver->context, &value, &range, 1, &t->error) == ZARR_OK,
                                 "a value's last byte cannot be read");
        zarri_conform_close(t, &value);
    }
    listing->visits++;
    memcpy(t->key + outer + length, "/", 2);
    status = ZARR_OK;
    if (is_prefix) status = zarri_conform_walk_below(listing);
    t->key[outer] = '\0';
    return status;
}

/* Reads the first and last bytes of a value with one hint. */
static bool zarri_conform_sample(zarri_conform *t, const char *key, const zarr_read_hint *hint, uint64_t *size,
                                 uint8_t *ends) {
    zarr_value value = ZARR_ZERO_INIT;
    if (t->driver->open(t->driver->context, key, hint, &value, &t->error) != ZARR_OK) return false;
    const size_t each = value.size < ZARRI_CONFORM_PIECE ? (size_t)value.size : +ZARRI_CONFORM_PIECE;
    const zarr_range ranges[] = {{value.size - each, each, ends + each}, {0, each, ends}};
    bool read = true;
    *size = value.size;
    for (size_t i = 0; value.bytes != NULL && i < 2; i++)
        memcpy(ranges[i].into, (const uint8_t *)value.bytes + (size_t)ranges[i].offset, each);
    if (value.bytes == NULL && each > 0)
        read = t->driver->read(t->driver->context, &value, ranges, 2, &t->error) == ZARR_OK;
    if (zarri_conform_promises(t, ZARR_STORE_REMOTE))
        zarri_conform_expect(t, zarri_conform_presume(t, key, &value) == ZARR_OK,
                             "the current version is not confirmed");
    zarri_conform_close(t, &value);
    return read;
}

static void zarri_conform_known_keys(zarri_conform *t) {
    static const zarr_read_hint hints[] = {{UINT64_MAX, false}, {0, false}, {16, false}, {16, true}, {9999, true}};
    for (const char *const *key = t->options.keys; key != NULL && *key != NULL; key++) {
        uint8_t ends[2][2 * ZARRI_CONFORM_PIECE] = {{0}};
        uint64_t sizes[2] = {0, 0};
        for (size_t i = 0; i < sizeof hints / sizeof hints[0]; i++) {
            zarri_conform_expect(t, zarri_conform_sample(t, *key, &hints[i], &sizes[i > 0], ends[i > 0]),
                                 "a known key cannot be read");
            zarri_conform_expect(t, i == 0 || (sizes[0] == sizes[1] && memcmp(ends[0], ends[1], sizeof ends[0]) == 0),
                                 "a hint changes what is read");
        }
    }
}

static void zarri_conform_read_only(zarri_conform *t) {
    zarri_conform_listing listing = {t, 0, 0, ZARR_ERR_CANCELLED, false};
    zarri_conform_expect(t, zarri_conform_is_absent(t, "a"), "an absent key is not ZARR_ERR_NOT_FOUND");
    zarri_conform_known_keys(t);
    if (t->driver->list == NULL) return;
    zarri_conform_expect(t, zarri_conform_list(&listing, "") == ZARR_OK, "an absent prefix is not empty");
    const zarr_status status = t->driver->list(t->driver->context, "", 0, zarri_conform_note, &listing, &t->error);
    zarri_conform_expect(t, listing.visits > 0, "the store lists nothing, so it cannot be checked");
    zarri_conform_expect(t, status == ZARR_ERR_CANCELLED && listing.visits == 1,
                         "the visitor's status does not end the listing");
    t->key[0] = '\0';
    zarri_conform_expect(t, zarri_conform_walk_below(&listing) == ZARR_OK, "list failed");
}

/* One request for a lock, which is released at once. */
typedef struct zarri_conform_attempt {
    zarri_conform *t;
    const char *name;
    uint32_t mode;
    zarr_status status;
} zarri_conform_attempt;

static void zarri_conform_try(void *argument) {
    zarri_conform_attempt *attempt = (zarri_conform_attempt *)argument;
    const zarr_driver *driver = attempt->t->driver;
    const zarr_locks *locks = &driver->locks;
    void *held = NULL;
    if (attempt->mode == ZARR_LOCK_OBJECT && (driver->promises & ZARR_STORE_BEGIN_LOCKS) != 0) {
        zarr_batch batch = ZARR_ZERO_INIT;
        batch.lock_timeout_ms = ZARRI_CONFORM_WAIT_MS;
        attempt->status = driver->begin(driver->context, &batch, attempt->name, &held, NULL);
        if (attempt->status == ZARR_OK) driver->abort(driver->context, held);
        if (driver->barrier != NULL) driver->barrier(driver->context, &batch, NULL);
        return;
    }
    attempt->status = locks->acquire(locks->context, attempt->name, attempt->mode, ZARRI_CONFORM_WAIT_MS, &held, NULL);
    if (attempt->status == ZARR_OK) locks->release(locks->context, held);
}

static zarr_status zarri_conform_try_elsewhere(zarri_conform *t, const char *name, uint32_t mode) {
    zarri_conform_attempt attempt = {t, name, mode, ZARR_ERR_IO};
    t->options.on_another_thread(t->options.context, zarri_conform_try, &attempt);
    return attempt.status;
}

static bool zarri_conform_lock(zarri_conform *t, const char *name, uint32_t mode, void **held) {
    const zarr_locks *locks = &t->driver->locks;
    const zarr_status status = locks->acquire(locks->context, name, mode, 100 * ZARRI_CONFORM_WAIT_MS, held, &t->error);
    return zarri_conform_expect(t, status == ZARR_OK, "a free lock cannot be taken");
}

static void zarri_conform_unlock(zarri_conform *t, void *held) {
    t->driver->locks.release(t->driver->locks.context, held);
}

static void zarri_conform_nested_locks(zarri_conform *t) {
    void *child = NULL;
    if (t->driver->locks.acquire == NULL) t->skipped = "the store has no locks";
    if (t->skipped != NULL ||
        !zarri_conform_lock(t, zarri_conform_join(t, t->key, "d"), ZARR_LOCK_NODE_EXCLUSIVE, &child))
        return;
    zarri_conform_attempt object = {t, zarri_conform_join(t, t->key, "d/x"), ZARR_LOCK_OBJECT, ZARR_ERR_IO};
    zarri_conform_try(&object);
    zarri_conform_expect(t, object.status == ZARR_OK, "an object cannot be locked under its node's lock");
    zarri_conform_unlock(t, child);
}

static bool zarri_conform_can_contend(zarri_conform *t) {
    if (t->options.on_another_thread == NULL) t->skipped = "on_another_thread is NULL";
    if (t->driver->locks.acquire == NULL) t->skipped = "the store has no locks";
    return t->skipped == NULL;
}

static void zarri_conform_node_locks(zarri_conform *t) {
    static const uint32_t pairs[][2] = {{ZARR_LOCK_NODE_EXCLUSIVE, ZARR_LOCK_NODE_EXCLUSIVE},
                                        {ZARR_LOCK_NODE_EXCLUSIVE, ZARR_LOCK_NODE_SHARED},
                                        {ZARR_LOCK_NODE_SHARED, ZARR_LOCK_NODE_EXCLUSIVE}};
    const char *node = t->options.folder;
    const size_t count = zarri_conform_promises(t, ZARR_STORE_LEASES) ? 1 : sizeof pairs / sizeof pairs[0];
    for (size_t i = 0; zarri_conform_can_contend(t) && i < count; i++) {
        void *held = NULL;
        if (!zarri_conform_lock(t, node, pairs[i][0], &held)) return;
        zarri_conform_expect(t, zarri_conform_try_elsewhere(t, node, pairs[i][1]) == ZARR_ERR_TIMEOUT,
                             "a held node lock does not make another thread time out");
        zarri_conform_unlock(t, held);
        zarri_conform_expect(t, zarri_conform_try_elsewhere(t, node, pairs[i][1]) == ZARR_OK,
                             "a released lock stays taken");
    }
}

static void zarri_conform_object_locks(zarri_conform *t) {
    const bool by_begin = zarri_conform_promises(t, ZARR_STORE_BEGIN_LOCKS);
    const char *key = zarri_conform_join(t, t->key, "a");
    zarri_conform_writer writer;
    void *held = NULL;
    if (zarri_conform_promises(t, ZARR_STORE_LEASES)) t->skipped = "conditions stand in for them";
    if (!zarri_conform_can_contend(t)) return;
    if (by_begin) zarri_conform_begin(t, &writer, "a", 1, 0);
    else if (!zarri_conform_lock(t, key, ZARR_LOCK_OBJECT, &held)) return;
    zarri_conform_expect(t, zarri_conform_try_elsewhere(t, key, ZARR_LOCK_OBJECT) == ZARR_ERR_TIMEOUT,
                         "a held object lock does not make another thread time out");
    if (by_begin) zarri_conform_abort(t, &writer);
    else zarri_conform_unlock(t, held);
    zarri_conform_expect(t, zarri_conform_try_elsewhere(t, key, ZARR_LOCK_OBJECT) == ZARR_OK,
                         "a released lock stays taken");
}

static void zarri_conform_barrier(zarri_conform *t) {
    if (t->driver->barrier != NULL)
        zarri_conform_expect(t, t->driver->barrier(t->driver->context, &t->batch, &t->error) == ZARR_OK,
                             "barrier failed");
    t->batch.state = NULL;
}

static void zarri_conform_grouping(zarri_conform *t) {
    t->batch.grouped = true;
    zarri_conform_put(t, "a", 1, 10);
    zarri_conform_put(t, "d/x", 2, 20);
    zarri_conform_put(t, "a", 3, 30);
    zarri_conform_put(t, "ab", 4, 40);
    zarri_conform_expect(t, zarri_conform_remove(t, "ab", NULL) == ZARR_OK, "remove failed");
    zarri_conform_barrier(t);
    t->batch.grouped = false;
    zarri_conform_expect(t, zarri_conform_holds(t, "d/x", 2, 20), "a commit is missing after the barrier");
    zarri_conform_expect(t, zarri_conform_holds(t, "a", 3, 30) && zarri_conform_is_absent(t, "ab"),
                         "a key's last change does not win");
}

static void zarri_conform_clean_up(zarri_conform *t) {
    for (unsigned i = 0; i < ZARRI_CONFORM_NAMES; i++)
        if ((i < ZARRI_CONFORM_KEYS || i == ZARRI_CONFORM_ODD) && !zarri_conform_is_absent(t, zarri_conform_name(t, i)))
            zarri_conform_remove(t, zarri_conform_name(t, i), NULL);
    zarri_conform_barrier(t);
}

/* With `changes`, it runs under the folder's lock, as the library's own changes do. */
static void zarri_conform_check(zarri_conform *t, const char *name, void (*check)(zarri_conform *), bool changes) {
    const bool locks = changes && t->driver->locks.acquire != NULL;
    void *held = NULL;
    t->failure = t->skipped = NULL;
    if (!locks || zarri_conform_lock(t, t->options.folder, ZARR_LOCK_NODE_EXCLUSIVE, &held)) {
        check(t);
        if (changes) zarri_conform_clean_up(t);
        if (locks) zarri_conform_unlock(t, held);
    }
    if (t->failure != NULL && t->first.status == ZARR_OK) zarr_error_set(&t->first, ZARR_ERR_IO, name, t->failure);
    if (t->options.report == NULL) return;
    if (t->failure != NULL) t->options.report(t->options.context, name, ZARR_CONFORMANCE_FAILED, t->failure);
    else if (t->skipped != NULL) t->options.report(t->options.context, name, ZARR_CONFORMANCE_SKIPPED, t->skipped);
    else t->options.report(t->options.context, name, ZARR_CONFORMANCE_PASSED, "");
}

ZARR_API zarr_status zarr_conformance_run(zarr_store *store, const zarr_conformance_options *options,
                                          zarr_error *error) {
    zarri_conform t;
    memset(&t, 0, sizeof t);
    if (options != NULL) t.options = *options;
    if (t.options.folder == NULL) t.options.folder = "zarr-conformance";
    if (store == NULL || *t.options.folder == '\0' || strlen(t.options.folder) > ZARRI_CONFORM_FOLDER)
        return zarr_error_set(error, ZARR_ERR_ARGUMENT, NULL, "a store and a folder of 1 to 64 bytes are needed");
    t.driver = zarr_store_driver(store);
    memcpy(t.odd_name, zarri_conform_names[ZARRI_CONFORM_ODD], sizeof t.odd_name);
    t.batch.durable = true;
    t.batch.lock_timeout_ms = 100 * ZARRI_CONFORM_WAIT_MS;
    if (t.driver->begin == NULL) {
        zarri_conform_check(&t, "read-only", zarri_conform_read_only, false);
    } else {
        zarri_conform_check(&t, "missing keys", zarri_conform_missing_keys, true);
        zarri_conform_check(&t, "round trip", zarri_conform_round_trip, true);
        zarri_conform_check(&t, "hints", zarri_conform_hints, true);
        zarri_conform_check(&t, "atomic commit", zarri_conform_atomic_commit, true);
        zarri_conform_check(&t, "abort", zarri_conform_aborting, true);
        zarri_conform_check(&t, "one version", zarri_conform_one_version, true);
        if (zarri_conform_promises(&t, ZARR_STORE_REMOTE))
            zarri_conform_check(&t, "presumed version", zarri_conform_presuming, true);
        zarri_conform_check(&t, "remove", zarri_conform_removing, true);
        zarri_conform_check(&t, "patch", zarri_conform_patching, true);
        zarri_conform_check(&t, "conditions", zarri_conform_conditions, true);
        zarri_conform_check(&t, "list", zarri_conform_listings, true);
        zarri_conform_check(&t, "grouped batch", zarri_conform_grouping, true);
        zarri_conform_check(&t, "nested locks", zarri_conform_nested_locks, true);
        zarri_conform_check(&t, "object locks", zarri_conform_object_locks, true);
        zarri_conform_check(&t, "node locks", zarri_conform_node_locks, false);
    }
    if (error != NULL) *error = t.first;
    return t.first.status;
}

#endif
