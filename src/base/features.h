/* One constant for each feature: 1 if this build has it, and 0 if not. Test them with a plain `if`, which compiles
 * away, and switch whole functions and files with #if. The public switches are explained at the top of zarr.h. */
#ifndef ZARRI_FEATURES_H
#define ZARRI_FEATURES_H

#if defined(ZARR_USE_LIBDEFLATE) && (!defined(ZARR_USE_ZLIB) || defined(ZARR_NO_OS))
#error "ZARR_USE_LIBDEFLATE needs ZARR_USE_ZLIB too, and malloc, which ZARR_NO_OS leaves out"
#endif

/* ZARR_TINY is a preset: it turns off every feature that defaults to this. */
#ifdef ZARR_TINY
#define ZARRI_BY_DEFAULT 0
#else
#define ZARRI_BY_DEFAULT 1
#endif

/* Error messages that name the cause. */
#ifdef ZARR_WITH_MESSAGES
#define ZARRI_MESSAGES 1
#else
#define ZARRI_MESSAGES ZARRI_BY_DEFAULT
#endif

/* datetime64 and timedelta64. */
#ifdef ZARR_WITH_TIMES
#define ZARRI_TIMES 1
#else
#define ZARRI_TIMES ZARRI_BY_DEFAULT
#endif

/* Records, and the strings and raw bytes of a fixed size that their fields may be. */
#ifdef ZARR_WITH_RECORDS
#define ZARRI_RECORDS 1
#else
#define ZARRI_RECORDS ZARRI_BY_DEFAULT
#endif

/* Strings and bytes of variable length. */
#ifdef ZARR_WITH_STRINGS
#define ZARRI_STRINGS 1
#else
#define ZARRI_STRINGS ZARRI_BY_DEFAULT
#endif

/* Filters, such as delta. */
#ifdef ZARR_WITH_FILTERS
#define ZARRI_FILTERS 1
#else
#define ZARRI_FILTERS ZARRI_BY_DEFAULT
#endif

/* as_dtype and zarr_convert. */
#ifdef ZARR_WITH_CONVERSION
#define ZARRI_CONVERSION 1
#else
#define ZARRI_CONVERSION ZARRI_BY_DEFAULT
#endif

/* Reading consolidated metadata, and refreshing it after every change. */
#ifdef ZARR_WITH_CONSOLIDATION
#define ZARRI_CONSOLIDATION 1
#else
#define ZARRI_CONSOLIDATION ZARRI_BY_DEFAULT
#endif

#ifdef ZARR_NO_SHARDS
#define ZARRI_SHARDS 0
#else
#define ZARRI_SHARDS 1
#endif

/* These have no switch of their own. */
#define ZARRI_THREADS ZARRI_BY_DEFAULT       /* Several workers in one call. */
#define ZARRI_CACHE ZARRI_BY_DEFAULT         /* cache_bytes. */
#define ZARRI_REMOTE ZARRI_BY_DEFAULT        /* Stores with conditions, leases or slow requests. */
#define ZARRI_GRIDS ZARRI_BY_DEFAULT         /* Rectilinear grids. */
#define ZARRI_SMALL_TYPES ZARRI_BY_DEFAULT   /* bfloat16, and floats and integers of 8 bits or fewer. */
#define ZARRI_MORE_CODECS ZARRI_BY_DEFAULT   /* Extra codecs, Snappy, plain LZ4, more checksums, coded shards. */
#define ZARRI_MORE_OPTIONS ZARRI_BY_DEFAULT  /* Progress, ZARR_OVERWRITE, store_fill, the limits on depth and so on. */
#define ZARRI_MORE_CHECKS ZARRI_BY_DEFAULT   /* Refusals of what is only unwise, and other writers' rarer spellings. */
#define ZARRI_READABLE_JSON ZARRI_BY_DEFAULT /* White space, floats as decimals, and v2 in ASCII for old readers. */
#define ZARRI_BATCHES ZARRI_BY_DEFAULT       /* zarr_read_many, and the calls with index lists or points. */
#define ZARRI_WALKS ZARRI_BY_DEFAULT         /* zarr_walk and zarr_list_chunks. */

/* What several features need. */
#define ZARRI_CHAINS (ZARRI_MORE_CODECS || ZARRI_FILTERS || ZARRI_STRINGS) /* More than a compressor and checksums. */
#define ZARRI_TYPE_SETTINGS (ZARRI_TIMES || ZARRI_RECORDS)                 /* Types that are more than a number. */

/* Builds for size leave out code that only buys speed. They make the same requests of a store. */
#ifdef __OPTIMIZE_SIZE__
#define ZARRI_FOR_SPEED 0
#else
#define ZARRI_FOR_SPEED 1
#endif

/* Faster ways for special cases, which ZARR_TINY does without at any level of optimisation. */
#define ZARRI_SHORTCUTS (ZARRI_FOR_SPEED && ZARRI_BY_DEFAULT)

/* A vectorised loop for each type of number, on x86-64 and little-endian AArch64: see types/strips.h. */
#if ZARRI_FOR_SPEED && ZARRI_BY_DEFAULT && !defined(ZARR_NO_SIMD) && (defined(__GNUC__) || defined(__clang__)) &&      \
    !defined(__TINYC__) &&                                                                                             \
    ((defined(__x86_64__) && defined(__SSE2__)) || (defined(__AARCH64EL__) && defined(__ARM_NEON)))
#define ZARRI_TYPED_LOOPS 1
#else
#define ZARRI_TYPED_LOOPS 0
#endif

#endif
