#include "engine/cpu/team.hpp"

#include <omp.h>
#include <pthread.h>

#include <algorithm>
#include <exception>

#include "util/cores.hpp"

namespace perceptile::cpu {

/// Common builds of OpenBLAS have buffers for no more callers than this.
constexpr int max_shares = 64;

Team::Team(int threads, InstructionSet set, int inference_threads)
    : shares_(std::min(threads > 0 ? threads : default_threads(), max_shares)),
      inference_threads_(std::max(shares_, inference_threads)),
      instructions_(set) {}

void Team::run(const Job& job) {
  if (leader_ == nullptr) {
    in_parallel(job);
    return;
  }
  job_ = &job;
  leader_->sync();
  job(*leader_);
  leader_->sync();
  job_ = nullptr;
}

void Team::stay_together(const std::function<void()>& lead) {
  std::exception_ptr failure;
  in_parallel([&](const Worker& worker) {
    if (worker.leads()) {
      leader_ = &worker;
      try {
        lead();
      } catch (...) {
        failure = std::current_exception();
      }
      leader_ = nullptr;
      worker.sync();
    } else {
      for (worker.sync(); job_ != nullptr; worker.sync()) {
        (*job_)(worker);
        worker.sync();
      }
    }
  });
  if (failure) std::rethrow_exception(failure);
}

void Team::in_parallel(const Job& job) const {
  if (shares_ == 1) {  // a parallel region would take longer than a small net's whole call
    Barrier unused(0);
    const FlushSubnormals flush;
    return job(Worker(0, 1, 1, unused));
  }
  // A forked child has none of OpenMP's threads, and would wait for them forever.
  [[maybe_unused]] static const int registered =
      pthread_atfork([] { omp_pause_resource_all(omp_pause_soft); }, nullptr, nullptr);
  Barrier barrier(shares_);
  // Threads beyond the cores would only wait for each other.
#pragma omp parallel num_threads(std::min(shares_, usable_cores()))
  {
    const FlushSubnormals flush;
    job(Worker(omp_get_thread_num(), omp_get_num_threads(), shares_, barrier));
  }
}

}  // namespace perceptile::cpu
