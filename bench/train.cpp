#include <fmt/format.h>

#include <algorithm>

#include "commands.hpp"
#include "engine/recipe_names.hpp"
#include "perceptile/trainer.hpp"
#include "util/stopwatch.hpp"

namespace perceptile::bench {

bool training(const Dataset& data, Recipe recipe, const Device& device, int seeds) {
  fmt::print(
      "{} on {}, {} epochs. Training includes the deformation; the whole run adds set-up and validation.\n",
      recipe.name.c_str(), data.name.c_str(), recipe.epochs);
  fmt::print(
      "seed  engine        training s  whole s  GPU MB  last loss  validation errors  test errors: last, "
      "best\n");
  const std::size_t free_before = device.is_cuda() ? free_gpu_bytes() : 0;
  for (int seed = 1; seed <= seeds; ++seed) {
    recipe.seed = seed;
    double seconds = 0;
    EpochStats last;
    const Stopwatch whole;
    Trainer trainer(recipe, device);
    std::size_t used = 0;
    const Model best = trainer.fit(data, [&](const EpochStats& stats) {
      seconds += stats.train_seconds;
      last = stats;
      if (device.is_cuda() && stats.epoch == recipe.epochs)
        used = free_before - std::min(free_before, free_gpu_bytes());
    });
    fmt::print("{:4}  {:12}  {:10.2f}  {:7.2f}  {:6}  {:9.5f}  {:17}", seed,
               std::string(name_of(engine_names, last.engine)), seconds, whole.seconds(), used / 1'000'000,
               last.train_loss, last.validation_errors);
    if (data.test)
      fmt::print("  {}, {}", evaluate(trainer.model(), data, device).errors,
                 evaluate(best, data, device).errors);
    fmt::print("\n");
  }
  return true;
}

}  // namespace perceptile::bench
