#include "train/schedule.hpp"

#include <algorithm>
#include <cmath>

#include "reference/portable.hpp"

namespace perceptile {

std::vector<float> epoch_rates(const Recipe& recipe, int epoch, std::int64_t samples) {
  const Schedule& schedule = recipe.rate;
  // An on-line epoch is one tick of the schedule, a mini-batch epoch a tick for each step.
  std::vector<float> rates(recipe.online() ? 1 : ceil_div<std::int64_t>(samples, recipe.batch));
  const auto ticks_per_epoch = static_cast<double>(rates.size());
  const double ticks = ticks_per_epoch * recipe.epochs;
  const double warmup_ticks = std::round(schedule.warmup * ticks);
  const double geometric =
      schedule.first * std::pow(schedule.last / schedule.first, epoch / std::max(recipe.epochs - 1.0, 1.0));

  double tick = ticks_per_epoch * epoch;
  for (float& rate : rates) {
    // The line meets `last` just after the final tick, so that a decay to zero wastes no step.
    const double decayed = std::max(tick - warmup_ticks, 0.0) / std::max(ticks - warmup_ticks, 1.0);
    const double linear = std::lerp(schedule.first, schedule.last, decayed);
    const double warmed = tick < warmup_ticks ? (tick + 1) / warmup_ticks : 1;
    rate = static_cast<float>(warmed * (schedule.decay == Schedule::Decay::linear ? linear : geometric));
    ++tick;
  }
  return rates;
}

}  // namespace perceptile
