#include "testbed/launcher/reference.hpp"

#include "perceptile/error.hpp"
#include "testbed/launcher/widen.hpp"
#include "util/files.hpp"

namespace perceptile::testbed::launcher {
namespace {

constexpr double default_seconds = 60;

/// The `Scalar` of a type, as a constant expression of both C and C++.
std::string kind_of(const std::string& type) {
  return fmt::format(
      "({0})2 == ({0})1 ? 0 : ({0})0.5 != 0 ? 10 : (sizeof({0}) == 8 ? 7 : sizeof({0}) == 4 ? 5 : 2 * "
      "sizeof({0}) - 1) + (({0})-1 > 0),\n",
      type);
}

/// Goes right after the function, where its types have their names.
std::string table_for(const Signature& function, bool is_c) {
  std::string text = "\n";
  for (const std::string& type : function.template_types) text += fmt::format("typedef double {};\n", type);
  std::string kinds;
  std::string arguments;
  for (std::size_t i = 0; i < function.parameters.size(); ++i) {
    const Signature::Parameter& parameter = function.parameters[i];
    kinds += kind_of(parameter.type);
    arguments += i > 0 ? ", " : "";
    arguments += parameter.is_reference ? fmt::format("*({}*)slots[{}].pointer", parameter.type, i)
                 : parameter.is_array   ? fmt::format("slots[{}].pointer", i)
                                        : fmt::format("({})slots[{}].real", parameter.type, i);
  }
  std::string call = fmt::format("{}{}({})", is_c ? "" : "::", function.callee, arguments);
  if (!function.result.empty()) {
    kinds += kind_of(function.result);
    call = fmt::format("*({}*)slots[{}].pointer = {}", function.result, function.parameters.size(), call);
  }
  return text + fmt::format(
                    "static void perceptile_call(const struct perceptile_slot* slots) {{ {}; }}\n"
                    "static const int perceptile_kinds[] = {{{}-1}};\n"
                    "{}struct perceptile_reference_table perceptile_reference = {{perceptile_call, "
                    "perceptile_kinds}};\n",
                    call, kinds, is_c ? "" : "extern \"C\" ");
}

}  // namespace

Reference::Reference(const PublishedFile& file, const std::string& function, const Options& options) try {
  const BuildLimits limits{.memory_bytes = options.memory_bytes};
  const bool is_c = file.file.extension() == ".c";
  PublishedFile with_interface = file;
  with_interface.flags.for_preprocessor.insert(with_interface.flags.for_preprocessor.end(),
                                               {"-include", "harness/interface.h"});
  Builder reader(with_interface, {}, limits);
  const std::string whole = is_c ? reader.preprocessed_as_c() : reader.preprocessed();
  const std::string callee =
      naming(file.file.string(), [&] { return Source(whole).reference(function); }).callee;
  std::string text = widened(shim::slice(whole, callee + " perceptile_reference_table"));
  signature_ = Source(text).reference(widened(callee));
  if (signature_.parameters.size() >= max_parameters)
    throw Error(signature_.name + " has too many parameters");
  text.insert(signature_.end, table_for(signature_, is_c));

  builder_ = std::make_unique<Builder>(SourceText{text}, std::nullopt, limits);
  std::vector<std::string> flags{"-O2",
                                 "-w",
                                 "-fno-builtin",
                                 "-fwrapv",
                                 "-fno-strict-aliasing",
                                 "-ffp-contract=off",
                                 "-fsanitize=thread",
                                 "--param=tsan-instrument-func-entry-exit=0"};
  if (is_c) {
    flags.insert(flags.end(), {"-xcpp-output", "-std=gnu17", "-fgnu89-inline"});
  } else {
    flags.insert(flags.end(), {"-xc++-cpp-output", fmt::format("-std=c++{}", file.flags.standard),
                               "-fconcepts", "-fpermissive", "-Wno-narrowing"});
  }
  shared_object_ = builder_->build_sequential(
      flags, "#include \"harness/reference.inc\"\n",
      {"-O2", "-Wl,-Bsymbolic,-z,defs,--wrap=memcpy,--wrap=memmove,--wrap=memset,--wrap=exp"});
  setup_ = {.folder = builder_->folder(),
            .seconds = options.seconds > 0 ? options.seconds : default_seconds,
            .memory_bytes = options.memory_bytes};
  const Evaluated loaded = evaluate({}, 0);
  if (!loaded.fault.empty()) throw Error("the reference does not load: it " + loaded.fault);
  for (const int kind : loaded.kinds) types_.push_back(static_cast<Scalar>(kind));
} catch (const BuildFailure& failure) {
  throw Error(fmt::format(
      "the reference must be plain C or C++ on numbers and arrays of numbers, and in double precision {}",
      failure.what()));
}

Evaluated Reference::evaluate(std::vector<Argument> arguments, std::int64_t max_accesses,
                              Perturbation perturbation) try {
  if (!worker_) worker_ = std::make_unique<Worker>(setup_);
  Evaluate question{shared_object_, std::move(arguments), max_accesses, perturbation};
  return worker_->ask(question);
} catch (const WorkerFailure& failure) {
  worker_.reset();
  return {failure.predicate};
}

}  // namespace perceptile::testbed::launcher
