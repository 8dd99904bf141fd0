// A block's share of a step. Some warpgroups each take a tile of rows forward and backward, and leave its
// activations and deltas in shared memory. The others follow one layer behind, and add the gradient of all
// those rows to the block's own part of the workspace. The layers' latency bounds narrow nets, and L2 the
// widest.
#pragma once

#include "fused/judge.cuh"
#include "tile/barrier.cuh"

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
  __device__ explicit Rows(const Steps<T>& steps)
      : steps_(steps), plan_(steps.stack.plan), chain_(steps.stack) {}

  /// Before the first step.
  __device__ void fill_ones() const {
    const std::uint32_t two = tile::pack<T>(1, 1);
    const Operand<T, columns_of_ones> ones{{{two, two, two, two}}};
#pragma unroll 1
    for (int layer = 0; group_ < plan_.groups && layer <= plan_.hidden; ++layer)
      ones.store(own(input(layer + 1) - columns_of_ones * column_bytes));
  }

  __device__ void run(const Source<T>& x, int step, elementwise::TallyShare& tally) const {
    const int end = (step + 1) * steps_.rows;
    int first = step * steps_.rows + plan_.rows * static_cast<int>(blockIdx.x);
    Slab slab{};
    chain_.weights().template copy<threads>([&] {
      if (plan_.head.parts > 0) return add_up_head();
      if (group_ < plan_.groups) slab = load_slab(x, first + own_row(), end, 0);
    });
    tile::publish_operands<Wgmma>();
    __syncthreads();
    if (group_ < plan_.groups) {
#pragma unroll 1
      while (Rows(afresh(steps_)).take_round(afresh(x), first, end, slab, tally)) meet();
    } else if (group_ >= row_groups(Width)) {
#pragma unroll 1
      for (bool is_first = true; true; is_first = false, first += stride()) {
        Rows(afresh(steps_)).add_gradient(is_first);
        if (end - first <= stride()) return;
        meet();
      }
    }
  }

 private:
  static constexpr int threads = training_threads(Width);

  [[nodiscard]] __device__ int stride() const { return plan_.rows * plan_.row_blocks; }
  /// Of a block whose net has a head, and which therefore has one round.
  [[nodiscard]] __device__ int live_rows() const {
    return min(plan_.rows, steps_.rows - plan_.rows * static_cast<int>(blockIdx.x));
  }

  /// Takes the block's rows from `first` on. If more follow, it moves `first` and `slab` on to them.
  __device__ bool take_round(const Source<T>& x, int& first, int end, Slab& slab,
                             elementwise::TallyShare& tally) const {
    const bool is_last = end - first <= stride();
    if (plan_.head.parts == 0)
      x.prefetch(own_row() + (is_last ? end + plan_.rows * blockIdx.x : first + stride()));
    forward(x, first + own_row(), plan_.head.parts == 0 ? end : first + live_rows(), slab, tally);
    backward();
    if (is_last) return false;
    first += stride();
    slab = load_slab(x, first + own_row(), end, 0);
    return true;
  }

  // Offsets in a tile.
  [[nodiscard]] __device__ int input(int layer) const {
    return (plan_.inputs - Width + layer * (Width + columns_of_ones)) * column_bytes;
  }
  [[nodiscard]] __device__ int delta(int layer) const { return plan_.deltas + layer * plan_.delta_stride; }

  [[nodiscard]] __device__ static Cores<T> in_first_tile(int offset) {
    return {static_cast<std::uint32_t>(first_tile + offset), tile_rows};
  }
  [[nodiscard]] __device__ Cores<T> own(int offset) const {
    return in_first_tile(group_ * plan_.tile_bytes + offset);
  }
  /// The warp's first, among the block's.
  [[nodiscard]] __device__ static int own_row() { return thread() / 32 * 16; }

  /// A barrier for the warpgroups that have work.
  __device__ void meet() const {
    tile::NamedBarrier{1, 128 * (plan_.groups + gradient_groups(Width))}.sync();
  }

  /// The whole block adds up the parts of its rows' sums, since one warp could not ask for them all at once.
  __device__ void add_up_head() const {
    const auto* from = reinterpret_cast<const float4*>(steps_.workspace + plan_.head_part(0)) +
                       blockIdx.x * plan_.rows * (Width / 4);
#pragma unroll 1
    for (int i = thread(); i < round_up(live_rows(), 16) * (Width / 4); i += threads) {
      const Quad<float> sums = sum_of<4>(from + i, plan_.head.rows * (Width / 4), plan_.head.parts);
      tile::store_quad(&in_shared<float>(plan_.head_sums + 16 * i), sums);
    }
  }

  /// As far as the last layer's deltas. The warp's rows start at `row`, and count as far as `end`.
  __device__ void forward(const Source<T>& x, int row, int end, const Slab& slab,
                          elementwise::TallyShare& tally) const {
    Judge<T> judge(steps_, row, end);
    Strip<Width> sums = chain_.weights().template biases<Width>(0);
    bool finite = true;
    if (plan_.head.parts == 0) {
      chain_.add_inputs(sums, x, row, end, slab, [&](const Operand<T, slab_depth>& inputs, int depth) {
        inputs.store(own(depth * column_bytes));
        for (const auto& [words] : inputs.fragments)
          finite &= tile::all_finite<T>({words[0], words[1], words[2], words[3]});
      });
    } else if (row < end) {
      const float4* from = quad_of(&in_shared<float>(plan_.head_sums), own_row() / 16 * (Width / 8));
#pragma unroll
      for (int i = 0; i < sums.size; i += 4) {
        const Quad<float> added = tile::from_bits<float>(from[8 * i]);
        for (int k = 0; k < 4; ++k) sums.values[i + k] += added[k];
      }
    }
    if (!finite) steps_.state->stop_uncounted(Fault::input);
    const Operand<T, Width> values = chain_.template through_hidden<true>(
        sums, [&](int layer) { return Kept<T>{own(input(layer + 1)), own(delta(layer))}; });
    const Fault fault = judge.run(
        tally, [&](int unit) { return chain_.scores(values, unit); },
        [&](int unit, const Operand<T, 16>& deltas) {
          deltas.store(own(plan_.last_deltas + unit * column_bytes));
        });
    if (fault != Fault::none) steps_.state->stop_uncounted(fault);
  }

  __device__ void hand_over() const {
    tile::publish_operands<Wgmma>();
    meet();
  }

  __device__ void backward() const {
    hand_over();
    Strip<Width> sums;
#pragma unroll 1
    for (int unit = 0; unit < plan_.outputs; unit += 16) {
      Operand<T, 16> deltas;
      deltas.load(own(plan_.last_deltas + unit * column_bytes));
      tile::add_product<Wgmma>(sums, deltas, chain_.weights().last(unit).turned());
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
          deltas.word(i) =
              tile::pack<T>(sums.values[i], sums.values[i + 1]) & tile::positive_mask<T>(deltas.word(i));
      }
      deltas.store(own(delta(layer)));
      hand_over();
      if (layer == 0) return send_to_head(deltas);
      sums = {};
      tile::add_product<Wgmma>(sums, deltas, chain_.weights().hidden(layer).turned());
    }
  }

  /// The workspace takes the first layer's deltas as the `Cores` of a whole step.
  __device__ void send_to_head(Operand<T, Width>& deltas) const {
    if (plan_.head.parts == 0 || own_row() >= live_rows()) return;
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
#pragma unroll 1
    for (int top = (group_ - row_groups(Width)) * 64; top < pieces.units;
         top += gradient_groups(Width) * 64) {
      const int unit = top + tile::row_in_group();
      float4* to = quad_of(steps_.workspace, static_cast<int>(blockIdx.x) * plan_.pieces + pieces.first +
                                                 unit / 16 * pieces.across + piece);
      Strip<Cols + columns_of_ones> sums;
      tile::add_products<Wgmma, tile_rows>(sums, in_first_tile(delta(layer)).turned().from(top),
                                           in_first_tile(inputs).turned(), plan_.groups, plan_.tile_bytes,
                                           unit < pieces.units);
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
};

}  // namespace perceptile::fused
