#include "run/launcher.hpp"

#include <fmt/format.h>

#include <array>
#include <charconv>
#include <string_view>
#include <system_error>

#include "perceptile/error.hpp"
#include "run/slurm.hpp"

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

}  // namespace

Rank Rank::from_environment(const std::function<const char*(const char*)>& variable) {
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
    return {*index, *count, on_node.value_or(*index), names.count};
  }
  return {};
}

std::optional<int> Rank::gpu(int cards, const std::function<bool(int)>& is_usable) const {
  for (int passed = 0; passed < cards; ++passed) {
    if (const int card = (on_node + passed) % cards; is_usable(card)) return card;
  }
  return std::nullopt;
}

}  // namespace perceptile
