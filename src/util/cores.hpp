#pragma once

#include "util/cgroup.hpp"

namespace perceptile {

/// The cores that this process may run on, or its CPU quota rounded up if that is less.
int usable_cores(const CgroupLimits& limits = cgroup_limits());

/// What OMP_NUM_THREADS asks for, or else as many as OpenMP offers within the CPU quota.
int default_threads(const CgroupLimits& limits = cgroup_limits());

}  // namespace perceptile
