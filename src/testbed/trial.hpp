// One kernel before the gates: what they share. This process never loads the kernel's code.
#pragma once

#include <memory>

#include "testbed/build/builder.hpp"
#include "testbed/verdict.hpp"
#include "testbed/worker/worker.hpp"

namespace perceptile::testbed {

/// Ends a gate.
struct Rejection {
  std::string detail;
  std::optional<Case> failing_case{};
  std::optional<Mismatch> element{};
  bool ended_worker = false;
  bool broke_limit = false;  ///< to try again would take as long
  bool fails_alone = false;  ///< the case needs no earlier call
};

class Trial {
 public:
  /// A worker's start is slow on a busy machine, however quick the kernel.
  static constexpr double start_patience = 4;

  /// Builds the source, unless it names a kernel in this program. The first question loads it.
  Trial(std::string name, const Options& own);

  const std::string source;
  const Options& options;
  std::uint64_t seed;

  [[nodiscard]] bool on_gpu() const { return options.gpu.has_value(); }
  [[nodiscard]] const Description& kernel() const { return kernel_; }
  [[nodiscard]] const Operation& operation() const { return operations().at(kernel_.operation); }
  [[nodiscard]] Precision precision() const { return {Type{kernel_.storage}, Type{kernel_.arithmetic}}; }
  [[nodiscard]] const std::vector<std::string>& forbidden_imports() const { return forbidden_imports_; }
  [[nodiscard]] std::optional<Resources> resources() const { return resources_; }
  /// What a worker is told to load.
  [[nodiscard]] const std::string& loadable() const { return loadable_; }
  /// None for a kernel that is part of this program.
  [[nodiscard]] Builder* builder() { return builder_.get(); }
  /// Builds `options.against` once.
  const std::string& opponent();

  /// A worker that has loaded nothing yet, under `tool` if that is given.
  [[nodiscard]] std::unique_ptr<Worker> fresh_worker(std::vector<std::string> tool = {},
                                                     std::vector<std::string> environment = {}) const;
  /// The next question starts another.
  void dismiss_worker() { worker_.reset(); }

  /// Throws a Rejection if the worker gives no answer.
  template <typename Question>
  typename Question::Answer ask(Question& question, double patience = 1) {
    try {
      return worker().ask(question, patience);
    } catch (const ProcessFailure& failure) {
      const Rejection rejection = rejection_for(failure, *worker_);
      worker_.reset();
      throw Rejection(rejection);
    }
  }
  static Rejection rejection_for(const ProcessFailure& failure, Worker& worker);

  /// Draws a case's inputs, again if zeros, a constant or a copy would pass, and solves it. Nothing if they
  /// always would.
  std::optional<Problem> telling_problem(const Case& own);
  Problem pose(const Case& own, std::uint64_t salt = 0);

 private:
  Worker& worker();

  TemporaryFolder folder_;
  std::unique_ptr<Builder> builder_, opponent_builder_;
  std::string loadable_, opponent_;
  std::vector<std::string> forbidden_imports_;
  std::optional<Resources> resources_;
  Description kernel_;
  std::optional<Snapshot> snapshot_;
  std::unique_ptr<Worker> worker_;
};

}  // namespace perceptile::testbed
