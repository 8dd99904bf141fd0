// A translation as the runner's subject, with its sequential function as the oracle.
#pragma once

#include <span>

#include "testbed/function/bundle.hpp"
#include "testbed/function/expectation.hpp"
#include "testbed/verdict.hpp"

namespace perceptile::testbed::function {

/// A translation: CUDA with a launcher or a host wrapper, or plain C++. entry.hpp says how it is called.
struct Candidate {
  std::string text;
  /// Otherwise an irregular input that it gets wrong, unless that is just empty, leaves that gate not run,
  /// with its `failure` set.
  bool is_strict = true;
  bool must_be_parallel = false;  ///< otherwise a serial one passes, and the verdict says that it is
  /// Adds initcheck, and on a GPU compute-sanitizer, which otherwise runs only if the shim cannot.
  bool wants_every_sanitizer = false;
  /// The function was written after the translation, and so could have narrowed a scalar's type unseen.
  bool must_match_types = false;
  bool is_from_model = false;  ///< it may then import only what `Imports::of_function` allows
  std::vector<Input> timed{};  ///< on a GPU, the first of these that the function can run is timed
};

/// The gates are build, exact, rounding, memory, sanitizers, parallel, grid, irregular and timing. A
/// failure's detail is the compiler's message, or a counterexample. On a GPU the shim runs the cases too,
/// since only it sees races on global memory and which thread does the work. The first seed runs `cases`, and
/// each further one draws their arrays' contents anew.
Verdict verify_translation(const Candidate& candidate, Oracle& oracle, std::span<Expectation> cases,
                           const Options& options);

/// `verify_translation` for a bundle that was loaded from `folder`. Throws an Error if its function is at
/// fault.
Verdict verify_against_function(const std::filesystem::path& folder, const Bundle& bundle,
                                const Options& options);

}  // namespace perceptile::testbed::function
