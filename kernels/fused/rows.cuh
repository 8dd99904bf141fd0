// A block's share of a step: forward, loss and backward for its tiles of rows. It leaves the gradient of those
// rows in its own part of the workspace.
#pragma once

#include "elementwise/row_tally.cuh"
#include "fused/layers.cuh"

namespace perceptile::fused {

using reference::Fault;

/// This lane's quad of piece `index`.
__device__ inline float4* quad_of(float* pieces, int index) {
  return reinterpret_cast<float4*>(pieces + index * piece_floats) + tile::lane();
}

__device__ inline float4 quad_of(const Sums& sums, int i) {
  return {sums.values[i], sums.values[i + 1], sums.values[i + 2], sums.values[i + 3]};
}

/// A word of the workspace has one writer, so these sums keep their order. Unlike a load and a store, they
/// cross to L2 once and are not waited for.
__device__ inline void add_in_place(float4* sum, float4 added) {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 900
  atomicAdd(sum, added);
#else
  const float4 old = *sum;
  *sum = {old.x + added.x, old.y + added.y, old.z + added.z, old.w + added.w};
#endif
}

template <typename T, bool Wgmma>
class Rows {
 public:
  __device__ explicit Rows(const Steps<T>& steps)
      : steps_(steps), plan_(steps.stack.plan), block_(steps.stack) {
    const std::uint32_t ones = tile::pack<T>(1, 1);
    if (thread() < plan_.rows) in_shared<uint4>(block_.values(plan_.ones).at(thread(), 0)) = {ones, ones, ones, ones};
  }

  __device__ void run(int step) {
    block_.copy_weights();
    const int start = plan_.rows * static_cast<int>(blockIdx.x);
    const int stride = plan_.rows * plan_.row_blocks;
#pragma unroll 1
    for (int left = steps_.rows - start; left > 0; left -= stride) {
      const int place = steps_.rows - left;
      const int first = step * steps_.rows + place;
      const int live = min(plan_.rows, left);
      const int rows = round_up(live, 16);

      const Target target = fetch_target(first, live);
      if (plan_.head.parts == 0) {
        const std::int64_t next = left > stride ? stride : steps_.rows - place + start;
        if (thread() < plan_.rows) prefetch_row(steps_.x, first + next + thread());
        if (!load_rows(slice(steps_.x, first, live), 0, block_.values(0), rows, plan_.layers[0].inputs))
          steps_.state->stop_uncounted(Fault::input);
      }
      tile::await_copies<1>();
      block_.end_stage();
      block_.template forward<true>(
          rows, [&](const Patch& patch, Sums& sums) { add_head(place, patch, sums); },
          [&](const Patch& patch, const Sums& sums) { store_scores(patch, sums); });
      judge(target, live, rows);
#pragma unroll 1
      for (int index = plan_.count - 1; index >= 0; --index) {
        block_.end_stage();
        add_gradient(plan_.layers[index], rows, place == start);
        if (index > 0) send_down(plan_.layers[index], plan_.layers[index - 1], rows);
      }
      if (plan_.head.parts > 0) send_to_head(place, rows);
      if (left > stride) block_.end_stage();
    }
  }

  /// After the last step.
  __device__ void commit_tally() const {
    tally_.commit(steps_.tally[blockIdx.x], rows_seen_);
  }

 private:
  /// Of the row that this thread helps to judge. It is asked for early, and looked at late.
  struct Target {
    std::int32_t label = 0;
    std::int32_t high_word = 0;
    float weight = 1;
  };

  [[nodiscard]] __device__ int own_row() const { return thread() >> (__ffs(plan_.lanes) - 1); }
  [[nodiscard]] __device__ int own_class() const { return thread() & (plan_.lanes - 1); }
  [[nodiscard]] __device__ int classes() const { return steps_.masters[plan_.count - 1].units; }
  [[nodiscard]] __device__ float* floats(int offset, int row) const {
    return tile::shared_pointer<float>(block_.address(offset + 4 * row * plan_.score_pitch));
  }

  /// Floats are copied to shared memory, each by the thread that will read it.
  __device__ Target fetch_target(int first, int live) const {
    Target target;
    if (own_row() < live) {
      const std::int64_t row = first + own_row();
      const void* wanted = steps_.targets.slice(row, 1).data;
      if (steps_.weights.data != nullptr) target.weight = *static_cast<const float*>(steps_.weights.slice(row, 1).data);
      if (is_integer(steps_.targets.element)) {
        target.label = static_cast<const std::int32_t*>(wanted)[0];
        if (steps_.targets.element == Element::int64) target.high_word = static_cast<const std::int32_t*>(wanted)[1];
      } else {
#pragma unroll 1
        for (int k = own_class(); k < classes(); k += plan_.lanes)
          __pipeline_memcpy_async(floats(plan_.targets, own_row()) + k, static_cast<const float*>(wanted) + k, 4);
      }
    }
    tile::commit_copies();
    return target;
  }

  __device__ void add_head(int place, const Patch& patch, Sums& sums) const {
    constexpr int in_flight = 4;
    const int first_piece = (place + patch.row) / 16 * (plan_.layers[0].units / 8);
    const int stride = plan_.head.rows * plan_.layers[0].units / 4;
#pragma unroll 1
    for (int first = 0; first < plan_.head.parts; first += in_flight) {
      const float4* from = quad_of(steps_.workspace + plan_.head_sums(first), first_piece);
      patch.each_piece([&](int i, int col) {
        if (i % 8 != 0) return;
        float4 held[in_flight][2];
#pragma unroll
        for (int part = 0; part < in_flight; ++part) {
          for (int half = 0; half < 2; ++half)
            held[part][half] = first + part < plan_.head.parts ? __ldcg(from + part * stride + 4 * col + 32 * half) : float4{};
        }
#pragma unroll
        for (const auto& [left, right] : held) {
          for (int k = 0; k < 8; ++k) sums.values[i + k] += tile::from_bits<float>(k < 4 ? left : right)[k % 4];
        }
      });
    }
  }

  __device__ void store_scores(const Patch& patch, const Sums& sums) const {
    patch.each_piece([&](int first, int col) {
#pragma unroll
      for (int i = first; i < first + 4; i += 2) {
        *reinterpret_cast<float2*>(floats(plan_.scores, patch.row + Sums::row(i)) + col + Sums::col(0)) = {
            sums.values[i], sums.values[i + 1]};
      }
    });
  }

  /// From the scores to the tally and the last layer's deltas, which are zero in all padding.
  __device__ void judge(Target target, int live, int rows) {
    const LayerPlan& last = plan_.layers[plan_.count - 1];
    const int row = own_row();
    const auto store = [&](int k, float delta) {
      in_shared<T>(block_.values(last.delta).at(row, k & ~7) + 2 * (k & 7)) = static_cast<T>(delta);
    };
    tile::await_copies<0>();
    rows_seen_ += live;
    if (!__any_sync(tile::whole_warp, row < rows)) return;

    Fault fault = Fault::none;
    const auto check = [&](Fault kind, float value) {
      if (!reference::Transfer{.check = kind, .classes = classes()}.accepts(value)) fault = kind;
    };
    check(Fault::label, target.high_word == 0 ? static_cast<float>(target.label) : -1);
    if (fault == Fault::label) target.label = 0;
    check(Fault::weight, target.weight);
    const reference::RowTarget wanted{target.label, is_integer(steps_.targets.element) ? nullptr : floats(plan_.targets, row)};
    const int real = row < live ? classes() : 0;
    tally_.add(steps_.loss, floats(plan_.scores, row), real, wanted, target.weight, plan_.lanes, [&](int k, float delta) {
      if (wanted.values != nullptr) check(Fault::target, wanted.values[k]);
      store(k, steps_.delta_scale * delta);
    });
#pragma unroll 1
    for (int k = real + own_class(); row < rows && k < last.units; k += plan_.lanes) store(k, 0);
    if (fault == Fault::none && !tally_.is_finite()) fault = Fault::loss;
    if (fault != Fault::none) steps_.state->stop_uncounted(fault);
  }

  /// The biases' gradient is one more product, with a column of ones.
  __device__ void add_gradient(const LayerPlan& layer, int rows, bool is_first) {
    float* gradient = steps_.workspace + (blockIdx.x * plan_.pieces + layer.first_piece) * piece_floats;
    const int bias_col = round_up(layer.inputs, 64);
    block_.each_patch(layer.units, bias_col + 16, 64, [&](Patch patch) {
      const bool is_bias = patch.col == bias_col;
      patch.width = is_bias ? 16 : min(64, layer.inputs - patch.col);
      Sums sums;
      // With no distance between its columns, the one column of cores serves for two.
      const Cores<T> inputs = is_bias ? Cores<T>{block_.address(plan_.ones), 0} : block_.values(layer.input);
      block_.multiply(sums, patch, block_.values(layer.delta).turned(), inputs.turned(), rows);
      if (!patch.wanted) return;
      float4* to = quad_of(gradient, patch.row / 16 * layer.pieces_across() + min(patch.col, layer.inputs) / 8);
      patch.each_piece([&](int i, int /*col*/) {
        if (is_bias && i > 0) return;
        is_first ? void(to[8 * i] = quad_of(sums, i)) : add_in_place(to + 8 * i, quad_of(sums, i));
      });
    });
  }

  __device__ void send_down(const LayerPlan& layer, const LayerPlan& below, int rows) {
    block_.each_patch(rows, below.units, below.span, [&](const Patch& patch) {
      Sums sums;
      block_.multiply(sums, patch, block_.values(layer.delta), block_.weights(layer).turned(), layer.units);
      if (!patch.wanted) return;
      const auto finish = [&](auto slope_of) {
        std::uint32_t saved[Sums::size / 2];
        patch.each_word(plan_.rows, [&](int i, std::uint32_t offset) {
          saved[i / 2] = in_shared<std::uint32_t>(block_.address(below.slope) + offset);
        });
        patch.each_word(plan_.rows, [&](int i, std::uint32_t offset) {
          const Quad<float> pair = tile::widen(tile::from_bits<T>({saved[i / 2], 0}));
          in_shared<std::uint32_t>(block_.address(below.delta) + offset) =
              tile::pack<T>(sums.values[i] * slope_of(pair[0]), sums.values[i + 1] * slope_of(pair[1]));
        });
      };
      if (keeps_slopes(steps_.stack.activation)) return finish([](float slope) { return slope; });
      finish([](float output) { return reference::Formula<Activation::relu>::slope_from_output(output); });
    });
  }

  /// The workspace takes the first layer's deltas as a `Cores` of the whole step.
  __device__ void send_to_head(int place, int rows) const {
    auto* to = reinterpret_cast<uint4*>(steps_.workspace + plan_.head_sums(plan_.head.parts));
    const LayerPlan& layer = plan_.layers[0];
#pragma unroll 1
    for (int i = thread(); i < rows * layer.units / 8; i += threads) {
      const auto [row, col] = Piece(i, layer.units);
      to[col / 8 * plan_.head.rows + place + row] = in_shared<uint4>(block_.values(layer.delta).at(row, col));
    }
  }

  const Steps<T>& steps_;
  const Plan& plan_;
  Block<T, Wgmma> block_;
  elementwise::RowTally tally_;
  int rows_seen_ = 0;
};

}  // namespace perceptile::fused
