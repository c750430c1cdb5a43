/* A disk that is really full, and a directory that is really read-only. */
#include "fixture.h"
#include "model.h"

#include <ftw.h>
#include <sched.h>
#include <signal.h>
#include <sys/mount.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

enum { NOBODY = 65534, OPEN_FOLDERS = 16 };

static const layout *const shape = &layouts[SHARDED];

static void check_refusals(const fixture *stores, const model *stored, zarr_status want, bool deletes_too) {
    zarr_array *array;
    model seen;
    REQUIRE(zarr_array_open(&array, stores->direct, ARRAY_PATH, NULL, &last_error));
    for (const operation *op = samples; op < samples + SAMPLES; op++) {
        if (op->verb == OPEN_OR_CREATE) {
            CHECK_OK(op->name, apply_to_store(stores->direct, array, shape, op, NULL, &last_error));
        } else if (deletes_too || (op->verb < OPEN_OR_CREATE && op->value != FILL && op->verb != RESIZE)) {
            CHECK_FAILS(op->name, apply_to_store(stores->direct, array, shape, op, NULL, &last_error), want, "array");
        }
        CHECK_OK(op->name, observe(stores->direct, &seen, &last_error));
        CHECK(op->name, same_state(&seen, stored));
        CHECK_EQUAL(op->name, count_lock_files(stores), 0);
    }
    zarr_array_close(array);
}

static void limit_file_size(rlim_t bytes) {
    struct rlimit limit;
    signal(SIGXFSZ, SIG_IGN);
    if (getrlimit(RLIMIT_FSIZE, &limit) != 0) abort();
    limit.rlim_cur = bytes < limit.rlim_max ? bytes : limit.rlim_max;
    if (setrlimit(RLIMIT_FSIZE, &limit) != 0) abort();
}

static bool mount_small_disk(const char *path) {
    return unshare(CLONE_NEWNS) == 0 && mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) == 0 &&
           mount("tmpfs", path, "tmpfs", 0, "size=256k") == 0;
}

/* Where a mount is not allowed, a limit on the size of files stands in for it. */
static void test_a_full_disk_is_an_error_and_the_old_data_stays(void) {
    static const char block[4096];
    fixture stores;
    char ballast[512];
    fixture_open(&stores, IN_DIRECTORY, NULL);
    const bool mounted = mount_small_disk(stores.path);
    printf("the disk is filled by %s\n", mounted ? "ballast on a small tmpfs" : "RLIMIT_FSIZE");
    const model stored = prepare_array(stores.direct, shape);
    snprintf(ballast, sizeof ballast, "%s/ballast", stores.path);
    FILE *file = fopen(ballast, "wb");
    if (file == NULL) abort();
    while (mounted && fwrite(block, sizeof block, 1, file) == 1) continue;
    fclose(file);
    if (!mounted) limit_file_size(16);
    check_refusals(&stores, &stored, ZARR_ERR_NO_SPACE, false);
    limit_file_size(RLIM_INFINITY);
    remove(ballast);
    CHECK("with room again", grows_clean(stores.direct, shape, &stored, MAX_ROWS));
    if (mounted) umount(stores.path);
    fixture_close(&stores);
}

/* Leaves that many pages of the disk free. */
static void fill_disk(const char *ballast, int pages) {
    static const char page[4096];
    struct stat filled;
    FILE *file = fopen(ballast, "wb");
    if (file == NULL) abort();
    while (fwrite(page, sizeof page, 1, file) == 1) continue;
    fclose(file);
    if (stat(ballast, &filled) != 0 || truncate(ballast, filled.st_size - pages * (off_t)sizeof page) != 0) abort();
}

/* Returns the status of a commit that opens new chunks, and checks what it left. */
static zarr_status commit_with_little_room(int pages) {
    static const zarr_variable variables[] = {{.name = "time", .dtype = ZARR_INT32},
                                              {.name = "level", .offset = 4, .dtype = ZARR_INT32}};
    static const int32_t rows[4][2] = {{1, 10}, {2, 20}, {3, 30}, {4, 40}};
    const zarr_dataset_desc desc = {.variables = variables, .variable_count = 2, .row_size = 8, .chunk_rows = 2};
    const zarr_commit commit = {.rows = rows + 1, .size = 3 * sizeof *rows, .attributes = "{\"last\": 4}"};
    int32_t got[4][2] = {{0}};
    char ballast[512], intent[512];
    fixture stores;
    zarr_dataset *dataset;
    fixture_open(&stores, IN_DIRECTORY, NULL);
    const bool mounted = mount_small_disk(stores.path);
    snprintf(ballast, sizeof ballast, "%s/ballast", stores.path);
    snprintf(intent, sizeof intent, "%s/.zcommit", stores.path);
    REQUIRE(zarr_dataset_create(&dataset, stores.direct, "", &desc, &last_error));
    REQUIRE(zarr_dataset_append(dataset, rows, sizeof *rows, NULL, NULL, &last_error));
    if (mounted) fill_disk(ballast, pages);
    else limit_file_size((rlim_t)pages * 256);
    const zarr_status status = zarr_dataset_commit(dataset, &commit, NULL, NULL, &last_error);
    CHECK("the cause", status == ZARR_OK || strstr(last_error.message, mounted ? "No space" : "too large") != NULL);
    CHECK_OK("refresh", zarr_dataset_refresh(dataset, NULL, &last_error));
    CHECK_EQUAL("the rows that show", zarr_dataset_length(dataset), status == ZARR_OK ? 4 : 1);
    CHECK_EQUAL("temporaries", count_lock_files(&stores), 0);
    CHECK("the intent", status == ZARR_ERR_OUTCOME_UNKNOWN || access(intent, F_OK) != 0);
    limit_file_size(RLIM_INFINITY);
    remove(ballast);
    const zarr_status repeated =
        zarr_dataset_commit(dataset, &commit, NULL, &(zarr_options){.if_length = &(uint64_t){1}}, NULL);
    CHECK("with room again", repeated == (status == ZARR_OK ? ZARR_ERR_CONDITION : ZARR_OK) ||
                                 (status == ZARR_ERR_OUTCOME_UNKNOWN && repeated == ZARR_ERR_CONDITION));
    CHECK_OK("read", zarr_dataset_read(dataset, 0, 4, got, sizeof got, NULL, &last_error));
    CHECK("each row once", zarr_dataset_length(dataset) == 4 && memcmp(got, rows, sizeof rows) == 0);
    zarr_dataset_close(dataset);
    if (mounted) umount(stores.path);
    fixture_close(&stores);
    return status;
}

static void test_a_commit_on_a_full_disk_shows_all_rows_or_none(void) {
    CHECK_EQUAL("no room", commit_with_little_room(0), ZARR_ERR_NO_SPACE);
    for (int pages = 1; pages < 16; pages++) commit_with_little_room(pages);
    CHECK_EQUAL("room", commit_with_little_room(16), ZARR_OK);
}

static mode_t folder_mode;

static int set_mode(const char *path, const struct stat *status, int kind) {
    (void)status;
    return chmod(path, kind == FTW_D ? folder_mode : 0644);
}

static void set_folder_modes(const char *root, mode_t mode) {
    folder_mode = mode;
    CHECK_EQUAL(root, ftw(root, set_mode, OPEN_FOLDERS), 0);
}

/* Root may write anywhere, so it becomes nobody for a while. */
static void set_privileged(bool privileged) {
    if (getuid() == 0 && seteuid(privileged ? 0 : NOBODY) != 0) abort();
}

static void test_a_read_only_directory_can_be_read_but_not_changed(void) {
    fixture stores;
    fixture_open(&stores, IN_DIRECTORY, NULL);
    const model stored = prepare_array(stores.direct, shape);
    set_folder_modes(stores.path, 0555);
    set_privileged(false);
    check_refusals(&stores, &stored, ZARR_ERR_PERMISSION, true);
    set_privileged(true);
    set_folder_modes(stores.path, 0755);
    fixture_close(&stores);
}

static void note_warning(void *text, const char *message) {
    snprintf(text, 128, "%s", message);
}

static uint32_t count_node(void *count, const zarr_walk_entry *entry) {
    (void)entry;
    return ++*(int *)count > 0;
}

static void test_only_lost_and_found_may_be_unreadable(void) {
    const zarr_array_desc desc = {.dtype = ZARR_UINT8};
    char warning[128] = "", path[512], other[512];
    fixture stores;
    int nodes = 0;
    fixture_open(&stores, IN_DIRECTORY, &(zarr_store_options){.warn = note_warning, .warn_context = warning});
    prepare_array(stores.direct, shape);
    set_folder_modes(stores.path, 0777);
    snprintf(path, sizeof path, "%s/group/lost+found", stores.path);
    snprintf(other, sizeof other, "%s/group/private", stores.path);
    CHECK_EQUAL(path, mkdir(path, 0), 0);
    set_privileged(false);
    CHECK_OK("walk", zarr_walk(stores.direct, "", count_node, &nodes, NULL, &last_error));
    CHECK_EQUAL("nodes", nodes, 3);
    CHECK_TEXT("warning", warning, "group/lost+found: skipped, since it may not be read");
    CHECK_OK("consolidate", zarr_consolidate(stores.direct, "", NULL, &last_error));
    set_privileged(true);
    CHECK_EQUAL(other, mkdir(other, 0), 0);
    set_privileged(false);
    CHECK_FAILS("walk", zarr_walk(stores.direct, "", count_node, &nodes, NULL, &last_error), ZARR_ERR_PERMISSION,
                "group/private");
    CHECK_FAILS("consolidate", zarr_consolidate(stores.direct, "", NULL, &last_error), ZARR_ERR_PERMISSION,
                "group/private");
    CHECK_EQUAL(other, rmdir(other), 0);
    CHECK_OK("delete", zarr_delete(stores.direct, "group", NULL, &last_error));
    CHECK_OK("an array beside it", zarr_array_create(NULL, stores.direct, "group", &desc, &last_error));
    CHECK_OK("delete that", zarr_delete(stores.direct, "group", NULL, &last_error));
    CHECK_EQUAL("it stays", rmdir(path), 0);
    set_privileged(true);
    fixture_close(&stores);
}

static void test_an_unreadable_chunk_is_not_taken_for_a_missing_one(void) {
    fixture stores;
    model seen;
    char path[512];
    fixture_open(&stores, IN_DIRECTORY, NULL);
    prepare_array(stores.direct, shape);
    set_folder_modes(stores.path, 0755);
    snprintf(path, sizeof path, "%s/" ARRAY_PATH "/c/0/0", stores.path);
    CHECK_EQUAL(path, chmod(path, 0), 0);
    set_privileged(false);
    CHECK_FAILS("read", observe(stores.direct, &seen, &last_error), ZARR_ERR_PERMISSION, "c/0/0");
    set_privileged(true);
    fixture_close(&stores);
}

int main(void) {
    RUN(test_a_full_disk_is_an_error_and_the_old_data_stays);
    RUN(test_a_commit_on_a_full_disk_shows_all_rows_or_none);
    RUN(test_a_read_only_directory_can_be_read_but_not_changed);
    RUN(test_only_lost_and_found_may_be_unreadable);
    RUN(test_an_unreadable_chunk_is_not_taken_for_a_missing_one);
    return finish_tests();
}
