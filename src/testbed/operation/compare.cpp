#include "testbed/operation/compare.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace perceptile::testbed {
namespace {

double allowed(const Tensor& tensor, const Expected& expected) {
  return expected.slack + tensor.budget.largest * expected.unit;
}

double error_of(double got, const Expected& expected) {
  const bool agrees = std::isnan(expected.value)
                          ? !std::isfinite(got)
                          : got == expected.value || (expected.may_be_nan && std::isnan(got));
  if (agrees) return 0;
  const double excess = std::abs(got - expected.value) - expected.slack;
  return excess <= 0 ? 0 : excess / expected.unit;
}

void compare_tensor(const Problem& problem, const Tensor& tensor, const std::vector<float>& values,
                    ResultCheck& check) {
  std::int64_t wrong = 0;
  double squares = 0;
  double worst = -1;
  Mismatch shown;
  for (std::int64_t row = 0; row < tensor.rows; ++row) {
    const bool has_expected = row % problem.stride == 0;
    for (std::int64_t col = 0; col < tensor.cols; ++col) {
      const double got = values[row * tensor.cols + col];
      if (!has_expected && std::isfinite(got)) continue;
      const Expected expected =
          has_expected ? tensor.expected[row / problem.stride * tensor.cols + col] : Expected{};
      const double error = error_of(got, expected);
      const bool right = error <= tensor.budget.largest;
      squares += error * error;
      if (wrong == 0 && (!right || error > worst)) {
        worst = error;
        shown = {.tensor = tensor.name,
                 .row = row,
                 .col = col,
                 .got = got,
                 .expected = expected.value,
                 .allowed = allowed(tensor, expected)};
      }
      wrong += right ? 0 : 1;
    }
  }
  // The RMS of a few errors can be that of the largest, so the count is padded.
  const double rms = std::sqrt(squares / (static_cast<double>(tensor.expected.size()) + 64));
  if (wrong == 0 && rms <= tensor.budget.rms) {
    check.budget_used = std::max({check.budget_used, worst / tensor.budget.largest, rms / tensor.budget.rms});
    return;
  }
  std::string text = fmt::format("{}[{}, {}] is {:.9g}, expected {:.9g}", shown.tensor, shown.row, shown.col,
                                 shown.got, shown.expected);
  if (shown.allowed > 0) text += fmt::format(" within {:.3g}", shown.allowed);
  text += wrong > 0 ? fmt::format("; {} of {} elements are wrong", wrong, tensor.size())
                    : fmt::format("; the RMS error is {:.3g} units, over the limit of {:.3g}", rms,
                                  tensor.budget.rms);
  if (!std::isfinite(shown.expected)) text += "; an input that is not finite must show in the result";
  check.complaint = std::move(text);
  check.element = shown;
}

}  // namespace

ResultCheck compare_results(const Problem& problem, const std::vector<std::vector<float>>& results) {
  ResultCheck check;
  for (std::size_t i = 0; i < problem.tensors.size() && check.complaint.empty(); ++i) {
    if (!problem.tensors[i].expected.empty()) compare_tensor(problem, problem.tensors[i], results[i], check);
  }
  return check;
}

bool is_discriminating(const Problem& problem) {
  return std::ranges::any_of(problem.tensors, [&](const Tensor& result) {
    if (result.expected.empty()) return false;
    const auto passes = [&](auto value_at) {
      for (std::size_t i = 0; i < result.expected.size(); ++i) {
        if (!(error_of(value_at(i), result.expected[i]) <= result.budget.largest)) return false;
      }
      return true;
    };
    if (passes([](std::size_t) { return 0.0; })) return false;
    if (result.size() > 1 && passes([&](std::size_t) { return result.expected[0].value; })) return false;
    // The identity's result is a copy of its input.
    const bool may_copy =
        problem.source.dims.inputs == 0 && problem.source.dims.activation == PERCEPTILE_IDENTITY;
    return may_copy || std::ranges::none_of(problem.tensors, [&](const Tensor& other) {
             return std::ssize(other.values) == result.size() &&
                    passes([&](std::size_t i) { return other.values[i]; });
           });
  });
}

}  // namespace perceptile::testbed
