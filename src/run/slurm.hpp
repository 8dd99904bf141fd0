#pragma once

#include <functional>

namespace perceptile {

/// Whether Slurm's step variables, if there are any, describe tasks that do not run this command. They do in
/// a shell from `srun --pty` or `salloc`, and in a batch script, which has those of whatever called `sbatch`.
/// `variable` is as `getenv`.
bool has_inherited_slurm_step(const std::function<const char*(const char*)>& variable);

}  // namespace perceptile
