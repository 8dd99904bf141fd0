#include "train/schedule.hpp"

#include <algorithm>
#include <cmath>

#include "reference/portable.hpp"

namespace perceptile {

std::vector<float> learning_rates(const Recipe& recipe, std::int64_t samples, int epoch, std::int64_t first,
                                  std::int64_t count) {
  const Schedule& schedule = recipe.rate;
  // An on-line epoch is one tick of the schedule, a mini-batch epoch a tick for each step.
  const std::int64_t samples_per_tick = recipe.online() ? samples : recipe.batch;
  const std::int64_t ticks_per_epoch = ceil_div(samples, samples_per_tick);
  const std::int64_t first_tick = epoch * ticks_per_epoch + first / samples_per_tick;
  const auto ticks = static_cast<double>(recipe.epochs * ticks_per_epoch);
  const double warmup_ticks = std::round(schedule.warmup * ticks);
  const double geometric =
      schedule.first * std::pow(schedule.last / schedule.first, epoch / std::max(recipe.epochs - 1.0, 1.0));

  std::vector<float> rates(ceil_div(count, samples_per_tick));
  auto tick = static_cast<double>(first_tick);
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
