#include "models/rbf/patchwork.hpp"

#include "data/checks.hpp"
#include "models/rbf/interpolation.hpp"

namespace widrow::detail::rbf {
namespace {

/// Calls `use(system, ridge, outputs)` with the system that `net` solved, for each of its ridges
/// and the outputs that have it.
template <class T, class Use>
void with_system(const Network<T>& net, const Use& use) {
  const std::size_t n = net.centers.rows();
  Points points;
  points.z = converted<double>(net.map.apply(net.centers));
  points.y = Matrix<double>(n, 1);
  points.slack = net.slack.empty() ? Buffer<double>(n, 1) : net.slack;
  points.epsilon = std::numeric_limits<T>::epsilon();
  Interpolation system(points, net.hidden().kernel(), net.monomials);
  system.set_widths(net.sigma);
  for (Buffer<std::uint32_t> left = numbers(net.weights.rows()); !left.empty();) {
    const double ridge = net.ridge_of(left[0]);
    const auto alike = std::stable_partition(left.begin(), left.end(),
                                             [&](auto j) { return net.ridge_of(j) != ridge; });
    use(system, ridge, std::span<const std::uint32_t>(alike, left.end()));
    left.erase(alike, left.end());
  }
}

}  // namespace

template <class T>
void Patchwork<T>::build() {
  starts_ = {0};
  for (const Network<T>& net : patches) {
    starts_.push_back(starts_.back() + static_cast<std::int64_t>(net.centers.rows()));
  }
  if (whole()) return;
  const std::size_t inputs = margins.columns();
  Matrix<double> supports = cells;
  for (std::size_t p = 0; p < patches.size(); ++p) {
    dense<double>().add_scaled(supports[p], -1, margins[p], inputs);
    dense<double>().add_scaled(supports[p] + inputs, 1, margins[p], inputs);
  }
  supports_ = BoxTree(supports);
}

template <class T>
void Patchwork<T>::persist(Archive& archive, RBFKernel kernel, std::size_t inputs,
                           std::size_t outputs) {
  if (kernel == RBFKernel::automatic) {
    std::size_t chosen =
        archive.loading() ? 0 : static_cast<std::size_t>(first().hidden().kernel());
    archive("kernel", chosen);
    archive.require(chosen < static_cast<std::size_t>(RBFKernel::automatic), "kernel");
    kernel = static_cast<RBFKernel>(chosen);
  }
  if (archive.loading() ? !archive.has("patch_cells") : whole()) {
    if (archive.loading()) patches.resize(1);
    patches[0].persist(archive, kernel, inputs, outputs);
  } else {
    archive("patch_cells", cells);
    archive("patch_margins", margins);
    archive.require(cells.rows() > 1 && cells.columns() == 2 * inputs, "patch_cells");
    archive.require(margins.rows() == cells.rows() && margins.columns() == inputs &&
                        std::ranges::min(std::span(margins.data(), margins.size())) > 0,
                    "patch_margins");
    archive.stacked("patches", cells.rows(), [&](std::size_t p) {
      if (archive.loading()) patches.emplace_back();
      patches[p].persist(archive, kernel, inputs, outputs);
      archive.require(std::equal(cells[p], cells[p] + inputs, cells[p] + inputs, std::less_equal{}),
                      "patch_cells");
      archive.require(patches[p].sigma.size() == 1, "sigma");
      archive.require(patches[p].tail.rows() == first().tail.rows(), "tail");
    });
  }
  if (archive.loading()) build();
}

template <class T>
double Patchwork<T>::depth(std::size_t patch, std::size_t axis, double x) const {
  const double* cell = cells[patch];
  const double outside = std::max({cell[axis] - x, x - cell[margins.columns() + axis], 0.0});
  return std::max(1 - outside / margins[patch][axis], 0.0);
}

template <class T>
template <class Visit>
double Patchwork<T>::blend(const T* x, const Visit& visit) const {
  if (whole()) return visit(0, 1.0), 1;
  const std::size_t inputs = margins.columns();
  const auto outside = [=](const double* low, const double* high) {
    for (std::size_t j = 0; j < inputs; ++j) {
      if (x[j] < low[j] || x[j] > high[j]) return 1.0;
    }
    return 0.0;
  };
  double total = 0;
  supports_.near(outside, 0, [&](std::size_t p) {
    double say = 1;
    for (std::size_t j = 0; j < inputs; ++j) {
      const double t = depth(p, j, x[j]);
      say *= t * t * (3 - 2 * t);
    }
    if (say > 0) visit(p, say);
    total += say;
  });
  return total;
}

// Each patch answers all the rows that it has a say in at once, and so is read only once.
template <class T>
void Patchwork<T>::predict(const T* x, T* y, std::size_t rows) const {
  if (whole()) return first().predict(x, y, rows);
  const std::size_t inputs = margins.columns();
  const std::size_t outputs = first().weights.rows();
  struct Visit {
    std::uint32_t patch;
    std::uint32_t row;
    double say;
  };
  const std::size_t enough = 4 * rows;
  Scratch scratch;
  auto* visits = scratch.take<Visit>(enough + patches.size());
  T* gathered = scratch.take<T>(rows * (inputs + outputs));
  T* answers = gathered + rows * inputs;
  auto* sums = scratch.take<double>(rows * (outputs + 1));
  double* totals = std::fill_n(sums, rows * outputs, 0.0);
  for (std::uint32_t row = 0; row < rows;) {
    Visit* end = visits;
    for (; row < rows && end < visits + enough; ++row) {
      totals[row] = blend(x + row * inputs, [&](std::size_t p, double say) {
        *end++ = {static_cast<std::uint32_t>(p), row, say};
      });
    }
    std::sort(visits, end, [](const Visit& a, const Visit& b) { return a.patch < b.patch; });
    for (const Visit* run = visits; run < end;) {
      std::size_t count = 0;
      for (; run + count < end && run[count].patch == run->patch; ++count) {
        std::copy_n(x + run[count].row * inputs, inputs, gathered + count * inputs);
      }
      patches[run->patch].predict(gathered, answers, count);
      for (const T* own = answers; count > 0; --count, ++run, own += outputs) {
        for (std::size_t j = 0; j < outputs; ++j) sums[run->row * outputs + j] += run->say * own[j];
      }
    }
  }
  for (std::size_t k = 0; k < rows * outputs; ++k)
    y[k] = static_cast<T>(sums[k] / totals[k / outputs]);
}

template <class T>
void Patchwork<T>::activations(const T* x, T* h, std::size_t rows) const {
  if (whole()) return first().activations(x, h, rows);
  std::fill_n(h, rows * units(), 0);
  for (; rows > 0; --rows, x += margins.columns(), h += units()) {
    const double total = blend(x, [](std::size_t /*patch*/, double /*say*/) {});
    blend(x, [&](std::size_t p, double say) {
      patches[p].activations(x, h + starts_[p], 1);
      for (T& value : std::span(h + starts_[p], h + starts_[p + 1]))
        value *= static_cast<T>(say / total);
    });
  }
}

// Each patch adds its share of its own slope, and of its departure from the blend times the slope
// of the logarithm of its say.
template <class T>
void Patchwork<T>::jacobian(const T* x, T* derivatives, std::size_t rows) const {
  if (whole()) return first().jacobian(x, derivatives, rows);
  const std::size_t inputs = margins.columns();
  const std::size_t outputs = first().weights.rows();
  Scratch scratch;
  T* mean = scratch.take<T>((2 + inputs) * outputs);
  T* own = mean + outputs;
  T* slopes = own + outputs;
  std::fill_n(derivatives, rows * outputs * inputs, 0);
  for (; rows > 0; --rows, x += inputs, derivatives += outputs * inputs) {
    predict(x, mean, 1);
    const double total = blend(x, [&](std::size_t p, double say) {
      patches[p].predict(x, own, 1);
      patches[p].jacobian(x, slopes, 1);
      for (std::size_t i = 0; i < inputs; ++i) {
        const double t = depth(p, i, x[i]);
        const double rise =
            (x[i] < cells[p][i] ? 6 : -6) * (1 - t) / (t * (3 - 2 * t)) / margins[p][i];
        for (std::size_t j = 0; j < outputs; ++j) {
          derivatives[j * inputs + i] +=
              static_cast<T>(say * (slopes[j * inputs + i] + rise * (own[j] - mean[j])));
        }
      }
    });
    for (T& value : std::span(derivatives, outputs * inputs)) value /= static_cast<T>(total);
  }
}

template <class T>
bool Patchwork<T>::has_error_bars() const {
  return std::ranges::none_of(patches, [](const Network<T>& net) { return net.variance.empty(); });
}

template <class T>
void Patchwork<T>::deviations(const T* x, T* out, std::size_t rows) const {
  const std::size_t inputs = first().centers.columns();
  const std::size_t outputs = first().weights.rows();
  struct Visitors {
    Buffer<std::uint32_t> rows;
    Buffer<double> says;
    Matrix<double> deviations;
  };
  Buffer<Visitors> all(patches.size());
  Buffer<double> totals(rows);
  paced(rows, 64, [&](std::size_t i) {
    totals[i] = blend(x + i * inputs, [&](std::size_t p, double say) {
      all[p].rows.push_back(static_cast<std::uint32_t>(i));
      all[p].says.push_back(say);
    });
  });
  for_patches(patches.size(), first().centers.rows(), [&](std::size_t p) {
    Visitors& own = all[p];
    if (own.rows.empty()) return;
    const Network<T>& net = patches[p];
    const Matrix<double> z = converted<double>(net.map.apply(gather(x, inputs, own.rows)));
    own.deviations = Matrix<double>(z.rows(), outputs);
    with_system(net, [&](const Interpolation& system, double ridge, auto group) {
      const Buffer<double> variances = system.variances(ridge, z);
      paced(z.rows(), outputs, [&](std::size_t i) {
        for (const std::size_t j : group) {
          own.deviations[i][j] = std::sqrt(net.variance[j] * variances[i] + net.noise[j]);
        }
      });
    });
  });
  std::fill_n(out, rows * outputs, 0);
  for (const Visitors& own : all) {
    paced(own.rows.size(), outputs, [&](std::size_t k) {
      const std::size_t i = own.rows[k];
      for (std::size_t j = 0; j < outputs; ++j) {
        out[i * outputs + j] += static_cast<T>(own.says[k] / totals[i] * own.deviations[k][j]);
      }
    });
  }
}

template <class T>
void Patchwork<T>::left_out_residuals(T* out) const {
  const std::size_t outputs = first().weights.rows();
  for_patches(patches.size(), first().centers.rows(), [&](std::size_t p) {
    with_system(patches[p], [&](const Interpolation& system, double ridge, auto group) {
      const Buffer<double> b = system.inverse_diagonal(ridge);
      T* own = out + starts_[p] * outputs;
      for (std::size_t l = 0; l < b.size(); ++l, own += outputs) {
        for (const std::size_t j : group) {
          own[j] = static_cast<T>(b[l] > 0 ? patches[p].weights[j][l] / b[l] : NAN);
        }
      }
    });
  });
}

template <class T>
Dataset<T> Patchwork<T>::remembered() const {
  const std::size_t inputs = first().centers.columns();
  const std::size_t outputs = first().weights.rows();
  Dataset<T> data;
  for (std::size_t p = 0; p < patches.size(); ++p, Pace::step()) {
    const Network<T>& net = patches[p];
    Matrix<T> y(net.centers.rows(), outputs);
    net.predict_all(net.centers.data(), y.data(), y.rows());
    for (std::size_t l = 0; l < y.rows(); ++l) {
      const T* x = net.centers[l];
      std::size_t inside = whole() ? inputs : 0;
      while (inside < inputs && depth(p, inside, x[inside]) == 1) ++inside;
      if (inside < inputs) continue;
      const double slack = net.slack.empty() ? 1 : net.slack[l];
      data.x.insert(data.x.end(), x, x + inputs);
      data.weights.push_back(static_cast<T>(1 / slack));
      for (std::size_t j = 0; j < outputs; ++j) {
        data.y.push_back(static_cast<T>(y[l][j] + net.ridge_of(j) * slack * net.weights[j][l]));
      }
    }
  }
  return data;
}

template class Patchwork<float>;
template class Patchwork<double>;

}  // namespace widrow::detail::rbf
