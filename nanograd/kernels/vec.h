/* `vec`: as many floats as one register holds, with + - * / acting on every lane at once.
 *
 * This is the only file that knows about instruction sets. GCC and Clang turn their vector
 * extensions into SSE, NEON, AVX2 or AVX-512 according to the compiler flags. Any other compiler
 * gets one lane, and the same kernels become ordinary loops. vec.pxd documents each function.
 */
#ifndef NANOGRAD_VEC_H
#define NANOGRAD_VEC_H

#include <math.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#ifndef LANES /* -DLANES=1 or -DLANES=16 tries those forms on any processor */
#if !defined(__GNUC__)
#define LANES 1
#elif defined(__AVX512F__)
#define LANES 16
#elif defined(__AVX2__)
#define LANES 8
#else
#define LANES 4
#endif
#endif

#if LANES == 16 || defined(__aarch64__)
#define REGISTERS 32
#else
#define REGISTERS 16
#endif

#if LANES == 1

#define VEC_FUNCTION static inline
typedef float vec;
typedef int32_t ivec;
#define AS_MASK(comparison) (-(ivec)(comparison))
#define LANE(v, i) (v)
#define prefetch(p) ((void)0)
#define prefetch_to_write(p) ((void)0)
VEC_FUNCTION vec splat(float x) { return x; }
VEC_FUNCTION ivec isplat(int32_t x) { return x; }
VEC_FUNCTION vec to_float(ivec i) { return (float)i; }
VEC_FUNCTION vec lane_numbers(void) { return 0; }
VEC_FUNCTION void transpose(vec *rows) { (void)rows; }

#else

#define VEC_FUNCTION static inline __attribute__((always_inline))
typedef float vec __attribute__((vector_size(4 * LANES)));
typedef int32_t ivec __attribute__((vector_size(4 * LANES)));
#define AS_MASK(comparison) (comparison)
#define LANE(v, i) (v)[i]
#define prefetch(p) __builtin_prefetch(p)
#define prefetch_to_write(p) __builtin_prefetch(p, 1)
#ifdef __clang__
#define SHUFFLE(a, b, ...) __builtin_shufflevector(a, b, __VA_ARGS__)
#else
#define SHUFFLE(a, b, ...) __builtin_shuffle(a, b, (ivec){__VA_ARGS__})
#endif
VEC_FUNCTION vec splat(float x) { return x - (vec){0}; }
VEC_FUNCTION ivec isplat(int32_t x) { return x - (ivec){0}; }
VEC_FUNCTION vec to_float(ivec i) { return __builtin_convertvector(i, vec); }

VEC_FUNCTION vec lane_numbers(void) {
    static const float numbers[16] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    vec v;
    memcpy(&v, numbers, sizeof v);
    return v;
}

/* Interleaving row i with row i + LANES/2, log2(LANES) times over, transposes a square. AVX2
 * shuffles cheaply only within each half of a register, so it swaps halves first and then
 * transposes the four quarters. */
#if LANES == 4
#define ZIP_LOW 0, 4, 1, 5
#define ZIP_HIGH 2, 6, 3, 7
#elif LANES == 8
#define ZIP_LOW 0, 8, 1, 9, 4, 12, 5, 13
#define ZIP_HIGH 2, 10, 3, 11, 6, 14, 7, 15
#else
#define ZIP_LOW 0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23
#define ZIP_HIGH 8, 24, 9, 25, 10, 26, 11, 27, 12, 28, 13, 29, 14, 30, 15, 31
#endif

VEC_FUNCTION void zip_rows(const vec *rows, vec *zipped, int count) {
    for (int i = 0; i < count / 2; i++) {
        zipped[2 * i] = SHUFFLE(rows[i], rows[i + count / 2], ZIP_LOW);
        zipped[2 * i + 1] = SHUFFLE(rows[i], rows[i + count / 2], ZIP_HIGH);
    }
}

VEC_FUNCTION void transpose(vec *rows) {
    vec other[LANES];
#if LANES == 8
    for (int i = 0; i < 4; i++) {
        vec top = rows[i], bottom = rows[i + 4];
        rows[i] = SHUFFLE(top, bottom, 0, 1, 2, 3, 8, 9, 10, 11);
        rows[i + 4] = SHUFFLE(top, bottom, 4, 5, 6, 7, 12, 13, 14, 15);
    }
    for (int i = 0; i < 8; i += 4) {
        zip_rows(rows + i, other, 4);
        zip_rows(other, rows + i, 4);
    }
#else
    for (int done = 1; done < LANES; done *= 4) {
        zip_rows(rows, other, LANES);
        zip_rows(other, rows, LANES);
    }
#endif
}

#endif

#if LANES == 16 && defined(__AVX512F__)
#include <immintrin.h>
#define X86(name) _mm512_##name
#elif LANES == 8 && defined(__AVX2__)
#include <immintrin.h>
#define X86(name) _mm256_##name
#elif LANES == 4 && defined(__SSE2__)
#include <xmmintrin.h>
#define X86(name) _mm_##name
#endif

VEC_FUNCTION vec load(const float *p) { vec v; memcpy(&v, p, sizeof v); return v; }
VEC_FUNCTION ivec bits(vec v) { ivec i; memcpy(&i, &v, sizeof v); return i; }
VEC_FUNCTION vec from_bits(ivec i) { vec v; memcpy(&v, &i, sizeof v); return v; }

/* Storing through a float type, unlike memcpy, tells the compiler that no size or pointer
 * held in memory has changed. */
#if LANES == 1
typedef float unaligned_vec;
#else
typedef float unaligned_vec __attribute__((vector_size(4 * LANES), aligned(4)));
#endif
VEC_FUNCTION void store(float *p, vec v) { *(unaligned_vec *)p = v; }

VEC_FUNCTION ivec less(vec a, vec b) { return AS_MASK(a < b); }
VEC_FUNCTION ivec less_equal(vec a, vec b) { return AS_MASK(a <= b); }
VEC_FUNCTION ivec equal(vec a, vec b) { return AS_MASK(a == b); }
VEC_FUNCTION ivec is_nan(vec a) { return AS_MASK(a != a); }
VEC_FUNCTION ivec first_lanes(ptrdiff_t n) { return less(lane_numbers(), splat((float)n)); }
VEC_FUNCTION vec keep(ivec mask, vec a) { return from_bits(mask & bits(a)); }
VEC_FUNCTION vec vabs(vec a) { return keep(isplat(0x7fffffff), a); }

VEC_FUNCTION vec where(ivec mask, vec a, vec b) {
#if LANES == 8 && defined(X86)
    return _mm256_blendv_ps(b, a, from_bits(mask));
#else
    return from_bits((mask & bits(a)) | (~mask & bits(b)));
#endif
}

#ifdef X86
VEC_FUNCTION vec at_least(vec x, vec low) { return X86(max_ps)(low, x); }
VEC_FUNCTION vec at_most(vec x, vec high) { return X86(min_ps)(high, x); }
VEC_FUNCTION vec vsqrt(vec a) { return X86(sqrt_ps)(a); }
#else
VEC_FUNCTION vec at_least(vec x, vec low) { return where(less(x, low), low, x); }
VEC_FUNCTION vec at_most(vec x, vec high) { return where(less(high, x), high, x); }
VEC_FUNCTION vec vsqrt(vec a) {
    for (int i = 0; i < LANES; i++) LANE(a, i) = sqrtf(LANE(a, i));
    return a;
}
#endif

/* All bits set is a NaN, so or-ing in a mask passes on a NaN in b. */
VEC_FUNCTION vec vmax(vec a, vec b) { return from_bits(bits(at_least(a, b)) | is_nan(b)); }
VEC_FUNCTION vec vmin(vec a, vec b) { return from_bits(bits(at_most(a, b)) | is_nan(b)); }

VEC_FUNCTION vec load_upto(const float *p, ptrdiff_t n) {
    if (n >= LANES) return load(p);
#if LANES == 16 && defined(X86)
    return _mm512_maskz_loadu_ps(n > 0 ? (1 << n) - 1 : 0, p);
#elif LANES == 8 && defined(X86) && !defined(__SANITIZE_ADDRESS__)
    return _mm256_maskload_ps(p, (__m256i)first_lanes(n));
#else
    vec v = splat(0);
    for (int i = 0; i < LANES - 1; i++)
        if (i < n) LANE(v, i) = p[i];
    return v;
#endif
}

VEC_FUNCTION void store_upto(float *p, vec v, ptrdiff_t n) {
    if (n >= LANES) { store(p, v); return; }
#if LANES == 16 && defined(X86)
    _mm512_mask_storeu_ps(p, n > 0 ? (1 << n) - 1 : 0, v);
#elif LANES == 8 && defined(X86) && !defined(__SANITIZE_ADDRESS__)
    __m128 part = _mm256_castps256_ps128(v); /* AMD's masked store takes several times as long */
    if (n <= 0) return;
    if (n & 4) { _mm_storeu_ps(p, part); part = _mm256_extractf128_ps(v, 1); p += 4; }
    if (n & 2) { _mm_storel_pi((__m64 *)p, part); part = _mm_movehl_ps(part, part); p += 2; }
    if (n & 1) _mm_store_ss(p, part);
#else
    for (int i = 0; i < LANES - 1; i++)
        if (i < n) p[i] = LANE(v, i);
#endif
}

/* Combine each lane with the one 8, 4, 2 and 1 lanes away; every lane then holds the result. */
#define VEC_ADD(a, b) ((a) + (b))
#if LANES == 1
#define FOLD(f, v)
#elif LANES == 4
#define FOLD(f, v) v = f(v, SHUFFLE(v, v, 2, 3, 0, 1)); v = f(v, SHUFFLE(v, v, 1, 0, 3, 2));
#else
#if LANES == 8
#define APART(d) 0 ^ d, 1 ^ d, 2 ^ d, 3 ^ d, 4 ^ d, 5 ^ d, 6 ^ d, 7 ^ d
#define FOLD_HALVES(f, v)
#else
#define APART(d) 0 ^ d, 1 ^ d, 2 ^ d, 3 ^ d, 4 ^ d, 5 ^ d, 6 ^ d, 7 ^ d, \
                 8 ^ d, 9 ^ d, 10 ^ d, 11 ^ d, 12 ^ d, 13 ^ d, 14 ^ d, 15 ^ d
#define FOLD_HALVES(f, v) v = f(v, SHUFFLE(v, v, APART(8)));
#endif
#define FOLD(f, v) FOLD_HALVES(f, v) v = f(v, SHUFFLE(v, v, APART(4))); \
                   v = f(v, SHUFFLE(v, v, APART(2))); v = f(v, SHUFFLE(v, v, APART(1)));
#endif
VEC_FUNCTION float lane_sum(vec v) { FOLD(VEC_ADD, v) return LANE(v, 0); }
VEC_FUNCTION float lane_max(vec v) { FOLD(vmax, v) return LANE(v, 0); }
VEC_FUNCTION float lane_min(vec v) { FOLD(vmin, v) return LANE(v, 0); }

#endif
