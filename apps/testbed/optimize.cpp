#include "optimize.hpp"

#include <fmt/format.h>

#include "common/console.hpp"
#include "reports.hpp"
#include "testbed/build/embedded.hpp"
#include "testbed/bundle/bundle.hpp"
#include "testbed/search/tunables.hpp"
#include "util/files.hpp"

namespace perceptile::testbed {
namespace {

double seconds_in(const std::string& budget) {
  char* end = nullptr;
  const double number = std::strtod(budget.c_str(), &end);
  const std::string_view unit = end;
  const double seconds = number * (unit.empty() || unit == "s" ? 1
                                   : unit == "m"               ? 60
                                   : unit == "h"               ? 3600
                                                               : 0);
  if (seconds > 0 && seconds < 1e8) return seconds;
  throw Error("--budget must be a time such as 90s, 5m or 1h");
}

perceptile_dims shape_in(std::string text, const Operation& operation) {
  if (text.find('=') == std::string::npos) {
    std::ranges::replace(text, ',', 'x');
    if (std::ranges::count(text, 'x') != (operation.uses_inputs ? 2 : 1))
      throw Error(
          fmt::format("for {} it is ROWS{}xOUTPUTS", operation.name, operation.uses_inputs ? "xINPUTS" : ""));
    text.replace(text.rfind('x'), 1, ",outputs=");
    if (operation.uses_inputs) text.replace(text.find('x'), 1, ",inputs=");
    text.insert(0, "rows=");
  }
  const Variant& usual = operation.variants[0];
  perceptile_dims dims =
      Case::parse(fmt::format("activation={},variant={},{}", usual.activation, usual.variant, text)).dims;
  if (!operation.uses_inputs) dims.inputs = 0;
  operation.require_testable(dims);
  return dims;
}

/// One text that needs no header beside it.
std::string start_of(const SearchFlags& flags) {
  if (flags.from.empty()) return std::string(embedded_file("starters/" + flags.operation + ".cu"));
  const std::string file = bundle::kernel_file(flags.from);
  const std::string own = read_file(file);
  naming(file, [&] { return search::Tunables(own); });
  std::istringstream lines(bundle::with_local_headers(own, file));
  std::string text;
  for (std::string line; std::getline(lines, line);) {
    if (!line.starts_with("#line ") && !line.starts_with("#pragma once")) text += line + "\n";
  }
  return text;
}

}  // namespace

void add_search_flags(CLI::App& command, SearchFlags& flags) {
  app::add_path(command, "operation", flags.operation, "OP", "One that `list` shows")->required();
  app::add_path(command, "--from", flags.from, "FILE",
                "A .cu file or a bundle; by default what `new` prints");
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

search::Plan plan_search(const SearchFlags& flags, const Options& options, int jobs) {
  search::Plan plan;
  plan.operation = &operation_named(flags.operation);
  plan.options = options;
  for (const std::string& shape : flags.shapes)
    plan.options.timed.push_back(
        naming("--shape " + shape, [&] { return shape_in(shape, *plan.operation); }));
  if (flags.shapes.empty()) plan.options.timed = plan.operation->timed;
  plan.start = start_of(flags);
  plan.folder = flags.out.empty() ? "runs/optimize-" + flags.operation : flags.out;
  plan.seconds = seconds_in(flags.budget);
  plan.candidates = flags.candidates;
  plan.jobs = jobs;

  if (!flags.command.empty())
    plan.proposers.push_back(
        search::command_proposer(flags.command, flags.command_seconds, options.memory_bytes));
  if (!flags.endpoint.url.empty()) plan.proposers.push_back(search::model_proposer(flags.endpoint));
  const bool has_tunables = !naming(flags.from, [&] { return search::Tunables(plan.start); }).list.empty();
  if (plan.proposers.empty() && (flags.skips_parameters || !has_tunables))
    throw Error(
        "nothing can propose a kernel: mark a constant with `// tune: 1 2 4`, or pass --endpoint or "
        "--proposer");
  if (!flags.skips_parameters) plan.proposers.push_back(search::parameter_proposer());
  if (flags.has_judges) plan.judges = flags.endpoint;
  plan.on_verdict = [](const search::Candidate& own) { app::say(candidate_line(own)); };
  plan.on_news = [](const std::string& news) { app::say(news); };
  return plan;
}

}  // namespace perceptile::testbed
