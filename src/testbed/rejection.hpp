// How a gate says that the code under test has failed. Decisions go by the cause, and the text is for people.
#pragma once

#include <cstdint>
#include <optional>
#include <stdexcept>
#include <string>

#include "testbed/operation/compare.hpp"

namespace perceptile::testbed {

enum class Failure : std::uint8_t {
  does_not_build,
  forbidden_import,
  missing_from_shim,  ///< it calls a CUDA function that the host shim lacks
  wrong_result,
  guard_violation,  ///< it wrote to a guard band, an input, or an element that the reference leaves alone
  bad_launch,       ///< `launch` returned an error, hid one, or broke a rule of the ABI
  keeps_state,
  nondeterministic,
  out_of_bounds,      ///< the host shim saw an access outside every array
  divergent_barrier,  ///< the host shim saw threads of a block skip a barrier or wait at different ones
  wrong_stream,       ///< the host shim saw work on another stream than the given one
  race,               ///< the host shim saw two threads' accesses with no order between them
  sanitizer_report,   ///< any other fault that the host shim or compute-sanitizer reports
  serial,
  worker_failed,   ///< the worker crashed, met an error, or sent a garbled answer
  limit_exceeded,  ///< on time, memory or output; a retry would take as long
  machine,         ///< no fault of the kernel's: the worker could not get memory or a device
};

/// Beside a GPU, any other failure on the host shim may come from the shim's limits.
inline bool holds_on_gpu(Failure cause) {
  return cause >= Failure::divergent_barrier && cause <= Failure::race;
}

/// Ends a gate.
struct Rejection {
  Failure cause;
  std::string detail;
  std::optional<Case> failing_case{};
  std::optional<Mismatch> element{};
  bool ended_worker = false;
  bool fails_alone = false;  ///< the case needs no earlier call
  int earlier_seeds = 0;     ///< that a replay must run before it reaches this case
  std::string case_text{};   ///< of a case that is no operation's
};

/// The source may be right, but it cannot be verified here.
struct Unsupported : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// The host shim cannot run the source.
struct NeedsGpu : Unsupported {
  explicit NeedsGpu(const std::string& why) : Unsupported("it needs a GPU: " + why) {}
};

}  // namespace perceptile::testbed
