/* A unit turns a vector of sums at `h` into activations, and gives their derivatives unless
 * `slopes` is NULL. */
NET_INLINE void net_give(float* h, net_vector value, float* slopes, net_vector slope) {
  net_store(h, value);
  if (slopes) net_store(slopes, slope);
}

NET_INLINE void net_linear(float* h, float* slopes) {
  net_give(h, net_load(h), slopes, net_all(1));
}

NET_INLINE void net_relu(float* h, float* slopes) {
  const net_vector x = net_load(h);
  net_give(h, net_at_least(x, 0), slopes, NET_IF(x > 0, net_all(1), net_all(0)));
}

NET_INLINE void net_tanh(float* h, float* slopes) {
  const net_vector t = net_own_tanh(net_load(h));
  net_give(h, t, slopes, 1 - t * t);
}

NET_INLINE void net_scaled_tanh(float* h, float* slopes) {
  const net_vector t = net_own_tanh(net_load(h) * (2.0f / 3));
  net_give(h, 1.716f * t, slopes, 1.144f * (1 - t * t));
}

NET_INLINE void net_logistic(float* h, float* slopes) {
  const net_vector x = net_load(h), e = net_decay(net_abs(x), 0), upper = 1 / (1 + e);
  net_give(h, NET_IF(x > 0, upper, e * upper), slopes, e * upper * upper);
}

NET_INLINE void net_silu(float* h, float* slopes) {
  const net_vector x = net_load(h), e = net_decay(net_abs(x), 0), upper = 1 / (1 + e);
  const net_vector gate = NET_IF(x > 0, upper, e * upper);
  net_give(h, x * gate, slopes, gate + x * e * upper * upper);
}

/* The last term puts back what 1 + e rounds away. */
NET_INLINE void net_softplus(float* h, float* slopes) {
  const net_vector x = net_load(h), e = net_decay(net_abs(x), 0), upper = 1 / (1 + e);
  const net_vector excess = net_log(1 + e) + (e - (net_abs(1 + e) - 1)) * upper;
  net_give(h, net_at_least(x, 0) + excess, slopes, NET_IF(x > 0, upper, e * upper));
}

/* x Phi(x). The series is a Chebyshev fit of Phi(-a) exp(a^2 / 2). */
NET_INLINE void net_gelu(float* h, float* slopes) {
  const net_vector x = net_load(h), bell = net_decay(0.5f * x * x, 0);
  const net_vector u = NET_NORMAL_P - NET_NORMAL_Q / (net_abs(x) + 4);
  const net_vector tail = bell * net_polynomial(net_normal_series, NET_NORMAL_TERMS, u);
  const net_vector gate = NET_IF(x > 0, 1 - tail, tail);
  net_give(h, x * gate, slopes, gate + 0.3989422804014327f * x * bell);
}

/* Divides n values by their sum. */
NET_INLINE void net_normalize(int n, float* p) {
  float total = 0;
  for (int k = 0; k < n; ++k) total += p[k];
  for (int k = 0; k < n; ++k) p[k] /= total;
}

/* Takes the derivatives of the sums along, unless `jacobian` is NULL. */
NET_INLINE void net_softmax(float* h, float* jacobian) {
  float top = h[0];
  for (int k = 1; k < NET_OUTPUTS; ++k) top = h[k] > top ? h[k] : top;
  for (int k = 0; k < NET_OUTPUTS; k += NET_LANES)
    net_store(h + k, net_decay(net_abs(top - net_load(h + k)), 0));
  net_normalize(NET_OUTPUTS, h);
  for (int i = 0; jacobian && i < NET_INPUTS; ++i) {
    float* column = jacobian + i;
    float mean = 0;
    for (int k = 0; k < NET_OUTPUTS; ++k) mean += h[k] * column[k * NET_INPUTS];
    for (int k = 0; k < NET_OUTPUTS; ++k)
      column[k * NET_INPUTS] = h[k] * (column[k * NET_INPUTS] - mean);
  }
}

/* Multiplies each row of a Jacobian, which may be NULL, by its factor. */
NET_INLINE void net_chain(const float* factors, float* jacobian) {
  for (int k = 0; jacobian && k < NET_OUTPUTS; ++k) {
    for (int i = 0; i < NET_INPUTS; ++i) jacobian[k * NET_INPUTS + i] *= factors[k];
  }
}

/* The scaled inputs, and their derivatives. */
NET_INLINE void net_scale(const float* x, float* z, float* slopes) {
  for (int i = 0; i < NET_INPUTS; ++i) {
    z[i] = (x[i] - net_x_offset[i]) * net_x_factor[i];
    slopes[i] = net_x_factor[i];
  }
}

/* The scaled inputs, and their derivatives. Beyond its limits an input counts logarithmically. */
NET_INLINE void net_scale_within_limits(const float* x, float* z, float* slopes) {
  for (int i = 0; i < NET_INPUTS; ++i) {
    z[i] = (x[i] - net_x_offset[i]) * net_x_factor[i];
    slopes[i] = net_x_factor[i];
    if (!(x[i] < net_x_low[i] || x[i] > net_x_high[i])) continue;
    const float side = x[i] < net_x_low[i] ? -1.0f : 1.0f;
    const float limit = side < 0 ? net_x_low[i] : net_x_high[i];
    z[i] = (limit - net_x_offset[i]) * net_x_factor[i];
    slopes[i] = 0;
    if (NET_X_TAIL > 0) {
      const float stretch = 1 + side * (x[i] - limit) * net_x_factor[i] * NET_X_STEEPNESS;
      z[i] += side * NET_X_TAIL * net_total(net_log(net_all(stretch))) / NET_LANES;
      slopes[i] = net_x_factor[i] / stretch;
    }
  }
}

/* The label of the largest score, or NaN if a score is. Of equal scores the first wins. */
NET_INLINE float net_best_label(const float* scores) {
  int best = 0;
  for (int k = 0; k < NET_OUTPUTS; ++k) {
    if (scores[k] > scores[best]) {
      best = k;
    } else if (!(scores[k] <= scores[best])) {
      return scores[k];
    }
  }
  return net_classes[best];
}

/* `on` for a score above 0, `off` for any other, and NaN for NaN. */
NET_INLINE float net_threshold(float score, float off, float on) {
  return score > 0 ? on : score <= 0 ? off : score;
}
