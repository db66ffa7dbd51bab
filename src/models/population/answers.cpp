// What a population's members make of inputs.
#include "models/population/population.hpp"
#include "platform/pace.hpp"

namespace widrow::detail {

template <class T>
Shape PopulationImpl<T>::shape_of(Answer answer, Shape leading) const {
  const Mlp<T>& net = members_[0].net();
  if (answer == Answer::probabilities) {
    leading.append(std::max<std::size_t>(net.outputs, 2));
  } else if (answer == Answer::labels ? labels_.multilabel() : !net.flat) {
    leading.append(net.outputs);
  }
  return leading;
}

template <class T>
Shape PopulationImpl<T>::prediction_shape(std::size_t rows) const {
  return shape_of(prediction(), {members_.size(), rows});
}

template <class T>
double PopulationImpl<T>::row_work() const {
  return members_[0].net().row_work() * static_cast<double>(members_.size());
}

template <class T>
bool PopulationImpl<T>::needs_scores(Answer answer) const {
  return answer == Answer::labels ||
         (answer == Answer::probabilities && goes_by_scores(members_[0].net()));
}

template <class T>
void PopulationImpl<T>::give(Answer answer, const Mlp<T>& net, const T* results, std::size_t rows,
                             T* y) const {
  if (answer == Answer::labels) return labels_.decide(results, 0, rows, y);
  if (answer == Answer::probabilities)
    return to_probabilities(net, labels_.multilabel(), results, y, rows);
  std::copy_n(results, rows * net.outputs, y);
}

template <class T>
void PopulationImpl<T>::answer_all(Answer answer, const View& x, T* y) const {
  constexpr std::size_t block = 384;
  const bool each = x.rank() == 3;
  const std::size_t rows = each ? x.columns() : x.rows();
  const std::size_t outputs = members_[0].net().outputs;
  const std::size_t width = shape_of(answer, {}).size();
  const bool raw = needs_scores(answer);
  const auto take = [&](std::size_t k, const T* results, std::size_t first, std::size_t count) {
    if (!dense<T>().all_finite(results, count * outputs))
      refuse("the result of member ", k, " overflows: X is too large for it");
    give(answer, members_[k].net(), results, count, y + (k * rows + first) * width);
  };
  if (x.sparse()) {
    return paced(members_.size(), rows, [&](std::size_t k) {
      members_[k].net().sparse_blocks(x, raw, nullptr, [&](auto... some) { take(k, some...); });
    });
  }
  Scratch outer;
  const T* all = values_as<T>(x, "X", outer);
  const auto answer_some = [&](std::size_t begin, std::size_t end) {
    Scratch scratch;
    T* results = scratch.take<T>(std::min(block, rows) * outputs);
    Pace pace;
    for (std::size_t first = 0; first < rows; first += block, pace(block * inputs)) {
      const std::size_t count = std::min(block, rows - first);
      for (std::size_t k = begin; k < end; ++k) {
        const Mlp<T>& net = members_[k].net();
        const T* own = all + ((each ? k * rows : 0) + first) * inputs;
        raw ? net.score_rows(own, results, count) : net.predict_rows(own, results, count);
        take(k, results, first, count);
      }
    }
  };
  parallel_ranges(members_.size(), 16, row_work() * static_cast<double>(rows + 4), answer_some);
}

template <class T>
void PopulationImpl<T>::predict(const View& x, void* y) const {
  answer_all(prediction(), x, static_cast<T*>(y));
}

template <class T>
std::size_t PopulationImpl<T>::rows_each(const Inputs& arrays) const {
  const View& x = arrays.at("X");
  if (x.rank() != 3) return patterns(arrays).rows();
  expect_shape(x, "X", {members_.size(), std::max<std::size_t>(x.columns(), 1), inputs});
  return x.columns();
}

template <class T>
Array PopulationImpl<T>::answers(Answer answer, const Inputs& arrays) const {
  Array y = Array::of<T>(shape_of(answer, {members_.size(), rows_each(arrays)}));
  answer_all(answer, arrays.at("X"), y.values<T>().data());
  return y;
}

template <class T>
Results PopulationImpl<T>::hidden_activations(const Inputs& arrays) const {
  const std::size_t rows = rows_each(arrays);
  const std::vector<std::size_t>& hidden = members_[0].net().options.hidden;
  if (std::ranges::any_of(members_,
                          [&](const auto& m) { return m.net().options.hidden != hidden; })) {
    refuse(
        "these members differ in their hidden layers; give the network one `hidden` for all, or ",
        "ask each member for its own activations");
  }
  Results results;
  std::vector<T*> layers;
  for (std::size_t l = 0; l < hidden.size(); ++l) {
    Array array = Array::of<T>({members_.size(), rows, hidden[l]});
    layers.push_back(array.values<T>().data());
    results.add(message("layer.", l), std::move(array));
  }
  const View& x = arrays.at("X");
  Scratch scratch;
  const T* all = x.sparse() ? nullptr : values_as<T>(x, "X", scratch);
  parallel_for(members_.size(), row_work() * static_cast<double>(rows + 16), [&](std::size_t k) {
    const View own =
        x.sparse() ? x : View(all + (x.rank() == 3 ? k * rows * inputs : 0), {rows, inputs});
    for (std::size_t l = 0;
         const auto& layer : members_[k].net().hidden_activations({{"X", own}})) {
      const Array& units = layer.second;
      std::ranges::copy(units.values<T>(), layers[l++] + k * units.size());
    }
  });
  return results;
}

#define WIDROW_INSTANTIATE(T)                                                         \
  template Shape PopulationImpl<T>::shape_of(Answer, Shape) const;                    \
  template Shape PopulationImpl<T>::prediction_shape(std::size_t) const;              \
  template double PopulationImpl<T>::row_work() const;                                \
  template bool PopulationImpl<T>::needs_scores(Answer) const;                        \
  template void PopulationImpl<T>::give(Answer, const Mlp<T>&, const T*, std::size_t, \
                                        std::add_pointer_t<T>) const;                 \
  template void PopulationImpl<T>::predict(const View&, void*) const;                 \
  template Array PopulationImpl<T>::answers(Answer, const Inputs&) const;             \
  template Results PopulationImpl<T>::hidden_activations(const Inputs&) const;
WIDROW_INSTANTIATE(float)
WIDROW_INSTANTIATE(double)
#undef WIDROW_INSTANTIATE

}  // namespace widrow::detail
