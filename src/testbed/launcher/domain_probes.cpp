// What each parameter is for, from a few small runs of the reference. None of it depends on the seed.
#include <cmath>

#include "perceptile/error.hpp"
#include "testbed/launcher/domain.hpp"

namespace perceptile::testbed::launcher {
namespace {

constexpr std::int64_t max_probed_accesses = 1'000'000'000;
constexpr double probed_factor = 4;

/// Terms of a lower order make it look less than it is.
double exponent_between(double before, double after) {
  if (before <= 0 || after <= 0) return 0;
  const double exponent = std::log(after / before) / std::log(probed_factor);
  return std::abs(exponent) < 0.05 ? 0 : exponent < 0 ? exponent : std::max(std::ceil(exponent - 0.25), 1.0);
}

bool changes(const Evaluated::Array& array) { return array.before != array.after; }

}  // namespace

Evaluated Domain::run(const Case& test_case, const std::function<void(std::vector<Argument>&)>& change) {
  std::vector<Argument> arguments = arguments_of(test_case, 0);
  for (Argument& argument : arguments) argument.least = 0;
  if (change) change(arguments);
  return reference_.evaluate(std::move(arguments), max_probed_accesses);
}

bool Domain::is_usable(const Evaluated& run) const {
  for (std::size_t i = 0; i < run.arrays.size(); ++i) {
    if (parameters()[i].is_passed && changes(run.arrays[i])) return run.is_finite;
  }
  return false;
}

Case Domain::find_base() {
  constexpr int attempts = 120;
  for (std::size_t i = 0; i < roles_.size(); ++i) {
    if (parameters()[i].is_whole_scalar() && parameters()[i].in_reference != Scalar::boolean &&
        roles_[i].setting.empty())
      sizes_.push_back(i);
  }
  std::mt19937_64 random(0);
  std::string fault;
  for (int attempt = 0; attempt < attempts; ++attempt) {
    Case base = draw(random);
    base.values = attempt % 2 == 0 ? Values::positive : Values::both_signs;
    // A window must be shorter than what it slides over, and a width longer than its heads are many.
    for (const std::size_t size : sizes_)
      base.scalars[size] += static_cast<double>(3 + random() % (1 + attempt / 2));
    base = attempt < attempts / 3
               ? completed(base)
               : fitted(base, attempt < 2 * attempts / 3 ? std::nullopt : std::optional(attempt));
    const Evaluated found = run(base);
    if (is_usable(found)) return base;
    fault = !found.fault.empty() ? found.fault
            : found.is_finite    ? "changes no array that the launcher gets"
                                 : "overflows, or makes a NaN";
  }
  throw Error(
      fmt::format("no input was found for {}, which {}; pin its inputs with --shape, --set or --range",
                  reference_.signature().name, fault));
}

void Domain::find_sizes(const Case& base) {
  const Evaluated first = run(base);
  const auto length = [](const Evaluated& run, std::size_t array) {
    return static_cast<double>(run.arrays[array].after.size());
  };
  accesses_ = {1, std::vector<double>(roles_.size())};
  lengths_.assign(roles_.size(), {0, accesses_.exponents});
  for (std::size_t i = 0; i < roles_.size(); ++i) roles_[i].is_output = changes(first.arrays[i]);
  std::vector<std::size_t> leading_dimensions;
  for (const std::size_t size : sizes_) {
    Case longer = base;
    longer.scalars[size] *= probed_factor;
    const Evaluated second = run(completed(longer));
    roles_[size].is_size = true;
    if (!is_usable(second)) {
      for (Growth& growth : lengths_) growth.is_exact = false;
      continue;
    }
    accesses_.exponents[size] =
        exponent_between(static_cast<double>(first.accesses), static_cast<double>(second.accesses));
    bool lengthens = false;
    bool spaces_output = false;
    for (std::size_t i = 0; i < roles_.size(); ++i) {
      lengths_[i].exponents[size] = exponent_between(length(first, i), length(second, i));
      lengths_[i].is_exact &=
          length(first, i) * std::pow(probed_factor, lengths_[i].exponents[size]) == length(second, i);
      lengthens = lengthens || lengths_[i].exponents[size] > 0;
      spaces_output = spaces_output || (roles_[i].is_output && lengths_[i].exponents[size] > 0);
    }
    if (first.accesses == second.accesses && (spaces_output || parameters()[size].name.starts_with("ld")))
      leading_dimensions.push_back(size);
    roles_[size].is_size = lengthens || accesses_.exponents[size] != 0;
  }
  for (const std::size_t size : leading_dimensions) {
    roles_[size].is_leading_dimension = true;
    roles_[size].is_size = false;
  }
  std::erase_if(sizes_, [&](std::size_t size) { return !roles_[size].is_size; });
  accesses_.factor = static_cast<double>(first.accesses) / accesses_.at(base);
  for (std::size_t i = 0; i < roles_.size(); ++i)
    lengths_[i].factor = length(first, i) / Growth{1, lengths_[i].exponents}.at(base);
  // A flag or a stride may set a length in ways that these runs have not shown.
  const bool has_only_sizes =
      std::ranges::all_of(corners(),
                          [&](const auto& corner) { return parameters()[corner.first].is_real(); }) &&
      leading_dimensions.empty();
  for (Growth& growth : lengths_) growth.is_exact &= has_only_sizes;
}

void Domain::find_value_ranges(Case base) {
  const auto same_outputs = [&](const Evaluated& one, const Evaluated& other, std::size_t varied) {
    for (std::size_t i = 0; i < roles_.size(); ++i) {
      if ((i != varied || roles_[i].is_output) && one.arrays[i].after != other.arrays[i].after) return false;
    }
    return true;
  };
  const Evaluated first = run(base);
  for (std::size_t i = 0; i < roles_.size(); ++i) {
    if (!parameters()[i].is_array || parameters()[i].is_real()) continue;
    // Two labels that match nothing give the same results, and an index changes what is touched.
    const auto around = [&](double low) {
      return run(base, [&](std::vector<Argument>& arguments) {
        arguments[i].fill = {.low = low, .high = low + 40};
      });
    };
    const Evaluated one = around(parameters()[i].in_reference == Scalar::u8 ? 150 : -90);
    const Evaluated other = around(80);
    const auto length = [](const Evaluated::Array& array) { return array.after.size(); };
    for (std::size_t k = 0; k < other.arrays.size(); ++k)
      lengths_[k].is_exact &= length(other.arrays[k]) == length(first.arrays[k]);
    roles_[i].is_index = !is_usable(one) || !is_usable(other) ||
                         !std::ranges::equal(first.arrays, other.arrays, {}, length, length) ||
                         (!roles_[i].is_output && same_outputs(one, other, i));
  }
  for (const int kind : {0, 1}) {
    base.values = kind == 0 ? Values::integers : Values::both_signs;
    if (run(base).is_finite) continue;
    for (Role& role : roles_) role.must_be_positive.at(kind) = true;
    for (std::size_t i = 0; i < roles_.size(); ++i) {
      if (!parameters()[i].is_array) continue;
      roles_[i].must_be_positive.at(kind) = false;
      roles_[i].must_be_positive.at(kind) = !run(base).is_finite;
    }
  }
  base.values = Values::integers;
  for (std::size_t i = 0; i < roles_.size(); ++i) {
    if (!parameters()[i].is_array && parameters()[i].is_real()) base.scalars[i] = 2;
  }
  const Evaluated whole = run(base);
  keeps_whole_ =
      is_usable(whole) && std::ranges::all_of(whole.arrays, [](const Evaluated::Array& array) {
        return std::ranges::all_of(array.after, [](double value) { return value == std::trunc(value); });
      });
}

}  // namespace perceptile::testbed::launcher
