// The fp32 kernels, through the kernel ABI, against the reference loops in double.
#include "builtin.hpp"
#include "deform/deform.hpp"
#include "elementwise/elementwise.hpp"
#include "gpu/guarded.hpp"
#include "reference/deform.hpp"
#include "reference/deform_abi.hpp"
#include "reference/linear.hpp"
#include "reference/loss.hpp"

namespace perceptile::test {
namespace {

perceptile_input in(const Guarded<float>& matrix) { return {matrix.data(), matrix.view().pitch}; }
perceptile_output out(const Guarded<float>& matrix) { return {matrix.data(), matrix.view().pitch}; }

template <typename Args>
void run(const perceptile_kernel& kernel, const Args& args, const cuda::Stream& stream) {
  REQUIRE(kernel.supports(&args.dims) == 1);
  const Guarded<float> workspace(stream, 1, static_cast<int>(kernel.workspace_bytes(&args.dims) / 4));
  REQUIRE(kernel.launch(&args, workspace.data(), stream) == cudaSuccess);
  static_cast<void>(workspace.get());
}

void check_layer(int rows, int inputs, int outputs, Activation activation, Rows alignment) {
  CAPTURE(rows, inputs, outputs, activation, alignment);
  const cuda::Stream stream;
  const perceptile_dims dims{rows, inputs, outputs, static_cast<int>(activation), 0};
  const auto matrix = [&](int height, int width) { return Guarded<float>(stream, height, width, alignment); };
  auto input = matrix(rows, inputs);
  auto weights = matrix(outputs, inputs);
  auto bias = matrix(1, outputs);
  auto z = matrix(rows, outputs);
  auto output = matrix(rows, outputs);
  auto delta = matrix(rows, outputs);
  auto gradient = matrix(rows, inputs);
  const auto x = input.randomise(1);
  auto w = weights.randomise(2);
  auto b = bias.randomise(3);
  const auto d = delta.randomise(4);

  std::vector<double> want(z.size());
  run(builtin::linear_forward,
      perceptile_linear_forward_args{dims, in(input), in(weights), bias.data(), out(z), out(output)}, stream);
  reference::linear_forward(rows, inputs, outputs, x.data(), w.data(), b.data(), want.data());
  const std::vector<double> got_z = z.get();
  REQUIRE(budget_used(got_z, want, summing_error(inputs)) <= 1);
  reference::activation_forward(std::ssize(want), activation, got_z.data(), want.data());
  REQUIRE(budget_used(output.get(), want, 1e-6, 1e-6) <= 1);
  output.poison();
  run(builtin::activation_forward, perceptile_activation_forward_args{dims, in(z), out(output)}, stream);
  REQUIRE(budget_used(output.get(), want, 1e-6, 1e-6) <= 1);

  output.poison();
  run(builtin::activation_backward, perceptile_activation_backward_args{dims, in(z), in(delta), out(output)},
      stream);
  reference::activation_backward(std::ssize(want), activation, got_z.data(), d.data(), want.data());
  REQUIRE(budget_used(output.get(), want, 4e-6) <= 1);

  want.resize(gradient.size());
  run(builtin::linear_backward, perceptile_linear_backward_args{dims, in(delta), in(weights), out(gradient)},
      stream);
  reference::linear_backward(rows, inputs, outputs, d.data(), w.data(), want.data());
  REQUIRE(budget_used(gradient.get(), want, summing_error(outputs)) <= 1);

  for (const float beta : {0.75F, 0.0F}) {
    if (beta == 0) weights.poison(), bias.poison();
    run(builtin::weight_update,
        perceptile_weight_update_args{dims, in(delta), in(input), out(weights), bias.data(), -0.5F, beta},
        stream);
    reference::weight_update<double>(rows, inputs, outputs, -0.5, beta, d.data(), x.data(), w.data(),
                                     b.data());
    REQUIRE(budget_used(weights.get(), w, summing_error(rows)) <= 1);
    REQUIRE(budget_used(bias.get(), b, summing_error(rows)) <= 1);
  }
}

void check_product(int rows, int cols, int depth, int layout, Rows alignment) {
  CAPTURE(rows, cols, depth, layout, alignment);
  const cuda::Stream stream;
  Guarded<float> a(stream, layout == PERCEPTILE_TN ? depth : rows, layout == PERCEPTILE_TN ? rows : depth,
                   alignment);
  Guarded<float> b(stream, layout == PERCEPTILE_NT ? cols : depth, layout == PERCEPTILE_NT ? depth : cols,
                   alignment);
  const Guarded<float> c(stream, rows, cols, alignment);
  const auto left = a.randomise(1);
  const auto right = b.randomise(2);
  run(builtin::product, perceptile_gemm_args{{rows, depth, cols, 0, layout}, in(a), in(b), out(c), 1, 0},
      stream);
  const auto want = product_of(layout == PERCEPTILE_TN ? Strided{left, 1, rows} : Strided{left, depth, 1},
                               layout == PERCEPTILE_NT ? Strided{right, depth, 1} : Strided{right, 1, cols},
                               rows, cols, depth);
  REQUIRE(budget_used(c.get(), want, summing_error(depth)) <= 1);
}

template <typename Pixel>
void check_deformation(int height, int width, const InputMapping& grid, const Deformation& limits, int rows) {
  CAPTURE(height, width, grid.height, grid.width, limits.enabled, limits.stroke);
  constexpr int first = 5;
  const int count = rows + 11;
  const int pixels = grid.height * grid.width;
  const cuda::Stream stream;
  const auto images = random_values<Pixel>(count * height * width, 1, 0, sizeof(Pixel) == 1 ? 255 : 1);
  const auto labels = random_labels(count, 10, 2);
  const cuda::Buffer<Pixel> device_images(images, stream);
  const cuda::Buffer<std::int32_t> device_labels(labels, stream);
  const cuda::Buffer<std::int32_t> picked(rows, stream);
  const Guarded<float> output(stream, rows, pixels, Rows::misaligned);
  constexpr std::uint64_t seed = 0x1234567890abcdef;
  run(builtin::deform,
      perceptile_deform_args{
          {rows, height * width, pixels, 0, sizeof(Pixel) == 1 ? PERCEPTILE_UINT8 : PERCEPTILE_FP32},
          device_images.data(),
          device_labels.data(),
          out(output),
          picked.data(),
          count,
          first,
          height,
          width,
          grid.height,
          grid.width,
          seed,
          3,
          1,
          1,
          grid.scale,
          grid.offset,
          reference::to_abi(limits)},
      stream);
  std::vector<float> want(output.size());
  std::vector<std::int32_t> want_labels;
  for (int row = 0; row < rows; ++row) {
    const std::uint32_t sample = reference::shuffled(seed, 3, count, first + row);
    want_labels.push_back(labels[sample]);
    reference::deform(reference::Image<Pixel>{&images[sample * height * width], height, width}, grid, limits,
                      {seed, 3, sample}, reference::has_narrow_angle(labels[sample]), &want[row * pixels]);
  }
  REQUIRE(picked.download(stream) == want_labels);
  REQUIRE(max_error(output.get(), want) <= 1e-4);
}

}  // namespace

TEST_CASE("a layer's operations are right for one row and for batches at any alignment", "[sanitize]") {
  require_gpu();
  for (const Rows alignment : {Rows::aligned, Rows::misaligned}) {
    check_layer(1, 1, 1, Activation::identity, alignment);
    check_layer(1, 841, 131, Activation::scaled_tanh, alignment);
    check_layer(1, 15, 1031, Activation::relu, alignment);
    check_layer(2, 63, 65, Activation::tanh, alignment);
    check_layer(67, 129, 10, Activation::silu, alignment);
  }
}

TEST_CASE("a layer's operations are right for 70000 rows") {
  require_gpu();
  check_layer(70000, 9, 5, Activation::scaled_tanh, Rows::aligned);
  check_layer(2047, 33, 2049 - 256, Activation::silu, Rows::aligned);  // the large tile
}

TEST_CASE("the fp32 product is right in each layout with both of its tiles", "[sanitize]") {
  require_gpu();
  for (const int layout : {PERCEPTILE_NT, PERCEPTILE_NN, PERCEPTILE_TN}) {
    for (const Rows alignment : {Rows::aligned, Rows::misaligned}) {
      check_product(1, 1, 1, layout, alignment);
      check_product(63, 65, 33, layout, alignment);
      check_product(127, 131, 257, layout, alignment);
    }
    check_product(1921, 2047, 17, layout, Rows::aligned);
  }
}

TEST_CASE("both losses and their gradients are right for any number of classes", "[sanitize]") {
  require_gpu();
  const Rows alignment = GENERATE(Rows::dense, Rows::misaligned);
  const cuda::Stream stream;
  for (const auto& [rows, classes] :
       {std::pair(1, 1), {1, 10}, {257, 2}, {40001, 10}, {301, 100}, {33, 64}, {19, 1000}, {9, 1601}}) {
    for (const Loss kind : {Loss::squared_error, Loss::cross_entropy}) {
      CAPTURE(rows, classes, kind);
      Guarded<float> z(stream, rows, classes, alignment);
      const Guarded<float> delta(stream, rows, classes, alignment);
      const Guarded<float> loss(stream, 1, rows);
      const double centre = kind == Loss::cross_entropy ? 100 : 0;  // exp would overflow without the maximum
      const auto scores = z.set(random_values<double>(z.size(), 1, centre - 4, centre + 4));
      const auto labels = random_labels(rows, classes, 2);
      const cuda::Buffer<std::int32_t> device_labels(labels, stream);
      run(builtin::loss,
          perceptile_loss_args{{rows, 0, classes, PERCEPTILE_SCALED_TANH, static_cast<int>(kind)},
                               in(z),
                               device_labels.data(),
                               loss.data(),
                               out(delta),
                               0.1F,
                               0.5F},
          stream);
      std::vector<double> want_loss(rows);
      std::vector<double> want_delta(z.size());
      reference::loss_and_delta<double>(rows, classes, kind, Activation::scaled_tanh, 0.1F, 0.5,
                                        scores.data(), labels.data(), want_loss.data(), want_delta.data());
      REQUIRE(budget_used(loss.get(), want_loss, 2e-6, 2e-6) <= 1);
      REQUIRE(budget_used(delta.get(), want_delta, 1e-6) <= 1);

      const cuda::Buffer<elementwise::Tally> parts(elementwise::tally_parts, stream);
      elementwise::tally({kind, Activation::scaled_tanh, 0.1F}, z.view(), device_labels.data(), parts.data(),
                         stream);
      elementwise::Tally left{};
      for (int row = 0; row < rows; ++row) {
        left.loss += want_loss[row];
        left.errors += reference::best_class(classes, &scores[row * classes]) != labels[row] ? 1 : 0;
      }
      const double total = left.loss;
      for (const elementwise::Tally& part : parts.download(stream))
        left = {left.loss - part.loss, left.errors - part.errors};
      REQUIRE(std::abs(left.loss) <= 1e-5 * total);
      REQUIRE(left.errors == 0);
    }
  }
}

TEST_CASE("the GPU deforms with the same draws as the reference", "[sanitize]") {
  require_gpu();
  check_deformation<std::uint8_t>(28, 28, {}, {}, 40);
  check_deformation<std::uint8_t>(28, 28, {29, 29, 3.4F, -0.425F}, {.shear = 15, .shift = 1, .stroke = 0.6F},
                                  40);
  check_deformation<float>(17, 45, {23, 37}, {}, 7);
  check_deformation<float>(9, 9, {29, 29}, {.enabled = false}, 7);
  check_deformation<std::uint8_t>(1, 1, {1, 1}, {}, 3);
  check_deformation<std::uint8_t>(40, 40, {61, 67}, {.stroke = 0.6F}, 3);  // too large for shared memory
}

TEST_CASE("a deformation that runs past its split is refused") {
  require_gpu();
  perceptile_deform_args args{};
  args.dims = {2, 1, 1, 0, PERCEPTILE_UINT8};
  args.count = 1;
  REQUIRE(builtin::deform.launch(&args, nullptr, nullptr) == cudaErrorInvalidValue);
}

}  // namespace perceptile::test
