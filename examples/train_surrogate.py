"""Trains the RBF surrogate that newton.f90 solves with: where a two-link arm's hand is."""

import numpy as np
import widrow as wr

angles = np.random.default_rng(0).uniform(0.2, 2.0, (400, 2))
links = np.cumsum(angles, axis=1)
hand = np.stack([np.cos(links).sum(axis=1), np.sin(links).sum(axis=1)], axis=1)
surrogate = wr.RBFNetwork(random_state=0).fit(angles, hand)
surrogate.save("surrogate.safetensors")

# What Python gets at five points. Fortran must get the same bits.
probes = angles[:5] + 0.01
answers = probes, surrogate.predict(probes), surrogate.jacobian(probes)
np.concatenate([array.ravel() for array in answers]).tofile("surrogate.probes")
