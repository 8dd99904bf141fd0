#include <algorithm>
#include <cstdio>

#include "commands.hpp"
#include "engine/recipe_names.hpp"
#include "perceptile/trainer.hpp"
#include "util/stopwatch.hpp"

namespace perceptile::bench {

bool training(const Dataset& data, Recipe recipe, const Device& device, int seeds) {
  std::printf(
      "%s on %s, %d epochs. Training includes the deformation; the whole run adds set-up and validation.\n",
      recipe.name.c_str(), data.name.c_str(), recipe.epochs);
  std::printf(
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
    std::printf("%4d  %-12s  %10.2f  %7.2f  %6zu  %9.5f  %17ld", seed,
                std::string(name_of(engine_names, last.engine)).c_str(), seconds, whole.seconds(),
                used / 1'000'000, last.train_loss, last.validation_errors);
    if (data.test)
      std::printf("  %ld, %ld", evaluate(trainer.model(), data, device).errors,
                  evaluate(best, data, device).errors);
    std::printf("\n");
  }
  return true;
}

}  // namespace perceptile::bench
