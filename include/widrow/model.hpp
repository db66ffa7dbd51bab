// Model: any widrow model, reached by names. The typed classes, C and Python all stand on it.
#pragma once

#include <widrow/array.hpp>
#include <widrow/error.hpp>
#include <widrow/training.hpp>

#include <cstddef>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace widrow {

namespace detail {
class Settings;
}

/// Copies are deep. Const methods may run in many threads at once; a call that would change a
/// model in use, or use one being changed, throws Failure::busy. A moved-from Model can only be
/// assigned to or destroyed.
class WIDROW_API Model {
 public:
  /// `json` names the kind and its options as Python does: {"model": "MLP", "hidden": [4]}.
  explicit Model(std::string_view json);
  Model(std::string_view kind, std::string_view options, const Hooks& hooks = {});
  Model(const Model& other);
  Model(Model&& other) noexcept;
  Model& operator=(const Model& other);
  Model& operator=(Model&& other) noexcept;
  ~Model();

  [[nodiscard]] static Model load(const std::string& path, const Hooks& hooks = {});
  [[nodiscard]] static Model from_bytes(std::span<const std::byte> bytes, const Hooks& hooks = {});
  /// Atomic: a failure leaves an earlier file at `path` whole.
  void save(const std::string& path, const Hooks& hooks = {}) const;
  [[nodiscard]] std::vector<std::byte> to_bytes(const Hooks& hooks = {}) const;

  [[nodiscard]] std::string_view kind() const;
  /// Every option, as a JSON object.
  [[nodiscard]] std::string options() const;
  /// Changes the options named in a JSON object. Those that shape a fitted model are refused,
  /// with a FixedOptionError.
  void set_options(std::string_view json, const Hooks& hooks = {});
  /// Text that travels with the model. Python keeps column names and text labels here, as JSON.
  [[nodiscard]] std::string notes() const;
  void set_notes(std::string_view notes);

  /// Starts afresh. The model computes in float32 if "X" is float32 and that resolves the targets,
  /// otherwise in float64.
  void fit(const Inputs& data, const Hooks& hooks = {});
  /// Goes on for exactly `epochs`, or with std::nullopt until `tol` or a further `max_epochs`.
  void partial_fit(const Inputs& data, std::optional<std::size_t> epochs = 1,
                   const Hooks& hooks = {});
  /// Starts afresh from given parameters, as Python's from_weights does. The model computes in
  /// float32 if the first array is float32.
  void assign(const Inputs& arrays, std::string_view arguments = "{}", const Hooks& hooks = {});

  [[nodiscard]] bool fitted() const;
  [[nodiscard]] DType dtype() const;
  [[nodiscard]] std::size_t n_inputs() const;
  [[nodiscard]] Report report() const;
  /// `report().warnings`, without copying the errors.
  [[nodiscard]] std::vector<std::string> warnings() const;

  /// What predict returns for `rows` patterns.
  struct Prediction {
    DType dtype;
    Shape shape;
    double work;  ///< Roughly, in multiply-adds.
  };
  [[nodiscard]] Prediction prediction(std::size_t rows) const;
  /// `x` is (rows, inputs).
  [[nodiscard]] Array predict(const View& x, const Hooks& hooks = {}) const;
  /// The same into the caller's memory, with no lock and, once warm, no allocation.
  /// A one-dimensional `x` is one pattern here, since `y` settles the number of rows.
  void predict(const View& x, std::span<float> y, const Hooks& hooks = {}) const;
  void predict(const View& x, std::span<double> y, const Hooks& hooks = {}) const;
  /// A multilayer or RBF network's outputs (rows, outputs) and their derivatives (rows, outputs,
  /// inputs) from one pass, on the same terms. A classifier's outputs are not its labels. `y` may
  /// be empty.
  void value_and_jacobian(const View& x, std::span<float> y, std::span<float> jacobian,
                          const Hooks& hooks = {}) const;
  void value_and_jacobian(const View& x, std::span<double> y, std::span<double> jacobian,
                          const Hooks& hooks = {}) const;

  /// Any other operation, under its Python name. Arrays go in `arrays`, the other arguments in
  /// a JSON object. A lone result is called "result".
  [[nodiscard]] Results call(std::string_view operation, const Inputs& arrays,
                             std::string_view arguments = "{}", const Hooks& hooks = {}) const;

  /// Learned arrays, under their Python names less the final underscore.
  [[nodiscard]] std::vector<std::string> array_names() const;
  [[nodiscard]] Array array(std::string_view name, const Hooks& hooks = {}) const;
  void set_array(std::string_view name, const View& values);

 protected:
  // For the typed classes, whose structs stand in the place of JSON.
  Model(const detail::Settings& options, std::string_view kind, const Hooks& hooks = {});
  /// Takes over `model`, which must be of this kind.
  Model(Model&& model, std::string_view kind);
  void start_from(const Inputs& arrays, const detail::Settings& arguments, const Hooks& hooks = {});
  [[nodiscard]] Results invoke(std::string_view operation, const Inputs& arrays,
                               const detail::Settings& arguments, const Hooks& hooks = {}) const;
  /// The lone result of an operation on the patterns "X".
  [[nodiscard]] Array apply(std::string_view operation, const View& x) const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

/// The library's version, as "major.minor.patch".
WIDROW_API const char* version() noexcept;
/// The kernels in use: "portable", "avx2", "avx512" or "neon". WIDROW_SIMD forces a choice.
WIDROW_API std::string_view simd_path();
/// The paths this build and this CPU can run.
WIDROW_API std::vector<std::string_view> simd_paths();
/// The threads a large job gets when `n_threads` is not set.
WIDROW_API std::size_t default_threads();
/// The names that "model" can take.
WIDROW_API std::vector<std::string_view> model_kinds();

}  // namespace widrow
