// A model declares what it answers to, once, and the runtime does the look-up, the checks and the
// messages:
//
//   static void declare(Table<Memory> table) {
//     table.fit({"X"});
//     table.operation("recall", {"cues", "known"}, arguments<RecallOptions>, &Memory::recall);
//     table.array("weights", &Memory::weights).set(&Memory::set_weights);
//   }
//
// A handler is a member function, or a lambda that takes the model first.
#pragma once

#include <functional>
#include <memory>

#include "runtime/impl.hpp"
#include "runtime/options.hpp"

namespace widrow::detail {

/// An array that a call may be given. "weights." stands for "weights.0", "weights.1" and so on.
struct Parameter {
  constexpr Parameter(const char* own, const char* other = "") : name(own), alias(other) {}

  std::string_view name;
  /// Callers may use this name instead.
  std::string_view alias;
};

using Parameters = std::initializer_list<Parameter>;

/// Names the struct that holds an operation's other arguments.
template <class Struct>
constexpr std::type_identity<Struct> arguments;

struct Operation {
  std::string_view name;
  std::vector<Parameter> arrays;
  std::function<Results(const Impl&, const Inputs&, const Settings&)> run;
  /// If not, it runs on an unfitted float64 model with the same options.
  bool needs_fit = true;
};

struct LearnedArray {
  std::string_view name;
  /// Whether it is one array a layer: "weights.0", "weights.1" and so on.
  bool numbered = false;
  /// How many a model has. Empty for one.
  std::function<std::size_t(const Impl&)> count{};
  std::function<Array(const Impl&, std::size_t)> get{};
  /// Empty if it cannot be set.
  std::function<void(Impl&, std::size_t, const View&)> set{};
};

/// What one class has declared, as the runtime uses it.
struct Interface {
  [[nodiscard]] const Operation& operation(std::string_view kind, std::string_view name) const;
  [[nodiscard]] std::vector<std::string> array_names(const Impl& model) const;
  [[nodiscard]] Array get(const Impl& model, std::string_view name) const;
  void set(Impl& model, std::string_view name, const View& values) const;

  /// `given` as the model takes it. A sparse matrix may come by names, as "X" with its values,
  /// "X.indices", "X.indptr" and "X.shape"; it is then put together in `room`.
  [[nodiscard]] Inputs admit(const Inputs& given, std::vector<Input>& room) const;

  /// The arrays that may be sparse.
  std::vector<std::string_view> sparse_arrays;
  std::vector<Parameter> training_arrays;
  std::vector<Parameter> weight_arrays;
  /// Empty if the model cannot start from given weights.
  std::function<void(Impl&, const Inputs&, const Settings&)> from_weights;
  std::vector<Operation> operations;
  std::vector<LearnedArray> arrays;
};

/// Refuses any array that `call` does not take.
void expect_declared(const Inputs& given, std::span<const Parameter> declared,
                     std::string_view call);
/// The same, and then the arrays under their own names in place of aliases.
std::vector<Input> by_own_names(const Inputs& given, const Operation& operation);

template <class Model>
class Table {
 public:
  explicit Table(Interface& declared) : declared_(&declared) {}
  /// A class passes its table on to the `declare` of its base.
  template <class Derived>
  Table(const Table<Derived>& other) : declared_(other.declared_) {}

  /// Adds to the arrays that fit and partial_fit take.
  void fit(Parameters arrays) const {
    declared_->training_arrays.insert(declared_->training_arrays.end(), arrays);
  }

  /// Adds to the arrays that may be sparse, in training and in every operation.
  void sparse(std::initializer_list<std::string_view> arrays) const {
    declared_->sparse_arrays.insert(declared_->sparse_arrays.end(), arrays);
  }

  /// `handler(model, arrays, arguments)` fills a fresh model, and marks it fitted.
  template <class Struct, class Handler>
  void from_weights(Parameters arrays, std::type_identity<Struct> /*arguments*/,
                    Handler handler) const {
    declared_->weight_arrays = arrays;
    declared_->from_weights = [=](Impl& model, const Inputs& given, const Settings& settings) {
      run<Struct>(handler, static_cast<Model&>(model), given, settings);
    };
  }
  template <class Handler>
  void from_weights(Parameters arrays, Handler handler) const {
    from_weights(arrays, arguments<NoOptions>, handler);
  }
  void withdraw_from_weights() const { declared_->from_weights = nullptr; }

  /// `handler(model, arrays, arguments)` returns Results, or an Array that is called "result".
  template <class Struct, class Handler>
  Operation& operation(std::string_view name, Parameters arrays,
                       std::type_identity<Struct> /*arguments*/, Handler handler) const {
    const auto call = [=](const Impl& model, const Inputs& given, const Settings& settings) {
      return named(run<Struct>(handler, static_cast<const Model&>(model), given, settings));
    };
    return declared_->operations.emplace_back(Operation{name, arrays, call});
  }
  /// `handler(model, arrays)`, for an operation that takes arrays only.
  template <class Handler>
  Operation& operation(std::string_view name, Parameters arrays, Handler handler) const {
    return operation(name, arrays, arguments<NoOptions>, handler);
  }

  /// The rest of an array's declaration.
  struct Details {
    /// It exists only where `present(model)`.
    template <class Present>
    Details when(Present present) const {
      array.count = on_model(present);
      return *this;
    }
    /// `setter(model, values)` replaces it, or refuses and changes nothing.
    template <class Setter>
    Details set(Setter setter) const {
      array.set = [=](Impl& model, std::size_t /*layer*/, const View& values) {
        std::invoke(setter, static_cast<Model&>(model), values);
      };
      return *this;
    }

    LearnedArray& array;
  };

  /// `getter(model)` returns an Array, or anything that makes a View.
  template <class Getter>
  Details array(std::string_view name, Getter getter) const {
    const auto get = [own = on_model(getter)](const Impl& model, std::size_t /*layer*/) {
      return Array(own(model));
    };
    return {declared_->arrays.emplace_back(LearnedArray{.name = name, .get = get})};
  }

  /// `count(model)` arrays, with `getter(model, layer)` and `setter(model, layer, values)`.
  template <class Count, class Getter, class Setter>
  void layers(std::string_view name, Count count, Getter getter, Setter setter) const {
    declared_->arrays.push_back({name, true, on_model(count),
                                 [=](const Impl& model, std::size_t layer) {
                                   return Array(on_model(getter)(model, layer));
                                 },
                                 [=](Impl& model, std::size_t layer, const View& values) {
                                   std::invoke(setter, static_cast<Model&>(model), layer, values);
                                 }});
  }

 private:
  template <class Other>
  friend class Table;

  template <class Function>
  static auto on_model(Function function) {
    return [=](const Impl& model, auto... rest) -> decltype(auto) {
      return std::invoke(function, static_cast<const Model&>(model), rest...);
    };
  }

  template <class Struct, class Handler, class Self>
  static auto run(const Handler& handler, Self& model, const Inputs& arrays,
                  const Settings& settings) {
    [[maybe_unused]] const auto others = settings.as<Struct>();
    if constexpr (std::is_same_v<Struct, NoOptions>) {
      return std::invoke(handler, model, arrays);
    } else {
      return std::invoke(handler, model, arrays, others);
    }
  }

  static Results named(Results results) { return results; }
  static Results named(Array array) { return {"result", std::move(array)}; }

  Interface* declared_;
};

}  // namespace widrow::detail
