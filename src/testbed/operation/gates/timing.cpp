// The gate that times the kernel beside a baseline and a peer, and checks the results that it timed.
#include <algorithm>
#include <cmath>

#include "perceptile/error.hpp"
#include "testbed/operation/gates/single_calls.hpp"
#include "testbed/operation/gates/training_jobs.hpp"
#include "testbed/timing/speed.hpp"

namespace perceptile::testbed::gates {
namespace {

constexpr double timing_time_factor = 6;
constexpr std::int64_t window_step = 7;  ///< in elements
constexpr double flops_for_a_check = 4e7;
constexpr double bytes_for_a_graph = 16e6;  ///< unless two calls need more; this stays in most cards' L2

/// A problem whose inputs are windows into longer pools.
class Pools {
 public:
  Pools(const Operation& operation, const Case& test_case, const Description& kernel, std::uint64_t seed)
      : operation_(operation),
        generator_(test_case, kernel.claims(), seed),
        problem_(operation.make_inputs(test_case, generator_)) {
    workload.args = problem_.args;
    for (const Tensor& tensor : problem_.tensors) {
      const std::int64_t ld = lds_.emplace_back(dense_ld(tensor, kernel.alignment));
      const std::int64_t element = size_of(tensor.type);
      set_ld(workload.args, tensor, ld);
      std::vector<float>& pool = pools_.emplace_back(tensor.values);
      while (!pool.empty() && std::ssize(pool) < tensor.rows * ld + Benchmark::windows * window_step)
        pool.push_back(tensor.values[generator_.index(tensor.size())]);
      OperandPool& operand = workload.operands.emplace_back(
          OperandPool{.values = Bytes(pool.size() * element),
                      .bytes = tensor.rows * ld * element,
                      .step = window_step * element,
                      .pointer_at = static_cast<std::int64_t>(tensor.pointer_at),
                      .is_result = tensor.is_result()});
      encode(tensor.type, pool, operand.values.data());
    }
  }

  Workload workload;

  [[nodiscard]] double bytes() const { return problem_.bytes(); }

  ResultCheck check(const Sample& sample) {
    const auto results_fit = [&](const Bytes& image, const OperandPool& operand) {
      return std::ssize(image) == (operand.is_result ? operand.bytes : 0);
    };
    if (sample.window < 0 || sample.window >= Benchmark::windows ||
        !std::ranges::equal(sample.images, workload.operands, results_fit))
      throw garbled_answer();
    std::vector<std::vector<float>> results;
    for (Tensor& tensor : problem_.tensors) {
      const std::size_t i = results.size();
      std::vector<float>& values = results.emplace_back(tensor.is_result() ? tensor.size() : 0);
      for (std::int64_t row = 0; row < tensor.rows; ++row) {
        if (!tensor.values.empty())
          std::copy_n(&pools_[i][sample.window * window_step + row * lds_[i]], tensor.cols,
                      &tensor.values[row * tensor.cols]);
        if (tensor.is_result())
          decode(tensor.type, &sample.images[i][row * lds_[i] * size_of(tensor.type)],
                 std::span(values).subspan(row * tensor.cols, tensor.cols));
      }
    }
    // The stride is odd, so that the checked rows fall on every place in a tile.
    problem_.stride =
        static_cast<std::int64_t>(operation_.flops(problem_.source.dims) / flops_for_a_check) | 1;
    operation_.compute_expected(problem_);
    return compare_results(problem_, results);
  }

 private:
  const Operation& operation_;
  Generator generator_;
  Problem problem_;
  std::vector<std::int64_t> lds_;
  std::vector<std::vector<float>> pools_;
};

class TimingCheck {
 public:
  /// The worker numbers its kernels in the order of loading.
  enum : std::int32_t { tested_kernel, baseline_kernel, cublas_kernel, cublas_gemm };
  enum class Peer : std::uint8_t { copy, cublas, none };

  explicit TimingCheck(KernelUnderTest& subject) : subject_(subject) {
    const Description kernel = subject.kernel();
    Load load{subject.baseline()};
    baseline_ = subject.ask(load, KernelUnderTest::start_time_factor);
    if (baseline_.operation != kernel.operation)
      throw Error(fmt::format("'{}' is a kernel for another operation", subject.options.against));
    const auto load_cublas = [&](int operation) {
      Load cublas{Load::cublas(operation, kernel.storage, kernel.arithmetic)};
      return !subject.ask(cublas, KernelUnderTest::start_time_factor).name.empty();
    };
    if (subject.operation().is_product)
      peer_ = load_cublas(kernel.operation) && load_cublas(PERCEPTILE_GEMM) ? Peer::cublas : Peer::none;
    timing.baseline = subject.options.against.empty() ? "built-in" : subject.options.against;
    timing.peer = peer_ == Peer::copy ? "copy" : peer_ == Peer::cublas ? "cuBLAS" : "";
  }

  Timing timing;

  void time_case(const Case& test_case) {
    Query query{baseline_kernel, {test_case.dims}};
    if (subject_.ask(query).at(0) == Query::unsupported) return;
    const Description& kernel = subject_.kernel();
    std::vector<Pools> pools;
    pools.reserve(2);
    pools.emplace_back(subject_.operation(), test_case, kernel, subject_.seed);
    if (baseline_.storage != kernel.storage || baseline_.omissions != kernel.omissions ||
        baseline_.alignment > kernel.alignment ||
        roundoff_of(Type{baseline_.arithmetic}) > roundoff_of(Type{kernel.arithmetic}))
      pools.emplace_back(subject_.operation(), test_case, baseline_, subject_.seed);
    const auto baseline_workload = static_cast<std::int32_t>(pools.size() - 1);
    const double bytes = pools[0].bytes();
    Benchmark benchmark{.contenders = {{tested_kernel, 0},
                                       {baseline_kernel, baseline_workload},
                                       {baseline_kernel, baseline_workload}},
                        .calls_per_graph = static_cast<int>(std::clamp(bytes_for_a_graph / bytes, 2.0, 16.0)),
                        .samples = bytes < 4e6 ? 4 : 1,
                        .seed = subject_.seed};
    if (peer_ != Peer::none)
      benchmark.contenders.push_back({peer_ == Peer::copy ? Contender::copy : cublas_kernel, 0});
    for (const Pools& each : pools) benchmark.workloads.push_back(each.workload);
    const Measurements times = subject_.ask(benchmark, timing_time_factor);
    for (const Sample& sample : times.samples) {
      const ResultCheck compared = pools[sample.contender == 0 ? 0 : baseline_workload].check(sample);
      if (compared.complaint.empty()) continue;
      if (sample.contender == 0)
        throw Rejection{.cause = Failure::wrong_result,
                        .detail = "in a timed call, " + compared.complaint,
                        .failing_case = test_case,
                        .element = compared.element};
      throw Error(
          fmt::format("the baseline, {}, is wrong in a timed call: {}", timing.baseline, compared.complaint));
    }
    timing.cases.push_back({.name = subject_.operation().describe(test_case.dims),
                            .dims = test_case.dims,
                            .calls_per_graph = benchmark.calls_per_graph,
                            .flops = subject_.operation().flops(test_case.dims),
                            .bytes = bytes,
                            .cold = speed_of(times.cold),
                            .warm = speed_of(times.warm)});
  }

  void time_steps(int batch) {
    std::optional<Recipe> recipe = recipe_for(subject_, 29, {1000, 500}, batch);
    if (!recipe) return;
    recipe->epochs = 100;                    // one for each round
    recipe->rate.last = recipe->rate.first;  // or each round would record a new graph
    StepBenchmark benchmark{training_job(subject_, *recipe, 0, batch == 1 ? 128 : 16 * batch),
                            {tested_kernel, baseline_kernel, baseline_kernel}};
    if (peer_ == Peer::cublas) benchmark.kernels.push_back(cublas_gemm);
    const StepBenchmark::Answer times = subject_.ask(benchmark, timing_time_factor);
    if (times.size() > 1 && !times[1].empty())
      timing.steps.push_back({fmt::format("training step, batch {}", batch), speed_of(times)});
  }

 private:
  KernelUnderTest& subject_;
  Description baseline_;
  Peer peer_ = Peer::copy;
};

}  // namespace

Finding timing(KernelUnderTest& subject) {
  if (!subject.on_gpu()) return not_run("nothing is timed on the host");
  std::vector<Case> cases;
  for (const perceptile_dims& dims :
       subject.options.timed.empty() ? subject.operation().timed : subject.options.timed) {
    if (subject.operation().variant_of(dims) == nullptr) continue;
    std::vector<Variant> variants = subject.operation().variants;
    std::ranges::partition(variants, [&](const Variant& variant) {
      return variant.activation == dims.activation && variant.variant == dims.variant;
    });
    const std::optional<Shape> same = shape_of(subject, dims);
    for (const Shape& shape :
         same ? std::vector{*same}
              : fit(subject, {{dims.rows, dims.inputs, dims.outputs}}, variants, Variants::in_turn)) {
      const bool steps = subject.operation().id == PERCEPTILE_WEIGHT_UPDATE && shape.dims.rows == 1;
      if (std::ranges::none_of(cases, [&](const Case& other) { return are_same(other.dims, shape.dims); }))
        cases.push_back(
            subject.operation().case_of(shape.dims, Values::both_signs, Spacing::dense, steps ? 1 : 0));
    }
  }
  if (const auto& only = subject.only_case())
    cases = shape_of(subject, only->dims) ? std::vector{*only} : std::vector<Case>{};
  subject.stop_worker();  // so that the next has loaded no other kernel
  TimingCheck check(subject);
  for (const Case& test_case : cases) check.time_case(test_case);
  if (check.timing.cases.empty())
    return not_run("the kernel and its baseline support none of the timed cases");
  if (!subject.only_case() && !subject.options.weak_checks && !subject.options.skips_steps) {
    for (const int batch : {1, 64}) check.time_steps(batch);
  }
  check.timing.overall = overall_of(check.timing.cases);
  return {.detail = fmt::format("{} cases, with their results checked", check.timing.cases.size()),
          .timing = std::move(check.timing)};
}

}  // namespace perceptile::testbed::gates
