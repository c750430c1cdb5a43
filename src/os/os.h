/* All that the library asks of an operating system. */
#ifndef ZARRI_OS_H
#define ZARRI_OS_H
#include "../base/base.h"

#if !defined(ZARR_NO_OS) && defined(__ATOMIC_ACQUIRE) && !defined(__TINYC__)
#define ZARRI_POOL_LOCKS 1
#else
#define ZARRI_POOL_LOCKS 0
#endif
/* False for a zarr_pool in a build that cannot lock it. Calls then use one thread, whatever is asked for. */
ZARRI_PRIVATE bool zarri_serves_threads(const zarr_allocator *allocator);

#if !defined(ZARR_NO_OS) && defined(__linux__) && !defined(__NuttX__) && defined(__GNUC__) && ZARRI_SHORTCUTS
#define ZARRI_PREFAULTS 1
/* Makes ready a buffer of at least 128 KiB that is about to be filled. It changes no byte. */
ZARRI_PRIVATE void zarri_prefault(uint8_t *buffer, size_t size);
#else
#define ZARRI_PREFAULTS 0
#endif

#ifndef ZARR_NO_OS

/* A mutex and a condition. Each platform's fits this storage. */
typedef union zarri_monitor {
    uint8_t bytes[128];
    uint64_t aligned;
} zarri_monitor;

typedef struct zarri_thread {
    void (*run)(void *argument);
    void *argument;
    uint64_t handle[2];
} zarri_thread;

ZARRI_PRIVATE bool zarri_monitor_init(zarri_monitor *monitor);
ZARRI_PRIVATE void zarri_monitor_destroy(zarri_monitor *monitor);
ZARRI_PRIVATE void zarri_monitor_enter(zarri_monitor *monitor);
ZARRI_PRIVATE void zarri_monitor_leave(zarri_monitor *monitor);
/* Waits to be woken, at most until zarri_now_us reaches `deadline`. 0: no limit. */
ZARRI_PRIVATE void zarri_monitor_wait(zarri_monitor *monitor, uint64_t deadline);
ZARRI_PRIVATE void zarri_monitor_wake_all(zarri_monitor *monitor);
ZARRI_PRIVATE bool zarri_thread_start(zarri_thread *thread);
ZARRI_PRIVATE void zarri_thread_join(zarri_thread *thread);
ZARRI_PRIVATE uint32_t zarri_core_count(void);
ZARRI_PRIVATE uint64_t zarri_now_us(void);
ZARRI_PRIVATE void zarri_sleep_us(uint32_t microseconds);

/* The default zarr_parallel_for and allocator. The context is NULL, or a store's options that have should_stop. */
ZARRI_PRIVATE void zarri_run_on_threads(void *context, uint32_t workers, uint64_t count, zarr_task task,
                                        void *argument);
ZARRI_PRIVATE zarr_allocator zarri_heap(void);

/* Files. Paths are absolute and UTF-8, with '/' between names. Functions return 0 or the system's error code. */
#ifdef __NuttX__
/* Its stacks are small. Its files have no identity, so a lock file cannot be told from the next one of that name. */
enum { ZARRI_PATH_SIZE = 256, ZARRI_NAME_SIZE = 256, ZARRI_HAS_FILE_LOCKS = 0, ZARRI_SYNC_THREADS = 1 };
#else
enum { ZARRI_PATH_SIZE = 4096, ZARRI_NAME_SIZE = 1024, ZARRI_HAS_FILE_LOCKS = 1, ZARRI_SYNC_THREADS = 8 };
#endif
enum { ZARRI_FS_BUSY = -1, ZARRI_FS_SHORT = -2, ZARRI_FS_NOT_A_FILE = -3, ZARRI_FS_BROKEN_LINK = -4 };
/* Two locks on one file. The second is the one that tensorstore takes. */
enum { ZARRI_SLOT_GATE, ZARRI_SLOT_HOLD, ZARRI_SLOT_BOTH };
#ifdef _WIN32
#define ZARRI_HAS_SLOT_BOTH 0 /* There a range is unlocked only as it was locked. */
#else
#define ZARRI_HAS_SLOT_BOTH 1
#endif
enum { ZARRI_UNLOCKED, ZARRI_SHARED, ZARRI_EXCLUSIVE };
enum { ZARRI_ENTRY_END, ZARRI_ENTRY_FILE, ZARRI_ENTRY_FOLDER, ZARRI_ENTRY_UNKNOWN };

typedef intptr_t zarri_file;

/* Who may use a file. All zero on Windows, where a new file inherits that from its folder. */
typedef struct zarri_access {
    uint32_t mode;
    uint32_t owner;
    uint32_t group;
} zarri_access;

typedef struct zarri_file_info {
    uint64_t size;
    zarri_access access;
    bool is_linked; /* Its bytes have another name too. */
} zarri_file_info;

typedef struct zarri_folder {
    void *handle;
    bool has_entry;
    int kind; /* ZARRI_ENTRY_UNKNOWN stands for a link too. */
    char name[ZARRI_NAME_SIZE];
} zarri_folder;

ZARRI_PRIVATE zarr_status zarri_fs_status(int code);
ZARRI_PRIVATE void zarri_fs_describe(zarri_text *text, int code);
/* Whether the system would take the key for something other than a name below the root. */
ZARRI_PRIVATE bool zarri_fs_misreads(const char *key);
/* `out` has ZARRI_PATH_SIZE bytes. */
ZARRI_PRIVATE int zarri_fs_absolute(const char *path, char *out);
/* Opens for reading. Sets the value's size and version. */
ZARRI_PRIVATE int zarri_fs_open(const char *path, zarri_file *file, zarr_value *value);
ZARRI_PRIVATE void zarri_fs_close(zarri_file file);
ZARRI_PRIVATE int zarri_fs_read(zarri_file file, uint64_t offset, void *into, size_t size);
/* ZARRI_ENTRY_FILE or ZARRI_ENTRY_FOLDER. A link that is not followed is a file. */
ZARRI_PRIVATE int zarri_fs_kind(const char *path, bool follow, int *kind);
/* What tells a folder from all others: its device and its number. Follows links. */
ZARRI_PRIVATE int zarri_fs_folder_id(const char *path, uint64_t id[2]);
/* Returns ZARRI_FS_NOT_A_FILE for anything but a plain file. */
ZARRI_PRIVATE int zarri_fs_inspect(const char *path, zarri_file_info *info);
ZARRI_PRIVATE int zarri_folder_open(zarri_folder *folder, const char *path);
ZARRI_PRIVATE int zarri_folder_next(zarri_folder *folder);
ZARRI_PRIVATE void zarri_folder_close(zarri_folder *folder);

#ifndef ZARR_NO_WRITE
/* Whether a failure to create something may mean that its folder is not there. */
ZARRI_PRIVATE bool zarri_fs_lacks_folder(int code);
/* Opens for writing, creating the file if need be. Never follows a link at `path`. */
ZARRI_PRIVATE int zarri_fs_create(const char *path, zarri_file *file);
/* The same, but fails if anything is at `path`. */
ZARRI_PRIVATE int zarri_fs_create_new(const char *path, zarri_file *file);
ZARRI_PRIVATE int zarri_fs_write(zarri_file file, uint64_t offset, const void *data, size_t size);
ZARRI_PRIVATE int zarri_fs_resize(zarri_file file, uint32_t size);
/* As zarri_fs_inspect. */
ZARRI_PRIVATE int zarri_fs_inspect_open(zarri_file file, zarri_file_info *info);
/* Changes what differs from `*access`, as far as this user may, and updates that. */
ZARRI_PRIVATE void zarri_fs_set_access(zarri_file file, zarri_access *access, zarri_access wanted);
/* The lock belongs to the open file, not to the process. Without `waits` it may be ZARRI_FS_BUSY. */
ZARRI_PRIVATE int zarri_fs_lock(zarri_file file, int slot, int mode, bool waits);
/* Whether `path` still names the open file. */
ZARRI_PRIVATE int zarri_fs_is_at(zarri_file file, const char *path, bool *is_at, zarri_file_info *info);
/* Gives the file a modification time finer than the system's own. */
ZARRI_PRIVATE void zarri_fs_stamp(zarri_file file);
/* Starts to write the file to the disk, where the system can, and does not wait. */
ZARRI_PRIVATE void zarri_fs_start_sync(zarri_file file);
ZARRI_PRIVATE int zarri_fs_sync(zarri_file file);
ZARRI_PRIVATE int zarri_fs_sync_folder(const char *path);
/* Puts off freeing the file's blocks until `*pin` is closed, which makes a rename onto it quick. False if it cannot. */
ZARRI_PRIVATE bool zarri_fs_pin(const char *path, zarri_file *pin);
/* Renames the open file at `from` onto `to`. Tries again for a while if another open file may be in the way. */
ZARRI_PRIVATE int zarri_fs_replace(zarri_file file, const char *from, const char *to);
ZARRI_PRIVATE int zarri_fs_remove(const char *path);
/* Succeeds if the folder is there already. */
ZARRI_PRIVATE int zarri_fs_make_folder(const char *path);
ZARRI_PRIVATE int zarri_fs_remove_folder(const char *path);
#endif

#endif
#endif
