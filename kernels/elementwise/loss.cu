// The loss and its gradient in one kernel. A block copies its rows to shared memory and back with
// neighbouring threads on neighbouring elements, so that global memory, the bound, is read and written once
// and in whole lines however few the classes are. Rows too long for that are worked on where they lie.
#include "builtin.hpp"
#include "elementwise/row_loss.cuh"
#include "tile/check.hpp"
#include "tile/launch.cuh"

namespace perceptile::elementwise {
namespace {

constexpr int threads = 256;
constexpr int most_staged_bytes = 48 * 1024;

template <typename T>
struct LossCall {
  LossSettings settings;
  Global<const float> z;
  const std::int32_t* labels;
  float scale;
  float* loss;  ///< may be null
  Global<T> delta;
};

/// Visits this thread's share of `rows` by `cols` elements, several at a time so that their loads overlap.
template <typename Visit>
__device__ void each_element(int rows, int cols, Visit visit) {
  const float reciprocal = 1.0F / static_cast<float>(cols);
#pragma unroll 8
  for (int i = static_cast<int>(threadIdx.x); i < rows * cols; i += threads) {
    const int row = static_cast<int>((static_cast<float>(i) + 0.5F) * reciprocal);  // exact for a staged tile
    visit(row, i - row * cols);
  }
}

template <typename T, bool Staged>
__global__ void __launch_bounds__(threads) loss_kernel(const LossCall<T> call, int lanes) {
  extern __shared__ float staged[];
  const int classes = call.z.cols;
  const int pitch = classes | 1;  // odd, so that a warp's rows start on different banks
  const int first = static_cast<int>(blockIdx.x) * (threads / lanes);
  const int rows = min(threads / lanes, call.z.rows - first);
  const Global<const float> z = call.z.slice(first, rows);
  const Global<T> delta = call.delta.slice(first, rows);
  const int own = static_cast<int>(threadIdx.x) / lanes;
  tile::await_earlier_kernels();

  const int label = own < rows ? call.labels[first + own] : 0;
  if constexpr (Staged) {
    each_element(rows, classes, [&](int row, int k) { staged[row * pitch + k] = *z.at(row, k); });
    __syncthreads();
  }
  const float part = row_loss(call.settings, Staged ? staged + own * pitch : z.at(own, 0),
                              own < rows ? classes : 0, label, lanes, [&](int k, float value) {
                                if constexpr (Staged) {
                                  staged[own * pitch + k] = call.scale * value;
                                } else {
                                  *delta.at(own, k) = static_cast<T>(call.scale * value);
                                }
                              });
  const float loss = tile::reduce_lanes(part, lanes);
  if (call.loss != nullptr && own < rows && threadIdx.x % lanes == 0) call.loss[first + own] = loss;
  if constexpr (Staged) {
    __syncthreads();
    each_element(rows, classes,
                 [&](int row, int k) { *delta.at(row, k) = static_cast<T>(staged[row * pitch + k]); });
  }
}

template <typename T>
cudaError_t launch_loss(const LossCall<T>& call, cudaStream_t stream) {
  const int lanes = lanes_per_row(call.z.rows, call.z.cols, 128 * threads);
  const dim3 blocks(ceil_div(call.z.rows, threads / lanes));
  const std::size_t bytes = sizeof(float) * (threads / lanes) * (call.z.cols | 1);
  if (bytes > most_staged_bytes)
    return tile::launch(loss_kernel<T, false>, {blocks, threads}, stream, call, lanes);
  return tile::launch(loss_kernel<T, true>, {blocks, threads, bytes}, stream, call, lanes);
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

__global__ void __launch_bounds__(threads) tally_kernel(LossSettings settings, Global<const float> scores,
                                                        const std::int32_t* labels, Tally* parts) {
  tile::await_earlier_kernels();
  float loss = 0;
  float errors = 0;
  for (int first = static_cast<int>(blockIdx.x) * threads; first < scores.rows;
       first += tally_parts * threads) {
    const int row = first + static_cast<int>(threadIdx.x);
    const bool live = row < scores.rows;
    const int label = live ? labels[row] : 0;
    loss += row_loss(settings, scores.at(row, 0), live ? scores.cols : 0, label, 1,
                     [](int /*k*/, float /*delta*/) {});
    if (live && reference::best_class(scores.cols, scores.at(row, 0)) != label) ++errors;
  }
  loss = tile::reduce_block(loss);
  errors = tile::reduce_block(errors);
  if (threadIdx.x == 0) {
    parts[blockIdx.x].loss += loss;
    parts[blockIdx.x].errors += static_cast<std::int64_t>(errors);
  }
}

}  // namespace

template <typename T>
void loss_gradient(const LossSettings& settings, Global<const float> scores, const std::int32_t* labels,
                   float scale, Global<T> delta, cudaStream_t stream) {
  check(launch_loss<T>({settings, scores, labels, scale, nullptr, delta}, stream), "start the loss");
}

template void loss_gradient(const LossSettings&, Global<const float>, const std::int32_t*, float,
                            Global<__half>, cudaStream_t);
template void loss_gradient(const LossSettings&, Global<const float>, const std::int32_t*, float,
                            Global<__nv_bfloat16>, cudaStream_t);

void tally(const LossSettings& settings, Global<const float> scores, const std::int32_t* labels, Tally* parts,
           cudaStream_t stream) {
  check(tile::launch(tally_kernel, {dim3(tally_parts), threads}, stream, settings, scores, labels, parts),
        "start a tally");
}

}  // namespace perceptile::elementwise

const perceptile_kernel perceptile::builtin::loss =
    describe<perceptile_loss_args, elementwise::through_abi>(PERCEPTILE_LOSS, "loss");
