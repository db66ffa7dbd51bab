/* c[0] + c[1] x + ... + c[n - 1] x^(n - 1), for an even n, two terms a step. */
NET_INLINE net_vector net_polynomial(const float* c, int n, net_vector x) {
  const net_vector square = x * x;
  net_vector sum = c[n - 2] + c[n - 1] * x;
  NET_UNROLL
  for (int i = n - 4; i >= 0; i -= 2) sum = sum * square + (c[i] + c[i + 1] * x);
  return sum;
}

/* exp(-a) - less for a >= 0, without cancellation near 0. With -a = n ln 2 + r, it is 2^n exp(r).
 */
NET_INLINE net_vector net_decay(net_vector a, float less) {
  /* Adding `shift` rounds to a whole number, and leaves it in the low bits as an exponent. Taking
   * it off again goes by way of the bits, or -ffast-math would cancel the two. */
  const float shift = 1.5f * NET_WHOLE + NET_EXPONENT_BIAS;
  const net_vector x = -net_at_most(a, NET_FAR);
  const net_vector shifted = x * 1.4426950408889634f + shift;
  const net_vector n = net_abs(shifted) - shift;
  const net_vector r = x - n * NET_LN2_HIGH - n * NET_LN2_LOW;
  const net_vector power = net_from_bits(net_bits_of(shifted) << NET_FRACTION_BITS);
  const net_vector scale = NET_IF(a > NET_FAR, net_all(0), power);
  const net_vector excess = r + r * r * net_polynomial(net_exp_series, NET_EXP_TERMS, r);
  return scale * excess + (scale - less);
}

/* For x > 0. With x = 2^n (1 + f) and s = f / (2 + f), ln(1 + f) = 2 atanh(s). */
NET_INLINE net_vector net_log(net_vector x) {
  const net_bits root_half = net_bits_of(net_all(0.7071067811865476f));
  const net_bits moved = net_bits_of(x) + (net_bits_of(net_all(1)) - root_half);
  const net_bits exponent = moved >> NET_FRACTION_BITS;
  const net_vector f = net_from_bits(moved - (exponent << NET_FRACTION_BITS) + root_half) - 1;
  const net_vector n =
      net_from_bits(exponent | net_bits_of(net_all(NET_WHOLE))) - (NET_WHOLE + NET_EXPONENT_BIAS);
  const net_vector s = f / (f + 2), z = s * s;
  const net_vector series = net_polynomial(net_log_series, NET_LOG_TERMS, z);
  return n * 0.6931471805599453f + (f + s * (z * series - f));
}

#ifdef NET_X86
#define NET_SQRT(x) NET_X86(sqrt, x)
#elif defined(NET_BYTES)
#include <arm_neon.h>
#define NET_SQRT vsqrtq_f32
#else
#include <math.h>
#define NET_SQRT sqrtf
#endif

/* tanh(x) / x as a ratio of quartics in x^2: the minimax fit up to 9, with an error of 2e-8. */
NET_INLINE net_vector net_short_tanh(net_vector x) {
  const net_vector q = net_at_most(x * x, 81), q2 = q * q;
  const net_vector above =
      (1 + 0.133839815f * q) + q2 * ((3.49899742e-3f + 2.0661281e-5f * q) + 1.34198412e-8f * q2);
  const net_vector below =
      (1 + 0.46717303f * q) + q2 * ((2.58902117e-2f + 3.29104041e-4f * q) + 7.80473858e-7f * q2);
  return net_at_least(net_at_most(x * above / below, 1), -1);
}

NET_INLINE net_vector net_long_tanh(net_vector x) {
  const net_vector m = net_decay(2 * net_abs(x), 1), t = m / (m + 2);
  return NET_IF(x > 0, -t, t);
}
