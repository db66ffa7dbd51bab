"""Learns a damped pendulum's acceleration, and writes it as C for pendulum.f90."""

import numpy as np
import widrow as wr

state = np.random.default_rng(0).uniform([-2.5, -7], [2.5, 7], (1000, 2))  # angle, and its rate
acceleration = -9.81 * np.sin(state[:, 0]) - 0.3 * state[:, 1]
network = wr.MLPRegressor((12,), activation="tanh", solver="lm", random_state=0)
network.fit(state, acceleration).to_c("force.c", name="force")
