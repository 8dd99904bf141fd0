// The testbed's entry points: one source, a suite, and the cache of verified binaries.
#pragma once

#include <filesystem>
#include <functional>

#include "testbed/baseline.hpp"
#include "testbed/launcher/task.hpp"

namespace perceptile::testbed {

/// Puts a .cu file, a bundle's folder, "builtin:OP" or "cublas:TYPE" through the gates. Throws an Error only
/// if the source cannot be read or the machine lacks a compiler. Safe from several threads.
Verdict verify(const std::string& source, const Options& options);

struct Suite {
  std::string folder;    ///< of .cu and .check files; with none, the built-in kernels
  std::string baseline;  ///< a file to compare the speeds with
  std::string save;      ///< a file to write the speeds to
  int jobs = 1;
  /// Reads a .check file, which holds the arguments of `check`.
  std::function<launcher::Task(const std::string& file)> read_task;
  /// Told of each verdict as it comes, one call at a time.
  std::function<void(const Verdict&)> on_verdict = [](const Verdict&) {};
};

struct SuiteResult {
  std::vector<Verdict> verdicts;  ///< in the order of their names
  std::vector<Change> changes{};
};

SuiteResult verify_suite(const Suite& suite, const Options& options);

struct Prepared {
  std::filesystem::path shared_object;  ///< empty unless the kernel has passed
  std::optional<Verdict> verdict;       ///< none if it had passed before
};

/// For `perceptile train --kernel`: the very binary that has passed every gate but timing, from a .cu file or
/// a bundle. It is built and verified anew when the source, a header, the compiler, the architecture or this
/// program's version has changed.
Prepared prepare(const std::string& source, Options options);

}  // namespace perceptile::testbed
