"""The polynomial by which both writers find the normal distribution's tail, for GELU."""

import math

import numpy as np

from .._types import Array


def normal_tail(degree: int) -> tuple[Array, float, float]:
    """Coefficients c, from the constant up, and p and q: Phi(-a) exp(a² / 2) = c(p - q / (a + 4)).

    It interpolates from a = 0 to 9.3, beyond which the tail is below the rounding of a double.
    """

    def scaled_tail(u: Array) -> Array:
        a = 4 * (1 + u) / (1 - u)
        return np.array([math.erfc(v / 2**0.5) / 2 * math.exp(v * v / 2) for v in a])

    fit = np.polynomial.Chebyshev.interpolate(scaled_tail, degree, (-1, 0.4))
    shift, stretch = fit.mapparms()
    return np.polynomial.chebyshev.cheb2poly(fit.coef), shift + stretch, 8 * stretch
