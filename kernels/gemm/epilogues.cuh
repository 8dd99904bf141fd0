// Each epilogue's two halves, as tile/drain.cuh calls them: what it reads, and what it does with the sums.
#pragma once

#include "gemm/epilogues.hpp"
#include "gemm/infer.cuh"
#include "reference/activation.hpp"
#include "tile/drain.cuh"
#include "tile/math.cuh"
#include "tile/packed.cuh"

namespace perceptile::gemm {

using tile::Lines;
using tile::PerPass;
using tile::Quad;
using Sums = PerPass<Quad<float>>;

struct Nothing {};

template <typename T, Layout L>
__device__ Nothing fetch(const Store<T, L>& /*e*/, Lines /*lines*/) {
  return {};
}

template <typename T, Layout L>
__device__ void finish(const Store<T, L>& e, Lines lines, const Sums& sums, Nothing /*fetched*/) {
  const auto store = [&](const auto& result) {
    if (e.alpha != 1 || e.beta != 0) {
      lines.each([&](int pass, int row) {
        Quad<float> quad = e.beta == 0 ? Quad<float>{} : load_ragged(result, row, lines.col);
        for (int i = 0; i < 4; ++i) quad[i] = fmaf(e.alpha, sums[pass][i], e.beta * quad[i]);
        store_ragged(result, row, lines.col, quad);
      });
    } else if (whole_quad(result, lines.col)) {
      lines.each_overlapped([&](int pass, int row) { store_quad(result.at(row, lines.col), sums[pass]); });
    } else {
      lines.each([&](int pass, int row) { store_ragged(result, row, lines.col, sums[pass]); });
    }
  };
  e.wide.data != nullptr ? store(e.wide) : store(e.rounded);
}

template <typename T, Layout L, int Cols>
__device__ void before_sink(const Store<T, L>& /*e*/, const tile::Destination& /*to*/,
                            tile::Strip<Cols>& /*sums*/) {}

template <typename T>
__device__ Quad<float> fetch(const Forward<T>& e, Lines lines) {
  return lines.count > 0 ? tile::load_quad(e.bias + lines.col) : Quad<float>{};
}

template <typename T>
__device__ void finish(const Forward<T>& e, Lines lines, Sums z, Quad<float> bias) {
#pragma unroll
  for (int i = 0; i < 4 * tile::passes; ++i) z[i / 4][i % 4] += bias[i % 4];
  if (e.scores.data != nullptr) {
    return lines.each([&](int pass, int row) { store_ragged(e.scores, row, lines.col, z[pass]); });
  }
  reference::with_constant(e.activation, [&](auto activation) {
    const auto activate = [&](int pass, int row) {
      Quad<float> output;
      Quad<float> slope;
      for (int i = 0; i < 4; ++i) {
        const auto unit = reference::activate<tile::FastMath<T>>(activation, z[pass][i]);
        const bool silenced =
            reference::is_nonzero_at_zero<decltype(activation)::value> && lines.col + i >= e.units;
        output[i] = silenced ? 0 : unit.value;
        slope[i] = unit.slope;
      }
      store_quad(e.output.at(row, lines.col), output);
      store_quad(e.slope.at(row, lines.col), slope);
    };
    if constexpr (reference::is_usual<decltype(activation)::value>) {
      lines.each_overlapped(activate);
    } else {
      lines.each(activate);
    }
  });
}

/// The slopes stay packed: to widen them here would be to wait for them.
template <typename T>
__device__ PerPass<uint2> fetch(const Backward<T>& e, Lines lines) {
  PerPass<uint2> slopes{};
  lines.each(
      [&](int pass, int row) { slopes[pass] = *reinterpret_cast<const uint2*>(e.slope.at(row, lines.col)); });
  return slopes;
}

template <typename T>
__device__ void finish(const Backward<T>& e, Lines lines, Sums sums, const PerPass<uint2>& slopes) {
  lines.each_overlapped([&](int pass, int row) {
    const Quad<T> slope = tile::from_bits<T>(slopes[pass]);
    for (int i = 0; i < 4; ++i) sums[pass][i] *= static_cast<float>(slope[i]);
    store_quad(e.delta.at(row, lines.col), sums[pass]);
  });
}

struct StepValues {
  reference::StepConstants<float> constants;
  float gradient_scale;
  reference::RoundingNoise noise;

  __device__ explicit StepValues(const reference::StepState& step)
      : constants(step.constants), gradient_scale(step.gradient_scale), noise(step.steps) {}

  /// Takes a quad through the optimiser.
  template <int Moments>
  __device__ void apply(Quad<float> sums, Quad<float>& weights, Quad<float>& first,
                        Quad<float>& second) const {
    for (int i = 0; i < 4; ++i)
      reference::optimizer_step<Moments>(constants, gradient_scale * sums[i], weights[i], first[i],
                                         second[i]);
  }
};

template <typename T>
__device__ StepValues constants(const Update<T>& e) {
  return StepValues(*e.step);
}

template <int Moments>
__device__ StepValues constants(const PackedUpdate<Moments>& e) {
  return StepValues(*e.step);
}

struct OptimizerState {
  PerPass<Quad<float>> arrays[3];
};

template <typename T>
__device__ OptimizerState fetch(const Update<T>& e, Lines lines) {
  OptimizerState state{};
#pragma unroll
  for (int array = 0; array < 3; ++array) {
    if (array > e.moments) continue;
    lines.each([&](int pass, int row) {
      state.arrays[array][pass] = tile::load_streaming(e.state[array] + (row * e.pitch + lines.col));
    });
  }
  return state;
}

template <typename T>
__device__ void finish(const Update<T>& e, Lines lines, const Sums& sums, OptimizerState state,
                       const StepValues& step) {
  reference::with_moments(e.moments, [&]<int Moments>(std::integral_constant<int, Moments>) {
    lines.each([&](int pass, int row) {
      Quad<float>& value = state.arrays[0][pass];
      step.apply<Moments>(sums[pass], value, state.arrays[1][pass], state.arrays[2][pass]);
      const std::uint32_t at = row * e.pitch + lines.col;
      for (int array = 0; array <= Moments; ++array)
        store_streaming(e.state[array] + at, state.arrays[array][pass]);
      store_quad(e.rounded + at, value);
      if (lines.col == e.bias_col) e.bias[row] = value[0];
    });
  });
}

/// The words stay packed: to widen them here would be to wait for them.
template <int Moments, std::size_t Passes>
struct PackedWords {
  PerPass<uint2, Passes> operands;
  PerPass<uint2, Passes> arrays[1 + Moments];
};

/// Where a lane's quads of a packed layer are. Its lines lie within one block of the state.
class PackedQuads {
 public:
  template <int Moments>
  __device__ PackedQuads(const PackedUpdate<Moments>& e, int row, int col)
      : operands_(reinterpret_cast<uint2*>(e.operands.data + (row * pitch_of(e) + col))),
        state_(reinterpret_cast<uint2*>(
            e.state.data + reference::PackedState{nullptr, e.state.cols, Moments}.offset(row, col))),
        two_rows_(pitch_of(e) / 2) {
    asm("" : "+l"(operands_), "+l"(state_));  // or the compiler would work out each address from scratch
  }

  [[nodiscard]] __device__ uint2* operand(int pass) const { return operands_ + pass * two_rows_; }
  [[nodiscard]] __device__ uint2* state(int array, int pass) const {
    using reference::PackedState;
    return state_ + (array * PackedState::array_words + 2 * pass * PackedState::block_cols) / 4;
  }

 private:
  template <int Moments>
  __device__ static std::uint32_t pitch_of(const PackedUpdate<Moments>& e) {
    return static_cast<std::uint32_t>(e.operands.pitch);
  }

  uint2* operands_;
  uint2* state_;
  std::uint32_t two_rows_;
};

template <int Moments, std::size_t Passes>
__device__ PackedWords<Moments, Passes> fetch(const PackedUpdate<Moments>& e, tile::LinesOf<Passes> lines) {
  const PackedQuads quads(e, lines.row, lines.col);
  PackedWords<Moments, Passes> words{};
  lines.each([&](int pass, int /*row*/) { words.operands[pass] = __ldcs(quads.operand(pass)); });
#pragma unroll
  for (int array = 0; array <= Moments; ++array)
    lines.each([&](int pass, int /*row*/) { words.arrays[array][pass] = __ldcs(quads.state(array, pass)); });
  return words;
}

template <int Moments, std::size_t Passes>
__device__ void finish(const PackedUpdate<Moments>& e, tile::LinesOf<Passes> lines,
                       const PerPass<Quad<float>, Passes>& sums, const PackedWords<Moments, Passes>& words,
                       const StepValues& step) {
  const PackedQuads quads(e, lines.row, lines.col);
  PerPass<float, Passes> firsts;
  lines.each_overlapped([&](int pass, int row) {
    Quad<float> weights = tile::SplitWeights{words.operands[pass], words.arrays[0][pass]}.joined();
    Quad<float> moments[2] = {};
    for (int i = 0; i != Moments; ++i) moments[i] = tile::widen_moments(words.arrays[1 + i][pass]);
    step.apply<Moments>(sums[pass], weights, moments[0], moments[1]);
    const auto [operands, remainders] = tile::SplitWeights::of(weights);
    __stwb(quads.operand(pass), operands);
    __stcs(quads.state(0, pass), remainders);
    for (int i = 0; i != Moments; ++i)
      __stcs(quads.state(1 + i, pass), tile::round_stochastically(moments[i], step.noise.at(row, lines.col)));
    firsts[pass] = weights[0];
  });
  if (lines.col == e.bias_col) lines.each([&](int pass, int row) { e.bias[row] = firsts[pass]; });
}

}  // namespace perceptile::gemm
