// The gate that times the kernel beside a baseline and a peer, and checks the results that it timed.
#include <algorithm>
#include <cmath>

#include "perceptile/error.hpp"
#include "testbed/builtins.hpp"
#include "testbed/gates/lessons.hpp"
#include "testbed/gates/single_calls.hpp"

namespace perceptile::testbed::gates {
namespace {

constexpr double timing_patience = 6;
constexpr std::int64_t window_step = 7;  ///< in elements
constexpr double flops_for_a_check = 4e7;
constexpr double bytes_for_a_graph = 16e6;  ///< unless two calls need more; this stays in most cards' L2

/// A problem whose inputs are windows into longer pools.
class Pools {
 public:
  Pools(const Operation& operation, const Case& own, const Description& kernel, std::uint64_t seed)
      : operation_(operation),
        draw_(own, {Type{kernel.storage}, Type{kernel.arithmetic}}, seed),
        problem_(operation.pose(own, draw_)) {
    track.args = problem_.args;
    for (const Tensor& tensor : problem_.tensors) {
      const std::int64_t ld = lds_.emplace_back(dense_ld(tensor, kernel.alignment));
      const std::int64_t element = size_of(tensor.type);
      set_ld(track.args, tensor, ld);
      std::vector<float>& pool = pools_.emplace_back(tensor.values);
      while (!pool.empty() && std::ssize(pool) < tensor.rows * ld + Race::windows * window_step)
        pool.push_back(tensor.values[draw_.index(tensor.size())]);
      Supply& supply = track.supplies.emplace_back(
          Supply{Bytes(pool.size() * element), tensor.rows * ld * element, window_step * element,
                 static_cast<std::int64_t>(tensor.pointer_at), tensor.is_result()});
      encode(tensor.type, pool, supply.pool.data());
    }
  }

  Track track;

  [[nodiscard]] double bytes() const { return problem_.bytes(); }

  Judgement check(const Witness& witness) {
    const auto results_fit = [&](const Bytes& image, const Supply& supply) {
      return std::ssize(image) == (supply.is_result ? supply.bytes : 0);
    };
    if (witness.window < 0 || witness.window >= Race::windows ||
        !std::ranges::equal(witness.images, track.supplies, results_fit))
      throw Rejection{"the worker sent a garbled message"};
    std::vector<std::vector<float>> results;
    for (Tensor& tensor : problem_.tensors) {
      const std::size_t i = results.size();
      std::vector<float>& values = results.emplace_back(tensor.is_result() ? tensor.size() : 0);
      for (std::int64_t row = 0; row < tensor.rows; ++row) {
        if (!tensor.values.empty())
          std::copy_n(&pools_[i][witness.window * window_step + row * lds_[i]], tensor.cols,
                      &tensor.values[row * tensor.cols]);
        if (tensor.is_result())
          decode(tensor.type, &witness.images[i][row * lds_[i] * size_of(tensor.type)],
                 std::span(values).subspan(row * tensor.cols, tensor.cols));
      }
    }
    // Odd, so that the rows fall on every place in a tile.
    problem_.stride =
        static_cast<std::int64_t>(operation_.flops(problem_.source.dims) / flops_for_a_check) | 1;
    operation_.solve(problem_);
    return judge(problem_, results);
  }

 private:
  const Operation& operation_;
  Draw draw_;
  Problem problem_;
  std::vector<std::int64_t> lds_;
  std::vector<std::vector<float>> pools_;
};

/// `laps` holds the kernel, the baseline, the baseline again, and the peer if there is one.
Speed speed_of(const std::vector<std::vector<double>>& laps) {
  if (laps.size() < 3 || laps[0].empty() || laps[1].size() != laps[0].size() ||
      laps[2].size() != laps[0].size())
    throw Rejection{"the worker sent a garbled message"};
  const Interval control = ratio_of(laps[2], laps[1]);
  Speed speed{median(laps[0]), widened(ratio_of(laps[0], laps[1]), control), control, {}};
  if (laps.size() > 3 && laps[3].size() == laps[0].size())
    speed.to_peer = widened(ratio_of(laps[0], laps[3]), control);
  return speed;
}

Speed overall_of(const std::vector<TimedCase>& cases) {
  const auto mean = [&](auto part) {
    std::vector<Interval> ratios;
    std::ranges::transform(cases, std::back_inserter(ratios),
                           [&](const TimedCase& own) { return part(own.warm); });
    return geometric_mean(ratios);
  };
  Speed overall{mean([](const Speed& own) { return Interval{own.microseconds}; }).value,
                mean([](const Speed& own) { return own.to_baseline; }),
                mean([](const Speed& own) { return own.control; }),
                {}};
  if (cases[0].warm.to_peer)
    overall.to_peer = mean([](const Speed& own) { return own.to_peer.value_or(Interval{}); });
  return overall;
}

class Timer {
 public:
  /// The worker's kernels become: the one on trial, the baseline, and cuBLAS for this operation and as a
  /// GEMM.
  explicit Timer(Trial& trial) : trial_(trial) {
    const Description own = trial.kernel();
    const auto is_like = [&](const Builtin& builtin) {
      return builtin.operation == own.operation && builtin.storage == own.storage;
    };
    const auto* like = std::ranges::find_if(builtins, is_like);
    const bool has_opponent = !trial.options.against.empty();
    Load load{has_opponent ? trial.opponent()
                           : std::string((like != builtins.end() ? *like : builtins.at(own.operation)).name)};
    baseline_ = trial.ask(load, Trial::start_patience);
    if (baseline_.operation != own.operation)
      throw Error("'" + trial.options.against + "' is a kernel for another operation");
    timing.baseline = has_opponent ? trial.options.against : "built-in";
    timing.peer = "copy";
    if (!trial.operation().is_product) return;
    const auto has_cublas = [&](int operation) {
      Load cublas{cublas_source(operation, own.storage, own.arithmetic)};
      return !trial.ask(cublas, Trial::start_patience).name.empty();
    };
    timing.peer = has_cublas(own.operation) && has_cublas(PERCEPTILE_GEMM) ? "cuBLAS" : "";
  }

  Timing timing;

  void time_case(const Case& own) {
    Query query{1, {own.dims}};
    if (trial_.ask(query).at(0) == Query::unsupported) return;
    const Description& kernel = trial_.kernel();
    std::vector<Pools> pools;
    pools.reserve(2);
    pools.emplace_back(trial_.operation(), own, kernel, trial_.seed);
    if (baseline_.storage != kernel.storage || baseline_.alignment > kernel.alignment ||
        roundoff_of(Type{baseline_.arithmetic}) > roundoff_of(Type{kernel.arithmetic}))
      pools.emplace_back(trial_.operation(), own, baseline_, trial_.seed);
    const auto baseline_track = static_cast<std::int32_t>(pools.size() - 1);
    const double bytes = pools[0].bytes();
    Race race{{},
              {{0, 0}, {1, baseline_track}, {1, baseline_track}},
              static_cast<int>(std::clamp(bytes_for_a_graph / bytes, 2.0, 16.0)),
              bytes < 4e6 ? 4 : 1,
              trial_.seed};
    if (!timing.peer.empty()) race.runners.push_back({timing.peer == "copy" ? Runner::copy : 2, 0});
    for (const Pools& each : pools) race.tracks.push_back(each.track);
    const Laps laps = trial_.ask(race, timing_patience);
    for (const Witness& witness : laps.witnesses) {
      const Judgement judgement = pools[witness.runner == 0 ? 0 : baseline_track].check(witness);
      if (judgement.complaint.empty()) continue;
      if (witness.runner == 0)
        throw Rejection{"in a timed call, " + judgement.complaint, own, judgement.element};
      throw Error("the baseline, " + timing.baseline + ", is wrong in a timed call: " + judgement.complaint);
    }
    timing.cases.push_back({trial_.operation().describe(own.dims), own.dims, race.calls_per_graph,
                            trial_.operation().flops(own.dims), bytes, speed_of(laps.cold),
                            speed_of(laps.warm)});
  }

  void time_steps(int batch) {
    std::optional<Recipe> recipe = recipe_for(trial_, 29, {1000, 500}, batch);
    if (!recipe) return;
    recipe->epochs = 100;                    // one for each round
    recipe->rate.last = recipe->rate.first;  // or each round would record a new graph
    StepRace race{lesson_of(trial_, *recipe, 0, batch == 1 ? 128 : 16 * batch), {0, 1, 1}};
    if (timing.peer == "cuBLAS") race.kernels.push_back(3);
    const StepRace::Answer laps = trial_.ask(race, timing_patience);
    if (laps.size() > 1 && !laps[1].empty())
      timing.steps.push_back({"training step, batch " + std::to_string(batch), speed_of(laps)});
  }

 private:
  Trial& trial_;
  Description baseline_;
};

}  // namespace

Finding timing(Trial& trial) {
  if (!trial.on_gpu()) return not_run("nothing is timed on the host");
  std::vector<Case> cases;
  for (const perceptile_dims& dims :
       trial.options.timed.empty() ? trial.operation().timed : trial.options.timed) {
    if (trial.operation().variant_of(dims) == nullptr) continue;
    std::vector<Variant> variants = trial.operation().variants;
    std::ranges::partition(variants, [&](const Variant& own) {
      return own.activation == dims.activation && own.variant == dims.variant;
    });
    const std::optional<Shape> same = shape_of(trial, dims);
    for (const Shape& shape :
         same ? std::vector{*same}
              : fit(trial, {{dims.rows, dims.inputs, dims.outputs}}, variants, Variants::in_turn)) {
      const bool steps = trial.operation().id == PERCEPTILE_WEIGHT_UPDATE && shape.dims.rows == 1;
      const Case own{shape.dims, Values::both_signs, Spacing::dense, steps ? 1 : 0};
      if (std::ranges::count(cases, own.text(), &Case::text) == 0) cases.push_back(own);
    }
  }
  if (const auto& only = trial.options.only_case)
    cases = shape_of(trial, only->dims) ? std::vector{*only} : std::vector<Case>{};
  trial.dismiss_worker();  // a fresh one has loaded nothing else
  Timer timer(trial);
  for (const Case& own : cases) timer.time_case(own);
  if (timer.timing.cases.empty())
    return not_run("the kernel and its baseline support none of the timed cases");
  if (!trial.options.only_case && !trial.options.weak_checks && !trial.options.skips_steps) {
    for (const int batch : {1, 64}) timer.time_steps(batch);
  }
  timer.timing.overall = overall_of(timer.timing.cases);
  return {true,
          std::to_string(timer.timing.cases.size()) + " cases, with their results checked",
          {},
          std::move(timer.timing)};
}

}  // namespace perceptile::testbed::gates
