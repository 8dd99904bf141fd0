#include "race.hpp"

#include <algorithm>

#include "commands.hpp"

namespace perceptile::bench {

std::vector<Timing> race(const cuda::Stream& stream, const std::vector<Enqueue>& entrants, int calls,
                         int rounds) {
  std::vector<cuda::Graph> graphs;
  for (const Enqueue& enqueue : entrants) {
    enqueue();  // whatever a first call sets up cannot be recorded
    graphs.emplace_back(stream, [&] {
      for (int call = 0; call < calls; ++call) enqueue();
    });
  }
  std::vector<std::unique_ptr<CUevent_st, cuda::Destroyer<cudaEventDestroy>>> events;
  const auto mark = [&] {
    cudaEvent_t event = nullptr;
    check(cudaEventCreate(&event), "create an event");
    events.emplace_back(event);
    check(cudaEventRecord(event, stream), "record an event");
  };
  // All is enqueued before anything is waited for, so the GPU never waits for the host between two events.
  for (int round = -1; round < rounds; ++round) {
    for (const cuda::Graph& graph : graphs) {
      if (round >= 0) mark();
      graph.launch(stream);
    }
  }
  mark();
  stream.wait();

  std::vector<Timing> timings;
  for (std::size_t entrant = 0; entrant < entrants.size(); ++entrant) {
    std::vector<double> samples;
    for (std::size_t at = entrant; at + 1 < events.size(); at += entrants.size()) {
      float milliseconds = 0;
      check(cudaEventElapsedTime(&milliseconds, events[at].get(), events[at + 1].get()), "read an event");
      samples.push_back(1000.0 * milliseconds / calls);
    }
    timings.push_back(Timing::of(samples));
  }
  return timings;
}

std::size_t free_gpu_bytes() {
  std::size_t free = 0;
  std::size_t total = 0;
  check(cudaMemGetInfo(&free, &total), "describe its memory");
  return free;
}

}  // namespace perceptile::bench
