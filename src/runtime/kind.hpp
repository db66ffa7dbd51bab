// A kind of model, such as "MLP": its name, its options and its class in each precision.
#pragma once

#include <any>

#include "runtime/table.hpp"

namespace widrow::detail {

/// The checked options of one model.
struct Configuration {
  /// The kind's own struct.
  std::any options;
  /// 0 for the default.
  std::size_t threads = 0;
  std::optional<std::uint64_t> random_state;
};

/// The class that holds a kind's models in one precision.
struct ModelClass {
  std::unique_ptr<Impl> (*make)();
  std::unique_ptr<Impl> (*clone)(const Impl& model);
  void (*configure)(Impl& model, const Configuration& configuration);
  Interface interface;
};

struct Kind {
  [[nodiscard]] const ModelClass& in(DType dtype) const {
    return classes.at(dtype == DType::f32 ? 0 : 1);
  }

  std::string_view name;
  /// `current`, or the defaults if it is empty, with `changes`.
  Configuration (*changed)(const Configuration& current, const Settings& changes);
  /// Every option.
  Json (*json)(const Configuration& configuration);
  /// The options that may change on a fitted model, besides those of the training loop.
  std::vector<std::string_view> adjustable;
  std::array<ModelClass, 2> classes;
};

/// All of them. models/kinds.cpp holds the list.
const std::vector<Kind>& kinds();

/// A Kind's functions, for one struct of options and one class.
template <class Options, template <class> class Model>
struct KindFunctions {
  static const Options& options_of(const Configuration& configuration) {
    return std::any_cast<const Options&>(configuration.options);
  }

  static Configuration changed(const Configuration& current, const Settings& changes) {
    Options options = changes.as(current.options.has_value() ? options_of(current) : Options{});
    Configuration next;
    if constexpr (requires { options.n_threads; }) next.threads = options.n_threads.value_or(0);
    if constexpr (requires { options.random_state; }) next.random_state = options.random_state;
    next.options = std::move(options);
    return next;
  }

  static Json json(const Configuration& configuration) {
    return to_json(options_of(configuration));
  }

  template <class T>
  static ModelClass in() {
    ModelClass made{.make = []() -> std::unique_ptr<Impl> { return std::make_unique<Model<T>>(); },
                    .clone = [](const Impl& model) -> std::unique_ptr<Impl> {
                      return std::make_unique<Model<T>>(static_cast<const Model<T>&>(model));
                    },
                    .configure =
                        [](Impl& model, const Configuration& configuration) {
                          static_cast<Model<T>&>(model).configure(options_of(configuration));
                        },
                    .interface = {}};
    Model<T>::declare(Table<Model<T>>(made.interface));
    return made;
  }
};

/// `kind_of<MLPOptions, Mlp>("MLP", {"momentum"})`
template <class Options, template <class> class Model>
Kind kind_of(std::string_view name, std::initializer_list<std::string_view> adjustable = {}) {
  using F = KindFunctions<Options, Model>;
  return {
      name, F::changed, F::json, adjustable, {F::template in<float>(), F::template in<double>()}};
}

}  // namespace widrow::detail
