// The three products of a dense layer. Matrices are dense and row-major; weights are [outputs, inputs].
#pragma once

#include <cstdint>

namespace perceptile::reference {

/// z [rows, outputs] = input [rows, inputs] * weights^T + bias
template <typename Real>
void linear_forward(std::int64_t rows, std::int64_t inputs, std::int64_t outputs, const Real* input,
                    const Real* weights, const Real* bias, Real* z) {
  for (std::int64_t row = 0; row < rows; ++row) {
    for (std::int64_t out = 0; out < outputs; ++out) {
      Real sum = bias[out];
      for (std::int64_t in = 0; in < inputs; ++in)
        sum += input[row * inputs + in] * weights[out * inputs + in];
      z[row * outputs + out] = sum;
    }
  }
}

/// gradient [rows, inputs] = delta [rows, outputs] * weights
template <typename Real>
void linear_backward(std::int64_t rows, std::int64_t inputs, std::int64_t outputs, const Real* delta,
                     const Real* weights, Real* gradient) {
  for (std::int64_t row = 0; row < rows; ++row) {
    for (std::int64_t in = 0; in < inputs; ++in) gradient[row * inputs + in] = 0;
    for (std::int64_t out = 0; out < outputs; ++out) {
      for (std::int64_t in = 0; in < inputs; ++in) {
        gradient[row * inputs + in] += delta[row * outputs + out] * weights[out * inputs + in];
      }
    }
  }
}

/// weights = beta * weights + alpha * delta^T * input, and the same for the bias with an input of 1.
/// With beta = 0 the old values are not read, which yields a plain gradient.
template <typename Real>
void weight_update(std::int64_t rows, std::int64_t inputs, std::int64_t outputs, Real alpha, Real beta,
                   const Real* delta, const Real* input, Real* weights, Real* bias) {
  for (std::int64_t out = 0; out < outputs; ++out) {
    for (std::int64_t in = 0; in < inputs; ++in) {
      Real sum = 0;
      for (std::int64_t row = 0; row < rows; ++row)
        sum += delta[row * outputs + out] * input[row * inputs + in];
      weights[out * inputs + in] = (beta == 0 ? 0 : beta * weights[out * inputs + in]) + alpha * sum;
    }
  }
  for (std::int64_t out = 0; out < outputs; ++out) {
    Real sum = 0;
    for (std::int64_t row = 0; row < rows; ++row) sum += delta[row * outputs + out];
    bias[out] = (beta == 0 ? 0 : beta * bias[out]) + alpha * sum;
  }
}

}  // namespace perceptile::reference
