#include "task_flags.hpp"

#include <regex>

#include "common/model_flags.hpp"
#include "util/files.hpp"
#include "util/text.hpp"

namespace perceptile::testbed {
namespace {

void add_list(CLI::App& command, const char* name, std::vector<std::string>& values, const char* form,
              const char* help) {
  command.add_option(name, values, help)->type_name(form)->allow_extra_args(false);
}

}  // namespace

void add_task_flags(CLI::App& command, launcher::Task& task) {
  app::add_path(command, "--reference", task.reference_file, "FILE",
                "Plain C or C++; by default the kernel's own file");
  app::add_path(command, "--function", task.function, "NAME", "The reference, if there are several");
  app::add_path(command, "--launcher", task.launcher, "NAME",
                "The host function that launches the kernel, if there are several");
  add_list(command, "--set", task.settings, "NAME=VALUE", "Fix a parameter, as in block_size=256 or lda=K");
  add_list(command, "--multiple", task.multiples, "NAME=N", "Try only multiples of this for a size");
  add_list(command, "--range", task.ranges, "NAME=LOW:HIGH",
           "Keep a size, a scalar or an array's values within this");
  add_list(command, "--scratch", task.scratch, "NAME=ELEMENTS",
           "Give the launcher zeroed memory for this pointer");
  command
      .add_option("--arithmetic", task.arithmetic, "What it computes in; by default fp32, or fp64 on doubles")
      ->type_name("TYPE")
      ->check(CLI::IsMember({"fp64", "fp32", "tf32", "fp16", "bf16"}));
  command.add_flag("--special-values", task.has_special_values, "Also try NaN and infinities");
}

void add_file_and_shapes(CLI::App& command, launcher::Task& task) {
  app::add_path(command, "file", task.file, "FILE", "A .cu file, or a .check file that holds these arguments")
      ->required();
  add_list(command, "--shape", task.shapes, "NAME=N,...", "Try only these sizes; may be repeated");
}

launcher::Task read_task(const std::string& file) {
  const std::string text =
      std::regex_replace(std::string(without_bom(read_file(file))), std::regex(R"((^|\s)#.*|\\\r?\n)"), " ");
  std::vector<std::string> words = CLI::detail::split_up(CLI::detail::trim_copy(text));
  launcher::Task task;
  task.folder = std::filesystem::path(file).parent_path();
  const auto dashes = std::ranges::find(words, "--");
  if (dashes != words.end()) task.compiler_flags.assign(dashes + 1, words.end());
  CLI::App command;
  command.set_help_flag();
  add_file_and_shapes(command, task);
  add_task_flags(command, task);
  try {
    command.parse(std::vector(std::reverse_iterator(dashes), words.rend()));
  } catch (const CLI::ParseError& error) {
    throw Error(fmt::format("{}: {}", file, error.what()));
  }
  task.file = task.folder / task.file;
  if (!task.reference_file.empty()) task.reference_file = task.folder / task.reference_file;
  return task;
}

}  // namespace perceptile::testbed
