/* Files on Windows. Every file is opened with all three kinds of sharing, so that it can be replaced while it is read.
 * Where that needs a rename that the system lacks, or another program is in the way, the call tries again. */
#include "win32.h"
#if !defined(ZARR_NO_OS) && defined(_WIN32)

enum {
    ZARRI_MAX_TRANSFER = 1 << 30,
    ZARRI_WIDE_SIZE = ZARRI_PATH_SIZE + 64,
    ZARRI_SHARE_ALL = FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE,
    ZARRI_OPEN_PATIENCE_MS = 2000,
    ZARRI_REPLACE_PATIENCE_MS = 60000,
    ZARRI_RENAME_INFO_EX = 22,
    ZARRI_RENAME_LIKE_POSIX = 3
};

/* FILE_RENAME_INFO, whose flags older headers lack. */
typedef struct zarri_rename_info {
    DWORD flags;
    HANDLE root;
    DWORD name_size;
    WCHAR name[ZARRI_WIDE_SIZE];
} zarri_rename_info;

static int zarri_result(BOOL succeeded) {
    return succeeded ? 0 : (int)GetLastError();
}

ZARRI_PRIVATE zarr_status zarri_fs_status(int code) {
    switch (code) {
    case 0: return ZARR_OK;
    case ERROR_FILE_NOT_FOUND:
    case ERROR_PATH_NOT_FOUND:
    case ERROR_DIRECTORY: return ZARR_ERR_NOT_FOUND;
    case ERROR_DISK_FULL:
    case ERROR_HANDLE_DISK_FULL: return ZARR_ERR_NO_SPACE;
    case ERROR_ACCESS_DENIED:
    case ERROR_WRITE_PROTECT: return ZARR_ERR_PERMISSION;
    default: return ZARR_ERR_IO;
    }
}

static int zarri_narrow(const WCHAR *wide, char *out, int capacity) {
    return zarri_result(WideCharToMultiByte(CP_UTF8, 0, wide, -1, out, capacity, NULL, NULL));
}

ZARRI_PRIVATE void zarri_fs_describe(zarri_text *text, int code) {
    const DWORD flags = FORMAT_MESSAGE_FROM_SYSTEM | FORMAT_MESSAGE_IGNORE_INSERTS | FORMAT_MESSAGE_MAX_WIDTH_MASK;
    WCHAR wide[200];
    char words[600];
    if (FormatMessageW(flags, NULL, (DWORD)code, 0, wide, ZARRI_COUNT(wide), NULL) != 0 &&
        zarri_narrow(wide, words, sizeof words) == 0)
        zarri_text_print(text, "%s", words);
    zarri_text_print(text, "(error %d)", code);
}

ZARRI_PRIVATE bool zarri_fs_misreads(const char *key) {
    return strchr(key, '\\') != NULL || strchr(key, ':') != NULL;
}

/* The prefix lifts the limit of 260 characters, and switches off names such as NUL. */
static int zarri_widen(const char *path, const char *suffix, WCHAR *wide) {
    char whole[ZARRI_WIDE_SIZE];
    zarri_text text = zarri_text_over(whole, sizeof whole);
    zarri_text_print(&text, "//?/%s%s%s", *path == '/' ? "UNC" : "", path + (*path == '/'), suffix);
    if (whole[text.size - 1] == ':') zarri_text_add(&text, "/", 1);
    for (char *letter = whole; *letter != '\0'; letter++)
        if (*letter == '/') *letter = '\\';
    return zarri_result(MultiByteToWideChar(CP_UTF8, MB_ERR_INVALID_CHARS, whole, -1, wide, ZARRI_WIDE_SIZE));
}

ZARRI_PRIVATE int zarri_fs_absolute(const char *path, char *out) {
    WCHAR given[ZARRI_PATH_SIZE], full[ZARRI_PATH_SIZE];
    if (!MultiByteToWideChar(CP_UTF8, MB_ERR_INVALID_CHARS, path, -1, given, ZARRI_PATH_SIZE))
        return (int)GetLastError();
    const DWORD size = GetFullPathNameW(given, ZARRI_PATH_SIZE, full, NULL);
    if (size == 0 || size >= ZARRI_PATH_SIZE) return size == 0 ? (int)GetLastError() : ERROR_FILENAME_EXCED_RANGE;
    const int code = zarri_narrow(full, out, ZARRI_PATH_SIZE);
    if (code != 0) return code;
    for (char *letter = out; *letter != '\0'; letter++)
        if (*letter == '\\') *letter = '/';
    if (zarri_after(out, "//?/UNC/") != NULL) memmove(out + 2, out + 8, strlen(out + 8) + 1);
    else if (zarri_after(out, "//?/") != NULL) memmove(out, out + 4, strlen(out + 4) + 1);
    return 0;
}

/* Pauses and returns true if the failure is of the kind that another open handle causes. */
static bool zarri_worth_retrying(int code, uint64_t *started, uint64_t patience_ms) {
    if (code != ERROR_ACCESS_DENIED && code != ERROR_SHARING_VIOLATION && code != ERROR_DELETE_PENDING) return false;
    const uint64_t now = GetTickCount64();
    if (*started == 0) *started = now;
    if (now - *started > patience_ms) return false;
    Sleep(now - *started < 20 ? 0 : 1);
    return true;
}

/* Sets `code` to the result of `attempt`, a BOOL, which is evaluated again while that is worth it. */
#define ZARRI_RETRY(code, patience_ms, attempt)                                                                        \
    do {                                                                                                               \
        uint64_t started = 0;                                                                                          \
        do (code) = zarri_result(attempt);                                                                             \
        while (zarri_worth_retrying(code, &started, patience_ms));                                                     \
    } while (0)

static BOOL zarri_keep_handle(HANDLE *kept, HANDLE handle) {
    *kept = handle;
    return handle != INVALID_HANDLE_VALUE;
}

static int zarri_open_path(const char *path, DWORD access, DWORD creation, DWORD flags, zarri_file *file) {
    WCHAR wide[ZARRI_WIDE_SIZE];
    HANDLE handle;
    int code = zarri_widen(path, "", wide);
    if (code != 0) return code;
    ZARRI_RETRY(code, ZARRI_OPEN_PATIENCE_MS,
                zarri_keep_handle(&handle, CreateFileW(wide, access, ZARRI_SHARE_ALL, NULL, creation, flags, NULL)));
    *file = (zarri_file)handle;
    return code;
}

static uint64_t zarri_file_size(const BY_HANDLE_FILE_INFORMATION *info) {
    return (uint64_t)info->nFileSizeHigh << 32 | info->nFileSizeLow;
}

static uint64_t zarri_file_number(const BY_HANDLE_FILE_INFORMATION *info) {
    return (uint64_t)info->nFileIndexHigh << 32 | info->nFileIndexLow;
}

/* Asks only if the file's time is as coarse as FAT's or exFAT's. */
static bool zarri_is_on_fat(zarri_file file, const FILE_BASIC_INFO *times) {
    const LONGLONG ten_milliseconds = 100000;
    WCHAR name[MAX_PATH + 1];
    if (times->LastWriteTime.QuadPart % ten_milliseconds != 0) return false;
    return GetVolumeInformationByHandleW((HANDLE)file, NULL, 0, NULL, NULL, NULL, name, ZARRI_COUNT(name)) &&
           wcsstr(name, L"FAT") != NULL;
}

/* A file can be rewritten in place and given its old time, so the time of change counts too. FAT has no such time, and
 * numbers a file by its place in the folder, so there nothing tells versions apart. */
static void zarri_set_version(zarr_value *value, zarri_file file, const BY_HANDLE_FILE_INFORMATION *info) {
    FILE_BASIC_INFO times;
    const bool has_times = GetFileInformationByHandleEx((HANDLE)file, FileBasicInfo, &times, sizeof times) != 0;
    value->weak_version = !has_times || zarri_is_on_fat(file, &times);
    value->room[0] = zarri_hash(zarri_file_number(info), &info->ftLastWriteTime, sizeof info->ftLastWriteTime);
    value->room[1] = has_times ? (uint64_t)times.ChangeTime.QuadPart : 0;
    value->version = value->room;
    value->version_size = sizeof value->room;
}

ZARRI_PRIVATE int zarri_fs_open(const char *path, zarri_file *file, zarr_value *value) {
    BY_HANDLE_FILE_INFORMATION info;
    int code = zarri_open_path(path, GENERIC_READ, OPEN_EXISTING, FILE_FLAG_BACKUP_SEMANTICS, file);
    if (code != 0) return code;
    code = zarri_result(GetFileInformationByHandle((HANDLE)*file, &info));
    if (code == 0 && (info.dwFileAttributes & FILE_ATTRIBUTE_DIRECTORY) != 0) code = ZARRI_FS_NOT_A_FILE;
    if (code != 0) {
        zarri_fs_close(*file);
        return code;
    }
    value->size = zarri_file_size(&info);
    zarri_set_version(value, *file, &info);
    return 0;
}

ZARRI_PRIVATE void zarri_fs_close(zarri_file file) {
    CloseHandle((HANDLE)file);
}

static OVERLAPPED zarri_position(uint64_t offset) {
    OVERLAPPED position;
    memset(&position, 0, sizeof position);
    position.Offset = (DWORD)offset;
    position.OffsetHigh = (DWORD)(offset >> 32);
    return position;
}

ZARRI_PRIVATE int zarri_fs_read(zarri_file file, uint64_t offset, void *into, size_t size) {
    for (size_t done = 0; done < size;) {
        OVERLAPPED position = zarri_position(offset + done);
        DWORD got = 0;
        if (!ReadFile((HANDLE)file, (uint8_t *)into + done, (DWORD)ZARRI_MIN(size - done, ZARRI_MAX_TRANSFER), &got,
                      &position))
            return (int)GetLastError();
        if (got == 0) return ZARRI_FS_SHORT;
        done += got;
    }
    return 0;
}

ZARRI_PRIVATE int zarri_fs_kind(const char *path, bool follow, int *kind) {
    WCHAR wide[ZARRI_WIDE_SIZE];
    const int code = zarri_widen(path, "", wide);
    if (code != 0) return code;
    const DWORD attributes = GetFileAttributesW(wide);
    const bool folder =
        (attributes & FILE_ATTRIBUTE_DIRECTORY) != 0 && (follow || (attributes & FILE_ATTRIBUTE_REPARSE_POINT) == 0);
    *kind = folder ? ZARRI_ENTRY_FOLDER : ZARRI_ENTRY_FILE;
    return zarri_result(attributes != INVALID_FILE_ATTRIBUTES);
}

static int zarri_summarize(DWORD attributes, uint64_t size, DWORD links, zarri_file_info *info) {
    memset(info, 0, sizeof *info);
    info->size = size;
    info->is_linked = links > 1;
    return (attributes & FILE_ATTRIBUTE_DIRECTORY) != 0 ? ZARRI_FS_NOT_A_FILE : 0;
}

/* It opens nothing, since an open file can be in the way of a rename. So it cannot count links. */
ZARRI_PRIVATE int zarri_fs_inspect(const char *path, zarri_file_info *info) {
    WCHAR wide[ZARRI_WIDE_SIZE];
    WIN32_FILE_ATTRIBUTE_DATA found;
    int code = zarri_widen(path, "", wide);
    if (code != 0) return code;
    ZARRI_RETRY(code, ZARRI_OPEN_PATIENCE_MS, GetFileAttributesExW(wide, GetFileExInfoStandard, &found));
    if (code != 0) return code;
    return zarri_summarize(found.dwFileAttributes, (uint64_t)found.nFileSizeHigh << 32 | found.nFileSizeLow, 1, info);
}

ZARRI_PRIVATE int zarri_fs_folder_id(const char *path, uint64_t id[2]) {
    BY_HANDLE_FILE_INFORMATION info;
    zarri_file folder;
    int code = zarri_open_path(path, 0, OPEN_EXISTING, FILE_FLAG_BACKUP_SEMANTICS, &folder);
    if (code != 0) return code;
    code = zarri_result(GetFileInformationByHandle((HANDLE)folder, &info) != 0);
    id[0] = code == 0 ? info.dwVolumeSerialNumber : 0;
    id[1] = code == 0 ? zarri_file_number(&info) : 0;
    zarri_fs_close(folder);
    return code;
}

static int zarri_folder_take(zarri_folder *folder, const WIN32_FIND_DATAW *entry) {
    folder->kind = (entry->dwFileAttributes & FILE_ATTRIBUTE_DIRECTORY) == 0 ? ZARRI_ENTRY_FILE : ZARRI_ENTRY_FOLDER;
    if ((entry->dwFileAttributes & FILE_ATTRIBUTE_REPARSE_POINT) != 0) folder->kind = ZARRI_ENTRY_UNKNOWN;
    return zarri_narrow(entry->cFileName, folder->name, sizeof folder->name);
}

ZARRI_PRIVATE int zarri_folder_open(zarri_folder *folder, const char *path) {
    WCHAR pattern[ZARRI_WIDE_SIZE];
    WIN32_FIND_DATAW entry;
    int code = zarri_widen(path, "/*", pattern);
    if (code != 0) return code;
    /* A folder that is being removed is in the way for a moment. */
    ZARRI_RETRY(code, ZARRI_OPEN_PATIENCE_MS, zarri_keep_handle(&folder->handle, FindFirstFileW(pattern, &entry)));
    if (code != 0) return code;
    folder->has_entry = zarri_folder_take(folder, &entry) == 0;
    return 0;
}

ZARRI_PRIVATE int zarri_folder_next(zarri_folder *folder) {
    WIN32_FIND_DATAW entry;
    const bool had_entry = folder->has_entry;
    folder->has_entry = false;
    if (had_entry) return 0;
    const int code = zarri_result(FindNextFileW(folder->handle, &entry));
    folder->kind = ZARRI_ENTRY_END;
    return code == 0 ? zarri_folder_take(folder, &entry) : code == ERROR_NO_MORE_FILES ? 0 : code;
}

ZARRI_PRIVATE void zarri_folder_close(zarri_folder *folder) {
    FindClose(folder->handle);
}

#ifndef ZARR_NO_WRITE
ZARRI_PRIVATE bool zarri_fs_lacks_folder(int code) {
    return zarri_fs_status(code) == ZARR_ERR_NOT_FOUND;
}

ZARRI_PRIVATE int zarri_fs_create(const char *path, zarri_file *file) {
    return zarri_open_path(path, GENERIC_READ | GENERIC_WRITE | DELETE, OPEN_ALWAYS, FILE_FLAG_OPEN_REPARSE_POINT,
                           file);
}

ZARRI_PRIVATE int zarri_fs_create_new(const char *path, zarri_file *file) {
    return zarri_open_path(path, GENERIC_READ | GENERIC_WRITE | DELETE, CREATE_NEW, FILE_FLAG_OPEN_REPARSE_POINT, file);
}

ZARRI_PRIVATE int zarri_fs_write(zarri_file file, uint64_t offset, const void *data, size_t size) {
    for (size_t done = 0; done < size;) {
        OVERLAPPED position = zarri_position(offset + done);
        DWORD put = 0;
        if (!WriteFile((HANDLE)file, (const uint8_t *)data + done, (DWORD)ZARRI_MIN(size - done, ZARRI_MAX_TRANSFER),
                       &put, &position))
            return (int)GetLastError();
        if (put == 0) return ERROR_DISK_FULL;
        done += put;
    }
    return 0;
}

ZARRI_PRIVATE int zarri_fs_resize(zarri_file file, uint32_t size) {
    return zarri_result(SetFilePointer((HANDLE)file, (LONG)size, NULL, FILE_BEGIN) == size &&
                        SetEndOfFile((HANDLE)file));
}

static bool zarri_is_symbolic_link(zarri_file file, const BY_HANDLE_FILE_INFORMATION *info) {
    FILE_ATTRIBUTE_TAG_INFO tag;
    return (info->dwFileAttributes & FILE_ATTRIBUTE_REPARSE_POINT) != 0 &&
           GetFileInformationByHandleEx((HANDLE)file, FileAttributeTagInfo, &tag, sizeof tag) &&
           IsReparseTagNameSurrogate(tag.ReparseTag) != 0;
}

ZARRI_PRIVATE int zarri_fs_inspect_open(zarri_file file, zarri_file_info *info) {
    BY_HANDLE_FILE_INFORMATION found;
    if (!GetFileInformationByHandle((HANDLE)file, &found)) return (int)GetLastError();
    if (zarri_is_symbolic_link(file, &found)) return ZARRI_FS_NOT_A_FILE;
    return zarri_summarize(found.dwFileAttributes, zarri_file_size(&found), found.nNumberOfLinks, info);
}

ZARRI_PRIVATE void zarri_fs_set_access(zarri_file file, zarri_access *access, zarri_access wanted) {
    (void)file;
    *access = wanted;
}

/* These locks bar reads, so they lie beyond any data. */
ZARRI_PRIVATE int zarri_fs_lock(zarri_file file, int slot, int mode, bool waits) {
    OVERLAPPED position = zarri_position(UINT64_MAX - 2 + (unsigned)slot);
    const DWORD flags =
        (mode == ZARRI_EXCLUSIVE ? LOCKFILE_EXCLUSIVE_LOCK : 0U) | (waits ? 0U : LOCKFILE_FAIL_IMMEDIATELY);
    const int code = zarri_result(mode == ZARRI_UNLOCKED ? UnlockFileEx((HANDLE)file, 0, 1, 0, &position)
                                                         : LockFileEx((HANDLE)file, flags, 0, 1, 0, &position));
    return code == ERROR_LOCK_VIOLATION ? ZARRI_FS_BUSY : code;
}

ZARRI_PRIVATE int zarri_fs_is_at(zarri_file file, const char *path, bool *is_at, zarri_file_info *info) {
    BY_HANDLE_FILE_INFORMATION opened, named;
    zarri_file other;
    *is_at = false;
    int code = zarri_open_path(path, 0, OPEN_EXISTING, FILE_FLAG_OPEN_REPARSE_POINT, &other);
    if (code != 0) return zarri_fs_status(code) == ZARR_ERR_NOT_FOUND ? 0 : code;
    if (GetFileInformationByHandle((HANDLE)file, &opened) && GetFileInformationByHandle((HANDLE)other, &named)) {
        code = zarri_fs_inspect_open(file, info);
        *is_at = code == 0 && zarri_file_number(&opened) == zarri_file_number(&named);
    } else {
        code = (int)GetLastError();
    }
    zarri_fs_close(other);
    return code;
}

/* Left to itself, Windows may not set a file's times until its handle closes. */
ZARRI_PRIVATE void zarri_fs_stamp(zarri_file file) {
    FILE_BASIC_INFO times;
    FILETIME now;
    GetSystemTimeAsFileTime(&now);
    memset(&times, 0, sizeof times);
    times.LastWriteTime.LowPart = now.dwLowDateTime;
    times.LastWriteTime.HighPart = (LONG)now.dwHighDateTime;
    times.ChangeTime = times.LastWriteTime;
    SetFileInformationByHandle((HANDLE)file, FileBasicInfo, &times, sizeof times);
}

ZARRI_PRIVATE void zarri_fs_start_sync(zarri_file file) {
    (void)file;
}

ZARRI_PRIVATE int zarri_fs_sync(zarri_file file) {
    return zarri_result(FlushFileBuffers((HANDLE)file));
}

/* Not every file system lets a folder be flushed. */
ZARRI_PRIVATE int zarri_fs_sync_folder(const char *path) {
    WCHAR wide[ZARRI_WIDE_SIZE];
    int code = zarri_widen(path, "", wide);
    if (code != 0) return code;
    HANDLE folder =
        CreateFileW(wide, GENERIC_WRITE, ZARRI_SHARE_ALL, NULL, OPEN_EXISTING, FILE_FLAG_BACKUP_SEMANTICS, NULL);
    code = zarri_result(folder != INVALID_HANDLE_VALUE && FlushFileBuffers(folder));
    if (folder != INVALID_HANDLE_VALUE) CloseHandle(folder);
    const bool refused = code == ERROR_ACCESS_DENIED || code == ERROR_SHARING_VIOLATION ||
                         code == ERROR_INVALID_FUNCTION || code == ERROR_NOT_SUPPORTED;
    return refused ? 0 : code;
}

/* As POSIX does or, where the system lacks that, in the older way. */
static BOOL zarri_rename_once(HANDLE file, zarri_rename_info *info) {
    info->flags = ZARRI_RENAME_LIKE_POSIX;
    if (SetFileInformationByHandle(file, (FILE_INFO_BY_HANDLE_CLASS)ZARRI_RENAME_INFO_EX, info, sizeof *info))
        return TRUE;
    const DWORD code = GetLastError();
    if (code != ERROR_INVALID_PARAMETER && code != ERROR_INVALID_FUNCTION && code != ERROR_NOT_SUPPORTED) return FALSE;
    info->flags = TRUE;
    return SetFileInformationByHandle(file, FileRenameInfo, info, sizeof *info);
}

static int zarri_rename(zarri_file file, const char *to, const char *suffix) {
    zarri_rename_info info;
    int code = zarri_widen(to, suffix, info.name);
    if (code != 0) return code;
    info.root = NULL;
    info.name_size = (DWORD)((size_t)lstrlenW(info.name) * sizeof(WCHAR));
    ZARRI_RETRY(code, ZARRI_REPLACE_PATIENCE_MS, zarri_rename_once((HANDLE)file, &info));
    return code;
}

/* An open file would be in the way of the rename. */
ZARRI_PRIVATE bool zarri_fs_pin(const char *path, zarri_file *pin) {
    (void)path;
    *pin = 0;
    return false;
}

ZARRI_PRIVATE int zarri_fs_replace(zarri_file file, const char *from, const char *to) {
    (void)from;
    return zarri_rename(file, to, "");
}

/* A deleted file keeps its name, unusable, until its last handle closes. So it first gets a name that nobody wants. */
ZARRI_PRIVATE int zarri_fs_remove(const char *path) {
    BY_HANDLE_FILE_INFORMATION info;
    FILE_DISPOSITION_INFO disposition = {TRUE};
    char suffix[48];
    zarri_text text = zarri_text_over(suffix, sizeof suffix);
    zarri_file file;
    int code = zarri_open_path(path, DELETE | FILE_READ_ATTRIBUTES, OPEN_EXISTING,
                               FILE_FLAG_BACKUP_SEMANTICS | FILE_FLAG_OPEN_REPARSE_POINT, &file);
    if (code != 0) return code;
    code = zarri_result(GetFileInformationByHandle((HANDLE)file, &info));
    if (code == 0) {
        zarri_text_print(&text, ".%llu.__lock", ZARRI_ULL(zarri_file_number(&info)));
        code = zarri_rename(file, path, suffix);
    }
    if (code == 0) SetFileInformationByHandle((HANDLE)file, FileDispositionInfo, &disposition, sizeof disposition);
    zarri_fs_close(file);
    return code;
}

ZARRI_PRIVATE int zarri_fs_make_folder(const char *path) {
    WCHAR wide[ZARRI_WIDE_SIZE];
    int code = zarri_widen(path, "", wide);
    if (code != 0) return code;
    ZARRI_RETRY(code, ZARRI_OPEN_PATIENCE_MS, CreateDirectoryW(wide, NULL));
    return code == ERROR_ALREADY_EXISTS ? 0 : code;
}

/* RemoveDirectory would take a junction away whatever it holds. */
ZARRI_PRIVATE int zarri_fs_remove_folder(const char *path) {
    WCHAR wide[ZARRI_WIDE_SIZE];
    const int code = zarri_widen(path, "", wide);
    if (code != 0) return code;
    return (GetFileAttributesW(wide) & FILE_ATTRIBUTE_REPARSE_POINT) != 0 ? ERROR_DIR_NOT_EMPTY
                                                                          : zarri_result(RemoveDirectoryW(wide));
}
#endif

#endif
