#include "testbed/function/function.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <limits>

#include "engine/abi/half.hpp"
#include "perceptile/error.hpp"

namespace perceptile::testbed::function {
namespace {

/// Calls `use` with a zero of the type.
template <typename Use>
auto with_type(Scalar scalar, Use use) {
  // clang-format off
  switch (scalar) {
    case Scalar::boolean: case Scalar::u8: return use(std::uint8_t{});
    case Scalar::i8: return use(std::int8_t{});
    case Scalar::i16: return use(std::int16_t{});
    case Scalar::u16: case Scalar::f16: case Scalar::bf16: return use(std::uint16_t{});
    case Scalar::i32: return use(std::int32_t{});
    case Scalar::u32: return use(std::uint32_t{});
    case Scalar::i64: return use(std::int64_t{});
    case Scalar::u64: return use(std::uint64_t{});
    case Scalar::f32: return use(float{});
    case Scalar::f64: break;
  }
  // clang-format on
  return use(double{});
}

std::string text_of(const Fill& fill, Scalar scalar) {
  std::string values;
  for (std::size_t i = 0; i < std::min<std::size_t>(fill.values.size(), 8); ++i)
    values += fmt::format("{}{:g}", i > 0 ? ", " : "", clamped(scalar, fill.values[i]));
  if (fill.values.size() > 8) values += ", ...";
  if (fill.order == Fill::Order::listed) return "{" + values + "}";
  if (fill.order == Fill::Order::ascending)
    return fmt::format("{}{:g}", fill.high < 0 ? "descending from " : "ascending from ", fill.low);
  return fmt::format("{}{}{:g}..{:g}{}", fill.order == Fill::Order::distinct ? "distinct " : "",
                     fill.whole ? "whole " : "", clamped(scalar, fill.low), clamped(scalar, fill.high),
                     values.empty() ? "" : " and {" + values + "}");
}

}  // namespace

std::string_view name_of(Scalar scalar) {
  return std::array{"bool",     "signed char", "unsigned char",      "short", "unsigned short", "int",
                    "unsigned", "long long",   "unsigned long long", "float", "double",         "half",
                    "bfloat16"}
      .at(static_cast<int>(scalar));
}

std::int64_t size_of(Scalar scalar) {
  return with_type(scalar, [](auto zero) { return std::int64_t{sizeof zero}; });
}

double clamped(Scalar scalar, double value) {
  if (is_real(scalar)) return value;
  if (std::isnan(value)) return 0;
  if (scalar == Scalar::boolean) return value > 0 ? 1 : 0;
  return with_type(scalar, [&]<typename Number>(Number) {
    constexpr double most = 0x1p62;
    using Limits = std::numeric_limits<Number>;
    return std::clamp(std::trunc(value), std::max(static_cast<double>(Limits::lowest()), -most),
                      std::min(static_cast<double>(Limits::max()), most));
  });
}

long double load(Scalar scalar, const std::byte* at) {
  if (scalar == Scalar::f16 || scalar == Scalar::bf16)
    return (scalar == Scalar::f16 ? abi::from_fp16
                                  : abi::from_bf16)(static_cast<std::uint16_t>(load(Scalar::u16, at)));
  return with_type(scalar, [&](auto value) {
    std::memcpy(&value, at, sizeof value);
    return static_cast<long double>(value);
  });
}

void store(Scalar scalar, std::byte* at, double value) {
  if (scalar == Scalar::f16 || scalar == Scalar::bf16)
    return store(Scalar::u16, at,
                 (scalar == Scalar::f16 ? abi::to_fp16 : abi::to_bf16)(static_cast<float>(value)));
  with_type(scalar, [&]<typename Number>(Number) {
    const auto stored = static_cast<Number>(clamped(scalar, value));
    std::memcpy(at, &stored, sizeof stored);
  });
}

std::uint64_t scramble(std::uint64_t seed, std::int64_t index) {
  // SplitMix64's finaliser (Steele, Lea and Flood, 2014).
  std::uint64_t bits = (seed << 32U) + seed + static_cast<std::uint64_t>(index) * 0x9E3779B97F4A7C15U;
  bits = (bits ^ bits >> 30U) * 0xBF58476D1CE4E5B9U;
  bits = (bits ^ bits >> 27U) * 0x94D049BB133111EBU;
  return bits ^ bits >> 31U;
}

double Fill::at(std::int64_t index, Scalar scalar) const {
  const std::uint64_t bits = scramble(seed, index);
  const double unit = static_cast<double>(bits >> 11U) * 0x1p-53;
  const auto place = static_cast<std::uint64_t>(index);
  if (order == Order::listed) return values.empty() ? 0 : values[place % values.size()];
  if (order == Order::ascending) return low + std::floor((static_cast<double>(index) + unit) * high);
  if (order == Order::distinct) {
    constexpr std::uint64_t prime = 2147483647;
    const auto count = static_cast<std::uint64_t>(clamped(Scalar::i32, high - low + 1));
    return low + static_cast<double>((place * prime + seed) % std::max<std::uint64_t>(count, 1));
  }
  if (!values.empty() && bits % 4 == 0) return values[bits / 4 % values.size()];
  if (is_real(scalar) && !whole) return low + unit * (high - low);
  const double first = clamped(scalar, std::floor(low));
  return first + std::floor(unit * (clamped(scalar, std::ceil(high)) - first + 1));
}

void Input::check(const Function& function) const {
  const std::vector<Parameter>& parameters = function.parameters;
  if (arguments.size() != parameters.size())
    throw Error(
        fmt::format("an input has {} arguments for {} parameters", arguments.size(), parameters.size()));
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    const int within = arguments[i].within;
    if (arguments[i].shift < -4096 || arguments[i].shift > 4096)
      throw Error(parameters[i].name + " is shifted by over 4096 elements");
    if (within >= 0 && (within >= std::ssize(arguments) || arguments[within].within >= 0 ||
                        arguments[within].is_null || !parameters[i].can_overlap(parameters[within])))
      throw Error(parameters[i].name + " does not point into an array of its own type");
  }
}

std::string Input::text(const Function& function) const {
  std::string text;
  for (std::size_t i = 0; i + (function.returns ? 1 : 0) < arguments.size(); ++i) {
    const Argument& argument = arguments[i];
    const Parameter& parameter = function.parameters[i];
    text += (i > 0 ? "; " : "") + parameter.name;
    if (!parameter.is_array) {
      text +=
          is_real(parameter.scalar())
              ? fmt::format(" = {:g}", argument.value)
              : fmt::format(" = {}", static_cast<std::int64_t>(clamped(parameter.scalar(), argument.value)));
    } else if (argument.is_null) {
      text += " = NULL";
    } else if (argument.within >= 0) {
      text += fmt::format(" = {} + {}", function.parameters[argument.within].name, argument.shift);
    } else {
      text += "[] " +
              text_of(argument.fill, parameter.members.size() == 1 ? parameter.scalar() : Scalar::f64) +
              (argument.shift != 0 ? ", not aligned" : "");
    }
  }
  return text;
}

}  // namespace perceptile::testbed::function
