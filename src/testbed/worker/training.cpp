#include "testbed/worker/training.hpp"

#include "engine/abi/launcher.hpp"
#include "perceptile/perceptile.hpp"
#include "util/stopwatch.hpp"

namespace perceptile::testbed {
namespace {

Dataset dataset_of(const TrainingJob& job) {
  Dataset data;
  data.name = "testbed";
  data.class_names = job.class_names;
  data.train.height = job.height;
  data.train.width = job.width;
  data.train.pixels = job.intensities.empty() ? Split::Pixels(job.pixels) : Split::Pixels(job.intensities);
  data.train.labels = job.labels;
  return data;
}

Trainer trainer_for(const TrainingJob& job, const Device& device) {
  const Recipe recipe = Recipe::from_json(job.recipe);
  if (job.parameters.empty()) return {recipe, device};
  Network net{{recipe.input.height * recipe.input.width}, recipe.activation, recipe.loss};
  net.widths.insert(net.widths.end(), recipe.layers.begin(), recipe.layers.end());
  net.widths.push_back(static_cast<int>(job.class_names.size()));
  return {recipe, device, Model(net, job.parameters, recipe.input, job.class_names)};
}

}  // namespace

TrainingResult run_training(const TrainingJob& job, const Device& device) {
  const auto launches = [&] { return device.kernels().empty() ? 0 : device.kernels()[0].launches(); };
  const std::int64_t before = launches();
  try {
    Trainer trainer = trainer_for(job, device);
    const EpochStats stats = trainer.train_epoch(dataset_of(job));
    const Model model = trainer.model();
    return {launches() - before, {model.parameters().begin(), model.parameters().end()}, stats.train_loss};
  } catch (const abi::IdleKernel&) {
    return {};
  }
}

StepBenchmark::Answer time_training_steps(const StepBenchmark& benchmark, const Device& device,
                                          const std::vector<Kernel>& kernels) {
  const Dataset data = dataset_of(benchmark.job);
  const double steps =
      static_cast<double>(data.train.count()) / Recipe::from_json(benchmark.job.recipe).batch;
  std::vector<std::optional<Trainer>> trainers;
  for (const std::int32_t kernel : benchmark.kernels) {
    try {
      trainers.emplace_back(trainer_for(benchmark.job, device.with_kernel(kernels.at(kernel))))
          ->train_epoch(data);
    } catch (const abi::IdleKernel&) {
      trainers.back().reset();
    }
  }
  StepBenchmark::Answer times(trainers.size());
  const Stopwatch watch;
  for (std::size_t round = 0;
       trainers[0] && round < 21 && (round < Benchmark::min_rounds || watch.seconds() < 1); ++round) {
    for (std::size_t turn = 0; turn < trainers.size(); ++turn) {
      const std::size_t index = (turn + round) % trainers.size();
      if (trainers[index])
        times[index].push_back(1e6 * trainers[index]->train_epoch(data).train_seconds / steps);
    }
  }
  return times;
}

}  // namespace perceptile::testbed
