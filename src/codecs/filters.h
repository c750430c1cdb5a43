/* Codecs that work on values, and the small ones on bytes that numcodecs calls filters too. */
#ifndef ZARRI_FILTERS_H
#define ZARRI_FILTERS_H
#include "../types/strips.h"
#include "codecs.h"

/* In the order of ZARRI_FILTER_NAMES. Those before delta treat each value by itself. */
enum {
    ZARRI_ASTYPE,
    ZARRI_BITROUND,
    ZARRI_QUANTIZE,
    ZARRI_FIXED_SCALE,
    ZARRI_SCALE_OFFSET,
    ZARRI_CAST_VALUE,
    ZARRI_DELTA,
    ZARRI_PACKBITS,
    ZARRI_TRANSLATE /* Ours: see zarri_translate_values. */
};
#define ZARRI_FILTER_NAMES(prefix)                                                                                     \
    prefix "astype\0" prefix "bitround\0" prefix "quantize\0" prefix "fixedscaleoffset\0" prefix                       \
           "scale_offset\0" prefix "cast_value\0" prefix "delta\0" prefix "packbits\0"

/* In the order of packbits' words. */
enum { ZARRI_NO_PADDING_BYTE, ZARRI_PADDING_BYTE_FIRST, ZARRI_PADDING_BYTE_LAST };

/* Numbers in the host's byte order, with their replacements. */
typedef struct zarri_scalar_map {
    uint8_t (*pairs)[2][8];
    size_t count;
} zarri_scalar_map;

/* All that comes before `maps` is hashed as it lies. */
typedef struct zarri_filter {
    uint8_t id;
    zarri_numeric plain;
    zarri_numeric stored;
    zarri_rules rules;
    bool checks_range; /* cast_value without out_of_range. */
    uint8_t first_bit;
    uint8_t bits; /* Those that bitround or packbits keeps. */
    uint8_t padding;
    bool highest_bit_first; /* numcodecs' packbits. */
    bool is_unforeseen;     /* It does not get the caller's values one by one, so they cannot be checked ahead. */
    size_t plain_size;
    size_t stored_size;
    size_t first_plain_size; /* Of the first filter in its chain, which counts a chunk's values. */
    double scale;
    double offset;
    uint64_t whole_scale; /* These two are scale_offset's, for integers: their bits. */
    uint64_t whole_offset;
    zarri_scalar_map maps[2]; /* To encode, and to decode. */
    zarr_field type;          /* For ZARRI_TRANSLATE, whose byte order is stored.big_endian. */
} zarri_filter;

/* Encodes or decodes one value with a filter that treats each by itself. It always stores something, and returns
 * whether that stands for the value. */
ZARRI_PRIVATE bool zarri_filter_value(const zarri_filter *filter, uint8_t *out, const uint8_t *in, bool encoding);
/* Rounds to what a float type holds, as NumPy does after each operation. Integers take part in those as doubles. */
ZARRI_PRIVATE double zarri_round_real(zarri_numeric type, double real);
ZARRI_PRIVATE zarr_status zarri_filter_decode(zarri_work *work, const zarri_codec *codec, zarri_transfer *transfer);
ZARRI_PRIVATE zarr_status zarri_packbits_decode(zarri_work *work, const zarri_codec *codec, zarri_transfer *transfer);
ZARRI_PRIVATE zarr_status zarri_shuffle_parse(zarri_call *call, zarri_codec *codec, const char *settings);
ZARRI_PRIVATE zarr_status zarri_shuffle_decode(zarri_work *work, const zarri_codec *codec, zarri_transfer *transfer);
ZARRI_PRIVATE zarr_status zarri_checksum_parse(zarri_call *call, zarri_codec *codec, const char *settings);
ZARRI_PRIVATE zarr_status zarri_checksum_decode(zarri_work *work, const zarri_codec *codec, zarri_transfer *transfer);

#if ZARRI_TYPED_LOOPS
/* The scalar kernels come with the loops that take one value at a time, so that tests can compare the two. */
#define zarri_uses_strips(store) ((store)->kernels.id != ZARR_KERNELS_SCALAR)
/* These return how many of the first values they have done. zarri_filter_value would find that all of those fit. */
ZARRI_PRIVATE size_t zarri_filter_strips(const zarri_filter *filter, uint8_t *out, const uint8_t *in, size_t count,
                                         bool encoding);
ZARRI_PRIVATE size_t zarri_add_up_strips(const zarri_filter *filter, uint8_t *out, const uint8_t *in, size_t count);
/* It goes on from `first`, which is not 0. */
ZARRI_PRIVATE size_t zarri_difference_strips(const zarri_filter *filter, uint8_t *out, const uint8_t *in, size_t first,
                                             size_t count);
/* Stores the value before `out` so many more times. */
ZARRI_PRIVATE void zarri_repeat_last(uint8_t *out, size_t size, size_t count);
/* Whether every value is known to fit, so that none needs checking ahead. */
ZARRI_PRIVATE bool zarri_filter_takes_all(const zarri_filter *filter);
#else
#define zarri_uses_strips(store) ((void)(store), false)
#define zarri_filter_strips(filter, out, in, count, encoding) ((size_t)0)
#define zarri_add_up_strips(filter, out, in, count) ((size_t)0)
#define zarri_difference_strips(filter, out, in, first, count) (first)
#endif

ZARRI_PRIVATE uint64_t zarri_filter_room(const zarri_codec *codec, uint64_t size);

ZARRI_PRIVATE const zarri_codec_kind *zarri_filter_kind(unsigned id);
/* numcodecs can put a CRC32C first, and it is then no trailer. */
ZARRI_PRIVATE const zarri_codec_kind *zarri_leading_crc32c_kind(void);

#ifndef ZARR_NO_WRITE
ZARRI_PRIVATE zarr_status zarri_filter_encode(zarri_work *work, const zarri_codec *codec, zarri_transfer *transfer);
ZARRI_PRIVATE zarr_status zarri_packbits_encode(zarri_work *work, const zarri_codec *codec, zarri_transfer *transfer);
/* Whether packbits' bits include the value's highest. */
ZARRI_PRIVATE bool zarri_packbits_holds(const zarri_filter *filter, const uint8_t *value);
ZARRI_PRIVATE bool zarri_packbits_holds_all(const zarri_filter *filter, const uint8_t *values, size_t count);
ZARRI_PRIVATE zarr_status zarri_shuffle_encode(zarri_work *work, const zarri_codec *codec, zarri_transfer *transfer);
ZARRI_PRIVATE zarr_status zarri_checksum_encode(zarri_work *work, const zarri_codec *codec, zarri_transfer *transfer);
#endif

#endif
