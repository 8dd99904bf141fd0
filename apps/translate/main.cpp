// The `perceptile-translate` program: its flags and its exit codes. docs/reference/translate.md describes
// both.
#include <CLI/CLI.hpp>

#include "common/console.hpp"
#include "common/judging_program.hpp"
#include "common/model_flags.hpp"
#include "reports.hpp"
#include "testbed/jobs.hpp"

namespace perceptile::translate {
namespace {

constexpr int exit_done = 0;
constexpr int exit_not_verified = 1;

struct Flags {
  Settings settings;
  std::string file, out, function, candidate, references, trainer;
  std::string python = ScoreRequest{}.python;
  std::string device = "auto";
  std::uint32_t seed = 1;
  int jobs = testbed::usual_jobs();
  int rounds = CoverifyRequest{}.rounds;
  bool json = false, bleu = false;
};

int run_translate(const Flags& flags) {
  const Attempt result = translate_file(
      {.source = flags.file, .function = flags.function, .candidate = flags.candidate, .out = flags.out},
      flags.settings);
  const std::string written = result.is_verified() ? flags.out : "";
  app::print_result((flags.json ? attempt_json : attempt_text)(result, flags.settings, written));
  return result.is_verified()                          ? exit_done
         : result.is_bad_input || result.is_unanswered ? app::exit_not_judged
                                                       : exit_not_verified;
}

int run_score(const Flags& flags) {
  Problems problems = read_problems(flags.file);
  if (!flags.references.empty()) read_references(problems, flags.references);
  const Score result = score(problems, flags.settings,
                             {.jobs = flags.jobs,
                              .measures_similarity = flags.bleu || !flags.references.empty(),
                              .python = flags.python},
                             [](const Attempt& attempt) { app::say(attempt_line(attempt)); });
  app::print_result((flags.json ? score_json : score_text)(result, flags.settings));
  return exit_done;
}

int run_coverify(const Flags& flags) {
  const Coverified result =
      coverify({.sources = flags.file,
                .out = flags.out,
                .trainer = flags.trainer,
                .rounds = flags.rounds,
                .jobs = flags.jobs,
                .on_attempt = [](int round, const Attempt& attempt) { app::say(round_line(round, attempt)); },
                .on_progress = app::say},
               flags.settings);
  app::print_result((flags.json ? coverified_json : coverified_text)(result));
  return result.unanswered == 0 && result.failed_trainings.empty() ? exit_done : app::exit_not_judged;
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
  CLI::App& score_command =
      *app.add_subcommand("score", "Translate or judge many functions, and count the verdicts");
  CLI::App& coverify_command = *app.add_subcommand(
      "coverify", "Let a model translate a folder in rounds, learning from what is verified");
  for (CLI::Option* option :
       {app::add_path(app, "file", flags.file, "FILE", "C or C++; with a model, also CUDA or Fortran"),
        app::add_path(app, "-o,--out", flags.out, "BUNDLE",
                      "The folder to write, if the translation is verified; for one into C++, the file"),
        app::add_path(app, "--function", flags.function, "NAME", "By default the one that no other calls"),
        app::add_path(app, "--op", flags.settings.operation, "OP",
                      "Add this operation's descriptor, so that the bundle can train"),
        app::add_path(app, "--candidate", flags.candidate, "FILE.cu",
                      "Judge this translation, in place of the compiler's")}) {
    score_command.excludes(option);
    coverify_command.excludes(option);
  }
  app::add_path(score_command, "file", flags.file, "FILE|DIR",
                "JSON lines, a function on each line, or a folder of sources")
      ->required();
  app::add_path(coverify_command, "folder", flags.file, "DIR", "Sources, a function in each")->required();
  app::add_path(coverify_command, "-o,--out", flags.out, "DIR",
                "For the progress and the exports; by default coverified/ in the folder");
  score_command.add_flag("--bleu", flags.bleu, "Add BLEU and CodeBLEU against each record's reference");
  app::add_path(score_command, "--references", flags.references, "DIR",
                "The same for a folder, whose references are here");
  app::add_path(score_command, "--python", flags.python, "PROGRAM",
                "With perceptile[metrics]; by default python3");
  app::add_path(coverify_command, "--train", flags.trainer, "COMMAND",
                "A shell command that trains the model after each round, and prints the new one's name");
  coverify_command.add_option("--rounds", flags.rounds, "In all, with those already done")
      ->type_name("N")
      ->capture_default_str()
      ->check(app::number_from(1, 1000));
  for (CLI::App* command : {&score_command, &coverify_command})
    command->add_option("--jobs", flags.jobs, "Functions at a time")
        ->type_name("N")
        ->check(app::number_from(1, 256));
  for (CLI::App* command : {&app, &score_command, &coverify_command}) add_shared_flags(*command, flags);
  if (!app::parse_flags(app, argc, argv)) return 0;
  if (flags.file.empty()) throw Error("name a file to translate, or a command; see --help");

  flags.settings.endpoint.key = api_key;
  stop_on_signals();
  flags.settings.options.gpu = app::chosen_gpu(flags.device);
  flags.settings.options.seed = flags.seed;
  const EmbeddedHeaders headers;
  flags.settings.include_folders = headers.include_folders();
  return score_command.parsed()      ? run_score(flags)
         : coverify_command.parsed() ? run_coverify(flags)
                                     : run_translate(flags);
}

}  // namespace
}  // namespace perceptile::translate

int main(int argc, char** argv) {
  return perceptile::app::run_judging_program("perceptile-translate", argc, argv,
                                              perceptile::translate::run_command);
}
