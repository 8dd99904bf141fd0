// A table's rows on their way into a net. A group of lanes owns a row, as wide as the row up to a warp, so
// that narrow tables waste no lanes on the shuffle. Memory bandwidth bounds wide rows, and the shuffle's
// Philox rounds narrow ones.
#include <algorithm>
#include <bit>

#include "elementwise/elementwise.hpp"
#include "tile/check.hpp"
#include "tile/launch.cuh"

namespace perceptile::elementwise {
namespace {

constexpr int gather_threads = 256;

template <typename T>
__global__ void __launch_bounds__(gather_threads)
    gather_kernel(Global<const float> from, reference::SampleOrder order, std::int64_t first, Global<T> to,
                  int lanes) {
  const std::int64_t row = (std::int64_t{blockIdx.x} * gather_threads + threadIdx.x) / lanes;
  tile::await_earlier_kernels();
  if (row >= to.rows) return;
  const float* source = from.data + order[first + row] * from.pitch;
  T* target = to.data + row * to.pitch;
  for (int col = static_cast<int>(threadIdx.x) % lanes; col < to.cols; col += lanes)
    target[col] = static_cast<T>(source[col]);
}

}  // namespace

template <typename T>
void gather(Global<const float> from, reference::SampleOrder order, std::int64_t first, Global<T> to,
            cudaStream_t stream) {
  const int lanes =
      static_cast<int>(std::bit_ceil(static_cast<unsigned>(std::min(ceil_div(to.cols, 4), 32))));
  const dim3 blocks(ceil_div(to.rows, gather_threads / lanes));
  check(tile::launch(gather_kernel<T>, {blocks, gather_threads}, stream, from, order, first, to, lanes),
        "start a copy");
}

template void gather(Global<const float>, reference::SampleOrder, std::int64_t, Global<float>, cudaStream_t);
template void gather(Global<const float>, reference::SampleOrder, std::int64_t, Global<__half>, cudaStream_t);
template void gather(Global<const float>, reference::SampleOrder, std::int64_t, Global<__nv_bfloat16>,
                     cudaStream_t);

}  // namespace perceptile::elementwise
