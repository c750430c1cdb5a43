/* Opens, reads and lists the directory store. */
#include "dir.h"
#ifndef ZARR_NO_OS

enum { ZARRI_DIR_REQUEST = 1 << 18, ZARRI_DIR_GAP = 1 << 13 };

ZARRI_PRIVATE zarr_status zarri_dir_check(zarri_call *call, const char *action, int code) {
    char cause[160];
    zarri_text text = zarri_text_over(cause, sizeof cause);
    if (code == 0) return ZARR_OK;
    if (code == ZARRI_FS_SHORT) zarri_text_print(&text, "the file shrank while it was read");
    else if (code == ZARRI_FS_NOT_A_FILE) zarri_text_print(&text, "it is not a plain file");
    else if (code == ZARRI_FS_BROKEN_LINK) zarri_text_print(&text, "it or its folder is a link to nothing");
    else zarri_fs_describe(&text, code);
    const zarr_status status = zarri_fs_status(code);
    return ZARRI_FAIL(call, status == ZARR_ERR_NOT_FOUND || status == ZARR_OK ? ZARR_ERR_IO : status, "cannot %s: %s",
                      action, cause);
}

ZARRI_PRIVATE zarr_status zarri_dir_path(zarri_call *call, const zarri_dir *dir, const char *key, const char *suffix,
                                         zarri_path *path) {
    zarri_text text = zarri_text_over(path->text, sizeof path->text);
    bool escapes = zarri_fs_misreads(key);
    for (const char *at = key; !escapes && (at = strstr(at, "..")) != NULL; at++)
        escapes = (at == key || at[-1] == '/') && (at[2] == '\0' || at[2] == '/');
    if (escapes) return ZARRI_FAIL(call, ZARR_ERR_ARGUMENT, "this key would not name a file within the store");
    zarri_text_print(&text, "%s/%s%s", dir->root, key, suffix + (*key == '\0' && *suffix == '/'));
    return text.size < sizeof path->text
               ? ZARR_OK
               : ZARRI_FAIL(call, ZARR_ERR_LIMIT, "the path exceeds %d bytes", ZARRI_PATH_SIZE - 1);
}

ZARRI_PRIVATE size_t zarri_path_up(char *path) {
    const char *slash = strrchr(path, '/');
    const size_t size = slash != NULL ? (size_t)(slash - path) : 0;
    path[size] = '\0';
    return size;
}

ZARRI_PRIVATE bool zarri_has_suffix(const char *name, const char *suffix) {
    const size_t size = strlen(name), suffix_size = strlen(suffix);
    return size > suffix_size && strcmp(name + size - suffix_size, suffix) == 0;
}

/* Whether an absent file's folder is a link to nothing, as when its disk is not mounted. Shortens `path`. */
static bool zarri_behind_broken_link(char *path) {
    int kind;
    while (zarri_path_up(path) > 0 && zarri_fs_kind(path, true, &kind) != 0)
        if (zarri_fs_kind(path, false, &kind) == 0)
            return kind == ZARRI_ENTRY_FILE && zarri_fs_kind(path, true, &kind) != 0;
    return false;
}

ZARRI_PRIVATE zarr_status zarri_dir_report_kept(zarri_call *call, zarr_status status, bool moved) {
    if (moved)
        return ZARRI_FAIL(call, status, "a failed rename removed this file; its new value has the suffix %s: %s",
                          ZARRI_KEPT_SUFFIX, "rename that back");
    return ZARRI_FAIL(call, status, "a failed rename removed this file; its new value has the suffix %s: %s",
                      ZARRI_LOCK_SUFFIX, "rename that back, and delete the empty " ZARRI_KEPT_SUFFIX " file");
}

/* ZARR_ERR_NOT_FOUND, unless the key has a value that is out of reach. */
static zarr_status zarri_dir_explain_absence(zarri_call *call, const zarri_dir *dir, const char *key,
                                             zarri_path *path) {
    zarri_file_info kept;
    if (zarri_behind_broken_link(path->text)) return zarri_dir_check(call, "open", ZARRI_FS_BROKEN_LINK);
    ZARRI_TRY(zarri_dir_path(call, dir, key, ZARRI_KEPT_SUFFIX, path));
    if (zarri_fs_inspect(path->text, &kept) != 0) return ZARR_ERR_NOT_FOUND;
    return zarri_dir_report_kept(call, ZARR_ERR_IO, kept.size > 0);
}

static zarr_status zarri_dir_open(void *context, const char *key, const zarr_read_hint *hint, zarr_value *value,
                                  zarr_error *error) {
    const zarri_dir *dir = (const zarri_dir *)context;
    zarri_call call = zarri_driver_call(NULL, key, error);
    zarri_path path;
    zarri_file file = 0;
    (void)hint;
    ZARRI_TRY(zarri_dir_path(&call, dir, key, "", &path));
    const int code = zarri_fs_open(path.text, &file, value);
    memcpy(&value->handle, &file, sizeof file);
    if (zarri_fs_status(code) != ZARR_ERR_NOT_FOUND) return zarri_dir_check(&call, "open", code);
    return zarri_dir_explain_absence(&call, dir, key, &path);
}

static zarr_status zarri_dir_read(void *context, const zarr_value *value, const zarr_range *ranges, size_t count,
                                  zarr_error *error) {
    zarri_call call = zarri_driver_call(NULL, NULL, error);
    (void)context;
    for (size_t i = 0; i < count; i++)
        ZARRI_TRY(zarri_dir_check(
            &call, "read", zarri_fs_read((zarri_file)value->handle, ranges[i].offset, ranges[i].into, ranges[i].size)));
    return ZARR_OK;
}

static void zarri_dir_close(void *context, zarr_value *value) {
    (void)context;
    zarri_fs_close((zarri_file)value->handle);
}

/* Settles the kind of the folder's entry. A lock file, which is no key, becomes ZARRI_ENTRY_END. A kept value is
 * listed as its key, so that whoever reads all keys learns of it. */
ZARRI_OWN_FRAME static zarr_status zarri_dir_inspect(zarri_call *call, const zarri_dir *dir, const char *prefix,
                                                     zarri_folder *folder, uint32_t flags) {
    const bool is_lock = zarri_has_suffix(folder->name, ZARRI_LOCK_SUFFIX);
    zarri_path path;
    if (strcmp(folder->name, ".") == 0 || strcmp(folder->name, "..") == 0) folder->kind = ZARRI_ENTRY_END;
    if (is_lock || folder->kind == ZARRI_ENTRY_UNKNOWN)
        ZARRI_TRY(zarri_dir_path(call, dir, prefix, folder->name, &path));
    if (is_lock) {
#ifndef ZARR_NO_WRITE
        if ((flags & ZARR_LIST_TIDY) != 0 && folder->kind != ZARRI_ENTRY_FOLDER)
            zarri_dir_tidy_file(dir, path.text, flags);
#endif
        folder->kind = ZARRI_ENTRY_END;
    }
    if (folder->kind == ZARRI_ENTRY_UNKNOWN &&
        zarri_fs_kind(path.text, (flags & ZARR_LIST_TO_DELETE) == 0, &folder->kind) != 0)
        folder->kind = ZARRI_ENTRY_FILE;
    if (folder->kind == ZARRI_ENTRY_FILE && zarri_has_suffix(folder->name, ZARRI_KEPT_SUFFIX))
        folder->name[strlen(folder->name) - strlen(ZARRI_KEPT_SUFFIX)] = '\0';
    return ZARR_OK;
}

/* Whether the folder is a link to one of those above it, so that descending would never end. */
static bool zarri_is_loop(const zarri_path *folder) {
    uint64_t target[2], above[2];
    int kind;
    if (zarri_fs_kind(folder->text, false, &kind) != 0 || kind == ZARRI_ENTRY_FOLDER) return false;
    if (zarri_fs_folder_id(folder->text, target) != 0) return false;
    for (zarri_path path = *folder; zarri_path_up(path.text) > 0;)
        if (zarri_fs_folder_id(path.text, above) == 0 && memcmp(above, target, sizeof target) == 0) return true;
    return false;
}

ZARRI_OWN_FRAME static zarr_status zarri_dir_open_folder(zarri_call *call, const zarri_dir *dir, const char *prefix,
                                                         zarri_folder *folder) {
    zarri_path path;
    ZARRI_TRY(zarri_dir_path(call, dir, prefix, "", &path));
    if (strlen(path.text) > 1) zarri_path_up(path.text);
    if (*prefix != '\0' && zarri_is_loop(&path))
        return ZARRI_FAIL(call, ZARR_ERR_LIMIT, "cannot list: this is a link to a folder that it lies in");
    const int code = zarri_folder_open(folder, path.text);
    return zarri_fs_status(code) == ZARR_ERR_NOT_FOUND ? ZARR_ERR_NOT_FOUND : zarri_dir_check(call, "list", code);
}

#ifndef ZARR_NO_WRITE
ZARRI_OWN_FRAME static void zarri_dir_prune_listed(zarri_call *call, const zarri_dir *dir, const char *prefix,
                                                   uint32_t flags) {
    zarri_path path;
    if (zarri_dir_path(call, dir, prefix, "", &path) != ZARR_OK) return;
    zarri_dir_prune(dir, path.text,
                    zarri_deletes_everything(flags) ? +ZARRI_ALL_LEVELS : zarri_chunk_levels(path.text));
}
#endif

static zarr_status zarri_dir_list(void *context, const char *prefix, uint32_t flags, zarr_key_visitor visit,
                                  void *visit_context, zarr_error *error) {
    const zarri_dir *dir = (const zarri_dir *)context;
    zarri_call call = zarri_driver_call(NULL, prefix, error);
    zarri_folder folder;
    zarr_status status = zarri_dir_open_folder(&call, dir, prefix, &folder);
    if (status != ZARR_OK) return status == ZARR_ERR_NOT_FOUND ? ZARR_OK : status;
    while (status == ZARR_OK) {
        const int code = zarri_folder_next(&folder);
        if (zarri_fs_status(code) != ZARR_ERR_NOT_FOUND) status = zarri_dir_check(&call, "list", code);
        if (code != 0 || folder.kind == ZARRI_ENTRY_END) break;
        status = zarri_dir_inspect(&call, dir, prefix, &folder, flags);
        if (status == ZARR_OK && folder.kind != ZARRI_ENTRY_END)
            status = visit(visit_context, folder.name, folder.kind == ZARRI_ENTRY_FOLDER);
    }
    zarri_folder_close(&folder);
#ifndef ZARR_NO_WRITE
    if (status == ZARR_OK && (flags & ZARR_LIST_TIDY) != 0) zarri_dir_prune_listed(&call, dir, prefix, flags);
#endif
    return status;
}

static zarr_status zarri_dir_destroy(void *context, zarr_error *error) {
    const zarr_allocator allocator = ((const zarri_dir *)context)->allocator;
    (void)error;
    zarri_release(&allocator, context);
    return ZARR_OK;
}

static zarr_status zarri_dir_make(zarri_call *call, const char *given, zarri_dir **made) {
    zarri_path path;
    int kind = ZARRI_ENTRY_FOLDER;
    if (given == NULL || *given == '\0') return ZARRI_FAIL(call, ZARR_ERR_ARGUMENT, "the directory's path is empty");
    call->blamed = given;
    if (strspn(given, "abcdefghijklmnopqrstuvwxyz0123456789") > 1 &&
        strncmp(given + strcspn(given, ":/"), "://", 3) == 0)
        return ZARRI_FAIL(call, ZARR_ERR_ARGUMENT, "this is a URL, not a directory; see zarr_s3.h and zarr_http.h");
    ZARRI_TRY(zarri_dir_check(call, "resolve the path", zarri_fs_absolute(given, path.text)));
    if (zarri_fs_kind(path.text, true, &kind) == 0 && kind != ZARRI_ENTRY_FOLDER)
        return ZARRI_FAIL(call, ZARR_ERR_TYPE, "this is a file, not a directory");
    size_t size = strlen(path.text);
    while (size > 0 && path.text[size - 1] == '/') path.text[--size] = '\0';
    zarri_dir *dir = *made = (zarri_dir *)zarri_allocate_zeroed(call, sizeof *dir + size + 1, true);
    if (dir == NULL) return ZARR_ERR_MEMORY;
    dir->allocator = *call->allocator;
    dir->root = (const char *)memcpy(dir + 1, path.text, size);
    dir->root_size = size;
    do dir->settled_size = zarri_path_up(path.text);
    while (dir->settled_size > 0 && zarri_fs_kind(path.text, true, &kind) != 0);
    return ZARR_OK;
}

static bool zarri_dir_identify(const zarr_store *store, const char *folder, bool only_if_link, uint64_t id[2]) {
    const zarri_dir *dir = (const zarri_dir *)store->driver.context;
    zarri_call call = zarri_driver_call(&dir->allocator, folder, NULL);
    zarri_path path;
    int kind;
    if (zarri_dir_path(&call, dir, folder, "", &path) != ZARR_OK) return false;
    if (only_if_link && (zarri_fs_kind(path.text, false, &kind) != 0 || kind == ZARRI_ENTRY_FOLDER)) return false;
    return zarri_fs_folder_id(path.text, id) == 0;
}

ZARR_API zarr_status zarr_store_open_dir(zarr_store **store, const char *path, const zarr_store_options *options,
                                         zarr_error *error) {
    zarri_call call;
    zarr_allocator allocator;
    zarri_dir *dir = NULL;
    zarr_driver driver = ZARR_ZERO_INIT;
    ZARRI_TRY(zarri_begin_opening(&call, &allocator, store, options, error));
    ZARRI_TRY(zarri_dir_make(&call, path, &dir));
    const bool own_locks = options == NULL || (options->locks == NULL && !options->single_writer);
    dir->locking = own_locks && ZARRI_HAS_FILE_LOCKS != 0;
    dir->should_stop = ZARRI_MORE_OPTIONS && options != NULL ? options->should_stop : NULL;
    dir->stop_context = options != NULL ? options->stop_context : NULL;
    driver.promises = ZARRI_HAS_FILE_LOCKS != 0 ? 0 : +ZARR_STORE_IN_PROCESS;
    driver.context = dir;
    driver.request_bytes = ZARRI_DIR_REQUEST;
    driver.gap_bytes = ZARRI_DIR_GAP;
    driver.open = zarri_dir_open;
    driver.read = zarri_dir_read;
    driver.close = zarri_dir_close;
    driver.list = zarri_dir_list;
    driver.destroy = zarri_dir_destroy;
#ifndef ZARR_NO_WRITE
    zarri_dir_add_writing(&driver);
    if (dir->locking) zarri_dir_add_locks(&driver);
#endif
    const zarr_status status = zarr_store_open(store, &driver, options, error);
    if (status != ZARR_OK) zarri_dir_destroy(dir, NULL);
    else (*store)->identify = zarri_dir_identify;
    return status;
}

#endif
