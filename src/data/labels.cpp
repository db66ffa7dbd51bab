#include "data/labels.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "data/checks.hpp"
#include "data/sparse.hpp"
#include "linalg/matrix.hpp"
#include "platform/errors.hpp"
#include "platform/pace.hpp"

namespace widrow::detail {
namespace {

/// Sorts a block at a time with the labels found so far, so that Ctrl-C waits for no long sort.
Buffer<double> distinct(const View& labels, std::string_view name) {
  Scratch scratch;
  const double* next = values_as<double>(labels, name, scratch);
  const double* end = next + labels.shape().size();
  Buffer<double> values;
  Pace pace;
  while (next != end) {
    const auto count = std::min<std::size_t>(end - next, Pace::elements + values.size());
    values.insert(values.end(), next, next + count);
    next += count;
    std::ranges::sort(values);
    values.erase(std::unique(values.begin(), values.end()), values.end());
    pace(count);
  }
  values.shrink_to_fit();
  return values;
}

}  // namespace

template <class T>
void Labels::fit(const View& y, const View& classes, bool takes_multilabel) {
  multilabel_ = takes_multilabel && y.columns() > 1;
  if (multilabel_) {
    classes_.resize(y.columns());
    std::iota(classes_.begin(), classes_.end(), 0.0);
    if (classes && distinct(classes, "classes") != classes_)
      refuse("the classes of a multilabel y are the numbers of its columns; leave classes out");
    return;
  }
  const std::string_view name = classes ? "classes" : "y";
  classes_ = distinct(classes ? classes : y, name);
  for (const double label : classes_) {
    if (label != std::floor(label)) {
      refuse("Unknown label type: ", name, " holds continuous values such as ", label,
             "; a classifier needs whole numbers, so use a regressor or recode them");
    }
    if (static_cast<T>(label) != label || std::abs(label) >= 0x1p53) {
      refuse(name, " holds the label ", label,
             ", too large for this model's type; number the classes from 0");
    }
  }
  if (classes_.size() < 2) {
    refuse(name,
           " holds only 1 class, so there is nothing to tell apart; if others come in later "
           "batches, name them all in partial_fit's classes");
  }
}

void Labels::expect_same(const View& classes) const {
  if (classes && distinct(classes, "classes") != classes_) {
    refuse("classes differs from the classes this model was first fitted with");
  }
}

template <class T>
View Labels::targets(const View& y, Scratch& scratch) const {
  if (!multilabel_ && y.columns() != 1)
    refuse("y must hold one label a row; got shape ", y.shape());
  if (multilabel_) {
    const WeightedRows<double> marks = rows_of_view<double>(y, "y", scratch);
    paced(marks.rows, marks.width(), [&](std::size_t row) {
      marks.for_nonzeros(row, [&](std::size_t j, double mark) {
        if (mark == 1) return;
        refuse(position(y, "y", row * marks.columns + j), " is ", mark,
               ", but a multilabel y holds only 0 and 1; or give one label a row");
      });
    });
    return y;
  }
  const double* labels = values_as<double>(y, "y", scratch);
  const Shape shape = outputs() == 1 ? Shape{y.rows()} : Shape{y.rows(), outputs()};
  T* targets = scratch.take<T>(shape.size());
  Pace pace;
  for (std::size_t i = 0; i < y.rows(); ++i) {
    pace(outputs());
    const auto found = std::ranges::lower_bound(classes_, labels[i]);
    if (found == classes_.end() || *found != labels[i]) {
      refuse("y at row ", i, " holds a label that is not among this model's ", classes_.size(),
             " classes; name them all in the classes of the first partial_fit");
    }
    const auto index = static_cast<std::size_t>(found - classes_.begin());
    if (outputs() == 1) {
      targets[i] = static_cast<T>(index);
    } else {
      std::fill_n(targets + i * outputs(), outputs(), T{0});
      targets[i * outputs() + index] = 1;
    }
  }
  return {targets, shape};
}

template <class T>
void Labels::decide(const T* scores, std::size_t first_row, std::size_t rows, T* labels) const {
  const std::size_t width = outputs();
  const bool finite = dense<T>().all_finite(scores, rows * width);
  for (std::size_t i = 0; i < rows; ++i, scores += width) {
    if (!finite && !dense<T>().all_finite(scores, width)) {
      refuse("the result for row ", first_row + i,
             " of X overflows: its values are too large for this model");
    }
    if (multilabel_) {
      std::transform(scores, scores + width, labels + (first_row + i) * width,
                     [](T score) { return score > 0 ? T{1} : T{0}; });
      continue;
    }
    std::size_t best = width == 1 && *scores > 0 ? 1 : 0;
    T highest = *scores;
    for (std::size_t j = 1; j < width; ++j) {  // arithmetic, since a branch would be mispredicted
      best += (j - best) * static_cast<std::size_t>(scores[j] > highest);
      highest = std::max(highest, scores[j]);
    }
    labels[first_row + i] = static_cast<T>(classes_[best]);
  }
}

template void Labels::fit<float>(const View&, const View&, bool);
template void Labels::fit<double>(const View&, const View&, bool);
template View Labels::targets<float>(const View&, Scratch&) const;
template View Labels::targets<double>(const View&, Scratch&) const;
template void Labels::decide(const float*, std::size_t, std::size_t, float*) const;
template void Labels::decide(const double*, std::size_t, std::size_t, double*) const;

}  // namespace widrow::detail
