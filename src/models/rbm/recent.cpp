#include "models/rbm/recent.hpp"

#include <bit>

namespace widrow::detail {

template <class T>
Recent<T>::Recent(const Layers<T>& layers)
    : visible_(layers.visible),
      hidden_(layers.hidden),
      means_(visible_ + hidden_),
      codes_(cleared<std::uint32_t>(place(capacity))) {
  dense<T>().logistic(layers.visible_bias.data(), means_.data(), visible_);
  dense<T>().logistic(layers.hidden_bias.data(), &means_[visible_], hidden_);
}

template <class T>
void Recent<T>::note(const Contrasts<T>& terms, std::size_t rows) {
  // The means are over about 500 patterns, of which a large batch gives a few.
  constexpr T weight = T(1) / 512;
  const std::size_t used = std::min<std::size_t>(rows, 128);
  const T kept = 1 - weight * static_cast<T>(used);
  // Adding and taking away a little keeps the mean of a silent unit from turning subnormal.
  for (T& mean : means_) mean = (kept * mean + T(0x1p-40)) - T(0x1p-40);
  terms.v.for_rows(used, [&](std::size_t r) {
    dense<T>().add_scaled(means_.data(), weight, terms.v[r], visible_);
    dense<T>().add_scaled(&means_[visible_], weight, terms.h[r], hidden_);
  });
  // One pattern in ten, so that the ring spans much of the data and is soon full.
  for (std::size_t r = 0; r < std::min<std::size_t>(rows, 10 * capacity); r += 10) {
    std::uint32_t* code = &codes_[place(codes_[0] % capacity)];
    std::fill_n(code, words(), 0);
    for (std::size_t j = 0; j < hidden_; ++j)
      code[j / 32] |= (terms.h[r][j] > T(0.5) ? 1U : 0U) << j % 32;
    if (++codes_[0] == 2 * capacity) codes_[0] = capacity;
  }
}

// With the means m and l, the weights gain D = sum_r (v_r - m)' h_r. The biases gain their plain
// steps less D l and m D. The extra row carries the part in m, so that the others stay sparse.
template <class T>
void Recent<T>::centre(const Contrasts<T>& terms, std::size_t rows) const {
  std::copy_n(visible_means(), visible_, terms.v[rows]);
  std::fill_n(terms.h[rows], hidden_, 0);
  terms.visible_factors[rows] = terms.hidden_factors[rows] = 0;
  terms.v.for_rows(rows + 1, [&](std::size_t r) {
    if (r < rows) dense<T>().add_scaled(terms.h[rows], -1, terms.h[r], hidden_);
    terms.visible_factors[r] -= dense<T>().dot(terms.h[r], hidden_means(), hidden_);
    terms.hidden_factors[r] -= dense<T>().dot(terms.v[r], visible_means(), visible_);
  });
}

template <class T>
int Recent<T>::distance(std::size_t a, std::size_t b) const {
  int bits = 0;
  for (std::size_t w = 0; w < words(); ++w)
    bits += std::popcount(codes_[place(a) + w] ^ codes_[place(b) + w]);
  return bits;
}

// Each part is sorted along the line between two of its states that lie far apart, and then halved.
// Parts of 32 are finer than the classes that a chain keeps to.
template <class T>
Buffer<std::uint32_t> Recent<T>::by_likeness() const {
  Buffer<std::uint32_t> order(std::min(codes_[0], capacity));
  std::iota(order.begin(), order.end(), 0U);
  Buffer<int> keys(order.size());
  const auto before = [&](std::uint32_t a, std::uint32_t b) {
    return std::pair(keys[a], a) < std::pair(keys[b], b);
  };
  for (std::size_t size = capacity; size > 32; size /= 2, Pace::step()) {
    for (std::size_t first = 0; first < order.size(); first += size) {
      const auto part = std::span(order).subspan(first, std::min(size, order.size() - first));
      const auto furthest_from = [&](std::uint32_t pole) {
        for (const std::uint32_t slot : part) keys[slot] = distance(slot, pole);
        return *std::max_element(part.begin(), part.end(), before);
      };
      const std::uint32_t other_pole = furthest_from(furthest_from(part[0]));
      for (const std::uint32_t slot : part) keys[slot] -= distance(slot, other_pole);
      std::sort(part.begin(), part.end(), before);
    }
  }
  return order;
}

// Steps of the golden ratio round a circle leave nearly equal gaps, however many are taken.
template <class T>
void Recent<T>::recall(std::span<const std::uint32_t> order, std::uint64_t seed,
                       std::uint64_t chain, T* hidden) const {
  const std::uint64_t angle = (derived_seed(seed, 0) + chain * 0x9E3779B9) & 0xFFFFFFFF;
  const std::uint32_t* code = &codes_[place(order[angle * order.size() >> 32])];
  for (std::size_t j = 0; j < hidden_; ++j) hidden[j] = static_cast<T>(code[j / 32] >> j % 32 & 1);
}

template <class T>
void Recent<T>::persist(Archive& archive) {
  archive("means", means_);
  archive("codes", codes_);
  archive.require(means_.size() == visible_ + hidden_ &&
                      std::ranges::all_of(means_, [](T mean) { return mean >= 0 && mean < 2; }),
                  "means");
  archive.require(codes_.size() == place(capacity) && codes_[0] < 2 * capacity, "codes");
}

template class Recent<float>;
template class Recent<double>;

}  // namespace widrow::detail
