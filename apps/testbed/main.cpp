// The `perceptile-testbed` program: its flags and its exit codes. docs/reference/testbed.md describes both.
#include <CLI/CLI.hpp>
#include <iostream>
#include <random>

#include "common/console.hpp"
#include "common/judging_program.hpp"
#include "common/model_flags.hpp"
#include "perceptile/io.hpp"
#include "task_flags.hpp"
#include "testbed/build/embedded.hpp"
#include "testbed/findings.hpp"
#include "testbed/jobs.hpp"
#include "testbed/verify.hpp"
#include "text.hpp"
#include "util/display.hpp"
#include "util/files.hpp"

namespace perceptile::testbed {
namespace {

constexpr int exit_passed = 0;
constexpr int exit_rejected = 1;

struct Flags {
  Options options;
  std::string source, junit, save, baseline;
  std::string device = "auto";
  std::string data = "sample";
  std::uint32_t seed = std::random_device{}();
  int memory_megabytes = 8192;
  int jobs = usual_jobs();
  search::Settings search;
  launcher::Task task;
  bool json = false;
};

void add_worker_flags(CLI::App& command, Flags& flags) {
  Options& options = flags.options;
  command.add_option("--device", flags.device, "auto, cpu (the host shim), cuda or cuda:N")
      ->type_name("NAME");
  app::add_path(command, "--data", flags.data, "NAME|PATH",
                "The images to train on; by default the bundled sample");
  command.add_option("--seed", flags.seed, "Sets every case; by default a fresh one")->type_name("N");
  command
      .add_option("--time-limit", options.seconds, "For one call; by default 10 on a GPU and 60 on the host")
      ->type_name("SECONDS")
      ->check(app::number_from(0.1, 86400));
  command
      .add_option("--memory-limit", flags.memory_megabytes,
                  "Of the host's memory, for the compiler or a worker")
      ->type_name("MB")
      ->check(CLI::Range(64, 1 << 24))
      ->capture_default_str();
}

void add_gate_flags(CLI::App& command, Flags& flags) {
  Options& options = flags.options;
  add_worker_flags(command, flags);
  command.add_option("--gate", options.gates, "Run only this gate after the build; may be repeated")
      ->type_name("NAME")
      ->allow_extra_args(false)
      ->check(CLI::IsMember(std::vector<std::string>(gate_names.begin(), gate_names.end())));
  command.add_flag("--all", options.continues_after_failure, "Go on after a gate has failed");
  command
      .add_option("--seeds", options.seeds,
                  "Repeat with this many seeds; sanitizers and timing only if named by --gate")
      ->type_name("N")
      ->check(CLI::Range(1, 1000));
  app::add_path(command, "--junit", flags.junit, "FILE", "Also write the result as JUnit XML");
}

void add_search_flags(CLI::App& command, search::Settings& flags) {
  app::add_path(command, "operation", flags.operation, "OP|FILE",
                "One that `list` shows, a file as `check` takes it, or a PyTorch task")
      ->required();
  app::add_path(command, "--from", flags.from, "FILE",
                "A .cu file, a bundle, or a task's solution; by default what `new` prints");
  command.add_flag("--backward", flags.is_backward, "Search for the gradients of a robust-kbench task");
  app::add_path(command, "--python", flags.python, "PROGRAM",
                "With PyTorch and perceptile, for a task; by default python3");
  app::add_path(command, "-o,--out", flags.out, "DIR",
                "To write in, or go on with; by default runs/optimize-OP");
  command.add_option("--shape", flags.shapes, "Tune for this, as in 64x841x1000; may be repeated")
      ->type_name("SHAPE")
      ->allow_extra_args(false);
  command.add_option("--budget", flags.budget, "Then no more candidates are started")
      ->type_name("TIME")
      ->capture_default_str();
  command.add_option("--candidates", flags.candidates, "Propose no more than this")
      ->type_name("N")
      ->check(CLI::Range(0, INT32_MAX));
  command.add_flag("--no-parameters", flags.skips_parameters, "Leave the tunable constants alone");
  CLI::Option* proposer = app::add_path(command, "--proposer", flags.command, "COMMAND",
                                        "A shell command that reads the archive as JSON and prints a kernel");
  command.add_option("--proposer-timeout", flags.command_seconds, "For one call of it")
      ->type_name("SECONDS")
      ->capture_default_str()
      ->needs(proposer)
      ->check(app::number_from(0.1, 86400));
  app::ModelFlags(command, flags.endpoint)
      .add_switch("--judges", flags.has_judges, "Let the model's opinions order the queue");
}

Report start_report(const Flags& flags, const Dataset& data) {
  if (data.train.is_table())
    throw Error(fmt::format("the training gate needs images, and '{}' is a table", flags.data));
  // A missing folder is reported now, and not after minutes of work.
  for (const std::filesystem::path file : {flags.junit, flags.save}) {
    if (file.has_parent_path() && !std::filesystem::is_directory(file.parent_path()))
      throw Error(fmt::format("there is no folder for '{}'", file.string()));
  }
  Report report{flags.options};
  report.options.gpu = app::chosen_gpu(flags.device);
  report.options.seed = flags.seed;
  report.options.memory_bytes = std::int64_t{flags.memory_megabytes} << 20U;
  report.options.data = &data;
  report.options.continues_after_failure |= report.options.weak_checks;
  const Flags defaults;
  const auto replay = [&](bool given, const char* flag, const std::string& value) {
    if (given) report.replay_flags.insert(report.replay_flags.end(), {flag, value});
  };
  replay(flags.data != defaults.data, "--data", flags.data);
  replay(report.options.seconds > 0, "--time-limit", fmt::format("{:.1f}", report.options.seconds));
  replay(flags.memory_megabytes != defaults.memory_megabytes, "--memory-limit",
         fmt::to_string(flags.memory_megabytes));
  return report;
}

int finish(const Report& report, const Flags& flags, const std::string& printed) {
  if (!flags.junit.empty()) write_atomically(flags.junit, junit_xml(report));
  app::print_result(printed);
  if (report.outcome() == Verdict::Kind::unsupported) return app::exit_not_judged;
  return report.outcome() == Verdict::Kind::pass ? exit_passed : exit_rejected;
}

int report_verdict(const Report& report, const Flags& flags) {
  const Verdict& verdict = report.verdicts.at(0);
  return finish(report, flags,
                flags.json ? app::document(verdict_json(report, verdict)) : verdict_text(report, verdict));
}

/// `task` as the command line has it, or as the .check file that it names does.
launcher::Task task_of(const launcher::Task& task) {
  if (!task.file.ends_with(".check")) return task;
  if (task.words().size() > 2)
    throw Error(fmt::format("'{}' holds its own flags, so put these there too", task.file));
  return read_task(task.file);
}

int suite_command(Report& report, const Flags& flags) {
  const auto announce = [](const Verdict& verdict) {
    app::say(fmt::format("{} {} ({})", name_of(verdict.kind), verdict.source, duration(verdict.seconds)));
  };
  SuiteResult result = verify_suite({.folder = flags.source,
                                     .baseline = flags.baseline,
                                     .save = flags.save,
                                     .jobs = flags.jobs,
                                     .read_task = read_task,
                                     .on_verdict = announce},
                                    report.options);
  report.verdicts = std::move(result.verdicts);
  report.changes = std::move(result.changes);
  if (flags.json) return finish(report, flags, app::document(suite_json(report)));
  return finish(report, flags, report.options.weak_checks ? matrix_markdown(report) : suite_text(report));
}

int prepare_command(Report& report, const Flags& flags) {
  const Prepared prepared = prepare(flags.source, report.options);
  const std::string path = prepared.shared_object.string();
  if (prepared.verdict) std::cerr << verdict_text(report, report.verdicts.emplace_back(*prepared.verdict));
  if (path.empty())
    return finish(report, flags,
                  flags.json ? app::document(verdict_json(report, report.verdicts.at(0))) : "");
  app::print_result(flags.json ? app::document({{"shared_object", path}}) : path + "\n");
  return exit_passed;
}

int optimize_command(const Report& report, const Flags& flags) {
  search::Settings settings = flags.search;
  launcher::Task task = flags.task;
  task.file = settings.operation;
  if (settings.names_torch_task()) {
    settings.arithmetic = std::exchange(task.arithmetic, "");
    if (task.words().size() > 2)
      throw Error("of the flags of `check`, a PyTorch task takes --shape and --arithmetic");
  } else if (settings.is_backward) {
    throw Error("--backward needs a robust-kbench task's folder");
  } else if (std::filesystem::path(task.file).has_extension()) {
    task.shapes = settings.shapes;
    settings.task = task_of(task);
  } else if (task.words().size() > 2) {
    throw Error("the flags of `check` need a file in place of the operation");
  }
  search::Plan plan = search::make_plan(settings, report.options, flags.jobs);
  plan.on_verdict = [](const search::Candidate& candidate) { app::say(candidate_line(candidate)); };
  plan.on_progress = app::say;
  const search::Result result = search::run(plan);
  app::print_result(flags.json ? app::document(search_json(report, result)) : search_text(report, result));
  return result.winner ? exit_passed : exit_rejected;
}

int run_command(int argc, char** argv, const std::string& api_key) {
  Flags flags;
  flags.search.endpoint.key = api_key;
  CLI::App app("Says whether a CUDA kernel is right, fast and fit to train with.", "perceptile-testbed");
  app.set_version_flag("--version", "perceptile-testbed " PERCEPTILE_VERSION);
  app.require_subcommand(0, 1);
  CLI::App& list_app = *app.add_subcommand("list", "Show the operations");
  CLI::App& new_app = *app.add_subcommand("new", "Print a simple, correct kernel to start from");
  app::add_path(new_app, "operation", flags.source, "OP", "One that `list` shows")->required();
  CLI::App& verify_app = *app.add_subcommand("verify", "Put a kernel through the gates");
  app::add_path(verify_app, "file", flags.source, "FILE", "A .cu file, a bundle, builtin:OP, or cublas:TYPE")
      ->required();
  add_gate_flags(verify_app, flags);
  app::add_path(verify_app, "--against", flags.options.against, "FILE",
                "Time it beside this kernel, in place of the built-in one");
  CLI::App& check_app =
      *app.add_subcommand("check", "Put any CUDA function through the gates, against a plain reference");
  check_app.footer(
      "Flags for the compiler follow --. An example:\n  perceptile-testbed check softmax.cu --launcher "
      "softmax2 --set block_size=256 -- -DUSE_BF16");
  add_file_and_shapes(check_app, flags.task);
  add_task_flags(check_app, flags.task);
  add_gate_flags(check_app, flags);
  app::add_path(check_app, "--against", flags.options.against, "NAME|FILE",
                "Time it beside this launcher, or the same one in this file");
  for (CLI::App* command : {&verify_app, &check_app})
    app::add_path(*command, "--case", flags.options.only_case, "KEY=VALUE,...",
                  "Try only this case, as a rejection prints it");
  CLI::App& suite_app = *app.add_subcommand("suite", "Put many kernels through the gates");
  app::add_path(suite_app, "folder", flags.source, "DIR",
                "Of .cu and .check files; by default the built-in kernels");
  add_gate_flags(suite_app, flags);
  CLI::Option* matrix = suite_app.add_flag("--matrix", flags.options.weak_checks,
                                           "Run every gate and two weak checks, and print which reject what");
  app::add_path(suite_app, "--save", flags.save, "FILE", "Write the speeds, as ratios to cuBLAS or a copy")
      ->excludes(matrix);
  app::add_path(suite_app, "--baseline", flags.baseline, "FILE",
                "Fail if a kernel is slower than it was in that file")
      ->excludes(matrix);
  CLI::App& prepare_app =
      *app.add_subcommand("prepare", "Verify a kernel once, and print the path of its binary for training");
  app::add_path(prepare_app, "file", flags.source, "FILE", "A .cu file, or a bundle made with --op")
      ->required();
  add_worker_flags(prepare_app, flags);
  CLI::App& optimize_app =
      *app.add_subcommand("optimize", "Search for a faster kernel, with the gates as judge");
  add_search_flags(optimize_app, flags.search);
  add_task_flags(optimize_app, flags.task);
  add_worker_flags(optimize_app, flags);
  // It serves perceptile.testing, so the help leaves it out.
  CLI::App& report_app = *app.add_subcommand("report")->group("");
  app::add_path(report_app, "file", flags.source, "FILE", "")->required();
  app::add_path(report_app, "--junit", flags.junit, "FILE", "");
  for (CLI::App* command : {&suite_app, &optimize_app})
    command->add_option("--jobs", flags.jobs, "Kernels at a time; each is timed alone")
        ->type_name("N")
        ->check(CLI::Range(1, 256));
  for (CLI::App* command : {&app, &list_app, &new_app, &verify_app, &check_app, &suite_app, &prepare_app,
                            &optimize_app, &report_app})
    command->add_flag("--json", flags.json, "Print the result as one JSON document");
  const std::span words(argv, argc);
  const bool compiles = argc > 1 && (words[1] == check_app.get_name() || words[1] == optimize_app.get_name());
  const auto dashes = compiles ? std::ranges::find(words, std::string_view("--")) : words.end();
  if (dashes != words.end()) flags.task.compiler_flags.assign(dashes + 1, words.end());
  if (!app::parse_flags(app, static_cast<int>(dashes - words.begin()), argv)) return 0;

  if (list_app.parsed()) {
    app::print_result(flags.json ? app::document(operations_json()) : operations_text());
  } else if (new_app.parsed()) {
    const std::string_view source =
        embedded_file(fmt::format("starters/{}.cu", operation_named(flags.source).name));
    app::print_result(flags.json ? app::document({{"source", source}}) : source);
  } else if (report_app.parsed()) {
    return report_verdict(report_of_findings(read_file(flags.source)), flags);
  } else if (!app.get_subcommands().empty()) {
    const Dataset data = load_dataset(flags.data);
    stop_on_signals();
    Report report = start_report(flags, data);
    if (verify_app.parsed()) report.verdicts = {verify(flags.source, report.options)};
    if (check_app.parsed()) report.verdicts = {launcher::verify(task_of(flags.task), report.options)};
    if (!report.verdicts.empty()) return report_verdict(report, flags);
    if (suite_app.parsed()) return suite_command(report, flags);
    return prepare_app.parsed() ? prepare_command(report, flags) : optimize_command(report, flags);
  } else {
    throw Error("name a command: list, new, verify, check, suite, prepare or optimize; see --help");
  }
  return exit_passed;
}

}  // namespace
}  // namespace perceptile::testbed

int main(int argc, char** argv) {
  return perceptile::app::run_judging_program("perceptile-testbed", argc, argv,
                                              perceptile::testbed::run_command);
}
