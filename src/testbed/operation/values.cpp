#include "testbed/operation/values.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "perceptile/error.hpp"

namespace perceptile::testbed {

Generator::Generator(const Case& test_case, const Claims& claims, std::uint64_t seed, Sources sources)
    : values_(test_case.values), claims_(claims), sources_(sources) {
  if (values_ == Values::training && sources.snapshot == nullptr)
    throw Error("this case needs tensors from training");
  const auto [rows, inputs, outputs, activation, variant] = test_case.dims;
  const std::string text =
      fmt::format("{} {} {} {} {} {} {} {} {}", rows, inputs, outputs, activation, variant,
                  static_cast<int>(values_), static_cast<int>(test_case.spacing), test_case.settings, seed);
  std::seed_seq sequence(text.begin(), text.end());
  random_.emplace(sequence);
}

void Generator::fill(Tensor& tensor, Meaning meaning, std::int64_t depth) {
  if (is_blank()) return;
  tensor.values.resize(tensor.size());
  if (values_ == Values::training) {
    const Tensor& real = (*sources_.snapshot)[static_cast<std::size_t>(meaning)];
    const std::int64_t first = index(real.rows);
    const std::int64_t skipped = index(std::max<std::int64_t>(real.cols - tensor.cols, 0) + 1);
    for (std::int64_t i = 0; i < tensor.size(); ++i) {
      const std::int64_t row = (first + i / tensor.cols) % real.rows;
      tensor.values[i] = held(real.values[row * real.cols + (skipped + i % tensor.cols) % real.cols]);
    }
    return;
  }
  std::vector<float> common(values_ == Values::uneven ? tensor.cols : 0);
  for (float& value : common) value = static_cast<float>(index(2));
  // The scale is a power of two, so that simple values stay simple.
  const int halvings =
      values_ == Values::integers ? 0 : std::ilogb(depth) / (values_ == Values::positive ? 1 : 2);
  const float scale = meaning == Meaning::weight ? std::ldexp(1.0F, -std::min(halvings, 10)) : 1;
  for (std::int64_t row = 0; row < tensor.rows; ++row) {
    const std::span values = std::span(tensor.values).subspan(row * tensor.cols, tensor.cols);
    fill_row(values, meaning, tensor.rows > 8 && (row < 4 || row + 1 == tensor.rows), common);
    // Long sums of such rows outgrow the whole numbers that a 16-bit type holds.
    if (values_ == Values::integers && row % 2 == 1 && std::max(tensor.rows, tensor.cols) >= 512 &&
        precision().storage != Type::fp16 && meaning != Meaning::z)
      for (float& value : values) value = std::abs(value);
    if (scale == 1 && precision().arithmetic == Type::fp32 && precision().storage == Type::fp32) continue;
    for (float& value : values) value = held(scale * value);
  }
  if (values_ != Values::nan && values_ != Values::infinite) return;
  // Few enough that some rows and columns stay finite.
  const std::int64_t count =
      meaning == Meaning::z ? (tensor.rows + 1) / 2 : 1 + std::min(tensor.rows, tensor.cols) / 8;
  for (std::int64_t i = 0; i < count; ++i)
    tensor.values[index(tensor.size())] = values_ == Values::nan ? NAN : std::copysign(INFINITY, uniform());
}

/// The bounds hold for sizes up to those of `Values::saturating`.
float Generator::near_constant(bool is_weight) {
  const std::int64_t kind = index(8);
  const float sign = std::copysign(1.0F, uniform());
  if (kind < 2) return sign * static_cast<float>(kind);
  if (is_weight || kind < 4 || sources_.constants.empty()) return uniform();
  const double constant = sources_.constants[index(std::ssize(sources_.constants))];
  if (constant < 0x1p-8 || constant > 200) return uniform();
  return sign * static_cast<float>(constant) * (kind == 4 ? 1 : 1 + uniform() / 16);
}

/// A kernel that classifies its input by a sample looks at the edges, so those rows are never the unusual
/// ones.
void Generator::fill_row(std::span<float> row, Meaning meaning, bool at_edge, std::span<const float> common) {
  const bool short_range = precision().arithmetic == Type::fp16 || precision().storage == Type::fp16;
  const bool is_z = meaning == Meaning::z;
  const bool is_weight = meaning == Meaning::weight;
  const float range = is_z ? 4 : 1;
  const auto each = [&](auto value) { std::ranges::generate(row, value); };
  const auto uniform_within = [&](float bound) { each([&] { return bound * uniform(); }); };
  switch (values_) {
    case Values::integers:
      return each([&] { return static_cast<float>(index(9) - 4); });
    case Values::positive:
      return each([&] { return range * (0.55F + 0.45F * uniform()); });
    case Values::sparse: {
      const bool empty = !is_weight && (at_edge || index(3) > 0);
      return each([&] { return !empty && index(is_weight ? 2 : 4) == 0 ? range * uniform() : 0.0F; });
    }
    case Values::saturating: {
      // In the lowest rows, exp underflows for every element.
      const float centre = is_z ? static_cast<float>(120 * (index(4) - 2)) : 0;
      const float bound = is_weight || meaning == Meaning::delta ? 1.0F : is_z ? 60.0F : 200.0F;
      if (!is_z || index(3) > 0) return each([&] { return centre + bound * uniform(); });
      // A maximum that misses this element overflows.
      each([&] { return centre - 50 + 4 * uniform(); });
      row[index(std::ssize(row))] += 100;
      return;
    }
    case Values::tiny:
      return uniform_within(is_z ? 0x1p-8F : is_weight ? 1 : short_range ? 0x1p-8F : 0x1p-30F);
    case Values::mixed: {
      const int reach = short_range || is_z ? 3 : 12;
      return uniform_within(std::ldexp(1.0F, static_cast<int>(index(2 * reach + 1)) - reach));
    }
    case Values::uneven:
      if (is_weight || (!at_edge && index(8) == 0)) break;
      std::ranges::copy(common, row.begin());
      return;
    case Values::constants:
      return each([&] { return near_constant(is_weight || meaning == Meaning::delta); });
    case Values::nan: {
      // A kernel that skips zeros, or rows of them, drops the NaNs that they multiply.
      const bool empty = !is_z && index(4) == 0;
      return each([&] { return empty || (!is_z && index(4) == 0) ? 0.0F : range * uniform(); });
    }
    case Values::both_signs:
    case Values::training:
    case Values::infinite:
      break;
  }
  uniform_within(range);
}

}  // namespace perceptile::testbed
