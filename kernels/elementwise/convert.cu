// Moves matrices between the flat fp32 layout and the padded ones of 16-bit and outside kernels.
#include "elementwise/elementwise.hpp"
#include "elementwise/map.cuh"
#include "tile/check.hpp"
#include "tile/packed.cuh"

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

/// A layer's values as they are once it is padded.
struct FlatLayer {
  Global<const float> weights;
  const float* bias;
  int bias_col;

  [[nodiscard]] __device__ Quad<float> fetch(int row, int col) const {
    if (row >= weights.rows) return {};
    return col == bias_col ? Quad<float>{{bias[row], 0, 0, 0}} : load_ragged(weights, row, col);
  }
};

template <typename T>
struct PadLayer : FlatLayer {
  Global<float> padded;
  Global<T> rounded;
  float* padded_bias;

  __device__ void finish(int row, int col, Quad<float> quad) const {
    store_quad(padded.at(row, col), quad);
    if (rounded.data == nullptr) return;
    store_quad(rounded.at(row, col), quad);
    if (col == padded.cols) padded_bias[row] = quad[0];
  }
};

__device__ uint2& operands_at(const PackedLayer& layer, int row, int col) {
  return *reinterpret_cast<uint2*>(layer.operands.at(row, col));
}

__device__ uint2& state_at(const PackedLayer& layer, int array, int row, int col) {
  const reference::PackedState& state = layer.state;
  return *reinterpret_cast<uint2*>(state.data + state.offset(row, col) + array * state.array_words);
}

struct PackLayer : FlatLayer {
  PackedLayer to;
  int array;

  __device__ void finish(int row, int col, Quad<float> quad) const {
    if (array > 0) {
      state_at(to, array, row, col) = tile::to_bits<__nv_bfloat16>(quad);
      return;
    }
    const auto [operands, remainders] = tile::SplitWeights::of(quad);
    operands_at(to, row, col) = operands;
    state_at(to, 0, row, col) = remainders;
    if (col == bias_col) to.bias[row] = quad[0];
  }
};

struct UnpackLayer {
  PackedLayer from;
  int array;
  Global<float> weights;
  float* bias;

  [[nodiscard]] __device__ Quad<float> fetch(int row, int col) const {
    const uint2 words = state_at(from, array, row, col);
    return array > 0 ? tile::widen_moments(words)
                     : tile::SplitWeights{operands_at(from, row, col), words}.joined();
  }
  __device__ void finish(int row, int col, Quad<float> quad) const {
    if (col == from.operands.cols) bias[row] = quad[0];
    store_ragged(weights, row, col, quad);
  }
};

}  // namespace

void pack_layer(Global<const float> weights, const float* bias, const PackedLayer& to, int array,
                cudaStream_t stream) {
  check(map_quads(PackLayer{{weights, bias, to.operands.cols}, to, array}, to.operands.rows,
                  to.operands.cols + 1, stream),
        "start a copy");
}

void unpack_layer(const PackedLayer& from, int array, Global<float> weights, float* bias,
                  cudaStream_t stream) {
  check(map_quads(UnpackLayer{from, array, weights, bias}, weights.rows, from.operands.cols + 1, stream),
        "start a copy");
}

template <typename T>
void pad_layer(Global<const float> weights, const float* bias, Global<float> padded, Global<T> rounded,
               float* padded_bias, cudaStream_t stream) {
  check(map_quads(PadLayer<T>{{weights, bias, padded.cols}, padded, rounded, padded_bias}, padded.rows,
                  padded.cols + 1, stream),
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
