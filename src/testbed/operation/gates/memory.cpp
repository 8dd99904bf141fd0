// The gate for what a call does besides its results, and for what it remembers.
#include "testbed/build/symbols.hpp"
#include "testbed/operation/gates/single_calls.hpp"

namespace perceptile::testbed::gates {
namespace {

class MemoryCheck {
 public:
  MemoryCheck(KernelUnderTest& subject, const Problem& problem, std::int64_t workspace)
      : subject_(subject), problem_(problem), workspace_(workspace) {}

  bool run() {
    const std::optional<Results> first = call(problem_, nan_poison, "");
    if (!first) return false;
    // Races and atomics need several tries to show, and a counter that overflows needs many.
    const bool is_smallest =
        subject_.operation().flops(problem_.source.dims) < 1000 && problem_.source.settings[0] == 0;
    const std::int64_t warm_up_calls = !is_smallest ? 0 : subject_.on_gpu() ? 20'000 : 2'000;
    const std::int64_t repeats = !subject_.on_gpu() ? 2 : is_smallest ? 200 : 8;
    const std::optional<Results> again =
        call(problem_, finite_poison, "with other poison in its outputs and workspace, on a later call, ",
             Call::Mode::plain, warm_up_calls, repeats);
    if (subject_.kernel().deterministic != 0 && again != first)
      throw Rejection{Failure::nondeterministic,
                      "it is declared deterministic, but a repeat gave other bits"};
    call(problem_, nan_poison, "replayed from a graph, which holds only the work on its stream, ",
         Call::Mode::graph);
    change_each_input();
    return true;
  }

 private:
  using Results = std::vector<std::vector<float>>;

  std::optional<Results> call(const Problem& problem, std::byte poison, const std::string& circumstance,
                              Call::Mode mode = Call::Mode::plain, std::int64_t warm_up_calls = 0,
                              std::int64_t repeats = 1) {
    Staging staging(problem, subject_.kernel().alignment, workspace_, poison, mode);
    staging.call.warm_up_calls = warm_up_calls;
    staging.call.repeats = repeats;
    const std::optional<Outcome> outcome = run_call(subject_, problem, staging);
    if (!outcome) return {};
    require_right(problem, staging, *outcome, circumstance);
    if (std::string violation = staging.guard_violation(*outcome); !violation.empty())
      throw Rejection{Failure::guard_violation, std::move(violation)};
    if (!outcome->state.empty())
      throw Rejection{Failure::keeps_state,
                      "it keeps state in the device variable " + demangled(outcome->state)};
    if (outcome->repeat > 0)
      throw Rejection{
          Failure::nondeterministic,
          fmt::format("it is declared deterministic, but repeat {} gave other bits", outcome->repeat)};
    return staging.results(*outcome);
  }

  /// Changes one element at a time, at the same address. A cache that samples its inputs overlooks that.
  void change_each_input() {
    Problem changed = problem_;
    Generator generator(problem_.source, subject_.kernel().claims(), subject_.seed + 1);
    for (Tensor& tensor : changed.tensors) {
      if (tensor.values.empty()) continue;
      const std::int64_t at = generator.index(tensor.size());
      const float other = tensor.values[generator.index(tensor.size())];
      const bool is_whole = tensor.type == Type::int32 || !tensor.aligned;
      tensor.values[at] =
          is_whole ? other
                   : generator.held(tensor.values[at] > 0 ? tensor.values[at] - 1 : tensor.values[at] + 1);
      subject_.operation().compute_expected(changed);
      call(changed, nan_poison, fmt::format("after one element of {} was changed, ", tensor.name));
    }
  }

  KernelUnderTest& subject_;
  const Problem& problem_;
  std::int64_t workspace_;
};

}  // namespace

Finding memory(KernelUnderTest& subject) {
  const Operation& operation = subject.operation();
  std::vector<Size> sizes = sizes_for(subject).small;
  if (operation.id != PERCEPTILE_DEFORM) {
    const std::int64_t deep = subject.on_gpu() ? 4099 : 515;
    sizes.insert(sizes.end(), {{3, deep, 5}, {deep, 3, 5}, {3, 5, deep}});
    if (subject.on_gpu()) sizes.insert(sizes.end(), {{129, 255, 131}, {64, 128, 64}, {1, 841, 500}});
  }
  const std::vector<Shape> shapes = fit(subject, sizes, operation.variants, Variants::in_turn);
  CaseList list{subject};
  list.add_routed(subject.routes().cheapest, Values::both_signs);
  list.add(shapes, Values::both_signs, Spacing::padded);
  if (subject.on_gpu()) list.add(shapes, Values::both_signs, Spacing::dense);
  Finding finding =
      check_cases(subject, std::move(list.cases), [&](const Problem& problem, std::int64_t workspace) {
        return MemoryCheck(subject, problem, workspace).run() ? std::optional(0.0) : std::nullopt;
      });
  finding.budget_used.reset();
  // The shim now expects this gate's stream, and the trainer has another.
  if (!subject.on_gpu()) {
    subject.unreached();
    subject.stop_worker();
  }
  return finding;
}

}  // namespace perceptile::testbed::gates
