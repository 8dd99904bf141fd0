#include "translate/tester/input_generator.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>

namespace perceptile::translate {
namespace {

using testbed::function::Fill;

struct ValueRanges {
  double real_low, real_high, integer_low, integer_high;
};

constexpr int moderate_styles = 6;
constexpr std::array<ValueRanges, InputPlan::styles> value_ranges{{{-4, 4, -4, 4},
                                                                   {-2, 2, -100, 100},
                                                                   {1, 9, 1, 9},
                                                                   {0.1, 3, 0, 255},
                                                                   {0, 1, 0, 1},
                                                                   {0.05, 0.95, 0, 3},
                                                                   {-9, -1, -9, -1},
                                                                   {-120, 120, -30000, 30000},
                                                                   {0, 255, -1e8, 1e8},
                                                                   {-1e-3, 1e-3, -1e12, 1e12}}};

/// A separate stream of random choices for each parameter.
class RandomStream {
 public:
  RandomStream(const InputPlan& plan, int parameter)
      : seed_(plan.seed), count_(std::int64_t{parameter} << 16U) {}

  std::uint32_t bits() { return static_cast<std::uint32_t>(testbed::function::scramble(seed_, ++count_)); }
  bool one_in(unsigned count) { return bits() % count == 0; }
  double among(const std::vector<double>& values) { return values[bits() % values.size()]; }

 private:
  std::uint32_t seed_;
  std::int64_t count_;
};

Fill styled(int style, testbed::function::Scalar scalar, std::uint32_t seed) {
  const ValueRanges& ranges = value_ranges.at(style);
  return {.order = Fill::Order::random,
          .low = is_real(scalar) ? ranges.real_low : ranges.integer_low,
          .high = is_real(scalar) ? ranges.real_high : ranges.integer_high,
          .whole = style % 2 == 0 || !is_real(scalar),
          .seed = seed};
}

}  // namespace

InputGenerator::InputGenerator(const testbed::function::Function& function, const Roles& roles)
    : spans(function.parameters.size()), function_(function), roles_(roles) {}

std::vector<int> InputGenerator::scalars(Role role) const {
  std::vector<int> found;
  for (int i = 0; i < std::ssize(roles_.uses); ++i) {
    if (roles_.uses[i].role == role && !function_.parameters[i].is_array) found.push_back(i);
  }
  return found;
}

std::vector<int> InputGenerator::growing(const InputPlan& plan) const {
  std::vector<int> found;
  for (int i = 0; i < std::ssize(roles_.uses); ++i) {
    const Role role = roles_.uses[i].role;
    if (role == Role::bound ? i != plan.total : plan.total >= 0 && role >= Role::stride) found.push_back(i);
  }
  return found;
}

InputPlan InputGenerator::random_plan(std::uint32_t seed, int style, std::int64_t low,
                                      std::int64_t high) const {
  InputPlan plan{{}, seed, style};
  RandomStream stream(plan, -1);
  for (std::size_t i = 0; i < roles_.uses.size(); ++i)
    plan.sizes.push_back(low + stream.bits() % (high - low + 1));
  const std::vector<int> bounds = scalars(Role::bound);
  if (!bounds.empty() && !scalars(Role::divisor).empty() && stream.one_in(2))
    plan.total = bounds[stream.bits() % bounds.size()];
  return plan;
}

double InputGenerator::scalar(const InputPlan& plan, int parameter, std::int64_t largest) const {
  const Use& use = roles_.uses[parameter];
  const testbed::function::Scalar type = function_.parameters[parameter].scalar();
  RandomStream stream(plan, parameter);
  if (!use.enumerators.empty()) return stream.among(use.enumerators);
  if (type == testbed::function::Scalar::boolean) return stream.among({0, 1});
  if (use.role == Role::unused) return static_cast<double>(largest);
  if (use.role == Role::offset) return plan.is_dense ? 0 : stream.among({0, 1, 2, 5});
  if (use.role == Role::stride && plan.total < 0) {
    double span = 1;
    for (const int bound : spans[parameter]) span *= static_cast<double>(plan.sizes[bound]);
    if (!plan.is_dense)
      span = spans[parameter].empty() ? stream.among({1, 1, 2, 3}) : span + stream.among({0, 3});
    return use.counts_bytes ? span * sizeof(double) : span;
  }
  if (use.role >= Role::stride)
    return static_cast<double>(plan.sizes[parameter]) - (is_real(type) && plan.style % 2 != 0 ? 0.5 : 0);
  if (!roles_.constants.empty() && stream.one_in(plan.is_unconstrained ? 2 : 6))
    return stream.among(roles_.constants);
  if (use.role == Role::flag && stream.one_in(4))
    return std::round(static_cast<double>(largest) * stream.among({0.6, 1}));
  if (stream.one_in(use.role == Role::flag ? 2 : 8)) return stream.among({0, 1});
  const int style = static_cast<int>(plan.is_unconstrained ? stream.bits() % InputPlan::styles
                                                           : plan.style % moderate_styles);
  const double value = styled(style, type, stream.bits()).at(0, type);
  return type == testbed::function::Scalar::f32 ? static_cast<float>(value) : value;
}

Fill InputGenerator::fill(const InputPlan& plan, int parameter, std::int64_t smallest) const {
  const Use& use = roles_.uses[parameter];
  RandomStream stream(plan, parameter);
  const int style = plan.is_unconstrained ? static_cast<int>(stream.bits() % InputPlan::styles) : plan.style;
  const testbed::function::Scalar type = function_.parameters[parameter].scalar();
  Fill fill = styled(style, type, stream.bits());
  if (!use.enumerators.empty()) {
    fill.low = fill.high = use.enumerators[0];
    fill.order = Fill::Order::listed;
    for (int i = 0; i < 61; ++i) fill.values.push_back(stream.among(use.enumerators));
    return fill;
  }
  if (use.role == Role::bound && !(plan.is_unconstrained && stream.one_in(2)))
    return {.order = Fill::Order::ascending,
            .low = 0,
            .high = static_cast<double>(plan.sizes[parameter]),
            .whole = true,
            .seed = fill.seed};
  if (use.role == Role::offset && !(plan.is_unconstrained && stream.one_in(2))) {
    // An index below every size is valid whichever of them is its array's. A short range forces collisions.
    const auto count = static_cast<double>(stream.one_in(4) ? std::min<std::int64_t>(smallest, 3) : smallest);
    fill = {.order = stream.one_in(3) ? Fill::Order::distinct : Fill::Order::random,
            .low = 0,
            .high = count - 1,
            .whole = true,
            .seed = fill.seed};
  }
  if (plan.is_unconstrained ? stream.one_in(2)
                            : use.role == Role::value && !plan.is_dense && stream.one_in(3))
    fill.values = roles_.constants;
  // Text over an alphabet that the function names, such as DNA's.
  if (plan.is_unconstrained && size_of(type) == 1 && !roles_.constants.empty() && stream.one_in(2)) {
    fill.order = Fill::Order::listed;
    fill.values.resize(61);
    std::ranges::generate(fill.values, [&] { return stream.among(roles_.constants); });
  }
  if (plan.is_unconstrained && is_real(type) && stream.one_in(16))
    fill.values = {std::nan(""), HUGE_VAL, -HUGE_VAL};
  return fill;
}

testbed::function::Input InputGenerator::input(const InputPlan& requested) const {
  InputPlan plan = requested;
  for (std::int64_t& size : plan.sizes) {
    if (plan.is_power_of_two && size > 0) size = std::bit_ceil<std::uint64_t>(size * 3 / 4 + 1);
  }
  if (plan.total >= 0) {
    double product = 1;
    for (const Role role : {Role::divisor, Role::stride}) {
      for (const int factor : scalars(role)) product *= static_cast<double>(plan.sizes[factor]);
    }
    plan.sizes[plan.total] = static_cast<std::int64_t>(std::min(product, 1e9));
  }
  std::vector<std::int64_t> bounds;
  for (const int bound : scalars(Role::bound)) bounds.push_back(std::max<std::int64_t>(plan.sizes[bound], 1));
  if (bounds.empty()) bounds.push_back(plan.sizes[0]);
  const auto [smallest, largest] = std::ranges::minmax(bounds);

  testbed::function::Input input;
  for (int i = 0; i < std::ssize(roles_.uses); ++i) {
    if (!function_.parameters[i].is_array) {
      input.arguments.push_back({scalar(plan, i, largest)});
    } else if (roles_.uses[i].may_be_null && plan.is_unconstrained && RandomStream(plan, -2 - i).one_in(3)) {
      input.arguments.push_back({.is_null = true});
    } else {
      input.arguments.push_back({.fill = fill(plan, i, smallest)});
    }
  }
  return input;
}

}  // namespace perceptile::translate
