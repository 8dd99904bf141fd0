// The `perceptile-translate` program: its flags and its exit codes. docs/reference/translate.md describes
// both.
#include <CLI/CLI.hpp>

#include "common/console.hpp"
#include "common/judging_program.hpp"
#include "common/model_flags.hpp"
#include "reports.hpp"
#include "testbed/build/embedded.hpp"
#include "testbed/jobs.hpp"
#include "util/files.hpp"

namespace perceptile::translate {
namespace {

constexpr int exit_done = 0;
constexpr int exit_not_verified = 1;

struct Flags {
  Settings settings;
  std::string file, out, function, candidate;
  std::string device = "auto";
  std::uint32_t seed = 1;
  int jobs = testbed::usual_jobs();
  int rounds = 3;
  bool json = false;
};

/// Found now, and not after the work.
void check_destination(const Flags& flags) {
  namespace fs = std::filesystem;
  if (direction_of(flags.file) == Direction::to_cuda) {
    if (!flags.settings.operation.empty()) testbed::operation_named(flags.settings.operation);
    if (!flags.out.empty()) testbed::bundle::require_room_for_bundle(flags.out);
    return;
  }
  if (!flags.settings.operation.empty()) throw Error("--op needs a C or C++ source");
  if (fs::exists(flags.out)) throw Error("'" + flags.out + "' exists, so it was left alone");
  if (!flags.out.empty() && !fs::is_directory(fs::absolute(flags.out).parent_path()))
    throw Error("there is no folder for '" + flags.out + "'");
}

int translate_file(const Flags& flags) {
  check_destination(flags);
  Problem problem{read_code(flags.file), flags.file, flags.function, {{flags.file}}};
  if (!flags.candidate.empty())
    problem.samples[0].candidate =
        testbed::bundle::with_local_headers(read_code(flags.candidate), flags.candidate);

  Attempt result = attempt(problem, flags.settings).back();
  const bool is_verified = result.is(Judgement::Status::verified);
  const std::string written = is_verified ? flags.out : "";
  if (!written.empty() && result.bundle) {
    result.bundle->operation = flags.settings.operation;
    testbed::bundle::save_bundle(written, *result.bundle);
  } else if (!written.empty()) {
    write_atomically(written, result.translation);
  }
  app::print_result((flags.json ? attempt_json : attempt_text)(result, flags.settings, written));
  return is_verified                                   ? exit_done
         : result.is_bad_input || result.is_unanswered ? app::exit_not_judged
                                                       : exit_not_verified;
}

int score_file(Flags& flags) {
  flags.settings.wants_all_samples = true;
  const Score result = score(read_problems(flags.file), flags.settings, flags.jobs);
  app::print_result((flags.json ? score_json : score_text)(result, flags.settings));
  return exit_done;
}

int coverify_folder(Flags& flags) {
  if (flags.settings.endpoint.url.empty()) throw Error("coverify needs --endpoint and --model");
  if (!std::filesystem::is_directory(flags.file)) throw Error("'" + flags.file + "' is not a folder");
  if (flags.out.empty()) flags.out = std::filesystem::path(flags.file) / "coverified";
  flags.settings.skips_compiler = true;
  const Coverified result =
      coverify(read_problems(flags.file).list, flags.out, flags.settings, flags.rounds, flags.jobs);
  app::print_result(flags.json ? coverified_json(result) : coverified_text(result, flags.out));
  return result.unanswered == 0 ? exit_done : app::exit_not_judged;
}

void add_model_flags(CLI::App& command, Settings& settings) {
  const app::ModelFlags flags(command, settings.endpoint);
  flags.add_switch("--no-compiler", settings.skips_compiler, "Ask the model about every function");
  flags.add("--samples", settings.samples, 1, 1000, "Fresh tries at each function");
  flags.add("--repairs", settings.repairs, 0, 100, "Times that a sample is told what is wrong with it");
  flags.add("--extra-inputs", settings.extra_inputs, 0, 100, "Test inputs to ask for");
}

void add_shared_flags(CLI::App& command, Flags& flags) {
  command.add_option("--device", flags.device, "auto, cpu (the host shim), cuda or cuda:N")
      ->type_name("NAME");
  command.add_option("--seed", flags.seed, "Sets every case")->type_name("N")->capture_default_str();
  command
      .add_option("--time-limit", flags.settings.options.seconds,
                  "For one call of a translation; by default 20")
      ->type_name("SECONDS")
      ->check(app::number_from(0.1, 86400));
  command.add_flag("--strict", flags.settings.is_strict,
                   "Hold any translation to irregular inputs too, such as arguments that overlap");
  command.add_flag("--json", flags.json, "Print the result as one JSON document");
  add_model_flags(command, flags.settings);
}

int run_command(int argc, char** argv, const std::string& api_key) {
  Flags flags;
  CLI::App app("Translates a sequential C or C++ function to CUDA, and verifies the result against it.",
               "perceptile-translate");
  app.set_version_flag("--version", "perceptile-translate " PERCEPTILE_VERSION);
  app.require_subcommand(0, 1);
  CLI::App& many = *app.add_subcommand("score", "Translate or judge many functions, and count the verdicts");
  CLI::App& rounds = *app.add_subcommand(
      "coverify", "Let a model translate a folder in rounds, learning from what is verified");
  for (CLI::Option* own :
       {app::add_path(app, "file", flags.file, "FILE", "C or C++; with a model, also CUDA or Fortran"),
        app::add_path(app, "-o,--out", flags.out, "BUNDLE",
                      "The folder to write, if the translation is verified; for one into C++, the file"),
        app::add_path(app, "--function", flags.function, "NAME", "By default the one that no other calls"),
        app::add_path(app, "--op", flags.settings.operation, "OP",
                      "Add this operation's descriptor, so that the bundle can train"),
        app::add_path(app, "--candidate", flags.candidate, "FILE.cu",
                      "Judge this translation, in place of the compiler's")}) {
    many.excludes(own);
    rounds.excludes(own);
  }
  app::add_path(many, "file", flags.file, "FILE|DIR",
                "JSON lines, a function on each line, or a folder of sources")
      ->required();
  app::add_path(rounds, "folder", flags.file, "DIR", "Sources, a function in each")->required();
  app::add_path(rounds, "-o,--out", flags.out, "DIR",
                "For the progress and the exports; by default coverified/ in the folder");
  rounds.add_option("--rounds", flags.rounds, "In all, with those already done")
      ->type_name("N")
      ->capture_default_str()
      ->check(app::number_from(1, 1000));
  for (CLI::App* command : {&many, &rounds})
    command->add_option("--jobs", flags.jobs, "Functions at a time")
        ->type_name("N")
        ->check(app::number_from(1, 256));
  for (CLI::App* command : {&app, &many, &rounds}) add_shared_flags(*command, flags);
  if (!app::parse_flags(app, argc, argv)) return 0;
  if (flags.file.empty()) throw Error("name a file to translate, or a command; see --help");

  flags.settings.endpoint.key = api_key;
  stop_on_signals();
  flags.settings.options.gpu = testbed::choose_gpu(flags.device);
  flags.settings.options.seed = flags.seed;
  // Our own headers, which the reference loops include.
  const TemporaryFolder headers;
  testbed::unpack_embedded_files(headers.path());
  flags.settings.include_folders = {headers.path() / "include", headers.path() / "kernels"};
  return many.parsed() ? score_file(flags) : rounds.parsed() ? coverify_folder(flags) : translate_file(flags);
}

}  // namespace
}  // namespace perceptile::translate

int main(int argc, char** argv) {
  return perceptile::app::run_judging_program("perceptile-translate", argc, argv,
                                              perceptile::translate::run_command);
}
