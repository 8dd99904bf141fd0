// Which of the reference's parameters each of the launcher's stands for.
#pragma once

#include "testbed/launcher/expression.hpp"
#include "testbed/launcher/reference.hpp"
#include "testbed/launcher/task.hpp"

namespace perceptile::testbed::launcher {

/// One of the reference's, or its result as an array of one element.
struct Parameter {
  std::string name;
  bool is_array = false;
  Scalar in_reference = Scalar::f64;
  Scalar stored = Scalar::f32;  ///< as the launcher takes it
  bool is_passed = false;       ///< to the launcher

  [[nodiscard]] bool is_real() const { return function::is_real(in_reference); }
  [[nodiscard]] bool is_whole_scalar() const { return !is_array && !is_real(); }
  bool operator==(const Parameter&) const = default;
};

struct Binding {
  /// What one of the launcher's parameters gets.
  struct Slot {
    enum class Kind : std::uint8_t { parameter, value, scratch, stream };

    Kind kind = Kind::value;
    std::string name;
    std::size_t parameter = 0;
    std::string expression{};  ///< the value, or the elements of scratch memory
    Scalar type = Scalar::u8;
  };

  std::vector<Parameter> parameters;
  std::vector<Slot> slots;
  bool returns_result = false;  ///< the last slot is then the launcher's value

  /// Matches them by name, and the rest by their order. `kinds` are the launcher's, as its harness gives
  /// them. Throws an Error that names the flag to give.
  Binding(const Reference& reference, const Signature& launcher, const std::vector<int>& kinds,
          const Task& task);

  [[nodiscard]] bool takes_stream() const {
    return std::ranges::count(slots, Slot::Kind::stream, &Slot::kind) > 0;
  }
  /// As in "(out, inp, N, 256)".
  [[nodiscard]] std::string arguments() const;
};

}  // namespace perceptile::testbed::launcher
