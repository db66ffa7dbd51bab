#include "models/rbf/tail.hpp"

#include <algorithm>

namespace widrow::detail::rbf {

Monomials::Monomials(std::size_t inputs, int degree) : inputs_(inputs), degree_(degree) {
  if (degree >= 0) terms_.push_back({0, 0});
  std::uint32_t stem = 0;
  for (int d = 0; d < degree; ++d) {
    for (const std::size_t end = terms_.size(); stem < end; ++stem) {
      for (std::uint32_t i = terms_[stem].input; i < inputs; ++i) terms_.push_back({stem, i});
    }
  }
}

double Monomials::count(std::size_t inputs, int degree) {
  double terms = degree < 0 ? 0 : 1;
  for (int d = 1; d <= degree; ++d) terms = terms * (static_cast<double>(inputs) + d) / d;
  return terms;
}

Array Monomials::powers() const {
  Array result = Array::of<std::int64_t>({size(), inputs_});
  const std::span exponents = result.values<std::int64_t>();
  std::ranges::fill(exponents, 0);
  for (std::size_t t = 1; t < size(); ++t) {
    std::copy_n(&exponents[terms_[t].stem * inputs_], inputs_, &exponents[t * inputs_]);
    ++exponents[t * inputs_ + terms_[t].input];
  }
  return result;
}

}  // namespace widrow::detail::rbf
