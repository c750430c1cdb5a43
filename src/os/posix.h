/* POSIX's declarations. A feature macro would come too late if the user has included a system header already, so where
 * glibc hides a function in strict C, or would give it 32-bit offsets, it is declared here under a name of ours. */
#ifndef ZARRI_POSIX_H
#define ZARRI_POSIX_H
#include "os.h"
#if !defined(ZARR_NO_OS) && !defined(_WIN32)

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/select.h>
#include <sys/stat.h>
#include <sys/time.h>
#include <sys/types.h>
#include <unistd.h>

#ifdef __GLIBC__
#define ZARRI_OPEN_FLAGS (__O_CLOEXEC | __O_LARGEFILE)
#define ZARRI_NO_FOLLOW __O_NOFOLLOW
#define ZARRI_NAME_ONLY __O_PATH

typedef struct zarri_time {
    long seconds;
    long nanoseconds;
} zarri_time;

typedef struct zarri_dirent {
    uint64_t inode;
    int64_t offset;
    unsigned short size;
    unsigned char d_type;
    char d_name[256];
} zarri_dirent;

typedef struct zarri_statx_time {
    uint64_t seconds;
    uint32_t nanoseconds;
    uint32_t reserved;
} zarri_statx_time;

/* The kernel's struct statx, which is the same on every CPU. */
typedef struct zarri_statx {
    uint32_t before_links[4];
    uint32_t links;
    uint32_t owner;
    uint32_t group;
    uint16_t mode;
    uint64_t inode;
    uint64_t size;
    uint64_t before_changed[6];
    zarri_statx_time changed;
    zarri_statx_time modified;
    uint64_t before_device;
    uint64_t device;
    uint64_t after_device[14];
} zarri_statx;

#ifdef __cplusplus
extern "C" {
#endif
extern ssize_t zarri_pread(int, void *, size_t, int64_t) __asm__("pread64");
extern ssize_t zarri_pwrite(int, const void *, size_t, int64_t) __asm__("pwrite64");
extern int zarri_ftruncate(int, int64_t) __asm__("ftruncate64");
extern int zarri_futimens(int, const zarri_time *) __asm__("futimens");
extern int zarri_fchmod(int, unsigned) __asm__("fchmod");
extern int zarri_fchown(int, unsigned, unsigned) __asm__("fchown");
extern int zarri_sync_file_range(int, int64_t, int64_t, unsigned) __asm__("sync_file_range");
extern ssize_t zarri_readlink(const char *, char *, size_t) __asm__("readlink");
extern zarri_dirent *zarri_readdir(DIR *) __asm__("readdir64");
#if UINTPTR_MAX == UINT32_MAX
#define ZARRI_STATX /* Plain stat would fail on a large file or inode number. */
extern int zarri_call_statx(int, const char *, int, unsigned, zarri_statx *) __asm__("statx");
#endif
#ifdef __cplusplus
}
#endif

#elif defined(__APPLE__) || defined(__FreeBSD__)
/* _POSIX_C_SOURCE and _XOPEN_SOURCE hide some of these. Their values are part of each system's binary interface. */
#ifdef __APPLE__
#define ZARRI_OPEN_FLAGS 0x1000000 /* O_CLOEXEC */
#define ZARRI_SYMBOL(name) __asm__("_" name)
#else
#define ZARRI_OPEN_FLAGS 0x100000
#define ZARRI_SYMBOL(name) __asm__(name)
#endif
#define ZARRI_NO_FOLLOW 0x100
#define ZARRI_ONLINE_CORES 58
#define ZARRI_SYNC_TO_MEDIA 51
typedef struct timespec zarri_time;
typedef struct dirent zarri_dirent;

#ifdef __cplusplus
extern "C" {
#endif
extern ssize_t zarri_pread(int, void *, size_t, off_t) ZARRI_SYMBOL("pread");
extern ssize_t zarri_pwrite(int, const void *, size_t, off_t) ZARRI_SYMBOL("pwrite");
extern int zarri_futimens(int, const zarri_time *) ZARRI_SYMBOL("futimens");
extern int zarri_hidden_flock(int, int) ZARRI_SYMBOL("flock");
extern int zarri_hidden_gettimeofday(struct timeval *, void *) ZARRI_SYMBOL("gettimeofday");
#ifdef __cplusplus
}
#endif
#define zarri_flock zarri_hidden_flock
#define zarri_gettimeofday zarri_hidden_gettimeofday

#else
#define ZARRI_OPEN_FLAGS O_CLOEXEC
#define ZARRI_NO_FOLLOW O_NOFOLLOW
typedef struct timespec zarri_time;
typedef struct dirent zarri_dirent;
#define zarri_pread pread
#define zarri_pwrite pwrite
#define zarri_futimens futimens
#endif

#ifndef __GLIBC__
#define zarri_ftruncate ftruncate
#define zarri_fchmod(file, mode) fchmod(file, (mode_t)(mode))
#define zarri_fchown(file, owner, group) fchown(file, (uid_t)(owner), (gid_t)(group))
#define zarri_readdir readdir
#ifdef __NuttX__ /* Links exist only outside its mounted file systems, and readlink may not be built. */
#define zarri_readlink(path, target, size) ((void)(target), -1)
#else
#define zarri_readlink readlink
#endif
#endif

#ifndef ZARRI_ONLINE_CORES
#define ZARRI_ONLINE_CORES _SC_NPROCESSORS_ONLN
#define zarri_flock flock
#define zarri_gettimeofday gettimeofday
#endif

/* Of a struct stat's time: `which` is st_m or st_c. Where that is a struct, st_mtime is a macro. */
#if (defined(__APPLE__) || defined(__GLIBC__)) && !defined(st_mtime)
#define ZARRI_NANOSECONDS(status, which) (status).which##timensec
#elif defined(__APPLE__)
#define ZARRI_NANOSECONDS(status, which) (status).which##timespec.tv_nsec
#else
#define ZARRI_NANOSECONDS(status, which) (status).which##tim.tv_nsec
#endif

/* The commands for locks that belong to an open file. */
#if defined(__linux__)
enum { ZARRI_TRY_FILE_LOCK = 37, ZARRI_AWAIT_FILE_LOCK = 38 };
#elif defined(__APPLE__)
enum { ZARRI_TRY_FILE_LOCK = 90, ZARRI_AWAIT_FILE_LOCK = 91 };
#else
#define ZARRI_FLOCK_ONLY
#ifdef LOCK_SH
enum {
    ZARRI_FLOCK_SHARED = LOCK_SH,
    ZARRI_FLOCK_EXCLUSIVE = LOCK_EX,
    ZARRI_FLOCK_NOW = LOCK_NB,
    ZARRI_FLOCK_END = LOCK_UN
};
#else
enum { ZARRI_FLOCK_SHARED = 1, ZARRI_FLOCK_EXCLUSIVE = 2, ZARRI_FLOCK_NOW = 4, ZARRI_FLOCK_END = 8 };
#endif
#endif

enum { ZARRI_DIRENT_FOLDER = 4, ZARRI_DIRENT_FILE = 8 };

#endif
#endif
