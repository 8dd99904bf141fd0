#include "util/cores.hpp"

#include <omp.h>

#include <algorithm>

#include "util/files.hpp"

namespace perceptile {
namespace {

/// OpenMP knows the affinity mask, and so a cpuset, but not a quota.
int within_quota(int threads, const CgroupLimits& limits) {
  return static_cast<int>(std::min<double>(threads, std::ceil(limits.cpus)));
}

}  // namespace

int usable_cores(const CgroupLimits& limits) { return within_quota(omp_get_num_procs(), limits); }

int default_threads(const CgroupLimits& limits) {
  const int offered = omp_get_max_threads();
  return environment("OMP_NUM_THREADS").empty() ? within_quota(offered, limits) : offered;
}

}  // namespace perceptile
