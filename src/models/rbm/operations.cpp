#include "models/rbm/operations.hpp"

#include "data/checks.hpp"
#include "models/rbm/partition.hpp"

namespace widrow::detail {
namespace {

/// Calls `body(values, first, rows, scratch)` on checked blocks of X, across threads.
template <class T, class Body>
void for_blocks(const View& x, Coding coding, double row_work, const Body& body) {
  const auto block = [&](const T* given, std::size_t first, std::size_t rows) {
    Scratch scratch;
    body(unit_values(given, first, rows, x, "X", coding, scratch), first, rows, scratch);
  };
  for_row_blocks<T>(x, "X", row_work, block, true);
}

}  // namespace

template <class T>
void Rbm<T>::for_patterns(const View& x, double passes,
                          FunctionRef<void(std::size_t, const T*, const T*)> body) const {
  const auto products = static_cast<double>(layers_.visible * layers_.hidden);
  const double work = passes * products + 30.0 * layers_.hidden;
  for_blocks<T>(
      x, coding_, work, [&](const T* v, std::size_t first, std::size_t rows, Scratch& scratch) {
        const PaddedRows<T> net(scratch, rows, layers_.hidden);
        layers_.up({v, layers_.visible}, rows, net);
        // A lone block can still keep several threads busy.
        parallel_for(rows, (work - products) * static_cast<double>(rows),
                     [&](std::size_t r) { body(first + r, v + r * layers_.visible, net[r]); });
      });
}

template <class T>
Array Rbm<T>::hidden_means(const Inputs& arrays) const {
  const View& x = patterns(arrays);
  const std::size_t hidden = layers_.hidden;
  Array result = Array::of<T>({x.rows(), hidden});
  T* out = result.values<T>().data();
  for_patterns(x, 1, [&](std::size_t row, const T* /*v*/, const T* net) {
    dense<T>().logistic(net, out + row * hidden, hidden);
  });
  return result;
}

template <class T>
Array Rbm<T>::visible_means(const Inputs& arrays) const {
  const View& z = arrays.at("X");
  expect_width(z, "X", layers_.hidden, kind);
  const std::size_t visible = layers_.visible;
  Array result = Array::of<T>({z.rows(), visible});
  T* out = result.values<T>().data();
  const auto work = static_cast<double>(visible * (layers_.hidden + 30));
  for_blocks<T>(z, Coding::binary, work,
                [&](const T* h, std::size_t first, std::size_t rows, Scratch& scratch) {
                  const PaddedRows<T> net(scratch, rows, visible);
                  layers_.down({h, layers_.hidden}, rows, net);
                  net.for_rows(rows, [&](std::size_t r) {
                    T* mean = out + (first + r) * visible;
                    dense<T>().logistic(net[r], mean, visible);
                    if (coding_ == Coding::bipolar)
                      std::transform(mean, mean + visible, mean, [](T p) { return 2 * p - 1; });
                  });
                });
  return result;
}

template <class T>
Array Rbm<T>::scores(const Inputs& arrays, double passes,
                     FunctionRef<double(std::size_t, const T*, const T*)> score) const {
  const View& x = patterns(arrays);
  Array result = Array::of<double>({x.rows()});
  double* out = result.values<double>().data();
  for_patterns(x, passes,
               [&](std::size_t row, const T* v, const T* net) { out[row] = score(row, v, net); });
  return result;
}

template <class T>
Array Rbm<T>::free_energies(const Inputs& arrays) const {
  return scores(arrays, 1, [&](std::size_t /*row*/, const T* v, const T* net) {
    return layers_.free_energy(v, net);
  });
}

template <class T>
Results Rbm<T>::partition(const Inputs& /*arrays*/, const LogPartitionArguments& given) const {
  const LogPartition found = rbm_log_partition(
      layers_, recent_, given.temperature, Effort::of(given.tol),
      seed_or_fresh(given.random_state ? given.random_state : options_.random_state));
  Results results("value", Array::scalar(found.value));
  results.add("error", Array::scalar(found.error));
  return results;
}

template <class T>
Results Rbm<T>::log_likelihoods(const Inputs& arrays, const EstimateOptions& given) const {
  Array values = free_energies(arrays);
  // A pattern's result must not depend on which call it is in, so no seed is drawn.
  const LogPartition found =
      rbm_log_partition(layers_, recent_, 1, Effort::of(given.tol),
                        given.random_state.value_or(options_.random_state.value_or(0)));
  for (double& value : values.values<double>()) value = -value - found.value;
  Array errors = Array::of<double>(values.shape());
  std::ranges::fill(errors.values<double>(), found.error);
  Results results("result", std::move(values));
  results.add("error", std::move(errors));
  return results;
}

template <class T>
Array Rbm<T>::pseudo_likelihoods(const Inputs& arrays) const {
  return scores(arrays, 30, [&](std::size_t /*row*/, const T* v, const T* net) {
    return layers_.pseudo_likelihood(v, net, 0, inputs);
  });
}

template <class T>
Array Rbm<T>::score_samples(const Inputs& arrays) const {
  return scores(arrays, 1, [&](std::size_t row, const T* v, const T* net) {
    const std::size_t unit = Stream(derived_seed(report.seed, 2), row).below(inputs);
    return layers_.pseudo_likelihood(v, net, unit, unit + 1);
  });
}

template <class T>
Array Rbm<T>::sample(const Inputs& arrays, const RBMSampleOptions& options) const {
  constexpr std::string_view name = "initial_states";
  const std::size_t visible = layers_.visible;
  const View& given = arrays.find(name);
  if (given) expect_width(given, name, visible, kind);
  const std::size_t count = options.n_samples.value_or(given ? given.rows() : 1);
  if (given) expect_shape(given, name, {count, visible});
  const std::uint64_t seed =
      seed_or_fresh(options.random_state ? options.random_state : options_.random_state);
  Array result = Array::of<std::int8_t>({count, visible});
  std::optional<Layers<T>> reverse;
  if (options.n_steps > 1) reverse = layers_.upside_down();
  Buffer<std::uint32_t> starts;
  if (!given && recent_) starts = recent_->by_likeness();
  const double work = static_cast<double>(count) * static_cast<double>(options.n_steps) *
                      static_cast<double>((visible + 30) * (layers_.hidden + 30));
  parallel_ranges(count, count < 256 ? 16 : 32, work, [&](std::size_t begin, std::size_t end) {
    const std::size_t m = end - begin;
    Scratch scratch;
    const PaddedRows<T> v(scratch, m, visible);
    const PaddedRows<T> h(scratch, m, layers_.hidden);
    auto* streams = scratch.take<Stream>(m);
    const auto stream = [=](std::size_t r) -> Stream& { return streams[r]; };
    const T* x = given ? unit_values(rows_as<T>(given, name, begin, m, scratch), begin, m, given,
                                     name, coding_, scratch)
                       : nullptr;
    v.for_rows(m, [&](std::size_t r) {
      streams[r] = Stream(seed, options.first_index + begin + r);
      x != nullptr ? std::copy_n(x + r * visible, visible, v[r]) : std::fill_n(v[r], visible, 0);
    });
    if (recent_ && !starts.empty()) {
      h.for_rows(m, [&](std::size_t r) {
        recent_->recall(starts, seed, options.first_index + begin + r, h[r]);
      });
      layers_.down(h, m, v);
    }
    if (x == nullptr) v.draw(m, stream);
    Pace pace;
    for (std::size_t step = 0; step < options.n_steps;
         ++step, pace((visible + 30) * (layers_.hidden + 30))) {
      layers_.up(v, m, h);
      h.draw(m, stream);
      reverse ? reverse->up(h, m, v) : layers_.down(h, m, v);
      v.draw(m, stream);
    }
    const int off = off_value(coding_);
    v.for_rows(m, [&](std::size_t r) {
      std::transform(v[r], v[r] + visible, &result.values<std::int8_t>()[(begin + r) * visible],
                     [=](T on) { return off + (1 - off) * static_cast<int>(on); });
    });
  });
  return result;
}

template <class T>
const T* unit_values(const T* x, std::size_t first, std::size_t rows, const View& view,
                     std::string_view name, Coding coding, Scratch& scratch) {
  const std::size_t size = rows * view.columns();
  const bool bipolar = coding == Coding::bipolar;
  T* copy = bipolar ? scratch.take<T>(size) : nullptr;
  if (!rbm_kernels<T>().valid(x, size, bipolar)) {
    rows_as<T>(view, name, first, rows, scratch);  // which refuses what is not finite
    const T* stray = std::find_if_not(
        x, x + size, [&](T value) { return rbm_kernels<T>().valid(&value, 1, bipolar); });
    refuse(position(view, name, first * view.columns() + (stray - x)), " is ", *stray,
           ", but the coding is ",
           bipolar ? "\"bipolar\" (-1/+1)" : "\"binary\" (0/1, or probabilities)",
           ". An RBM takes one coding throughout; scale other data to the range 0 to 1");
  }
  if (bipolar) std::transform(x, x + size, copy, [](T sign) { return (sign + 1) / 2; });
  return bipolar ? copy : x;
}

template const float* unit_values(const float*, std::size_t, std::size_t, const View&,
                                  std::string_view, Coding, Scratch&);
template const double* unit_values(const double*, std::size_t, std::size_t, const View&,
                                   std::string_view, Coding, Scratch&);
template class Rbm<float>;
template class Rbm<double>;

}  // namespace widrow::detail
