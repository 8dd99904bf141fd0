// A translation that is built, and a worker that has loaded it.
#pragma once

#include "testbed/bundle/entry.hpp"
#include "testbed/bundle/expectation.hpp"
#include "testbed/verdict.hpp"

namespace perceptile::testbed::bundle {

/// Thrown when a gate rejects the translation.
struct GateFailure {
  std::string_view gate;
  std::string detail;
  bool broke_limit = false;
};

class Session {
 public:
  /// `gpu` is a card's index, or -1 for the shim. Throws a BuildFailure or NeedsGpu if it does not load.
  Session(Command command, int gpu, std::string shared_object, Entry entry);

  struct Outcome {
    bool tells = false;  ///< the bounds were tight enough for agreement to mean something
    Invoked invoked;     ///< without its images
  };
  /// Calls it on one case, and compares. Throws a GateFailure.
  Outcome check(Expectation& own, int laps = 0, std::int64_t copied_bytes = 0);
  /// Checks a large case, beside a copy that moves as many bytes.
  Bandwidth time(Expectation& own);
  /// For a session under compute-sanitizer: calls it on the cases, ends the worker, and returns the report.
  std::string sanitize(const std::vector<Expectation*>& cases);

  [[nodiscard]] Process& process() { return worker_.process(); }

 private:
  [[nodiscard]] Invoke stage(const Expectation& own) const;

  Worker worker_;
  std::string shared_object_;
  Entry entry_;
};

}  // namespace perceptile::testbed::bundle
