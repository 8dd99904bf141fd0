// The loss and its gradient in one kernel. Dense fp32 rows are copied to shared memory and back as one flat
// array, so that global memory, the bound, is read and written once and in whole lines however few the
// classes are. Other rows, which in training are few, are worked on where they lie.
#include <cuda_pipeline.h>

#include <numeric>

#include "builtin.hpp"
#include "elementwise/row_loss.cuh"
#include "tile/check.hpp"
#include "tile/launch.cuh"
#include "tile/quad.cuh"

namespace perceptile::elementwise {
namespace {

constexpr int threads = 256;
constexpr int max_staged_bytes = 48 * 1024;

template <typename T>
struct LossCall {
  LossSettings settings;
  Global<const float> z;
  Targets targets;  ///< labels, if the rows are staged
  float scale;
  float* loss;  ///< may be null
  Global<T> delta;
};

template <typename T, bool Staged>
__global__ void __launch_bounds__(threads) loss_kernel(const LossCall<T> call, int lanes) {
  extern __shared__ __align__(16) float staged[];
  const int thread = static_cast<int>(threadIdx.x);
  const int shift = __ffs(lanes) - 1;
  const int classes = call.z.cols;
  const int first = static_cast<int>(blockIdx.x) * (threads >> shift);
  const int rows = min(threads >> shift, call.z.rows - first);
  const int local_row = thread >> shift;
  const int in_quads = rows * classes / 4 * 4;
  const float* z = call.z.at(first, 0);
  T* delta = call.delta.at(first, 0);
  tile::await_earlier_kernels();

  reference::RowTarget wanted;
  if (local_row < rows)
    wanted = Staged ? reference::RowTarget{call.targets.labels[first + local_row]}
                    : call.targets[first + local_row];
  if constexpr (Staged) {
    for (int i = 4 * thread; i < in_quads; i += 4 * threads) __pipeline_memcpy_async(staged + i, z + i, 16);
    if (in_quads + thread < rows * classes) staged[in_quads + thread] = z[in_quads + thread];
    __pipeline_commit();
    __pipeline_wait_prior(0);
    __syncthreads();
  }
  const auto emit = [&](int k, float value) {
    if constexpr (Staged) {
      staged[local_row * classes + k] = call.scale * value;
    } else {
      delta[local_row * call.delta.pitch + k] = static_cast<T>(call.scale * value);
    }
  };
  const auto loss_by = [&](int group) {
    const float* scores = Staged ? staged + local_row * classes : z + local_row * call.z.pitch;
    return tile::reduce_lanes(
        row_loss(call.settings, scores, local_row < rows ? classes : 0, wanted, group, emit), group);
  };
  // Short rows are bound by their fixed work, most of which folds away for a single lane.
  const float loss = Staged && lanes == 1 ? loss_by(1) : loss_by(lanes);
  if (call.loss != nullptr && local_row < rows && local_row << shift == thread)
    call.loss[first + local_row] = loss;
  if constexpr (Staged) {
    __syncthreads();
    for (int i = 4 * thread; i < in_quads; i += 4 * threads)
      store_quad(delta + i, tile::load_quad(staged + i));
    if (in_quads + thread < rows * classes) delta[in_quads + thread] = staged[in_quads + thread];
  }
}

template <typename T>
cudaError_t launch_loss(const LossCall<T>& call, cudaStream_t stream) {
  const int classes = call.z.cols;
  // With fewer lanes than this, more than two of a warp's rows would start on one bank.
  const int lanes = std::max(lanes_per_row(call.z.rows, classes, 128 * threads), std::gcd(classes, 64) / 2);
  const dim3 blocks(ceil_div(call.z.rows, threads / lanes));
  if constexpr (std::is_same_v<T, float>) {
    const auto flat = [&](Global<const float> matrix) {
      return matrix.pitch == classes && Global<const float>{matrix.data}.aligned(16);
    };
    const std::size_t bytes = sizeof(float) * (threads / lanes) * classes;
    if (bytes <= max_staged_bytes && flat(call.z) && flat(call.delta) && call.targets.are_labels()) {
      return tile::launch(loss_kernel<T, true>, {blocks, threads, bytes}, stream, call, lanes);
    }
  }
  return tile::launch(loss_kernel<T, false>, {blocks, threads}, stream, call, lanes);
}

cudaError_t through_abi(const perceptile_loss_args& args, void* /*workspace*/, cudaStream_t stream) {
  const auto [rows, inputs, classes, activation, kind] = args.dims;
  return launch_loss<float>({{Loss{kind}, Activation{activation}, args.smoothing},
                             builtin::view(args.z, rows, classes),
                             args.labels,
                             args.scale,
                             args.loss,
                             builtin::view(args.delta, rows, classes)},
                            stream);
}

}  // namespace

template <typename T>
void loss_gradient(const LossSettings& settings, Global<const float> scores, Targets targets, float scale,
                   Global<T> delta, cudaStream_t stream) {
  check(launch_loss<T>({settings, scores, targets, scale, nullptr, delta}, stream), "start the loss");
}

template void loss_gradient(const LossSettings&, Global<const float>, Targets, float, Global<float>,
                            cudaStream_t);
template void loss_gradient(const LossSettings&, Global<const float>, Targets, float, Global<__half>,
                            cudaStream_t);
template void loss_gradient(const LossSettings&, Global<const float>, Targets, float, Global<__nv_bfloat16>,
                            cudaStream_t);

}  // namespace perceptile::elementwise

const perceptile_kernel perceptile::builtin::loss = describe<perceptile_loss_args, elementwise::through_abi>(
    PERCEPTILE_LOSS, "loss", no_workspace, reference::every_activation);
