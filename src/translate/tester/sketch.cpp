#include "translate/tester/sketch.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>

namespace perceptile::translate {
namespace {

using testbed::bundle::Fill;

struct ValueRanges {
  double real_low, real_high, integer_low, integer_high;
};

constexpr int tame_styles = 6;
constexpr std::array<ValueRanges, Sketch::styles> value_ranges{{{-4, 4, -4, 4},
                                                                {-2, 2, -100, 100},
                                                                {1, 9, 1, 9},
                                                                {0.1, 3, 0, 255},
                                                                {0, 1, 0, 1},
                                                                {0.05, 0.95, 0, 3},
                                                                {-9, -1, -9, -1},
                                                                {-120, 120, -30000, 30000},
                                                                {0, 255, -1e8, 1e8},
                                                                {-1e-3, 1e-3, -1e12, 1e12}}};

/// A parameter's own stream of choices.
class Dice {
 public:
  Dice(const Sketch& sketch, int parameter) : seed_(sketch.seed), count_(std::int64_t{parameter} << 16U) {}

  std::uint32_t bits() { return static_cast<std::uint32_t>(testbed::bundle::scramble(seed_, ++count_)); }
  bool one_in(unsigned count) { return bits() % count == 0; }
  double among(const std::vector<double>& values) { return values[bits() % values.size()]; }

 private:
  std::uint32_t seed_;
  std::int64_t count_;
};

Fill styled(int style, testbed::bundle::Scalar scalar, std::uint32_t seed) {
  const ValueRanges& own = value_ranges.at(style);
  return {Fill::Order::random, is_real(scalar) ? own.real_low : own.integer_low,
          is_real(scalar) ? own.real_high : own.integer_high, style % 2 == 0 || !is_real(scalar), seed};
}

}  // namespace

Sketcher::Sketcher(const testbed::bundle::Function& function, const Roles& roles)
    : spans(function.parameters.size()), function_(function), roles_(roles) {}

std::vector<int> Sketcher::scalars(Role role) const {
  std::vector<int> found;
  for (int i = 0; i < std::ssize(roles_.uses); ++i) {
    if (roles_.uses[i].role == role && !function_.parameters[i].is_array) found.push_back(i);
  }
  return found;
}

std::vector<int> Sketcher::growing(const Sketch& sketch) const {
  std::vector<int> found;
  for (int i = 0; i < std::ssize(roles_.uses); ++i) {
    const Role role = roles_.uses[i].role;
    if (role == Role::bound ? i != sketch.total : sketch.total >= 0 && role >= Role::stride)
      found.push_back(i);
  }
  return found;
}

Sketch Sketcher::sketch(std::uint32_t seed, int style, std::int64_t low, std::int64_t high) const {
  Sketch sketch{{}, seed, style};
  Dice dice(sketch, -1);
  for (std::size_t i = 0; i < roles_.uses.size(); ++i)
    sketch.sizes.push_back(low + dice.bits() % (high - low + 1));
  const std::vector<int> bounds = scalars(Role::bound);
  if (!bounds.empty() && !scalars(Role::divisor).empty() && dice.one_in(2))
    sketch.total = bounds[dice.bits() % bounds.size()];
  return sketch;
}

double Sketcher::scalar(const Sketch& sketch, int parameter, std::int64_t largest) const {
  const Use& use = roles_.uses[parameter];
  const testbed::bundle::Scalar type = function_.parameters[parameter].scalar();
  Dice dice(sketch, parameter);
  if (!use.enumerators.empty()) return dice.among(use.enumerators);
  if (type == testbed::bundle::Scalar::boolean) return dice.among({0, 1});
  if (use.role == Role::unused) return static_cast<double>(largest);
  if (use.role == Role::offset) return sketch.is_dense ? 0 : dice.among({0, 1, 2, 5});
  if (use.role == Role::stride && sketch.total < 0) {
    double span = 1;
    for (const int bound : spans[parameter]) span *= static_cast<double>(sketch.sizes[bound]);
    if (!sketch.is_dense)
      span = spans[parameter].empty() ? dice.among({1, 1, 2, 3}) : span + dice.among({0, 3});
    return use.counts_bytes ? span * sizeof(double) : span;
  }
  if (use.role >= Role::stride)
    return static_cast<double>(sketch.sizes[parameter]) - (is_real(type) && sketch.style % 2 != 0 ? 0.5 : 0);
  if (!roles_.constants.empty() && dice.one_in(sketch.is_wild ? 2 : 6)) return dice.among(roles_.constants);
  if (use.role == Role::flag && dice.one_in(4))
    return std::round(static_cast<double>(largest) * dice.among({0.6, 1}));
  if (dice.one_in(use.role == Role::flag ? 2 : 8)) return dice.among({0, 1});
  const int style =
      static_cast<int>(sketch.is_wild ? dice.bits() % Sketch::styles : sketch.style % tame_styles);
  const double value = styled(style, type, dice.bits()).at(0, type);
  return type == testbed::bundle::Scalar::f32 ? static_cast<float>(value) : value;
}

Fill Sketcher::fill(const Sketch& sketch, int parameter, std::int64_t least) const {
  const Use& use = roles_.uses[parameter];
  Dice dice(sketch, parameter);
  const int style = sketch.is_wild ? static_cast<int>(dice.bits() % Sketch::styles) : sketch.style;
  const testbed::bundle::Scalar type = function_.parameters[parameter].scalar();
  Fill fill = styled(style, type, dice.bits());
  if (!use.enumerators.empty()) {
    fill.low = fill.high = use.enumerators[0];
    fill.order = Fill::Order::listed;
    for (int i = 0; i < 61; ++i) fill.values.push_back(dice.among(use.enumerators));
    return fill;
  }
  if (use.role == Role::bound && !(sketch.is_wild && dice.one_in(2)))
    return {Fill::Order::ascending, 0, static_cast<double>(sketch.sizes[parameter]), true, fill.seed};
  if (use.role == Role::offset && !(sketch.is_wild && dice.one_in(2))) {
    // An index below every size is valid whichever of them is its array's. A short range forces collisions.
    const auto count = static_cast<double>(dice.one_in(4) ? std::min<std::int64_t>(least, 3) : least);
    fill = {dice.one_in(3) ? Fill::Order::distinct : Fill::Order::random, 0, count - 1, true, fill.seed};
  }
  if (sketch.is_wild ? dice.one_in(2) : use.role == Role::value && !sketch.is_dense && dice.one_in(3))
    fill.values = roles_.constants;
  if (sketch.is_wild && is_real(type) && dice.one_in(16)) fill.values = {std::nan(""), HUGE_VAL, -HUGE_VAL};
  return fill;
}

testbed::bundle::Input Sketcher::input(const Sketch& outline) const {
  Sketch sketch = outline;
  for (std::int64_t& size : sketch.sizes) {
    if (sketch.is_round && size > 0) size = std::bit_ceil<std::uint64_t>(size * 3 / 4 + 1);
  }
  if (sketch.total >= 0) {
    double product = 1;
    for (const Role role : {Role::divisor, Role::stride}) {
      for (const int factor : scalars(role)) product *= static_cast<double>(sketch.sizes[factor]);
    }
    sketch.sizes[sketch.total] = static_cast<std::int64_t>(std::min(product, 1e9));
  }
  std::vector<std::int64_t> bounds;
  for (const int bound : scalars(Role::bound))
    bounds.push_back(std::max<std::int64_t>(sketch.sizes[bound], 1));
  if (bounds.empty()) bounds.push_back(sketch.sizes[0]);
  const auto [least, largest] = std::ranges::minmax(bounds);

  testbed::bundle::Input input;
  for (int i = 0; i < std::ssize(roles_.uses); ++i) {
    if (!function_.parameters[i].is_array) {
      input.arguments.push_back({scalar(sketch, i, largest)});
    } else if (roles_.uses[i].may_be_null && sketch.is_wild && Dice(sketch, -2 - i).one_in(3)) {
      input.arguments.push_back({.is_null = true});
    } else {
      input.arguments.push_back({.fill = fill(sketch, i, least)});
    }
  }
  return input;
}

}  // namespace perceptile::translate
