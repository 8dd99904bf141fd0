// The fused output layer, element by element against double precision.
#include "fused/output_layer.hpp"

#include "gpu/products.hpp"
#include "reference/loss.hpp"

namespace perceptile::test {
namespace {

template <typename T>
void check_output_layer(Shape shape, Loss loss) {
  const auto [rows, outputs, units, lower] = shape;
  CAPTURE(rows, outputs, units, loss);
  constexpr float scale = 4;
  const cuda::Stream stream;
  Operands<T> in(stream, Layout::nt, shape, 2 / std::sqrt(units));
  Guarded<T> slopes(stream, rows, units);
  Guarded<float> bias(stream, 1, outputs);
  const Guarded<float> scores(stream, rows, outputs, Rows::dense);
  const Guarded<T> delta(stream, rows, outputs);
  const Guarded<T> delta_below(stream, rows, units);
  const std::vector<double> slope_values = slopes.randomise(5);
  const std::vector<double> biases = bias.randomise(6);
  const std::vector<std::int32_t> labels = random_labels(rows, outputs, 7);
  const cuda::Buffer<std::int32_t> labels_on_device(labels, stream);
  fused::train_output_layer<T>({.inputs = in.a.view(),
                                .slopes = slopes.view(),
                                .weights = in.b.view(),
                                .bias = bias.data(),
                                .loss = {loss, Activation::scaled_tanh, 0.1F},
                                .targets = labels_on_device.data(),
                                .delta_scale = scale,
                                .scores = scores.view(),
                                .delta = delta.view(),
                                .delta_below = delta_below.view()},
                               stream);

  for (std::size_t i = 0; i < in.sums.size(); ++i) in.sums[i] += biases[i % outputs];
  REQUIRE(budget_used(scores.get(), in.sums, summing_error(units)) <= 1);
  std::vector<double> deltas(in.sums.size());
  std::vector<double> losses(rows);
  reference::loss_and_delta<double>(rows, outputs, loss, Activation::scaled_tanh, 0.1F, scale, in.sums.data(),
                                    labels.data(), losses.data(), deltas.data());
  REQUIRE(budget_used(delta.get(), deltas, 1e-4, half_ulp<T>) <= 1);
  std::vector<double> below =
      product_of({delta.get(), outputs, 1}, {in.b.get(), 1, units}, rows, units, outputs);
  for (std::size_t i = 0; i < below.size(); ++i) below[i] *= slope_values[i];
  REQUIRE(budget_used(delta_below.get(), below, 1e-5, half_ulp<T>) <= 1);
}

}  // namespace

TEST_CASE("the fused output layer gives the scores and both deltas", "[sanitize]") {
  require_tensor_cores();
  for (const Shape shape : {Shape{1, 1, 8}, Shape{16, 16, 32}, Shape{37, 10, 264}, Shape{17, 3, 1024},
                            Shape{9, 13, 1032}, Shape{50, 8, 2344}}) {
    for (const Loss loss : {Loss::squared_error, Loss::cross_entropy}) {
      check_output_layer<__half>(shape, loss);
      check_output_layer<__nv_bfloat16>(shape, loss);
    }
  }
}

}  // namespace perceptile::test
