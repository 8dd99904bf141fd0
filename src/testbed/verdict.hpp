// What the testbed is asked, and what it finds.
#pragma once

#include <fmt/format.h>

#include <algorithm>
#include <optional>

#include "perceptile/dataset.hpp"
#include "testbed/build/resources.hpp"
#include "testbed/gpu.hpp"
#include "testbed/rejection.hpp"
#include "testbed/statistics.hpp"

namespace perceptile::testbed {

/// The gates that a kernel faces, in order. A translated function faces no coverage or training, and three
/// gates more.
inline constexpr auto gate_names = std::to_array<std::string_view>(
    {"build", "exact", "rounding", "memory", "sanitizers", "coverage", "training", "timing"});

struct Options {
  std::optional<Gpu> gpu;  ///< with none, kernels run on the host shim
  std::uint64_t seed = 0;
  /// The gates run with this many seeds, counting up; sanitizers and timing only if `gates` names them.
  int seeds = 1;
  std::vector<std::string> gates;  ///< those to run after the build; all if empty
  bool continues_after_failure = false;
  bool skips_timing = false;
  bool skips_steps = false;             ///< time the calls, but no whole training step
  bool weak_checks = false;             ///< also run other harnesses' checks, and take no turns for timing
  std::string only_case;                ///< as `Case::parse` takes it
  std::vector<perceptile_dims> shapes;  ///< to try beside the gates' own
  std::vector<perceptile_dims> timed;   ///< in place of the operation's timed shapes
  std::vector<perceptile_dims> probes;  ///< the verdict lists those that the kernel declines
  std::string against;                  ///< the kernel to time it beside, in place of the built-in one
  double seconds = 0;                   ///< for one call; 0 chooses by the device
  std::int64_t memory_bytes = std::int64_t{8} << 30U;
  const Dataset* data = nullptr;

  [[nodiscard]] std::string place() const {
    return fmt::format("on {}, seed {}", gpu ? gpu->name : "the host shim, not a GPU", seed);
  }
  [[nodiscard]] bool names_gate(std::string_view name) const { return std::ranges::count(gates, name) > 0; }
  [[nodiscard]] bool asks_for(std::string_view name) const { return gates.empty() || names_gate(name); }
};

enum class Status : std::uint8_t { pass, fail, not_run };

struct GateResult {
  std::string name;
  Status status = Status::not_run;
  std::string detail{};
  double seconds = 0;
  std::optional<double> budget_used{};
  /// Why it failed. With the status `not_run`, the gate is optional and this failure does not count.
  std::optional<Failure> failure{};
  std::uint64_t seed = 0;  ///< that repeats the failure, with the next as --seeds
  int seeds = 1;
  std::string failing_case{};  ///< the smallest that was found, as --case takes it
  bool fails_alone = false;    ///< that case needs no earlier call
  std::optional<Mismatch> element{};
};

/// The kernel's time in microseconds, and that time as a multiple of the others'.
struct Speed {
  double microseconds = 0;
  Interval to_baseline;
  Interval control;  ///< the baseline against itself
  std::optional<Interval> to_peer;
};

struct TimedCase {
  std::string name;
  perceptile_dims dims{};
  int calls_per_graph = 0;
  double flops = 0, bytes = 0;
  Speed cold, warm;
};

struct TimedStep {
  std::string name;
  Speed speed;
};

struct Timing {
  std::string baseline;  ///< "built-in", or what `against` named
  std::string peer{};    ///< "cuBLAS" for products, and otherwise "copy"; empty if cuBLAS is missing
  std::vector<TimedCase> cases{};
  std::vector<TimedStep> steps{};
  Speed overall{};  ///< the geometric mean of the warm figures
};

/// A translation's speed on one large input.
struct Bandwidth {
  double bytes = 0;  ///< that the function must read and write
  double microseconds = 0;
  Interval to_copy;  ///< its bytes a second, as a share of those of a copy that moves as many
};

/// What the gates have tried of a kernel.
struct Coverage {
  std::vector<std::string> tried, declined;           ///< sizes
  std::string span;                                   ///< from the least that was tried to the most
  std::optional<std::vector<std::string>> unreached;  ///< each as FILE:LINE, if that was measured
};

struct Verdict {
  enum class Kind : std::uint8_t { pass, reject, unsupported };

  std::string source;
  Kind kind = Kind::unsupported;
  std::string reason;  ///< why it is unsupported
  std::string kernel_name;
  const Operation* operation = nullptr;  ///< none if it did not load, or has a reference of its own
  std::string reference;                 ///< the name of that function
  std::vector<std::string>
      command;         ///< the arguments that repeat it, if they are not `verify` and the source
  std::string replay;  ///< the whole command, if it is another program's
  std::string note;    ///< for the user, after a pass
  Precision precision;
  std::vector<GateResult> gates;
  std::vector<GateResult> weak_checks;
  std::vector<Timing> timings;
  std::uint32_t omissions = 0;
  std::vector<perceptile_dims> declined;  ///< of `Options::probes`
  std::optional<Coverage> coverage;
  std::optional<Resources> resources;
  std::optional<bool> parallel;        ///< of a translation: whether threads share its work
  std::optional<Bandwidth> bandwidth;  ///< of a translation
  double seconds = 0;

  void conclude() {
    kind = first_failure() != nullptr ? Kind::reject : reason.empty() ? Kind::pass : Kind::unsupported;
  }
  [[nodiscard]] bool has_loaded() const { return operation != nullptr || !reference.empty(); }
  [[nodiscard]] std::string_view computes() const {
    return operation != nullptr ? operation->name : reference;
  }
  /// `name` must be that of one of `gates`.
  GateResult& gate(std::string_view name) { return *std::ranges::find(gates, name, &GateResult::name); }
  [[nodiscard]] const GateResult& gate(std::string_view name) const {
    return *std::ranges::find(gates, name, &GateResult::name);
  }
  [[nodiscard]] const GateResult* first_failure() const {
    const auto found = std::ranges::find(gates, Status::fail, &GateResult::status);
    return found == gates.end() ? nullptr : &*found;
  }
};

}  // namespace perceptile::testbed
