#include "runtime/impl.hpp"

#include "data/checks.hpp"
#include "platform/errors.hpp"

namespace widrow::detail {

Shape Impl::prediction_shape(std::size_t /*rows*/) const {
  fail(Failure::unsupported, kind, " has no operation \"predict\"");
}

void Impl::predict(const View& x, void* /*y*/) const {
  static_cast<void>(Impl::prediction_shape(x.rows()));
}

Shape Impl::jacobian_shape(std::size_t /*rows*/) const {
  fail(Failure::unsupported, kind, " has no operation \"jacobian\"");
}

void Impl::value_and_jacobian(const View& x, void* /*y*/, void* /*jacobian*/) const {
  static_cast<void>(Impl::jacobian_shape(x.rows()));
}

const View& Impl::patterns(const Inputs& arrays) const {
  const View& x = arrays.at("X");
  fitted ? expect_width(x, "X", inputs, kind) : expect_matrix(x, "X");
  return x;
}

void persist_fitted(Archive& archive, Impl& impl) {
  archive("n_inputs", impl.inputs);
  archive.require(impl.inputs > 0 && impl.inputs >> 31 == 0, "n_inputs");
  Report& report = impl.report;
  archive.nested("report", [&] {
    archive("stop", report.stop);
    archive.require(report.stop <= Stop::solved, "stop");
    archive("epochs", report.epochs);
    archive("seed", report.seed);
    archive("rank", report.rank);
    archive("condition", report.condition);
    archive("residual", report.residual);
    std::optional<double> error;
    if (!report.errors.empty()) error = report.errors.back();
    archive("error", error);
    if (archive.loading() && error) report.errors = {*error};
  });
  impl.persist(archive);
  if (archive.loading()) impl.fitted = true;
}

}  // namespace widrow::detail
