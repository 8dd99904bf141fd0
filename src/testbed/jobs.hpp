// Work that mostly waits for other processes, a few pieces at a time.
#pragma once

#include <algorithm>
#include <atomic>
#include <functional>
#include <future>
#include <vector>

#include "util/cores.hpp"

namespace perceptile::testbed {

inline int usual_jobs() { return std::min(usable_cores(), 8); }

/// Calls `work` with each number below `count`. After an exception it starts no more, and throws that.
inline void for_each_job(std::size_t count, int jobs, const std::function<void(std::size_t)>& work) {
  std::atomic<std::size_t> next = 0;
  const auto take_jobs = [&] {
    try {
      for (std::size_t i = next++; i < count; i = next++) work(i);
    } catch (...) {
      next = count;
      throw;
    }
  };
  std::vector<std::future<void>> threads;
  while (threads.size() < std::min<std::size_t>(jobs, count))
    threads.push_back(std::async(std::launch::async, take_jobs));
  for (auto& thread : threads) thread.get();
}

}  // namespace perceptile::testbed
