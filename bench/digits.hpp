#pragma once

#include <vector>

#include "engine/cpu/deform.hpp"
#include "perceptile/dataset.hpp"

namespace perceptile::bench {

/// Inputs for a net, on the host.
struct Rows {
  std::vector<float> inputs;
  std::vector<std::int32_t> labels;

  [[nodiscard]] Rows slice(std::int64_t first, std::int64_t count) const {
    const std::int64_t width = std::ssize(inputs) / std::ssize(labels);
    return {{inputs.begin() + first * width, inputs.begin() + (first + count) * width},
            {labels.begin() + first, labels.begin() + first + count}};
  }
};

/// Positions [first, first + count) of an epoch, made by the CPU.
inline Rows deformed(const Split& split, const Recipe& recipe, int epoch, int first, int count) {
  const cpu::Epoch order{&split, &recipe, epoch, true};
  Rows rows{std::vector<float>(static_cast<std::size_t>(count) * recipe.input.height * recipe.input.width),
            {}};
  cpu::deform(order, first, rows.inputs);
  for (int row = 0; row < count; ++row) rows.labels.push_back(split.labels[order.sample(first + row)]);
  return rows;
}

}  // namespace perceptile::bench
