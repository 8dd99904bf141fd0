#include "model/samples.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>
#include <variant>
#include <vector>

#include "perceptile/error.hpp"

namespace perceptile {

std::size_t whole_samples(const Split& split) {
  const std::size_t values = std::visit([](const auto& pixels) { return pixels.size(); }, split.pixels);
  const std::size_t area = static_cast<std::size_t>(split.height) * split.width;
  if (split.height < 1 || split.width < 1 || values % area != 0) {
    throw Error(fmt::format("{} pixels are not whole images of {}x{}", values, split.height, split.width));
  }
  return values / area;
}

Split subset(const Split& split, std::span<const std::size_t> indices) {
  const std::size_t area = static_cast<std::size_t>(split.height) * split.width;
  const auto choose = [&]<typename Pixel>(const std::vector<Pixel>& all) -> Split::Pixels {
    std::vector<Pixel> chosen;
    chosen.reserve(indices.size() * area);
    for (const std::size_t i : indices)
      chosen.insert(chosen.end(), all.begin() + i * area, all.begin() + (i + 1) * area);
    return chosen;
  };
  Split part{split.height, split.width, std::visit(choose, split.pixels), {}, split.feature_names};
  part.columns = split.columns;
  const auto copy = [&](const auto& from, auto& to) {
    to.reserve(indices.size());
    for (const std::size_t i : indices) to.push_back(from[i]);
  };
  if (split.targets.empty()) copy(split.labels, part.labels);
  for (const std::vector<double>& values : split.targets) copy(values, part.targets.emplace_back());
  return part;
}

Split subset(const Split& split, std::size_t first, std::size_t count) {
  std::vector<std::size_t> indices(std::min(count, split.count() - first));
  std::iota(indices.begin(), indices.end(), first);
  return subset(split, indices);
}

}  // namespace perceptile
