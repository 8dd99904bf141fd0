#include "testbed/operation/gates/snapshot.hpp"

#include "perceptile/trainer.hpp"
#include "reference/linear.hpp"
#include "reference/loss.hpp"

namespace perceptile::testbed {

Split slice_of(const Split& split, std::size_t first, std::size_t count) {
  const std::size_t size = static_cast<std::size_t>(split.height) * split.width;
  Split slice{split.height, split.width, {}, {}};
  std::visit(
      [&]<typename Pixels>(const Pixels& all) {
        Pixels pixels;
        for (std::size_t i = first; i < first + count; ++i) {
          const auto image = all.begin() + i % split.count() * size;
          pixels.insert(pixels.end(), image, image + size);
          slice.labels.push_back(split.labels[i % split.count()]);
        }
        slice.pixels = std::move(pixels);
      },
      split.pixels);
  return slice;
}

Snapshot take_snapshot(const Dataset& data) {
  constexpr int rows = 64;
  constexpr int units = 48;
  Recipe recipe;
  recipe.layers = {units};
  const Dataset seen{data.name, data.class_names, slice_of(data.train, 0, 512), {}};
  const Model model = Trainer(recipe, Device::cpu(1)).fit(seen);
  const Network& net = model.network();
  const float* parameters = model.parameters().data();
  const Split batch = slice_of(data.train, 512, rows);

  const auto matrix = [](std::int64_t height, std::int64_t width) {
    return Tensor{.name = "", .rows = height, .cols = width, .values = std::vector<float>(height * width)};
  };
  Snapshot snapshot{matrix(rows, net.inputs()), matrix(units, net.inputs()), matrix(rows, units),
                    matrix(rows, units)};
  auto& [inputs, weights, z, deltas] = snapshot;
  inputs.values = model.inputs_for(batch);
  std::copy_n(parameters, weights.size(), weights.values.begin());
  reference::linear_forward(rows, net.inputs(), units, inputs.values.data(), parameters,
                            parameters + net.bias_offset(0), z.values.data());
  std::vector<float> scores = model.scores(inputs.values);
  std::vector<float> losses(rows);
  std::vector<float> errors(scores.size());
  reference::loss_and_delta<float>(rows, net.classes(), net.loss, net.output_activation(), 0, 1,
                                   scores.data(), batch.labels.data(), losses.data(), errors.data());
  reference::linear_backward(rows, units, net.classes(), errors.data(), parameters + net.weight_offset(1),
                             deltas.values.data());
  reference::activation_backward(deltas.size(), net.activation, z.values.data(), deltas.values.data(),
                                 deltas.values.data());
  return snapshot;
}

}  // namespace perceptile::testbed
