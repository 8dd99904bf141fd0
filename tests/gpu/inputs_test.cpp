// A split's way into a net on the GPU, against the CPU's.
#include "engine/cuda/feed.hpp"
#include "gpu/problems.hpp"
#include "perceptile/committee.hpp"
#include "train/device_split.hpp"
#include "train/initial_net.hpp"

namespace perceptile::test {
namespace {

/// `roundoff` is that of T.
template <typename T>
void check_feed(const Recipe& recipe, double roundoff, const Split& images = digits()) {
  const Network net = network_of(recipe, 10);
  require_gpu();
  const auto backend = make_backend(net, recipe, Device::cuda());
  const auto split = backend->load(images, true);
  constexpr int epoch = 3, first = 5, count = 50;
  const cuda::Stream stream;
  cuda::Feed feed(net, recipe, stream, cuda::type_of<T>);
  const Batch batch = feed.fetch(*split, {.epoch = epoch}, first, count);

  std::vector<T> stored(static_cast<std::size_t>(count) * net.inputs());
  for (int row = 0; row < count; ++row)
    cuda::copy(&stored[row * net.inputs()], cuda::inputs_of<T>(batch).at(row, 0), net.inputs(), stream);
  stream.wait();
  std::vector<double> got(stored.size());
  std::ranges::transform(stored, got.begin(), [](T value) { return static_cast<float>(value); });
  std::vector<float> want(stored.size());
  cpu::deform({&images, &recipe, epoch, true}, first, want);
  // The testbed's bound for these sizes, in which the rounding of positions dominates.
  const double gain = 1.5 * 1.375 * (1 + recipe.deformation.contrast);
  const double absolute =
      16 * recipe.input.scale * 0x1p-24 * (28 + 29 + recipe.deformation.alpha.high) * gain;
  REQUIRE(budget_used(got, widened(want), absolute, roundoff) <= 1);

  std::vector<std::int32_t> labels(count);
  cuda::copy(labels.data(), batch.targets.labels, count, stream);
  stream.wait();
  const cpu::Epoch order{&images, &recipe, epoch, true};
  for (int row = 0; row < count; ++row) REQUIRE(labels[row] == images.labels[order.sample(first + row)]);
}

}  // namespace

TEST_CASE("the GPU deforms digits as the CPU does in each interpolation and type", "[sanitize]") {
  Recipe recipe;
  recipe.layers = {};
  recipe.engine = Engine::step;
  recipe.input.interpolation = GENERATE(Interpolation::bilinear, Interpolation::bicubic);
  recipe.deformation =
      GENERATE(Deformation{.enabled = false}, Deformation{},
               Deformation{.shear = 15, .shift = 1, .stroke = 0.6F, .contrast = 0.3F, .noise = 0.2F});
  CAPTURE(recipe.to_json());
  check_feed<float>(recipe, 0);
  check_feed<__half>(recipe, 0x1p-11);
  check_feed<__nv_bfloat16>(recipe, 0x1p-8);
}

TEST_CASE("the GPU deforms digits onto larger grids as the CPU does", "[sanitize]") {
  Recipe recipe;
  recipe.layers = {};
  recipe.engine = Engine::step;
  // The field is padded or not, in a warp's or a block's shared memory, or in the workspace.
  recipe.input =
      GENERATE(InputMapping{30, 32}, InputMapping{47, 48}, InputMapping{55, 55}, InputMapping{72, 80},
               InputMapping{96, 64}, InputMapping{70, 144}, InputMapping{120, 140});
  recipe.deformation = {.stroke = 0.6F, .noise = 0.2F};
  CAPTURE(recipe.input.height, recipe.input.width);
  check_feed<float>(recipe, 0);
}

TEST_CASE("images of the grid's size reach the GPU's inputs as they do the CPU's", "[sanitize]") {
  const auto [height, width] =
      GENERATE(std::pair{1, 1}, std::pair{5, 7}, std::pair{28, 28}, std::pair{67, 64});
  const std::vector<float> floats = random_values(std::size_t{60} * height * width, 1, 0, 1);
  std::vector<std::uint8_t> bytes(floats.size());
  std::ranges::transform(floats, bytes.begin(),
                         [](float value) { return static_cast<std::uint8_t>(255 * value); });
  const Split images{height, width, GENERATE(false, true) ? Split::Pixels(bytes) : Split::Pixels(floats),
                     random_labels(60, 10, 2)};
  Recipe recipe;
  recipe.layers = {};
  recipe.engine = Engine::step;
  recipe.input = {height, width, 1.7F, 0.3F};
  recipe.deformation.enabled = false;
  CAPTURE(height, width, images.pixels.index());
  check_feed<float>(recipe, 0, images);
  check_feed<__half>(recipe, 0x1p-11, images);
  check_feed<__nv_bfloat16>(recipe, 0x1p-8, images);
}

TEST_CASE("averaging over deformations gives the same confidences on the GPU as on the CPU") {
  require_gpu();
  const Network net{{841, 10}, Activation::relu, GENERATE(Loss::cross_entropy, Loss::squared_error)};
  const InputMapping input{.interpolation = GENERATE(Interpolation::bilinear, Interpolation::bicubic)};
  const Committee committee(
      Model(net, random_values(net.parameter_count(), 1, -0.05, 0.05), input, numbered_classes(10)));
  const auto confidences = [&](const Device& device, std::uint64_t seed) {
    std::vector<float> all;
    for (const auto& [best, second] : committee.guess(digits(), device, {.count = 3, .seed = seed}))
      all.insert(all.end(), {best.confidence, second.confidence});
    return all;
  };
  const std::vector<float> on_gpu = confidences(Device::cuda(), 5);
  REQUIRE(max_error(on_gpu, confidences(Device::cpu(), 5)) <= 1e-4);
  REQUIRE(max_error(on_gpu, confidences(Device::cpu(), 6)) >= 1e-2);
}

}  // namespace perceptile::test
