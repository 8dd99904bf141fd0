// A launcher that is built, and a worker that has loaded it.
#pragma once

#include "testbed/launcher/expected.hpp"
#include "testbed/probes.hpp"

namespace perceptile::testbed::launcher {

/// How a launcher is called.
struct Convention {
  const Binding* binding = nullptr;
  const Domain* domain = nullptr;
  bool on_device = true;  ///< otherwise it takes host pointers, and copies

  [[nodiscard]] std::vector<function::Operand> operands_of(
      const Case& test_case, const std::vector<function::Buffer>& buffers = {}) const;
  /// The case's buffers, and then those of --scratch.
  [[nodiscard]] function::Invoke stage(const Expectation& expectation) const;
};

class Session {
 public:
  enum class Kind : std::uint8_t { gpu, shim, checked_shim };

  /// Builds it. Throws a BuildFailure, or NeedsGpu.
  Session(const PublishedFile& file, Kind kind, const Options& options);

  [[nodiscard]] const Builder& builder() const { return builder_; }
  [[nodiscard]] const Builder::Built& built() const { return built_; }
  [[nodiscard]] const WorkerSetup& setup() const { return setup_; }

  /// Starts a worker unless one is running. Throws a BuildFailure or NeedsGpu if the launcher does not load.
  Worker& worker();
  void stop() { worker_.reset(); }
  /// Of the launcher's parameters and its result, once a worker has started.
  [[nodiscard]] const std::vector<int>& kinds() const { return kinds_; }
  void load(Worker& worker);

  /// Nothing if the launcher declines the case. Throws a Rejection. With `sampled_blocks` nothing is
  /// compared.
  std::optional<Agreement> check(const Convention& convention, Expectation& expectation,
                                 const std::function<void(function::Invoke&)>& adjust = {});
  /// On the shim, in a worker of their own. Those that they reach are taken out of `unreached`.
  /// Empty if the launcher ends that worker.
  function::Rehearse::Answer rehearse(std::vector<std::vector<function::Operand>> calls,
                                      Probes* unreached = nullptr) const;
  /// The probes that no call of `check` has reached.
  const Probes& unreached();

 private:
  Builder builder_;
  Builder::Built built_;
  WorkerSetup setup_;
  std::vector<std::string> environment_;
  std::unique_ptr<Worker> worker_;
  std::vector<int> kinds_;
};

}  // namespace perceptile::testbed::launcher
