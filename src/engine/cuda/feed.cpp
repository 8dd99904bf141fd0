#include "engine/cuda/feed.hpp"

#include <algorithm>

#include "builtin.hpp"
#include "deform/deform.hpp"

namespace perceptile::cuda {
namespace {

std::int64_t row_bytes(const Network& network, perceptile_type type) {
  return pitch_for(network.inputs()) * abi::element_bytes(type);
}

}  // namespace

Learner::Input Context::input(perceptile_type type) const {
  constexpr std::int64_t budget = 128 << 20;
  const std::int64_t fitting = budget / (row_bytes(network, type) + std::int64_t{4} * network.classes());
  return {type,
          std::max(std::min<std::int64_t>(fitting, 1 << 17) / recipe.batch, std::int64_t{1}) * recipe.batch};
}

/// Calls `body` with the first rows of the inputs, as a matrix of their type.
template <typename Body>
void Feed::with_inputs(int rows, Body body) const {
  const int width = network_.inputs();
  const auto as = [&]<typename T>(T /*kind*/) {
    body(Global<T>{reinterpret_cast<T*>(inputs_.data()), rows, width, pitch_for(width)});
  };
  if (type_ == PERCEPTILE_FP16) return as(__half{});
  if (type_ == PERCEPTILE_BF16) return as(__nv_bfloat16{});
  as(float{});
}

void Feed::reserve(int rows) {
  if (labels_.size() >= static_cast<std::size_t>(rows)) return;
  labels_ = {};  // so that a failure below leaves this empty, not half grown
  inputs_ = {};
  inputs_ = {static_cast<std::size_t>(rows * row_bytes(network_, type_)), stream_};
  scores_ = {static_cast<std::size_t>(rows) * network_.classes(), stream_};
  labels_ = {static_cast<std::size_t>(rows), stream_};
  if (type_ == PERCEPTILE_FP32) return;  // those engines keep the biases apart
  with_inputs(rows, [&]<typename T>(Global<T> inputs) {
    elementwise::fill(Global<T>{inputs.data + padded(inputs.cols), rows, 1, inputs.pitch}, 1, stream_);
  });
}

Targets Feed::gather_targets(const LoadedSplit& split, reference::SampleOrder order, std::int64_t first,
                             int rows) {
  if (!order.shuffle) return split.targets.from(first);
  const int count = static_cast<int>(split.count);
  if (split.targets.are_labels()) {
    elementwise::gather({reinterpret_cast<const float*>(split.targets.labels), count, 1, 1}, order, first,
                        Global<float>{reinterpret_cast<float*>(labels_.data()), rows, 1, 1}, stream_);
    return labels_.data();
  }
  const int classes = network_.classes();
  if (targets_.size() < scores_.size()) targets_ = {scores_.size(), stream_};
  elementwise::gather({split.targets.values, count, classes, split.targets.pitch}, order, first,
                      Global<float>{targets_.data(), rows, classes, classes}, stream_);
  return {targets_.data(), classes};
}

Batch Feed::reserved_batch(int rows) {
  reserve(rows);
  return {.rows = rows,
          .type = type_,
          .inputs = inputs_.data(),
          .width = network_.inputs(),
          .pitch = pitch_for(network_.inputs()),
          .targets = labels_.data(),
          .scores = scores_.data(),
          .classes = network_.classes()};
}

StagedBatch Feed::empty_batch(int rows) {
  const Batch batch = reserved_batch(rows);
  if (targets_.size() < scores_.size()) targets_ = {scores_.size(), stream_};
  if (weights_.size() < labels_.size()) weights_ = {labels_.size(), stream_};
  return {batch, labels_.data(), targets_.data(), weights_.data()};
}

Batch Feed::fetch(const LoadedSplit& split, const Presentation& presentation, std::int64_t first, int rows,
                  abi::Launcher* launcher) {
  Batch batch = reserved_batch(rows);
  const int width = network_.inputs();
  if (!split.images) {
    const reference::SampleOrder order = presentation.order(recipe_, split.count);
    const Global<const float> table{static_cast<const float*>(split.values.get()),
                                    static_cast<int>(split.count), width, width};
    with_inputs(rows, [&](auto inputs) { elementwise::gather(table, order, first, inputs, stream_); });
    batch.targets = gather_targets(split, order, first, rows);
    return batch;
  }

  if (!split.targets.are_labels())
    batch.targets = gather_targets(split, presentation.order(recipe_, split.count), first, rows);
  const perceptile_deform_args call =
      deform_call(split, recipe_, presentation, first, rows, {batch.inputs, batch.pitch}, labels_.data());
  if (launcher != nullptr && launcher->outside(call) != nullptr) {
    launcher->run(call);
    return batch;
  }
  const auto needed = static_cast<std::size_t>(builtin::deform.workspace_bytes(&call.dims));
  if (call.deformation.enabled != 0 && workspace_.size() < needed) workspace_ = {needed, stream_};
  check(deform::launch(call, {.output = type_, .alike = presentation.alike}, workspace_.data(), stream_),
        "start the deformation");
  return batch;
}

}  // namespace perceptile::cuda
