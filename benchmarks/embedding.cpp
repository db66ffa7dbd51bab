// One row at a time through a network of two hidden layers: by the header that to_c wrote, by the
// library, by fixed-size Eigen as RTNeural uses it, and by the loops that one would write by hand.
// families/embedding.py compiles this for each network, with HIDDEN and RELU defined.
#include <widrow/widrow.h>

#include <Eigen/Dense>
#include <algorithm>
#include <cmath>

#include "net.h"

namespace {

constexpr int inputs = NET_INPUTS;
constexpr int outputs = NET_OUTPUTS;

/// Without the pragma GCC unrolls the inner loop, vectorises the outer, and takes ten times as
/// long.
template <int count, int n>
void add_rows(const float* factors, const float (*rows)[n], float* __restrict sums) {
  for (int r = 0; r < count; ++r) {
#pragma omp simd
    for (int i = 0; i < n; ++i) sums[i] += factors[r] * rows[r][i];
  }
}

template <int in, int out>
struct Layer {
  alignas(64) float weights[out][in];
  alignas(64) float transposed[in][out];
  alignas(64) float bias[out];
  Eigen::Matrix<float, out, in> matrix;
  Eigen::Matrix<float, out, 1> vector;

  const float* read(const float* parameters) {
    for (int j = 0; j < out; ++j) {
      for (int i = 0; i < in; ++i) matrix(j, i) = weights[j][i] = transposed[i][j] = *parameters++;
    }
    for (int j = 0; j < out; ++j) vector(j) = bias[j] = *parameters++;
    return parameters;
  }
  /// As a textbook has it, or with the inner loop across the outputs, where it can be vectorised.
  template <bool across>
  void forward(const float* x, float* y) const {
    std::copy_n(bias, out, y);
    if constexpr (across && out >= 8) return add_rows<in, out>(x, transposed, y);
    for (int j = 0; j < out; ++j) {
      for (int i = 0; i < in; ++i) y[j] += weights[j][i] * x[i];
    }
  }
  void backward(const float* above, float* below) const {
    std::fill_n(below, in, 0.0F);
    add_rows<out, in>(above, weights, below);
  }
};

Layer<inputs, HIDDEN> first;
Layer<HIDDEN, HIDDEN> second;
Layer<HIDDEN, outputs> third;
widrow_model* model = nullptr;

float unit(float sum) { return RELU ? std::max(sum, 0.0F) : std::tanh(sum); }
float slope(float h) { return RELU ? static_cast<float>(h > 0) : 1 - h * h; }

template <bool across, bool with_jacobian>
void plain(const float* x, float* y, float* jacobian) {
  float a[HIDDEN], b[HIDDEN], above[HIDDEN], below[HIDDEN];
  first.forward<across>(x, a);
  for (float& h : a) h = unit(h);
  second.forward<across>(a, b);
  for (float& h : b) h = unit(h);
  third.forward<across>(b, y);
  for (int k = 0; with_jacobian && k < outputs; ++k) {
    for (int j = 0; j < HIDDEN; ++j) above[j] = third.weights[k][j] * slope(b[j]);
    second.backward(above, below);
    for (int j = 0; j < HIDDEN; ++j) below[j] *= slope(a[j]);
    first.backward(below, jacobian + k * inputs);
  }
}

void eigen(const float* x, float* y, float* /*jacobian*/) {
  const auto hidden = [](const auto& layer, const auto& in) {
    Eigen::Matrix<float, HIDDEN, 1> h = layer.vector;
    h.noalias() += layer.matrix * in;
    if constexpr (RELU) return h.cwiseMax(0.0F).eval();
    return h.array().tanh().matrix().eval();
  };
  const auto h = hidden(second, hidden(first, Eigen::Matrix<float, inputs, 1>::Map(x)));
  Eigen::Matrix<float, outputs, 1>::Map(y).noalias() = third.matrix * h + third.vector;
}

void header(const float* x, float* y, float* /*jacobian*/) { net_predict(x, y); }

void library(const float* x, float* y, float* /*jacobian*/) {
  widrow_predict_f32(model, x, y, 1, inputs, outputs);
}

void library_both(const float* x, float* y, float* jacobian) {
  widrow_value_and_jacobian_f32(model, x, y, jacobian, 1, inputs, outputs);
}

/// Each row is a call, so that no compiler works across rows. If `waiting`, its input depends on
/// the last output, as in a simulation's step; otherwise the processor may overlap the calls.
void run(void (*volatile call)(const float*, float*, float*), const float* x, float* y,
         float* jacobian, int rows, bool waiting) {
  for (float last = 0; rows > 0; --rows, x += inputs, y += outputs, jacobian += outputs * inputs) {
    if (!waiting) {
      call(x, y, jacobian);
      continue;
    }
    float row[inputs];
    for (int i = 0; i < inputs; ++i) row[i] = x[i] + 0 * last;
    call(row, y, jacobian);
    last = *y;
  }
}

}  // namespace

extern "C" int prepare(const char* path, const float* parameters) {
  third.read(second.read(first.read(parameters)));
  return widrow_load(path, &model);
}

#define CONTESTANT(name, call)                                                              \
  extern "C" void name(const float* x, float* y, float* jacobian, int rows, bool waiting) { \
    run(call, x, y, jacobian, rows, waiting);                                               \
  }
CONTESTANT(header_predict, header)
CONTESTANT(header_jacobian, net_value_and_jacobian)
CONTESTANT(library_predict, library)
CONTESTANT(library_jacobian, library_both)
CONTESTANT(plain_predict, (plain<false, false>))
CONTESTANT(plain_jacobian, (plain<false, true>))
CONTESTANT(tuned_predict, (plain<true, false>))
CONTESTANT(tuned_jacobian, (plain<true, true>))
CONTESTANT(eigen_predict, eigen)
