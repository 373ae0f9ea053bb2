/* The inner loops of PBKDF2 and scrypt, which stock CPython leaves to OpenSSL. hashlib does the rest. */
#define PY_SSIZE_T_CLEAN
#include "Python.h"

#define ROTATE __builtin_rotateright32

static void sha1_block(uint32_t state[8], const uint32_t block[16]) {
    uint32_t w[80], a = state[0], b = state[1], c = state[2], d = state[3], e = state[4];
#pragma clang loop unroll(full)
    for (int i = 0; i < 80; i++) {
        w[i] = i < 16 ? block[i] : ROTATE(w[i - 3] ^ w[i - 8] ^ w[i - 14] ^ w[i - 16], 31);
        uint32_t mixed = i < 20   ? (d ^ (b & (c ^ d))) + 0x5a827999
                         : i < 40 ? (b ^ c ^ d) + 0x6ed9eba1
                         : i < 60 ? ((b & c) | (d & (b | c))) + 0x8f1bbcdc
                                  : (b ^ c ^ d) + 0xca62c1d6;
        uint32_t next = ROTATE(a, 27) + mixed + e + w[i];
        e = d, d = c, c = ROTATE(b, 2), b = a, a = next;
    }
    state[0] += a, state[1] += b, state[2] += c, state[3] += d, state[4] += e;
}

static const uint32_t sha256_constants[64] = {
    0x428a2f98, 0x71374491, 0xb5c0fbcf, 0xe9b5dba5, 0x3956c25b, 0x59f111f1, 0x923f82a4, 0xab1c5ed5,
    0xd807aa98, 0x12835b01, 0x243185be, 0x550c7dc3, 0x72be5d74, 0x80deb1fe, 0x9bdc06a7, 0xc19bf174,
    0xe49b69c1, 0xefbe4786, 0x0fc19dc6, 0x240ca1cc, 0x2de92c6f, 0x4a7484aa, 0x5cb0a9dc, 0x76f988da,
    0x983e5152, 0xa831c66d, 0xb00327c8, 0xbf597fc7, 0xc6e00bf3, 0xd5a79147, 0x06ca6351, 0x14292967,
    0x27b70a85, 0x2e1b2138, 0x4d2c6dfc, 0x53380d13, 0x650a7354, 0x766a0abb, 0x81c2c92e, 0x92722c85,
    0xa2bfe8a1, 0xa81a664b, 0xc24b8b70, 0xc76c51a3, 0xd192e819, 0xd6990624, 0xf40e3585, 0x106aa070,
    0x19a4c116, 0x1e376c08, 0x2748774c, 0x34b0bcb5, 0x391c0cb3, 0x4ed8aa4a, 0x5b9cca4f, 0x682e6ff3,
    0x748f82ee, 0x78a5636f, 0x84c87814, 0x8cc70208, 0x90befffa, 0xa4506ceb, 0xbef9a3f7, 0xc67178f2,
};

static void sha256_block(uint32_t state[8], const uint32_t block[16]) {
    uint32_t w[64], a = state[0], b = state[1], c = state[2], d = state[3];
    uint32_t e = state[4], f = state[5], g = state[6], h = state[7];
#pragma clang loop unroll(full)
    for (int i = 0; i < 64; i++) {
        w[i] = i < 16 ? block[i]
                      : w[i - 16] + (ROTATE(w[i - 15], 7) ^ ROTATE(w[i - 15], 18) ^ w[i - 15] >> 3) + w[i - 7]
                            + (ROTATE(w[i - 2], 17) ^ ROTATE(w[i - 2], 19) ^ w[i - 2] >> 10);
        uint32_t first = h + (ROTATE(e, 6) ^ ROTATE(e, 11) ^ ROTATE(e, 25)) + (g ^ (e & (f ^ g))) + sha256_constants[i] + w[i];
        uint32_t second = (ROTATE(a, 2) ^ ROTATE(a, 13) ^ ROTATE(a, 22)) + ((a & b) | (c & (a | b)));
        h = g, g = f, f = e, e = d + first, d = c, c = b, b = a, a = first + second;
    }
    state[0] += a, state[1] += b, state[2] += c, state[3] += d, state[4] += e, state[5] += f, state[6] += g, state[7] += h;
}

static void read_big_endian(uint32_t *words, const char *bytes, int count) {
    memcpy(words, bytes, 4 * count);
    for (int i = 0; i < count; i++) words[i] = __builtin_bswap32(words[i]);
}

static PyObject *pbkdf2_block(PyObject *module, PyObject *arguments) {
    static const uint32_t sha1_start[8] = {0x67452301, 0xefcdab89, 0x98badcfe, 0x10325476, 0xc3d2e1f0};
    static const uint32_t sha256_start[8] = {0x6a09e667, 0xbb67ae85, 0x3c6ef372, 0xa54ff53a,
                                             0x510e527f, 0x9b05688c, 0x1f83d9ab, 0x5be0cd19};
    const char *key, *first;
    Py_ssize_t key_size, size;
    int iterations;
    if (!PyArg_ParseTuple(arguments, "y#y#i:pbkdf2_block", &key, &key_size, &first, &size, &iterations)) return NULL;
    if (key_size != 64 || (size != 20 && size != 32)) return PyErr_Format(PyExc_ValueError, "neither SHA-1 nor SHA-256");
    void (*compress)(uint32_t *, const uint32_t *) = size == 20 ? sha1_block : sha256_block;
    int words = size / 4;

    uint32_t keyed[2][8], block[16], sum[8], state[8];
    for (int outer = 0; outer < 2; outer++) {
        read_big_endian(block, key, 16);
        for (int i = 0; i < 16; i++) block[i] ^= outer ? 0x5c5c5c5c : 0x36363636;
        memcpy(keyed[outer], size == 20 ? sha1_start : sha256_start, sizeof state);
        compress(keyed[outer], block);
    }
    memset(block, 0, sizeof block);
    read_big_endian(block, first, words);
    block[words] = 0x80000000;
    block[15] = 8 * (64 + size);
    memcpy(sum, block, sizeof sum);
    while (iterations-- > 1) {
        for (int outer = 0; outer < 2; outer++) {
            memcpy(state, keyed[outer], sizeof state);
            compress(state, block);
            memcpy(block, state, size);
        }
        for (int i = 0; i < 8; i++) sum[i] ^= block[i];
    }
    for (int i = 0; i < words; i++) sum[i] = __builtin_bswap32(sum[i]);
    return PyBytes_FromStringAndSize((char *)sum, size);
}

static void salsa20_8(uint32_t block[16]) {
    uint32_t x[16];
    memcpy(x, block, sizeof x);
#define QUARTER(a, b, c, d)                                          \
    x[b] ^= ROTATE(x[a] + x[d], 25), x[c] ^= ROTATE(x[b] + x[a], 23), \
    x[d] ^= ROTATE(x[c] + x[b], 19), x[a] ^= ROTATE(x[d] + x[c], 14)
    for (int round = 0; round < 8; round += 2) {
        QUARTER(0, 4, 8, 12), QUARTER(5, 9, 13, 1), QUARTER(10, 14, 2, 6), QUARTER(15, 3, 7, 11);
        QUARTER(0, 1, 2, 3), QUARTER(5, 6, 7, 4), QUARTER(10, 11, 8, 9), QUARTER(15, 12, 13, 14);
    }
    for (int i = 0; i < 16; i++) block[i] += x[i];
}

static void block_mix(uint32_t *out, const uint32_t *in, size_t words) {
    uint32_t x[16];
    memcpy(x, in + words - 16, sizeof x);
    for (size_t part = 0; part < words / 16; part++) {
        for (int i = 0; i < 16; i++) x[i] ^= in[16 * part + i];
        salsa20_8(x);
        memcpy(out + part / 2 * 16 + part % 2 * (words / 2), x, sizeof x);
    }
}

static PyObject *scrypt_mix(PyObject *module, PyObject *arguments) {
    const char *block;
    Py_ssize_t size, cost;
    if (!PyArg_ParseTuple(arguments, "y#n:scrypt_mix", &block, &size, &cost)) return NULL;
    if (!size || size % 128 || cost < 2 || cost & (cost - 1)) return PyErr_Format(PyExc_ValueError, "bad size or cost");
    uint32_t *table = cost < PY_SSIZE_T_MAX / size - 2 ? PyMem_RawMalloc((cost + 2) * size) : NULL;
    if (!table) return PyErr_NoMemory();
    size_t words = size / 4;
    uint32_t *x = table + cost * words, *mixed = x + words;
    memcpy(table, block, size);
    for (Py_ssize_t i = 0; i < cost; i++) block_mix(table + (i + 1) * words, table + i * words, words);
    for (Py_ssize_t i = 0; i < cost; i++) {
        const uint32_t *earlier = table + (x[words - 16] & (cost - 1)) * words;
        for (size_t word = 0; word < words; word++) mixed[word] = x[word] ^ earlier[word];
        block_mix(x, mixed, words);
    }
    PyObject *result = PyBytes_FromStringAndSize((char *)x, size);
    PyMem_RawFree(table);
    return result;
}

static PyMethodDef methods[] = {
    {"pbkdf2_block", pbkdf2_block, METH_VARARGS, "pbkdf2_block(padded_key, first_hmac, iterations): F of RFC 8018."},
    {"scrypt_mix", scrypt_mix, METH_VARARGS, "scrypt_mix(block, n): scryptROMix of RFC 7914."},
    {NULL},
};

PyMODINIT_FUNC PyInit__swegrade_kdf(void) {
    static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "_swegrade_kdf", NULL, 0, methods};
    return PyModule_Create(&definition);
}
