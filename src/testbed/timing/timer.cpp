#include "testbed/timing/timer.hpp"

namespace perceptile::testbed {

Timer::Timer(cudaStream_t stream, int segments) : stream_(stream), events_(segments + 1) {
  for (auto& owner : events_) {
    cudaEvent_t event = nullptr;
    check(cudaEventCreate(&event), "create an event");
    owner.reset(event);
  }
}

void Timer::record(const std::function<void(int)>& enqueue, unsigned flags) const {
  for (int i = 0; i < std::ssize(events_); ++i) {
    if (i > 0) enqueue(i - 1);
    check(cudaEventRecordWithFlags(events_[i].get(), stream_, flags), "record an event");
  }
}

cuda::Graph Timer::capture(const std::function<void(int)>& enqueue) const {
  return {cuda::Stream(stream_), [&] { record(enqueue, cudaEventRecordExternal); }};
}

std::vector<double> Timer::microseconds() const {
  check(cudaEventSynchronize(events_.back().get()), "run the kernel");
  std::vector<double> times;
  for (std::size_t i = 1; i < events_.size(); ++i) {
    float milliseconds = 0;
    check(cudaEventElapsedTime(&milliseconds, events_[i - 1].get(), events_[i].get()), "read the time");
    times.push_back(1e3 * milliseconds);
  }
  return times;
}

std::vector<Summary> time_in_turns(const cuda::Stream& stream, const std::vector<Enqueue>& contenders,
                                   int calls, int rounds) {
  const int count = static_cast<int>(contenders.size());
  std::vector<cuda::Graph> graphs;
  for (const Enqueue& enqueue : contenders) {
    enqueue();  // whatever a first call sets up cannot be recorded
    graphs.emplace_back(stream, [&] {
      for (int call = 0; call < calls; ++call) enqueue();
    });
  }
  // All is enqueued before anything is waited for, so the GPU never waits for the host between two events.
  const Timer timer(stream, rounds * count);
  for (const cuda::Graph& graph : graphs) graph.launch(stream);
  timer.run([&](int turn) { graphs[turn % count].launch(stream); });
  const std::vector<double> times = timer.microseconds();

  std::vector<Summary> summaries;
  for (int contender = 0; contender < count; ++contender) {
    std::vector<double> per_call(rounds);
    for (int round = 0; round < rounds; ++round) per_call[round] = times[round * count + contender] / calls;
    summaries.push_back(Summary::of(per_call));
  }
  return summaries;
}

}  // namespace perceptile::testbed
