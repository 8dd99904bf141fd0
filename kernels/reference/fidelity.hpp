#pragma once

#include <cmath>
#include <cstddef>

namespace perceptile::reference {

/// How far an engine's change of the parameters is from the oracle's, as a relative Frobenius norm. Comparing
/// the parameters themselves would pass an engine that does nothing.
template <typename Start, typename Got, typename Want>
double change_error(const Start& start, const Got& got, const Want& want) {
  double miss = 0;
  double change = 0;
  for (std::size_t i = 0; i < start.size(); ++i) {
    miss += std::pow(static_cast<double>(got[i]) - static_cast<double>(want[i]), 2);
    change += std::pow(static_cast<double>(want[i]) - static_cast<double>(start[i]), 2);
  }
  return std::sqrt(miss / change);
}

}  // namespace perceptile::reference
