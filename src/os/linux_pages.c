/* Has Linux map the pages of a fresh buffer in one call. Otherwise each page costs a fault when it is first written. */
#include "os.h"
#if ZARRI_PREFAULTS
#include <sys/resource.h>

#ifdef __cplusplus
extern "C" {
#endif
extern int zarri_madvise(void *, size_t, int) __asm__("madvise"); /* Strict C hides it. */
#ifdef __cplusplus
}
#endif

/* Kernels before 5.14 refuse this advice. The ranges suit every size of page. */
enum { ZARRI_POPULATE_WRITE = 23, ZARRI_LARGEST_PAGE = 65536 };

/* Another thread's faults count too, which can only cause a needless call. */
static long zarri_count_faults(void) {
    struct rusage usage;
    return getrusage(RUSAGE_SELF, &usage) == 0 ? usage.ru_minflt : 0;
}

/* On a buffer that is mapped already the call would slow a read by a tenth, so a small part in the middle goes first.
 * mincore would tell the same, but common sandboxes end a process that calls it. */
ZARRI_PRIVATE void zarri_prefault(uint8_t *buffer, size_t size) {
    const size_t skipped = (size_t)(0 - (uintptr_t)buffer) % ZARRI_LARGEST_PAGE;
    const size_t pages = (size - skipped) / ZARRI_LARGEST_PAGE;
    uint8_t *const first = buffer + skipped;
    const long before = zarri_count_faults();
    if (zarri_madvise(first + pages / 2 * ZARRI_LARGEST_PAGE, ZARRI_LARGEST_PAGE, ZARRI_POPULATE_WRITE) != 0) return;
    if (zarri_count_faults() != before) zarri_madvise(first, pages * ZARRI_LARGEST_PAGE, ZARRI_POPULATE_WRITE);
}

#endif
