// A population's members: making and using them.
#include "models/population/population.hpp"

#include "models/kinds.hpp"
#include "platform/pace.hpp"

namespace widrow::detail {
namespace {

/// What a copy of the options holds besides the struct itself.
double listed_bytes(const MLPOptions& o) {
  const auto* rates = std::get_if<std::vector<double>>(&o.learning_rate);
  std::size_t bytes = sizeof(double) * (o.hidden.size() + (rates != nullptr ? rates->size() : 0));
  for (const auto* masks : {&o.fixed, &o.removed}) {
    for (std::size_t l = 0; *masks && l < (*masks)->size(); ++l) {
      const auto& mask = (**masks)[l];
      bytes += sizeof mask;
      for (std::size_t j = 0; mask && j < mask->size(); ++j)
        bytes += sizeof(Connections::value_type) + (*mask)[j].size();
    }
  }
  return static_cast<double>(bytes);
}

auto shaping(const MLPOptions& o) {
  return std::tie(o.hidden, o.activation, o.output, o.init_range, o.bias, o.scale);
}

}  // namespace

template <class T>
void PopulationImpl<T>::declare(Table<PopulationImpl> table) {
  using Self = PopulationImpl;
  table.fit({"X", "y", "sample_weight", "probes", "record_every", "classes", "class_weight"});
  table.sparse({"X", "y", "probes"});
  table.from_weights({"precision", "parts", "sizes", "curves", "curve_lengths"}, &Self::join);
  table.operation("predict", {"X"}, &Impl::predictions<T>);
  table.operation("predict_each", {"X"}, [](const Self& all, const Inputs& arrays) {
    return all.answers(all.prediction(), arrays);
  });
  table.operation("predict_proba", {"X"}, [](const Self& all, const Inputs& arrays) {
    if (!all.classifies()) refuse("predict_proba needs a network that is an MLPClassifier");
    return all.answers(Answer::probabilities, arrays);
  });
  table.operation("hidden_activations", {"X"}, &Self::hidden_activations);
  table.operation("member", {}, arguments<MemberArguments>, &Self::member_file);

  const auto of_each = [&](std::string_view name, auto value) {
    table.array(name, [=](const Self& all) {
      using Element = decltype(value(all.members_[0]));
      Array values = Array::of<Element>({all.members_.size()});
      std::ranges::transform(all.members_, values.values<Element>().begin(), value);
      return values;
    });
  };
  of_each("seeds", [](const Member& m) { return m.net().report.seed; });
  of_each("stops", [](const Member& m) { return static_cast<std::uint8_t>(m.net().report.stop); });
  of_each("diverged", [](const Member& m) { return m.diverged; });
  of_each("epochs",
          [](const Member& m) { return static_cast<std::int64_t>(m.net().report.epochs); });
  table.array("classes", [](const Self& all) { return all.labels_.classes(); })
      .when(&Self::classifies);
  table.array("curves", &Self::curves);
  of_each("curve_lengths",
          [](const Member& m) { return std::int64_t{std::ssize(m.net().report.errors)}; });
  const auto probed = [](const Self& all) { return all.probes_ > 0; };
  table.array("responses", &Self::responses).when(probed);
  table.array("record_every", [](const Self& all) { return Array::scalar(all.record_every_); })
      .when(probed);
  table.array("parameters", &Self::parameters)
      .when([](const Self& all) { return all.parameters_each() > 0; })
      .set(&Self::set_parameters);
}

template <class T>
void PopulationImpl<T>::configure(PopulationOptions changed) {
  if (fitted) {
    if ((!changed.weights.empty() && changed.weights != options_.weights) ||
        (!changed.biases.empty() && changed.biases != options_.biases)) {
      throw FixedOptionError(
          "the weights that members start from cannot change once this Population is fitted; "
          "fit a new one, or set its parameters");
    }
    const bool as_many = population_size(changed) == members_.size();
    const MemberOptions options(changed, report.seed);
    std::vector<MLPOptions> each;
    each.reserve(members_.size());
    paced(members_.size(), sizeof(Member), [&](std::size_t k) {
      if (!as_many || shaping(each.emplace_back(options.of(k))) != shaping(members_[k].asked())) {
        throw FixedOptionError(
            "the number and shape of the networks cannot change once this Population is fitted; "
            "fit a new one");
      }
      members_[k].admit(each[k]);
    });
    for (std::size_t k = 0; k < each.size(); ++k) members_[k].configure(each[k]);
  }
  options_ = std::move(changed);
}

template <class T>
void PopulationImpl<T>::reserve(std::size_t size) {
  const double listed =
      with_network(options_, [](const auto& o) { return listed_bytes(same_options(o)); });
  require_memory((sizeof(Member) + listed) * static_cast<double>(size),
                 message("a population of ", size), "train it in parts, each with its first_index");
  members_.reserve(size);
}

template <class T>
auto PopulationImpl<T>::add_member(const MemberOptions& options) -> Member& {
  return members_.emplace_back(role_of(options_), options.of(members_.size()));
}

template <class T>
std::size_t PopulationImpl<T>::parameters_each() const {
  const std::size_t count = members_[0].net().layout.count();
  const auto as_many = [&](const Member& m) { return m.net().layout.count() == count; };
  return std::ranges::all_of(members_, as_many) ? count : 0;
}

template <class T>
Array PopulationImpl<T>::parameters() const {
  const std::size_t count = parameters_each();
  Array all = Array::of<T>({members_.size(), count});
  for (T* row = all.values<T>().data(); const Member& member : members_)
    member.net().layout.read(member.net().parameters(), std::exchange(row, row + count));
  return all;
}

template <class T>
Array PopulationImpl<T>::curves() const {
  Buffer<double> all;
  for (const Member& member : members_)
    all.insert(all.end(), member.net().report.errors.begin(), member.net().report.errors.end());
  return Array(all);
}

template <class T>
Array PopulationImpl<T>::responses() const {
  const std::size_t frame = shape_of(response(), {probes_}).size();
  std::size_t longest = 0;
  for (const Member& member : members_) longest = std::max(longest, member.responses.size());
  Array records = Array::of<T>(shape_of(response(), {members_.size(), longest / frame, probes_}));
  T* out = records.values<T>().data();
  for (const Member& member : members_) {
    T* const end = out + longest;
    out = std::ranges::copy(member.responses, out).out;
    while (out != end) out = std::copy_n(out - frame, frame, out);
  }
  return records;
}

template <class T>
void PopulationImpl<T>::set_parameters(const View& values) {
  constexpr std::string_view name = "parameters";
  const std::size_t count = parameters_each();
  const bool shared = values.shape() == Shape{count};
  if (!shared) expect_shape(values, name, {members_.size(), count});
  Scratch scratch;
  const T* rows = values_as<T>(values, name, scratch);
  for (std::size_t k = 0; k < members_.size(); ++k)
    members_[k].net().set_parameters(View(rows + (shared ? 0 : k * count), {count}));
}

#define WIDROW_INSTANTIATE(T)                            \
  template void PopulationImpl<T>::reserve(std::size_t); \
  template auto PopulationImpl<T>::add_member(const MemberOptions&) -> Member&;
WIDROW_INSTANTIATE(float)
WIDROW_INSTANTIATE(double)
#undef WIDROW_INSTANTIATE

namespace {}  // namespace

Kind population_kind() {
  return kind_of<PopulationOptions, PopulationImpl>("Population",
                                                    {"network", "vary", "weights", "biases"});
}

}  // namespace widrow::detail
