// On-line SGD over a block of rows as repeated passes of matrix products. In a layer with inputs A and deltas
// D, row t meets the weights W - rate * (the sum over s < t of d_s a_s^T). With `low` keeping what is
// strictly below the diagonal, that gives
//
//   forward    Z = A W^T + b - rate * low(A A^T + 1) D     D from the sweep before
//   backward   G = D W       - rate * low(D D^T)     A     D from this sweep
//
// Between the two, the output-layer solve adds what this sweep's change of the output deltas will do to later
// rows' scores. Row t depends on earlier rows alone, so after k sweeps the first k rows are exact.
//
// With weight decay each step multiplies all that came before it by keep = 1 - rate * decay.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <numeric>
#include <span>
#include <vector>

#include "reference/backprop.hpp"
#include "reference/output_solve.hpp"

namespace perceptile::reference {

/// sum -= rate * (the sum over s < `end` of keep^(row - 1 - s) * (key_row . key_s + offset) * value_s), for
/// arrays of `rows` rows.
template <typename Real>
void subtract_rows(const OnlineStep<Real>& step, std::int64_t rows, std::int64_t row, std::int64_t end,
                   const std::vector<Real>& keys, Real offset, const std::vector<Real>& values, Real* sum) {
  const std::int64_t key_width = std::ssize(keys) / rows;
  const std::int64_t width = std::ssize(values) / rows;
  const Real* key = &keys[row * key_width];
  for (std::int64_t earlier = 0; earlier < end; ++earlier) {
    const Real overlap = std::inner_product(key, key + key_width, &keys[earlier * key_width], offset);
    const Real factor = step.rate * step.keep(row - 1 - earlier) * overlap;
    for (std::int64_t i = 0; i < width; ++i) sum[i] -= factor * values[earlier * width + i];
  }
}

/// Turns a product with the block's first weights into one with the weights that each row meets.
template <typename Real>
void add_low_term(const OnlineStep<Real>& step, std::int64_t rows, const std::vector<Real>& keys, Real offset,
                  const std::vector<Real>& values, std::vector<Real>& product) {
  const std::int64_t width = std::ssize(product) / rows;
  for (std::int64_t row = 0; row < rows; ++row) {
    for (std::int64_t i = 0; i < width; ++i) product[row * width + i] *= step.keep(row);
    subtract_rows(step, rows, row, row, keys, offset, values, &product[row * width]);
  }
}

/// The output layer's weights, each times the mean slope of the hidden unit that it reads. Zeros if there is
/// none.
template <typename Real>
std::vector<Real> sloped_weights(const Network& net, std::span<const Real> parameters,
                                 const Pass<Real>& pass) {
  const int last = net.layers() - 1;
  const std::int64_t width = net.inputs(last);
  const std::int64_t rows = std::min<std::int64_t>(pass.rows(), sampled_rows);
  std::vector<Real> weights(net.classes() * width);
  for (std::int64_t unit = 0; unit < width && last > 0; ++unit) {
    Real slopes = 0;
    for (std::int64_t row = 0; row < rows; ++row)
      slopes += activate(net.activation, pass.z[last - 1][row * width + unit]).slope;
    for (std::int64_t i = unit; i < std::ssize(weights); i += width)
      weights[i] = slopes / Real(rows) * parameters[net.weight_offset(last) + i];
  }
  return weights;
}

/// Replaces the last sweep's output deltas in `pass`, and moves the scores to match. A row sees the changes
/// of all earlier chunks of `chunk` rows.
template <typename Real>
void solve_output_layer(const Network& net, std::span<const Real> parameters, Targets targets,
                        const OnlineStep<Real>& step, Gains gains, int chunk, Pass<Real>& pass) {
  const int last = net.layers() - 1;
  const int classes = net.classes();
  const std::int64_t width = net.inputs(last);
  const std::vector<Real> weights = sloped_weights(net, parameters, pass);
  std::vector<Real> change(pass.delta[last].size());
  for (std::int64_t row = 0; row < pass.rows(); ++row) {
    std::vector<Real> shift(classes);
    std::vector<Real> hidden(classes);
    const std::int64_t end = row / chunk * chunk;
    subtract_rows(step, pass.rows(), row, end, pass.input[last], Real(1), change, shift.data());
    if (last > 0)
      subtract_rows(step, pass.rows(), row, end, pass.input[last - 1], Real(1), change, hidden.data());
    for (int k = 0; k < classes; ++k) {
      shift[k] *= gains.output;
      const int first = k / class_group * class_group;
      for (int j = first; j < std::min(first + class_group, classes); ++j) {
        const Real* unit = &weights[k * width];
        shift[k] +=
            gains.hidden * std::inner_product(unit, unit + width, &weights[j * width], Real(0)) * hidden[j];
      }
    }
    Real* z = &pass.z[last][row * classes];
    std::vector<Real> delta(classes);
    const OutputRow<Real> output(net, step.smoothing, z, targets[row]);
    for (int first = 0; first < classes; first += class_group)
      output.group_deltas(first, &shift[first], &delta[first]);
    for (int k = 0; k < classes; ++k) {
      Real& stored = pass.delta[last][row * classes + k];
      change[row * classes + k] = delta[k] - stored;
      stored = delta[k];
      z[k] += shift[k];
    }
    loss_toward(1, classes, net.loss, net.output_activation(), step.smoothing, Real(1), z, targets.from(row),
                &pass.loss[row], delta.data());
  }
}

/// One sweep, which replaces the last one in `pass`. A new Pass has deltas of zero, as the first sweep needs.
/// With gains of zero there is no solve.
template <typename Real>
void sweep(const Network& net, std::span<const Real> parameters, Targets targets,
           const OnlineStep<Real>& step, Gains gains, int chunk, Pass<Real>& pass) {
  forward_pass(net, parameters, pass, [&](int layer, std::vector<Real>& z) {
    add_low_term(step, pass.rows(), pass.input[layer], Real(1), pass.delta[layer], z);
  });
  solve_output_layer(net, parameters, targets, step, gains, chunk, pass);
  backward_pass(net, parameters, pass, [&](int layer, std::vector<Real>& gradient) {
    add_low_term(step, pass.rows(), pass.delta[layer], Real(0), pass.input[layer], gradient);
  });
}

/// Applies all the rows' updates, once the sweeps have converged.
template <typename Real>
void commit(const Network& net, Pass<Real> pass, const OnlineStep<Real>& step, std::span<Real> parameters) {
  for (int layer = 0; layer < net.layers(); ++layer) {
    for (std::int64_t i = 0; i < std::ssize(pass.delta[layer]); ++i)
      pass.delta[layer][i] *= step.keep(pass.rows() - 1 - i / net.outputs(layer));
  }
  add_gradient(net, pass, -step.rate, step.keep(pass.rows()), parameters);
}

}  // namespace perceptile::reference
