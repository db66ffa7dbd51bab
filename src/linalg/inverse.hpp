#pragma once

#include "linalg/cholesky.hpp"

namespace widrow::detail {

/// The whole of inverse(A), with the same bits everywhere. It costs two factorisations.
Matrix<double> inverse_of(const Cholesky& cholesky);

/// An X (count, order) for which X'X is an unbiased estimate of inverse(A), and exact if `count`
/// reaches the order. It costs `count` half solves, and is the same at each call.
Matrix<double> sketch_of_inverse(const Cholesky& cholesky, std::size_t count);

}  // namespace widrow::detail
