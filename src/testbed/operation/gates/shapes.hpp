// The sizes that the gates try, fitted to what a kernel supports.
#pragma once

#include "testbed/operation/gates/kernel_under_test.hpp"

namespace perceptile::testbed::gates {

struct Size {
  std::int64_t rows, inputs, outputs;
};

using Axis = std::int64_t perceptile_dims::*;
inline constexpr std::array<Axis, 3> axes{&perceptile_dims::rows, &perceptile_dims::inputs,
                                          &perceptile_dims::outputs};

/// Every length below this is tried along each axis, since a fault such as a division by a rounded reciprocal
/// shows at only a few of them.
inline constexpr std::int64_t swept_lengths = 64;

/// In elements.
std::int64_t largest_matrix(const Operation& operation, const perceptile_dims& dims);

/// Up to 48 of the constants that are whole, from 2 to `most`.
std::vector<std::int64_t> sizes_among(std::span<const double> constants, std::int64_t most);

struct Sizes {
  std::vector<Size> small;  ///< 1, primes, and tiles with one more or less
  std::vector<Size> large;  ///< the paper's layers, long sums, several tiles both ways, and random ones
  std::vector<Size> thin;   ///< very long on one axis, yet cheap enough for every variant
  std::vector<Size> swept;  ///< each length below `swept_lengths`, along each axis
};

/// The host shim gets smaller sizes than a GPU.
Sizes sizes_for(const KernelUnderTest& subject);

struct Shape {
  perceptile_dims dims;
  std::int64_t workspace = 0;
};

enum class Variants : std::uint8_t { in_turn, each };

/// For each size, the nearest that the kernel supports: itself, with one row, or rounded up to a power of two
/// up to 256. What cannot be fitted, or would cost too much, is left out.
std::vector<Shape> fit(KernelUnderTest& subject, const std::vector<Size>& sizes,
                       std::span<const Variant> variants, Variants use);

/// For each axis along which the kernel sets a limit under 70,000, the longest that it takes.
std::vector<Shape> limits_of_support(KernelUnderTest& subject, std::span<const Variant> variants);

/// Whether the kernel supports this variant with a matrix that a 32-bit index cannot address.
bool takes_huge_matrices(KernelUnderTest& subject, const perceptile_dims& like);

/// Nothing if the kernel does not support exactly these sizes.
std::optional<Shape> shape_of(KernelUnderTest& subject, const perceptile_dims& dims);

}  // namespace perceptile::testbed::gates
