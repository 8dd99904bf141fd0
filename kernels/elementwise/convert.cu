// Moves matrices between the flat fp32 layout and the padded ones of 16-bit and outside kernels.
#include "elementwise/elementwise.hpp"
#include "elementwise/map.cuh"
#include "tile/check.hpp"

namespace perceptile::elementwise {
namespace {

template <typename T, typename From = float>
struct Convert {
  Global<const From> from;  ///< with none, `constant` is stored
  float constant;
  Global<T> to;

  [[nodiscard]] __device__ Quad<float> fetch(int row, int col) const {
    return from.data != nullptr ? load_ragged(from, row, col)
                                : Quad<float>{{constant, constant, constant, constant}};
  }
  __device__ void finish(int row, int col, Quad<float> quad) const { store_ragged(to, row, col, quad); }
};

template <typename T>
struct PadLayer {
  Global<const float> weights;
  const float* bias;
  Global<float> padded;
  Global<T> rounded;
  float* padded_bias;

  [[nodiscard]] __device__ Quad<float> fetch(int row, int col) const {
    if (row >= weights.rows) return {};
    return col == padded.cols ? Quad<float>{{bias[row], 0, 0, 0}} : load_ragged(weights, row, col);
  }
  __device__ void finish(int row, int col, Quad<float> quad) const {
    store_quad(padded.at(row, col), quad);
    if (rounded.data == nullptr) return;
    store_quad(rounded.at(row, col), quad);
    if (col == padded.cols) padded_bias[row] = quad[0];
  }
};

}  // namespace

template <typename T>
void pad_layer(Global<const float> weights, const float* bias, Global<float> padded, Global<T> rounded,
               float* padded_bias, cudaStream_t stream) {
  check(map_quads(PadLayer<T>{weights, bias, padded, rounded, padded_bias}, padded.rows, padded.cols + 1,
                  stream),
        "start a copy");
}

template <typename T>
void convert(Global<const float> from, Global<T> to, cudaStream_t stream) {
  check(map_quads(Convert<T>{from, 0, to}, to.rows, to.cols, stream), "start a copy");
}

template <typename T>
void convert_back(Global<const T> from, Global<float> to, cudaStream_t stream) {
  check(map_quads(Convert<float, T>{from, 0, to}, to.rows, to.cols, stream), "start a copy");
}

template <typename T>
void fill(Global<T> matrix, float value, cudaStream_t stream) {
  check(map_quads(Convert<T>{{}, value, matrix}, matrix.rows, matrix.cols, stream), "start a fill");
}

template void pad_layer(Global<const float>, const float*, Global<float>, Global<__half>, float*,
                        cudaStream_t);
template void pad_layer(Global<const float>, const float*, Global<float>, Global<__nv_bfloat16>, float*,
                        cudaStream_t);
template void convert(Global<const float>, Global<float>, cudaStream_t);
template void convert(Global<const float>, Global<__half>, cudaStream_t);
template void convert(Global<const float>, Global<__nv_bfloat16>, cudaStream_t);
template void convert_back(Global<const float>, Global<float>, cudaStream_t);
template void convert_back(Global<const __half>, Global<float>, cudaStream_t);
template void convert_back(Global<const __nv_bfloat16>, Global<float>, cudaStream_t);
template void fill(Global<float>, float, cudaStream_t);
template void fill(Global<__half>, float, cudaStream_t);
template void fill(Global<__nv_bfloat16>, float, cudaStream_t);

}  // namespace perceptile::elementwise
