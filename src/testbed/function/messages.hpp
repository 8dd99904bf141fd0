// What a worker is asked about a sequential function and its translations.
#pragma once

#include "testbed/function/function.hpp"
#include "testbed/worker/messages.hpp"

namespace perceptile::testbed::function {

/// Elements of an array, counted from its pointer.
struct Extent {
  std::int64_t first = 0, count = 0;
};

/// What a run did to one array, and to those that point into it.
struct Footprint {
  Extent extent;  ///< from element 0 or the lowest that it touched, to the highest
  std::int64_t touched = 0, read = 0, written = 0;  ///< elements; read means before any write
  std::int64_t changed = 0;                         ///< to another value, which is finite
  Bytes before, after;
  std::vector<std::uint8_t> is_written, is_read;

  auto fields() {
    return std::tie(extent, touched, read, written, changed, before, after, is_written, is_read);
  }
};

struct Traced {
  std::string fault;        ///< why this input is of no use, as in "divides an integer by zero on line 3"
  bool too_large = false;   ///< the fault is a lack of steps or memory
  bool not_finite = false;  ///< an operation overflowed, or made a NaN
  std::int64_t accesses = 0, steps = 0;
  std::vector<std::uint8_t> branches;  ///< whether each was taken
  std::vector<Footprint> arrays;       ///< one for each parameter

  [[nodiscard]] std::int64_t total(std::int64_t Footprint::* count) const {
    std::int64_t sum = 0;
    for (const Footprint& array : arrays) sum += array.*count;
    return sum;
  }
  auto fields() { return std::tie(fault, too_large, not_finite, accesses, steps, branches, arrays); }
};

/// Runs the instrumented function on unbounded arrays.
struct Trace {
  static constexpr Request request = Request::trace;
  using Answer = Traced;

  std::string shared_object;
  std::vector<Parameter> parameters;
  std::vector<Argument> arguments;
  std::int64_t max_steps = 0;     ///< basic blocks and accesses
  std::int64_t max_elements = 0;  ///< on either side of a pointer
  bool wants_images = false;
  bool twice = false;  ///< to see that nothing but its arguments sets its results
  /// If not 0, it seeds a run that rounds at random, on inputs that are a few units off, and which returns
  /// the `after` of exactly these extents.
  std::uint64_t perturbation = 0;
  std::vector<Extent> extents{};  ///< otherwise, the least that the footprints cover

  auto fields() {
    return std::tie(shared_object, parameters, arguments, max_steps, max_elements, wants_images, twice,
                    perturbation, extents);
  }
};

/// Memory for a translation: an array between two guard bands.
struct Buffer {
  Bytes image;
  std::int64_t lead = 0, bytes = 0;  ///< where the array lies
  bool on_device = true;
  bool is_initialised = true;  ///< if not, it is left as it was allocated

  auto fields() { return std::tie(image, lead, bytes, on_device, is_initialised); }
};

struct Operand {
  static constexpr int stream = -2;  ///< as `buffer`

  long long whole = 0;
  double real = 0;
  int buffer = -1;
  std::int64_t offset = 0;
};

struct Invoked {
  Fault fault;             ///< that the host shim found
  std::string error;       ///< that a call returned
  std::string cuda_error;  ///< the first that CUDA gave during the call
  std::string refusal;     ///< why the launcher gave up
  std::vector<int> kinds;  ///< of its parameters and its result, once it is loaded
  std::vector<Bytes> images;
  std::uint64_t work = 0, span = 0;  ///< as the shim counts them
  std::vector<double> seconds, copy_seconds;

  auto fields() {
    return std::tie(fault, error, cuda_error, refusal, kinds, images, work, span, seconds, copy_seconds);
  }
};

/// Calls a translation. With no operands, it only loads it.
struct Invoke {
  static constexpr Request request = Request::invoke;
  using Answer = Invoked;

  std::string shared_object;
  std::vector<Operand> operands{};  ///< the stream follows them
  std::vector<Buffer> buffers{};
  bool keeps_to_stream = false;
  bool wants_images = true;
  int timed_rounds = 0;  ///< each times a call, beside a copy of `copied_bytes`
  std::int64_t copied_bytes = 0;
  int sampled_blocks = -1;            ///< as the shim's `sample_blocks` takes it
  bool replays = false;               ///< from a CUDA graph
  unsigned max_grid = 0;              ///< the shim cuts every grid to this,
  std::uint64_t spared_launches = 0;  ///< but for the launches whose bits are set

  auto fields() {
    return std::tie(shared_object, operands, buffers, keeps_to_stream, wants_images, timed_rounds,
                    copied_bytes, sampled_blocks, replays, max_grid, spared_launches);
  }
};

/// Calls on the shim that run no kernel, and whose arrays are never touched.
struct Rehearse {
  static constexpr Request request = Request::rehearse;
  struct Route {
    std::uint64_t hash = 0;  ///< 0 if the launcher refuses
    std::uint64_t threads = 0;
    std::vector<std::uint64_t> grids{};  ///< the blocks of each launch; none if there are very many

    auto fields() { return std::tie(hash, threads, grids); }
  };
  using Answer = std::vector<Route>;

  std::string shared_object;
  std::vector<std::vector<Operand>> calls{};

  auto fields() { return std::tie(shared_object, calls); }
};

/// These are the worker's side.
Traced trace(const Trace& question);
Invoked invoke(Invoke& question, int gpu);
Rehearse::Answer rehearse(const Rehearse& question);

}  // namespace perceptile::testbed::function
