#pragma once

#include <functional>
#include <future>
#include <latch>
#include <vector>

namespace perceptile::test {

/// The results of `work(0)` to `work(count - 1)`, each run on its own thread from the same moment. Catch2's
/// assertions are not safe there, so check the results.
inline std::vector<std::vector<float>> together(int count,
                                                const std::function<std::vector<float>(int)>& work) {
  std::latch ready(count);
  std::vector<std::future<std::vector<float>>> running(count);
  for (int index = 0; index < count; ++index) {
    running[index] = std::async(std::launch::async, [&, index] {
      ready.arrive_and_wait();
      return work(index);
    });
  }
  std::vector<std::vector<float>> results(count);
  for (int index = 0; index < count; ++index) results[index] = running[index].get();
  return results;
}

}  // namespace perceptile::test
