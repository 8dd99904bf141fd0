// A block's share of a step. Some warpgroups each take a tile of rows forward and backward, and leave its
// activations and deltas in shared memory. The others follow one layer behind, and add the gradient of all those
// rows to the block's own part of the workspace. The layers' latency bounds narrow nets, and L2 the widest.
#pragma once

#include "fused/judge.cuh"

namespace perceptile::fused {

/// This lane's quad of piece `index`.
__device__ inline float4* quad_of(float* pieces, int index) {
  return reinterpret_cast<float4*>(pieces + index * piece_floats) + tile::lane();
}

template <int Cols>
__device__ float4 quad_of(const Strip<Cols>& sums, int piece) {
  const float* values = sums.values + 4 * piece;
  return {values[0], values[1], values[2], values[3]};
}

/// Of `count` quads that other blocks have written `stride` apart, in order.
template <int InFlight>
__device__ Quad<float> sum_of(const float4* quad, int stride, int count) {
  Quad<float> sums{};
#pragma unroll 1
  for (; count > 0; count -= InFlight, quad += InFlight * stride) {
    float4 held[InFlight];
#pragma unroll
    for (int i = 0; i < InFlight; ++i) held[i] = i < count ? __ldcg(quad + i * stride) : float4{};
    for (const float4& added : held) sums += tile::from_bits<float>(added);
  }
  return sums;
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

template <typename T, int Width, bool Wgmma>
class Rows {
 public:
  __device__ explicit Rows(const Steps<T>& steps) : steps_(steps), plan_(steps.stack.plan), chain_(steps.stack) {
    if (group_ >= plan_.groups) return;
    const std::uint32_t two = tile::pack<T>(1, 1);
    const Operand<T, columns_of_ones> ones{{{two, two, two, two}}};
#pragma unroll 1
    for (int layer = 0; layer <= plan_.hidden; ++layer)
      ones.store(own(input(layer + 1) - columns_of_ones * column_bytes));
  }

  __device__ void run(int step) {
    const int first = step * steps_.rows + plan_.rows * static_cast<int>(blockIdx.x);
    const int left = steps_.rows - plan_.rows * static_cast<int>(blockIdx.x);
    const int stride = plan_.rows * plan_.row_blocks;
    const bool has_head = plan_.head.parts > 0;
    const bool takes_rows = group_ < plan_.groups;
    const auto rows_from = [&](int done) { return slice(steps_.x, first + done, min(plan_.rows, left - done)); };

    chain_.template copy_weights<threads>(has_head ? 1 : 0);
    if (has_head) add_up_head(left);
    Slab slab{};
    if (takes_rows && !has_head) slab = load_slab(rows_from(0), own_row(), 0);
    chain_.await_weights();
    if (takes_rows) {
#pragma unroll 1
      for (int done = 0; true;) {
        const bool is_last = left - done <= stride;
        if (!has_head && tile::lane() < 16)
          prefetch_row(steps_.x, std::int64_t{first} + (is_last ? steps_.rows : done + stride) + own_row() + tile::lane());
        forward(rows_from(done), first + done, slab);
        backward(left);
        if (is_last) return;
        slab = load_slab(rows_from(done += stride), own_row(), 0);
        meet();
      }
    }
    if (group_ < row_groups(Width)) return;
#pragma unroll 1
    for (int done = 0; true; done += stride) {
      add_gradient(done == 0);
      if (left - done <= stride) return;
      meet();
    }
  }

  /// After the last step.
  __device__ void commit_tally(int steps) const {
    tally_.commit(steps_.tally[blockIdx.x], blockIdx.x == 0 ? std::int64_t{steps} * steps_.rows : 0);
  }

 private:
  static constexpr int threads = training_threads(Width);

  // Offsets in a tile.
  [[nodiscard]] __device__ int input(int layer) const {
    return (plan_.inputs - Width + layer * (Width + columns_of_ones)) * column_bytes;
  }
  [[nodiscard]] __device__ int delta(int layer) const { return plan_.deltas + layer * plan_.delta_stride; }

  [[nodiscard]] __device__ Cores<T> own(int offset) const { return {tile_ + offset, tile_rows}; }
  /// The warp's first, among the block's.
  [[nodiscard]] __device__ static int own_row() { return thread() / 32 * 16; }

  /// A barrier for the warpgroups that have work.
  __device__ void meet() const { __barrier_sync_count(1, 128 * (plan_.groups + gradient_groups(Width))); }

  /// The whole block adds up the parts of its rows' sums, since one warp could not ask for them all at once.
  __device__ void add_up_head(int left) const {
    const auto* from = reinterpret_cast<const float4*>(steps_.workspace + plan_.head_part(0)) +
                       blockIdx.x * plan_.rows * (Width / 4);
#pragma unroll 1
    for (int i = thread(); i < round_up(min(plan_.rows, left), 16) * (Width / 4); i += threads) {
      const Quad<float> sums = sum_of<4>(from + i, plan_.head.rows * (Width / 4), plan_.head.parts);
      tile::store_quad(tile::shared_pointer<float>(chain_.address(plan_.head_sums + 16 * i)), sums);
    }
  }

  /// As far as the last layer's deltas. `x` has the block's rows, the first of which is number `first`.
  __device__ void forward(const Inputs<T>& x, int first, const Slab& slab) {
    Judge<T> judge(steps_, first + own_row(), first + x.rows());
    Strip<Width> sums = chain_.template biases<Width>(0);
    if (plan_.head.parts == 0) {
      chain_.add_inputs(sums, x, own_row(), slab, [&](const Operand<T, slab_depth>& inputs, int depth) {
        inputs.store(own(depth * column_bytes));
        for (const auto& [words] : inputs.fragments) {
          if (!tile::all_finite<T>({words[0], words[1], words[2], words[3]})) steps_.state->stop_uncounted(Fault::input);
        }
      });
    } else if (own_row() < x.rows()) {
      const float4* from = quad_of(tile::shared_pointer<float>(chain_.address(plan_.head_sums)), own_row() / 16 * (Width / 8));
#pragma unroll
      for (int i = 0; i < sums.size; i += 4) {
        const Quad<float> added = tile::from_bits<float>(from[8 * i]);
        for (int k = 0; k < 4; ++k) sums.values[i + k] += added[k];
      }
    }
    const Operand<T, Width> values = chain_.template through_hidden<true>(
        sums, [&](int layer) { return Kept<T>{own(input(layer + 1)), own(delta(layer))}; });
    const Fault fault = judge.run(
        tally_, [&](int unit) { return chain_.scores(values, unit); },
        [&](int unit, const Operand<T, 16>& deltas) { deltas.store(own(plan_.last_deltas + unit * column_bytes)); });
    if (fault != Fault::none) steps_.state->stop_uncounted(fault);
  }

  __device__ void hand_over() const {
    tile::publish_operands<Wgmma>();
    meet();
  }

  __device__ void backward(int left) const {
    hand_over();
    Strip<Width> sums;
#pragma unroll 1
    for (int unit = 0; unit < plan_.outputs; unit += 16) {
      Operand<T, 16> deltas;
      deltas.load(own(plan_.last_deltas + unit * column_bytes));
      tile::add_product<Wgmma>(sums, deltas, chain_.last_weights(unit).turned());
    }
#pragma unroll 1
    for (int layer = plan_.hidden - 1; true; --layer) {
      Operand<T, Width> deltas;
      const bool has_slopes = keeps_slopes(steps_.stack.activation);
      deltas.load(own(has_slopes ? delta(layer) : input(layer + 1)));
      if (has_slopes) {
#pragma unroll
        for (int i = 0; i < sums.size; i += 2) {
          const Quad<float> slopes = tile::widen(tile::from_bits<T>({deltas.word(i), 0}));
          deltas.word(i) = tile::pack<T>(sums.values[i] * slopes[0], sums.values[i + 1] * slopes[1]);
        }
        __syncwarp();
      } else {
#pragma unroll
        for (int i = 0; i < sums.size; i += 2)
          deltas.word(i) = tile::pack<T>(sums.values[i], sums.values[i + 1]) & tile::positive_mask<T>(deltas.word(i));
      }
      deltas.store(own(delta(layer)));
      hand_over();
      if (layer == 0) return send_to_head(deltas, left);
      sums = {};
      tile::add_product<Wgmma>(sums, deltas, chain_.weights(layer).turned());
    }
  }

  /// The workspace takes the first layer's deltas as the `Cores` of a whole step.
  __device__ void send_to_head(Operand<T, Width>& deltas, int left) const {
    if (plan_.head.parts == 0 || own_row() >= min(plan_.rows, left)) return;
    auto* to = reinterpret_cast<std::uint32_t*>(steps_.workspace + plan_.head_part(plan_.head.parts)) +
               4 * (blockIdx.x * plan_.rows + own_row()) + tile::lane();
#pragma unroll
    for (int i = 0; i < Width / 2; i += 2) to[i / 4 * 4 * plan_.head.rows + i / 2 % 2 * 32] = deltas.word(i);
  }

  /// A layer's gradient for the `Cols` columns of a tile from `inputs` on, which start at piece `piece`. The
  /// next piece is the biases' if the columns of ones follow.
  template <int Cols>
  __device__ void add_columns(int layer, int inputs, int piece, bool has_bias, bool is_first) const {
    const Pieces& pieces = plan_.layers[layer];
    const Cores<T> deltas{chain_.address(delta(layer)), tile_rows};
#pragma unroll 1
    for (int top = (group_ - row_groups(Width)) * 64; top < pieces.units; top += gradient_groups(Width) * 64) {
      const int unit = top + tile::row_in_group();
      float4* to = quad_of(steps_.workspace,
                           static_cast<int>(blockIdx.x) * plan_.pieces + pieces.first + unit / 16 * pieces.across + piece);
      Strip<Cols + columns_of_ones> sums;
      tile::add_products<Wgmma, tile_rows>(sums, deltas.turned().from(top), Cores<T>{chain_.address(inputs), tile_rows}.turned(),
                                           plan_.groups, plan_.tile_bytes, unit < pieces.units);
      if (unit >= pieces.units) continue;
      const auto each = [&](auto write) {
#pragma unroll
        for (int i = 0; i < Cols / 8; ++i) write(to + 32 * i, quad_of(sums, i));
        if (has_bias) write(to + 4 * Cols, quad_of(sums, Cols / 8));
      };
      is_first ? each([](float4* at, float4 quad) { *at = quad; }) : each(add_in_place);
    }
  }

  __device__ void add_gradient(bool is_first) const {
#pragma unroll 1
    for (int layer = plan_.hidden; layer > 0; --layer) {
      meet();
      add_columns<Width>(layer, input(layer), 0, true, is_first);
    }
    meet();
#pragma unroll 1
    for (int col = 0; col < plan_.inputs; col += slab_depth)
      add_columns<slab_depth>(0, col * column_bytes, col / 8, col + slab_depth == plan_.inputs, is_first);
  }

  const Steps<T>& steps_;
  const Plan& plan_;
  Chain<T, Width, Wgmma> chain_;
  int group_ = tile::warp() / 4;
  std::uint32_t tile_ = chain_.address(group_ * plan_.tile_bytes);
  elementwise::TallyShare tally_;
};

}  // namespace perceptile::fused
