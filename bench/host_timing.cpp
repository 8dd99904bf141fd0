#include "host_timing.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "util/stopwatch.hpp"

namespace perceptile::bench {

Times time_calls(const std::vector<Contender>& contenders) {
  const auto seconds = [](const Contender& contender, int calls) {
    const Stopwatch stopwatch;
    for (int call = 0; call < calls; ++call) contender.call();
    contender.wait();
    return stopwatch.seconds() / calls;
  };
  std::map<std::string, std::vector<double>> turns;
  std::vector<int> calls;
  int rounds = 7;
  for (const Contender& contender : contenders) {
    const double first = seconds(contender, 1);
    if (first > 1) {  // it needs no warming up, and one turn is long enough
      turns[contender.name].push_back(1e6 * first);
      rounds = 0;
    }
    double warm = first > 1 ? first : seconds(contender, 1);
    if (warm < 0.03) warm = seconds(contender, 20);
    calls.push_back(static_cast<int>(std::ceil(0.01 / warm)));
  }
  for (int round = 0; round < std::max(rounds, 1); ++round) {
    for (std::size_t i = 0; i < contenders.size(); ++i) {
      std::vector<double>& times = turns[contenders[i].name];
      if (rounds > 0 || times.empty()) times.push_back(1e6 * seconds(contenders[i], calls[i]));
    }
  }
  Times result;
  for (const auto& [name, times] : turns) result[name] = Summary::of(times);
  return result;
}

std::string cell(const Summary& times) {
  return fmt::format("{:12.1f} ±{:3.0f}%", times.median, times.spread());
}

double geometric_mean(std::span<const double> ratios) {
  double logs = 0;
  for (const double ratio : ratios) logs += std::log(ratio);
  return std::exp(logs / static_cast<double>(ratios.size()));
}

}  // namespace perceptile::bench
