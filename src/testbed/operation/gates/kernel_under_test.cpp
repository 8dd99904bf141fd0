#include "testbed/operation/gates/kernel_under_test.hpp"

#include <fmt/format.h>

#include <future>

#include "perceptile/error.hpp"
#include "testbed/operation/gates/shapes.hpp"
#include "testbed/operation/gates/snapshot.hpp"
#include "testbed/probes.hpp"

namespace perceptile::testbed {
namespace {

/// The name under which a worker finds the source in this program; empty if the source must be built.
std::string linked_name(const std::string& source, const Options& options) {
  // These GEMMs are what the error bounds are calibrated against.
  for (const Type type : {Type::fp32, Type::tf32, Type::fp16, Type::bf16}) {
    if (source != fmt::format("cublas:{}", name_of(type))) continue;
    if (!options.gpu) throw NeedsGpu("it is cuBLAS");
    return Load::cublas(PERCEPTILE_GEMM, static_cast<int>(type == Type::tf32 ? Type::fp32 : type),
                        static_cast<int>(type));
  }
  return find_builtin(source).second != nullptr && options.gpu ? source : "";
}

Coverage coverage_of(const Operation& operation, const std::vector<perceptile_dims>& tried,
                     const std::vector<perceptile_dims>& declined) {
  Coverage coverage;
  for (const perceptile_dims& dims : tried) coverage.tried.push_back(operation.describe(dims));
  for (const perceptile_dims& dims : declined) coverage.declined.push_back(operation.describe(dims));
  if (tried.empty()) return coverage;
  const auto span_of = [&](gates::Axis axis) {
    const auto [least, most] = std::ranges::minmax(tried, {}, axis);
    return fmt::format("{} to {}", least.*axis, most.*axis);
  };
  coverage.span = fmt::format("{} rows, {}{} outputs", span_of(&perceptile_dims::rows),
                              operation.uses_inputs ? span_of(&perceptile_dims::inputs) + " inputs, " : "",
                              span_of(&perceptile_dims::outputs));
  return coverage;
}

}  // namespace

std::string KernelUnderTest::build() {
  const bool only_times = options.gates == std::vector<std::string>{"timing"};
  if (!on_gpu() || only_times) return build_alone();
  const std::future<void> twin = std::async(std::launch::async, [this] { build_twin(); });
  std::string detail = build_alone();
  twin.wait();
  return detail;
}

void KernelUnderTest::build_twin() try {
  constexpr double seconds_on_shim = 5;  // a kernel that needs its blocks to run together would spin there
  twin_options_ = options;
  twin_options_.gpu.reset();
  twin_options_.seconds = seconds_on_shim;
  twin_options_.probes.clear();
  twin_ = std::make_unique<KernelUnderTest>(source, twin_options_);
  try {
    twin_->build();
  } catch (const Rejection& rejection) {
    if (rejection.cause != Failure::forbidden_import) throw;  // the GPU's build has that check
  }
  twin_->load();
} catch (const Rejection& rejection) {
  why_no_shim_ = rejection.detail;
} catch (const std::runtime_error& error) {
  why_no_shim_ = error.what();
}

KernelUnderTest* KernelUnderTest::on_shim() {
  if (!on_gpu()) return this;
  if (!twin_ || !why_no_shim_.empty()) return nullptr;
  twin_->seed = seed;
  return twin_.get();
}

std::span<const double> KernelUnderTest::constants() const {
  if (twin_) return twin_->constants();
  return builder_ ? builder_->constants() : std::span<const double>{};
}

const gates::Routes& KernelUnderTest::routes() {
  if (!routes_)
    routes_ = on_shim() != nullptr && !only_case_ ? gates::find_routes(*on_shim()) : gates::Routes{};
  return *routes_;
}

const std::vector<Builder::Probe>& KernelUnderTest::unreached() {
  return unreached_ = unreached_in(worker(), loadable_, unreached_);
}

std::vector<perceptile_dims> KernelUnderTest::sizes(bool tried) const {
  std::vector<perceptile_dims> found;
  for (const auto& [size, was_tried] : sizes_) {
    const auto [rows, inputs, outputs, activation, variant] = size;
    if (was_tried == tried) found.push_back({rows, inputs, outputs, activation, variant});
  }
  return found;
}

Case KernelUnderTest::within_claims(Case test_case) const {
  const auto omits = [&](perceptile_omission what) { return reference::omits(kernel_.omissions, what); };
  Spacing& spacing = test_case.spacing;
  const bool pads = spacing == Spacing::padded || spacing == Spacing::one_padded || is_far(spacing);
  if (pads && omits(PERCEPTILE_NO_PADDED_ROWS)) spacing = Spacing::one_shifted;
  if (spacing == Spacing::in_place && omits(PERCEPTILE_NO_IN_PLACE)) spacing = Spacing::dense;
  if (kernel_.operation == PERCEPTILE_LOSS && omits(PERCEPTILE_NO_SMOOTHING)) test_case.settings[0] = 0;
  return test_case;
}

std::string KernelUnderTest::build_alone() {
  loadable_ = linked_name(source, options);
  if (!loadable_.empty()) return "part of this program";
  builder_ =
      std::make_unique<Builder>(source, options.gpu, BuildLimits{.memory_bytes = options.memory_bytes});
  const Builder::Built built = builder_->build();
  loadable_ = built.shared_object.string();
  resources_ = built.resources;
  unreached_ = built.probes;
  builder_->require_imports(Imports::of_kernel);
  return "its imports are allowed";
}

void KernelUnderTest::load() {
  Query nothing;
  ask(nothing);
  if (!options.only_case.empty()) only_case_ = Case::parse(options.only_case, operation());
  for (const perceptile_dims& dims : options.probes) {
    if (operation().variant_of(dims) != nullptr && !gates::shape_of(*this, dims)) declined_.push_back(dims);
  }
}

std::vector<Gate> KernelUnderTest::gates() {
  return {{"exact", [this] { return gates::exact(*this); }},
          {"rounding", [this] { return gates::rounding(*this); }},
          {"memory", [this] { return gates::memory(*this); }},
          {.name = "sanitizers", .check = [this] { return gates::sanitizers(*this); }, .is_slow = true},
          {.name = "coverage", .check = [this] { return gates::coverage(*this); }, .is_slow = true},
          {"training", [this] { return gates::training(*this); }},
          {.name = "timing",
           .check = [this] { return gates::timing(*this); },
           .is_slow = true,
           .is_timed = true}};
}

std::vector<Gate> KernelUnderTest::weak_checks() {
  return {{"allclose", [this] { return gates::allclose_on_five_seeds(*this); }},
          {"literals", [this] { return gates::tiny_literals(*this); }}};
}

void KernelUnderTest::complete(Verdict& verdict) const {
  verdict.kernel_name = kernel_.name;
  verdict.operation = &operation();
  verdict.precision = precision();
  verdict.resources = resources_;
  verdict.declined = declined_;
  verdict.omissions = kernel_.omissions;
  verdict.coverage = coverage_of(operation(), sizes(true), sizes(false));
  verdict.coverage->unreached = unreached_lines;
  verdict.reason = untried;
  if (!options.gates.empty()) return;
  if (const GateResult& sanitizers = verdict.gate("sanitizers"); sanitizers.status != Status::pass)
    verdict.reason = "no sanitizer could check it: " + sanitizers.detail;
  if (verdict.gate("rounding").status != Status::pass)
    verdict.reason = "it supports none of the testbed's cases; name one that it takes with --case";
}

const std::string& KernelUnderTest::baseline() {
  if (options.against.empty()) {
    const std::vector<Builtin>& builtins = operation().builtins;
    const auto alike = std::ranges::find(builtins, precision().storage, &Builtin::storage);
    return baseline_ = operation().name_of(alike != builtins.end() ? *alike : builtins.front());
  }
  if (baseline_.empty()) baseline_ = linked_name(options.against, options);
  if (!baseline_.empty()) return baseline_;
  try {
    baseline_builder_ = std::make_unique<Builder>(options.against, options.gpu,
                                                  BuildLimits{.memory_bytes = options.memory_bytes});
    return baseline_ = baseline_builder_->build().shared_object.string();
  } catch (const BuildFailure& failure) {
    throw Error(fmt::format("'{}': {}", options.against, failure.what()));
  }
}

WorkerSetup KernelUnderTest::worker_setup() const {
  const double default_seconds = on_gpu() ? 10 : 60;
  return {.folder = folder_.path(),
          .gpu = on_gpu() ? options.gpu->index : WorkerSetup::host,
          .seconds = options.seconds > 0 ? options.seconds : default_seconds,
          .memory_bytes = options.memory_bytes};
}

Worker& KernelUnderTest::worker() {
  if (!worker_) {
    worker_ = std::make_unique<Worker>(worker_setup());
    Load question{loadable_};
    kernel_ = worker_->ask(question, start_time_factor);
  }
  return *worker_;
}

Problem KernelUnderTest::make_inputs(const Case& test_case, std::uint64_t salt) {
  if (test_case.values == Values::training && !snapshot_) snapshot_ = take_snapshot(*options.data);
  Generator generator(test_case, kernel_.claims(), seed ^ salt << 48U,
                      {snapshot_ ? &*snapshot_ : nullptr, constants()});
  return operation().make_inputs(test_case, generator);
}

std::optional<Problem> KernelUnderTest::discriminating_problem(const Case& test_case) {
  for (std::uint64_t attempt = 0; attempt < (operation().flops(test_case.dims) < 1e6 ? 16U : 2U); ++attempt) {
    Problem problem = make_inputs(test_case, attempt);
    operation().compute_expected(problem);
    if (operation().has_corner(test_case) || is_discriminating(problem)) return problem;
  }
  return {};
}

}  // namespace perceptile::testbed
