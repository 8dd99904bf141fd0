#include "run/rank.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <array>
#include <charconv>
#include <cstdint>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <string>
#include <string_view>
#include <system_error>

#include "perceptile/error.hpp"

namespace perceptile {
namespace {

struct LauncherVariables {
  const char* count;
  const char* index;
  const char* on_node;
};

/// The nearest launcher first: under Slurm, mpirun starts its daemons with srun, and the ranks inherit its
/// variables. SLURM_NTASKS is of no use, because sbatch also gives it to a script that is a single process.
constexpr std::array<LauncherVariables, 3> launchers{{
    {"OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_LOCAL_RANK"},
    {"PMI_SIZE", "PMI_RANK", "MPI_LOCALRANKID"},
    {"SLURM_STEP_NUM_TASKS", "SLURM_PROCID", "SLURM_LOCALID"},
}};

bool has_argument_ending(const std::filesystem::path& process, std::string_view ending) {
  std::ifstream arguments(process / "cmdline");
  for (std::string argument; std::getline(arguments, argument, '\0');) {
    if (argument.ends_with(ending)) return true;
  }
  return false;
}

/// Whether Slurm's step variables, if there are any, describe tasks that do not run this command. They do in
/// a shell from `srun --pty` or `salloc`, and in a batch script, which has those of whatever called `sbatch`.
///
/// Slurm never clears a variable, so a task that srun starts from such a shell or script has its
/// SLURM_PTY_PORT too. But it sets SLURM_TASK_PID afresh for every task and script, and that process can
/// tell.
bool has_inherited_slurm_step(const Environment& variable) {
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

}  // namespace

Rank read_rank(const Environment& variable) {
  const auto number = [&](const char* name) -> std::optional<int> {
    const char* first = variable(name);
    if (first == nullptr || *first == '\0') return std::nullopt;
    const char* last = first + std::string_view(first).size();
    int value = 0;
    const auto [end, error] = std::from_chars(first, last, value);
    if (error != std::errc{} || end != last || value < 0)
      throw Error(fmt::format("the launcher's {} is '{}', and not a whole number of 0 or more", name, first));
    return value;
  };
  const bool is_step_inherited = has_inherited_slurm_step(variable);
  for (const LauncherVariables& names : launchers) {
    const std::optional<int> count = number(names.count);
    if (!count) continue;
    // An mpirun or mpiexec that was called since has set its own rank on the machine, as srun's PMI does not.
    const bool is_from_srun = &names == &launchers.back() || !number(names.on_node);
    const std::optional<int> tasks = number("SLURM_STEP_NUM_TASKS");
    if (is_from_srun && is_step_inherited && count == tasks) continue;
    // A step of one task keeps the PMI variables of the --pty shell that started it.
    if (is_from_srun && !is_step_inherited && tasks == 1 && number("SLURM_PTY_PORT")) continue;
    const std::optional<int> index = number(names.index);
    if (!index || *index >= *count)
      throw Error(fmt::format("the launcher's {} is {}, but {} is not a number below it", names.count, *count,
                              names.index));
    // srun can set PMI's variables too, but not that of MPICH's own launcher.
    std::optional<int> on_node = number(names.on_node);
    if (!on_node) on_node = number("SLURM_LOCALID");
    return {.index = *index, .count = *count, .on_node = on_node.value_or(*index), .source = names.count};
  }
  return {};
}

std::optional<int> choose_gpu(int on_node, int cards, const std::function<bool(int)>& is_usable) {
  for (int passed = 0; passed < cards; ++passed) {
    if (const int card = (on_node + passed) % cards; is_usable(card)) return card;
  }
  return std::nullopt;
}

Rank Rank::from_environment() {
  return read_rank([](const char* name) { return std::getenv(name); });
}

std::optional<Device> Rank::gpu() const {
  const std::optional<int> card = choose_gpu(on_node, Device::gpu_count(), [](int candidate) {
    try {
      return Device::cuda(candidate).is_cuda();
    } catch (const Error&) {
      return false;
    }
  });
  return card ? std::optional(Device::cuda(*card)) : std::nullopt;
}

}  // namespace perceptile
