#include "models/mlp/marquardt.hpp"

#include <cmath>

#include "linalg/cholesky.hpp"
#include "linalg/gram.hpp"

namespace widrow::detail {

template <class T>
Marquardt<T>::Marquardt(Mlp<T>& net, const Rows<T>& rows, Scratch& scratch)
    : net_(&net),
      rows_(rows),
      whole_(net, rows, scratch),
      weight_(rows.weight()),
      trial_(scratch.take<T>(net.layout.size())) {
  const auto add = [&](std::size_t place, std::size_t from, std::size_t to) {
    if (!net.free.empty() && net.free[place] == 0) return;
    if (fans_.empty() || fans_.back().from != from || fans_.back().to + fans_.back().units != to)
      fans_.push_back({from, to, 0});
    ++fans_.back().units;
    places_.push_back(place);
  };
  std::size_t from = 1;  // after the constant
  for (const kernels::Layer& layer : net.layout.layers()) {
    for (std::size_t i = 0; i < layer.inputs; ++i, ++from) {
      for (std::size_t j = 0; j < layer.outputs; ++j)
        add(Layout<T>::place(layer, j, i), from, layer.units_before + j);
    }
    for (std::size_t j = 0; net.options.bias && j < layer.outputs; ++j)
      add(layer.bias + j, 0, layer.units_before + j);
  }
}

template <class T>
void Marquardt<T>::linearise(const Rows<T>& given, double* lines) const {
  Scratch scratch;
  const Rows<T> rows = given.expanded(true, scratch);
  const auto& mlp = kernels::use<kernels::Mlp<T>>();
  const Layout<T>& layout = net_->layout;
  const kernels::Topology net = layout.network();
  const std::size_t count = rows.order.size();
  const std::size_t outputs = net_->outputs;
  const std::size_t x_row = layout.first().input_pitch;
  T* x = scratch.take<T>(count * x_row);
  T* y = scratch.take<T>(count * layout.last().pitch);
  T* work = product_workspace<T>(scratch);
  const kernels::Block<T> units{scratch.take<T>(count * layout.units()), count, 0,
                                layout.slopes(count, scratch)};
  const kernels::Block<T> signals{scratch.take<T>(count * outputs * layout.units()),
                                  count * outputs};
  kernels::Layer of_targets{};
  of_targets.inputs = outputs;
  of_targets.input_pitch = layout.last().pitch;
  mlp.gather(of_targets, rows.dataset.y, rows.order.data(), count, y);
  mlp.gather(layout.first(), rows.dataset.x, rows.order.data(), count, x);
  mlp.forward(net, net.depth, net_->parameters(), x, x_row, count, units, work);
  mlp.seed(net, units, count, signals);
  mlp.backward(net, net_->parameters(), units, count, outputs, signals, work);

  const auto row_of = [](kernels::Block<T> block, const kernels::Layer& layer, std::size_t r) {
    return block.values + block.rows * layer.units_before + r * layer.pitch;
  };
  auto* from = scratch.take<double>(1 + x_row + layout.units());
  auto* to = scratch.take<double>(layout.units());
  from[0] = 1;
  for (std::size_t r = 0; r < count; ++r, x += x_row, y += layout.last().pitch) {
    const double root = std::sqrt(rows.part(r, 1).weight() / weight_);
    double* next = std::copy_n(x, net_->inputs, from + 1);
    for (const kernels::Layer& layer : layout.layers())
      next = std::copy_n(row_of(units, layer, r), layer.outputs, next);
    for (std::size_t k = 0; k < outputs; ++k) {
      for (const kernels::Layer& layer : layout.layers()) {
        const T* signal = row_of(signals, layer, r * outputs + k);
        for (std::size_t j = 0; j < layer.outputs; ++j)
          to[layer.units_before + j] = root * signal[j];
      }
      for (const Fan& fan : fans_) {
        lines = std::transform(to + fan.to, to + fan.to + fan.units, lines,
                               [input = from[fan.from]](double signal) { return input * signal; });
      }
      *lines++ = root * (y[k] - (next - outputs)[k]);
    }
  }
}

template <class T>
Matrix<double> Marquardt<T>::normal_equations() const {
  const std::size_t n = places_.size();
  const std::size_t outputs = net_->outputs;
  const std::size_t together = std::max<std::size_t>(kernels::Panel::depth / outputs, 1);
  const auto add = [&](std::size_t first, std::size_t count, Matrix<double>& sum) {
    Scratch scratch;
    auto* lines = scratch.take<double>(together * outputs * (n + 1));
    for (std::size_t done = 0; done < count; done += together) {
      const Rows<T> part = rows_.part(first, count).part(done, together);
      linearise(part, lines);
      add_gram({lines, n + 1}, part.order.size() * outputs, sum);
    }
  };
  return sum_over_rows(rows_.order.size(), static_cast<double>(outputs * n * n), n, n + 1, add);
}

/// MacKay's rule (1992). The data determine the share 1 - decay inverse(J'J + decay I) of a
/// parameter. The prior variance is the sum of squares over those shares, the noise is
/// the squared error over the targets that they leave, and the decay is the ratio of the two.
template <class T>
void Marquardt<T>::weigh_evidence(const Matrix<double>& normal, double error) {
  const double decay = net_->decay();
  Matrix<double> precision = normal;
  for (std::size_t i = 0; i < places_.size(); ++i) precision[i][i] += decay;
  const std::optional<Cholesky> posterior = Cholesky::of(std::move(precision));
  if (!posterior) return;
  const Buffer<double> variances = posterior->inverse_diagonal();
  double determined = 0;
  double squares = 0;
  for (std::size_t i = 0; i < places_.size(); ++i) {
    determined += std::max(0.0, 1 - decay * variances[i]);
    squares += power(net_->parameters()[places_[i]], 2);
  }
  if (squares == 0 || determined == 0) return;
  const auto outputs = static_cast<double>(net_->outputs);
  const double targets = outputs * net_->seen.size.rows * (1 - net_->options.validation_fraction);
  const double noise = outputs * error / std::max(targets - determined, 1.0);
  // J'J rounds at about the lower bound, and at the upper every weight is as good as 0.
  net_->evident_decay = std::clamp(noise * determined / squares, 1e-14, 1e6);
}

template <class T>
double Marquardt<T>::epoch() {
  constexpr std::size_t steps_before_evidence = 4;
  const std::size_t n = places_.size();
  T* w = net_->parameters();
  if (!error_) error_ = whole_.at(w).error;
  const double error = *error_;
  if (n == 0 || !std::isfinite(error)) return error;
  Matrix<double> normal = normal_equations();
  // Only a batch that is most of the data can speak for it.
  if (net_->follows_evidence() && net_->steps >= steps_before_evidence && net_->share_of_data > 0.5)
    weigh_evidence(normal, error);
  const auto decay = [all = net_->decay(), end = net_->decaying()](std::size_t place) {
    return place < end ? all : 0;
  };
  const auto cost = [&](const T* point, double its_error) {
    double sum = its_error * static_cast<double>(net_->outputs);
    for (const std::size_t place : places_) sum += decay(place) * point[place] * point[place];
    return sum;
  };
  Buffer<double> descent(n);
  double steepest = 0;
  for (std::size_t i = 0; i < n; ++i) {
    descent[i] = normal[i][n] - decay(places_[i]) * w[places_[i]];
    steepest = std::max(steepest, normal[i][i]);
    normal[i][i] += decay(places_[i]);
  }

  // The damping follows Nielsen (1999): it goes by how much of the promised fall came true.
  const double before = cost(w, error);
  double damping = net_->steps == 0 ? steepest / 100 : net_->damping;
  for (std::size_t tries = 1; tries <= 12; damping *= power(2, tries++)) {
    damping = std::max(damping, 1e-15 * steepest);
    Matrix<double> damped = normal;
    for (std::size_t i = 0; i < n; ++i) damped[i][i] += damping;
    const std::optional<Cholesky> system = Cholesky::of(std::move(damped));
    if (!system) continue;
    Buffer<double> step = descent;
    system->solve(step.data(), 1, n);
    const double promised = dense<double>().dot(step.data(), descent.data(), n) +
                            damping * dense<double>().dot(step.data(), step.data(), n);
    if (!(promised > std::numeric_limits<T>::epsilon() * before)) break;
    std::copy_n(w, net_->layout.size(), trial_);
    for (std::size_t i = 0; i < n; ++i) trial_[places_[i]] += static_cast<T>(step[i]);
    const double reached = whole_.at(trial_).error;
    const double gain = (before - cost(trial_, reached)) / promised;
    if (!(gain > 0)) continue;
    std::copy_n(trial_, net_->layout.size(), w);
    net_->damping = damping * std::max(1.0 / 3, 1 - power(2 * gain - 1, 3));
    ++net_->steps;
    error_ = reached;
    return reached;
  }
  net_->damping /= 3;  // or a damping that has grown too large to move at all would stay so
  return error;
}

template class Marquardt<float>;
template class Marquardt<double>;

}  // namespace widrow::detail
