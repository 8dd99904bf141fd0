// Draws a case's operands.
#pragma once

#include <random>

#include "testbed/operation/case.hpp"
#include "testbed/operation/tensor.hpp"

namespace perceptile::testbed {

/// What an operand is to a net, which sets its range.
enum class Meaning : std::uint8_t { signal, weight, z, delta };

/// For each `Meaning`, a matrix from real training.
using Snapshot = std::array<Tensor, 4>;

/// What a kernel declares, of what bears on its operands.
struct Claims {
  Precision precision{};
  std::uint32_t omissions = 0;
};

/// What `Values::training` and `Values::constants` draw from.
struct Sources {
  const Snapshot* snapshot = nullptr;
  std::span<const double> constants{};
};

class Generator {
 public:
  Generator(const Case& test_case, const Claims& claims, std::uint64_t seed, Sources sources = {});
  /// One that leaves every tensor empty.
  explicit Generator(const Claims& claims) : claims_(claims) {}

  [[nodiscard]] const Claims& claims() const { return claims_; }
  [[nodiscard]] Precision precision() const { return claims_.precision; }
  [[nodiscard]] bool is_blank() const { return !random_; }

  /// Fills a tensor with values that the kernel's types hold exactly. `depth` is the length of the sums that
  /// a weight enters, which it is scaled to keep near 1.
  void fill(Tensor& tensor, Meaning meaning, std::int64_t depth = 1);
  /// In [0, count).
  std::int64_t index(std::int64_t count) { return static_cast<std::int64_t>(bits() % count); }
  /// In [-1, 1).
  float uniform() { return static_cast<float>(static_cast<std::int64_t>(bits())) * 0x1p-63F; }
  /// The nearest value that both of the kernel's types hold.
  [[nodiscard]] float held(float value) const {
    return rounded(precision().storage, rounded(precision().arithmetic, value));
  }

 private:
  std::uint64_t bits() { return random_ ? (*random_)() : 0; }
  void fill_row(std::span<float> row, Meaning meaning, bool at_edge, std::span<const float> common);
  float near_constant(bool is_weight);

  Values values_ = Values::both_signs;
  Claims claims_;
  Sources sources_;
  std::optional<std::mt19937_64> random_;
};

}  // namespace perceptile::testbed
