// The code of sweep_epilogues.hpp, as tile/fragment_drain.cuh calls it.
#pragma once

#include "gemm/epilogues.cuh"
#include "gemm/sweep_epilogues.hpp"
#include "tile/fragment_drain.cuh"

namespace perceptile::gemm {

using tile::Chunk;
using ChunkSums = tile::Strip<64>;

__device__ inline void apply_decay(const Chunk& chunk, ChunkSums& sums, float log_keep) {
  if (log_keep == 0) return;
  const auto kept = [&](int i) {
    return __expf(static_cast<float>(chunk.row + ChunkSums::row(i)) * log_keep);
  };
  const float upper = kept(0);
  const float lower = kept(2);
#pragma unroll
  for (int i = 0; i < ChunkSums::size; ++i) sums.values[i] *= i % 4 < 2 ? upper : lower;
}

__device__ inline void add_bias(const Chunk& chunk, ChunkSums& sums) {
#pragma unroll
  for (int word = 0; word < Chunk::words; ++word) {
    const float2 bias = chunk.fetched_columns(word);
    sums.values[2 * word] += bias.x;
    sums.values[2 * word + 1] += bias.y;
  }
}

__device__ inline float constants(const HiddenOutputs& e) { return e.log_keep.get(); }
__device__ inline void prefetch(const HiddenOutputs& e, const Chunk& chunk) {
  chunk.prefetch_columns(e.bias);
}

__device__ inline void finish(const HiddenOutputs& e, const Chunk& chunk, ChunkSums& z, float log_keep) {
  add_bias(chunk, z);
  apply_decay(chunk, z, log_keep);
  reference::with_constant(e.activation, [&](auto activation) {
    ChunkSums slopes;
#pragma unroll
    for (int i = 0; i < ChunkSums::size; ++i) {
      if (i == ChunkSums::size / 2 && chunk.col + 32 >= chunk.col_end) break;
      const auto unit = reference::activate<tile::FastMath<__half>>(activation, z.values[i]);
      z.values[i] = unit.value;
      slopes.values[i] = unit.slope;
    }
    if constexpr (reference::is_nonzero_at_zero<decltype(activation)::value>)
      z.map([&](float output, int /*row*/, int col) { return chunk.col + col < e.units ? output : 0.0F; });
    if (!reference::output_gives_slope(activation) && e.slope.data != nullptr) chunk.store(e.slope, slopes);
  });
  chunk.store(e.output, z);
}

__device__ inline float constants(const HiddenDeltas& e) { return e.log_keep.get(); }
__device__ inline void prefetch(const HiddenDeltas& e, const Chunk& chunk) { chunk.prefetch(e.saved); }

__device__ inline void finish(const HiddenDeltas& e, const Chunk& chunk, ChunkSums& sums, float log_keep) {
  apply_decay(chunk, sums, log_keep);
  reference::with_constant(e.activation, [&](auto activation) {
#pragma unroll
    for (int word = 0; word < Chunk::words; ++word) {
      const float2 saved = tile::unpack(chunk.fetched_word(word));
      sums.values[2 * word] *= reference::slope_from_saved(activation, saved.x);
      sums.values[2 * word + 1] *= reference::slope_from_saved(activation, saved.y);
    }
  });
  bool in_range = true;
  chunk.store(e.delta, sums, [&](uint4 piece) { in_range &= tile::all_finite(piece); });
  if (!in_range && e.gate != nullptr) *e.gate = 0;
}

__device__ inline float constants(const LowerGram& e) { return e.factor.get(); }

__device__ inline void finish(const LowerGram& e, const Chunk& chunk, ChunkSums& sums, float factor) {
  // Selected, not multiplied by zero: a later row that has overflowed must not reach an earlier one.
  const int diagonal = chunk.row - chunk.col;
  sums.map([&](float sum, int row, int col) { return col - row < diagonal ? factor * sum : 0.0F; });
  if (!e.packed) return chunk.store(e.gram, sums);
  auto* tiles = reinterpret_cast<uint4*>(e.gram.at(chunk.row, 16 * chunk.col)) + tile::lane();
#pragma unroll
  for (int index = 0; index < 4; ++index) {
    const auto word = [&](int i) {
      return tile::pack<__half>(sums.values[8 * index + 2 * i], sums.values[8 * index + 2 * i + 1]);
    };
    if (chunk.row < chunk.row_end && chunk.col + 16 * index < chunk.col_end)
      tiles[32 * index] = {word(0), word(1), word(2), word(3)};
  }
}

__device__ inline float constants(const ScoresOrGram& e) {
  return e.lower() ? constants(e.gram) : e.log_keep.get();
}
__device__ inline void prefetch(const ScoresOrGram& e, const Chunk& chunk) {
  if (!e.lower()) chunk.prefetch_columns(e.bias);
}

__device__ inline void finish(const ScoresOrGram& e, const Chunk& chunk, ChunkSums& sums, float constant) {
  if (e.lower()) return finish(e.gram, chunk, sums, constant);
  add_bias(chunk, sums);
  apply_decay(chunk, sums, constant);
  const int row = chunk.row + ChunkSums::row(0);
  const int col = chunk.col + ChunkSums::col(0);
  const int cols = min(chunk.col_end, e.scores.cols);
  float* rows[] = {e.scores.at(row, col), e.scores.at(row + 8, col)};
#pragma unroll
  for (int i = 0; i < ChunkSums::size; ++i) {
    if (i % 8 == 0 && chunk.col + 2 * i >= cols) break;
    const int across = i / 4 * 8 + i % 2;
    if (row + i / 2 % 2 * 8 < chunk.row_end && col + across < cols) rows[i / 2 % 2][across] = sums.values[i];
  }
}

struct CommitState {
  PerPass<Quad<float>> weights;
  float factor, lost;
};

__device__ inline CommitState fetch(const Commit& e, Lines lines) {
  CommitState state{{}, e.factor.get(), e.lost.get()};
  lines.each(
      [&](int pass, int row) { state.weights[pass] = tile::load_streaming(e.weights.at(row, lines.col)); });
  return state;
}

__device__ inline void finish(const Commit& e, Lines lines, const Sums& sums, CommitState state) {
  lines.each([&](int pass, int row) {
    Quad<float>& weights = state.weights[pass];
    // The decay is part of the change, since 1 - lost would keep few of lost's digits.
    for (int i = 0; i < 4; ++i) weights[i] += state.factor * sums[pass][i] - state.lost * weights[i];
    store_streaming(e.weights.at(row, lines.col), weights);
    store_quad(e.rounded.at(row, lines.col), weights);
    if (lines.col == e.bias_col) e.bias[row] = weights[0];
  });
}

}  // namespace perceptile::gemm
