// Looks through residuals for fine detail along one input or two. Among many inputs the likelihood
// takes such detail for noise, and has no slope towards it.
#pragma once

#include "linalg/matrix.hpp"

namespace widrow::detail::rbf {

/// For each input, the length on which the residuals were seen to agree along it, or 0. Empty if
/// they agree nowhere beyond chance.
Buffer<double> hidden_detail(const Matrix<double>& z, const Buffer<double>& residuals);

}  // namespace widrow::detail::rbf
