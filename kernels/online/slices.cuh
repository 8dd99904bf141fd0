// A block's rows of one layer, wherever they live. Thread t owns column pairs t, t + 256 and so on in all of
// them, so it needs only its own inputs, and the backward product needs no sum across threads.
//
// Both kinds of slice offer the same: `forward` hands on each group's four sums over this thread's columns,
// `backward` each pair's sums over the rows, `update` adds -rate * delta * input, and `each` visits the
// weights.
#pragma once

#include "online/resident_plan.hpp"

namespace perceptile::online {

/// Four rows by two columns.
struct Patch {
  float4 left, right;

  __device__ void add_forward(float2 x, float4& z) const {
    z.x += left.x * x.x, z.y += left.y * x.x, z.z += left.z * x.x, z.w += left.w * x.x;
    z.x += right.x * x.y, z.y += right.y * x.y, z.z += right.z * x.y, z.w += right.w * x.y;
  }

  __device__ void add_backward(float4 delta, float2& g) const {
    g.x = fmaf(left.w, delta.w, fmaf(left.z, delta.z, fmaf(left.y, delta.y, fmaf(left.x, delta.x, g.x))));
    g.y = fmaf(right.w, delta.w, fmaf(right.z, delta.z, fmaf(right.y, delta.y, fmaf(right.x, delta.x, g.y))));
  }

  __device__ void add_outer(float4 step, float2 x) {
    left.x += step.x * x.x, left.y += step.y * x.x, left.z += step.z * x.x, left.w += step.w * x.x;
    right.x += step.x * x.y, right.y += step.y * x.y, right.z += step.z * x.y, right.w += step.w * x.y;
  }
};

__device__ inline int thread() {
  __builtin_assume(threadIdx.x < resident_threads);
  return static_cast<int>(threadIdx.x);
}
__device__ inline int thread_pair(int span) { return span * resident_threads + thread(); }

/// A loop that is unrolled if the compiler knows the plan, and is otherwise kept small for the instruction
/// cache.
template <bool Known, typename Body>
__device__ void repeat(int count, Body body) {
#pragma unroll(Known ? 16 : 1)
  for (int i = 0; i < count; ++i) body(i);
}

/// What lies outside the layer is zero, and stays so.
template <RegisterShape Shape, bool Known>
class RegisterSlice {
 public:
  template <typename Use>
  __device__ void forward(const ResidentLayer& layer, const float2* input, Use use) const {
    float2 x[Shape.spans];
    read(layer, input, x);
    each_group(layer, [&](int group) {
      float4 z{};
      each_span(layer, [&](int span) { patches_[group][span].add_forward(x[span], z); });
      use(group, z);
    });
  }

  template <typename Use>
  __device__ void backward(const ResidentLayer& layer, const float4* delta, Use use) const {
    float2 gradient[Shape.spans] = {};
    each_group(layer, [&](int group) {
      const float4 deltas = delta[group];
      each_span(layer, [&](int span) { patches_[group][span].add_backward(deltas, gradient[span]); });
    });
    each_span(layer, [&](int span) {
      if (thread_pair(span) < layer.pairs) use(thread_pair(span), gradient[span]);
    });
  }

  __device__ void update(const ResidentLayer& layer, float rate, const float4* delta, const float2* input) {
    float2 x[Shape.spans];
    read(layer, input, x);
    for (float2& pair : x) pair = {-rate * pair.x, -rate * pair.y};
    each_group(layer, [&](int group) {
      const float4 deltas = delta[group];
      each_span(layer, [&](int span) { patches_[group][span].add_outer(deltas, x[span]); });
    });
  }

  template <bool Fresh, typename Visit>
  __device__ void each(const ResidentLayer& layer, Visit visit) {
    each_group(layer, [&](int group) {
      each_span(layer, [&](int span) { visit(group, thread_pair(span), patches_[group][span]); });
    });
  }

 private:
  template <typename Body>
  __device__ static void each_group(const ResidentLayer& layer, Body body) {
#pragma unroll
    for (int group = 0; group < Shape.groups; ++group) {
      if (group < layer.groups) body(group);
    }
  }

  /// Unless the compiler knows the layer, multiplying by zero is cheaper than a branch.
  template <typename Body>
  __device__ static void each_span(const ResidentLayer& layer, Body body) {
#pragma unroll
    for (int span = 0; span < Shape.spans; ++span) {
      if (!Known || span < layer.spans()) body(span);
    }
  }

  __device__ static void read(const ResidentLayer& layer, const float2* input, float2 (&x)[Shape.spans]) {
#pragma unroll
    for (int span = 0; span < Shape.spans; ++span)
      x[span] = thread_pair(span) < layer.pairs ? input[thread_pair(span)] : float2{};
  }

  Patch patches_[Shape.groups][Shape.spans] = {};
};

/// The first groups are in shared memory. If `Overflows`, the rest are in global memory, which L2 serves.
template <bool Overflows, bool Known>
class MemorySlice {
 public:
  __device__ MemorySlice(float* shared, float* overflow)
      : shared_(reinterpret_cast<float4*>(shared)), overflow_(reinterpret_cast<float4*>(overflow)) {}

  template <typename Use>
  __device__ void forward(const ResidentLayer& layer, const float2* input, Use use) const {
    repeat<Known>(layer.groups, [&](int group) {
      float4 z{};
      each_pair(layer, [&](int pair) { load(layer, group, pair).add_forward(input[pair], z); });
      use(group, z);
    });
  }

  template <typename Use>
  __device__ void backward(const ResidentLayer& layer, const float4* delta, Use use) const {
    each_pair(layer, [&](int pair) {
      float2 gradient{};
      repeat<Known>(layer.groups,
                    [&](int group) { load(layer, group, pair).add_backward(delta[group], gradient); });
      use(pair, gradient);
    });
  }

  __device__ void update(const ResidentLayer& layer, float rate, const float4* delta, const float2* input) {
    each_pair(layer, [&](int pair) {
      const float2 x{-rate * input[pair].x, -rate * input[pair].y};
      repeat<Known>(layer.groups, [&](int group) {
        Patch patch = load(layer, group, pair);
        patch.add_outer(delta[group], x);
        store(layer, group, pair, patch);
      });
    });
  }

  /// With `Fresh`, the memory holds nothing yet.
  template <bool Fresh, typename Visit>
  __device__ void each(const ResidentLayer& layer, Visit visit) {
    for (int group = 0; group < layer.groups; ++group) {
      for (int pair = thread_pair(0); pair < layer.pairs; pair += resident_threads) {
        Patch patch = Fresh ? Patch{} : load(layer, group, pair);
        visit(group, pair, patch);
        if (Fresh) store(layer, group, pair, patch);
      }
    }
  }

 private:
  template <typename Body>
  __device__ static void each_pair(const ResidentLayer& layer, Body body) {
    repeat<Known>(layer.spans(), [&](int span) {
      if (thread_pair(span) < layer.pairs) body(thread_pair(span));
    });
  }

  /// A group holds all its patches' left halves, then the right ones: a warp's accesses are contiguous.
  [[nodiscard]] __device__ float4* halves(const ResidentLayer& layer, int group) const {
    if (!Overflows || group < layer.shared_groups) return shared_ + group * 2 * layer.pairs;
    return overflow_ + (group - layer.shared_groups) * 2 * layer.pairs;
  }
  [[nodiscard]] __device__ Patch load(const ResidentLayer& layer, int group, int pair) const {
    return {halves(layer, group)[pair], halves(layer, group)[layer.pairs + pair]};
  }
  __device__ void store(const ResidentLayer& layer, int group, int pair, const Patch& patch) {
    halves(layer, group)[pair] = patch.left;
    halves(layer, group)[layer.pairs + pair] = patch.right;
  }

  float4* shared_;
  float4* overflow_;
};

}  // namespace perceptile::online
