/* GCC and Clang get vectors as wide as the processor's. Any other compiler or processor, or
 * -DNET_SCALAR, gets vectors of one number, and so plain C99. */
#if (defined(__clang__) || (defined(__GNUC__) && __GNUC__ >= 8)) && !defined(NET_SCALAR)
#if defined(__AVX512F__) && NET_PADDING >= 64
#define NET_BYTES 64
#define NET_X86(f, ...) _mm512_maskz_##f##_ps(0xFFFFU >> (16 - NET_LANES), __VA_ARGS__)
#elif defined(__AVX2__) && NET_PADDING >= 32
#define NET_BYTES 32
#define NET_X86(f, ...) _mm256_##f##_ps(__VA_ARGS__)
#elif defined(__SSE2__)
#define NET_BYTES 16
#define NET_X86(f, ...) _mm_##f##_ps(__VA_ARGS__)
#elif defined(__aarch64__) && defined(__ARM_NEON)
#define NET_BYTES 16
#endif
#if defined(__OPTIMIZE__) && !defined(__OPTIMIZE_SIZE__)
#define NET_INLINE static inline __attribute__((always_inline))
#ifdef __clang__
#define NET_UNROLL _Pragma("unroll")
#else
#define NET_UNROLL _Pragma("GCC unroll 16")
#endif
#endif
#endif
#ifndef NET_INLINE
#define NET_INLINE static inline
#define NET_UNROLL
#endif
#ifdef NET_X86
#include <immintrin.h>
#endif
#ifdef NET_BYTES
typedef float net_vector __attribute__((vector_size(NET_BYTES)));
typedef uint32_t net_bits __attribute__((vector_size(NET_BYTES)));
#define NET_ALIGNED __attribute__((aligned(NET_BYTES)))
#define NET_IF(c, a, b) \
  ((net_vector)(((net_bits)(c) & (net_bits)(a)) | (~(net_bits)(c) & (net_bits)(b))))
#else
typedef float net_vector;
typedef uint32_t net_bits;
#define NET_ALIGNED
#define NET_IF(c, a, b) ((c) ? (a) : (b))
#endif
#define NET_LANES ((int)(sizeof(net_vector) / sizeof(float)))

NET_INLINE net_vector net_all(float x) {
  const net_vector zero = {0};
  return x - zero;
}

NET_INLINE net_vector net_load(const float* from) {
  net_vector x;
  memcpy(&x, from, sizeof x);
  return x;
}

NET_INLINE void net_store(float* to, net_vector x) { memcpy(to, &x, sizeof x); }

NET_INLINE net_bits net_bits_of(net_vector x) {
  net_bits bits;
  memcpy(&bits, &x, sizeof bits);
  return bits;
}

NET_INLINE net_vector net_from_bits(net_bits bits) {
  net_vector x;
  memcpy(&x, &bits, sizeof x);
  return x;
}

NET_INLINE net_vector net_abs(net_vector x) {
  return net_from_bits(net_bits_of(x) & ((uint32_t)-1 >> 1));
}

/* A NaN stays one. */
NET_INLINE net_vector net_at_most(net_vector x, float limit) {
#ifdef NET_X86
  return NET_X86(min, net_all(limit), x);
#else
  return NET_IF(x > limit, net_all(limit), x);
#endif
}

NET_INLINE net_vector net_at_least(net_vector x, float limit) {
#ifdef NET_X86
  return NET_X86(max, net_all(limit), x);
#else
  return NET_IF(x < limit, net_all(limit), x);
#endif
}

/* The sum of the lanes. */
NET_INLINE float net_total(net_vector x) {
#ifdef NET_BYTES
  typedef float piece __attribute__((vector_size(16)));
  piece pieces[NET_BYTES / 16];
  memcpy(pieces, &x, sizeof x);
  NET_UNROLL
  for (int k = 1; k < NET_BYTES / 16; ++k) pieces[0] += pieces[k];
  float total = pieces[0][0] + pieces[0][1];
  NET_UNROLL
  for (int k = 2; k < 16 / (int)sizeof total; k += 2) total += pieces[0][k] + pieces[0][k + 1];
  return total;
#else
  return x;
#endif
}

/* c = a b, for n values and the padding after them. */
NET_INLINE void net_multiply(int n, const float* a, const float* b, float* c) {
  for (int j = 0; j < n; j += NET_LANES) net_store(c + j, net_load(a + j) * net_load(b + j));
}

NET_INLINE float net_dot(int n, const float* a, const float* b) {
  net_vector even = net_all(0), odd = net_all(0);
  int i = 0;
  for (; i + 2 * NET_LANES <= n; i += 2 * NET_LANES) {
    even += net_load(a + i) * net_load(b + i);
    odd += net_load(a + i + NET_LANES) * net_load(b + i + NET_LANES);
  }
  if (i + NET_LANES <= n) even += net_load(a + i) * net_load(b + i);
  float total = n < NET_LANES ? 0 : net_total(n < 2 * NET_LANES ? even : even + odd);
  for (i = n - n % NET_LANES; i < n; ++i) total += a[i] * b[i];
  return total;
}

/* y = bias + w x, where w has a row for each of the n outputs. `bias` may be NULL. */
NET_INLINE void net_dots(int inputs, int n, const float* w, int pitch, const float* x,
                         const float* bias, float* y) {
  for (int j = 0; j < n; ++j) {
    const float sum = net_dot(inputs, w + j * pitch, x);
    y[j] = bias ? sum + bias[j] : sum;
  }
}

/* net_combine for up to 8 vectors of outputs, which stay in registers. If there are fewer, the
 * inputs are dealt to several sets of sums, so that no addition waits for the one before. */
NET_INLINE void net_tile(int inputs, int vectors, const float* w, int pitch, const float* x,
                         const float* bias, float* y) {
  const int sets = inputs >= 16 && vectors <= 2 ? 4 : inputs >= 8 && vectors <= 4 ? 2 : 1;
  const int whole = inputs - inputs % sets;
  net_vector sums[8];
  NET_UNROLL
  for (int v = 0; v < 8; ++v)
    sums[v] = bias && v < vectors ? net_load(bias + v * NET_LANES) : net_all(0);
  for (int i = 0; i < whole; i += sets) {
    NET_UNROLL
    for (int s = 0; s < sets; ++s) {
      NET_UNROLL
      for (int v = 0; v < vectors; ++v)
        sums[s * vectors + v] += x[i + s] * net_load(w + (i + s) * pitch + v * NET_LANES);
    }
  }
  NET_UNROLL
  for (int v = 0; v < vectors; ++v) {
    for (int i = whole; i < inputs; ++i) sums[v] += x[i] * net_load(w + i * pitch + v * NET_LANES);
    if (sets > 1) sums[v] += sums[vectors + v];
    if (sets > 2) sums[v] += sums[2 * vectors + v] + sums[3 * vectors + v];
    net_store(y + v * NET_LANES, sums[v]);
  }
}

/* y = bias + x w, for n outputs, where w has a row for each input. `bias` may be NULL. */
NET_INLINE void net_combine(int inputs, int n, const float* w, int pitch, const float* x,
                            const float* bias, float* y) {
  const int vectors = (n + NET_LANES - 1) / NET_LANES, whole = vectors / 8 * 8 * NET_LANES;
  for (int j = 0; j < whole; j += 8 * NET_LANES)
    net_tile(inputs, 8, w + j, pitch, x, bias ? bias + j : NULL, y + j);
  if (whole < n)
    net_tile(inputs, vectors % 8, w + whole, pitch, x, bias ? bias + whole : NULL, y + whole);
}
