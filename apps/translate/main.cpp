// The `perceptile-translate` program: its flags and its exit codes. docs/translate.md describes both.
#include <CLI/CLI.hpp>
#include <csignal>
#include <iostream>

#include "console.hpp"
#include "options.hpp"
#include "reports.hpp"
#include "testbed/build/embedded.hpp"
#include "testbed/jobs.hpp"

namespace perceptile::translate {
namespace {

constexpr int exit_done = 0;
constexpr int exit_not_verified = 1;
constexpr int exit_bad_input = 2;
/// Plus the signal's number, as a shell reports it.
constexpr int exit_stopped = 128;

struct Flags {
  Settings settings;
  std::string file, bundle, function, candidate;
  std::string device = "auto";
  std::uint32_t seed = 1;
  int jobs = testbed::usual_jobs();
  bool json = false;
};

void print(std::string_view text) {
  if (!(std::cout << text << std::flush)) throw Error("cannot write the result to standard output");
}

int translate_file(const Flags& flags) {
  // Found now, and not after the work.
  if (!flags.settings.operation.empty()) testbed::operation_named(flags.settings.operation);
  if (!flags.bundle.empty()) testbed::bundle::require_room_for_bundle(flags.bundle);
  Problem problem{read_code(flags.file), flags.file, flags.function, {{flags.file}}};
  if (!flags.candidate.empty())
    problem.samples[0].candidate =
        testbed::bundle::with_local_headers(read_code(flags.candidate), flags.candidate);

  Attempt result = attempt(problem, flags.settings).at(0);
  const std::string written = result.bundle ? flags.bundle : "";
  if (!written.empty()) {
    result.bundle->operation = flags.settings.operation;
    testbed::bundle::save_bundle(written, *result.bundle);
  }
  print((flags.json ? attempt_json : attempt_text)(result, flags.settings, written));
  return result.bundle ? exit_done : result.is_bad_input ? exit_bad_input : exit_not_verified;
}

int score_file(const Flags& flags) {
  const Score result = score(read_problems(flags.file), flags.settings, flags.jobs);
  print((flags.json ? score_json : score_text)(result, flags.settings));
  return exit_done;
}

void add_shared_flags(CLI::App& command, Flags& flags) {
  command.add_option("--device", flags.device, "auto, cpu (the host shim), cuda or cuda:N")
      ->type_name("NAME");
  command.add_option("--seed", flags.seed, "Sets every case")->type_name("N")->capture_default_str();
  command
      .add_option("--time-limit", flags.settings.options.seconds,
                  "For one call of a translation; by default 20")
      ->type_name("SECONDS")
      ->check(CLI::Range(0.1, 86400.0));
  command.add_flag("--strict", flags.settings.is_strict,
                   "Hold any translation to irregular inputs too, such as arguments that overlap");
  command.add_flag("--json", flags.json, "Print the result as one JSON document");
}

int run_command(int argc, char** argv) {
  Flags flags;
  CLI::App app("Translates a sequential C or C++ function to CUDA, and verifies the result against it.",
               "perceptile-translate");
  app.set_version_flag("--version", "perceptile-translate " PERCEPTILE_VERSION);
  app.require_subcommand(0, 1);
  CLI::App& many = *app.add_subcommand("score", "Translate or judge many functions, and count the verdicts");
  for (CLI::Option* own :
       {app::add_path(app, "file", flags.file, "FILE", "The C or C++ source"),
        app::add_path(app, "-o,--out", flags.bundle, "BUNDLE",
                      "The folder to write, if the translation is verified"),
        app::add_path(app, "--function", flags.function, "NAME", "By default the one that no other calls"),
        app::add_path(app, "--op", flags.settings.operation, "OP",
                      "Add this operation's descriptor, so that the bundle can train"),
        app::add_path(app, "--candidate", flags.candidate, "FILE.cu",
                      "Judge this translation, in place of the compiler's")})
    many.excludes(own);
  app::add_path(many, "file", flags.file, "FILE|DIR",
                "JSON lines, a function on each line, or a folder of sources")
      ->required();
  many.add_option("--jobs", flags.jobs, "Functions at a time")->type_name("N")->check(CLI::Range(1, 256));
  for (CLI::App* command : {&app, &many}) add_shared_flags(*command, flags);
  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& help_or_version) {
    return app.exit(help_or_version);
  } catch (const CLI::ParseError& error) {
    throw Error(std::string(error.what()) + "; see --help");
  }
  if (flags.file.empty()) throw Error("name a file to translate, or the command score; see --help");

  testbed::stop_on_signals();
  flags.settings.options.gpu = testbed::choose_gpu(flags.device);
  flags.settings.options.seed = flags.seed;
  // Our own headers, which the reference loops include.
  const testbed::TemporaryFolder headers;
  testbed::unpack_embedded_files(headers.path());
  flags.settings.include_folders = {headers.path() / "include", headers.path() / "kernels"};
  return many.parsed() ? score_file(flags) : translate_file(flags);
}

int fail(int code, std::string_view message, bool json) {
  std::cerr << "perceptile-translate: " << app::printable_lines(message, "  ") << '\n';
  if (json) std::cout << error_json(message);
  return code;
}

}  // namespace
}  // namespace perceptile::translate

int main(int argc, char** argv) {
  using namespace perceptile::translate;
  const bool json = std::ranges::count(std::span(argv, argc), std::string_view("--json")) > 0;
  try {
    perceptile::testbed::serve_if_worker(argc, argv);
    static_cast<void>(std::signal(SIGPIPE, SIG_IGN));
    return run_command(argc, argv);
  } catch (const perceptile::testbed::Interrupted& stop) {
    return fail(exit_stopped + stop.signal, "stopped by a signal", json);
  } catch (const std::exception& error) {
    return fail(exit_bad_input, error.what(), json);
  }
}
