/* Two codecs named packbits. v3's packs some bits of any number, the lowest first; numcodecs' packs bools, the highest
 * first. A byte may count the bits of padding. */
#include "filters.h"

static size_t zarri_packed_part_size(const zarri_filter *filter) {
    return zarri_dtype_of(zarri_part_of(filter->plain).dtype)->size;
}

static unsigned zarri_place_in_byte(const zarri_filter *filter, uint64_t position) {
    return (unsigned)(filter->highest_bit_first ? 7 - position % 8 : position % 8);
}

/* From the bits that are kept, a signed integer's with their sign. numcodecs' are bools, whatever the type. */
static uint64_t zarri_unpacked(const zarri_filter *filter, uint64_t bits) {
    const bool is_signed = !filter->highest_bit_first && zarri_is_signed(zarri_dtype_of(filter->plain.dtype));
    const uint64_t sign = is_signed ? zarri_low_bits(filter->bits) / 2 + 1 : 0;
    return (((bits & zarri_low_bits(filter->bits)) ^ sign) - sign) << filter->first_bit;
}

#if ZARRI_TYPED_LOOPS
/* Whether each value is a byte of which only the lowest bit is kept, as a bool's is. */
static bool zarri_packs_bools(const zarri_filter *filter) {
    return filter->plain_size == 1 && filter->bits == 1 && filter->first_bit == 0 && zarri_unpacked(filter, 1) == 1;
}

/* These take 8 bools at a time, and return how many they took. A multiplication moves each bit to its place. */
static size_t zarri_unpack_bools(const zarri_filter *filter, uint8_t *out, const uint8_t *packed, size_t count) {
    const uint64_t ones = UINT64_C(0x0101010101010101);
    const uint64_t places = filter->highest_bit_first ? UINT64_C(0x0102040810204080) : UINT64_C(0x8040201008040201);
    if (!zarri_packs_bools(filter)) return 0;
    for (size_t i = 0; i < count / 8; i++) {
        const uint64_t bools = ((packed[i] * ones & places) + 0x7f * ones) >> 7 & ones;
        memcpy(out + 8 * i, &bools, sizeof bools);
    }
    return count / 8 * 8;
}

ZARRI_INLINE size_t zarri_pack_bools(const zarri_filter *filter, uint8_t *packed, const uint8_t *in, size_t count) {
    const uint64_t places = filter->highest_bit_first ? UINT64_C(0x8040201008040201) : UINT64_C(0x0102040810204080);
    if (!zarri_packs_bools(filter)) return 0;
    for (size_t i = 0; i < count / 8; i++) {
        uint64_t bools;
        memcpy(&bools, in + 8 * i, sizeof bools);
        packed[i] = (uint8_t)((bools & UINT64_C(0x0101010101010101)) * places >> 56);
    }
    return count / 8 * 8;
}
#else
#define zarri_packs_bools(filter) false
#define zarri_unpack_bools(filter, out, packed, count) ((size_t)0)
#define zarri_pack_bools(filter, packed, in, count) ((size_t)0)
#endif

ZARRI_PRIVATE zarr_status zarri_packbits_decode(zarri_work *work, const zarri_codec *codec, zarri_transfer *transfer) {
    const zarri_filter *filter = codec->filter;
    const zarri_bytes in = transfer->in;
    const size_t part_size = zarri_packed_part_size(filter), counted = filter->padding != ZARRI_NO_PADDING_BYTE;
    const uint8_t *packed = in.data + (filter->padding == ZARRI_PADDING_BYTE_FIRST && in.size > 0);
    uint64_t parts = (uint64_t)(work->chunk_size / filter->first_plain_size) * (filter->plain_size / part_size);
    const unsigned padding = counted == 0 || in.size == 0 ? 0 : in.data[packed == in.data ? in.size - 1 : 0];
    if (filter->highest_bit_first && in.size > 1) parts = 8 * (uint64_t)(in.size - 1) - padding % 8;
    const uint64_t bits = parts * filter->bits;
    if (in.size != (bits + 7) / 8 + counted || (counted != 0 && padding != (0 - bits) % 8))
        return ZARRI_FAIL(&work->call, ZARR_ERR_CORRUPT, "damaged packbits data: bad length");
    transfer->size = (size_t)ZARRI_MIN(parts * part_size, SIZE_MAX);
    if (parts * part_size > transfer->capacity) return ZARR_ERR_BUFFER;
    uint64_t position = zarri_unpack_bools(filter, transfer->out, packed, transfer->size);
    for (size_t at = (size_t)position; at < transfer->size; at += part_size) {
        uint64_t value = 0;
        for (unsigned bit = 0; bit < filter->bits; bit++, position++)
            value |= (uint64_t)(packed[position / 8] >> zarri_place_in_byte(filter, position) & 1) << bit;
        zarri_put_bits(zarri_part_of(filter->plain), transfer->out + at, zarri_unpacked(filter, value));
    }
    return ZARR_OK;
}

#ifndef ZARR_NO_WRITE
ZARRI_PRIVATE bool zarri_packbits_holds(const zarri_filter *filter, const uint8_t *value) {
    for (size_t at = 0; at < filter->plain_size; at += zarri_packed_part_size(filter)) {
        const uint64_t bits = zarri_get_bits(zarri_part_of(filter->plain), value + at);
        if ((zarri_unpacked(filter, bits >> filter->first_bit) ^ bits) >> filter->first_bit != 0) return false;
    }
    return true;
}

ZARRI_PRIVATE bool zarri_packbits_holds_all(const zarri_filter *filter, const uint8_t *values, size_t count) {
    if (zarri_packs_bools(filter)) return zarri_holds_only_bools(values, count);
    for (size_t i = 0; i < count; i++)
        if (!zarri_packbits_holds(filter, values + i * filter->plain_size)) return false;
    return true;
}

ZARRI_PRIVATE zarr_status zarri_packbits_encode(zarri_work *work, const zarri_codec *codec, zarri_transfer *transfer) {
    const zarri_filter *filter = codec->filter;
    const size_t part_size = zarri_packed_part_size(filter), parts = transfer->in.size / part_size;
    uint8_t *packed = transfer->out + (filter->padding == ZARRI_PADDING_BYTE_FIRST);
    for (size_t at = 0; filter->is_unforeseen && at < transfer->in.size; at += filter->plain_size)
        if (!zarri_packbits_holds(filter, transfer->in.data + at))
            return ZARRI_FAIL(&work->call, ZARR_ERR_OVERFLOW, "value %zu of the chunk does not fit the %s filter",
                              at / filter->plain_size, codec->kind->name);
    transfer->size = (size_t)(((uint64_t)parts * filter->bits + 7) / 8) + (filter->padding != ZARRI_NO_PADDING_BYTE);
    if (transfer->size > transfer->capacity) return ZARR_ERR_BUFFER;
    memset(transfer->out, 0, transfer->size);
    uint64_t position = zarri_pack_bools(filter, packed, transfer->in.data, parts);
    for (size_t i = (size_t)position; i < parts; i++) {
        const uint64_t value =
            zarri_get_bits(zarri_part_of(filter->plain), transfer->in.data + i * part_size) >> filter->first_bit;
        for (unsigned bit = 0; bit < filter->bits; bit++, position++)
            packed[position / 8] |= (uint8_t)((value >> bit & 1) << zarri_place_in_byte(filter, position));
    }
    if (filter->padding != ZARRI_NO_PADDING_BYTE)
        transfer->out[packed == transfer->out ? transfer->size - 1 : 0] = (uint8_t)((0 - position) % 8);
    return ZARR_OK;
}
#endif
