// On-line SGD for a small net within one cluster, with every weight in a register. A block owns 28 units of
// the first layer and the second layer's weights from them, and has a copy of the rest. So a sample needs a
// single exchange, of the second layer's partial sums.
//
// The first layer is most of the work, and is kept off the chain that bounds a sample: its warps run one
// sample ahead, without the latest update. That update would add step * (x . next x + 1) to a unit's sum,
// which the chain adds itself. A `step` here is a delta times minus the rate.
#include "elementwise/loss_term.cuh"
#include "online/cluster_plan.hpp"
#include "online/resident.hpp"
#include "tile/barrier.cuh"
#include "tile/check.hpp"
#include "tile/cluster.cuh"
#include "tile/math.cuh"
#include "tile/quad.cuh"
#include "tile/together.cuh"

namespace perceptile::online::cluster {
namespace {

constexpr int chain_warps = max_second_units / 32;
constexpr int first_layer_warps = block_units / 4;
constexpr int threads = 32 * (chain_warps + first_layer_warps + 1);

struct Arguments {
  ResidentCall call;
  int first_units;
  int second_units;
  int classes;
  bool has_third;  ///< without it the second layer is the last, and the chain passes its sums on as they are
};

#ifdef __CUDA_ARCH_FEAT_SM90_ALL
using tile::lane;
using tile::Quad;

constexpr int input_quads = max_inputs / 128;  ///< of a lane

/// Each warp of the chain has its own copy of these, which spares a barrier.
struct OfWarp {
  float outputs[32];  ///< of the first layer
  float steps[max_classes];
};

/// What belongs to a sample has its place in a ring, by the sample's number.
struct alignas(16) Shared {
  float inputs[4][max_inputs];
  float targets[4][max_classes];
  float overlaps[4];  ///< the inputs times those of the sample before
  float first_sums[2][32];
  float first_steps[2][32];
  float parts[2][max_blocks][max_second_units];
  float second_steps[chain_warps][32 + 4];
  float score_parts[chain_warps][max_classes];
  OfWarp of_warp[chain_warps];
  std::uint64_t arrivals[2];
};

/// Every warp calls `body` for the same samples, from before the first to past the last.
template <typename Body>
__device__ void each_turn(int rows, Body body) {
#pragma unroll 1
  for (int sample = -2; sample <= rows; ++sample) {
    body(sample);
    tile::NamedBarrier{2, threads}.sync();
  }
}

/// Sums each of `Count` values over the warp. Lane i gets number i / (32 / Count).
template <int Count, int Distance = 16>
__device__ float sum_each(const float (&values)[Count]) {
  if constexpr (Count == 1) {
    return tile::reduce_lanes(values[0], 2 * Distance);
  } else {
    const bool is_high = (lane() & Distance) != 0;
    float kept[Count / 2];
#pragma unroll
    for (int i = 0; i < Count / 2; ++i) {
      const float low = values[i];
      const float high = values[i + Count / 2];
      kept[i] = (is_high ? high : low) + __shfl_xor_sync(tile::whole_warp, is_high ? low : high, Distance);
    }
    return sum_each<Count / 2, Distance / 2>(kept);
  }
}

/// Of the whole warp, in one instruction. Floats that are not negative sort as their bits do.
__device__ float peak_of(float value) {
  const auto flip = [](int bits) { return bits < 0 ? bits ^ 0x7fffffff : bits; };
  return __int_as_float(flip(__reduce_max_sync(tile::whole_warp, flip(__float_as_int(value)))));
}

/// Calls `body(i, value)` for `Count` floats in shared memory.
template <int Count, typename Body>
__device__ void each_value(const float* values, Body body) {
#pragma unroll
  for (int first = 0; first < Count; first += 4) {
    const Quad<float> quad = tile::load_quad(values + first);
    for (int i = 0; i < 4; ++i) body(first + i, quad[i]);
  }
}

template <int Count>
__device__ float dot(const float (&weights)[Count], const float* values) {
  float sums[4] = {};
  each_value<Count>(values, [&](int i, float value) { sums[i % 4] += weights[i] * value; });
  return (sums[0] + sums[1]) + (sums[2] + sums[3]);
}

template <int Count>
__device__ void add_scaled(float (&weights)[Count], float factor, const float* values) {
  each_value<Count>(values, [&](int i, float value) { weights[i] += factor * value; });
}

__device__ void feed(const Arguments& args, Shared& shared) {
  const ResidentCall& call = args.call;
  Quad<float> before[input_quads] = {};
  each_turn(call.inputs.rows, [&](int sample) {
    const int next = sample + 2;
    if (next >= call.inputs.rows) return;
    Quad<float> x[input_quads];
#pragma unroll
    for (int i = 0; i < input_quads; ++i) {
      const int col = 128 * i + 4 * lane();
      x[i] = col < call.inputs.cols ? tile::load_quad(call.inputs.at(next, col)) : Quad<float>{};
    }
    const reference::RowTarget target = call.targets[next];
    if (lane() < args.classes) {
      const float probability =
          reference::smoothed_label(lane() == target.label, call.loss.smoothing, args.classes);
      shared.targets[next % 4][lane()] = reference::target_value(call.loss.kind, target, lane(), probability);
    }
    float overlap = 0;
#pragma unroll
    for (int i = 0; i < input_quads; ++i) {
      tile::store_quad(shared.inputs[next % 4] + 128 * i + 4 * lane(), x[i]);
      for (int k = 0; k < 4; ++k) overlap += x[i][k] * before[i][k];
      before[i] = x[i];
    }
    overlap = tile::reduce_lanes(overlap);
    if (lane() == 0) shared.overlaps[next % 4] = overlap;
  });
}

/// A warp has four units.
__device__ void first_layer(const Arguments& args, Shared& shared, int own_unit) {
  const ResidentCall& call = args.call;
  Quad<float> weights[4][input_quads] = {};
  const auto each_weight = [&](auto body) {
#pragma unroll
    for (int i = 0; i < 4 * input_quads * 4; ++i) {
      const int unit = static_cast<int>(blockIdx.x) * block_units + own_unit + i / (4 * input_quads);
      const int col = i / 4 % input_quads * 128 + 4 * lane() + i % 4;
      if (unit < args.first_units && col < call.inputs.cols)
        body(weights[i / (4 * input_quads)][i / 4 % input_quads][i % 4],
             call.parameters[unit * call.inputs.cols + col]);
    }
  };
  each_weight([](float& held, float stored) { held = stored; });
  each_turn(call.inputs.rows, [&](int sample) {
    if (sample < -1) return;
    const Quad<float> steps = tile::load_quad(shared.first_steps[(sample - 1) & 1] + own_unit);
    float sums[4] = {};
#pragma unroll
    for (int i = 0; i < input_quads; ++i) {
      const Quad<float> last = tile::load_quad(shared.inputs[(sample - 1) & 3] + 128 * i + 4 * lane());
      const Quad<float> next = tile::load_quad(shared.inputs[(sample + 1) & 3] + 128 * i + 4 * lane());
#pragma unroll
      for (int j = 0; j < 16; ++j) {
        float& weight = weights[j % 4][i][j / 4];
        weight += steps[j % 4] * last[j / 4];
        sums[j % 4] += weight * next[j / 4];
      }
    }
    const float sum = sum_each(sums);
    if (lane() % 8 == 0) shared.first_sums[(sample + 1) & 1][own_unit + lane() / 8] = sum;
  });
  each_weight([](float held, float& stored) { stored = held; });
}

/// From the first layer's sums to its steps. A thread has a unit of the second layer.
class Chain {
 public:
  __device__ Chain(const Arguments& args, Shared& shared) : args_(args), call_(args.call), shared_(shared) {}

  __device__ void run() {
    each_parameter([](float& held, float stored, bool /*owned*/) { held = stored; });
#pragma unroll
    for (int k = 0; k < max_classes; ++k) {
      if (!args_.has_third && k == unit() && k < args_.classes) third_[k] = 1;
    }
    reference::with_constant(call_.activation, [&](auto activation) {
      each_turn(call_.inputs.rows, [&](int sample) {
        if (sample >= 0) take(sample, activation);
      });
    });
    each_parameter([](float held, float& stored, bool owned) {
      if (owned) stored = held;
    });
  }

 private:
  [[nodiscard]] __device__ static int unit() { return static_cast<int>(threadIdx.x); }
  /// Four threads send the steps down to this unit of the first layer.
  [[nodiscard]] __device__ static int first_unit() { return unit() / 4; }
  [[nodiscard]] __device__ int own_units() const {
    return min(args_.first_units - static_cast<int>(blockIdx.x) * block_units, block_units);
  }
  [[nodiscard]] __device__ static int own_class() { return lane() % max_classes; }
  [[nodiscard]] __device__ OfWarp& own() const { return shared_.of_warp[warp_]; }
  [[nodiscard]] __device__ tile::Barrier arrivals(int sample) const {
    return {tile::shared_address(&shared_.arrivals[sample & 1])};
  }
  __device__ static void meet() { tile::NamedBarrier{1, 32 * chain_warps}.sync(); }

  /// The turn after the last sample only finishes its updates.
  template <typename Constant>
  __device__ void take(int sample, Constant activation) {
    const auto activate = [&](float z) { return reference::activate<tile::FastMath<__half>>(activation, z); };
    const float last_step = shared_.first_steps[(sample - 1) & 1][lane()];
    first_bias_ += last_step;
    const auto first = activate(shared_.first_sums[sample & 1][lane()] + first_bias_ +
                                last_step * shared_.overlaps[sample & 3]);
    add_scaled(second_, second_step_, own().outputs);
    second_bias_ += second_step_;
    if (sample == call_.inputs.rows) return catch_up();
    __syncwarp();
    own().outputs[lane()] = lane() < own_units() ? first.value : 0;
    __syncwarp();
    send(sample, dot(second_, own().outputs));

    catch_up();
    first_output_ = own().outputs[first_unit()];
    const float first_slope = __shfl_sync(tile::whole_warp, first.slope, first_unit());
    const float z = receive(sample);
    const auto second = args_.has_third ? activate(z) : reference::Activated<float>{z, 1};
    second_output_ = unit() < args_.second_units ? second.value : 0;
    judge(sample);

    second_step_ = second.slope * dot(third_, own().steps);
    shared_.second_steps[warp_][lane()] = second_step_;
    meet();
    const float first_step =
        first_slope * tile::reduce_lanes(dot(turned_, shared_.second_steps[lane() % 4]), 4);
    if (lane() % 4 == 0) shared_.first_steps[sample & 1][first_unit()] = first_step;
  }

  /// Calls `body(held, stored, owned)`. Of the threads that hold a parameter, one owns it.
  template <typename Body>
  __device__ void each_parameter(Body body) {
    const int first = static_cast<int>(blockIdx.x) * block_units;
    const int units = own_units();
    float* const first_biases = call_.parameters + args_.first_units * call_.inputs.cols;
    float* const second = first_biases + args_.first_units;
    float* const third = second + args_.second_units * (args_.first_units + 1);
    if (lane() < units) body(first_bias_, first_biases[first + lane()], warp_ == 0);
#pragma unroll
    for (int i = 0; i < 32; ++i) {
      const int above = lane() % 4 * 32 + i;
      if (above < args_.second_units && first_unit() < units)
        body(turned_[i], second[above * args_.first_units + first + first_unit()], false);
    }
    if (args_.has_third && own_class() < args_.classes)
      body(third_bias_, third[args_.classes * args_.second_units + own_class()],
           blockIdx.x == 0 && unit() < max_classes);
    if (unit() >= args_.second_units) return;
    body(second_bias_, second[args_.second_units * args_.first_units + unit()], blockIdx.x == 0);
#pragma unroll
    for (int i = 0; i < block_units; ++i) {
      if (i < units) body(second_[i], second[unit() * args_.first_units + first + i], true);
    }
#pragma unroll
    for (int k = 0; k < max_classes; ++k) {
      if (args_.has_third && k < args_.classes)
        body(third_[k], third[k * args_.second_units + unit()], blockIdx.x == 0);
    }
  }

  /// The last sample's updates that this one has not needed yet, while its sums are on their way.
  __device__ void catch_up() {
    add_scaled(turned_, first_output_, shared_.second_steps[lane() % 4]);
    if (!args_.has_third) return;
    add_scaled(third_, second_output_, own().steps);
    third_bias_ += own().steps[own_class()];
  }

  __device__ void send(int sample, float part) const {
    const auto word = [&](int i) { return __shfl_sync(tile::whole_warp, __float_as_uint(part), i, 4); };
    const uint4 quad{word(0), word(1), word(2), word(3)};
    const std::uint32_t to = tile::shared_address(&shared_.parts[sample & 1][blockIdx.x][unit() & ~3]);
#pragma unroll
    for (int first = 0; first < max_blocks; first += 4) {
      if (first < static_cast<int>(gridDim.x)) tile::send(first + lane() % 4, to, arrivals(sample), quad);
    }
    if (unit() == 0)
      arrivals(sample).arrive_expecting(static_cast<int>(gridDim.x * sizeof shared_.parts[0][0]));
  }

  /// Every block adds the parts in the same order, which keeps their copies alike.
  [[nodiscard]] __device__ float receive(int sample) const {
    arrivals(sample).await(sample / 2 % 2);
    float sums[4] = {second_bias_};
#pragma unroll
    for (int block = 0; block < max_blocks; ++block)
      sums[block % 4] += shared_.parts[sample & 1][block][unit()];
    return (sums[0] + sums[1]) + (sums[2] + sums[3]);
  }

  /// Each warp works out the last layer's steps for itself.
  __device__ void judge(int sample) const {
    float products[max_classes];
#pragma unroll
    for (int k = 0; k < max_classes; ++k) products[k] = third_[k] * second_output_;
    const float part = sum_each(products);
    if (lane() % 2 == 0) shared_.score_parts[warp_][lane() / 2] = part;
    meet();
    float score = third_bias_;
    for (const auto& parts : shared_.score_parts) score += parts[own_class()];
    const bool is_real = own_class() < args_.classes;
    const float target = shared_.targets[sample & 3][own_class()];
    const float peak = peak_of(is_real ? score : -INFINITY);
    const float sum = tile::reduce_lanes(is_real ? __expf(score - peak) : 0, max_classes);
    elementwise::with_loss_term(call_.loss, [&](auto term_of) {
      const float delta = term_of(score, target, {peak, __logf(sum)}).delta;
      if (lane() < args_.classes) own().steps[lane()] = -call_.rate * delta;
    });
    if (blockIdx.x == 0 && unit() < args_.classes)
      call_.scores[std::int64_t{sample} * args_.classes + unit()] = score;
    __syncwarp();
  }

  const Arguments& args_;
  const ResidentCall& call_;
  Shared& shared_;
  int warp_ = tile::warp();
  float second_[block_units] = {};
  float turned_[32] = {};  ///< the same weights again, as the backward pass wants them
  float third_[max_classes] = {};
  float first_bias_ = 0;
  float second_bias_ = 0;
  float third_bias_ = 0;
  float first_output_ = 0;
  float second_output_ = 0;
  float second_step_ = 0;
};
#endif

__global__ void __launch_bounds__(threads, 1) kernel(const __grid_constant__ Arguments args) {
#ifdef __CUDA_ARCH_FEAT_SM90_ALL
  if (args.call.gate != nullptr && *args.call.gate == 0) return;
  __shared__ Shared shared;
  for (unsigned i = threadIdx.x; i < offsetof(Shared, arrivals) / sizeof(float); i += threads)
    reinterpret_cast<float*>(&shared)[i] = 0;
  if (threadIdx.x < 2) tile::Barrier{tile::shared_address(&shared.arrivals[threadIdx.x])}.initialise(1);
  tile::Barrier::publish();
  __cluster_barrier_arrive();
  __cluster_barrier_wait();

  const int warp = tile::warp();
  if (warp < chain_warps) {
    Chain(args, shared).run();
  } else if (warp < chain_warps + first_layer_warps) {
    first_layer(args, shared, 4 * (warp - chain_warps));
  } else {
    feed(args, shared);
  }
  tile::sync_cluster();
#endif
}

}  // namespace

bool can_run(int blocks) {
  check(cudaFuncSetAttribute(kernel, cudaFuncAttributeNonPortableClusterSizeAllowed, 1), "describe itself");
  return blocks <= 8 || tile::clusters_at_once(kernel, {dim3(blocks), threads, 0, blocks}) > 0;
}

void train(std::span<const int> widths, int blocks, const ResidentCall& call, cudaStream_t stream) {
  const Arguments args{call, widths[1], widths[2], widths.back(), widths.size() > 3};
  check(tile::start(kernel, {dim3(blocks), threads, 0, blocks}, false, stream, args),
        "start the resident engine");
}

}  // namespace perceptile::online::cluster
