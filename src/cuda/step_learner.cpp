#include "cuda/step_learner.hpp"

#include <algorithm>
#include <utility>

#include "builtin.hpp"

namespace perceptile::cuda {
namespace {

template <typename Args>
void run(const perceptile_kernel& kernel, const Args& args, cudaStream_t stream) {
  if (kernel.supports(&args.dims) == 0)
    throw Error(std::string("the kernel '") + kernel.name + "' cannot take these sizes");
  check(static_cast<cudaError_t>(kernel.launch(&args, nullptr, stream)), "start a kernel");
}

perceptile_input in(Global<const float> matrix) { return {matrix.data, matrix.pitch}; }
perceptile_output out(Global<float> matrix) { return {matrix.data, matrix.pitch}; }

perceptile_dims dims_of(const Network& net, int layer, int rows) {
  const Activation activation = layer + 1 < net.layers() ? net.activation : net.output_activation();
  return {rows, net.inputs(layer), net.outputs(layer), static_cast<int>(activation),
          static_cast<int>(net.loss)};
}

}  // namespace

void StepLearner::reserve(int forward_rows, int backward_rows) {
  if (forward_rows <= forward_rows_ && backward_rows <= backward_rows_) return;
  forward_rows = std::max(forward_rows, std::exchange(forward_rows_, 0));
  backward_rows = std::max(backward_rows, std::exchange(backward_rows_, 0));
  const Network& net = training_.network;
  const Stream& stream = training_.stream;
  replay_.graph = {};
  layers_.clear();
  for (int layer = 0; layer < net.layers(); ++layer) {
    const auto matrix = [&](int rows) {
      return Matrix<float>(rows, net.outputs(layer), padded(net.outputs(layer)), stream);
    };
    layers_.push_back(
        {matrix(forward_rows), matrix(forward_rows), matrix(backward_rows), matrix(backward_rows)});
  }
  losses_ = {static_cast<std::size_t>(backward_rows), stream};
  if (backward_rows > 0 && training_.moment_count() > 0 && gradient_.size() == 0)
    gradient_ = {net.parameter_count(), stream};
  forward_rows_ = forward_rows;
  backward_rows_ = backward_rows;
}

void StepLearner::forward(const float* parameters, Global<const float> inputs, Global<float> scores) const {
  const Network& net = training_.network;
  for (int layer = 0; layer < net.layers(); ++layer) {
    run(builtin::linear_forward,
        perceptile_linear_forward_args{.dims = dims_of(net, layer, inputs.rows),
                                       .input = layer == 0 ? in(inputs) : in(layers_[layer - 1].output.all()),
                                       .weights = {parameters + net.weight_offset(layer), net.inputs(layer)},
                                       .bias = parameters + net.bias_offset(layer),
                                       .z = out(layer + 1 < net.layers() ? layers_[layer].z.all() : scores),
                                       .output = out(layers_[layer].output.all())},
        training_.stream);
  }
}

void StepLearner::step(Global<const float> inputs, const std::int32_t* labels, Global<float> scores,
                       float rate, std::int64_t number) const {
  const Network& net = training_.network;
  const Stream& stream = training_.stream;
  float* parameters = training_.parameters.data();
  const int rows = inputs.rows;
  const int last = net.layers() - 1;
  const auto constants = reference::step_constants<float>(training_.recipe.optimizer, rate, number);
  const bool plain = training_.moment_count() == 0;
  float* target = plain ? parameters : gradient_.data();

  forward(parameters, inputs, scores);
  run(builtin::loss,
      perceptile_loss_args{dims_of(net, last, rows), in(scores), labels, losses_.data(),
                           out(layers_[last].delta.all()), training_.recipe.label_smoothing,
                           1.0F / static_cast<float>(rows)},
      stream);
  for (int layer = last; layer >= 0; --layer) {
    const perceptile_dims dims = dims_of(net, layer, rows);
    const perceptile_input delta = in(layers_[layer].delta.all());
    if (layer > 0) {
      const Layer& below = layers_[layer - 1];
      run(builtin::linear_backward,
          perceptile_linear_backward_args{
              dims, delta, {parameters + net.weight_offset(layer), dims.inputs}, out(below.gradient.all())},
          stream);
      run(builtin::activation_backward,
          perceptile_activation_backward_args{dims_of(net, layer - 1, rows), in(below.z.all()),
                                              in(below.gradient.all()), out(below.delta.all())},
          stream);
    }
    run(builtin::weight_update,
        perceptile_weight_update_args{.dims = dims,
                                      .delta = delta,
                                      .input = layer == 0 ? in(inputs) : in(layers_[layer - 1].output.all()),
                                      .weights = {target + net.weight_offset(layer), dims.inputs},
                                      .bias = target + net.bias_offset(layer),
                                      .alpha = plain ? -rate : 1,
                                      .beta = plain ? constants.keep : 0},
        stream);
  }
  if (plain) return;
  elementwise::optimize(constants, training_.moment_count(), gradient_.data(), parameters,
                        training_.moments.data(), static_cast<std::int64_t>(net.parameter_count()), stream);
}

void StepLearner::replay(const Samples& samples, int first, float rate) {
  const Stream& stream = training_.stream;
  const Global<const float> inputs = samples.inputs<float>();
  const int classes = samples.scores.cols;
  if (replay_.labels.size() == 0) {
    replay_.inputs = {Replay::steps, inputs.cols, inputs.pitch, stream};
    replay_.scores = {Replay::steps, classes, classes, stream};
    replay_.labels = {Replay::steps, stream};
  }
  if (!replay_.graph || replay_.rate != rate) {
    replay_.graph = Graph(stream, [&] {
      for (int i = 0; i < Replay::steps; ++i) {
        step(replay_.inputs.all().slice(i, 1), replay_.labels.data() + i, replay_.scores.all().slice(i, 1),
             rate, 1);
      }
    });
    replay_.rate = rate;
  }
  copy(replay_.inputs.data(), inputs.at(first, 0), Replay::steps * inputs.pitch, stream);
  copy(replay_.labels.data(), samples.labels + first, Replay::steps, stream);
  replay_.graph.launch(stream);
  copy<float>(samples.scores.at(first, 0), replay_.scores.data(), std::size_t{Replay::steps} * classes,
              stream);
}

int StepLearner::train(const Samples& samples, std::span<const float> rates) {
  const int batch = std::min(training_.recipe.batch, samples.count());
  reserve(batch, batch);
  ++training_.version;
  int first = 0;
  for (; training_.recipe.online() && samples.count() - first >= Replay::steps; first += Replay::steps) {
    replay(samples, first, rates[0]);
    training_.steps += Replay::steps;
  }
  for (; first < samples.count(); first += batch) {
    const int rows = std::min(batch, samples.count() - first);
    step(samples.inputs<float>().slice(first, rows), samples.labels + first,
         samples.scores.slice(first, rows), rates[rates.size() == 1 ? 0 : first / batch], ++training_.steps);
  }
  return samples.count();
}

void StepLearner::score(const float* parameters, const Samples& samples) {
  const int most = std::min(samples.count(), 2048);
  reserve(most, 0);
  for (int first = 0; first < samples.count(); first += most) {
    const int rows = std::min(most, samples.count() - first);
    forward(parameters, samples.inputs<float>().slice(first, rows), samples.scores.slice(first, rows));
  }
}

}  // namespace perceptile::cuda
