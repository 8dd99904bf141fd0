// The limits that Docker, Kubernetes, systemd or Slurm have put on this process, through cgroups v1 or v2.
#pragma once

#include <cmath>
#include <filesystem>

namespace perceptile {

struct CgroupLimits {
  double memory_bytes = HUGE_VAL;
  double cpus = HUGE_VAL;  ///< the quota of CPU time for each second
};

/// The tightest limits of this process's cgroup and its ancestors, with `root` holding `proc` and `sys`.
CgroupLimits read_cgroup_limits(const std::filesystem::path& root);

/// Those of the running system, as they were when first asked for.
const CgroupLimits& cgroup_limits();

}  // namespace perceptile
