#include "util/memory.hpp"

#include <fmt/format.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>

#include "perceptile/error.hpp"
#include "util/cgroup.hpp"

namespace perceptile {

double memory_limit() {
  double bytes = static_cast<double>(sysconf(_SC_PHYS_PAGES)) * static_cast<double>(sysconf(_SC_PAGESIZE));
  bytes = std::min(bytes, cgroup_limits().memory_bytes);
  if (rlimit limit{}; getrlimit(RLIMIT_AS, &limit) == 0)
    bytes = std::min(bytes, static_cast<double>(limit.rlim_cur));
  return bytes;
}

void require_memory(double floats, const std::string& what) {
  const double bytes = floats * sizeof(float);
  const double limit = memory_limit();
  if (bytes <= limit) return;
  throw Error(fmt::format("{} cannot fit in memory: it needs {:.1f} GB, and there are {:.1f} GB", what,
                          bytes / 1e9, limit / 1e9));
}

}  // namespace perceptile
