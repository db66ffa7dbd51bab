// Besag's pseudolikelihood: every unit's logistic regression on the others, with shared couplings.
#pragma once

#include "models/inverse_ising/target.hpp"

namespace widrow::detail::inverse_ising {

/// Parameters to start from. `ridge` is the penalty on the couplings, for one row.
Triangle pseudolikelihood(const States& data, const Target& target, double ridge);

}  // namespace widrow::detail::inverse_ising
