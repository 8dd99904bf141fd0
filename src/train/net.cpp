#include "perceptile/net.hpp"

#include <fmt/format.h>

#include <utility>

#include "engine/host_matrix.hpp"
#include "model/features.hpp"
#include "model/model_file.hpp"
#include "perceptile/error.hpp"
#include "train/classes.hpp"
#include "train/device_net.hpp"
#include "train/initial_net.hpp"
#include "train/view_checks.hpp"
#include "util/files.hpp"
#include "util/finite.hpp"

namespace perceptile {
namespace {

using reference::Fault;

Device without_outside_kernels(const Device& device) {
  if (!device.kernels().empty())
    throw Error("a Net runs no outside kernels; train with them through a Trainer");
  return device;
}

DeviceNet of_sizes(Recipe recipe, const Device& device, int inputs, int outputs) {
  if (inputs < 1 || outputs < 1)
    throw Error(fmt::format("a net needs at least 1 input and 1 output, not {} and {}", inputs, outputs));
  if (outputs == 1 && recipe.loss == Loss::cross_entropy)
    throw Error("cross-entropy needs at least 2 classes; for one output, choose another loss");
  Pipeline pipeline{numbered_classes(outputs), InputKind::vectors};
  if (outputs == 1 || is_robust(recipe.loss)) pipeline.regress_unscaled();
  return {for_features(std::move(recipe), inputs), without_outside_kernels(device), std::move(pipeline)};
}

std::string tensor_name(const char* part) { return std::string(optimizer_prefix) + part; }
bool holds_state(const safetensors::File& file) { return file.tensors().contains(tensor_name("steps")); }

/// The CPU has `sweep`, but is slow at it, so only a net that `continues` keeps that engine there.
Recipe recipe_on(const Device& device, const Model& model, bool continues = false) {
  Recipe recipe = stored_recipe(model);
  const bool stays =
      device.is_cuda() || recipe.engine == Engine::step || (continues && recipe.engine == Engine::sweep);
  if (!stays) recipe.engine = Engine::automatic;
  return recipe;
}

/// Calls `write(tensors, metadata)`.
auto with_file_of(const DeviceNet& net, bool task_is_open, auto write) {
  const Model model = net.model(Weights::current);
  const BackendState state = net.backend().state();
  if (!all_finite(state.moments))
    throw Diverged(
        "the optimiser's moments are not finite, so it cannot go on; standardise inputs and targets that are "
        "huge");
  ModelFile file = file_of(model);
  const std::int64_t open = task_is_open ? 1 : 0;
  file.tensors[tensor_name("task_is_open")] = safetensors::view(std::span(&open, 1));
  file.metadata["format_version"] = std::to_string(newest_model_version);
  file.tensors[tensor_name("moments")] = safetensors::view(state.moments);
  file.tensors[tensor_name("steps")] = safetensors::view(std::span(&state.steps, 1));
  file.tensors[tensor_name("engine")] = safetensors::view(state.engine);
  return write(file.tensors, file.metadata);
}

}  // namespace

struct Net::State {
  DeviceNet net;
  /// Under squared error, a new net is a classifier until its first targets say otherwise.
  bool task_is_open;

  State(DeviceNet made, bool untrained) : net(std::move(made)), task_is_open(untrained && may_regress()) {
    net.backend().open_calls();
  }

  [[nodiscard]] bool may_regress() const {
    return net.pipeline().kind == InputKind::vectors && net.network().task == Task::classify &&
           net.network().loss == Loss::squared_error;
  }

  static Net load(const safetensors::File& file, const Device& device) {
    const Model model = model_in(file);
    Net loaded(model, device, recipe_on(device, model, holds_state(file)));
    if (holds_state(file)) loaded.state_->restore(file);
    return loaded;
  }

  void restore(const safetensors::File& file) {
    if (const std::string open = tensor_name("task_is_open"); file.tensors().contains(open))
      task_is_open = may_regress() && file.values<std::int64_t>(open) == std::vector<std::int64_t>{1};
    const std::vector<std::int64_t> steps = file.values<std::int64_t>(tensor_name("steps"));
    const std::vector<float> moments = file.values<float>(tensor_name("moments"));
    naming(file.name(), [&] {
      if (steps.size() != 1 || steps[0] < 0 || steps[0] > INT64_MAX / 4)
        throw Error("its number of steps is out of range");
      if (!all_finite(moments)) throw Error("some of its optimiser's moments are not finite");
      net.backend().restore({.parameters = net.backend().parameters(Weights::current),
                             .best = {},
                             .moments = moments,
                             .steps = steps[0],
                             .engine = file.values<std::int64_t>(tensor_name("engine"))});
    });
    net.backend().open_calls();
  }

  /// A regression's outputs are linear, which the engines must be made anew to learn.
  void become_regression() {
    Pipeline pipeline = net.pipeline();
    pipeline.regress_unscaled();
    if (net.backend().was_captured())
      throw Error(
          "a CUDA graph has captured this net as a classifier; train on floats once before capturing");
    const BackendState state = net.backend().state();
    DeviceNet regression(net.recipe(), net.device(), std::move(pipeline), state.parameters);
    regression.backend().restore(state);
    regression.backend().open_calls();
    net = std::move(regression);
  }

  void predict(ConstMatrixView x, MatrixView y, Accuracy accuracy, void* stream) const {
    require_pass(net.network(), x, y);
    net.backend().predict(x, y, accuracy, stream);
    if (x.memory == Memory::host) require_finite_outputs(y);
  }

  /// Before the host reads their values.
  void require_truly_on_host(std::initializer_list<ConstMatrixView> views) const {
    for (const ConstMatrixView& view : views) {
      if (view.memory == Memory::host && view.data != nullptr) net.backend().require_reachable(view);
    }
  }

  static void require_finite_outputs(ConstMatrixView y) {
    if (y.memory == Memory::host && first_rejected({.from = y, .check = Fault::loss}))
      throw Diverged("the net's outputs are not finite: it has diverged, or its inputs are too large");
  }
};

Net::Net(const Recipe& recipe, const Device& device, int inputs, int outputs)
    : state_(std::make_unique<State>(of_sizes(recipe, device, inputs, outputs), true)) {}

Net::Net(const Model& model, const Device& device) : Net(model, device, recipe_on(device, model)) {}

Net::Net(const Model& model, const Device& device, const Recipe& recipe)
    : state_(std::make_unique<State>(DeviceNet(recipe, without_outside_kernels(device), model),
                                     is_untrained(model))) {}

Net::Net(Net&&) noexcept = default;
Net& Net::operator=(Net&&) noexcept = default;
Net::~Net() = default;

void Net::save(const std::filesystem::path& file) const {
  with_file_of(state_->net, state_->task_is_open, [&](const auto& tensors, const auto& metadata) {
    safetensors::save(file, tensors, metadata);
  });
}

std::vector<std::byte> Net::save() const {
  return with_file_of(state_->net, state_->task_is_open, safetensors::to_bytes);
}

Net Net::load(const std::filesystem::path& file, const Device& device) {
  return State::load(safetensors::File(file, newest_model_version), device);
}

Net Net::load(std::span<const std::byte> saved, const Device& device) {
  return State::load(safetensors::File(saved, "the saved net", newest_model_version), device);
}

void Net::predict(ConstMatrixView x, MatrixView y, void* stream) const {
  state_->predict(x, y, Accuracy::fast, stream);
}

void Net::predict_fp32(ConstMatrixView x, MatrixView y, void* stream) const {
  state_->predict(x, y, Accuracy::exact, stream);
}

void Net::train(ConstMatrixView x, ConstMatrixView targets, float rate, void* stream) {
  train(x, targets, {}, rate, stream);
}

void Net::train(ConstMatrixView x, ConstMatrixView targets, ConstMatrixView weights, float rate,
                void* stream) {
  state_->require_truly_on_host({x, targets, weights});
  require_examples(network(), {x, targets, weights});
  require_rate(rate);
  if (x.rows == 0) return;
  if (state_->task_is_open && !is_integer(targets.element)) state_->become_regression();
  state_->task_is_open = false;
  state_->net.backend().train({x, targets, weights}, rate, stream);
}

StepStats Net::take_stats(void* stream) {
  const Tally sums = state_->net.backend().take_tally(stream);
  return {.loss = sums.rows > 0 ? sums.loss / static_cast<double>(sums.rows) : 0, .errors = sums.errors};
}

void Net::forward(ConstMatrixView x, MatrixView y, void* stream) {
  require_pass(network(), x, y);
  state_->require_truly_on_host({x});
  require_values(x, Fault::input);
  state_->net.backend().forward(x, y, stream);
  if (x.memory == Memory::host) State::require_finite_outputs(y);
}

void Net::backward(ConstMatrixView dy, void* stream) { backward(dy, {}, stream); }

void Net::backward(ConstMatrixView dy, MatrixView dx, void* stream) {
  require_floats("dy", dy, std::nullopt, network().classes());
  if (dx.data != nullptr || dx.rows != 0) require_floats("dx", dx, dy.rows, network().inputs());
  state_->require_truly_on_host({dy});
  require_values(dy, Fault::gradient);
  state_->net.backend().backward(dy, dx, stream);
}

void Net::update(float rate, void* stream) {
  require_rate(rate);
  state_->net.backend().update(rate, stream);
}

void Net::gradient(MatrixView flat, void* stream) {
  require_flat(network(), flat);
  state_->net.backend().gradient(flat, stream);
}

void Net::set_parameters(ConstMatrixView flat, void* stream) {
  require_flat(network(), flat);
  state_->require_truly_on_host({flat});
  if (flat.memory == Memory::host && first_rejected({.from = flat, .check = Fault::loss}))
    throw Error("a parameter is not finite");
  state_->net.backend().set_parameters(flat, stream);
}

Model Net::model() const { return state_->net.model(Weights::current); }
const Network& Net::network() const { return state_->net.network(); }
const Recipe& Net::recipe() const { return state_->net.recipe(); }
bool Net::was_captured() const { return state_->net.backend().was_captured(); }
const Device& Net::device() const { return state_->net.device(); }

}  // namespace perceptile
