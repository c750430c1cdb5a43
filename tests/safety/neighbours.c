/* What is the user's in a directory store stays: modes, files, links and empty folders. */
#include "files.h"

static struct stat status_of(const char *path) {
    struct stat status = {0};
    CHECK(path, stat(path, &status) == 0);
    return status;
}

static void test_a_rewritten_file_keeps_its_mode_and_owner(void) {
    static const mode_t modes[] = {0600, 0640, 0664, 0444, 0755};
    zarr_store *store = enter_new_store((zarr_store_options){0});
    zarr_array *array = create_text_array(store);
    const uid_t owner = getuid() == 0 ? 1234 : getuid();
    const gid_t group = getuid() == 0 ? 5678 : getgid();
    CHECK("given away", chown("a/c/0", owner, group) == 0);
    for (size_t i = 0; i < COUNT(modes); i++) {
        CHECK("set", chmod("a/c/0", modes[i]) == 0 && chmod("a/zarr.json", modes[i]) == 0);
        CHECK_OK("write", write_text(array, "ne"));
        CHECK_OK("resize", zarr_resize(array, (uint64_t[]){5 + i}, 1, NULL, &last_error));
        CHECK_EQUAL("chunk", status_of("a/c/0").st_mode & 0777, modes[i]);
        CHECK_EQUAL("metadata", status_of("a/zarr.json").st_mode & 0777, modes[i]);
        CHECK("owner", status_of("a/c/0").st_uid == owner && status_of("a/c/0").st_gid == group);
    }
    close_both(store, array);
}

static void test_a_temporary_is_as_private_as_its_key_but_can_be_locked(void) {
    static const mode_t cases[][2] = {{0600, 0600}, {0440, 0660}, {0644, 0664}};
    zarr_store *store = enter_new_store((zarr_store_options){0});
    const zarr_driver *driver = zarr_store_driver(store);
    const mode_t mask = umask(002);
    zarr_batch batch = {0};
    void *writer;
    write_file("key", "secret");
    for (size_t i = 0; i < COUNT(cases); i++) {
        CHECK("set", chmod("key", cases[i][0]) == 0);
        REQUIRE(driver->begin(driver->context, &batch, "key", &writer, &last_error));
        CHECK_EQUAL("temporary", status_of("key.__lock").st_mode & 0777, cases[i][1]);
        driver->abort(driver->context, writer);
    }
    umask(mask);
    close_both(store, NULL);
}

static void test_nothing_is_written_through_a_link_at_a_temporary_name(void) {
    static const char *const texts[] = {"my notes", ""};
    for (size_t i = 0; i < 2 * COUNT(texts); i++) {
        zarr_store *store = enter_new_store((zarr_store_options){.single_writer = i >= COUNT(texts)});
        zarr_array *array = create_text_array(store);
        const char *text = texts[i % COUNT(texts)];
        write_file("notes", text);
        write_file("diary", text);
        CHECK("hard links", link("notes", "a/c/0.__lock") == 0 && link("diary", "a/.node.__lock") == 0);
        CHECK_OK("hard links", write_text(array, "new."));
        CHECK_TEXT("hard links", text_of("a/c/0"), "new.");
        CHECK("a symbolic link", symlink("../../notes", "a/c/0.__lock") == 0);
        CHECK_FAILS("a symbolic link", write_text(array, "more"), ZARR_ERR_IO, ".__lock file is a link");
        CHECK_OK("delete", zarr_delete(store, "a", NULL, &last_error));
        CHECK_TEXT("notes", text_of("notes"), text);
        CHECK_TEXT("diary", text_of("diary"), text);
        close_both(store, array);
    }
}

static void test_a_resize_tidies_only_what_is_ours(void) {
    for (int single = 0; single < 2; single++) {
        zarr_store *store = enter_new_store((zarr_store_options){.single_writer = single != 0});
        zarr_array *array = create_text_array(store);
        CHECK("made", mkdir("a/inbox", 0777) == 0);
        write_file("a/notes.__lock", "mine");
        write_file("a/c/7.__lock", "a crash left this");
        CHECK_OK("resize", zarr_resize(array, (uint64_t[]){100000}, 1, NULL, &last_error));
        CHECK_TEXT("a file", text_of("a/notes.__lock"), "mine");
        CHECK("an empty folder", exists("a/inbox"));
        CHECK("ours", !exists("a/c/7.__lock"));
        close_both(store, array);
    }
}

static void test_a_deletion_that_keeps_foreign_files_keeps_these_too(void) {
    for (int single = 0; single < 2; single++) {
        zarr_store *store = enter_new_store((zarr_store_options){.single_writer = single != 0});
        const zarr_options sparing = {.keep_foreign = true};
        zarr_array_close(create_text_array(store));
        write_file("a/c/7.__lock", "a crash left this");
        CHECK_OK("only ours", zarr_delete(store, "a", &sparing, &last_error));
        CHECK("only ours", !exists("a"));
        zarr_array_close(create_text_array(store));
        CHECK("made", mkdir("a/inbox", 0777) == 0 && mkdir("outbox", 0777) == 0);
        write_file("a/notes.__lock", "mine");
        CHECK_OK("delete", zarr_delete(store, "", &sparing, &last_error));
        CHECK_TEXT("a file", text_of("a/notes.__lock"), "mine");
        CHECK("empty folders", exists("a/inbox") && exists("outbox"));
        CHECK("ours", !exists("a/c") && !exists("a/zarr.json"));
        close_both(store, NULL);
    }
}

static void test_a_lock_removes_only_the_folders_that_it_made(void) {
    zarr_store *store = enter_new_store((zarr_store_options){0});
    const zarr_locks *locks = &zarr_store_driver(store)->locks;
    void *first, *second;
    CHECK("made", mkdir("inbox", 0777) == 0);
    CHECK_FAILS("no node", zarr_delete(store, "inbox", NULL, &last_error), ZARR_ERR_NOT_FOUND, "");
    CHECK("the user's stays", exists("inbox"));
    CHECK_FAILS("no node below", zarr_delete(store, "inbox/x/y", NULL, &last_error), ZARR_ERR_NOT_FOUND, "");
    CHECK("ours go", exists("inbox") && !exists("inbox/x"));
    REQUIRE(locks->acquire(locks->context, "inbox/x", ZARR_LOCK_NODE_SHARED, 0, &first, &last_error));
    REQUIRE(locks->acquire(locks->context, "inbox/x", ZARR_LOCK_NODE_SHARED, 0, &second, &last_error));
    locks->release(locks->context, first);
    locks->release(locks->context, second);
    CHECK("also if another holds it last", exists("inbox") && !exists("inbox/x"));
    close_both(store, NULL);
}

int main(void) {
    RUN(test_a_rewritten_file_keeps_its_mode_and_owner);
    RUN(test_a_temporary_is_as_private_as_its_key_but_can_be_locked);
    RUN(test_nothing_is_written_through_a_link_at_a_temporary_name);
    RUN(test_a_resize_tidies_only_what_is_ours);
    RUN(test_a_deletion_that_keeps_foreign_files_keeps_these_too);
    RUN(test_a_lock_removes_only_the_folders_that_it_made);
    return finish_tests();
}
