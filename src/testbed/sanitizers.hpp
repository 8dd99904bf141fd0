// Runs calls in a worker that a sanitizer watches: compute-sanitizer on a GPU, or the host shim's checks.
#pragma once

#include <functional>

#include "testbed/worker/worker.hpp"

namespace perceptile::testbed {

inline constexpr double sanitizer_time_factor = 6;
inline constexpr std::string_view compute_sanitizer_tools = "memcheck, synccheck, racecheck and initcheck";

/// Several tools run these at once, each with a worker of its own.
struct SanitizedCalls {
  std::function<void(Worker&)> load;
  std::size_t count = 0;
  /// Makes call `index`. It may throw a Rejection.
  std::function<void(Worker&, std::size_t index)> call;
  /// Adds to a rejection that call `index` was the last to be made.
  std::function<void(Rejection&, std::size_t index)> locate;
};

/// Makes the calls and ends the worker. Throws a Rejection if `tool` finds a fault. Returns why the tool
/// could not run, or nothing if it ran.
std::optional<std::string> run_sanitized(Worker& worker, const std::string& tool,
                                         const SanitizedCalls& calls);

/// `run_sanitized` with each of compute-sanitizer's four tools.
std::optional<std::string> run_compute_sanitizer(const WorkerSetup& setup, const SanitizedCalls& calls);

}  // namespace perceptile::testbed
