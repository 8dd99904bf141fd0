#include "testbed/launcher/launcher_under_test.hpp"

#include <fmt/ranges.h>

#include <future>

#include "perceptile/error.hpp"
#include "util/files.hpp"

namespace perceptile::testbed::launcher {
namespace {

constexpr double max_pinned_accesses = 1e13;  ///< so that only the time limit ends such a case

Type type_of(Scalar scalar) {
  return scalar == Scalar::f16    ? Type::fp16
         : scalar == Scalar::bf16 ? Type::bf16
         : scalar == Scalar::f32  ? Type::fp32
                                  : Type::fp64;
}

std::string preprocessed(const PublishedFile& file, const Options& options) {
  return Builder(file, {}, {.memory_bytes = options.memory_bytes}).preprocessed();
}

}  // namespace

PublishedFile LauncherUnderTest::with_harness(const std::string& file, const Signature& launcher) const {
  // A kernel may have its launcher's name, and only the number of parameters then tells them apart.
  std::vector<std::string> types;
  while (types.size() < launcher.parameters.size())
    types.push_back(fmt::format("Perceptile{}", types.size()));
  const std::string pick = fmt::format(
      "template <class PerceptileResult, class {}> constexpr auto perceptile_pick(PerceptileResult "
      "(*entry)({})) {{ return entry; }}",
      fmt::join(types, ", class "), fmt::join(types, ", "));
  return {file, flags_, "perceptile_pick " + launcher.callee,
          fmt::format("\n#line 1 \"harness\"\n{}\n#ifdef PERCEPTILE_HOST_SHIM\n#include "
                      "<perceptile_shim/hosted.h>\n#endif\n"
                      "#define PERCEPTILE_ENTRY *perceptile_pick({}::{})\n#define PERCEPTILE_RESULT "
                      "{}\n#define PERCEPTILE_MAY_REFUSE\n#include \"harness/candidate.inc\"\n",
                      pick, launcher.pointer_type.empty() ? "" : "(" + launcher.pointer_type + ")",
                      launcher.callee, launcher.result.empty() ? -1 : std::ssize(launcher.parameters))};
}

bool LauncherUnderTest::uses(std::initializer_list<std::string_view> words) const {
  return std::ranges::any_of(words, [&](std::string_view word) { return words_.contains(word); });
}

std::string LauncherUnderTest::build() {
  flags_ = CompilerFlags::parse(task_.compiler_flags, task_.folder);
  Source source(preprocessed({task_.file, flags_}, options));
  launcher_ = naming(task_.file, [&] { return source.launcher(task_.launcher); });
  if (launcher_.parameters.empty()) throw Error(launcher_.name + " has no parameters");
  words_ = source.words_of(launcher_);
  tests_alignment_ = source.looks_at_addresses(launcher_);
  constants_ = source.constants_of(launcher_);
  const PublishedFile file = with_harness(task_.file, launcher_);

  const auto start = [](auto work) { return std::async(std::launch::async, work); };
  auto reference = start([&] {
    reference_.emplace(
        PublishedFile{task_.reference_file.empty() ? task_.file : task_.reference_file, flags_},
        task_.function, options);
  });
  auto baseline = start([&] {
    if (options.against.empty() || !options.gpu) return;
    const bool is_file = std::filesystem::exists(options.against);
    const std::string& its_file = is_file ? options.against : task_.file;
    try {
      baseline_launcher_ = naming("--against", [&] {
        return Source(preprocessed({its_file, flags_}, options))
            .launcher(is_file ? launcher_.callee : options.against);
      });
      baseline_.emplace(with_harness(its_file, baseline_launcher_), Session::Kind::gpu, options);
    } catch (const BuildFailure& failure) {
      throw Error(fmt::format("'{}': {}", options.against, failure.what()));
    }
  });
  auto shim = start([&] { shim_.emplace(file, Session::Kind::shim, options); });
  auto checked = start([&] { checked_.emplace(file, Session::Kind::checked_shim, options); });
  if (options.gpu) gpu_.emplace(file, Session::Kind::gpu, options);
  with_shim([&] { shim.get(); });
  try {
    checked.get();
  } catch (const Unsupported& reason) {
    if (why_no_shim_.empty()) why_no_shim_ = reason.what();
  } catch (const BuildFailure& failure) {
    if (why_no_shim_.empty()) why_no_shim_ = failure.what();
  }
  reference.get();
  baseline.get();
  if (task_.is_from_model) {
    const std::vector<std::string> harness_needs{"_setjmp", "longjmp", "__longjmp_chk",
                                                 "__real_cudaGetLastError"};
    std::vector<std::string> excused =
        baseline_ ? baseline_->builder().imports_beyond(Imports::of_function) : std::vector<std::string>{};
    excused.insert(excused.end(), harness_needs.begin(), harness_needs.end());
    runner().builder().require_imports(Imports::of_function, excused);
  }
  return fmt::format("{}, against {} in double precision", launcher_.callee, reference_->signature().name);
}

void LauncherUnderTest::with_shim(const std::function<void()>& step) {
  const auto give_up = [&](const std::string& why) {
    shim_.reset();
    why_no_shim_ = why;
  };
  if (!options.gpu) return step();
  try {
    step();
  } catch (const Rejection& rejection) {
    if (holds_on_gpu(rejection.cause)) throw;
    give_up(rejection.detail);
  } catch (const Unsupported& reason) {
    give_up(reason.what());
  } catch (const BuildFailure& failure) {
    give_up(failure.what());
  }
}

Precision LauncherUnderTest::find_precision() const {
  std::optional<Type> narrowest;
  for (const Parameter& parameter : binding_->parameters) {
    if (!parameter.is_passed || !parameter.is_array || !parameter.is_real()) continue;
    if (!narrowest || roundoff_of(type_of(parameter.stored)) > roundoff_of(*narrowest))
      narrowest = type_of(parameter.stored);
  }
  Precision precision{narrowest.value_or(Type::fp32), narrowest == Type::fp64 ? Type::fp64 : Type::fp32};
  // With fast maths, tanhf is an instruction that is good to 11 bits.
  if (flags_.has_fast_math && uses({"tanhf", "tanh"}) && narrowest == Type::fp32)
    precision.arithmetic = Type::tf32;
  for (const Type type : {Type::fp64, Type::fp32, Type::tf32, Type::fp16, Type::bf16}) {
    if (task_.arithmetic == name_of(type)) precision.arithmetic = type;
  }
  return precision;
}

void LauncherUnderTest::load() {
  if (shim_) with_shim([&] { shim_->worker(); });
  if (!shim_) checked_.reset();
  try {
    if (checked_) checked_->worker();
  } catch (const std::runtime_error& failure) {
    checked_.reset();
    why_no_shim_ = failure.what();
  }
  runner().worker();
  binding_.emplace(*reference_, launcher_, runner().kinds(), task_);
  domain_.emplace(task_, *binding_, *reference_, constants_);
  const bool copies = !binding_->takes_stream() && uses({"cudaMemcpyHostToDevice"}) &&
                      uses({"cudaMemcpyDeviceToHost"}) && uses({"cudaMalloc"});
  convention_ = {&*binding_, &*domain_, !copies};
  precision_ = find_precision();
  if (!options.only_case.empty())
    only_case_ = naming("--case", [&] { return domain_->parse(options.only_case); });
  if (!only_case_) learn_multiples();
}

/// A launcher that declines ragged sizes says which it takes, so the user need not.
void LauncherUnderTest::learn_multiples() {
  constexpr std::int64_t largest = 256;
  constexpr double max_accesses = 1e8;
  std::mt19937_64 random(0);
  Case ragged = domain_->draw(random);
  for (const std::size_t size : domain_->sizes()) ragged.scalars[size] = 3;
  const auto is_taken = [&] {
    const Case test_case = domain_->fitted(ragged, {});
    if (domain_->accesses_of(test_case) > max_accesses) return false;
    std::optional<Expectation> expectation = expect(test_case);
    try {
      return !expectation || try_on(runner(), *expectation, [](function::Invoke& call) {
                               call.sampled_blocks = 0;
                             }).has_value();
    } catch (const Rejection&) {
      return true;  // a gate will say why
    }
  };
  if (!uses({"__assert_fail", "exit", "throw", "cudaErrorInvalidValue", "cudaErrorNotSupported"})) return;
  std::int64_t common = 1;
  for (; !is_taken(); common *= 2) {
    for (const std::size_t size : domain_->sizes())
      domain_->require_multiple(size, common < largest ? 2 * common : 1);
    if (common == largest) return;
  }
  for (const std::size_t size : domain_->sizes()) {
    std::int64_t factor = 1;
    for (domain_->require_multiple(size, factor); factor < common && !is_taken();)
      domain_->require_multiple(size, factor *= 2);
  }
}

const Candidates& LauncherUnderTest::candidates() {
  return candidates_.try_emplace(seed, convention_, shim_ && convention_.on_device ? &*shim_ : nullptr, seed)
      .first->second;
}

std::optional<Expectation> LauncherUnderTest::expect(const Case& test_case) {
  constexpr double slack = 50;
  const bool is_pinned = only_case_ || domain_->shape_count() > 0;
  Expectation expectation(*domain_, *reference_, precision_, test_case, seed,
                          is_pinned ? max_pinned_accesses : slack * domain_->accesses_of(test_case) + 1e6);
  if (expectation.why_not().empty()) return expectation;
  last_obstacle_ = fmt::format("on {} the reference {}", domain_->text_of(test_case), expectation.why_not());
  return {};
}

std::optional<Agreement> LauncherUnderTest::try_on(Session& session, Expectation& expectation,
                                                   const Adjust& adjust) try {
  const std::optional<Agreement> agreement = session.check(convention_, expectation, adjust);
  if (!agreement) declined_.insert(expectation.source().scalars);
  if (agreement && agreement->is_conclusive) tried_.insert(expectation.source().scalars);
  return agreement;
} catch (Rejection& rejection) {
  rejection.case_text = domain_->text_of(expectation.source());
  rejection.fails_alone = true;
  throw;
}

void LauncherUnderTest::stop_worker() {
  for (std::optional<Session>* session : {&gpu_, &shim_, &checked_}) {
    if (*session) (*session)->stop();
  }
}

void LauncherUnderTest::complete(Verdict& verdict) const {
  verdict.kernel_name = launcher_.callee + binding_->arguments();
  verdict.reference = reference_->signature().name;
  verdict.precision = precision_;
  if (gpu_) verdict.resources = gpu_->built().resources;

  const auto shapes_of = [&](const std::set<std::vector<double>>& cases) {
    std::vector<std::string> shapes;
    for (const std::vector<double>& scalars : cases) {
      const std::string shape = domain_->shape_of({scalars});
      if (std::ranges::count(shapes, shape) == 0) shapes.push_back(shape);
    }
    return shapes;
  };
  std::set<std::vector<double>> declined = declined_;
  for (const auto& [unused, candidates] : candidates_) {
    for (const Case& test_case : candidates.declined()) declined.insert(test_case.scalars);
  }
  std::vector<std::string> spans;
  for (const std::size_t size : tried_.empty() ? std::vector<std::size_t>{} : domain_->sizes()) {
    const auto [least, most] =
        std::ranges::minmax(tried_, {}, [&](const std::vector<double>& scalars) { return scalars[size]; });
    const std::string& name = domain_->parameters()[size].name;
    spans.push_back(least[size] == most[size]
                        ? fmt::format("{} = {}", name, least[size])
                        : fmt::format("{} from {} to {}", name, least[size], most[size]));
  }
  verdict.coverage = Coverage{shapes_of(tried_), shapes_of(declined),
                              fmt::format("{}", fmt::join(spans, ", ")), unreached_lines_};

  verdict.reason = untried_;
  if (!options.gates.empty()) return;
  if (const GateResult& sanitizers = verdict.gate("sanitizers"); sanitizers.status != Status::pass)
    verdict.reason = "no sanitizer could check it: " + sanitizers.detail;
  if (verdict.gate("rounding").status != Status::pass && verdict.gate("exact").status != Status::pass)
    verdict.reason = verdict.gate("rounding").detail;
}

std::vector<std::string> Task::words() const {
  std::vector<std::string> words{"check", (file.starts_with('-') ? "./" : "") + file};
  const auto add = [&](const char* flag, const std::vector<std::string>& values) {
    for (const std::string& value : values) {
      if (!value.empty()) words.insert(words.end(), {flag, value});
    }
  };
  add("--reference", {reference_file});
  add("--function", {function});
  add("--launcher", {launcher});
  add("--shape", shapes);
  add("--set", settings);
  add("--multiple", multiples);
  add("--range", ranges);
  add("--scratch", scratch);
  add("--arithmetic", {arithmetic});
  if (has_special_values) words.emplace_back("--special-values");
  if (compiler_flags.empty()) return words;
  const CompilerFlags flags = CompilerFlags::parse(compiler_flags, folder);
  words.insert(words.end(), {"--", fmt::format("-std=c++{}", flags.standard)});
  words.insert(words.end(), flags.for_preprocessor.begin(), flags.for_preprocessor.end());
  words.insert(words.end(), flags.for_nvcc.begin(), flags.for_nvcc.end());
  return words;
}

Verdict verify(const Task& task, const Options& options) {
  LauncherUnderTest subject(task, options);
  Verdict verdict = run_gates(subject);
  verdict.source = task.file;
  verdict.command = task.words();
  require_named_gates(verdict, options);
  return verdict;
}

}  // namespace perceptile::testbed::launcher
