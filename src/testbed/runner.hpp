// The gate runner. It owns the order of the gates, --gate, --seeds, --all, the turns on the GPU and the
// verdict. operation/, function/ and launcher/ each supply a Subject, which brings the cases and the oracle.
#pragma once

#include <functional>

#include "testbed/verdict.hpp"

namespace perceptile::testbed {

/// What a gate says of a subject that it does not reject.
struct Finding {
  bool ran = true;
  std::string detail{};  ///< what was checked, or why the gate could not run
  std::optional<double> budget_used{};
  std::optional<Timing> timing{};
  std::optional<Failure> waived{};  ///< a failure at an optional gate, which counts as not run
};

inline Finding not_run(std::string why) { return {false, std::move(why)}; }

struct Gate {
  std::string name;
  /// Throws a Rejection if the subject fails.
  std::function<Finding()> check;
  bool is_mandatory = false;  ///< it runs with every seed, whichever gates the options name
  bool is_slow = false;       ///< it runs with the first seed only, unless the options name it
  bool is_timed = false;      ///< it needs the GPU to itself
};

/// Code under test. Only workers load it, never this process.
class Subject {
 public:
  explicit Subject(const Options& settings) : options(settings), seed(settings.seed) {}
  Subject(const Subject&) = delete;
  Subject& operator=(const Subject&) = delete;
  virtual ~Subject() = default;

  const Options& options;
  std::uint64_t seed;  ///< for the gate that is running; the runner sets it

  /// The build gate's two halves. `build` compiles and returns the gate's detail, and `load` starts a worker.
  /// Each throws a BuildFailure, a Rejection or Unsupported.
  virtual std::string build() = 0;
  virtual void load() = 0;
  /// The gates after the build, in order. This is asked before the build.
  virtual std::vector<Gate> gates() = 0;
  /// Other harnesses' checks, which do not count towards the verdict.
  virtual std::vector<Gate> weak_checks() { return {}; }
  /// Whether its gates take their turns on the GPU themselves, since most of their time goes on the host.
  [[nodiscard]] virtual bool takes_own_turns() const { return false; }
  /// As --case takes it.
  [[nodiscard]] virtual std::string case_of(const Rejection& rejection) const { return rejection.case_text; }
  /// Follows a rejection, after which a worker is not to be trusted.
  virtual void stop_worker() = 0;
  /// Adds what is known of a subject that has loaded. Sets `reason` if the gates that passed prove too
  /// little.
  virtual void complete(Verdict& verdict) const = 0;
};

/// Safe from several threads, which take turns for a timed gate.
Verdict run_gates(Subject& subject);

/// A pass becomes `unsupported` if a gate that the options name has not run.
void require_named_gates(Verdict& verdict, const Options& options);

}  // namespace perceptile::testbed
