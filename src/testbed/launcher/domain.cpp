#include "testbed/launcher/domain.hpp"

#include <fmt/ranges.h>

#include <cmath>

#include "model/names.hpp"
#include "util/files.hpp"

namespace perceptile::testbed::launcher {
namespace {

using function::Fill;

constexpr auto value_names = std::to_array<Named<Values>>({{"integers", Values::integers},
                                                           {"signed", Values::both_signs},
                                                           {"positive", Values::positive},
                                                           {"wide", Values::wide},
                                                           {"tiny", Values::tiny},
                                                           {"huge", Values::huge},
                                                           {"negative", Values::very_negative},
                                                           {"equal", Values::equal},
                                                           {"ascending", Values::ascending},
                                                           {"constants", Values::constants},
                                                           {"special", Values::special}});

/// By `Values`.
constexpr auto value_ranges = std::to_array<std::pair<double, double>>({{-3, 3},
                                                                        {-1, 1},
                                                                        {0.1, 1},
                                                                        {-8, 8},
                                                                        {-0.01, 0.01},
                                                                        {90, 100},
                                                                        {-120, -110},
                                                                        {3, 3},
                                                                        {1, 100},
                                                                        {-1, 1},
                                                                        {-1, 1}});

constexpr double max_constant_value = 1e4;

}  // namespace

Domain::Domain(const Task& task, const Binding& binding, Reference& reference, std::vector<double> constants)
    : binding_(binding),
      reference_(reference),
      constants_(std::move(constants)),
      roles_(binding.parameters.size()) {
  read_pins(task);
  Case base = find_base();
  find_leading_dimensions(base);
  base = completed(base);
  find_sizes(base);
  find_value_ranges(base);
  for (const Binding::Slot& slot : binding.slots) {
    if (!slot.expression.empty())
      constants_.push_back(naming(slot.name, [&] { return value_of(slot.expression, base); }));
  }
}

std::size_t Domain::index_of(std::string_view name) const {
  const auto found = std::ranges::find(parameters(), name, &Parameter::name);
  if (found != parameters().end()) return found - parameters().begin();
  for (const Binding::Slot& slot : binding_.slots) {
    if (slot.kind == Binding::Slot::Kind::parameter && slot.name == name) return slot.parameter;
  }
  std::vector<std::string> names;
  std::ranges::transform(parameters(), std::back_inserter(names), &Parameter::name);
  throw Error(fmt::format("{} has no parameter {}, only {}", reference_.signature().name, name,
                          fmt::join(names, ", ")));
}

void Domain::read_pins(const Task& task) {
  const auto scalar = [&](const std::string& name) -> Role& {
    if (parameters()[index_of(name)].is_array)
      throw Error(fmt::format("{} is an array; --range sets its values", name));
    return roles_[index_of(name)];
  };
  const auto is_launchers_own = [&](const std::string& name) {
    return std::ranges::any_of(binding_.slots, [&](const Binding::Slot& slot) {
      return slot.name == name && !slot.expression.empty();
    });
  };
  for (const auto& [name, value] : assignments_in(task.scratch)) {
    if (!is_launchers_own(name))
      throw Error(fmt::format("--scratch: {} is not a parameter that only the launcher has", name));
  }
  for (const auto& [name, value] : assignments_in(task.settings)) {
    if (!is_launchers_own(name))
      (value.starts_with("null") || value == "NULL" ? roles_[index_of(name)] : scalar(name)).setting = value;
  }
  for (const auto& [name, value] : assignments_in(task.multiples)) scalar(name).multiple = value;
  for (const auto& [name, value] : assignments_in(task.ranges)) {
    const std::size_t colon = value.find(':');
    if (colon == std::string::npos)
      throw Error(fmt::format("--range {}={}: a range is LOW:HIGH", name, value));
    roles_[index_of(name)].low = value.substr(0, colon);
    roles_[index_of(name)].high = value.substr(colon + 1);
  }
  for (const std::string& shape : task.shapes) {
    for (const Assignment& size : shapes_.emplace_back(assignments_in({shape}))) scalar(size.name);
  }
}

double Domain::value_of(const std::string& expression, const Case& test_case) const {
  return launcher::value_of(expression,
                            [&](std::string_view name) { return test_case.scalars[index_of(name)]; });
}

Case Domain::draw(std::mt19937_64& random) const {
  Case test_case;
  for (const Parameter& parameter : parameters()) {
    const double real = 0.25 + 0.7 * static_cast<double>(random() % 1000) / 1000;
    const double whole = parameter.in_reference == Scalar::boolean
                             ? static_cast<double>(random() % 2)
                             : std::array{2, 3, 5, 6, 7}.at(random() % 5);
    test_case.scalars.push_back(parameter.is_array ? 0 : parameter.is_real() ? real : whole);
  }
  return test_case;
}

Case Domain::completed(Case test_case) const {
  for (std::size_t i = 0; i < roles_.size(); ++i) {
    double row = 1;
    for (const std::size_t size : roles_[i].spanned) row *= test_case.scalars[size];
    if (roles_[i].is_leading_dimension && test_case.scalars[i] < row)
      test_case.scalars[i] = row + std::fmod(test_case.scalars[i], 4);
  }
  // One setting may use another, whichever comes first.
  for (int pass = 0; pass < 2; ++pass) {
    for (std::size_t i = 0; i < roles_.size(); ++i) {
      double& value = test_case.scalars[i];
      value = stored_as(parameters()[i].stored,
                        roles_[i].setting.empty() ? value : value_of(roles_[i].setting, test_case));
    }
  }
  return test_case;
}

Case Domain::fitted(Case test_case, std::optional<std::size_t> shape) const {
  // A pin may use another size, whichever comes first.
  for (int pass = 0; pass < 2; ++pass) {
    test_case = completed(std::move(test_case));
    for (std::size_t i = 0; i < roles_.size(); ++i) {
      const Role& role = roles_[i];
      if (parameters()[i].is_array) continue;
      double& value = test_case.scalars[i];
      const double low = role.low.empty() ? -HUGE_VAL : value_of(role.low, test_case);
      const double high = role.high.empty() ? HUGE_VAL : value_of(role.high, test_case);
      if (low > high && pass > 0) throw Error(fmt::format("the range of {} is empty", parameters()[i].name));
      if (parameters()[i].is_real()) {
        if (value < low || value > high) value = low + (high - low) * std::min(std::abs(value), 1.0);
        continue;
      }
      const double step = std::max(
          role.multiple.empty() ? static_cast<double>(role.granule) : value_of(role.multiple, test_case),
          1.0);
      value = std::min(std::ceil(std::max(value, low) / step), std::floor(high / step)) * step;
    }
    if (shape && !shapes_.empty()) {
      for (const auto& [name, value] : shapes_[*shape % shapes_.size()])
        test_case.scalars[index_of(name)] = value_of(value, test_case);
    }
  }
  return completed(std::move(test_case));
}

std::vector<std::pair<std::size_t, std::vector<double>>> Domain::corners() const {
  constexpr std::size_t max_corners = 24;
  std::vector<std::pair<std::size_t, std::vector<double>>> found;
  for (std::size_t i = 0; i < roles_.size(); ++i) {
    const Parameter& parameter = parameters()[i];
    const Role& role = roles_[i];
    if (parameter.is_array || role.is_size || role.is_leading_dimension || !role.setting.empty()) continue;
    std::vector<double>& values = found.emplace_back(i, std::vector<double>{0, 1}).second;
    if (parameter.in_reference == Scalar::boolean) continue;
    values.insert(values.end(), {2, parameter.is_real() ? -0.75 : 4});
    for (const double constant : constants_) {
      if (values.size() < max_corners && constant <= max_constant_value &&
          std::ranges::count(values, constant) == 0)
        values.push_back(constant);
    }
  }
  return found;
}

Fill Domain::fill_of(std::size_t array, const Case& test_case) const {
  const Role& role = roles_[array];
  const bool is_whole = test_case.values == Values::integers;
  Fill fill{.low = -100, .high = 100, .whole = is_whole};
  if (!parameters()[array].is_real()) {
    if (role.is_index) {
      fill.low = 0;
      fill.high = sizes_.empty() ? 1 : HUGE_VAL;
      for (const std::size_t size : sizes_)
        fill.high = std::min(fill.high, std::max(test_case.scalars[size] - 1, 0.0));
    } else if (test_case.values == Values::wide || test_case.values == Values::huge) {
      // The whole range of a type is fair only where the results have a wider one.
      const auto is_wider = [&](const Parameter& other) {
        return roles_[&other - parameters().data()].is_output &&
               size_of(other.stored) > size_of(parameters()[array].stored);
      };
      fill.high =
          std::ranges::any_of(parameters(), is_wider) && test_case.values == Values::huge ? 0x1p31 : 32'767;
      fill.low = -fill.high;
    }
  } else if (role.must_be_positive.at(is_whole ? 0 : 1)) {
    std::tie(fill.low, fill.high) =
        is_whole ? std::pair(1.0, 4.0) : value_ranges.at(static_cast<int>(Values::positive));
  } else {
    std::tie(fill.low, fill.high) = value_ranges.at(static_cast<int>(test_case.values));
  }
  if (!role.low.empty()) {
    const double low = value_of(role.low, test_case);
    const double high = value_of(role.high, test_case);
    if (low > high) throw Error(fmt::format("the range of {} is empty", parameters()[array].name));
    const bool has_few = is_whole && parameters()[array].is_real() && fill.low >= low && fill.high <= high;
    fill = {.low = has_few ? fill.low : low,
            .high = has_few ? fill.high : high,
            .whole = is_whole && low == std::trunc(low) && high == std::trunc(high)};
  }
  if (test_case.values == Values::equal) fill.low = fill.high;
  if (test_case.values == Values::ascending && role.low.empty() &&
      (parameters()[array].is_real() || !role.is_index))
    fill = {.order = Fill::Order::ascending, .low = 1, .high = 100 / std::max(elements_of(test_case), 100.0)};
  if (test_case.values == Values::special && parameters()[array].is_real()) {
    // One element in four is drawn from these, so that most sums of a few terms stay finite.
    fill.values = {std::nan(""), HUGE_VAL, -HUGE_VAL};
    fill.values.resize(8, fill.high);
  }
  if (test_case.values == Values::constants && role.low.empty() &&
      (parameters()[array].is_real() || !role.is_index)) {
    for (const double constant : constants_) {
      const double most = size_of(parameters()[array].stored) < 4 ? 100 : max_constant_value;
      if (constant <= most) fill.values.insert(fill.values.end(), {constant, 1.5 * constant});
      if (constant <= most && fill.low < 0)
        fill.values.insert(fill.values.end(), {-constant, -1.5 * constant});
    }
  }
  return fill;
}

std::vector<Argument> Domain::arguments_of(const Case& test_case, std::uint64_t seed) const {
  std::vector<Argument> arguments;
  for (const Parameter& parameter : parameters()) {
    const std::size_t i = arguments.size();
    Argument& argument = arguments.emplace_back(
        Argument{parameter.is_array, parameter.in_reference, parameter.stored, test_case.scalars[i]});
    if (!parameter.is_array) continue;
    argument.is_null = !roles_[i].setting.empty();
    argument.fill = fill_of(i, test_case);
    // At a size of 1 the reference may skip what a caller would still pass.
    if (!lengths_.empty() && lengths_[i].is_exact && lengths_[i].factor > 0 && !argument.is_null &&
        std::ranges::all_of(sizes_, [&](std::size_t size) { return test_case.scalars[size] > 0; }))
      argument.least = static_cast<std::int64_t>(std::min(lengths_[i].at(test_case) * (1 + 1e-12), 1e15));
    for (const double scalar : test_case.scalars)
      seed = function::scramble(seed, std::llround(function::clamped(Scalar::i32, 1000 * scalar)));
    argument.fill.seed = static_cast<std::uint32_t>(seed);
  }
  return arguments;
}

double Domain::Growth::at(const Case& test_case) const {
  double value = factor;
  for (std::size_t i = 0; i < exponents.size(); ++i)
    value *= std::pow(std::max(test_case.scalars[i], 1.0), exponents[i]);
  return value;
}

double Domain::elements_of(const Case& test_case) const {
  double elements = 0;
  for (const Growth& length : lengths_) elements += length.at(test_case);
  return elements;
}

std::string Domain::shape_of(const Case& test_case) const {
  std::vector<std::string> items;
  items.reserve(sizes_.size());
  for (const std::size_t size : sizes_)
    items.push_back(fmt::format("{}={}", parameters()[size].name, test_case.scalars[size]));
  return items.empty() ? "its only size" : fmt::format("{}", fmt::join(items, ","));
}

std::string Domain::text_of(const Case& test_case) const {
  std::string text;
  for (std::size_t i = 0; i < roles_.size(); ++i) {
    const Parameter& parameter = parameters()[i];
    const double value = test_case.scalars[i];
    if (parameter.is_array) continue;
    text += parameter.stored == Scalar::f32 ? fmt::format("{}={},", parameter.name, static_cast<float>(value))
                                            : fmt::format("{}={},", parameter.name, value);
  }
  text += fmt::format("values={}", name_of(value_names, test_case.values));
  if (test_case.shift == 0) return text;
  return text +
         fmt::format(",shifted={},shift={}",
                     test_case.shifted < std::ssize(roles_) ? parameters()[test_case.shifted].name : "all",
                     test_case.shift);
}

Case Domain::parse(const std::string& text) const {
  std::mt19937_64 random(0);
  Case test_case = fitted(draw(random), 0);
  // A parameter may have the name of one of the other keys, and comes before it.
  std::set<std::string> seen;
  for (const auto& [name, value] : assignments_in({text})) {
    const auto parameter = std::ranges::find(parameters(), name, &Parameter::name);
    const bool is_key = parameter == parameters().end() || parameter->is_array || !seen.insert(name).second;
    if (is_key && name == "values") {
      test_case.values = value_named(value_names, value, "kind of values");
    } else if (is_key && name == "shifted") {
      test_case.shifted = static_cast<int>(value == "all" ? roles_.size() : index_of(value));
    } else if (is_key && name == "shift") {
      test_case.shift = static_cast<int>(std::clamp(value_of(value, test_case), 0.0, 64.0));
    } else {
      test_case.scalars[index_of(name)] =
          stored_as(parameters()[index_of(name)].stored, value_of(value, test_case));
    }
  }
  return test_case;
}

}  // namespace perceptile::testbed::launcher
