/* A ring in an ordinary file, on POSIX. */
#ifndef ZARRI_RING_FILE_H
#define ZARRI_RING_FILE_H
#include "datasets.h"
#if ZARRI_RING_FILES

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

/* In strict C glibc hides these, and on a 32-bit CPU it would give them 32-bit offsets. */
#ifdef __GLIBC__
#define ZARRI_RING_OPEN_FLAGS (__O_CLOEXEC | __O_LARGEFILE)
#ifdef __cplusplus
extern "C" {
#endif
extern ssize_t zarri_ring_pread(int, void *, size_t, int64_t) __asm__("pread64");
extern ssize_t zarri_ring_pwrite(int, const void *, size_t, int64_t) __asm__("pwrite64");
extern int64_t zarri_ring_lseek(int, int64_t, int) __asm__("lseek64");
extern int zarri_ring_ftruncate(int, int64_t) __asm__("ftruncate64");
extern int zarri_ring_fdatasync(int) __asm__("fdatasync");
#ifdef __cplusplus
}
#endif
#else
#define ZARRI_RING_OPEN_FLAGS O_CLOEXEC
#define zarri_ring_pread(file, into, size, at) pread(file, into, size, (off_t)(at))
#define zarri_ring_pwrite(file, data, size, at) pwrite(file, data, size, (off_t)(at))
#define zarri_ring_lseek lseek
#define zarri_ring_ftruncate(file, size) ftruncate(file, (off_t)(size))
#ifdef F_FULLFSYNC
#define zarri_ring_fdatasync(file) (fcntl(file, F_FULLFSYNC) == 0 ? 0 : fsync(file))
#else
#define zarri_ring_fdatasync fsync
#endif
#endif

enum { ZARRI_RING_FILE_SECTOR = 4096, ZARRI_RING_LOCK_PAUSE_MS = 5 };

typedef struct zarri_ring_file {
    zarri_ring_image image;
    int descriptor;
    int write_failure; /* An errno, until a sync succeeds. */
    bool no_sync, is_unsynced;
    uint8_t *pending; /* Room for a sector. */
    uint32_t pending_address, pending_size;
} zarri_ring_file;

/* file.c */
ZARRI_RING_PRIVATE zarr_status zarri_ring_system_failure(const char *path, zarr_error *error);
ZARRI_RING_PRIVATE int zarri_ring_open_path(const char *path, int flags);
ZARRI_RING_PRIVATE bool zarri_ring_write_all(int descriptor, const uint8_t *bytes, size_t size, int64_t at);
ZARRI_RING_PRIVATE zarr_status zarri_ring_file_read(void *context, uint32_t address, void *into, size_t size);
ZARRI_RING_PRIVATE zarr_status zarri_ring_file_open(zarri_ring_file *file, const char *path, int flags,
                                                    const zarr_ring_file_options *options, zarr_error *error);

#endif
#endif
