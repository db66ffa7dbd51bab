#include "models/mlp/trials.hpp"

#include <cmath>
#include <numeric>

#include "data/distinct.hpp"
#include "models/mlp/trainer.hpp"

namespace widrow::detail {

template <class T>
Subset<T>::Subset(const Examples<T>& all, std::span<const std::uint32_t> rows) : all_(all) {
  for (const std::size_t row : rows) add(row);
}

template <class T>
Subset<T>::Subset(const Examples<T>& all) : all_(all) {
  group_equal_rows<T>(all.x_rows(), all.y_rows(), [&](std::uint32_t row, std::uint32_t first) {
    if (row == first) return add(row);
    weights_.back() += all.weights != nullptr ? all.weights[row] : 1;
  });
}

template <class T>
void Subset<T>::add(std::size_t row) {
  x_.add(all_.x_rows(), row);
  y_.add(all_.y_rows(), row);
  weights_.push_back(all_.weights != nullptr ? all_.weights[row] : 1);
}

template <class T>
double effective_rows(const Examples<T>& examples) {
  if (examples.weights == nullptr) return static_cast<double>(examples.rows);
  const std::span weights(examples.weights, examples.rows);
  const double largest = std::ranges::max(weights);
  double total = 0;
  double squares = 0;
  for (const T weight : weights) {
    total += weight / largest;
    squares += power(weight / largest, 2);
  }
  return total * total / squares;
}

template <class T>
Trials<T>::Trials(MLPOptions options, const Examples<T>& all, std::size_t rows, std::uint64_t seed)
    : options_(std::move(options)), seed_(seed) {
  constexpr std::size_t stream = 4;
  constexpr std::size_t parts = 5;
  constexpr std::size_t enough_held = 80;
  options_.validation_fraction = 0;
  Buffer<std::uint32_t> order(all.rows);
  Stream(seed, stream).permutation(order);
  std::erase_if(order, [&](auto row) { return all.weights != nullptr && all.weights[row] == 0; });
  order.resize(rows);
  // Dealt out in the order of their targets, so that each part gets its share of a rare class.
  Buffer<T> room(2 * all.outputs);
  std::ranges::stable_sort(order, [&, y = all.y_rows(), n = all.outputs](auto a, auto b) {
    return std::ranges::lexicographical_compare(std::span(y.whole(a, room.data()), n),
                                                std::span(y.whole(b, &room[n]), n));
  });
  for (std::size_t fold = 0; fold < parts && held_rows_ < enough_held; ++fold) {
    Buffer<std::uint32_t> training;
    Buffer<std::uint32_t> held;
    for (std::size_t i = 0; i < rows; ++i)
      ((i + 2 * fold) % parts == 2 ? held : training).push_back(order[i]);
    std::ranges::sort(training);  // for shuffle=False
    folds_.emplace_back(Subset(all, training), Subset(all, held));
    held_rows_ += held.size();
  }
}

template <class T>
double Trials<T>::error(Recipe recipe, double prior) const {
  recipe.course.epochs /= 3;
  std::vector<double> errors(folds_.size());
  parallel_for(folds_.size(), parallel_from * static_cast<double>(folds_.size()),
               [&](std::size_t fold) { errors[fold] = error_in(fold, recipe, prior); });
  const double sum = std::accumulate(errors.begin(), errors.end(), 0.0);
  return std::isfinite(sum) ? sum / static_cast<double>(folds_.size()) : HUGE_VAL;
}

template <class T>
double Trials<T>::error_in(std::size_t fold, Recipe recipe, double prior) const try {
  const auto& [training, held] = folds_[fold];
  recipe.suit(training.examples().rows, prior / effective_rows(training.examples()));
  MLPOptions options = recipe.applied_to(options_);
  Mlp<T> net;
  net.report.seed = seed_;
  net.configure(options);
  net.learn(training.examples(),
            {recipe.course.epochs, [](const Progress&) { return false; }, false});
  options.loss = Loss::squared;
  net.configure(options);
  return error_of(net, held.examples());
} catch (const Error& error) {
  if (error.failure() != Failure::diverged) throw;
  return HUGE_VAL;
}

template class Subset<float>;
template class Subset<double>;
template class Trials<float>;
template class Trials<double>;
template double effective_rows(const Examples<float>&);
template double effective_rows(const Examples<double>&);

}  // namespace widrow::detail
