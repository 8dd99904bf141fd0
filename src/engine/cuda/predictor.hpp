// Inference on the tensor cores, from the 16-bit weights that a `TensorNet` trains with.
#pragma once

#include <array>
#include <optional>
#include <vector>

#include "engine/cuda/tensor_net.hpp"
#include "fused/fused.hpp"

namespace perceptile::cuda {

template <typename T>
class Predictor {
 public:
  Predictor(const Context& context, const TensorNet<T>& net);

  /// As `Learner::predict`. It leaves the net's activations alone.
  void predict(ConstMatrixView x, MatrixView y);

 private:
  void plan_for(int rows);
  [[nodiscard]] Global<T> buffer(int index, int rows, int cols);
  void predict_chunk(ConstMatrixView x, MatrixView y);

  const Context& context_;
  const TensorNet<T>& net_;
  int wide_layers_;         ///< all that come before the narrow ones
  fused::Stack<T> narrow_;  ///< the last layers, as far as they are narrow
  std::int64_t max_rows_;
  std::array<Buffer<T>, 2> buffers_;

  int planned_rows_ = 0;
  std::vector<std::optional<gemm::Plan>> plans_;  ///< none for a layer that has few rows
};

}  // namespace perceptile::cuda
