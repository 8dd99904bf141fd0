// What the testbed asks of a worker, and what comes back: data, never a verdict. The worker knows nothing of
// operations, seeds or expected values.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <tuple>
#include <vector>

#include "perceptile/kernel_abi.h"

namespace perceptile::testbed {

using Bytes = std::vector<std::byte>;

/// Every answer starts with a text, and ends there unless that is empty.
enum class Request : std::uint8_t { load, query, call, lesson, race, step_race, trace, invoke };

/// A descriptor, without its pointers. It has no name if it is cuBLAS's, and that is not installed.
struct Description {
  std::string name;
  std::int32_t operation = 0, storage = 0, arithmetic = 0, deterministic = 0, alignment = 0;

  auto fields() { return std::tie(name, operation, storage, arithmetic, deterministic, alignment); }
};

/// Kernels are numbered in the order of loading, and the first is the one on trial.
struct Load {
  static constexpr Request request = Request::load;
  using Answer = Description;

  std::string source;  ///< a shared object's path, or a name that `linked_kernel` knows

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

/// A stretch of the device's memory. It lies in `pieces` equal parts, `stride` bytes apart.
struct Region {
  static constexpr std::int64_t workspace = -1;

  Bytes image;
  std::int64_t pointer_at = workspace;  ///< in the arguments
  std::int64_t lead = 0;                ///< from its start to where that points
  std::int64_t pieces = 1;
  std::int64_t stride = 0;
  bool written = true;  ///< if not, it is left as it was allocated

  auto fields() { return std::tie(image, pointer_at, lead, pieces, stride, written); }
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
  std::int64_t unseen = 0;  ///< launches before the first that is looked at
  std::int64_t repeats = 1;

  auto fields() { return std::tie(args, regions, mode, unseen, repeats); }
};

struct Learned {
  std::int64_t launches = 0;  ///< of the kernel on trial; with none, the rest is empty
  std::vector<float> parameters;
  double loss = 0;
  std::int64_t errors = 0;
  double seconds = 0;

  auto fields() { return std::tie(launches, parameters, loss, errors, seconds); }
};

/// One epoch of the real trainer.
struct Lesson {
  static constexpr Request request = Request::lesson;
  using Answer = Learned;

  std::string recipe;
  std::vector<float> parameters;  ///< if empty, the recipe's initial ones
  std::int32_t height = 0, width = 0;
  std::vector<float> intensities;  ///< if empty, `pixels` holds the images
  std::vector<std::uint8_t> pixels;
  std::vector<std::int32_t> labels;
  std::vector<std::string> class_names;

  auto fields() {
    return std::tie(recipe, parameters, height, width, intensities, pixels, labels, class_names);
  }
};

/// An operand of timed calls. Each call gets another window of the pool.
struct Supply {
  Bytes pool;  ///< empty for an output, which is poisoned
  std::int64_t bytes = 0;
  std::int64_t step = 0;  ///< from one window to the next
  std::int64_t pointer_at = 0;
  bool is_result = false;

  auto fields() { return std::tie(pool, bytes, step, pointer_at, is_result); }
};

struct Track {
  Bytes args;
  std::vector<Supply> supplies;

  auto fields() { return std::tie(args, supplies); }
};

struct Runner {
  std::int32_t kernel;  ///< or `copy`
  std::int32_t track;

  /// A device-to-device copy that moves as many bytes as the call.
  static constexpr std::int32_t copy = -1;
};

/// The results of one timed call.
struct Witness {
  std::int32_t runner = 0;
  std::int64_t window = 0;
  std::vector<Bytes> images;

  auto fields() { return std::tie(runner, window, images); }
};

struct Laps {
  std::vector<std::vector<double>> cold, warm;  ///< [runner][round], in microseconds a call
  std::vector<Witness> witnesses;

  auto fields() { return std::tie(cold, warm, witnesses); }
};

struct Race {
  static constexpr Request request = Request::race;
  static constexpr std::int64_t windows = 4096;
  static constexpr int min_rounds = 9;
  using Answer = Laps;

  std::vector<Track> tracks;
  std::vector<Runner> runners;
  std::int32_t calls_per_graph = 1;
  std::int32_t witnesses = 1;  ///< of the first runner, in each mode; the second gives one
  std::uint64_t shuffle = 0;   ///< seeds the order of the runners and the choice of witnesses

  auto fields() { return std::tie(tracks, runners, calls_per_graph, witnesses, shuffle); }
};

/// Whole training steps, with each kernel in turn in the trainer.
struct StepRace {
  static constexpr Request request = Request::step_race;
  using Answer =
      std::vector<std::vector<double>>;  ///< [kernel][round], in microseconds a step; empty if it got no call

  Lesson lesson;
  std::vector<std::int32_t> kernels;

  auto fields() { return std::tie(lesson, kernels); }
};

}  // namespace perceptile::testbed
