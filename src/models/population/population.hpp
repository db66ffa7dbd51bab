#pragma once

#include "models/population/lanes.hpp"
#include "models/population/member.hpp"
#include "models/population/options.hpp"

namespace widrow::detail {

/// What members can say of a row. The last two are for classifiers.
enum class Answer : std::uint8_t { outputs, labels, probabilities };

template <class T>
class PopulationImpl : public Impl {
 public:
  // population.cpp
  static void declare(Table<PopulationImpl> table);
  void configure(PopulationOptions changed);
  [[nodiscard]] Array parameters() const;
  void set_parameters(const View& values);
  /// Every member's errors, end to end.
  [[nodiscard]] Array curves() const;
  /// A member that has stopped holds its last.
  [[nodiscard]] Array responses() const;

  // answers.cpp
  [[nodiscard]] Shape prediction_shape(std::size_t rows) const override;
  [[nodiscard]] double row_work() const override;
  void predict(const View& x, void* y) const override;
  /// For these two, "X" may hold rows for each member.
  [[nodiscard]] Array answers(Answer answer, const Inputs& arrays) const;
  [[nodiscard]] Results hidden_activations(const Inputs& arrays) const;

  // files.cpp
  void persist(Archive& archive) override;
  /// Joins consecutive parts of this population that were fitted elsewhere. "parts" holds their
  /// files end to end and "sizes" the length of each; "curves" and "curve_lengths" are theirs.
  void join(const Inputs& arrays);
  [[nodiscard]] Results member_file(const Inputs& arrays, const MemberArguments& given) const;

  // training.cpp
  void train(const Inputs& data, const TrainingCall& request) override;

 private:
  using Member = detail::Member<T>;

  [[nodiscard]] bool classifies() const { return options_.classifier.has_value(); }
  [[nodiscard]] Answer prediction() const {
    return classifies() ? Answer::labels : Answer::outputs;
  }
  /// What is recorded for a probe.
  [[nodiscard]] Answer response() const {
    return classifies() ? Answer::probabilities : Answer::outputs;
  }

  /// Makes room for so many members.
  void reserve(std::size_t size);
  /// The next member: unfitted, with its options and seed.
  Member& add_member(const MemberOptions& options);
  /// The members' number of parameters, or 0 if they differ in that.
  [[nodiscard]] std::size_t parameters_each() const;
  void persist_shared(Archive& archive);
  void persist_member(Archive& archive, Member& member);
  /// Adds so many members, each only once the file has borne out the one before.
  void load_members(Archive& archive, const MemberOptions& options, std::size_t count);
  /// `leading`, and then the axis of one row's answer, if it has one.
  [[nodiscard]] Shape shape_of(Answer answer, Shape leading) const;
  [[nodiscard]] std::size_t rows_each(const Inputs& arrays) const;
  /// Whether the answer comes from a member's scores, and not from its outputs.
  [[nodiscard]] bool needs_scores(Answer answer) const;
  /// Writes the answers that those `results` come to.
  void give(Answer answer, const Mlp<T>& net, const T* results, std::size_t rows, T* y) const;
  void answer_all(Answer answer, const View& x, T* y) const;
  /// "y", or for classifiers the targets that stand for its labels.
  View read_targets(const Inputs& data, Scratch& scratch);
  [[nodiscard]] std::vector<TrainingSet<T>> read_sets(const Inputs& data, const View& y,
                                                      Scratch& scratch) const;
  /// Gives each classifier a set of its own, if any has class weights. Returns their next state.
  std::vector<ClassWeights> weigh_classes(std::vector<TrainingSet<T>>& sets, const Inputs& data,
                                          Scratch& scratch) const;
  /// Lets regressors and classifiers choose what is "auto", each by its own seed.
  void choose_recipes(std::span<const Runner<T>> runners, const TrainingCall& request);
  /// Refuses a call whose members, errors and records are known not to fit in memory.
  void expect_room(const Examples<T>& examples, const TrainingCall& request, std::size_t probes,
                   std::size_t every) const;
  void start_members(std::span<const Runner<T>> runners);
  void record_responses(const T* probes, std::span<const Runner<T>> learners);
  void summarise();
  /// Turns the members' troubles into one warning or one error. `aimed` says that they ran for
  /// `tol`.
  void conclude(bool aimed, FunctionRef<std::string(std::size_t)> advice);

  PopulationOptions options_;
  std::vector<Member> members_;
  Labels labels_;  ///< Of classifiers.
  std::size_t probes_ = 0;
  std::size_t record_every_ = 1;
};

}  // namespace widrow::detail
