#pragma once

#include "engine/cuda/tensor_net.hpp"
#include "gemm/sweep_epilogues.hpp"
#include "online/block_length.hpp"
#include "online/sweep.hpp"

namespace perceptile::cuda {

/// A net's matrices for the `sweep` engine, and the launches of one sweep.
class SweepNet {
 public:
  explicit SweepNet(const Context& context);

  void load(FlatWeights flat) { net_.load(flat); }
  void store(FlatWeights flat) { net_.store(flat); }

  /// On the device.
  [[nodiscard]] online::SweepState* state() const { return state_.data(); }

  /// One sweep over blocks of at most `length`, and the commit if that is its verdict.
  void enqueue_sweep(int length);

  void score(const Batch& batch);

 private:
  using Gram = gemm::Product<gemm::LowerGram>;

  static constexpr int longest = online::block_lengths.back();
  static_assert(longest <= TensorNet<__half>::min_rows);

  template <typename Epilogue>
  [[nodiscard]] gemm::Product<Epilogue> forward(int layer, const Epilogue& epilogue) const;
  [[nodiscard]] gemm::Product<gemm::HiddenOutputs> hidden_layer(int index) const;
  [[nodiscard]] gemm::Product<gemm::ScoresOrGram> output_layer() const;
  /// As reference::slope_from_saved takes it.
  [[nodiscard]] Global<const __half> saved(int hidden_layer) const;
  /// Turns a forward product into a sweep's.
  template <typename Epilogue>
  [[nodiscard]] gemm::Product<Epilogue> corrected(int layer, gemm::Product<Epilogue> product) const;
  [[nodiscard]] gemm::Factor log_keep() const;
  /// The part of a Gram matrix's storage that the bound rows use.
  [[nodiscard]] Global<__half> square(const Matrix<__half>& storage) const;
  [[nodiscard]] Gram gram_of(Global<const __half> rows, const Matrix<__half>& storage,
                             const int* gate = nullptr) const;

  void enqueue_solve() const;
  void enqueue_grams() const;
  void enqueue_backward(int layer) const;
  void enqueue_commit() const;

  const Context& context_;
  TensorNet<__half> net_;
  int last_;
  Buffer<online::SweepState> state_;
  Matrix<__half> block_;
  Matrix<float> scores_;
  Buffer<std::byte> solve_workspace_;
  Matrix<__half> output_gram_, hidden_gram_;  ///< the solve's
  std::vector<Matrix<__half>> input_grams_;   ///< for each layer
  std::vector<Matrix<__half>> delta_grams_;   ///< for each but the first
};

}  // namespace perceptile::cuda
