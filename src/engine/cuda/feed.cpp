#include "engine/cuda/feed.hpp"

#include <algorithm>

#include "builtin.hpp"
#include "deform/deform.hpp"

namespace perceptile::cuda {

std::int64_t Feed::row_bytes() const {
  return pitch_for(training_.network.inputs()) * (type_ == PERCEPTILE_FP32 ? 4 : 2);
}

int Feed::chunk() const {
  constexpr std::int64_t budget = 128 << 20;
  const std::int64_t batch = training_.recipe.batch;
  const std::int64_t fitting = budget / (row_bytes() + std::int64_t{4} * training_.network.classes());
  return static_cast<int>(std::max(std::min<std::int64_t>(fitting, 1 << 17) / batch, std::int64_t{1}) *
                          batch);
}

void Feed::reserve(int count) {
  if (labels_.size() >= static_cast<std::size_t>(count)) return;
  const Stream& stream = training_.stream;
  labels_ = {};  // so that a failure below leaves this empty, not half grown
  inputs_ = {};
  inputs_ = {static_cast<std::size_t>(count * row_bytes()), stream};
  scores_ = {static_cast<std::size_t>(count) * training_.network.classes(), stream};
  labels_ = {static_cast<std::size_t>(count), stream};

  const int width = training_.network.inputs();
  const auto set_ones = [&]<typename T>(T* inputs) {
    elementwise::fill(Global<T>{inputs + padded(width), count, 1, pitch_for(width)}, 1, stream);
  };
  if (type_ == PERCEPTILE_FP16) set_ones(reinterpret_cast<__half*>(inputs_.data()));
  if (type_ == PERCEPTILE_BF16) set_ones(reinterpret_cast<__nv_bfloat16*>(inputs_.data()));
}

Samples Feed::next(const DeviceImages& images, const Treatment& treatment, std::int64_t first, int count,
                   abi::Launcher* launcher) {
  reserve(count);
  const InputMapping& grid = treatment.grid;
  const int width = training_.network.inputs();
  const int classes = training_.network.classes();
  if (std::int64_t{grid.height} * grid.width != width)
    throw Error("the recipe's grid does not match the net's inputs");
  const abi::Images stored{images.pixels.data(), images.type,  images.labels.data(), images.count(),
                           images.height,        images.width, images.digits};
  const perceptile_deform_args args = abi::deform_call(stored, training_.recipe, treatment, first, count,
                                                       {inputs_.data(), pitch_for(width)}, labels_.data());
  if (launcher != nullptr && launcher->outside(args) != nullptr) {
    launcher->run(args);
  } else {
    const auto needed = static_cast<std::size_t>(builtin::deform.workspace_bytes(&args.dims));
    if (args.deformation.enabled != 0 && workspace_.size() < needed) workspace_ = {needed, training_.stream};
    check(deform::launch(args, {.output = type_, .alike = treatment.alike}, workspace_.data(),
                         training_.stream),
          "start the deformation");
  }
  return {inputs_.data(), width, labels_.data(), {scores_.data(), count, classes, classes}};
}

}  // namespace perceptile::cuda
