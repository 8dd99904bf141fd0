// The losses and errors of a batch, added to running totals. Where a step is taken in parts, the same pass
// gives the last layer's deltas, and stops the step if a loss is not finite. A group of lanes owns a row, and
// each block one part of the totals, so the sums have a fixed order.
#include "elementwise/any_matrix.cuh"
#include "elementwise/tally_share.cuh"
#include "tile/check.hpp"
#include "tile/launch.cuh"

namespace perceptile::elementwise {
namespace {

constexpr int max_threads = 1024;

/// `row_loss`, and the losses that the fused engines lack.
template <typename Emit>
__device__ float any_row_loss(const LossSettings& settings, const float* z, int classes,
                              reference::RowTarget wanted, int lanes, Emit emit) {
  if (!is_robust(settings.kind)) return row_loss(settings, z, classes, wanted, lanes, emit);
  float loss = 0;
  for (int k = tile::lane() & (lanes - 1); k < classes; k += lanes) {
    const auto term = reference::robust_term(settings.kind, settings.huber_delta, z[k] - wanted.values[k]);
    loss += term.loss;
    emit(k, term.delta);
  }
  return loss;
}

__device__ void store_delta(const MatrixView& deltas, int row, int k, float value) {
  with_element(deltas.element, [&]<typename T>(T /*kind*/) {
    if constexpr (has_quads<T>) *typed<T>(deltas).at(row, k) = static_cast<T>(value);
  });
}

__global__ void __launch_bounds__(max_threads) tally_kernel(const __grid_constant__ TallyCall call) {
  const Global<const float>& scores = call.scores;
  const auto threads = static_cast<int>(blockDim.x);
  const int lanes = lanes_per_row(scores.rows, scores.cols, tally_parts * threads);
  const int rows = threads / lanes;
  tile::await_earlier_kernels();
  TallyShare share;
  for (int first = static_cast<int>(blockIdx.x) * rows; first < scores.rows; first += tally_parts * rows) {
    const int row = first + static_cast<int>(threadIdx.x) / lanes;
    const bool live = row < scores.rows;
    const reference::RowTarget wanted = live ? call.targets[row] : reference::RowTarget{};
    const float weight = live && call.weights != nullptr ? call.weights[row] : 1;
    const int label = wanted.label;
    const float* z = scores.at(row, 0);
    const float labelled = live ? z[label] : 0;
    float rivals = 0;  // classes that win against the label, as in reference::best_class
    const auto emit = [&](int k, float delta) {
      if (z[k] > labelled || (z[k] == labelled && k < label)) ++rivals;
      if (!isfinite(z[k])) ++share.overflows;
      if (call.deltas.data != nullptr) store_delta(call.deltas, row, k, call.delta_scale * weight * delta);
    };
    share.loss += weight * any_row_loss(call.settings, z, live ? scores.cols : 0, wanted, lanes, emit);
    if (tile::reduce_lanes(rivals, lanes) > 0 && threadIdx.x % lanes == 0 && call.targets.are_labels())
      ++share.errors;
  }
  share.commit(call.parts[blockIdx.x], blockIdx.x == 0 ? scores.rows : 0);
  if (call.step != nullptr && !share.is_finite()) call.step->stop(reference::Fault::loss);
}

}  // namespace

void tally(const TallyCall& call, cudaStream_t stream) {
  // There are few blocks, so many scores need large ones to hide their loads' latency.
  const int threads = std::int64_t{call.scores.rows} * call.scores.cols > 1 << 18 ? max_threads : 256;
  const int lanes = lanes_per_row(call.scores.rows, call.scores.cols, tally_parts * threads);
  const int blocks = std::min(ceil_div(call.scores.rows, threads / lanes), tally_parts);
  if (blocks > 0) check(tile::launch(tally_kernel, {dim3(blocks), threads}, stream, call), "start a tally");
}

}  // namespace perceptile::elementwise
