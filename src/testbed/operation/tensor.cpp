#include "testbed/operation/tensor.hpp"

#include <array>
#include <cstring>

#include "engine/abi/half.hpp"

namespace perceptile::testbed {
namespace {

static_assert(static_cast<int>(Type::uint8) == PERCEPTILE_UINT8);

struct TypeFacts {
  std::string_view name;
  int bytes;
  int digits;        ///< of the significand; 0 for an integer
  int min_exponent;  ///< of a normal number
};

const TypeFacts& facts(Type type) {
  static constexpr std::array<TypeFacts, 7> table{{{"fp32", 4, 24, -126},
                                                   {"tf32", 4, 11, -126},
                                                   {"fp16", 2, 11, -14},
                                                   {"bf16", 2, 8, -126},
                                                   {"uint8", 1, 0, 0},
                                                   {"int32", 4, 0, 0},
                                                   {"fp64", 8, 53, -1022}}};
  return table.at(static_cast<std::size_t>(type));
}

template <typename Stored, typename Convert>
void store_as(std::span<const float> values, std::byte* bytes, Convert convert) {
  for (const float value : values) {
    const auto stored = static_cast<Stored>(convert(value));
    std::memcpy(bytes, &stored, sizeof stored);
    bytes += sizeof stored;
  }
}

template <typename Stored, typename Convert>
void load_as(const std::byte* bytes, std::span<float> values, Convert convert) {
  for (float& value : values) {
    Stored stored{};
    std::memcpy(&stored, bytes, sizeof stored);
    value = static_cast<float>(convert(stored));
    bytes += sizeof stored;
  }
}

}  // namespace

std::string_view name_of(Type type) { return facts(type).name; }
std::int64_t size_of(Type type) { return facts(type).bytes; }
double roundoff_of(Type type) { return std::ldexp(1.0, -facts(type).digits); }

double half_ulp(Type type, double value) {
  const TypeFacts& type_facts = facts(type);
  if (type_facts.digits == 0) return 0;
  const int exponent = static_cast<int>(std::bit_cast<std::uint64_t>(value) >> 52U & 0x7ffU) - 1023;
  return std::bit_cast<double>(
      static_cast<std::uint64_t>(std::max(exponent, type_facts.min_exponent) - type_facts.digits + 1023)
      << 52U);
}

float rounded(Type type, float value) {
  if (type == Type::fp16) return abi::from_fp16(abi::to_fp16(value));
  if (type == Type::bf16) return abi::from_bf16(abi::to_bf16(value));
  if (type == Type::tf32)
    return std::bit_cast<float>((std::bit_cast<std::uint32_t>(value) + 0x1000U) & ~0x1fffU);
  return value;
}

void encode(Type type, std::span<const float> values, std::byte* bytes) {
  const auto same = [](float value) { return value; };
  if (type == Type::fp16) return store_as<std::uint16_t>(values, bytes, abi::to_fp16);
  if (type == Type::bf16) return store_as<std::uint16_t>(values, bytes, abi::to_bf16);
  if (type == Type::uint8) return store_as<std::uint8_t>(values, bytes, same);
  if (type == Type::int32) return store_as<std::int32_t>(values, bytes, same);
  store_as<float>(values, bytes, same);
}

void decode(Type type, const std::byte* bytes, std::span<float> values) {
  const auto same = [](auto value) { return value; };
  if (type == Type::fp16) return load_as<std::uint16_t>(bytes, values, abi::from_fp16);
  if (type == Type::bf16) return load_as<std::uint16_t>(bytes, values, abi::from_bf16);
  if (type == Type::uint8) return load_as<std::uint8_t>(bytes, values, same);
  if (type == Type::int32) return load_as<std::int32_t>(bytes, values, same);
  load_as<float>(bytes, values, same);
}

}  // namespace perceptile::testbed
