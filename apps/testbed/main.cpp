// The `perceptile-testbed` program: its flags and its exit codes. docs/reference/testbed.md describes both.
#include <CLI/CLI.hpp>
#include <iostream>
#include <random>

#include "common/console.hpp"
#include "common/judging_program.hpp"
#include "optimize.hpp"
#include "perceptile/io.hpp"
#include "reports.hpp"
#include "testbed/build/embedded.hpp"
#include "testbed/bundle/bundle.hpp"
#include "testbed/cache.hpp"
#include "testbed/jobs.hpp"
#include "testbed/verify.hpp"
#include "util/files.hpp"

namespace perceptile::testbed {
namespace {

constexpr int exit_passed = 0;
constexpr int exit_rejected = 1;

struct Flags {
  Options options;
  std::string source, only_case, junit, save, baseline;
  std::string device = "auto";
  std::string data = "sample";
  std::uint32_t seed = std::random_device{}();
  int memory_megabytes = 8192;
  int jobs = usual_jobs();
  SearchFlags search;
  bool json = false;
};

void add_judging(CLI::App& command, Flags& flags) {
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

void add_gates(CLI::App& command, Flags& flags) {
  Options& options = flags.options;
  add_judging(command, flags);
  command.add_option("--gate", options.gates, "Run only this gate after the build; may be repeated")
      ->type_name("NAME")
      ->allow_extra_args(false)
      ->check(CLI::IsMember(std::vector<std::string>(gate_names.begin(), gate_names.end())));
  command.add_flag("--all", options.past_failures, "Go on after a gate has failed");
  command
      .add_option("--seeds", options.seeds,
                  "Repeat with this many seeds; sanitizers and timing only if named by --gate")
      ->type_name("N")
      ->check(CLI::Range(1, 1000));
  app::add_path(command, "--junit", flags.junit, "FILE", "Also write the result as JUnit XML");
}

Run start_run(const Flags& flags, const Dataset& data) {
  if (data.train.is_table())
    throw Error("the training gate needs images, and '" + flags.data + "' is a table");
  // Found now, and not after minutes of work.
  for (const std::filesystem::path file : {flags.junit, flags.save}) {
    if (file.has_parent_path() && !std::filesystem::is_directory(file.parent_path()))
      throw Error("there is no folder for '" + file.string() + "'");
  }
  Run run{flags.options, {}};
  run.options.gpu = choose_gpu(flags.device);
  run.options.seed = flags.seed;
  run.options.memory_bytes = std::int64_t{flags.memory_megabytes} << 20U;
  run.options.data = &data;
  run.options.past_failures |= run.options.weak_checks;
  if (!flags.only_case.empty()) run.options.only_case = Case::parse(flags.only_case);
  const Flags defaults;
  const auto replay = [&](bool given, const char* flag, const std::string& value) {
    if (given) run.replay_flags.insert(run.replay_flags.end(), {flag, value});
  };
  replay(flags.data != defaults.data, "--data", flags.data);
  replay(run.options.seconds > 0, "--time-limit", app::fixed(run.options.seconds, 1));
  replay(flags.memory_megabytes != defaults.memory_megabytes, "--memory-limit",
         std::to_string(flags.memory_megabytes));
  return run;
}

int finish(const Run& run, const Flags& flags, const std::string& report) {
  if (!flags.junit.empty()) write_atomically(flags.junit, junit_xml(run));
  app::print_result(report);
  const auto any = [&](Verdict::Kind kind) {
    return std::ranges::count(run.verdicts, kind, &Verdict::kind) > 0;
  };
  if (any(Verdict::Kind::reject) || std::ranges::any_of(run.changes, &Change::is_regression))
    return exit_rejected;
  return any(Verdict::Kind::pass) ? exit_passed : app::exit_not_judged;
}

int verify_one(Run& run, const Flags& flags) {
  const Verdict& verdict = run.verdicts.emplace_back(std::filesystem::is_directory(flags.source)
                                                         ? bundle::verify_bundle(flags.source, run.options)
                                                         : verify(flags.source, run.options));
  return finish(run, flags, flags.json ? verdict_json(run, verdict) : verdict_text(run, verdict));
}

int verify_suite(Run& run, const Flags& flags) {
  const auto saved = flags.baseline.empty() ? std::nullopt : std::optional(load_baseline(flags.baseline));
  run.verdicts = verify_all(suite_sources(flags.source), run.options, flags.jobs);
  const Baseline now = Baseline::of(run.verdicts, run.options);
  if (saved) run.changes = compare(*saved, now);
  if (!flags.save.empty()) save_baseline(flags.save, now);
  return finish(run, flags,
                flags.json                ? suite_json(run)
                : run.options.weak_checks ? matrix_text(run)
                                          : suite_text(run));
}

int prepare_one(Run& run, const Flags& flags) {
  const Prepared prepared = prepare(bundle::kernel_file(flags.source), run.options);
  const std::string path = prepared.shared_object.string();
  if (prepared.verdict) std::cerr << verdict_text(run, run.verdicts.emplace_back(*prepared.verdict));
  if (path.empty()) return finish(run, flags, flags.json ? verdict_json(run, run.verdicts.at(0)) : "");
  app::print_result(flags.json ? object_json("shared_object", path) : path + "\n");
  return exit_passed;
}

int optimize_one(const Run& run, const Flags& flags) {
  const search::Result result = search::run(plan_search(flags.search, run.options, flags.jobs));
  app::print_result(flags.json ? search_json(run, result) : search_text(run, result));
  return result.winner ? exit_passed : exit_rejected;
}

int run_command(int argc, char** argv, const std::string& api_key) {
  Flags flags;
  flags.search.endpoint.key = api_key;
  CLI::App app("Says whether a CUDA kernel is right, fast and fit to train with.", "perceptile-testbed");
  app.set_version_flag("--version", "perceptile-testbed " PERCEPTILE_VERSION);
  app.require_subcommand(0, 1);
  CLI::App& list = *app.add_subcommand("list", "Show the operations");
  CLI::App& starter = *app.add_subcommand("new", "Print a simple, correct kernel to start from");
  app::add_path(starter, "operation", flags.source, "OP", "One that `list` shows")->required();
  CLI::App& one = *app.add_subcommand("verify", "Put a kernel through the gates");
  app::add_path(one, "file", flags.source, "FILE", "A .cu file, a bundle, builtin:OP, or cublas:TYPE")
      ->required();
  add_gates(one, flags);
  app::add_path(one, "--case", flags.only_case, "KEY=VALUE,...",
                "Try only this case, as a rejection prints it");
  app::add_path(one, "--against", flags.options.against, "FILE",
                "Time it beside this kernel, in place of the built-in one");
  CLI::App& suite = *app.add_subcommand("suite", "Put many kernels through the gates");
  app::add_path(suite, "folder", flags.source, "DIR", "Of .cu files; by default the built-in kernels");
  add_gates(suite, flags);
  CLI::Option* matrix = suite.add_flag("--matrix", flags.options.weak_checks,
                                       "Run every gate and two weak checks, and print which reject what");
  app::add_path(suite, "--save", flags.save, "FILE", "Write the speeds, as ratios to cuBLAS or a copy")
      ->excludes(matrix);
  app::add_path(suite, "--baseline", flags.baseline, "FILE",
                "Fail if a kernel is slower than it was in that file")
      ->excludes(matrix);
  CLI::App& cached =
      *app.add_subcommand("prepare", "Verify a kernel once, and print the path of its binary for training");
  app::add_path(cached, "file", flags.source, "FILE", "A .cu file, or a bundle made with --op")->required();
  add_judging(cached, flags);
  CLI::App& faster = *app.add_subcommand("optimize", "Search for a faster kernel, with the gates as judge");
  add_search_flags(faster, flags.search);
  add_judging(faster, flags);
  for (CLI::App* command : {&suite, &faster})
    command->add_option("--jobs", flags.jobs, "Kernels at a time; each is timed alone")
        ->type_name("N")
        ->check(CLI::Range(1, 256));
  for (CLI::App* command : {&app, &list, &starter, &one, &suite, &cached, &faster})
    command->add_flag("--json", flags.json, "Print the result as one JSON document");
  if (!app::parse_flags(app, argc, argv)) return 0;

  if (list.parsed()) {
    app::print_result(flags.json ? operations_json() : operations_text());
  } else if (starter.parsed()) {
    const std::string_view source =
        embedded_file("starters/" + std::string(operation_named(flags.source).name) + ".cu");
    app::print_result(flags.json ? object_json("source", source) : source);
  } else if (one.parsed() || suite.parsed() || cached.parsed() || faster.parsed()) {
    const Dataset data = load_dataset(flags.data);
    stop_on_signals();
    Run run = start_run(flags, data);
    if (one.parsed()) return verify_one(run, flags);
    if (suite.parsed()) return verify_suite(run, flags);
    return cached.parsed() ? prepare_one(run, flags) : optimize_one(run, flags);
  } else {
    throw Error("name a command: list, new, verify, suite, prepare or optimize; see --help");
  }
  return exit_passed;
}

}  // namespace
}  // namespace perceptile::testbed

int main(int argc, char** argv) {
  return perceptile::app::run_judging_program("perceptile-testbed", argc, argv,
                                              perceptile::testbed::run_command);
}
