#include "testbed/search/evaluator.hpp"

#include <fmt/format.h>

#include <random>

#include "testbed/search/proposers.hpp"

namespace perceptile::testbed::search {
namespace {

constexpr int confirmation_seeds = 3;
/// The search counts up from its seed, so it never gets this far.
constexpr std::uint32_t confirmation_offset = 1U << 31U;

/// Each size but 1 becomes from half to all of itself, less one.
std::vector<perceptile_dims> shrunk(std::vector<perceptile_dims> shapes, std::uint64_t seed) {
  std::mt19937_64 random(seed);
  for (perceptile_dims& dims : shapes) {
    for (std::int64_t* size : {&dims.rows, &dims.inputs, &dims.outputs}) {
      if (*size > 1) *size -= 1 + static_cast<std::int64_t>(random() % (*size / 2));
    }
  }
  return shapes;
}

std::vector<perceptile_dims> probes_for(const Operation& operation, const Options& options) {
  std::vector<perceptile_dims> sizes = operation.timed;
  sizes.insert(sizes.end(), options.timed.begin(), options.timed.end());
  for (const std::int64_t size : {1, 7, 64, 1031, 70'000}) {
    sizes.insert(sizes.end(), {{size, 64, 64, 0, 0}, {64, size, 64, 0, 0}, {64, 64, size, 0, 0}});
  }
  std::ranges::copy(shrunk(sizes, options.seed), std::back_inserter(sizes));
  std::vector<perceptile_dims> probes;
  for (const perceptile_dims& dims : sizes) {
    for (const Variant& variant : operation.variants)
      probes.push_back({dims.rows, operation.uses_inputs ? dims.inputs : 0, dims.outputs, variant.activation,
                        variant.variant});
  }
  return probes;
}

std::string shortfall_of_launcher(const Verdict& verdict, const Verdict& start) {
  if (verdict.kernel_name != start.kernel_name)
    return fmt::format("it is called as {}, unlike the start", verdict.kernel_name);
  if (!verdict.coverage->declined.empty() && start.coverage->declined.empty())
    return fmt::format("it declines {}, which the start takes", verdict.coverage->declined[0]);
  if (!start.timings.empty() && !std::ranges::equal(verdict.timings.at(0).cases, start.timings[0].cases, {},
                                                    &TimedCase::name, &TimedCase::name))
    return "it could not be timed on the same shapes as the start";
  return "";
}

}  // namespace

Evaluator::Evaluator(const Operation* operation, Options options, Verify verify)
    : operation_(operation), options_(std::move(options)), verify_(std::move(verify)) {
  if (operation != nullptr) options_.probes = probes_for(*operation, options_);
}

Options Evaluator::options_for(const Candidate& candidate, bool is_confirmation) const {
  Options options = options_;
  options.seed = static_cast<std::uint32_t>(options.seed + candidate.number +
                                            (is_confirmation ? confirmation_offset : 0));
  options.skips_steps = !is_confirmation;
  return options;
}

void Evaluator::evaluate_start(Candidate& start, const std::string& file) {
  const Options options = options_for(start, false);
  const Verdict verdict = verify_(file, options);
  if (verdict.operation != nullptr && verdict.operation != operation_)
    throw Error(fmt::format("the kernel to start from is for {}, and not for {}", verdict.operation->name,
                            operation_->name));
  if (verdict.kind == Verdict::Kind::unsupported)
    throw Error("the kernel to start from cannot be judged: " + verdict.reason);
  if (!record(start, verdict, options)) return;
  if (options.gpu && verdict.timings.empty())
    throw Error("the kernel to start from cannot be timed: " + verdict.gate("timing").detail);

  start_ = verdict;
  std::erase_if(options_.probes, [&](const perceptile_dims& dims) {
    return std::ranges::any_of(verdict.declined,
                               [&](const perceptile_dims& declined) { return are_same(declined, dims); });
  });
  // Where the start declined a shape, the gate timed one nearby.
  if (!options.gpu || operation_ == nullptr) return;
  options_.timed.clear();
  for (const TimedCase& timed : verdict.timings[0].cases) options_.timed.push_back(timed.dims);
}

void Evaluator::evaluate(Candidate& candidate, const std::string& file) const try {
  const Options options = options_for(candidate, false);
  const Verdict verdict = verify_(file, options);
  if (!candidate.predicted.empty()) candidate.found = outcomes_of(verdict);
  record(candidate, verdict, options);
} catch (const Error& failure) {
  // A candidate may spoil the baseline's results, for one. Left in the queue, it would end every later run
  // too.
  candidate.state = Candidate::State::rejected;
  candidate.gate = "fitness";
  candidate.reason = failure.what();
}

std::optional<Confirmation> Evaluator::confirm(Candidate& candidate, const std::string& file,
                                               const std::string& start) const {
  Options options = options_for(candidate, true);
  options.against = start;
  options.seeds = confirmation_seeds;
  const Verdict tuned = verify_(file, options);
  if (!record(candidate, tuned, options)) return {};

  if (operation_ == nullptr) {
    Confirmation confirmation{tuned.timings.empty() ? Timing{} : tuned.timings[0], {}};
    confirmation.tuned.baseline = "the start";
    return confirmation;
  }
  options.seeds = 1;
  options.gates = {"timing"};
  options.skips_steps = true;
  options.timed = shrunk(options.timed, options.seed);
  const Verdict untuned = verify_(file, options);
  if (untuned.kind == Verdict::Kind::reject && !record(candidate, untuned, options)) return {};
  Confirmation confirmation{tuned.timings[0], untuned.timings.empty() ? Timing{} : untuned.timings[0]};
  confirmation.tuned.baseline = confirmation.untuned.baseline = "the start";
  return confirmation;
}

std::optional<Timing> Evaluator::time_beside_builtin(Candidate& candidate, const std::string& file) const {
  Options options = options_for(candidate, true);
  options.gates = {"timing"};
  const Verdict verdict = verify_(file, options);
  if (!record(candidate, verdict, options) || verdict.timings.empty()) return {};
  return verdict.timings[0];
}

std::string Evaluator::shortfall(const Verdict& verdict, const Options& options) const {
  if (verdict.kind == Verdict::Kind::unsupported) return verdict.reason;
  if (!start_) return "";
  if (verdict.operation != operation_) return fmt::format("it is a kernel for {}", verdict.operation->name);
  if (verdict.precision.storage != start_->precision.storage ||
      roundoff_of(verdict.precision.arithmetic) > roundoff_of(start_->precision.arithmetic))
    return fmt::format("it has {} storage and {} arithmetic, unlike the start",
                       name_of(verdict.precision.storage), name_of(verdict.precision.arithmetic));
  if ((verdict.omissions & ~start_->omissions) != 0) return "it declares an omission that the start does not";
  if (!verdict.declined.empty())
    return fmt::format("it declines {}, which the start supports", operation_->describe(verdict.declined[0]));
  for (const GateResult& gate : verdict.gates) {
    if (options.gates.empty() && gate.status == Status::not_run &&
        start_->gate(gate.name).status == Status::pass)
      return fmt::format("the {} gate could not run: {}", gate.name, gate.detail);
  }
  if (operation_ == nullptr) return shortfall_of_launcher(verdict, *start_);
  if (options.gpu &&
      !std::ranges::equal(verdict.timings.at(0).cases, options.timed, are_same, &TimedCase::dims))
    return "it could not be timed on the same shapes as the start";
  return "";
}

bool Evaluator::record(Candidate& candidate, const Verdict& verdict, const Options& options) const {
  const GateResult* failure = verdict.first_failure();
  candidate.reason = failure != nullptr ? failure->detail : shortfall(verdict, options);
  const bool stands = failure == nullptr && candidate.reason.empty();
  candidate.gate = failure != nullptr ? failure->name : stands ? "" : "fitness";
  candidate.state = stands ? Candidate::State::verified : Candidate::State::rejected;
  candidate.seed = static_cast<std::uint32_t>(failure != nullptr ? failure->seed : options.seed);
  candidate.resources = verdict.resources;
  if (stands && !verdict.timings.empty() && options.against.empty()) {
    candidate.microseconds = verdict.timings[0].overall.microseconds;
    candidate.to_builtin = verdict.timings[0].overall.to_baseline;
  }
  return stands;
}

}  // namespace perceptile::testbed::search
