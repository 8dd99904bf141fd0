// On-line SGD over a block of rows as repeated passes of matrix products. In a layer with inputs A and deltas
// D, row t meets the weights W - rate * (the sum over s < t of d_s a_s^T). With `low` keeping what is
// strictly below the diagonal, that gives
//
//   forward    Z = A W^T + b - rate * low(A A^T + 1) D     D from the sweep before
//   backward   G = D W       - rate * low(D D^T)     A     D from this sweep
//
// Row t depends on earlier rows alone, so after k sweeps the first k rows are exact.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "reference/backprop.hpp"

namespace perceptile::reference {

/// target -= rate * low(keys keys^T + offset) values, where all three have `rows` rows.
template <typename Real>
void subtract_earlier_rows(std::int64_t rows, Real rate, const std::vector<Real>& keys, Real offset,
                           const std::vector<Real>& values, std::vector<Real>& target) {
  const std::int64_t key_width = std::ssize(keys) / rows;
  const std::int64_t width = std::ssize(values) / rows;
  for (std::int64_t row = 0; row < rows; ++row) {
    for (std::int64_t earlier = 0; earlier < row; ++earlier) {
      Real overlap = offset;
      for (std::int64_t i = 0; i < key_width; ++i)
        overlap += keys[row * key_width + i] * keys[earlier * key_width + i];
      for (std::int64_t i = 0; i < width; ++i)
        target[row * width + i] -= rate * overlap * values[earlier * width + i];
    }
  }
}

/// One sweep, which replaces the last one in `pass`. A new Pass has deltas of zero, as the first sweep needs.
template <typename Real>
void sweep(const Network& net, std::span<const Real> parameters, std::span<const std::int32_t> labels,
           Real rate, Real smoothing, Pass<Real>& pass) {
  const auto correct_forward = [&](int layer, std::vector<Real>& z) {
    subtract_earlier_rows(pass.rows(), rate, pass.input[layer], Real(1), pass.delta[layer], z);
  };
  const auto correct_backward = [&](int layer, std::vector<Real>& gradient) {
    subtract_earlier_rows(pass.rows(), rate, pass.delta[layer], Real(0), pass.input[layer], gradient);
  };
  propagate(net, parameters, labels, smoothing, pass, correct_forward, correct_backward);
}

/// Applies all the rows' updates, once the sweeps have converged.
template <typename Real>
void commit(const Network& net, const Pass<Real>& pass, Real rate, std::span<Real> parameters) {
  add_gradient(net, pass, -rate, Real(1), parameters);
}

}  // namespace perceptile::reference
