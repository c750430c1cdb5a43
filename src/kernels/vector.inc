/* The vector kernels, included once for each instruction set. The includer defines:
 *   ZARRI_V(name)        the name with the set's suffix; ZARRI_V(vector) is the register type
 *   ZARRI_NARROWER(name) the same for the set that takes what is too short for this one
 *   ZARRI_TARGET         function attributes
 *   ZARRI_UNZIP_WIDTH    the widest element that is split faster by unzipping than by zipping
 * and the operations load, store, load_two, store_two, zip, unzip and swap_bits. Zips work within 16-byte lanes. */

/* A round of zips rotates each byte's index left by one bit, so log2(width) rounds turn planes into elements, and
 * four rounds turn elements into planes. */
ZARRI_TARGET ZARRI_ALWAYS_INLINE void ZARRI_V(zip_round)(ZARRI_V(vector) * v, size_t width) {
    ZARRI_V(vector) zipped[16];
    ZARRI_UNROLL
    for (size_t i = 0; i < width / 2; i++) ZARRI_V(zip)(v[i], v[i + width / 2], &zipped[2 * i], &zipped[2 * i + 1]);
    ZARRI_UNROLL
    for (size_t i = 0; i < width; i++) v[i] = zipped[i];
}

ZARRI_TARGET ZARRI_ALWAYS_INLINE void ZARRI_V(unzip_round)(ZARRI_V(vector) * v, size_t width) {
    ZARRI_V(vector) unzipped[16];
    ZARRI_UNROLL
    for (size_t i = 0; i < width / 2; i++)
        ZARRI_V(unzip)(v[2 * i], v[2 * i + 1], &unzipped[i], &unzipped[i + width / 2]);
    ZARRI_UNROLL
    for (size_t i = 0; i < width; i++) v[i] = unzipped[i];
}

ZARRI_TARGET ZARRI_ALWAYS_INLINE void ZARRI_V(join)(uint8_t *elements, ZARRI_V(vector) * v, size_t width) {
    ZARRI_V(zip_round)(v, width);
    if (width > 2) ZARRI_V(zip_round)(v, width);
    if (width > 4) ZARRI_V(zip_round)(v, width);
    if (width > 8) ZARRI_V(zip_round)(v, width);
    ZARRI_UNROLL
    for (size_t i = 0; i < width; i += 2) ZARRI_V(store_two)(elements + 16 * i, 16 * width, v[i], v[i + 1]);
}

ZARRI_TARGET ZARRI_ALWAYS_INLINE void ZARRI_V(split)(const uint8_t *elements, ZARRI_V(vector) * v, size_t width) {
    ZARRI_UNROLL
    for (size_t i = 0; i < width; i += 2) ZARRI_V(load_two)(elements + 16 * i, 16 * width, &v[i], &v[i + 1]);
    ZARRI_UNROLL
    for (size_t round = 0; round < 4; round++) {
        if (width > ZARRI_UNZIP_WIDTH) ZARRI_V(zip_round)(v, width);
        else if (width >> round > 1) ZARRI_V(unzip_round)(v, width);
    }
}

/* Moves as many elements as a register has bytes. */
ZARRI_TARGET ZARRI_ALWAYS_INLINE void ZARRI_V(move_step)(uint8_t *elements, uint8_t *const *planes, size_t at,
                                                         size_t width, bool to_planes) {
    ZARRI_V(vector) v[16];
    if (to_planes) {
        ZARRI_V(split)(elements, v, width);
        ZARRI_UNROLL
        for (size_t b = 0; b < width; b++) ZARRI_V(store)(planes[b] + at, v[b]);
    } else {
        ZARRI_UNROLL
        for (size_t b = 0; b < width; b++) v[b] = ZARRI_V(load)(planes[b] + at);
        ZARRI_V(join)(elements, v, width);
    }
}

ZARRI_TARGET ZARRI_ALWAYS_INLINE void ZARRI_V(move_rows)(const zarri_rows *given, uint8_t *const *planes, size_t width,
                                                         bool to_planes) {
    const zarri_rows rows = *given; /* Byte stores could alias the originals, which would be loaded again each time. */
    const size_t lanes = sizeof(ZARRI_V(vector)), last = rows.size / width - lanes;
    uint8_t *plane[16];
    ZARRI_UNROLL
    for (size_t b = 0; b < width; b++) plane[b] = planes[b];
    for (size_t row = 0; row < rows.count; row++) {
        uint8_t *user = rows.user + row * rows.user_pitch;
        const size_t first = (rows.offset + row * rows.pitch) / width;
        size_t i = 0;
        zarri_prefetch_later_row(user, &rows);
        for (; ZARRI_FOR_SPEED && i < last; i += lanes)
            ZARRI_V(move_step)(user + i * width, plane, first + i, width, to_planes);
        do { /* The last step overlaps the one before. */
            i = ZARRI_MIN(i, last);
            ZARRI_V(move_step)(user + i * width, plane, first + i, width, to_planes);
            i += lanes;
        } while (i < last + lanes);
    }
}

ZARRI_TARGET ZARRI_ALWAYS_INLINE bool ZARRI_V(move)(const zarri_rows *rows, uint8_t *const *planes, size_t width,
                                                    bool to_planes) {
    if (rows->size < sizeof(ZARRI_V(vector)) * width) return false;
    switch (width) {
    case 2: ZARRI_V(move_rows)(rows, planes, 2, to_planes); return true;
    case 4: ZARRI_V(move_rows)(rows, planes, 4, to_planes); return true;
    case 8: ZARRI_V(move_rows)(rows, planes, 8, to_planes); return true;
    case 16: ZARRI_V(move_rows)(rows, planes, 16, to_planes); return true;
    default: return false;
    }
}

ZARRI_TARGET static void ZARRI_V(unshuffle)(const zarri_rows *rows, uint8_t *const *planes, size_t width) {
    if (!ZARRI_V(move)(rows, planes, width, false)) ZARRI_NARROWER(unshuffle)(rows, planes, width);
}

ZARRI_TARGET static void ZARRI_V(shuffle)(const zarri_rows *rows, uint8_t *const *planes, size_t width) {
    if (!ZARRI_V(move)(rows, planes, width, true)) ZARRI_NARROWER(shuffle)(rows, planes, width);
}

/* Transposes, in every byte position at once, the 8 x 8 bits that eight registers hold there. */
ZARRI_TARGET ZARRI_ALWAYS_INLINE void ZARRI_V(transpose_bits)(ZARRI_V(vector) * v) {
    ZARRI_UNROLL
    for (size_t k = 0; k < 4; k++) ZARRI_V(swap_bits)(&v[2 * k], &v[2 * k + 1], 1, 0x55);
    ZARRI_UNROLL
    for (size_t k = 0; k < 4; k++) ZARRI_V(swap_bits)(&v[k + (k & 2)], &v[k + (k & 2) + 2], 2, 0x33);
    ZARRI_UNROLL
    for (size_t k = 0; k < 4; k++) ZARRI_V(swap_bits)(&v[k], &v[k + 4], 4, 0x0f);
}

ZARRI_TARGET static void ZARRI_V(unpack_bits)(uint8_t *bytes, uint8_t *bits, size_t stride, size_t count) {
    size_t j = 0;
    for (; count - j >= sizeof(ZARRI_V(vector)); j += sizeof(ZARRI_V(vector))) {
        ZARRI_V(vector) v[8];
        ZARRI_UNROLL
        for (size_t k = 0; k < 8; k++) v[k] = ZARRI_V(load)(bits + k * stride + j);
        ZARRI_V(transpose_bits)(v);
        ZARRI_V(join)(bytes + 8 * j, v, 8);
    }
    if (j < count) ZARRI_NARROWER(unpack_bits)(bytes + 8 * j, bits + j, stride, count - j);
}

ZARRI_TARGET static void ZARRI_V(pack_bits)(uint8_t *bytes, uint8_t *bits, size_t stride, size_t count) {
    size_t j = 0;
    for (; count - j >= sizeof(ZARRI_V(vector)); j += sizeof(ZARRI_V(vector))) {
        ZARRI_V(vector) v[8];
        ZARRI_V(split)(bytes + 8 * j, v, 8);
        ZARRI_V(transpose_bits)(v);
        ZARRI_UNROLL
        for (size_t k = 0; k < 8; k++) ZARRI_V(store)(bits + k * stride + j, v[k]);
    }
    if (j < count) ZARRI_NARROWER(pack_bits)(bytes + 8 * j, bits + j, stride, count - j);
}

static void ZARRI_V(install)(zarri_kernels *kernels, uint32_t id) {
    kernels->id = id;
    kernels->unshuffle = ZARRI_V(unshuffle);
    kernels->shuffle = ZARRI_V(shuffle);
    kernels->unpack_bits = ZARRI_V(unpack_bits);
    kernels->pack_bits = ZARRI_V(pack_bits);
}

#undef ZARRI_V
#undef ZARRI_NARROWER
#undef ZARRI_TARGET
#undef ZARRI_UNZIP_WIDTH
