// Times kernels in turns. Every call gets inputs and weights that differ from the last call's, and poisoned
// outputs. Nothing but the calls lies between the two events.
#include <algorithm>
#include <cstring>
#include <numeric>
#include <random>

#include "testbed/worker/gpu_parts.hpp"
#include "util/stopwatch.hpp"

namespace perceptile::testbed {
namespace {

constexpr int max_rounds = 31;
constexpr double seconds_for_more_rounds = 0.25;

using Memory = cuda::Buffer<std::byte>;

class Event {
 public:
  Event() {
    cudaEvent_t event = nullptr;
    check(cudaEventCreate(&event), "make an event");
    event_.reset(event);
  }
  void record(cudaStream_t stream, unsigned flags = cudaEventRecordDefault) const {
    check(cudaEventRecordWithFlags(event_.get(), stream, flags), "record an event");
  }
  [[nodiscard]] double microseconds_since(const Event& start) const {
    float milliseconds = 0;
    check(cudaEventSynchronize(event_.get()), "run the kernel");
    check(cudaEventElapsedTime(&milliseconds, start.event_.get(), event_.get()), "read the time");
    return 1e3 * milliseconds;
  }

 private:
  std::unique_ptr<CUevent_st, cuda::Destroyer<cudaEventDestroy>> event_;
};

/// A track on the device: its pools, and a set of operands for each call of a graph.
class Lanes {
 public:
  Lanes(const Track& track, int count, const cuda::Stream& stream) : track_(track), args_(count, track.args) {
    for (const Supply& supply : track.supplies) {
      pools_.emplace_back(std::span(supply.pool), stream);
      const Memory& operands = operands_.emplace_back(count * pitch(supply), stream);
      for (int lane = 0; lane < count; ++lane) {
        const void* pointer = operands.data() + lane * pitch(supply);
        std::memcpy(&args_[lane].at(supply.pointer_at), static_cast<const void*>(&pointer), sizeof pointer);
      }
    }
  }

  [[nodiscard]] const void* args(int lane) const { return args_[lane].data(); }

  /// Lane i gets window `first` + i.
  void refresh(std::int64_t first, int count, cudaStream_t stream) const {
    for (std::size_t i = 0; i < pools_.size(); ++i) {
      const Supply& supply = track_.supplies[i];
      if (supply.pool.empty())
        check(cudaMemsetAsync(operands_[i].data(), 0xff, count * pitch(supply), stream), "poison");
      for (int lane = 0; lane < count && !supply.pool.empty(); ++lane)
        cuda::copy(at(i, lane), pools_[i].data() + (first + lane) * supply.step, supply.bytes, stream);
    }
  }

  [[nodiscard]] std::vector<Bytes> results(int lane, const cuda::Stream& stream) const {
    std::vector<Bytes> images;
    for (std::size_t i = 0; i < pools_.size(); ++i) {
      Bytes& image = images.emplace_back(track_.supplies[i].is_result ? track_.supplies[i].bytes : 0);
      cuda::copy<std::byte>(image.data(), at(i, lane), image.size(), stream);
    }
    stream.wait();
    return images;
  }

  [[nodiscard]] std::size_t bytes() const {
    std::size_t total = 0;
    for (const Supply& supply : track_.supplies)
      total += supply.bytes * (supply.is_result && !supply.pool.empty() ? 2 : 1);
    return total;
  }

 private:
  static std::size_t pitch(const Supply& supply) { return round_up<std::int64_t>(supply.bytes, 256); }
  [[nodiscard]] std::byte* at(std::size_t i, int lane) const {
    return operands_[i].data() + lane * pitch(track_.supplies[i]);
  }

  const Track& track_;
  std::vector<Bytes> args_;
  std::vector<Memory> pools_, operands_;
};

class Course {
 public:
  Course(const std::vector<Kernel>& kernels, const Race& race, const cuda::Stream& stream)
      : kernels_(kernels), race_(race), stream_(stream), random_(race.shuffle) {
    tracks_.reserve(race.tracks.size());
    for (const Track& track : race.tracks) tracks_.emplace_back(track, race.calls_per_graph, stream);
    std::int64_t workspace = 0;
    for (const Runner& runner : race.runners) {
      if (runner.kernel == Runner::copy) continue;
      const auto* dims = static_cast<const perceptile_dims*>(tracks_.at(runner.track).args(0));
      workspace = std::max(workspace, kernels.at(runner.kernel).descriptor().workspace_bytes(dims));
    }
    workspace_ = {static_cast<std::size_t>(workspace), stream};
    int device = 0;
    int l2_bytes = 0;
    check(cudaGetDevice(&device), "describe itself");
    check(cudaDeviceGetAttribute(&l2_bytes, cudaDevAttrL2CacheSize, device), "describe itself");
    spare_ = {
        std::max<std::size_t>(2 * static_cast<std::size_t>(l2_bytes), race.calls_per_graph * copy_pitch()),
        stream};
  }

  Laps run() {
    const std::size_t count = race_.runners.size();
    Laps laps{std::vector<std::vector<double>>(count), std::vector<std::vector<double>>(count), {}};
    std::vector<int> order(count);
    std::iota(order.begin(), order.end(), 0);
    for (const int runner : order) enqueue(runner, 0);  // loads the code
    std::vector<int> witnessed(Race::min_rounds);
    std::fill_n(witnessed.begin(), std::min(race_.witnesses - 1, Race::min_rounds), 1);
    std::ranges::shuffle(witnessed, random_);
    std::vector<cuda::Graph> graphs(count);
    const Stopwatch watch;
    for (int round = 0, last = 0; last == 0; ++round) {
      last = round + 1 == max_rounds ||
                     (round + 1 >= Race::min_rounds && watch.seconds() > seconds_for_more_rounds)
                 ? 1
                 : 0;
      std::ranges::shuffle(order, random_);
      for (const int runner : order) {
        // Where a graph lies in memory shifts its time a little, so none is kept for long.
        if (round % 3 == 0) graphs[runner] = record(runner);
        const bool watched = runner == 0 ? last != 0 || (round < Race::min_rounds && witnessed[round] != 0)
                                         : runner == 1 && round == 0;
        laps.cold[runner].push_back(lap(runner, nullptr, watched && runner == 0, laps));
        if (round % 3 == 0) graphs[runner].launch(stream_);
        laps.warm[runner].push_back(lap(runner, &graphs[runner], watched, laps));
      }
    }
    return laps;
  }

 private:
  [[nodiscard]] std::size_t copy_pitch() const { return round_up<std::size_t>(tracks_[0].bytes(), 512); }

  void enqueue(int index, int lane) const {
    const Runner& runner = race_.runners[index];
    if (runner.kernel == Runner::copy) {
      std::byte* from = spare_.data() + lane * copy_pitch();
      return cuda::copy<std::byte>(from + copy_pitch() / 2, from, tracks_[0].bytes() / 2, stream_);
    }
    const int status = kernels_[runner.kernel].descriptor().launch(tracks_[runner.track].args(lane),
                                                                   workspace_.data(), stream_);
    check(static_cast<cudaError_t>(status), "start a timed call");
  }

  /// The events are in the graph, so the time that the host takes to start it does not count.
  [[nodiscard]] cuda::Graph record(int runner) const {
    return {stream_, [&] {
              start_.record(stream_, cudaEventRecordExternal);
              for (int lane = 0; lane < race_.calls_per_graph; ++lane) enqueue(runner, lane);
              stop_.record(stream_, cudaEventRecordExternal);
            }};
  }

  double lap(int runner, const cuda::Graph* graph, bool watched, Laps& laps) {
    const Lanes& lanes = tracks_[race_.runners[runner].track];
    const int calls = graph != nullptr ? race_.calls_per_graph : 1;
    window_ = (window_ + race_.calls_per_graph) % (Race::windows - race_.calls_per_graph);
    lanes.refresh(window_, calls, stream_);
    // Like the others' operands, what is copied has just been written, and so lies in L2 in every round.
    if (race_.runners[runner].kernel == Runner::copy)
      check(cudaMemsetAsync(spare_.data(), 0xff, calls * copy_pitch(), stream_), "poison");
    if (workspace_.size() > 0)
      check(cudaMemsetAsync(workspace_.data(), 0xff, workspace_.size(), stream_), "poison");
    if (graph != nullptr) {
      graph->launch(stream_);
    } else {
      spare_.clear(stream_);  // empties L2, and gives the host time to enqueue the call
      start_.record(stream_);
      enqueue(runner, 0);
      stop_.record(stream_);
    }
    const int lane = static_cast<int>(random_() % calls);
    if (watched) laps.witnesses.push_back({runner, window_ + lane, lanes.results(lane, stream_)});
    return stop_.microseconds_since(start_) / calls;
  }

  const std::vector<Kernel>& kernels_;
  const Race& race_;
  const cuda::Stream& stream_;
  std::mt19937_64 random_;
  std::vector<Lanes> tracks_;
  Memory workspace_, spare_;
  Event start_, stop_;
  std::int64_t window_ = 0;
};

}  // namespace

Laps run_race(const std::vector<Kernel>& kernels, const Race& race, const cuda::Stream& stream) {
  return Course(kernels, race, stream).run();
}

}  // namespace perceptile::testbed
