// What the testbed asks of a worker, and what comes back: data, never a verdict. The worker knows nothing of
// operations, seeds or expected values.
#pragma once

#include <fmt/format.h>

#include <cstddef>
#include <cstdint>
#include <string>
#include <tuple>
#include <vector>

#include "perceptile/kernel_abi.h"
#include "testbed/gpu.hpp"
#include "testbed/rejection.hpp"

namespace perceptile::testbed {

using Bytes = std::vector<std::byte>;

enum class Request : std::uint8_t {
  find_gpu,
  load,
  query,
  call,
  training,
  benchmark,
  step_benchmark,
  rehearsal,
  huge_call,
  probes,
  trace,
  invoke,
  rehearse,
  evaluate,
  time_launchers
};

/// Every answer starts with one of these, and ends there if it holds a fault.
struct Fault {
  Failure cause = Failure::worker_failed;
  std::string message{};

  explicit operator bool() const { return !message.empty(); }
  auto fields() { return std::tie(cause, message); }
};

struct GpuFound {
  Gpu gpu{.index = -1};    ///< that index means none
  std::string obstacle{};  ///< why there is none
  bool wrong_build = false;

  auto fields() { return std::tie(gpu.index, gpu.name, gpu.capability, gpu.uuid, obstacle, wrong_build); }
};

/// To try a card opens a context on it, so that is left to a worker, which then ends.
struct FindGpu {
  static constexpr Request request = Request::find_gpu;
  using Answer = GpuFound;

  std::string device;  ///< as --device takes it

  auto fields() { return std::tie(device); }
};

/// A descriptor, without its pointers. It has no name if it is cuBLAS's, and that is not installed.
struct Description {
  std::string name;
  std::int32_t operation = 0, storage = 0, arithmetic = 0, deterministic = 0, alignment = 0;
  std::uint32_t activations = 0, omissions = 0;

  [[nodiscard]] Claims claims() const { return {{Type{storage}, Type{arithmetic}}, omissions}; }
  auto fields() {
    return std::tie(name, operation, storage, arithmetic, deterministic, alignment, activations, omissions);
  }
};

/// Kernels are numbered in the order of loading, and the first is the one under test.
struct Load {
  static constexpr Request request = Request::load;
  using Answer = Description;

  std::string source;  ///< a shared object's path, or a name that `linked_kernel` knows

  static constexpr std::string_view cublas_prefix = "cublas ";
  /// The source for cuBLAS as a kernel of this operation and these types.
  static std::string cublas(int operation, int storage, int arithmetic) {
    return fmt::format("{}{} {} {}", cublas_prefix, operation, storage, arithmetic);
  }

  auto fields() { return std::tie(source); }
};

struct Query {
  static constexpr Request request = Request::query;
  static constexpr std::int64_t unsupported = INT64_MIN;
  using Answer = std::vector<std::int64_t>;  ///< the workspace for each, or `unsupported`

  int kernel = 0;
  std::vector<perceptile_dims> shapes;

  auto fields() { return std::tie(kernel, shapes); }
};

/// A range of the device's memory. It lies in `pieces` equal parts, `stride` bytes apart.
struct Region {
  static constexpr std::int64_t workspace = -1;

  Bytes image;
  std::int64_t pointer_at = workspace;  ///< in the arguments
  std::int64_t also_at = workspace;     ///< the same, or the pointer of an earlier region that this replaces
  std::int64_t lead = 0;                ///< from its start to where that points
  std::int64_t pieces = 1;
  std::int64_t stride = 0;
  bool written = true;  ///< if not, it is left as it was allocated

  auto fields() { return std::tie(image, pointer_at, also_at, lead, pieces, stride, written); }
};

struct Outcome {
  std::int32_t status = 0;  ///< what `launch` returned
  std::string status_text;
  std::string lost_error;  ///< of a launch inside it
  std::string state;       ///< the name of a device variable that has changed
  std::string graph_flaw;
  std::int64_t repeat = 0;  ///< the first whose bits differed, whose images these then are
  std::vector<Bytes> images;

  auto fields() { return std::tie(status, status_text, lost_error, state, graph_flaw, repeat, images); }
};

struct Call {
  static constexpr Request request = Request::call;
  using Answer = Outcome;
  enum class Mode : std::uint8_t {
    plain,      ///< at the same addresses as earlier calls, with NaN in shared memory
    graph,      ///< only what a graph has captured from the stream is run
    sanitized,  ///< in fresh memory of the exact size, none of which comes back
  };

  Bytes args;
  std::vector<Region> regions;
  Mode mode = Mode::plain;
  std::int64_t warm_up_calls = 0;  ///< launches before the first that is looked at
  std::int64_t repeats = 1;

  auto fields() { return std::tie(args, regions, mode, warm_up_calls, repeats); }
};

/// Calls `launch` on the host shim, which runs no kernel and only notes how each is started.
struct Rehearsal {
  static constexpr Request request = Request::rehearsal;
  struct Route {
    std::uint64_t hash = 0;    ///< 0 if the call is declined
    std::uint64_t blocks = 0;  ///< of its first launch
  };
  using Answer = std::vector<Route>;

  Bytes calls;  ///< their arguments, one after another
  std::int64_t count = 0;

  auto fields() { return std::tie(calls, count); }
};

/// A call on the host shim with operands of zeros, too large to fill. Only a few blocks of each launch run,
/// from all over the grid.
struct HugeCall {
  static constexpr Request request = Request::huge_call;
  enum class Answer : std::uint8_t {
    inconclusive,
    reaches_end,  ///< of the watched operand: it touched the last quarter
    falls_short,  ///< it touched the rest only
    underruns,    ///< it touched memory before an operand
  };
  struct Operand {
    std::int64_t pointer_at, bytes;
  };

  Bytes args;
  std::vector<Operand> operands{};
  std::size_t watched = 0;

  auto fields() { return std::tie(args, operands, watched); }
};

/// Reads flags in the kernel's shared object.
struct ReadProbes {
  static constexpr Request request = Request::probes;
  using Answer = Bytes;

  std::string shared_object;
  std::vector<std::uint64_t> offsets{};  ///< from its start

  auto fields() { return std::tie(shared_object, offsets); }
};

struct TrainingResult {
  std::int64_t launches = 0;  ///< of the kernel under test; with none, the rest is empty
  std::vector<float> parameters;
  double loss = 0;

  auto fields() { return std::tie(launches, parameters, loss); }
};

/// One epoch of the real trainer.
struct TrainingJob {
  static constexpr Request request = Request::training;
  using Answer = TrainingResult;

  std::string recipe;
  std::vector<float> parameters{};  ///< if empty, the recipe's initial ones
  std::int32_t height = 0, width = 0;
  std::vector<float> intensities{};  ///< if empty, `pixels` holds the images
  std::vector<std::uint8_t> pixels{};
  std::vector<std::int32_t> labels;
  std::vector<std::string> class_names;

  auto fields() {
    return std::tie(recipe, parameters, height, width, intensities, pixels, labels, class_names);
  }
};

/// An operand of timed calls. Each call gets another window of `values`.
struct OperandPool {
  Bytes values;  ///< empty for an output, which is poisoned
  std::int64_t bytes = 0;
  std::int64_t step = 0;  ///< from one window to the next
  std::int64_t pointer_at = 0;
  bool is_result = false;

  auto fields() { return std::tie(values, bytes, step, pointer_at, is_result); }
};

/// The arguments and operands of a timed case, in one precision.
struct Workload {
  Bytes args;
  std::vector<OperandPool> operands;

  auto fields() { return std::tie(args, operands); }
};

struct Contender {
  std::int32_t kernel;  ///< or `copy`
  std::int32_t workload;

  /// A device-to-device copy that moves as many bytes as the call.
  static constexpr std::int32_t copy = -1;
};

/// The results of one timed call, for the testbed to check.
struct Sample {
  std::int32_t contender = 0;
  std::int64_t window = 0;
  std::vector<Bytes> images;

  auto fields() { return std::tie(contender, window, images); }
};

struct Measurements {
  std::vector<std::vector<double>> cold, warm;  ///< [contender][round], in microseconds a call
  std::vector<Sample> samples;

  auto fields() { return std::tie(cold, warm, samples); }
};

/// Times contenders in shuffled turns, each with a cold cache and warm from a graph.
struct Benchmark {
  static constexpr Request request = Request::benchmark;
  static constexpr std::int64_t windows = 4096;
  static constexpr int min_rounds = 9;
  using Answer = Measurements;

  std::vector<Workload> workloads{};
  std::vector<Contender> contenders;
  std::int32_t calls_per_graph = 1;
  std::int32_t samples = 1;  ///< of the first contender, in each mode; the second gives one
  std::uint64_t seed = 0;    ///< for the order of the contenders and the choice of samples

  auto fields() { return std::tie(workloads, contenders, calls_per_graph, samples, seed); }
};

/// Whole training steps, with each kernel in turn in the trainer.
struct StepBenchmark {
  static constexpr Request request = Request::step_benchmark;
  using Answer =
      std::vector<std::vector<double>>;  ///< [kernel][round], in microseconds a step; empty if it got no call

  TrainingJob job;
  std::vector<std::int32_t> kernels;

  auto fields() { return std::tie(job, kernels); }
};

}  // namespace perceptile::testbed
