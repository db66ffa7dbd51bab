#include "runtime/table.hpp"

#include <charconv>
#include <cmath>

#include "data/checks.hpp"

namespace widrow::detail {
namespace {

/// Every model also has this array, its report's history, which a pickle carries beside the file.
constexpr std::string_view errors_name = "errors";

/// The 2 of "weights.2", for the stem "weights.".
std::optional<std::size_t> number_after(std::string_view stem, std::string_view name) {
  if (!stem.ends_with('.') || !name.starts_with(stem)) return std::nullopt;
  std::size_t number = 0;
  std::from_chars(name.data() + stem.size(), name.data() + name.size(), number);
  return name == message(stem, number) ? std::optional(number) : std::nullopt;
}

std::size_t count_of(const LearnedArray& array, const Impl& model) {
  return array.count ? array.count(model) : 1;
}

template <class Entries>
std::string names_in(const Entries& entries) {
  std::vector<std::string_view> names;
  names.reserve(entries.size());
  for (const auto& entry : entries) names.push_back(entry.name);
  return names.empty() ? "none" : quoted_list(names);
}

/// The declaration of an array, and its layer.
std::pair<const LearnedArray&, std::size_t> find_array(const Interface& interface,
                                                       const Impl& model, std::string_view name) {
  for (const LearnedArray& array : interface.arrays) {
    const std::optional<std::size_t> layer = array.numbered
                                                 ? number_after(message(array.name, "."), name)
                                             : name == array.name ? std::optional<std::size_t>(0)
                                                                  : std::nullopt;
    if (layer && *layer < count_of(array, model)) return {array, *layer};
  }
  const std::vector<std::string> names = interface.array_names(model);
  fail(Failure::unsupported, "this ", model.kind, " has no array \"", name, "\"; it has ",
       quoted_list(std::vector<std::string_view>(names.begin(), names.end())));
}

/// The sparse matrix whose values are `input`.
View from_parts(const Inputs& given, const Input& input) {
  const auto part = [&](std::string_view name) { return given.at(message(input.name, ".", name)); };
  expect_shape(part("shape"), message(input.name, ".shape"), {2});
  const std::vector<double> shape = Array(part("shape")).to_vector();
  if (shape[0] + 1 != static_cast<double>(part("indptr").rows()) ||
      !(shape[1] >= 0 && shape[1] < 0x1p53) || shape[1] != std::floor(shape[1])) {
    refuse(input.name, ".shape must hold the rows and the columns, and ", input.name,
           ".indptr one more number than there are rows");
  }
  return View::compressed(input.view, part("indices"), part("indptr"),
                          static_cast<std::size_t>(shape[1]), input.name);
}

}  // namespace

Inputs Interface::admit(const Inputs& given, std::vector<Input>& room) const {
  const auto has_parts = [&](std::string_view name) {
    return std::ranges::any_of(given, [&](const Input& part) {
      return part.name.starts_with(name) && part.name.substr(name.size()) == ".indptr";
    });
  };
  bool by_parts = false;
  for (const Input& input : given) {
    if (!input.view.sparse() && !has_parts(input.name)) continue;
    if (std::ranges::count(sparse_arrays, input.name) == 0)
      refuse(input.name, " is sparse, and must be dense here; pass ", input.name, ".toarray()");
    by_parts |= !input.view.sparse();
  }
  if (!by_parts) return given;
  for (const Input& input : given) {
    const std::string_view stem = input.name.substr(0, input.name.rfind('.'));
    const std::string_view part = input.name.substr(stem.size());
    if (has_parts(input.name)) {
      room.push_back({input.name, from_parts(given, input)});
    } else if (!given.find(stem) || !has_parts(stem) ||
               (part != ".indices" && part != ".indptr" && part != ".shape")) {
      room.push_back(input);
    }
  }
  return {room};
}

const Operation& Interface::operation(std::string_view kind, std::string_view name) const {
  const auto found = std::ranges::find(operations, name, &Operation::name);
  if (found != operations.end()) return *found;
  fail(Failure::unsupported, kind, " has no operation \"", name, "\"; it has ",
       names_in(operations));
}

std::vector<std::string> Interface::array_names(const Impl& model) const {
  std::vector<std::string> names;
  for (const LearnedArray& array : arrays) {
    for (std::size_t layer = 0; layer < count_of(array, model); ++layer) {
      names.push_back(array.numbered ? message(array.name, ".", layer) : message(array.name));
    }
  }
  return names;
}

Array Interface::get(const Impl& model, std::string_view name) const {
  if (name == errors_name) return Array(model.report.errors);
  const auto [array, layer] = find_array(*this, model, name);
  return array.get(model, layer);
}

void Interface::set(Impl& model, std::string_view name, const View& values) const {
  if (name == errors_name) {
    model.report.errors = Array(values).to_vector();
    return;
  }
  const auto [array, layer] = find_array(*this, model, name);
  if (!array.set) {
    fail(Failure::unsupported, "the array \"", name, "\" of ", model.kind, " cannot be set");
  }
  array.set(model, layer, values);
}

void expect_declared(const Inputs& given, std::span<const Parameter> declared,
                     std::string_view call) {
  for (const Input& input : given) {
    const auto names_it = [&](const Parameter& parameter) {
      return input.name == parameter.name || number_after(parameter.name, input.name) ||
             (input.name == parameter.alias && !input.name.empty());
    };
    if (!input.view || std::ranges::any_of(declared, names_it)) continue;
    refuse(call, " takes no array \"", input.name, "\"; it takes ", names_in(declared));
  }
}

std::vector<Input> by_own_names(const Inputs& given, const Operation& operation) {
  expect_declared(given, operation.arrays, operation.name);
  std::vector<Input> arrays;
  for (Input input : given) {
    if (!input.view) continue;
    const auto aliased = std::ranges::find(operation.arrays, input.name, &Parameter::alias);
    if (aliased != operation.arrays.end()) input.name = aliased->name;
    if (Inputs(arrays).find(input.name)) refuse(input.name, " is given twice");
    arrays.push_back(input);
  }
  return arrays;
}

}  // namespace widrow::detail
