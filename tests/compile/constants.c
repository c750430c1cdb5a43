/* The numbers that posix.h gives for macOS and FreeBSD, beside the system's own names for them. */
#include "src/os/posix.h"

#if defined(__APPLE__) || defined(__FreeBSD__)
typedef char close_on_exec_is_right[ZARRI_OPEN_FLAGS == O_CLOEXEC ? 1 : -1];
typedef char no_follow_is_right[ZARRI_NO_FOLLOW == O_NOFOLLOW ? 1 : -1];
typedef char online_cores_is_right[ZARRI_ONLINE_CORES == _SC_NPROCESSORS_ONLN ? 1 : -1];
#endif
#ifdef __APPLE__
typedef char full_sync_is_right[ZARRI_SYNC_TO_MEDIA == F_FULLFSYNC ? 1 : -1];
#endif
