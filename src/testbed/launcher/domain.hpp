// The inputs on which a launcher is tried: what the user has pinned, and what runs of the reference show of
// the rest.
#pragma once

#include <random>

#include "testbed/launcher/binding.hpp"

namespace perceptile::testbed::launcher {

/// What a case's real arrays hold.
enum class Values : std::uint8_t {
  integers,
  both_signs,
  positive,
  wide,
  tiny,
  huge,
  very_negative,
  equal,
  ascending,
  constants,
  special
};

/// These look for overflow and for a maximum that starts at 0, and not for rounding.
inline bool is_extreme(Values values) { return values >= Values::huge && values <= Values::constants; }

struct Case {
  std::vector<double> scalars;  ///< by parameter; 0 for an array
  Values values = Values::both_signs;
  int shifted = -1;  ///< the array that is not aligned; one past the last means all
  int shift = 0;     ///< in elements

  auto operator<=>(const Case&) const = default;
};

class Domain {
 public:
  /// `constants` are the numbers in the launcher's source. Throws an Error if a flag is at fault, or if the
  /// reference does nothing on any input.
  Domain(const Task& task, const Binding& binding, Reference& reference, std::vector<double> constants);

  [[nodiscard]] const std::vector<Parameter>& parameters() const { return binding_.parameters; }
  [[nodiscard]] const std::vector<double>& constants() const { return constants_; }
  /// The parameters that the work grows with, and that are not set.
  [[nodiscard]] const std::vector<std::size_t>& sizes() const { return sizes_; }
  [[nodiscard]] bool is_output(std::size_t array) const { return roles_[array].is_output; }
  /// The reference makes whole numbers of whole numbers, so a sum is exact in any order.
  [[nodiscard]] bool keeps_whole() const { return keeps_whole_; }
  [[nodiscard]] bool is_set(const Binding::Slot& slot) const {
    return slot.kind == Binding::Slot::Kind::value ||
           (slot.kind == Binding::Slot::Kind::parameter && !roles_[slot.parameter].setting.empty());
  }
  [[nodiscard]] std::size_t shape_count() const { return shapes_.size(); }

  /// Small ragged sizes and ordinary scalars, whatever is pinned.
  [[nodiscard]] Case draw(std::mt19937_64& random) const;
  /// The nearest case within the pins. `shape` chooses among those of --shape, in turn.
  [[nodiscard]] Case fitted(Case test_case, std::optional<std::size_t> shape) const;
  /// Only sets the scalars that follow from others.
  [[nodiscard]] Case completed(Case test_case) const;
  /// The other scalars that are drawn, each with the values at which code tends to change its way.
  [[nodiscard]] std::vector<std::pair<std::size_t, std::vector<double>>> corners() const;
  /// From now on, this size is a multiple of that.
  void require_multiple(std::size_t size, std::int64_t factor) { roles_[size].granule = factor; }

  [[nodiscard]] double value_of(const std::string& expression, const Case& test_case) const;
  [[nodiscard]] std::vector<Argument> arguments_of(const Case& test_case, std::uint64_t seed) const;
  /// Estimates, from how these grow among small cases.
  [[nodiscard]] double accesses_of(const Case& test_case) const { return accesses_.at(test_case); }
  [[nodiscard]] double elements_of(const Case& test_case) const;

  /// As in "M=64,N=10".
  [[nodiscard]] std::string shape_of(const Case& test_case) const;
  /// As --case takes it.
  [[nodiscard]] std::string text_of(const Case& test_case) const;
  [[nodiscard]] Case parse(const std::string& text) const;

 private:
  struct Role {
    std::string setting, multiple, low, high;  ///< expressions, if the user has given them
    std::int64_t granule = 1;
    std::vector<std::size_t> spanned;  ///< by a leading dimension: the sizes whose product is a row
    bool is_size = false, is_leading_dimension = false, is_output = false;
    bool is_index = true;                    ///< an array of whole numbers that may be indices or labels
    std::array<bool, 2> must_be_positive{};  ///< for the reference to stay finite; on integers, and on others
  };
  /// A product of powers of the scalars.
  struct Growth {
    double factor = 0;
    std::vector<double> exponents{};
    bool is_exact = true;  ///< in every run that has measured it

    [[nodiscard]] double at(const Case& test_case) const;
  };

  [[nodiscard]] std::size_t index_of(std::string_view name) const;
  [[nodiscard]] function::Fill fill_of(std::size_t array, const Case& test_case) const;
  void read_pins(const Task& task);

  // domain_probes.cpp
  Evaluated run(const Case& test_case, const std::function<void(std::vector<Argument>&)>& change = {});
  [[nodiscard]] bool is_usable(const Evaluated& run) const;
  Case find_base();
  [[nodiscard]] bool bounds_indices(std::size_t size, const Case& base) const;
  void find_leading_dimensions(const Case& base);
  void find_sizes(const Case& base);
  void find_value_ranges(Case base);

  const Binding& binding_;
  Reference& reference_;
  std::vector<double> constants_;
  std::vector<Role> roles_;
  std::vector<std::vector<Assignment>> shapes_;
  std::vector<std::size_t> sizes_;
  Growth accesses_;
  std::vector<Growth> lengths_;
  bool keeps_whole_ = false;
};

}  // namespace perceptile::testbed::launcher
