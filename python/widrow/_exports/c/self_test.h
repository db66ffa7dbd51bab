/* By the bits, so that -ffast-math cannot assume it away. */
NET_INLINE int net_is_within(float miss, float tolerance) {
  uint32_t size, limit;
  memcpy(&size, &miss, sizeof size);
  memcpy(&limit, &tolerance, sizeof limit);
  return (size & ((uint32_t)-1 >> 1)) <= limit;
}

/* Each probe has a row of the model's scores and a row of its slopes along net_direction. */
NET_API int net_self_test(void) {
  int wrong = 0;
  for (int p = 0; p < NET_PROBES; ++p) {
    const float* expected = net_recorded + 2 * p * NET_OUTPUTS;
    float found[2 * NET_OUTPUTS], jacobian[NET_OUTPUTS * NET_INPUTS];
    net_own_scores(net_probes + p * NET_INPUTS, found);
    net_jacobian(net_probes + p * NET_INPUTS, jacobian);
    net_dots(NET_INPUTS, NET_OUTPUTS, jacobian, NET_INPUTS, net_direction, NULL,
             found + NET_OUTPUTS);
    for (int k = 0; k < 2 * NET_OUTPUTS; ++k)
      wrong += !net_is_within(found[k] - expected[k], net_tolerances[k]);
  }
  return wrong;
}
