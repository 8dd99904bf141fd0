// The caller's matrices on their way into a step, or out of it. One launch converts and checks a step's
// inputs, targets and weights, and works out its constants, since a small step is bound by its number of
// launches. A thread owns a quad, and memory bandwidth bounds a large matrix.
#include "elementwise/any_matrix.cuh"
#include "elementwise/elementwise.hpp"
#include "tile/check.hpp"
#include "tile/launch.cuh"

namespace perceptile::elementwise {
namespace {

using reference::Fault;
using reference::Transfer;

constexpr int threads = 256;

struct TransferCall {
  Transfer transfers[max_transfers];
  unsigned end_blocks[max_transfers];
  /// 1 if the first block applies `start`. It must find the gate as the last step left it, and a later block
  /// might not start until a bad value had closed it.
  unsigned start_blocks;
  reference::StepStart start;
  reference::StepState* state;
};

__global__ void __launch_bounds__(threads) transfer_kernel(const __grid_constant__ TransferCall call) {
  int index = 0;
  while (blockIdx.x >= call.end_blocks[index]) ++index;
  tile::await_earlier_kernels();
  if (blockIdx.x < call.start_blocks) {
    if (threadIdx.x == 0) call.start.apply(*call.state);
    return;
  }
  const Transfer& transfer = call.transfers[index];
  const unsigned block = blockIdx.x - (index == 0 ? call.start_blocks : call.end_blocks[index - 1]);
  const std::uint64_t place = std::uint64_t{block} * threads + threadIdx.x;
  const auto quads_per_row = static_cast<unsigned>(ceil_div<std::int64_t>(transfer.from.columns, 4));
  const auto row = static_cast<std::int64_t>(place / quads_per_row);
  const auto col = static_cast<int>(place % quads_per_row * 4);
  if (row >= transfer.from.rows) return;

  tile::Quad<float> quad = load_any(transfer.from, static_cast<int>(row), col);
  bool accepted = true;
  for (float& value : quad.values) {
    if (!transfer.accepts(value)) {
      accepted = false;
      // A label indexes the scores. An activation could squash an infinity, but never hides a NaN.
      value = transfer.check == Fault::label ? 0 : NAN;
    }
    value *= transfer.scale;
  }
  if (!accepted && call.state != nullptr) call.state->stop(transfer.check);
  if (transfer.to.data != nullptr) store_any(transfer.to, static_cast<int>(row), col, quad);
}

}  // namespace

void transfer(std::span<const Transfer> transfers, const reference::StepStart* start,
              reference::StepState* state, cudaStream_t stream) {
  TransferCall call{.transfers = {},
                    .end_blocks = {},
                    .start_blocks = start != nullptr ? 1U : 0U,
                    .start = start != nullptr ? *start : reference::StepStart{},
                    .state = state};
  std::int64_t blocks = call.start_blocks;
  for (int index = 0; index < max_transfers; ++index) {
    if (index < std::ssize(transfers)) {
      const ConstMatrixView& from = transfers[index].from;
      call.transfers[index] = transfers[index];
      blocks += ceil_div<std::int64_t>(from.rows * ceil_div<std::int64_t>(from.columns, 4), threads);
    }
    call.end_blocks[index] = static_cast<unsigned>(blocks);
  }
  if (blocks > 0) check(tile::launch(transfer_kernel, {dim3(blocks), threads}, stream, call), "start a copy");
}

}  // namespace perceptile::elementwise
