#include "run/slurm.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <cstdint>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <string>
#include <string_view>

namespace perceptile {
namespace {

bool has_argument_ending(const std::filesystem::path& process, std::string_view ending) {
  std::ifstream arguments(process / "cmdline");
  for (std::string argument; std::getline(arguments, argument, '\0');) {
    if (argument.ends_with(ending)) return true;
  }
  return false;
}

}  // namespace

// Slurm never clears a variable, so a task that srun starts from such a shell or script has its
// SLURM_PTY_PORT too. But it sets SLURM_TASK_PID afresh for every task and script, and that process can tell.
bool has_inherited_slurm_step(const std::function<const char*(const char*)>& variable) {
  const auto number = [&](const char* name) {
    const char* text = variable(name);
    return text != nullptr ? std::strtoll(text, nullptr, 10) : 0;
  };
  if (number("SLURM_STEP_NUM_TASKS") == 0 || number("SLURM_PROCID") > 0) return false;

  // The batch step and salloc's interactive one have larger ids, which Slurm prints with or without a sign.
  constexpr std::uint32_t max_normal_step_id = 0xfffffff0;
  if (static_cast<std::uint32_t>(number("SLURM_STEP_ID")) > max_normal_step_id) return true;

  // A batch script may also have inherited the id. Slurm runs it from a copy of this name.
  const std::filesystem::path task = fmt::format("/proc/{}", number("SLURM_TASK_PID"));
  if (has_argument_ending(task, "/slurm_script")) return true;
  // After `exec` that name is gone, but its parent still has the title "slurmstepd: [JOB.batch]".
  if (number("SLURM_TASK_PID") == getpid() &&
      has_argument_ending(fmt::format("/proc/{}", getppid()), ".batch]"))
    return true;

  if (number("SLURM_PTY_PORT") == 0 || number("SLURM_TASK_PID") == getpid()) return false;
  std::error_code unknown;
  const std::filesystem::path input = std::filesystem::read_symlink(task / "fd/0", unknown);
  return unknown || input.parent_path() == "/dev/pts";
}

}  // namespace perceptile
