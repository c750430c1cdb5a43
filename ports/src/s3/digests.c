/* SHA-256 (FIPS 180-4), HMAC (RFC 2104) and MD5 (RFC 1321). libcurl exports none of them, and the port links no
 * other library that has them. */
#include "s3.h"

enum { ZARRI_S3_BLOCK = 64 };

static uint32_t zarri_s3_rotate_right(uint32_t word, unsigned bits) {
    return word >> bits | word << (32 - bits);
}

static void zarri_s3_sha256_block(uint32_t *state, const uint8_t *block) {
    static const uint32_t cube_roots[64] = {
        0x428a2f98, 0x71374491, 0xb5c0fbcf, 0xe9b5dba5, 0x3956c25b, 0x59f111f1, 0x923f82a4, 0xab1c5ed5,
        0xd807aa98, 0x12835b01, 0x243185be, 0x550c7dc3, 0x72be5d74, 0x80deb1fe, 0x9bdc06a7, 0xc19bf174,
        0xe49b69c1, 0xefbe4786, 0x0fc19dc6, 0x240ca1cc, 0x2de92c6f, 0x4a7484aa, 0x5cb0a9dc, 0x76f988da,
        0x983e5152, 0xa831c66d, 0xb00327c8, 0xbf597fc7, 0xc6e00bf3, 0xd5a79147, 0x06ca6351, 0x14292967,
        0x27b70a85, 0x2e1b2138, 0x4d2c6dfc, 0x53380d13, 0x650a7354, 0x766a0abb, 0x81c2c92e, 0x92722c85,
        0xa2bfe8a1, 0xa81a664b, 0xc24b8b70, 0xc76c51a3, 0xd192e819, 0xd6990624, 0xf40e3585, 0x106aa070,
        0x19a4c116, 0x1e376c08, 0x2748774c, 0x34b0bcb5, 0x391c0cb3, 0x4ed8aa4a, 0x5b9cca4f, 0x682e6ff3,
        0x748f82ee, 0x78a5636f, 0x84c87814, 0x8cc70208, 0x90befffa, 0xa4506ceb, 0xbef9a3f7, 0xc67178f2};
    uint32_t w[64], v[8];
    for (size_t i = 0; i < 16; i++, block += 4)
        w[i] = (uint32_t)block[0] << 24 | (uint32_t)block[1] << 16 | (uint32_t)block[2] << 8 | block[3];
    for (size_t i = 16; i < 64; i++) {
        const uint32_t x = w[i - 15], y = w[i - 2];
        w[i] = w[i - 16] + (zarri_s3_rotate_right(x, 7) ^ zarri_s3_rotate_right(x, 18) ^ x >> 3) + w[i - 7] +
               (zarri_s3_rotate_right(y, 17) ^ zarri_s3_rotate_right(y, 19) ^ y >> 10);
    }
    memcpy(v, state, sizeof v);
    for (size_t i = 0; i < 64; i++) {
        const uint32_t a = v[0], e = v[4];
        const uint32_t sum0 = zarri_s3_rotate_right(a, 2) ^ zarri_s3_rotate_right(a, 13) ^ zarri_s3_rotate_right(a, 22);
        const uint32_t sum1 = zarri_s3_rotate_right(e, 6) ^ zarri_s3_rotate_right(e, 11) ^ zarri_s3_rotate_right(e, 25);
        const uint32_t choice = (e & v[5]) ^ (~e & v[6]), majority = (a & v[1]) ^ (a & v[2]) ^ (v[1] & v[2]);
        const uint32_t mixed = v[7] + sum1 + choice + cube_roots[i] + w[i];
        memmove(v + 1, v, 7 * sizeof *v);
        v[4] += mixed;
        v[0] = mixed + sum0 + majority;
    }
    for (size_t i = 0; i < 8; i++) state[i] += v[i];
}

static void zarri_s3_md5_block(uint32_t *state, const uint8_t *block) {
    static const uint32_t sines[64] = {
        0xd76aa478, 0xe8c7b756, 0x242070db, 0xc1bdceee, 0xf57c0faf, 0x4787c62a, 0xa8304613, 0xfd469501,
        0x698098d8, 0x8b44f7af, 0xffff5bb1, 0x895cd7be, 0x6b901122, 0xfd987193, 0xa679438e, 0x49b40821,
        0xf61e2562, 0xc040b340, 0x265e5a51, 0xe9b6c7aa, 0xd62f105d, 0x02441453, 0xd8a1e681, 0xe7d3fbc8,
        0x21e1cde6, 0xc33707d6, 0xf4d50d87, 0x455a14ed, 0xa9e3e905, 0xfcefa3f8, 0x676f02d9, 0x8d2a4c8a,
        0xfffa3942, 0x8771f681, 0x6d9d6122, 0xfde5380c, 0xa4beea44, 0x4bdecfa9, 0xf6bb4b60, 0xbebfbc70,
        0x289b7ec6, 0xeaa127fa, 0xd4ef3085, 0x04881d05, 0xd9d4d039, 0xe6db99e5, 0x1fa27cf8, 0xc4ac5665,
        0xf4292244, 0x432aff97, 0xab9423a7, 0xfc93a039, 0x655b59c3, 0x8f0ccc92, 0xffeff47d, 0x85845dd1,
        0x6fa87e4f, 0xfe2ce6e0, 0xa3014314, 0x4e0811a1, 0xf7537e82, 0xbd3af235, 0x2ad7d2bb, 0xeb86d391};
    static const uint8_t left_by[4][4] = {{7, 12, 17, 22}, {5, 9, 14, 20}, {4, 11, 16, 23}, {6, 10, 15, 21}};
    static const uint8_t first_word[4] = {0, 1, 5, 0}, word_step[4] = {1, 5, 3, 7};
    uint32_t a = state[0], b = state[1], c = state[2], d = state[3];
    for (size_t i = 0; i < 64; i++) {
        const size_t round = i / 16;
        const uint8_t *at = block + (first_word[round] + word_step[round] * i) % 16 * 4;
        const uint32_t word = (uint32_t)at[3] << 24 | (uint32_t)at[2] << 16 | (uint32_t)at[1] << 8 | at[0];
        const uint32_t mixed = round == 0   ? (b & c) | (~b & d)
                               : round == 1 ? (d & b) | (~d & c)
                               : round == 2 ? b ^ c ^ d
                                            : c ^ (b | ~d);
        const uint32_t next = b + zarri_s3_rotate_right(a + mixed + sines[i] + word, 32U - left_by[round][i % 4]);
        a = d, d = c, c = b, b = next;
    }
    state[0] += a, state[1] += b, state[2] += c, state[3] += d;
}

/* Both hashes pad alike: a set bit, zeros, and the length in bits. Only the byte order differs. */
static void zarri_s3_hash(void (*add_block)(uint32_t *state, const uint8_t *block), uint32_t *state, const void *data,
                          size_t size, bool big_endian) {
    uint8_t tail[2 * ZARRI_S3_BLOCK] = {0};
    const size_t rest = size % ZARRI_S3_BLOCK, tail_size = rest + 9 <= ZARRI_S3_BLOCK ? +ZARRI_S3_BLOCK : sizeof tail;
    for (size_t at = 0; at < size - rest; at += ZARRI_S3_BLOCK) add_block(state, (const uint8_t *)data + at);
    if (rest > 0) memcpy(tail, (const uint8_t *)data + size - rest, rest);
    tail[rest] = 0x80;
    for (size_t i = 0; i < 8; i++)
        tail[tail_size - 8 + (big_endian ? 7 - i : i)] = (uint8_t)((uint64_t)size * 8 >> 8 * i);
    for (size_t at = 0; at < tail_size; at += ZARRI_S3_BLOCK) add_block(state, tail + at);
}

ZARRI_S3_PRIVATE zarri_s3_digest zarri_s3_sha256(const void *data, size_t size) {
    uint32_t state[8] = {0x6a09e667, 0xbb67ae85, 0x3c6ef372, 0xa54ff53a,
                         0x510e527f, 0x9b05688c, 0x1f83d9ab, 0x5be0cd19};
    zarri_s3_digest digest;
    zarri_s3_hash(zarri_s3_sha256_block, state, data, size, true);
    for (size_t i = 0; i < sizeof digest.bytes; i++) digest.bytes[i] = (uint8_t)(state[i / 4] >> (24 - i % 4 * 8));
    return digest;
}

ZARRI_S3_PRIVATE zarri_s3_digest zarri_s3_hmac(const void *key, size_t key_size, const char *text) {
    uint8_t inner[(size_t)ZARRI_S3_BLOCK + ZARRI_S3_MAX_SIGNED] = {0}, outer[ZARRI_S3_BLOCK + sizeof(zarri_s3_digest)];
    if (key_size > ZARRI_S3_BLOCK) {
        const zarri_s3_digest short_key = zarri_s3_sha256(key, key_size);
        memcpy(inner, short_key.bytes, sizeof short_key.bytes);
    } else {
        memcpy(inner, key, key_size);
    }
    for (size_t i = 0; i < ZARRI_S3_BLOCK; i++) {
        outer[i] = (uint8_t)(inner[i] ^ 0x5c);
        inner[i] ^= 0x36;
    }
    memcpy(inner + ZARRI_S3_BLOCK, text, strlen(text) + 1);
    const zarri_s3_digest first = zarri_s3_sha256(inner, ZARRI_S3_BLOCK + strlen(text));
    memcpy(outer + ZARRI_S3_BLOCK, first.bytes, sizeof first.bytes);
    return zarri_s3_sha256(outer, sizeof outer);
}

ZARRI_S3_PRIVATE void zarri_s3_md5_base64(char out[25], const void *data, size_t size) {
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    uint32_t state[4] = {0x67452301, 0xefcdab89, 0x98badcfe, 0x10325476};
    uint8_t bytes[17] = {0};
    zarri_s3_hash(zarri_s3_md5_block, state, data, size, false);
    for (size_t i = 0; i < 16; i++) bytes[i] = (uint8_t)(state[i / 4] >> i % 4 * 8);
    for (size_t bit = 0; bit < 128; bit += 6)
        *out++ = digits[(bytes[bit / 8] << 8 | bytes[bit / 8 + 1]) >> (10 - bit % 8) & 63];
    memcpy(out, "==", 3);
}
