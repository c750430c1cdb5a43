/* The directory store on file systems that are not at hand. The C library's calls are replaced by ones that fail as
 * theirs do. */
#include "files.h"

#include <errno.h>
#include <stdarg.h>

static int renames_to_fail, rename_error;
static bool rename_removes_target, fails_any_rename, says_einval, has_coarse_times;
static int opens_to_fail;

/* Linux's SMB client deletes the target of a refused rename, and then its second attempt can fail too. */
int rename(const char *old, const char *new) {
    if (renames_to_fail == 0 || (!fails_any_rename && strstr(new, ".__") != NULL))
        return renameat(AT_FDCWD, old, AT_FDCWD, new);
    renames_to_fail--;
    if (rename_removes_target) unlink(new);
    errno = rename_error;
    return -1;
}

/* APFS says EINVAL for a file whose folder is being removed. */
int open(const char *file, int oflag, ...) {
    const bool fails = opens_to_fail > 0 && strstr(file, "/c/") != NULL;
    const int fd = fails ? -1 : openat(AT_FDCWD, file, oflag, 0666);
    opens_to_fail -= fails;
    if (fails || (fd < 0 && errno == ENOENT && says_einval && (oflag & O_CREAT) != 0)) errno = EINVAL;
    return fd;
}

/* On FAT, times have steps of two seconds. */
int fstat(int fd, struct stat *buf) {
    const int result = fstatat(fd, "", buf, AT_EMPTY_PATH);
    if (has_coarse_times) buf->st_mtim = buf->st_ctim = (struct timespec){buf->st_ctime / 2 * 2, 0};
    return result;
}

static void fail_renames(int count, int error, bool removes_target) {
    renames_to_fail = count;
    rename_error = error;
    rename_removes_target = removes_target;
}

static void test_a_refused_rename_is_tried_again(void) {
    static const struct {
        const char *name;
        int error;
        bool removes_target;
    } cases[] = {{"in use", EACCES, false}, {"busy", EBUSY, true}, {"gone", ENOENT, true}, {"gone, EIO", EIO, true}};
    for (size_t i = 0; i < COUNT(cases); i++) {
        zarr_store *store = enter_new_store((zarr_store_options){0});
        zarr_array *array = create_text_array(store);
        fail_renames(2, cases[i].error, cases[i].removes_target);
        CHECK_OK(cases[i].name, write_text(array, "ne"));
        CHECK_TEXT(cases[i].name, text_of("a/c/0"), "ned.");
        fail_renames(0, 0, false);
        close_both(store, array);
    }
}

static bool count_chunk(void *context, const char *key, const zarr_region *region) {
    (void)key;
    (void)region;
    ++*(int *)context;
    return true;
}

static void check_that_the_only_value_is_kept(const char *where, zarr_store_options options) {
    zarr_store *store = enter_new_store(options);
    zarr_array *array = create_text_array(store);
    const char *suffix = strchr(where, '.');
    char values[4];
    int chunks = 0;
    fail_renames(1000, EIO, true);
    CHECK_FAILS(where, write_text(array, "ne"), ZARR_ERR_OUTCOME_UNKNOWN, suffix);
    fail_renames(0, 0, false);
    CHECK_TEXT(where, text_of(where), "ned.");
    CHECK_FAILS("never fill", zarr_read(array, NULL, values, 4, NULL, &last_error), ZARR_ERR_IO, suffix);
    CHECK_FAILS("no write builds on fill", write_text(array, "x"), ZARR_ERR_IO, suffix);
    const zarr_status listed = zarr_list_chunks(array, NULL, 0, count_chunk, &chunks, NULL, &last_error);
    CHECK("a listing does not pass over it", listed == ZARR_ERR_IO || chunks == 1);
    CHECK_OK("a resize that tidies", zarr_resize(array, (uint64_t[]){100000}, 1, NULL, &last_error));
    CHECK_TEXT("it is still there", text_of(where), "ned.");
    CHECK_OK("delete", zarr_delete(store, "a", NULL, &last_error));
    CHECK("it goes with its array", !exists("a"));
    close_both(store, array);
}

static void test_a_value_whose_rename_removed_the_old_one_is_kept(void) {
    for (int single = 0; single < 2; single++) {
        fails_any_rename = true;
        check_that_the_only_value_is_kept("a/c/0.__lock", (zarr_store_options){.single_writer = single != 0});
        fails_any_rename = false;
        check_that_the_only_value_is_kept("a/c/0.__kept", (zarr_store_options){.single_writer = single != 0});
    }
}

static void test_einval_from_a_vanishing_folder_is_no_failure(void) {
    zarr_store *store = enter_new_store((zarr_store_options){0});
    zarr_array *array = create_text_array(store);
    char values[4] = "";
    says_einval = true;
    CHECK_OK("fill removes the folder", zarr_write(array, NULL, values, 4, NULL, &last_error));
    CHECK("it is gone", !exists("a/c"));
    CHECK_OK("fill again", zarr_write(array, NULL, values, 4, NULL, &last_error));
    opens_to_fail = 2;
    CHECK_OK("read", zarr_read(array, NULL, values, 4, NULL, &last_error));
    CHECK_OK("values", write_text(array, "new."));
    CHECK_TEXT("values", text_of("a/c/0"), "new.");
    opens_to_fail = 1000000;
    CHECK_FAILS("for good", write_text(array, "more"), ZARR_ERR_IO, "Invalid argument");
    opens_to_fail = 0;
    says_einval = false;
    close_both(store, array);
}

/* As `unzip -o` does, but in place, since only some file systems give a new file the old one's inode. */
static void test_the_cache_sees_a_file_that_kept_its_inode_size_and_time(void) {
    const zarr_array_desc desc = {.dtype = ZARR_UINT8, .rank = 1, .shape = {4096}, .chunks = {4096}};
    const struct timespec year_1980[2] = {{315532800, 0}, {315532800, 0}};
    static uint8_t values[4096];
    for (int coarse = 0; coarse < 2; coarse++) {
        zarr_store *store = enter_new_store((zarr_store_options){.cache_bytes = 1 << 20});
        zarr_array *array, *other;
        has_coarse_times = coarse != 0;
        REQUIRE(zarr_array_create(&array, store, "a", &desc, &last_error));
        REQUIRE(zarr_array_create(&other, store, "b", &desc, &last_error));
        CHECK("folder", mkdir("a/c", 0777) == 0);
        for (uint8_t edition = 1; edition < 4; edition++) {
            uint8_t value = 0;
            REQUIRE(zarr_write(other, NULL, memset(values, edition, sizeof values), sizeof values, NULL, &last_error));
            usleep(20000); /* Longer than the kernel's tick. */
            const int from = open("b/c/0", O_RDONLY), to = open("a/c/0", O_WRONLY | O_CREAT, 0666);
            const ssize_t size = read(from, values, sizeof values);
            CHECK("copied", size > 0 && write(to, values, (size_t)size) == size && futimens(to, year_1980) == 0);
            CHECK("closed", close(from) == 0 && close(to) == 0);
            CHECK_OK("read", zarr_read(array, &(zarr_region){.count = {1}}, &value, 1, NULL, &last_error));
            CHECK_EQUAL(coarse ? "coarse times" : "fine times", value, edition);
        }
        has_coarse_times = false;
        zarr_array_close(other);
        close_both(store, array);
    }
}

int main(void) {
    RUN(test_a_refused_rename_is_tried_again);
    RUN(test_a_value_whose_rename_removed_the_old_one_is_kept);
    RUN(test_einval_from_a_vanishing_folder_is_no_failure);
    RUN(test_the_cache_sees_a_file_that_kept_its_inode_size_and_time);
    return finish_tests();
}
