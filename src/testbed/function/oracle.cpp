#include "testbed/function/oracle.hpp"

#include <fmt/format.h>

namespace perceptile::testbed::function {
namespace {

constexpr double seconds_for_a_run = 10;
constexpr double steps_in_that_time = 4e7;

/// The code that completes harness/oracle.inc, and the linker's flag that goes with it.
struct Instruments {
  std::string code = "#include <stdbool.h>\n#include \"harness/oracle.inc\"\n";
  std::string wraps = "-Wl";

  explicit Instruments(const Function& function) {
    for (const char* name : {"memcpy", "memmove", "memset", "malloc", "calloc", "realloc", "free", "_Znwm",
                             "_Znam", "_ZdlPv", "_ZdlPvm", "_ZdaPv", "_ZdaPvm"})
      wraps += fmt::format(",--wrap={}", name);
    for (const char* name : {"exp",  "exp2",  "exp10", "expm1", "log",    "log2",  "log10", "log1p", "sin",
                             "cos",  "tan",   "asin",  "acos",  "atan",   "sinh",  "cosh",  "tanh",  "erf",
                             "erfc", "asinh", "cbrt",  "acosh", "lgamma", "atanh", "tgamma"})
      wrap("UNARY", name);
    for (const char* name : {"pow", "atan2", "hypot"}) wrap("BINARY", name);
    for (const char* name : {"rint", "nearbyint"}) wrap("NEAREST", name, ", double, float");
    for (const char* name : {"lrint", "llrint"}) wrap("NEAREST", name, ", long, long");
    add_call(function);
  }

 private:
  void wrap(const char* macro, const char* name, const char* results = "") {
    code += fmt::format("{}({}{})\n", macro, name, results);
    wraps += fmt::format(",--wrap={},--wrap={}f", name, name);
  }

  /// References, enumerations and pointers of any type are passed as these plain types are.
  void add_call(const Function& function) {
    const std::size_t count = function.parameters.size() - (function.returns ? 1 : 0);
    std::string types;
    std::string values;
    for (std::size_t i = 0; i < count; ++i) {
      const Parameter& parameter = function.parameters[i];
      const char* form = parameter.is_array ? "pointer" : is_real(parameter.scalar()) ? "real" : "whole";
      types +=
          fmt::format("{}{}", i > 0 ? ", " : "", parameter.is_array ? "void*" : name_of(parameter.scalar()));
      values += fmt::format("{}slots[{}].{}", i > 0 ? ", " : "", i, form);
    }
    const std::string_view result = function.returns ? name_of(function.parameters.back().scalar()) : "void";
    code += "extern void* perceptile_function;\nstatic void call(const struct perceptile_slot* slots) {\n";
    if (function.returns) {
      code += fmt::format(
          "{}* result = slots[{}].pointer;\n__tsan_write_range(result, sizeof *result);\n*result = ", result,
          count);
    }
    code += fmt::format("(({} (*)({}))perceptile_function)({});\n}}\n", result, types, values);
  }
};

}  // namespace

Oracle::Oracle(Function function, std::int64_t memory_bytes, const std::filesystem::path& fortran)
    : function_(std::move(function)),
      memory_bytes_(memory_bytes),
      builder_(SourceText{fmt::format("{}\nvoid* perceptile_function = (void*)&{};\n", function_.source,
                                      function_.callee)},
               {}, {.memory_bytes = memory_bytes}) {
  const Instruments instruments(function_);
  std::vector<std::string> flags = instrument_flags();
  flags.insert(flags.end(), {function_.is_c ? "-xc" : "-xc++", function_.is_c ? "-std=gnu17" : "-std=gnu++20",
                             function_.is_c ? "-fgnu89-inline" : "-fpermissive", "-D_GLIBCXX_BITS_SPECFUN_H",
                             "-Wno-narrowing", "-fno-builtin",
                             "-fsanitize=alignment,bounds,float-cast-overflow,vla-bound,return,unreachable"});
  std::vector<std::string> link{instruments.wraps, "-Wl,-Bsymbolic,-z,defs"};
  if (!fortran.empty())
    link.insert(link.end(), {fmt::format("-DPERCEPTILE_BLOCKS={}", max_blocks), "-xnone", fortran.string(),
                             "-lgfortran"});
  shared_object_ = builder_.build_sequential(flags, instruments.code, link);
}

std::vector<std::string> Oracle::instrument_flags() {
  // Unoptimised, every access in the source is made, and no loop is taken to end.
  return {"-O0",
          "-w",
          "-ffp-contract=off",
          "-fno-stack-protector",
          "-fsanitize-coverage=trace-pc",
          "-fsanitize=thread,signed-integer-overflow,integer-divide-by-zero,shift-exponent",
          "--param=tsan-instrument-func-entry-exit=0"};
}

Trace Oracle::question(const Input& input, std::int64_t max_steps, std::int64_t max_elements) const {
  return {.shared_object = shared_object_,
          .parameters = function_.parameters,
          .arguments = input.arguments,
          .max_steps = max_steps,
          .max_elements = max_elements};
}

Traced Oracle::ask_apart(Trace question) const {
  std::unique_ptr<Worker> worker;
  return ask(worker, std::move(question));
}

Traced Oracle::ask(std::unique_ptr<Worker>& worker, Trace question) const {
  if (!worker)
    worker = std::make_unique<Worker>(WorkerSetup{
        .folder = builder_.folder(), .seconds = seconds_for_a_run, .memory_bytes = memory_bytes_});
  try {
    return worker->ask(question, 1 + static_cast<double>(question.max_steps) / steps_in_that_time);
  } catch (const WorkerFailure& failure) {
    worker.reset();
    Traced traced;
    traced.fault = failure.predicate;
    traced.too_large = failure.cause == Failure::limit_exceeded;
    return traced;
  }
}

}  // namespace perceptile::testbed::function
