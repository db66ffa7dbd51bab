#pragma once

#include <widrow/perceptron.hpp>

#include "models/common/epochs.hpp"

namespace widrow {

inline void describe(detail::Fields& fields, PerceptronOptions& options) {
  detail::describe_shared(fields, options);
}

}  // namespace widrow
