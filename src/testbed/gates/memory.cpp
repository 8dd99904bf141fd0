// The gate for what a call does besides its results, and for what it remembers.
#include "testbed/build/imports.hpp"
#include "testbed/gates/single_calls.hpp"

namespace perceptile::testbed::gates {
namespace {

class MemoryCheck {
 public:
  MemoryCheck(Trial& trial, const Problem& problem, std::int64_t workspace)
      : trial_(trial), problem_(problem), workspace_(workspace) {}

  bool run() {
    const std::optional<Results> first = call(problem_, nan_poison, "");
    if (!first) return false;
    // Races and atomics need several tries to show, and counters many.
    const bool is_least =
        trial_.operation().flops(problem_.source.dims) < 1000 && problem_.source.first_setting() == 0;
    const std::int64_t unseen = !is_least ? 0 : trial_.on_gpu() ? 20'000 : 2'000;
    const std::int64_t repeats = !trial_.on_gpu() ? 2 : is_least ? 200 : 8;
    const std::optional<Results> again =
        call(problem_, finite_poison, "with other poison in its outputs and workspace, on a later call, ",
             Call::Mode::plain, unseen, repeats);
    if (trial_.kernel().deterministic != 0 && again != first)
      throw Rejection{"it is declared deterministic, but a repeat gave other bits"};
    call(problem_, nan_poison, "replayed from a graph, which holds only the work on its stream, ",
         Call::Mode::graph);
    change_each_input();
    return true;
  }

 private:
  using Results = std::vector<std::vector<float>>;

  std::optional<Results> call(const Problem& problem, std::byte poison, const std::string& circumstance,
                              Call::Mode mode = Call::Mode::plain, std::int64_t unseen = 0,
                              std::int64_t repeats = 1) {
    Staging staging(problem, trial_.kernel().alignment, workspace_, poison, mode);
    staging.call.unseen = unseen;
    staging.call.repeats = repeats;
    const std::optional<Outcome> outcome = run_call(trial_, problem, staging);
    if (!outcome) return {};
    require_right(problem, staging, *outcome, circumstance);
    if (std::string trespass = staging.trespass(*outcome); !trespass.empty())
      throw Rejection{std::move(trespass)};
    if (!outcome->state.empty())
      throw Rejection{"it keeps state in the device variable " + demangled(outcome->state)};
    if (outcome->repeat > 0)
      throw Rejection{"it is declared deterministic, but repeat " + std::to_string(outcome->repeat) +
                      " gave other bits"};
    return staging.results(*outcome);
  }

  /// One element at a time, at the same address, which a cache that samples its inputs overlooks.
  void change_each_input() {
    Problem changed = problem_;
    Draw draw(problem_.source, problem_.precision, trial_.seed + 1);
    for (Tensor& tensor : changed.tensors) {
      if (tensor.values.empty()) continue;
      const std::int64_t at = draw.index(tensor.size());
      const float other = tensor.values[draw.index(tensor.size())];
      const bool is_whole = tensor.type == Type::int32 || !tensor.aligned;
      tensor.values[at] =
          is_whole ? other : draw.held(tensor.values[at] > 0 ? tensor.values[at] - 1 : tensor.values[at] + 1);
      trial_.operation().solve(changed);
      call(changed, nan_poison, "after one element of " + tensor.name + " was changed, ");
    }
  }

  Trial& trial_;
  const Problem& problem_;
  std::int64_t workspace_;
};

}  // namespace

Finding memory(Trial& trial) {
  const Operation& operation = trial.operation();
  std::vector<Size> sizes = sizes_for(trial).small;
  if (operation.id != PERCEPTILE_DEFORM) {
    const std::int64_t deep = trial.on_gpu() ? 4099 : 515;
    sizes.insert(sizes.end(), {{3, deep, 5}, {deep, 3, 5}, {3, 5, deep}});
    if (trial.on_gpu()) sizes.insert(sizes.end(), {{129, 255, 131}, {64, 128, 64}, {1, 841, 500}});
  }
  const std::vector<Shape> shapes = fit(trial, sizes, operation.variants, Variants::in_turn);
  std::vector<Case> cases;
  add_cases(cases, shapes, Values::both_signs, Spacing::padded);
  if (trial.on_gpu()) add_cases(cases, shapes, Values::both_signs, Spacing::dense);
  Finding finding = check_cases(trial, std::move(cases), [&](const Problem& problem, std::int64_t workspace) {
    return MemoryCheck(trial, problem, workspace).run() ? std::optional(0.0) : std::nullopt;
  });
  finding.budget_used.reset();
  // The shim now expects this gate's stream, and the trainer has another.
  if (!trial.on_gpu()) trial.dismiss_worker();
  return finding;
}

}  // namespace perceptile::testbed::gates
