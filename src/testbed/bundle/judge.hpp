// Puts a translation through the gates, with its sequential function as the oracle.
#pragma once

#include <span>

#include "testbed/bundle/expectation.hpp"
#include "testbed/verdict.hpp"

namespace perceptile::testbed::bundle {

/// A translation: CUDA with a launcher or a host wrapper, or plain C++. entry.hpp says how it is called.
struct Candidate {
  std::string text;
  /// Otherwise an irregular input that it gets wrong leaves that gate not run, with the counterexample.
  bool is_strict = true;
  bool must_be_parallel = false;         ///< otherwise a serial one passes, and the verdict says that it is
  bool wants_compute_sanitizer = false;  ///< on a GPU, even if the shim has checked it
  /// The function was written after it, and so could have narrowed a scalar's type unseen.
  bool must_match_types = false;
  std::vector<Input> timed{};  ///< on a GPU, the first of these that the function can run is timed
};

/// The gates are build, exact, rounding, memory, sanitizers, parallel, irregular and timing. A failure's
/// detail is the compiler's message, or a counterexample. On a GPU the shim runs the cases too, since only it
/// sees races on global memory and which thread does the work.
Verdict judge(const Candidate& candidate, Oracle& oracle, std::span<Expectation> cases,
              const Options& options);

}  // namespace perceptile::testbed::bundle
