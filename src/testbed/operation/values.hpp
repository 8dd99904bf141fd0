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

class Generator {
 public:
  /// Only `Values::training` needs a snapshot.
  Generator(const Case& test_case, Precision precision, std::uint64_t seed,
            const Snapshot* snapshot = nullptr);

  [[nodiscard]] Precision precision() const { return precision_; }
  [[nodiscard]] const Snapshot* snapshot() const { return snapshot_; }

  /// Fills a tensor with values that the kernel's types hold exactly. `depth` is the length of the sums that
  /// a weight enters, which it is scaled to keep near 1.
  void fill(Tensor& tensor, Meaning meaning, std::int64_t depth = 1);
  /// In [0, count).
  std::int64_t index(std::int64_t count) { return static_cast<std::int64_t>(random_() % count); }
  /// In [-1, 1).
  float uniform() { return static_cast<float>(static_cast<std::int64_t>(random_())) * 0x1p-63F; }
  /// The nearest value that both of the kernel's types hold.
  [[nodiscard]] float held(float value) const {
    return rounded(precision_.storage, rounded(precision_.arithmetic, value));
  }

 private:
  void fill_row(std::span<float> row, Meaning meaning, bool at_edge, std::span<const float> common);

  Values values_;
  Precision precision_;
  const Snapshot* snapshot_;
  std::mt19937_64 random_;
};

}  // namespace perceptile::testbed
