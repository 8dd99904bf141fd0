// Each epilogue's two halves, as tile/drain.cuh calls them: what it reads, and what it does with the sums.
#pragma once

#include "gemm/epilogues.hpp"
#include "gemm/infer.cuh"
#include "reference/activation.hpp"
#include "tile/drain.cuh"
#include "tile/math.cuh"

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
__device__ void finish(const Update<T>& e, Lines lines, const Sums& sums, OptimizerState state) {
  // Not in `fetch`: the compiler would move them to uniform registers at once, and so wait there for all its
  // loads.
  const reference::StepConstants<float> constants = e.on_device != nullptr ? e.on_device->constants : e.step;
  const float gradient_scale = e.on_device != nullptr ? e.on_device->gradient_scale : e.gradient_scale;
  const auto step = [&]<int Moments>(std::integral_constant<int, Moments>) {
    lines.each([&](int pass, int row) {
      Quad<float>& value = state.arrays[0][pass];
      for (int i = 0; i < 4; ++i) {
        reference::optimizer_step<Moments>(constants, gradient_scale * sums[pass][i], value[i],
                                           state.arrays[1][pass][i], state.arrays[2][pass][i]);
      }
      const std::uint32_t at = row * e.pitch + lines.col;
      for (int array = 0; array <= Moments; ++array)
        store_streaming(e.state[array] + at, state.arrays[array][pass]);
      store_quad(e.rounded + at, value);
      if (lines.col == e.bias_col) e.bias[row] = value[0];
    });
  };
  reference::with_moments(e.moments, step);
}

}  // namespace perceptile::gemm
