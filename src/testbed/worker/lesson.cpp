#include "testbed/worker/lesson.hpp"

#include "engine/abi/launcher.hpp"
#include "perceptile/perceptile.hpp"
#include "util/stopwatch.hpp"

namespace perceptile::testbed {
namespace {

Dataset dataset_of(const Lesson& lesson) {
  Dataset data;
  data.name = "lesson";
  data.class_names = lesson.class_names;
  data.train.height = lesson.height;
  data.train.width = lesson.width;
  data.train.pixels =
      lesson.intensities.empty() ? Split::Pixels(lesson.pixels) : Split::Pixels(lesson.intensities);
  data.train.labels = lesson.labels;
  return data;
}

Trainer trainer_for(const Lesson& lesson, const Device& device) {
  const Recipe recipe = Recipe::from_json(lesson.recipe);
  if (lesson.parameters.empty()) return {recipe, device};
  Network net{{recipe.input.height * recipe.input.width}, recipe.activation, recipe.loss};
  net.widths.insert(net.widths.end(), recipe.layers.begin(), recipe.layers.end());
  net.widths.push_back(static_cast<int>(lesson.class_names.size()));
  return {recipe, device, Model(net, lesson.parameters, recipe.input, lesson.class_names)};
}

}  // namespace

Learned learn(const Lesson& lesson, const Device& device) {
  const auto launches = [&] { return device.kernels().empty() ? 0 : device.kernels()[0].launches(); };
  const std::int64_t before = launches();
  try {
    Trainer trainer = trainer_for(lesson, device);
    const EpochStats stats = trainer.train_epoch(dataset_of(lesson));
    const Model model = trainer.model();
    return {launches() - before,
            {model.parameters().begin(), model.parameters().end()},
            stats.train_loss,
            stats.validation_errors,
            stats.train_seconds};
  } catch (const abi::IdleKernel&) {
    return {};
  }
}

StepRace::Answer race_steps(const StepRace& race, const Device& device, const std::vector<Kernel>& kernels) {
  const Dataset data = dataset_of(race.lesson);
  const double steps = static_cast<double>(data.train.count()) / Recipe::from_json(race.lesson.recipe).batch;
  std::vector<std::optional<Trainer>> trainers;
  for (const std::int32_t kernel : race.kernels) {
    try {
      trainers.emplace_back(trainer_for(race.lesson, device.with_kernel(kernels.at(kernel))))
          ->train_epoch(data);
    } catch (const abi::IdleKernel&) {
      trainers.back().reset();
    }
  }
  StepRace::Answer laps(trainers.size());
  const Stopwatch watch;
  for (std::size_t round = 0; trainers[0] && round < 21 && (round < Race::min_rounds || watch.seconds() < 1);
       ++round) {
    for (std::size_t turn = 0; turn < trainers.size(); ++turn) {
      const std::size_t own = (turn + round) % trainers.size();
      if (trainers[own]) laps[own].push_back(1e6 * trainers[own]->train_epoch(data).train_seconds / steps);
    }
  }
  return laps;
}

}  // namespace perceptile::testbed
