// A kernel of the ABI as the runner's subject. Its operation's declaration supplies the inputs and the
// oracle.
#pragma once

#include <memory>

#include "testbed/build/builder.hpp"
#include "testbed/runner.hpp"
#include "testbed/worker/worker.hpp"

namespace perceptile::testbed {

class KernelUnderTest final : public Subject {
 public:
  /// A worker's start is slow on a busy machine, however quick the kernel.
  static constexpr double start_time_factor = 4;

  /// `name` is a .cu file, "builtin:OP" or "cublas:TYPE".
  KernelUnderTest(std::string name, const Options& settings) : Subject(settings), source(std::move(name)) {}

  const std::string source;

  std::string build() override;
  void load() override;
  std::vector<Gate> gates() override;
  std::vector<Gate> weak_checks() override;
  /// The next question starts another.
  void stop_worker() override { worker_.reset(); }
  void complete(Verdict& verdict) const override;

  [[nodiscard]] bool on_gpu() const { return options.gpu.has_value(); }
  [[nodiscard]] const Description& kernel() const { return kernel_; }
  [[nodiscard]] const Operation& operation() const { return operations().at(kernel_.operation); }
  [[nodiscard]] bool lists(std::int32_t activation) const {
    return reference::lists_activation(kernel_.operation, kernel_.activations, activation);
  }
  [[nodiscard]] Precision precision() const { return {Type{kernel_.storage}, Type{kernel_.arithmetic}}; }
  /// What a worker is told to load.
  [[nodiscard]] const std::string& loadable() const { return loadable_; }
  /// Null for a kernel that is linked into this program.
  [[nodiscard]] Builder* builder() { return builder_.get(); }
  /// What a worker loads to time the kernel against: `options.against`, which is built once, or a built-in.
  const std::string& baseline();
  [[nodiscard]] WorkerSetup worker_setup() const;

  /// Throws a Rejection if the worker gives no answer.
  template <typename Question>
  typename Question::Answer ask(Question& question, double time_factor = 1) {
    try {
      return worker().ask(question, time_factor);
    } catch (const WorkerFailure&) {
      worker_.reset();
      throw;
    }
  }

  /// A case's inputs and expected results. It draws again while zeros, a constant or a copy would pass, and
  /// returns nothing if they always would.
  std::optional<Problem> discriminating_problem(const Case& test_case);
  Problem make_inputs(const Case& test_case, std::uint64_t salt = 0);

 private:
  Worker& worker();

  TemporaryFolder folder_;
  std::unique_ptr<Builder> builder_, baseline_builder_;
  std::string loadable_, baseline_;
  std::optional<Resources> resources_;
  Description kernel_;
  std::vector<perceptile_dims> declined_;
  std::optional<Snapshot> snapshot_;
  std::unique_ptr<Worker> worker_;
};

namespace gates {

Finding exact(KernelUnderTest& subject);
Finding rounding(KernelUnderTest& subject);
Finding memory(KernelUnderTest& subject);
Finding sanitizers(KernelUnderTest& subject);
Finding training(KernelUnderTest& subject);
Finding timing(KernelUnderTest& subject);

/// The checks of other harnesses, for comparison.
Finding allclose_on_five_seeds(KernelUnderTest& subject);
Finding tiny_literals(KernelUnderTest& subject);

}  // namespace gates
}  // namespace perceptile::testbed
