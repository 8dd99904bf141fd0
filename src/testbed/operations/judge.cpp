#include "testbed/operations/judge.hpp"

#include <algorithm>
#include <cmath>
#include <sstream>

namespace perceptile::testbed {
namespace {

double allowed(const Tensor& tensor, const Expected& expected) {
  return expected.slack + tensor.budget.largest * expected.unit;
}

void judge_tensor(const Problem& problem, const Tensor& tensor, const std::vector<float>& values,
                  Judgement& verdict) {
  std::int64_t wrong = 0;
  double squares = 0;
  double worst = -1;
  Mismatch shown;
  for (std::int64_t row = 0; row < tensor.rows; ++row) {
    const bool solved = row % problem.stride == 0;
    for (std::int64_t col = 0; col < tensor.cols; ++col) {
      const double got = values[row * tensor.cols + col];
      if (!solved && std::isfinite(got)) continue;
      const Expected expected =
          solved ? tensor.expected[row / problem.stride * tensor.cols + col] : Expected{};
      const double excess = std::abs(got - expected.value) - expected.slack;
      const double error = excess <= 0 ? 0 : excess / expected.unit;
      const bool right = error <= tensor.budget.largest;
      squares += error * error;
      if (wrong == 0 && (!right || error > worst)) {
        worst = error;
        shown = {tensor.name, row, col, got, expected.value, allowed(tensor, expected)};
      }
      wrong += right ? 0 : 1;
    }
  }
  // The RMS of a few errors can be that of the largest, so the count is padded.
  const double rms = std::sqrt(squares / (static_cast<double>(tensor.expected.size()) + 64));
  if (wrong == 0 && rms <= tensor.budget.rms) {
    verdict.budget_used =
        std::max({verdict.budget_used, worst / tensor.budget.largest, rms / tensor.budget.rms});
    return;
  }
  std::ostringstream text;
  text.precision(9);
  text << shown.tensor << '[' << shown.row << ", " << shown.col << "] is " << shown.got << ", expected "
       << shown.expected;
  text.precision(3);
  if (shown.allowed > 0) text << " within " << shown.allowed;
  if (wrong > 0) text << "; " << wrong << " of " << tensor.size() << " elements are wrong";
  if (wrong == 0) text << "; the RMS error is " << rms << " units, over the limit of " << tensor.budget.rms;
  if (std::isnan(shown.got)) text << " (it was computed, or comes from memory that nothing wrote)";
  verdict.complaint = text.str();
  verdict.element = shown;
}

}  // namespace

Judgement judge(const Problem& problem, const std::vector<std::vector<float>>& results) {
  Judgement verdict;
  for (std::size_t i = 0; i < problem.tensors.size() && verdict.complaint.empty(); ++i) {
    if (problem.tensors[i].is_result()) judge_tensor(problem, problem.tensors[i], results[i], verdict);
  }
  return verdict;
}

bool is_telling(const Problem& problem) {
  return std::ranges::any_of(problem.tensors, [&](const Tensor& result) {
    if (!result.is_result()) return false;
    const auto passes = [&](auto value_at) {
      for (std::size_t i = 0; i < result.expected.size(); ++i) {
        if (!(std::abs(value_at(i) - result.expected[i].value) <= allowed(result, result.expected[i])))
          return false;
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
