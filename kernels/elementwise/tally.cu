// The losses and errors of a batch, added to running totals. Where a step is taken in parts, the same pass
// gives the last layer's deltas, and stops the step if a loss is not finite. A group of lanes owns a row, and
// each block one part of the totals, so the sums have a fixed order.
#include "elementwise/any_matrix.cuh"
#include "elementwise/row_tally.cuh"
#include "tile/check.hpp"
#include "tile/launch.cuh"

namespace perceptile::elementwise {
namespace {

constexpr int threads = 256;

__device__ void store_delta(const MatrixView& deltas, int row, int k, float value) {
  with_element(deltas.element, [&]<typename T>(T /*kind*/) {
    if constexpr (has_quads<T>) *typed<T>(deltas).at(row, k) = static_cast<T>(value);
  });
}

__global__ void __launch_bounds__(threads) tally_kernel(const __grid_constant__ TallyCall call) {
  const Global<const float>& scores = call.scores;
  const int lanes = lanes_per_row(scores.rows, scores.cols, tally_parts * threads);
  const int rows = threads / lanes;
  tile::await_earlier_kernels();
  RowTally tally;
  for (int first = static_cast<int>(blockIdx.x) * rows; first < scores.rows; first += tally_parts * rows) {
    const int row = first + static_cast<int>(threadIdx.x) / lanes;
    const bool live = row < scores.rows;
    tally.add(call.settings, scores.at(row, 0), live ? scores.cols : 0,
              live ? call.targets[row] : reference::RowTarget{},
              live && call.weights != nullptr ? call.weights[row] : 1, lanes, [&](int k, float delta) {
                if (call.deltas.data != nullptr) store_delta(call.deltas, row, k, call.delta_scale * delta);
              });
  }
  tally.commit(call.parts[blockIdx.x], blockIdx.x == 0 ? scores.rows : 0);
  if (call.step != nullptr && !tally.is_finite()) call.step->stop(reference::Fault::loss);
}

}  // namespace

void tally(const TallyCall& call, cudaStream_t stream) {
  const int lanes = lanes_per_row(call.scores.rows, call.scores.cols, tally_parts * threads);
  const int blocks = std::min(ceil_div(call.scores.rows, threads / lanes), tally_parts);
  if (blocks > 0) check(tile::launch(tally_kernel, {dim3(blocks), threads}, stream, call), "start a tally");
}

}  // namespace perceptile::elementwise
