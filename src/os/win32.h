/* Windows' declarations. */
#ifndef ZARRI_WIN32_H
#define ZARRI_WIN32_H
#include "os.h"
#if !defined(ZARR_NO_OS) && defined(_WIN32)

#ifndef WIN32_LEAN_AND_MEAN
#define WIN32_LEAN_AND_MEAN
#endif
#ifndef NOMINMAX
#define NOMINMAX
#endif
#include <process.h>
#include <wchar.h>
#include <windows.h>

#endif
#endif
