// The conformance cases through widrow::Model.
#include <widrow/model.hpp>

#include "harness.h"

namespace {

using namespace widrow;

Results make(Model& model, const conformance_call& call) {
  std::vector<Input> list;
  for (const widrow_array& array : std::span(call.arrays, call.array_count)) {
    Shape shape;
    for (int axis = 0; axis < array.rank; ++axis) shape.append(array.shape[axis]);
    list.push_back({array.name, View(array.data, static_cast<DType>(array.dtype), shape)});
  }
  const Inputs arrays(list);
  const std::string_view name = call.name;
  Results results;
  if (name == "fit") {
    model.fit(arrays);
  } else if (name == "partial_fit") {
    model.partial_fit(arrays,
                      call.epochs == WIDROW_UNTIL_DONE ? std::nullopt : std::optional(call.epochs));
  } else if (name == "assign") {
    model.assign(arrays, call.arguments);
  } else if (name == "arrays") {
    for (const char* wanted : std::span(call.expected, call.expected_count)) {
      results.add(wanted, model.array(wanted));
    }
  } else if (name == "report") {
    const Report report = model.report();
    results.add("stop", Array::scalar(static_cast<int>(report.stop)));
    results.add("epochs", Array::scalar(report.epochs));
  } else {
    results = model.call(name, arrays, call.arguments);
  }
  return results;
}

const char* run(const conformance_case* test) try {
  Model model(test->model);
  for (std::size_t i = 0; i < test->call_count; ++i) {
    for (const auto& [name, array] : make(model, test->calls[i])) {
      const Shape& shape = array.shape();
      const widrow_array result{name.c_str(),
                                array.data(),
                                static_cast<int>(array.dtype()),
                                static_cast<int>(shape.rank()),
                                {shape[0], shape[1], shape[2], shape[3]}};
      conformance_offer(i, &result);
    }
    if (test->resume != 0) model = Model::from_bytes(model.to_bytes());
  }
  return nullptr;
} catch (const Error& error) {
  static std::string text;
  return (text = error.what()).c_str();
}

}  // namespace

int main(int argc, char** argv) { return conformance_main(argc, argv, run); }
