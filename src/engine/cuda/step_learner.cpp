#include "engine/cuda/step_learner.hpp"

#include <algorithm>
#include <utility>

#include "engine/cuda/gpu_machine.hpp"

namespace perceptile::cuda {
namespace {

abi::Batch batch_of(const Samples& samples, int first, int rows) {
  const Global<const float> inputs = samples.inputs<float>();
  return {rows,
          {inputs.at(first, 0), inputs.pitch},
          samples.labels + first,
          {samples.scores.at(first, 0), samples.scores.pitch}};
}

}  // namespace

StepLearner::StepLearner(Training& training, std::vector<Kernel> kernels)
    : training_(training),
      step_(std::make_unique<GpuMachine>(training.stream), training.network, training.recipe,
            std::move(kernels)) {}

void StepLearner::replay(const Samples& samples, int first, float rate) {
  const Stream& stream = training_.stream;
  const Global<const float> inputs = samples.inputs<float>();
  const int classes = samples.scores.cols;
  if (replay_.labels.size() == 0) {
    replay_.inputs = {Replay::steps, inputs.cols, inputs.pitch, stream};
    replay_.scores = {Replay::steps, classes, classes, stream};
    replay_.labels = {Replay::steps, stream};
  }
  if (!replay_.graph || replay_.rate != rate || replay_.moves != step_.moves()) {
    const Samples own{replay_.inputs.data(), samples.width, replay_.labels.data(), replay_.scores.all()};
    replay_.graph = Graph(stream, [&] {
      replay_.launches = launcher().record([&] {
        for (int i = 0; i < Replay::steps; ++i) step_.train(masters(), batch_of(own, i, 1), rate, 1);
      });
    });
    replay_.rate = rate;
    replay_.moves = step_.moves();
  }
  copy(replay_.inputs.data(), inputs.at(first, 0), Replay::steps * inputs.pitch, stream);
  copy(replay_.labels.data(), samples.labels + first, Replay::steps, stream);
  replay_.graph.launch(stream);
  launcher().count(replay_.launches);
  copy<float>(samples.scores.at(first, 0), replay_.scores.data(), std::size_t{Replay::steps} * classes,
              stream);
}

int StepLearner::train(const Samples& samples, std::span<const float> rates) {
  const int batch = std::min(training_.recipe.batch, samples.count());
  expect(samples.count());
  launcher().require_all_called();
  ++training_.version;
  int first = 0;
  for (; training_.recipe.online() && samples.count() - first >= Replay::steps; first += Replay::steps) {
    replay(samples, first, rates[0]);
    training_.steps += Replay::steps;
  }
  for (; first < samples.count(); first += batch) {
    step_.train(masters(), batch_of(samples, first, std::min(batch, samples.count() - first)),
                rates[rates.size() == 1 ? 0 : first / batch], ++training_.steps);
  }
  return samples.count();
}

void StepLearner::score(const float* parameters, const Samples& samples) {
  constexpr int most = 2048;
  for (int first = 0; first < samples.count(); first += most)
    step_.score(parameters, batch_of(samples, first, std::min(most, samples.count() - first)));
}

}  // namespace perceptile::cuda
