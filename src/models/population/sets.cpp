// One call's data, as the training sets of a population's members.
#include "models/population/population.hpp"
#include "platform/pace.hpp"

namespace widrow::detail {
namespace {

/// A view without its first axis, which holds the members.
View of_one_member(const View& view) {
  Shape shape;
  View::Strides strides{};
  for (std::size_t axis = 1; axis < view.rank(); ++axis) {
    shape.append(view.shape()[axis]);
    strides.at(axis - 1) = view.strides().at(axis);
  }
  return {view.data(), view.dtype(), shape, strides};
}

}  // namespace

template <class T>
View PopulationImpl<T>::read_targets(const Inputs& data, Scratch& scratch) {
  const View& y = data.at("y");
  const View& classes = data.find("classes");
  if (!classifies()) {
    if (classes || data.find("class_weight"))
      refuse("classes and class_weight need a network that is an MLPClassifier");
    return y;
  }
  const View& x = data.at("X");
  const bool own = y.rank() == 2 && x.rank() == 3 && y.shape() == Shape{x.rows(), x.columns()};
  const View labels = own ? View(values_as<double>(y, "y", scratch), {y.shape().size()}) : y;
  expect_targets(labels, "y", own ? labels.rows() : x.rank() == 3 ? x.columns() : x.rows());
  if (fitted) {
    labels_.expect_same(classes);
  } else {
    labels_.fit<T>(labels, classes, true);
    for (Member& member : members_) {
      if (labels_.multilabel()) member.adaptive().separate_outputs();
    }
  }
  const View targets = labels_.targets<T>(labels, scratch);
  if (labels_.multilabel() || (!own && x.rank() != 3)) return targets;
  // Beside an X for each member, only so many dimensions say for certain whose targets they are.
  Shape shape{members_.size(), x.columns()};
  if (targets.rank() == 2) shape.append(targets.columns());
  const auto step = static_cast<std::ptrdiff_t>(sizeof(T));
  const std::ptrdiff_t row = targets.strides()[0];
  if (own) expect_shape(y, "y", {members_.size(), x.columns()});
  return {targets.data(),
          targets.dtype(),
          shape,
          {own ? static_cast<std::ptrdiff_t>(x.columns()) * row : 0, row, step}};
}

template <class T>
std::vector<TrainingSet<T>> PopulationImpl<T>::read_sets(const Inputs& data, const View& y,
                                                         Scratch& scratch) const {
  const View& x = data.at("X");
  const std::size_t size = members_.size();
  const View& weights = data.find("sample_weight");
  const bool own_x = x.rank() == 3;
  const View one_x = own_x ? of_one_member(x) : x;
  fitted ? expect_width(one_x, "X", inputs, kind) : expect_matrix(one_x, "X");
  const std::size_t rows = one_x.rows();
  const bool own_y = y.rank() == 3 || (own_x && y.shape() == Shape{size, rows});
  if (own_y && (y.rows() != size || y.columns() != rows)) {
    refuse("a y for each member must have shape (size, rows, outputs), with size ", size, " and ",
           rows, " rows; got ", y.shape());
  }
  const View one_y = own_y ? of_one_member(y) : y;
  expect_targets(one_y, "y", rows);
  if (fitted && one_y.columns() != members_[0].net().outputs) {
    refuse("y has ", one_y.columns(), " columns, but these networks have ",
           members_[0].net().outputs, " outputs");
  }
  const bool own_weights = weights && weights.rank() == 2;
  if (own_x) expect_shape(x, "X", {size, rows, one_x.columns()});
  if (own_weights) expect_shape(weights, "sample_weight", {size, rows});
  const bool shared = !own_x && !own_y;
  const Examples<T> first = shared ? read_pair<T>({"X", x}, {"y", y}, scratch)
                                   : Examples<T>{values_as<T>(x, "X", scratch),
                                                 values_as<T>(y, "y", scratch),
                                                 nullptr,
                                                 rows,
                                                 one_x.columns(),
                                                 one_y.columns(),
                                                 one_y.rank() == 1};
  const T* shared_weights = own_weights ? nullptr : sample_weights<T>(data, rows, scratch);
  std::vector<TrainingSet<T>> sets;
  const std::size_t count = own_x || own_y || own_weights ? size : 1;
  sets.reserve(count);
  paced(count, 256, [&](std::size_t k) {
    Examples<T> own = first;
    own.x += own_x ? k * rows * first.inputs : 0;
    own.y += own_y ? k * rows * first.outputs : 0;
    own.weights = own_weights ? sample_weights<T>(
                                    {{"sample_weight", of_one_member(slice_rows(weights, k, 1))}},
                                    rows, scratch)
                              : shared_weights;
    sets.emplace_back(own);
  });
  return sets;
}

template <class T>
std::vector<ClassWeights> PopulationImpl<T>::weigh_classes(std::vector<TrainingSet<T>>& sets,
                                                           const Inputs& data,
                                                           Scratch& scratch) const {
  std::vector<ClassWeights> next;
  const auto weighs = [](const Member& m) { return m.asked().class_weight.has_value(); };
  if (std::ranges::none_of(members_, weighs)) return next;
  std::vector<TrainingSet<T>> weighted;
  paced(members_.size(), sets[0].examples.rows, [&](std::size_t k) {
    Examples<T> own = sets[k % sets.size()].examples;
    own.weights = next.emplace_back(members_[k].class_weights)
                      .of_rows(members_[k].asked().class_weight, data.find("class_weight"), labels_,
                               own, scratch);
    if (own.weights == nullptr) {  // members in lanes must all have weights, or none
      T* ones = scratch.take<T>(own.rows);
      own.weights = std::fill_n(ones, own.rows, T(1)) - own.rows;
    }
    weighted.emplace_back(own);
  });
  sets = std::move(weighted);
  return next;
}

template View PopulationImpl<float>::read_targets(const Inputs&, Scratch&);
template std::vector<TrainingSet<float>> PopulationImpl<float>::read_sets(const Inputs&,
                                                                          const View&,
                                                                          Scratch&) const;
template std::vector<ClassWeights> PopulationImpl<float>::weigh_classes(
    std::vector<TrainingSet<float>>&, const Inputs&, Scratch&) const;
template View PopulationImpl<double>::read_targets(const Inputs&, Scratch&);
template std::vector<TrainingSet<double>> PopulationImpl<double>::read_sets(const Inputs&,
                                                                            const View&,
                                                                            Scratch&) const;
template std::vector<ClassWeights> PopulationImpl<double>::weigh_classes(
    std::vector<TrainingSet<double>>&, const Inputs&, Scratch&) const;

}  // namespace widrow::detail
