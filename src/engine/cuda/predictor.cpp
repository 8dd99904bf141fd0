#include "engine/cuda/predictor.hpp"

#include <algorithm>

#include "engine/cuda/fused_steps.hpp"
#include "engine/host_matrix.hpp"

namespace perceptile::cuda {

template <typename T>
Predictor<T>::Predictor(const Context& context, const TensorNet<T>& net)
    : context_(context), net_(net), wide_layers_(net.layers()) {
  const std::vector<int>& widths = context.network.widths;
  // More inputs or outputs than this are the GEMM's work.
  constexpr int max_side = 2 * fused::max_width;
  for (int first = net.layers() - 2; first >= 0 && std::max(widths[first], widths.back()) <= max_side;
       --first) {
    if (fused::plan_inference(context.card, std::span(widths).subspan(first), 1)) wide_layers_ = first;
  }
  narrow_ = stack_of(net, context.network.activation, wide_layers_);
  constexpr std::int64_t buffer_elements = 1 << 27;
  const int widest =
      *std::max_element(widths.begin(), widths.begin() + std::min(wide_layers_ + 1, net.layers()));
  max_rows_ = wide_layers_ == 0 ? 1 << 30 : buffer_elements / pitch_for(widest);
}

/// Choosing a plan takes the host about as long as launching it.
template <typename T>
void Predictor<T>::plan_for(int rows) {
  if (rows == planned_rows_) return;
  plans_.assign(wide_layers_, {});
  for (int index = 0; index < wide_layers_; ++index) {
    const Global<T> weights = net_.layer(index).rounded.all();
    if (fused::suits_few_rows(context_.card, rows, weights.cols, weights.rows)) continue;
    const tile::Shape shape{rows, weights.rows, weights.cols};
    plans_[index] = gemm::choose(context_.card, gemm::work_of<gemm::Infer<T>>({&shape, 1}));
  }
  if (wide_layers_ < net_.layers()) {
    narrow_.plan =
        fused::plan_inference(context_.card, std::span(context_.network.widths).subspan(wide_layers_), rows)
            .value();
  }
  planned_rows_ = rows;
}

template <typename T>
Global<T> Predictor<T>::buffer(int index, int rows, int cols) {
  const std::int64_t pitch = round_up(cols, 64);
  const auto count = static_cast<std::size_t>(rows * pitch);
  if (buffers_[index].size() < count) buffers_[index] = {count, context_.stream};
  return {buffers_[index].data(), rows, cols, pitch};
}

template <typename T>
void Predictor<T>::predict(ConstMatrixView x, MatrixView y) {
  for_even_chunks(x.rows, max_rows_, [&](std::int64_t first, std::int64_t rows) {
    predict_chunk(x.slice(first, rows), y.slice(first, rows));
  });
}

template <typename T>
void Predictor<T>::predict_chunk(ConstMatrixView x, MatrixView y) {
  const auto rows = static_cast<int>(x.rows);
  plan_for(rows);
  fused::Inputs<T> inputs = fused_inputs<T>(x);
  gemm::Infer<T> last{};
  y.element == Element::fp32 ? void(last.wide = global_of<float>(y)) : void(last.rounded = global_of<T>(y));

  for (int index = 0; index < wide_layers_; ++index) {
    const Global<const T> weights = net_.layer(index).rounded.all();
    gemm::Infer<T> epilogue = last;
    if (index + 1 < net_.layers())
      epilogue = {{}, nullptr, narrow_.activation, buffer(index % 2, rows, weights.rows), {}};
    epilogue.bias = net_.layer(index).bias.data();
    if (!plans_[index]) {
      fused::few_rows(context_.card, inputs, weights, epilogue, index > 0, context_.stream);
    } else {
      if (inputs.wide.data != nullptr || !inputs.rounded.aligned(16)) {
        const Global<T> staged = buffer(1, rows, static_cast<int>(x.columns));
        elementwise::transfer(std::array{reference::Transfer{x, view_of(staged)}}, nullptr, nullptr,
                              context_.stream);
        inputs = {.rounded = staged};
      }
      net_.launch(gemm::Product<gemm::Infer<T>>{.a = inputs.rounded,
                                                .b = weights.with_cols(inputs.rounded.cols),
                                                .epilogue = epilogue,
                                                .b_is_settled = index > 0},
                  {.plan = plans_[index]});
    }
    inputs = {.rounded = epilogue.rounded};
  }
  if (wide_layers_ < net_.layers())
    fused::infer(context_.card, narrow_, inputs, last, wide_layers_ > 0, context_.stream);
}

template class Predictor<__half>;
template class Predictor<__nv_bfloat16>;

}  // namespace perceptile::cuda
