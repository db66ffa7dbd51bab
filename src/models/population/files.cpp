// A population in files: its own, a member's, and those of parts that were fitted elsewhere.
#include "models/population/population.hpp"
#include "platform/pace.hpp"

namespace widrow::detail {
namespace {

std::size_t stacked_members(const Archive& archive) {
  return archive.get("members.n_inputs", DType::u64, 1).rows();
}

}  // namespace

template <class T>
void PopulationImpl<T>::persist_shared(Archive& archive) {
  archive("probes", probes_);
  archive("record_every", record_every_);
  if (!classifies()) return;
  std::size_t outputs = labels_.outputs();
  archive("n_outputs", outputs);
  labels_.persist(archive, outputs);
}

template <class T>
void PopulationImpl<T>::persist_member(Archive& archive, Member& member) {
  Mlp<T>& net = member.net();
  persist_fitted(archive, net);
  const Mlp<T>& first = members_[0].net();
  archive.require(
      net.inputs == first.inputs && net.outputs == first.outputs && net.flat == first.flat,
      "n_inputs");
  archive("diverged", member.diverged);
  if (classifies()) {
    archive.require(net.outputs == labels_.outputs(), "n_outputs");
    member.class_weights.persist(archive, labels_);
  }
  if (probes_ == 0) return;
  archive("responses", member.responses);
  const std::size_t size = member.responses.size();
  archive.require(probes_ <= size && size % shape_of(response(), {probes_}).size() == 0,
                  "responses");
}

template <class T>
void PopulationImpl<T>::load_members(Archive& archive, const MemberOptions& options,
                                     std::size_t count) {
  persist_shared(archive);
  const auto load = [&] { persist_member(archive, add_member(options)); };
  if (archive.has("members.n_inputs"))
    return archive.stacked("members", count, [&](std::size_t /*k*/) { load(); });
  // Format versions 1 and 2 have arrays for each member.
  paced(count, sizeof(Member),
        [&](std::size_t k) { archive.nested(message("members.", k), load); });
}

template <class T>
void PopulationImpl<T>::persist(Archive& archive) {
  if (!archive.loading()) {
    persist_shared(archive);
    return archive.stacked("members", members_.size(),
                           [&](std::size_t k) { persist_member(archive, members_[k]); });
  }
  const std::size_t size = population_size(options_);
  archive.require(
      archive.has(message("members.", size - 1, ".n_inputs")) || stacked_members(archive) == size,
      "members");
  reserve(size);
  load_members(archive, MemberOptions(options_, report.seed), size);
  archive.require(inputs == members_[0].net().inputs, "n_inputs");
}

template <class T>
Results PopulationImpl<T>::member_file(const Inputs& /*arrays*/,
                                       const MemberArguments& given) const {
  if (given.index >= members_.size())
    refuse("there is no member ", given.index, " among ", members_.size());
  Member member = members_[given.index];
  Mlp<T>& net = member.net();
  const Json options = with_network(options_, [&]<MLPRole role>(const BasicMLPOptions<role>&) {
    return to_json(same_options<role>(member.asked()));
  });
  ModelFile file{std::string(net.kind), options.text(), "", {}};
  Archive archive(file, false);
  std::size_t bits = 8 * sizeof(T);
  archive("precision", bits);
  persist_fitted(archive, net);
  Labels labels = labels_;
  if (classifies()) {
    labels.persist(archive, net.outputs);
    member.class_weights.persist(archive, labels);
  }
  const std::vector<std::byte> bytes = encode(file);
  Results results("file", Array(View(bytes.data(), DType::u8, {bytes.size()})));
  results.add("errors", Array(net.report.errors));
  return results;
}

template <class T>
void PopulationImpl<T>::join(const Inputs& arrays) {
  const std::size_t size = population_size(options_);
  const MemberOptions options(options_, report.seed);
  reserve(size);
  const auto expect = [&](bool condition) {
    if (!condition) refuse("these parts do not make a population of ", size);
  };
  const auto take = [&](auto& from, std::size_t count) {
    expect(count <= from.size());
    return std::exchange(from, from.subspan(count)).first(count);
  };

  const Array parts(arrays.at("parts"));
  const Array sizes(arrays.at("sizes"));
  auto bytes = std::as_bytes(parts.values<std::uint8_t>());
  for (const std::int64_t length : sizes.values<std::int64_t>()) {
    ModelFile file = decode(take(bytes, length));
    Archive archive(file, true);
    const std::size_t count = stacked_members(archive);
    const std::size_t probes = probes_;
    expect(count <= size - members_.size());
    load_members(archive, options, count);
    expect(probes == probes_ || count == members_.size());
  }
  const Array all_errors(arrays.at("curves"));
  const Array lengths(arrays.at("curve_lengths"));
  expect(members_.size() == size && bytes.empty() && lengths.size() == size);
  auto errors = all_errors.values<double>();
  for (std::size_t k = 0; k < members_.size(); ++k) {
    const auto own = take(errors, lengths.values<std::int64_t>()[k]);
    members_[k].net().report.errors.assign(own.begin(), own.end());
  }
  inputs = members_[0].net().inputs;
  fitted = true;
  conclude(true, [](std::size_t /*member*/) -> std::string { return "See reports_"; });
}

#define WIDROW_INSTANTIATE(T)                                                                   \
  template void PopulationImpl<T>::persist(Archive&);                                           \
  template Results PopulationImpl<T>::member_file(const Inputs&, const MemberArguments&) const; \
  template void PopulationImpl<T>::join(const Inputs&);
WIDROW_INSTANTIATE(float)
WIDROW_INSTANTIATE(double)
#undef WIDROW_INSTANTIATE

}  // namespace widrow::detail
