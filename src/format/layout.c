/* Hashes all that decoding depends on, to tell whether an array is still the one that was opened. It hashes meaning
 * and not spelling, because other libraries respell the metadata whenever they change it. */
#include "format.h"

#if ZARRI_CHAINS
static uint64_t zarri_hash_codec_settings(uint64_t hash, const zarri_codec *codec) {
    const zarri_filter *filter = codec->filter;
    const uint32_t facts[] = {codec->checksum_first, codec->element_size};
    hash = zarri_hash(hash, facts, sizeof facts);
    if (filter != NULL) hash = zarri_hash(hash, filter, offsetof(zarri_filter, maps));
    for (size_t i = 0; filter != NULL && i < 2; i++)
        hash = zarri_hash(hash, filter->maps[i].pairs, filter->maps[i].count * sizeof *filter->maps[i].pairs);
    return hash;
}
#else
#define zarri_hash_codec_settings(hash, codec) (hash)
#endif

ZARRI_PRIVATE uint64_t zarri_hash_layout(const zarri_meta *meta) {
    const uint8_t facts[] = {(uint8_t)meta->dtype, meta->has_fill, meta->prefixed_keys, (uint8_t)meta->separator};
    const zarri_edges *grid = ZARRI_GRID(&meta->top);
    uint64_t hash = zarri_hash(zarri_hash(0, facts, sizeof facts), meta->fill.data, meta->fill.size);
    for (const zarri_level *level = &meta->top; level != NULL; level = ZARRI_INNER(level)) {
        const uint8_t flags[] = {level->big_endian, level->index_first, level->index_checksums};
        hash = zarri_hash(zarri_hash(hash, flags, sizeof flags), level->shape, meta->rank * (sizeof(uint64_t) + 1) + 1);
        for (size_t i = 0; i < level->chain.count; i++) {
            const zarri_codec *codec = &level->chain.codecs[i];
            hash = zarri_hash_codec_settings(zarri_hash(hash, codec->kind->name, strlen(codec->kind->name)), codec);
        }
    }
    for (uint32_t axis = 0; grid != NULL && axis < meta->rank; axis++)
        hash = zarri_hash(hash, grid[axis].runs, grid[axis].count * sizeof(zarri_run));
    return zarri_has_settings(meta->dtype) || zarri_first_filter(meta) != NULL
               ? zarri_hash_type(hash, &meta->type, true)
               : hash;
}
