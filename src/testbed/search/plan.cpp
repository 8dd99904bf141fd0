// From what the user asks of `optimize` to a plan.
#include <fmt/ranges.h>

#include <sstream>

#include "testbed/build/embedded.hpp"
#include "testbed/function/bundle.hpp"
#include "testbed/search/search.hpp"
#include "testbed/search/tunables.hpp"
#include "util/display.hpp"
#include "util/files.hpp"
#include "util/source_text.hpp"

namespace perceptile::testbed::search {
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
  return Case::parse(text, operation).dims;
}

/// The kernel to start from, as one text that needs no header beside it.
std::string start_of(const Settings& settings) {
  if (settings.from.empty() && !settings.task)
    return std::string(embedded_file(fmt::format("starters/{}.cu", settings.operation)));
  const std::string file = settings.task ? settings.task->file : function::kernel_file(settings.from);
  const std::string source = read_file(file);
  naming(file, [&] { return Tunables(source); });
  std::istringstream lines(with_local_headers(source, file));
  std::string text;
  for (std::string line; std::getline(lines, line);) {
    if (!line.starts_with("#line ") && !line.starts_with("#pragma once")) text += line + "\n";
  }
  return text;
}

/// Each candidate takes the place of the task's file. The reference stays the one that the user wrote.
void aim_at_launcher(Plan& plan, const Settings& settings) {
  const launcher::Task& original = settings.task.value();
  if (!settings.from.empty())
    throw Error("--from needs an operation; a search for a launcher starts from its file");
  std::vector<std::string> words = original.words();
  std::ranges::transform(words, words.begin(), shell_word);
  plan.task = fmt::format("{}", fmt::join(words, " "));
  plan.start = start_of(settings);
  plan.folder = "runs/optimize-" + std::filesystem::path(settings.operation).stem().string();
  plan.verify = [original, start = plan.start](const std::string& source, Options options) {
    launcher::Task task = original;
    task.file = source;
    if (task.reference_file.empty()) task.reference_file = original.file;
    task.is_from_model = read_file(source) != start;
    if (options.against.empty()) options.against = original.file;
    return launcher::verify(task, options);
  };
}

void aim_at_operation(Plan& plan, const Settings& settings) {
  plan.operation = &operation_named(settings.operation);
  plan.folder = "runs/optimize-" + settings.operation;
  plan.start = start_of(settings);
  for (const std::string& shape : settings.shapes)
    plan.options.timed.push_back(
        naming("--shape " + shape, [&] { return shape_in(shape, *plan.operation); }));
  plan.options.shapes = plan.options.timed;
  if (settings.shapes.empty()) plan.options.timed = plan.operation->timed;
}

}  // namespace

Plan make_plan(const Settings& settings, const Options& options, int jobs) {
  Plan plan;
  plan.options = options;
  plan.jobs = jobs;
  (settings.names_torch_task() ? aim_at_torch_task
   : settings.task             ? aim_at_launcher
                               : aim_at_operation)(plan, settings);
  if (!settings.out.empty()) plan.folder = settings.out;
  plan.seconds = seconds_in(settings.budget);
  plan.candidates = settings.candidates;

  if (!settings.command.empty())
    plan.proposers.push_back(
        command_proposer(settings.command, settings.command_seconds, options.memory_bytes));
  if (!settings.endpoint.url.empty()) plan.proposers.push_back(model_proposer(settings.endpoint));
  const bool has_tunables = !naming(settings.from, [&] { return Tunables(plan.start); }).list.empty();
  if (plan.proposers.empty() && (settings.skips_parameters || !has_tunables))
    throw Error(
        "nothing can propose a kernel: mark a constant with `// tune: 1 2 4`, or pass --endpoint or "
        "--proposer");
  if (!settings.skips_parameters) plan.proposers.push_back(parameter_proposer());
  if (settings.has_judges) plan.judges = settings.endpoint;
  return plan;
}

}  // namespace perceptile::testbed::search
