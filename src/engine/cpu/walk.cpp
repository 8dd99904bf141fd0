#include "engine/cpu/walk.hpp"

#include <algorithm>

namespace perceptile::cpu {
namespace {

/// Rows in flight: they share the loads of the vectors, and hide the latency of each other's sums.
constexpr int band = 4;

/// Walks `Rows` rows, `gap` apart, from row `first`.
template <typename Lanes, int Rows>
void update_and_forward_rows(View weights, Index first, Index gap, const float* change,
                             const float* earlier_input, const float* input, float* z) {
  using Vector = typename Lanes::Vector;
  Vector sums[Rows] = {};
  float factors[Rows];
  for (int r = 0; r < Rows; ++r) factors[r] = change[first + r * gap];
  for (Index column = 0; column < weights.columns; column += Lanes::count) {
    const Vector earlier = Lanes::at(earlier_input + column);
    const Vector current = Lanes::at(input + column);
    for (int r = 0; r < Rows; ++r) {
      Vector& weight = Lanes::at(weights.row(first + r * gap) + column);
      weight += factors[r] * earlier;
      sums[r] += weight * current;
    }
  }
  for (int r = 0; r < Rows; ++r) z[first + r * gap] = sum_lanes(sums[r]);
}

template <typename Lanes, int Rows>
void backward_rows(View weights, Index first, Index gap, const float* delta, float* gradient) {
  float factors[Rows];
  for (int r = 0; r < Rows; ++r) factors[r] = delta[first + r * gap];
  for (Index column = 0; column < weights.columns; column += Lanes::count) {
    typename Lanes::Vector sum = Lanes::at(gradient + column);
    for (int r = 0; r < Rows; ++r) sum += factors[r] * Lanes::at(weights.row(first + r * gap) + column);
    Lanes::at(gradient + column) = sum;
  }
}

}  // namespace

// A band takes one row from each quarter of the block, so that the prefetcher sees four long streams.
void update_and_forward(InstructionSet set, View weights, const float* change, const float* earlier_input,
                        const float* input, float* z) {
  vectorised(set, [=]<typename Lanes>(Lanes) {
    const Index gap = weights.rows / band;
    for (Index row = 0; row < gap; ++row) {
      update_and_forward_rows<Lanes, band>(weights, row, gap, change, earlier_input, input, z);
    }
    for (Index row = gap * band; row < weights.rows; ++row) {
      update_and_forward_rows<Lanes, 1>(weights, row, 0, change, earlier_input, input, z);
    }
  });
}

void backward(InstructionSet set, View weights, const float* delta, float* gradient) {
  std::fill_n(gradient, weights.columns, 0.0F);
  vectorised(set, [=]<typename Lanes>(Lanes) {
    const Index gap = weights.rows / band;
    for (Index row = 0; row < gap; ++row) backward_rows<Lanes, band>(weights, row, gap, delta, gradient);
    for (Index row = gap * band; row < weights.rows; ++row)
      backward_rows<Lanes, 1>(weights, row, 0, delta, gradient);
  });
}

}  // namespace perceptile::cpu
