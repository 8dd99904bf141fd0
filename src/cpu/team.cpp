#include "cpu/team.hpp"

#include <omp.h>

#include <algorithm>

namespace perceptile::cpu {

/// Common builds of OpenBLAS have buffers for no more callers than this.
constexpr int most_shares = 64;

Team::Team(int threads, InstructionSet set)
    : shares(std::min(threads > 0 ? threads : omp_get_max_threads(), most_shares)), instructions(set) {}

void Team::run(const std::function<void(const Worker&)>& body) const {
  Barrier barrier(shares);
  // Threads beyond the cores would only wait for each other.
#pragma omp parallel num_threads(std::min(shares, omp_get_num_procs()))
  {
    const FlushSubnormals flush;
    body(Worker(omp_get_thread_num(), omp_get_num_threads(), shares, barrier));
  }
}

}  // namespace perceptile::cpu
