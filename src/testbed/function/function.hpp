// A sequential function, and the inputs on which it and a translation of it are compared.
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

namespace perceptile::testbed::function {

enum class Scalar : std::uint8_t { boolean, i8, u8, i16, u16, i32, u32, i64, u64, f32, f64, f16, bf16 };
/// Those that C has, and a bundle may name.
inline constexpr int scalar_count = 11;

/// As C spells it.
std::string_view name_of(Scalar scalar);
std::int64_t size_of(Scalar scalar);
inline bool is_real(Scalar scalar) { return scalar >= Scalar::f32; }
/// The nearest value that the type has, but for the rounding of a float.
double clamped(Scalar scalar, double value);
/// Long double holds every 64-bit integer.
long double load(Scalar scalar, const std::byte* at);
void store(Scalar scalar, std::byte* at, double value);

struct Field {
  std::int64_t offset = 0;
  Scalar scalar = Scalar::i32;

  bool operator==(const Field&) const = default;
};

inline constexpr std::int64_t max_element_bytes = 256;

struct Parameter {
  std::string name;
  bool is_array = false;
  std::int64_t bytes = 0;      ///< of the value, or of an array's element
  std::vector<Field> members;  ///< several only in an array of structures

  [[nodiscard]] Scalar scalar() const { return members[0].scalar; }
  [[nodiscard]] bool can_overlap(const Parameter& other) const {
    return is_array && other.is_array && bytes == other.bytes && members == other.members;
  }
  auto fields() { return std::tie(name, is_array, bytes, members); }
};

struct Function {
  std::string source;  ///< all that a compiler needs
  bool is_c = false;
  std::string name;
  std::string callee;  ///< what names it at the end of the source
  std::vector<Parameter> parameters;
  bool returns = false;  ///< the last parameter is then an array that receives the value
};

/// An array's contents, as a function of the index. So an array needs no length until the function has run.
struct Fill {
  enum class Order : std::uint8_t {
    random,     ///< from `low` to `high`, and one in four from `values` if there are any
    ascending,  ///< from `low`, by steps of about `high`
    distinct,   ///< each of `low` to `high` once, then again
    listed      ///< `values`, over and over
  };

  Order order = Order::random;
  double low = 0, high = 0;
  bool whole = true;
  std::uint32_t seed = 0;
  std::vector<double> values{};

  /// Bundles store fills, so this must not change. `index` counts the members of structures.
  [[nodiscard]] double at(std::int64_t index, Scalar scalar) const;
  auto fields() { return std::tie(order, low, high, whole, seed, values); }
};

struct Argument {
  double value = 0;  ///< of a scalar
  Fill fill{};
  bool is_null = false;
  int within = -1;         ///< another parameter, whose array this one points into
  std::int64_t shift = 0;  ///< in elements, from that pointer, or else from an address that is well aligned

  auto fields() { return std::tie(value, fill, is_null, within, shift); }
};

struct Input {
  std::vector<Argument> arguments;
  /// The function is well defined on it, but few callers would pass it: arguments that overlap or are not
  /// aligned, strides that fold rows onto each other, negative sizes and indices.
  bool irregular = false;

  /// Throws an Error unless it suits the function's parameters.
  void check(const Function& function) const;
  [[nodiscard]] std::string text(const Function& function) const;
};

/// 64 well-mixed bits.
std::uint64_t scramble(std::uint64_t seed, std::int64_t index);

}  // namespace perceptile::testbed::function
