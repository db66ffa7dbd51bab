/* Each kernel is a function of q, the squared distance in widths. `pull` is twice its derivative.
 */
NET_INLINE net_vector net_gaussian_kernel(net_vector q, net_vector* pull) {
  *pull = -net_decay(0.5f * q, 0);
  return -*pull;
}

NET_INLINE net_vector net_multiquadric_kernel(net_vector q, net_vector* pull) {
  const net_vector root = NET_SQRT(1 + q);
  *pull = -1 / root;
  return -root;
}

NET_INLINE net_vector net_inverse_multiquadric_kernel(net_vector q, net_vector* pull) {
  const net_vector value = 1 / NET_SQRT(1 + q);
  *pull = -value * value * value;
  return value;
}

NET_INLINE net_vector net_inverse_quadratic_kernel(net_vector q, net_vector* pull) {
  const net_vector value = 1 / (1 + q);
  *pull = -2 * value * value;
  return value;
}

NET_INLINE net_vector net_thin_plate_kernel(net_vector q, net_vector* pull) {
  const net_vector logarithm = net_log(net_at_least(q, NET_TINY));
  *pull = logarithm + 1;
  return 0.5f * q * logarithm;
}

NET_INLINE net_vector net_cubic_kernel(net_vector q, net_vector* pull) {
  const net_vector root = NET_SQRT(q);
  *pull = 3 * root;
  return q * root;
}

NET_INLINE net_vector net_quintic_kernel(net_vector q, net_vector* pull) {
  const net_vector cube = q * NET_SQRT(q);
  *pull = -5 * cube;
  return -q * cube;
}

/* At the cusp the slope counts as 0. */
NET_INLINE net_vector net_linear_kernel(net_vector q, net_vector* pull) {
  const net_vector root = NET_SQRT(q);
  *pull = NET_IF(q > 0, -1 / net_at_least(root, NET_TINY), net_all(0));
  return -root;
}

NET_INLINE net_vector net_exponential_kernel(net_vector q, net_vector* pull) {
  const net_vector value = net_decay(-net_linear_kernel(q, pull), 0);
  *pull *= value;
  return value;
}

NET_INLINE net_vector net_matern32_kernel(net_vector q, net_vector* pull) {
  const net_vector s = net_at_most(NET_SQRT(3 * q), 2 * NET_FAR), decay = net_decay(s, 0);
  *pull = -3 * decay;
  return (1 + s) * decay;
}

NET_INLINE net_vector net_matern52_kernel(net_vector q, net_vector* pull) {
  const net_vector s = net_at_most(NET_SQRT(5 * q), 2 * NET_FAR), decay = net_decay(s, 0);
  *pull = (-5.0f / 3) * (1 + s) * decay;
  return (1 + s + s * s * (1.0f / 3)) * decay;
}

/* Adds what the centres from `first` to `end`, at most NET_CHUNK, give at the scaled input z. */
NET_INLINE void net_add_centers(int first, int end, const float* z, float* y, float* jacobian) {
  NET_ALIGNED float values[NET_CHUNK], pulls[NET_CHUNK], terms[NET_CHUNK];
  const float* centers = net_centers + first;
  const int n = end - first;
  for (int l = 0; l < n; l += NET_LANES) {
    const net_vector sharpness = net_load(net_sharpness + first + l);
    net_vector q = net_all(0), pull;
    for (int i = 0; i < NET_INPUTS; ++i) {
      const net_vector gap = z[i] - net_load(centers + i * NET_CENTERS + l);
      q += gap * gap;
    }
    net_store(values + l, net_own_kernel(q * sharpness, &pull));
    net_store(pulls + l, pull * sharpness);
  }
  for (int k = 0; k < NET_OUTPUTS; ++k) {
    const float* weights = net_weights + k * NET_CENTERS + first;
    y[k] += net_dot(n, weights, values);
    if (!jacobian) continue;
    net_multiply(n, weights, pulls, terms);
    for (int i = 0; i < NET_INPUTS; ++i) {
      net_vector sum = net_all(0);
      for (int l = 0; l < n; l += NET_LANES)
        sum += net_load(terms + l) * (z[i] - net_load(centers + i * NET_CENTERS + l));
      jacobian[k * NET_INPUTS + i] += net_total(sum);
    }
  }
}

/* Adds the polynomial tail. Each term is a product of NET_DEGREE entries of z, whose last is 1. */
NET_INLINE void net_add_tail(const float* tail, const float* z, float* y, float* jacobian) {
  for (int t = NET_TERMS - 1; t >= 0; --t) {
    const int* factors = net_monomials + t * NET_DEGREE;
    float term = 1;
    for (int f = 0; f < NET_DEGREE; ++f) term *= z[factors[f]];
    for (int k = 0; k < NET_OUTPUTS; ++k) y[k] += tail[k * NET_TERMS + t] * term;
    for (int f = 0; jacobian && f < NET_DEGREE && factors[f] < NET_INPUTS; ++f) {
      float others = 1;
      for (int g = 0; g < NET_DEGREE; ++g) others *= g == f ? 1 : z[factors[g]];
      for (int k = 0; k < NET_OUTPUTS; ++k)
        jacobian[k * NET_INPUTS + factors[f]] += tail[k * NET_TERMS + t] * others;
    }
  }
}

/* The outputs of network p, and their derivatives unless `jacobian` is NULL. */
NET_INLINE void net_network(int p, const float* x, float* y, float* jacobian) {
  float z[NET_INPUTS + 1];
  for (int i = 0; i < NET_INPUTS; ++i)
    z[i] = (x[i] - net_x_offset[p * NET_INPUTS + i]) * net_x_factor[i];
  z[NET_INPUTS] = 1;
  for (int k = 0; k < NET_OUTPUTS; ++k) y[k] = 0;
  for (int m = 0; jacobian && m < NET_OUTPUTS * NET_INPUTS; ++m) jacobian[m] = 0;
  for (int first = net_starts[p], end = net_starts[p + 1]; first < end; first += NET_CHUNK)
    net_add_centers(first, end - first < NET_CHUNK ? end : first + NET_CHUNK, z, y, jacobian);
  net_add_tail(net_tail + p * NET_OUTPUTS * NET_TERMS, z, y, jacobian);
  for (int k = 0; jacobian && k < NET_OUTPUTS; ++k) {
    for (int i = 0; i < NET_INPUTS; ++i) jacobian[k * NET_INPUTS + i] *= net_x_factor[i];
  }
}

/* The say of patch p: 1 in its cell, and 0 beyond its margin. `rises` is the slope of its log. */
NET_INLINE float net_say(int p, const float* x, float* rises) {
  float say = 1;
  for (int i = 0; i < NET_INPUTS; ++i) {
    const float low = net_cells[2 * p * NET_INPUTS + i];
    const float high = net_cells[(2 * p + 1) * NET_INPUTS + i];
    const float margin = net_margins[p * NET_INPUTS + i];
    const float outside = x[i] < low ? low - x[i] : x[i] > high ? x[i] - high : 0;
    if (outside >= margin) return 0;
    const float t = (margin - outside) / margin;
    say *= t * t * (3 - 2 * t);
    rises[i] = (x[i] < low ? 6.0f : -6.0f) * (1 - t) / (t * (3 - 2 * t) * margin);
  }
  return say;
}

/* The mean of the patches' networks, weighted by their say. */
NET_INLINE void net_blend(const float* x, float* y, float* jacobian) {
  float own[NET_OUTPUTS], slopes[NET_OUTPUTS * NET_INPUTS], rises[NET_INPUTS] = {0}, total = 0;
  for (int k = 0; k < NET_OUTPUTS; ++k) y[k] = 0;
  for (int p = 0; p < NET_PATCHES; ++p) {
    const float say = net_say(p, x, rises);
    if (say <= 0) continue;
    net_network(p, x, own, NULL);
    total += say;
    for (int k = 0; k < NET_OUTPUTS; ++k) y[k] += say / total * (own[k] - y[k]);
  }
  if (!jacobian) return;
  for (int m = 0; m < NET_OUTPUTS * NET_INPUTS; ++m) jacobian[m] = 0;
  for (int p = 0; p < NET_PATCHES; ++p) {
    const float share = net_say(p, x, rises) / total;
    if (share <= 0) continue;
    net_network(p, x, own, slopes);
    for (int k = 0, m = 0; k < NET_OUTPUTS; ++k) {
      for (int i = 0; i < NET_INPUTS; ++i, ++m)
        jacobian[m] += share * (slopes[m] + rises[i] * (own[k] - y[k]));
    }
  }
}
