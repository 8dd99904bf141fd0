// Compares results with what the oracle expects.
#pragma once

#include "testbed/operation/operation.hpp"

namespace perceptile::testbed {

struct Mismatch {
  std::string tensor;
  std::int64_t row = 0;
  std::int64_t col = 0;
  double got = 0;
  double expected = 0;
  double allowed = 0;  ///< the distance that `got` may be from `expected`
};

struct ResultCheck {
  double budget_used = 0;   ///< the larger share, of the limit on one error or on the RMS
  std::string complaint{};  ///< empty if the results are right
  std::optional<Mismatch> element{};
};

/// `results` has the values of each of the problem's tensors after the call; an input's are not looked at.
ResultCheck compare_results(const Problem& problem, const std::vector<std::vector<float>>& results);

/// Whether a kernel must do the work to pass: zeros, a constant, the old values and a copy of an input all
/// fail.
bool is_discriminating(const Problem& problem);

}  // namespace perceptile::testbed
