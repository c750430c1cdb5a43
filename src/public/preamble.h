/* zarr.h: reads and writes Zarr v3 and v2. One C99 header. MIT or Unlicense, at your choice.
 *
 * In one C or C++ file, define ZARR_IMPLEMENTATION before including this header.
 *
 *     zarr_error error;
 *     zarr_store *store;
 *     zarr_array *wind;
 *     zarr_store_open_dir(&store, "station.zarr", NULL, &error);
 *     zarr_array_create(&wind, store, "wind", &(zarr_array_desc){
 *         .dtype = ZARR_FLOAT32, .rank = 2, .shape = {0, 3}, .if_exists = ZARR_OPEN_EXISTING}, &error);
 *     zarr_append(wind, rows, sizeof rows, NULL, NULL, &error);
 *     zarr_read(wind, &(zarr_region){.start = {100, 0}, .count = {10, 3}}, out, sizeof out, NULL, &error);
 *     zarr_array_close(wind);
 *     zarr_store_close(store, &error);
 *
 * BUILD SWITCHES, defined where ZARR_IMPLEMENTATION is. None changes a struct; other files need them only to hide the
 * functions that are left out.
 *     ZARR_USE_ZSTD   the zstd codec and Blosc-zstd; link libzstd 1.4.7 or later
 *     ZARR_USE_LZ4    liblz4 for LZ4HC and the plain lz4 codec, and with -Os for all LZ4; link liblz4
 *     ZARR_USE_ZLIB   the gzip and zlib codecs and Blosc-zlib; link zlib
 *     ZARR_USE_LIBDEFLATE  with ZARR_USE_ZLIB, makes those faster in stores that use malloc; link libdeflate too
 *     ZARR_NO_OS      no files, threads or malloc; needs only mem* and str* functions. ZARR_IMPLEMENTATION implies
 *                     it on any target but Windows, Unix, macOS and NuttX.
 *     ZARR_NO_WRITE   leaves out every function that changes a store
 *     ZARR_NO_V2      leaves out Zarr v2
 *     ZARR_NO_SHARDS  leaves out shards
 *     ZARR_NO_SIMD    scalar kernels only
 *     ZARR_STATIC     makes every function static, so that a program can hold several copies
 *     ZARR_TINY       for the least flash; see below
 *
 * ZARR_TINY has the types from ZARR_BOOL to ZARR_COMPLEX128, regular grids, and one compressor with crc32c after it.
 * What a build lacks is refused with ZARR_ERR_UNSUPPORTED. Each of these switches adds one feature back:
 *     ZARR_WITH_MESSAGES       messages that name the cause; without, one is the key and the status's name
 *     ZARR_WITH_TIMES          ZARR_DATETIME64 and ZARR_TIMEDELTA64
 *     ZARR_WITH_RECORDS        ZARR_RECORD in the CPU's byte order, ZARR_FIXED_BYTES, ZARR_FIXED_UTF32 and ZARR_RAW
 *     ZARR_WITH_STRINGS        ZARR_STRING and ZARR_BYTES
 *     ZARR_WITH_FILTERS        filters, several compressors in a row, and records in the other byte order
 *     ZARR_WITH_CONVERSION     as_dtype and zarr_convert
 *     ZARR_WITH_CONSOLIDATION  use_consolidated, and changes that keep consolidated metadata current
 * The rest has no switch. ZARR_TINY ignores threads, progress, should_stop, the cache, max_json_depth and
 * max_group_depth, and does not merge small requests. It refuses the types from ZARR_BFLOAT16 on, rectilinear grids,
 * Snappy, fail_on_missing, store_fill, ZARR_OVERWRITE, any_name, extra codecs, lz4 outside Blosc, and codecs over a
 * whole shard. It lacks the functions under #ifndef ZARR_TINY, such as zarr_walk.
 *
 * CONVENTIONS
 *     A function that can fail returns a zarr_status and takes a zarr_error last, which may be NULL.
 *     An options pointer may be NULL, and a zero field means the default. Structs grow at their end: start from
 *     ZARR_ZERO_INIT or a designated initialiser. Text is UTF-8. Values are in host byte order.
 *     Unless a comment says otherwise, a function keeps no pointer that it was given. A handle that it opens is yours
 *     until you pass it to its _close function, and is NULL after a failure. Closing NULL does nothing. A function that
 *     returns a status refuses it, and the others must not be given it.
 *
 * FAILURES
 *     A comment names the statuses that are particular to its function. Besides, any call may return ZARR_ERR_ARGUMENT,
 *     ZARR_ERR_MEMORY or ZARR_ERR_LIMIT. One that reaches the store may return ZARR_ERR_IO, ZARR_ERR_PERMISSION,
 *     ZARR_ERR_CONFLICT, ZARR_ERR_METADATA or ZARR_ERR_UNSUPPORTED, and ZARR_ERR_NOT_FOUND if its path names no node.
 *     A change may also return ZARR_ERR_NO_SPACE, ZARR_ERR_TIMEOUT or ZARR_ERR_OUTCOME_UNKNOWN. Handles stay usable.
 *
 * MEMORY
 *     All of it comes from the store's allocator. There is no global state. Close a store's handles before the store.
 *
 * THREADS AND FORK
 *     Any number of threads may use a store, array, dataset or node at once; an appender is for one thread at a time.
 *     No thread, lock or open file outlives the call that started it, so a process may fork with open handles and
 *     use them on both sides, as long as no other thread is inside a call on that store. A stage is the exception: it
 *     owns temporaries, so only one side may use or close it.
 *
 * VERSIONS
 *     A program that builds with one 1.x release builds with the later ones, and they open what it stored. Structs
 *     grow between minor releases, so compile all of a program with one header; the shared library's name holds the
 *     minor version. Names that start with zarri_ or ZARRI_ are private.
 */
#ifndef ZARR_SINGLE_HEADER_PREAMBLE_INCLUDED
#define ZARR_SINGLE_HEADER_PREAMBLE_INCLUDED

#include <limits.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#if INT_MAX < 2147483647
#error "zarr.h needs an int of at least 32 bits"
#endif

#if !defined(_WIN32) && !defined(__unix__) && !defined(__APPLE__) && !defined(__NuttX__)
#define ZARRI_BARE_METAL
#endif

#define ZARR_VERSION_MAJOR 1
#define ZARR_VERSION_MINOR 1
#define ZARR_VERSION_PATCH 0
#define ZARR_VERSION "1.1.0"
/* For #if: version 1.2.3 is 10203. */
#define ZARR_VERSION_NUMBER (ZARR_VERSION_MAJOR * 10000 + ZARR_VERSION_MINOR * 100 + ZARR_VERSION_PATCH)

/* The most axes that an array may have. One with more is ZARR_ERR_LIMIT. */
#define ZARR_MAX_RANK 32

#if defined(__GNUC__) || defined(__clang__)
#define ZARRI_MAYBE_UNUSED __attribute__((unused))
#else
#define ZARRI_MAYBE_UNUSED
#endif

/* Stands before every public function. Define it to add a calling convention or dllexport. */
#ifndef ZARR_API
#if defined(ZARR_STATIC)
#define ZARR_API static ZARRI_MAYBE_UNUSED
#elif defined(__cplusplus)
#define ZARR_API extern "C"
#else
#define ZARR_API extern
#endif
#endif

/* Zeroes a struct without a warning, in C and in C++. */
/* clang-format off */
#ifdef __cplusplus
#define ZARR_ZERO_INIT {}
#else
#define ZARR_ZERO_INIT {0}
#endif
/* clang-format on */

/* The ZARR_VERSION that the library was built from. The text is static. */
ZARR_API const char *zarr_version(void);

#endif
