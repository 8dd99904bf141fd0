#include "testbed/operation/gates/kernel_under_test.hpp"

#include <fmt/ranges.h>

#include "perceptile/error.hpp"
#include "testbed/operation/gates/shapes.hpp"
#include "testbed/operation/gates/snapshot.hpp"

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

std::string describe_imports(const std::vector<std::string>& names) {
  constexpr std::size_t max_shown = 6;
  return fmt::format("it imports {}{}; launch may only enqueue its own work on its stream",
                     fmt::join(std::span(names).first(std::min(names.size(), max_shown)), ", "),
                     names.size() > max_shown ? " and more" : "");
}

}  // namespace

std::string KernelUnderTest::build() {
  loadable_ = linked_name(source, options);
  if (!loadable_.empty()) return "part of this program";
  builder_ =
      std::make_unique<Builder>(source, options.gpu, BuildLimits{.memory_bytes = options.memory_bytes});
  const Builder::Built built = builder_->build();
  loadable_ = built.shared_object.string();
  resources_ = built.resources;
  if (!built.forbidden_imports.empty())
    throw Rejection{Failure::forbidden_import, describe_imports(built.forbidden_imports)};
  return "its imports are allowed";
}

void KernelUnderTest::load() {
  Query nothing;
  ask(nothing);
  if (options.only_case) operation().require_testable(options.only_case->dims);
  for (const perceptile_dims& dims : options.probes) {
    if (operation().variant_of(dims) != nullptr && !gates::shape_of(*this, dims)) declined_.push_back(dims);
  }
}

std::vector<Gate> KernelUnderTest::gates() {
  return {{"exact", [this] { return gates::exact(*this); }},
          {"rounding", [this] { return gates::rounding(*this); }},
          {"memory", [this] { return gates::memory(*this); }},
          {.name = "sanitizers", .check = [this] { return gates::sanitizers(*this); }, .is_slow = true},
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
  // When every gate is asked for, rounding is the one that must have run.
  if (options.gates.empty() && verdict.gate("rounding").status != Status::pass)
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
  Generator generator(test_case, precision(), seed ^ salt << 48U, snapshot_ ? &*snapshot_ : nullptr);
  return operation().make_inputs(test_case, generator);
}

std::optional<Problem> KernelUnderTest::discriminating_problem(const Case& test_case) {
  for (std::uint64_t attempt = 0; attempt < (operation().flops(test_case.dims) < 1e6 ? 16U : 2U); ++attempt) {
    Problem problem = make_inputs(test_case, attempt);
    operation().compute_expected(problem);
    if (is_discriminating(problem)) return problem;
  }
  return {};
}

}  // namespace perceptile::testbed
