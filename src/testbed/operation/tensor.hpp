// The arrays of one call, and what each result must come to.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "perceptile/kernel_abi.h"

namespace perceptile::testbed {

/// `perceptile_type`, the type of labels, and double.
enum class Type : std::int32_t { fp32, tf32, fp16, bf16, uint8, int32, fp64 };

std::string_view name_of(Type type);
std::int64_t size_of(Type type);
/// Half the distance from 1 to the next value.
double roundoff_of(Type type);
/// Half the distance between the type's values around `value`.
double half_ulp(Type type, double value);
float rounded(Type type, float value);
void encode(Type type, std::span<const float> values, std::byte* bytes);
void decode(Type type, const std::byte* bytes, std::span<float> values);

/// What a kernel declares about its numbers.
struct Precision {
  Type storage = Type::fp32;
  Type arithmetic = Type::fp32;
};

/// An element's error is (|got - value| - slack) / unit. With a unit of 0 the slack is all that it gets. A
/// value of NaN asks for anything that is not finite.
struct Expected {
  double value = 0;
  double unit = 0;
  double slack = 0;
  bool may_be_nan = false;
};

/// Limits on the errors of one result.
struct Budget {
  double largest = 16;
  double rms = 2;
};

struct Tensor {
  enum class Role : std::uint8_t { input, output, updated };

  std::string name;
  Role role = Role::input;
  Type type = Type::fp32;
  std::int64_t rows = 1;
  std::int64_t cols = 1;
  std::size_t pointer_at = 0;        ///< in the arguments
  bool has_ld = false;               ///< the leading dimension follows the pointer
  bool aligned = true;               ///< as the kernel asks, and not just to its elements
  std::vector<float> values{};       ///< before the call; an output has none
  std::vector<Expected> expected{};  ///< for every `Problem::stride`-th row; none if the kernel omits it
  Budget budget{};

  [[nodiscard]] std::int64_t size() const { return rows * cols; }
  [[nodiscard]] bool is_result() const { return role != Role::input; }
};

}  // namespace perceptile::testbed
