// Times kernels in turns. Every call gets inputs and weights that differ from the last call's, and poisoned
// outputs. Nothing but the calls lies between the two events.
#include <algorithm>
#include <cstring>
#include <numeric>
#include <random>

#include "testbed/timing/timer.hpp"
#include "testbed/worker/device.hpp"
#include "testbed/worker/gpu_parts.hpp"
#include "util/stopwatch.hpp"

namespace perceptile::testbed {
namespace {

constexpr int max_rounds = 31;
constexpr double seconds_for_more_rounds = 0.25;

using Memory = cuda::Buffer<std::byte>;

/// A workload on the device: its pools, and a set of operands for each call of a graph.
class OperandSets {
 public:
  OperandSets(const Workload& workload, int count, const cuda::Stream& stream)
      : workload_(workload), args_(count, workload.args) {
    for (const OperandPool& operand : workload.operands) {
      pools_.emplace_back(std::span(operand.values), stream);
      const Memory& operands = operands_.emplace_back(count * pitch(operand), stream);
      for (int call = 0; call < count; ++call) {
        const void* pointer = operands.data() + call * pitch(operand);
        std::memcpy(&args_[call].at(operand.pointer_at), static_cast<const void*>(&pointer), sizeof pointer);
      }
    }
  }

  [[nodiscard]] const void* args(int call) const { return args_[call].data(); }

  /// Call i gets window `first` + i.
  void refresh(std::int64_t first, int count, cudaStream_t stream) const {
    for (std::size_t i = 0; i < pools_.size(); ++i) {
      const OperandPool& operand = workload_.operands[i];
      if (operand.values.empty())
        check(cudaMemsetAsync(operands_[i].data(), 0xff, count * pitch(operand), stream), "poison");
      for (int call = 0; call < count && !operand.values.empty(); ++call)
        cuda::copy(at(i, call), pools_[i].data() + (first + call) * operand.step, operand.bytes, stream);
    }
  }

  [[nodiscard]] std::vector<Bytes> results(int call, const cuda::Stream& stream) const {
    std::vector<Bytes> images;
    for (std::size_t i = 0; i < pools_.size(); ++i) {
      Bytes& image = images.emplace_back(workload_.operands[i].is_result ? workload_.operands[i].bytes : 0);
      cuda::copy<std::byte>(image.data(), at(i, call), image.size(), stream);
    }
    stream.wait();
    return images;
  }

  [[nodiscard]] std::size_t bytes() const {
    std::size_t total = 0;
    for (const OperandPool& operand : workload_.operands)
      total += operand.bytes * (operand.is_result && !operand.values.empty() ? 2 : 1);
    return total;
  }

 private:
  static std::size_t pitch(const OperandPool& operand) { return round_up<std::int64_t>(operand.bytes, 256); }
  [[nodiscard]] std::byte* at(std::size_t i, int call) const {
    return operands_[i].data() + call * pitch(workload_.operands[i]);
  }

  const Workload& workload_;
  std::vector<Bytes> args_;
  std::vector<Memory> pools_, operands_;
};

class BenchmarkRun {
 public:
  BenchmarkRun(const std::vector<Kernel>& kernels, const Benchmark& benchmark, const cuda::Stream& stream)
      : kernels_(kernels), benchmark_(benchmark), stream_(stream), random_(benchmark.seed) {
    workloads_.reserve(benchmark.workloads.size());
    for (const Workload& workload : benchmark.workloads)
      workloads_.emplace_back(workload, benchmark.calls_per_graph, stream);
    std::int64_t workspace = 0;
    for (const Contender& contender : benchmark.contenders) {
      if (contender.kernel == Contender::copy) continue;
      const auto* dims = static_cast<const perceptile_dims*>(workloads_.at(contender.workload).args(0));
      workspace = std::max(workspace, kernels.at(contender.kernel).descriptor().workspace_bytes(dims));
    }
    workspace_ = {static_cast<std::size_t>(workspace), stream};
    int device = 0;
    int l2_bytes = 0;
    check(cudaGetDevice(&device), "describe itself");
    check(cudaDeviceGetAttribute(&l2_bytes, cudaDevAttrL2CacheSize, device), "describe itself");
    spare_ = {std::max<std::size_t>(2 * static_cast<std::size_t>(l2_bytes),
                                    benchmark.calls_per_graph * copy_pitch()),
              stream};
  }

  Measurements run() {
    const std::size_t count = benchmark_.contenders.size();
    Measurements times{std::vector<std::vector<double>>(count), std::vector<std::vector<double>>(count), {}};
    std::vector<int> order(count);
    std::iota(order.begin(), order.end(), 0);
    for (const int contender : order) enqueue(contender, 0);  // loads the code
    std::vector<int> sampled_rounds(Benchmark::min_rounds);
    std::fill_n(sampled_rounds.begin(), std::min(benchmark_.samples - 1, Benchmark::min_rounds), 1);
    std::ranges::shuffle(sampled_rounds, random_);
    std::vector<cuda::Graph> graphs(count);
    const Stopwatch watch;
    bool is_last = false;
    for (int round = 0; !is_last; ++round) {
      is_last = round + 1 == max_rounds ||
                (round + 1 >= Benchmark::min_rounds && watch.seconds() > seconds_for_more_rounds);
      std::ranges::shuffle(order, random_);
      for (const int contender : order) {
        // Where a graph lies in memory shifts its time a little, so none is kept for long.
        if (round % 3 == 0) graphs[contender] = record(contender);
        const bool is_sampled = contender == 0
                                    ? is_last || (round < Benchmark::min_rounds && sampled_rounds[round] != 0)
                                    : contender == 1 && round == 0;
        times.cold[contender].push_back(measure(contender, nullptr, is_sampled && contender == 0, times));
        if (round % 3 == 0) graphs[contender].launch(stream_);
        times.warm[contender].push_back(measure(contender, &graphs[contender], is_sampled, times));
      }
    }
    return times;
  }

 private:
  [[nodiscard]] std::size_t copy_pitch() const { return round_up<std::size_t>(workloads_[0].bytes(), 512); }

  void enqueue(int index, int call) const {
    const Contender& contender = benchmark_.contenders[index];
    if (contender.kernel == Contender::copy) {
      std::byte* from = spare_.data() + call * copy_pitch();
      return cuda::copy<std::byte>(from + copy_pitch() / 2, from, workloads_[0].bytes() / 2, stream_);
    }
    const int status = kernels_[contender.kernel].descriptor().launch(
        workloads_[contender.workload].args(call), workspace_.data(), stream_);
    check(static_cast<cudaError_t>(status), "start a timed call");
  }

  [[nodiscard]] cuda::Graph record(int contender) const {
    return timer_.capture([&](int /*segment*/) {
      for (int call = 0; call < benchmark_.calls_per_graph; ++call) enqueue(contender, call);
    });
  }

  /// Microseconds a call: warm from `graph`, or with no graph, of one call on an emptied L2.
  double measure(int contender, const cuda::Graph* graph, bool is_sampled, Measurements& times) {
    const OperandSets& operands = workloads_[benchmark_.contenders[contender].workload];
    const int calls = graph != nullptr ? benchmark_.calls_per_graph : 1;
    window_ = (window_ + benchmark_.calls_per_graph) % (Benchmark::windows - benchmark_.calls_per_graph);
    operands.refresh(window_, calls, stream_);
    // Like the others' operands, what is copied has just been written, and so lies in L2 in every round.
    if (benchmark_.contenders[contender].kernel == Contender::copy)
      check(cudaMemsetAsync(spare_.data(), 0xff, calls * copy_pitch(), stream_), "poison");
    if (workspace_.size() > 0)
      check(cudaMemsetAsync(workspace_.data(), 0xff, workspace_.size(), stream_), "poison");
    if (graph != nullptr) {
      graph->launch(stream_);
    } else {
      spare_.clear(stream_);  // empties L2, and gives the host time to enqueue the call
      timer_.run([&](int /*segment*/) { enqueue(contender, 0); });
    }
    const int call = static_cast<int>(random_() % calls);
    if (is_sampled) times.samples.push_back({contender, window_ + call, operands.results(call, stream_)});
    return timer_.microseconds()[0] / calls;
  }

  const std::vector<Kernel>& kernels_;
  const Benchmark& benchmark_;
  const cuda::Stream& stream_;
  std::mt19937_64 random_;
  std::vector<OperandSets> workloads_;
  Memory workspace_, spare_;
  Timer timer_{stream_, 1};
  std::int64_t window_ = 0;
};

}  // namespace

Measurements run_benchmark(const std::vector<Kernel>& kernels, const Benchmark& benchmark,
                           const cuda::Stream& stream) {
  return BenchmarkRun(kernels, benchmark, stream).run();
}

CallAndCopy time_beside_copy(int gpu, void* stream, const std::function<void()>& call,
                             std::span<std::byte> scratch) {
  // The translation has its own copy of the CUDA runtime. Both use the card's primary context.
  check(cudaSetDevice(gpu), "start");
  auto* const queue = static_cast<cudaStream_t>(stream);
  const std::size_t half = scratch.size() / 2;
  const auto copy = [&] {
    check(cudaMemcpyAsync(scratch.data() + half, scratch.data(), half, cudaMemcpyDeviceToDevice, queue),
          "copy memory");
  };
  const Timer timer(queue, 2);
  // These copies empty the cache, and keep the card busy while the rest is enqueued.
  for (int i = 0; i < 3; ++i) copy();
  timer.run([&](int segment) { segment == 0 ? call() : copy(); });
  check(cudaDeviceSynchronize(), "run the kernel");
  const std::vector<double> microseconds = timer.microseconds();
  return {microseconds[0] / 1e6, microseconds[1] / 1e6};
}

}  // namespace perceptile::testbed
