// A kernel of the ABI as the runner's subject. Its operation's declaration supplies the inputs and the
// oracle.
#pragma once

#include <map>
#include <memory>

#include "testbed/build/builder.hpp"
#include "testbed/operation/gates/routes.hpp"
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
  [[nodiscard]] std::string case_of(const Rejection& rejection) const override {
    return rejection.failing_case ? rejection.failing_case->text(operation()) : "";
  }
  void complete(Verdict& verdict) const override;

  [[nodiscard]] bool on_gpu() const { return options.gpu.has_value(); }
  [[nodiscard]] const Description& kernel() const { return kernel_; }
  [[nodiscard]] const Operation& operation() const { return operations().at(kernel_.operation); }
  [[nodiscard]] bool lists(std::int32_t activation) const {
    return reference::lists_activation(kernel_.operation, kernel_.activations, activation);
  }
  [[nodiscard]] Precision precision() const { return {Type{kernel_.storage}, Type{kernel_.arithmetic}}; }
  [[nodiscard]] const std::optional<Case>& only_case() const { return only_case_; }
  /// The nearest case that asks for nothing that the kernel has declared an omission.
  [[nodiscard]] Case within_claims(Case test_case) const;
  /// What a worker is told to load.
  [[nodiscard]] const std::string& loadable() const { return loadable_; }
  /// Null for a kernel that is linked into this program.
  [[nodiscard]] Builder* builder() { return builder_.get(); }
  /// What a worker loads to time the kernel against: `options.against`, which is built once, or a built-in.
  const std::string& baseline();
  [[nodiscard]] WorkerSetup worker_setup() const;

  /// This kernel on the host shim: itself, or beside a GPU a second build. Null if the shim cannot run it.
  [[nodiscard]] KernelUnderTest* on_shim();
  [[nodiscard]] const std::string& why_no_shim() const { return why_no_shim_; }
  /// The numbers in its source, if it has one.
  [[nodiscard]] std::span<const double> constants() const;
  const gates::Routes& routes();
  /// On the shim, the probes that no call has passed so far.
  const std::vector<Builder::Probe>& unreached();

  // For the verdict.
  void note_tried(const perceptile_dims& dims) { sizes_[as_tuple(dims)] = true; }
  void note_declined(const perceptile_dims& dims) { sizes_.emplace(as_tuple(dims), false); }
  [[nodiscard]] std::vector<perceptile_dims> sizes(bool tried) const;
  std::optional<std::vector<std::string>> unreached_lines;
  std::string untried;  ///< what keeps it from a pass, though no gate has failed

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
  std::string build_alone();
  void build_twin();

  TemporaryFolder folder_;
  std::unique_ptr<Builder> builder_, baseline_builder_;
  std::string loadable_, baseline_;
  std::optional<Resources> resources_;
  Description kernel_;
  std::vector<perceptile_dims> declined_;
  std::optional<Snapshot> snapshot_;
  std::optional<Case> only_case_;
  std::optional<gates::Routes> routes_;
  std::vector<Builder::Probe> unreached_;
  std::map<decltype(as_tuple({})), bool> sizes_;  ///< whether each was tried or declined
  Options twin_options_;
  std::unique_ptr<KernelUnderTest> twin_;
  std::string why_no_shim_;
  std::unique_ptr<Worker> worker_;
};

namespace gates {

Finding exact(KernelUnderTest& subject);
Finding rounding(KernelUnderTest& subject);
Finding memory(KernelUnderTest& subject);
Finding sanitizers(KernelUnderTest& subject);
Finding coverage(KernelUnderTest& subject);
Finding training(KernelUnderTest& subject);
Finding timing(KernelUnderTest& subject);

/// What the shim's checks make of a case that has failed, if anything.
std::string shim_diagnosis(KernelUnderTest& subject, const Case& test_case);
/// Throws a Rejection if the kernel, on the shim, would leave a part of a huge result unwritten.
void check_huge_calls(KernelUnderTest& on_shim);

/// The checks of other harnesses, for comparison.
Finding allclose_on_five_seeds(KernelUnderTest& subject);
Finding tiny_literals(KernelUnderTest& subject);

}  // namespace gates
}  // namespace perceptile::testbed
