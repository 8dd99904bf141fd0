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

double length_of(const Evaluated& run, std::size_t array) {
  return static_cast<double>(run.arrays[array].after.size());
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

bool Domain::bounds_indices(std::size_t size, const Case& base) const {
  Case longer = base;
  longer.scalars[size] *= probed_factor;
  return std::ranges::any_of(parameters(), [&](const Parameter& parameter) {
    const std::string& high = roles_[&parameter - parameters().data()].high;
    return parameter.is_array && !parameter.is_real() && !high.empty() &&
           value_of(high, longer) > value_of(high, base);
  });
}

/// One adds no work, and spaces out the rows of an output, or has a name such as lda.
void Domain::find_leading_dimensions(const Case& base) {
  const auto lengthened = [&](const Case& from, std::size_t size, const Evaluated& before) {
    Case longer = from;
    longer.scalars[size] *= probed_factor;
    const Evaluated after = run(completed(longer));
    std::vector<std::size_t> arrays;
    for (std::size_t i = 0; i < std::min(before.arrays.size(), after.arrays.size()); ++i) {
      if (length_of(after, i) > length_of(before, i)) arrays.push_back(i);
    }
    return std::pair(arrays, after.accesses);
  };
  const Evaluated first = run(base);
  std::vector<std::pair<std::size_t, std::size_t>> found;  // each with its array
  for (const std::size_t size : sizes_) {
    const auto [arrays, accesses] = lengthened(base, size, first);
    if (accesses == first.accesses && !arrays.empty() && !bounds_indices(size, base) &&
        (changes(first.arrays[arrays[0]]) || parameters()[size].name.starts_with("ld")))
      found.emplace_back(size, arrays[0]);
  }
  for (const auto& [leading, array] : found) std::erase(sizes_, leading);
  for (const auto& [leading, array] : found) {
    // With 0 all rows fall on the first.
    Case folded = base;
    folded.scalars[leading] = 0;
    const Evaluated one_row = run(folded);
    for (const std::size_t size : sizes_) {
      if (std::ranges::count(lengthened(folded, size, one_row).first, array) > 0)
        roles_[leading].spanned.push_back(size);
    }
  }
  for (const auto& [leading, array] : found) roles_[leading].is_leading_dimension = true;
}

void Domain::find_sizes(const Case& base) {
  // A size that the reference does not use may still bound an index, which is then as high as it can be.
  const auto run_to_ends = [&](const Case& test_case) {
    return run(test_case, [&](std::vector<Argument>& arguments) {
      for (std::size_t i = 0; i < roles_.size(); ++i) {
        if (parameters()[i].is_array && !parameters()[i].is_real() && !roles_[i].high.empty())
          arguments[i].fill.low = arguments[i].fill.high = value_of(roles_[i].high, test_case);
      }
    });
  };
  const Evaluated first = run_to_ends(base);
  if (!is_usable(first))
    throw Error(fmt::format("the strides of {} could not be inferred; fix them with --set",
                            reference_.signature().name));
  accesses_ = {1, std::vector<double>(roles_.size())};
  lengths_.assign(roles_.size(), {0, accesses_.exponents});
  for (std::size_t i = 0; i < roles_.size(); ++i) roles_[i].is_output = changes(first.arrays[i]);
  for (const std::size_t size : sizes_) {
    Case longer = base;
    longer.scalars[size] *= probed_factor;
    const Evaluated second = run_to_ends(completed(longer));
    if (!is_usable(second)) {
      roles_[size].is_size = true;
      for (Growth& growth : lengths_) growth.is_exact = false;
      continue;
    }
    accesses_.exponents[size] =
        exponent_between(static_cast<double>(first.accesses), static_cast<double>(second.accesses));
    roles_[size].is_size = accesses_.exponents[size] != 0 || bounds_indices(size, base);
    for (std::size_t i = 0; i < roles_.size(); ++i) {
      const double exponent = lengths_[i].exponents[size] =
          exponent_between(length_of(first, i), length_of(second, i));
      lengths_[i].is_exact &= length_of(first, i) * std::pow(probed_factor, exponent) == length_of(second, i);
      roles_[size].is_size |= exponent > 0;
    }
  }
  std::erase_if(sizes_, [&](std::size_t size) { return !roles_[size].is_size; });
  accesses_.factor = static_cast<double>(first.accesses) / accesses_.at(base);
  // A flag or a stride may set a length in ways that these runs have not shown.
  const bool has_only_sizes = std::ranges::none_of(roles_, &Role::is_leading_dimension) &&
                              std::ranges::all_of(corners(), [&](const auto& corner) {
                                return parameters()[corner.first].is_real();
                              });
  for (std::size_t i = 0; i < roles_.size(); ++i) {
    lengths_[i].factor = length_of(first, i) / Growth{1, lengths_[i].exponents}.at(base);
    lengths_[i].is_exact &= has_only_sizes;
  }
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
    for (std::size_t k = 0; k < other.arrays.size() && roles_[i].high.empty(); ++k)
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
