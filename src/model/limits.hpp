// What the readers refuse. docs/reference/data.md states each.
#pragma once

#include <cstddef>
#include <cstdint>

namespace perceptile::limits {

constexpr std::uint64_t array_gib = 16;
constexpr std::uint64_t array_bytes = array_gib << 30U;
constexpr std::uint64_t text_gib = 4;
constexpr std::uint64_t text_bytes = text_gib << 30U;
constexpr std::size_t samples = 1'000'000'000;
constexpr std::size_t side = 16'384;
constexpr std::size_t columns = 2'000'000;
/// A confusion matrix grows with its square.
constexpr std::size_t classes = 16'384;

/// Real data unpacks to 5 or 50 times its size, and a file made to fill the memory to 1,000 times. Throws an
/// Error for the second kind, once it is large enough to matter.
void check_unpacking(std::uint64_t packed, std::uint64_t unpacked);

}  // namespace perceptile::limits
