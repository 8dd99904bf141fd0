#include <bit>

#include "commands.hpp"
#include "device_data.hpp"
#include "elementwise/map.cuh"
#include "gemm/epilogues.cuh"
#include "reference/random.hpp"

namespace perceptile::bench {
namespace {

using tile::Quad;

template <typename T>
struct Randomise {
  Global<T> matrix;
  unsigned seed;
  float scale;

  [[nodiscard]] __device__ reference::RandomWords fetch(int row, int col) const {
    return reference::draw(seed, reference::Purpose::initial_weights, 0, row, col);
  }
  __device__ void finish(int row, int col, reference::RandomWords words) const {
    const auto value = [&](std::uint32_t word) { return scale * reference::signed_uniform(word); };
    store_ragged(matrix, row, col, {{value(words.x), value(words.y), value(words.z), value(words.w)}});
  }
};

template <typename T>
struct Compare {
  Global<const T> got, want;
  unsigned* largest;  ///< as bits, which order magnitudes as floats do, with NaN on top

  [[nodiscard]] __device__ Quad<float> fetch(int row, int col) const { return load_ragged(want, row, col); }
  __device__ void finish(int row, int col, Quad<float> wanted) const {
    const Quad<float> found = load_ragged(got, row, col);
    const auto raise = [](unsigned* bits, float value) {
      const unsigned magnitude = __float_as_uint(value) & 0x7fffffffU;
      if (magnitude > *bits) atomicMax(bits, magnitude);
    };
    for (int i = 0; i < 4; ++i) {
      raise(largest, found[i] - wanted[i]);
      raise(largest + 1, wanted[i]);
    }
  }
};

/// A thread takes a quad in each of two rows.
template <typename Epilogue>
__global__ void __launch_bounds__(256)
    epilogue_kernel(const Epilogue epilogue, Global<const typename Epilogue::Element> sums) {
  const int index = static_cast<int>(blockIdx.x * 256 + threadIdx.x);
  const int line = index / (sums.cols / 4);
  const tile::Lines lines{line / 2 * 4 + line % 2, index % (sums.cols / 4) * 4, 2};
  tile::await_earlier_kernels();
  if (lines.row >= sums.rows) return;
  gemm::Sums quads{};
  const tile::BoundFinish<Epilogue> finish_lines(epilogue);
  const auto fetched = fetch(epilogue, lines);
  lines.each([&](int pass, int row) { quads[pass] = widen(tile::load_quad(sums.at(row, lines.col))); });
  finish_lines(lines, quads, fetched);
}

}  // namespace

template <typename T>
cuda::Matrix<T> random_matrix(int rows, int cols, unsigned seed, const cuda::Stream& stream, float scale) {
  cuda::Matrix<T> matrix(rows, cols, round_up(cols, 64), stream);
  check(elementwise::map_quads(Randomise<T>{matrix.all(), seed, scale}, rows, cols, stream), "draw a matrix");
  return matrix;
}

template <typename T>
double difference(Global<const T> got, Global<const T> want, const cuda::Stream& stream) {
  const cuda::Buffer<unsigned> largest(2, stream);
  check(elementwise::map_quads(Compare<T>{got, want, largest.data()}, want.rows, want.cols, stream),
        "compare");
  const std::vector<unsigned> bits = largest.download(stream);
  return std::bit_cast<float>(bits[0]) / std::bit_cast<float>(bits[1]);
}

template <typename Epilogue>
void apply_epilogue(const Epilogue& epilogue, Global<const typename Epilogue::Element> sums,
                    cudaStream_t stream) {
  if (sums.rows % 4 != 0 || sums.cols % 4 != 0)
    throw Error("a separate epilogue needs sizes that are multiples of 4");
  const dim3 blocks(ceil_div(sums.rows / 2 * (sums.cols / 4), 256));
  check(tile::launch(epilogue_kernel<Epilogue>, {blocks, 256}, stream, epilogue, sums), "start an epilogue");
}

using Bf16 = __nv_bfloat16;
template cuda::Matrix<float> random_matrix(int, int, unsigned, const cuda::Stream&, float);
template cuda::Matrix<Bf16> random_matrix(int, int, unsigned, const cuda::Stream&, float);
template double difference(Global<const float>, Global<const float>, const cuda::Stream&);
template double difference(Global<const Bf16>, Global<const Bf16>, const cuda::Stream&);
template void apply_epilogue(const gemm::Forward<Bf16>&, Global<const Bf16>, cudaStream_t);
template void apply_epilogue(const gemm::Backward<Bf16>&, Global<const Bf16>, cudaStream_t);
template void apply_epilogue(const gemm::PackedUpdate<0>&, Global<const Bf16>, cudaStream_t);
template void apply_epilogue(const gemm::PackedUpdate<1>&, Global<const Bf16>, cudaStream_t);
template void apply_epilogue(const gemm::PackedUpdate<2>&, Global<const Bf16>, cudaStream_t);

std::size_t free_gpu_bytes() {
  std::size_t free = 0;
  std::size_t total = 0;
  check(cudaMemGetInfo(&free, &total), "describe its memory");
  return free;
}

}  // namespace perceptile::bench
