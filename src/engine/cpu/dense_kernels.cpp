#include "engine/cpu/dense_kernels.hpp"

#include <algorithm>
#include <array>
#include <cstring>

namespace perceptile::cpu {
namespace {

/// A strip of weights this deep stays in L1 while the panels pass, and the panels stay in L2.
constexpr Index max_depth = 512;

template <typename Vector>
void load(Vector& vector, const float* values) {
  std::memcpy(&vector, values, sizeof vector);
}

void transpose_four(const float* from, Index from_pitch, float* to, Index to_pitch) {
  Float4 rows[4];
  for (int i = 0; i < 4; ++i) load(rows[i], from + i * from_pitch);
  const Float4 low[] = {__builtin_shufflevector(rows[0], rows[1], 0, 4, 1, 5),
                        __builtin_shufflevector(rows[2], rows[3], 0, 4, 1, 5)};
  const Float4 high[] = {__builtin_shufflevector(rows[0], rows[1], 2, 6, 3, 7),
                         __builtin_shufflevector(rows[2], rows[3], 2, 6, 3, 7)};
  const Float4 columns[] = {__builtin_shufflevector(low[0], low[1], 0, 1, 4, 5),
                            __builtin_shufflevector(low[0], low[1], 2, 3, 6, 7),
                            __builtin_shufflevector(high[0], high[1], 0, 1, 4, 5),
                            __builtin_shufflevector(high[0], high[1], 2, 3, 6, 7)};
  for (int i = 0; i < 4; ++i) std::memcpy(to + i * to_pitch, &columns[i], sizeof(Float4));
}

void transpose(const float* from, Index from_pitch, Index rows, Index columns, float* to, Index to_pitch) {
  const Index whole_rows = rows / 4 * 4;
  const Index whole_columns = columns / 4 * 4;
  for (Index column = 0; column < whole_columns; column += 4) {
    for (Index row = 0; row < whole_rows; row += 4)
      transpose_four(from + row * from_pitch + column, from_pitch, to + column * to_pitch + row, to_pitch);
  }
  for (Index row = 0; row < rows; ++row) {
    for (Index column = row < whole_rows ? whole_columns : 0; column < columns; ++column)
      to[column * to_pitch + row] = from[row * from_pitch + column];
  }
}

/// `Units` units from `unit` on, for one panel and the inputs `depth`. The first inputs start from the bias.
template <typename L, int Units>
void multiply_strip(const DenseLayer& layer, Index unit, Interval depth, const float* panel, float* outputs) {
  using Vector = L::Vector;
  constexpr Index rows = 2 * L::count;
  Vector sums[Units][2] = {};
#pragma GCC unroll 12
  for (int u = 0; u < Units; ++u) {
    if (depth.begin == 0) {
      const Vector bias = layer.bias[(unit + u) * layer.bias_pitch] - Vector{};
      sums[u][0] = bias;
      sums[u][1] = bias;
    } else {
      sums[u][0] = L::at(outputs + (unit + u) * rows);
      sums[u][1] = L::at(outputs + (unit + u) * rows + L::count);
    }
  }
  const float* weights = layer.weights + unit * layer.pitch;
  const Index pitch = layer.pitch;
#pragma GCC unroll 4
  for (Index k = depth.begin; k < depth.end; ++k) {
    const Vector first = L::at(panel + k * rows);
    const Vector second = L::at(panel + k * rows + L::count);
#pragma GCC unroll 12
    for (int u = 0; u < Units; ++u) {
      const float weight = weights[u * pitch + k];
      sums[u][0] += weight * first;
      sums[u][1] += weight * second;
    }
  }
#pragma GCC unroll 12
  for (int u = 0; u < Units; ++u) {
    L::at(outputs + (unit + u) * rows) = sums[u][0];
    L::at(outputs + (unit + u) * rows + L::count) = sums[u][1];
  }
}

/// As many units as fit in strips of `Units`, and the rest in narrower ones.
template <typename L, int Units>
void multiply_strips(const DenseLayer& layer, Interval units, Interval depth, const float* inputs,
                     float* outputs, Index count, Index pitch) {
  // The rows of a strip are too short for the processor to see them coming.
  const bool prefetches = layer.units * layer.inputs > (1 << 16);
  for (; units.size() >= Units; units.begin += Units) {
    for (Index panel = 0; panel < count; ++panel) {
      const Interval next = part_of(prefetches ? Units : 0, static_cast<int>(panel), static_cast<int>(count));
      for (Index unit = units.begin + Units + next.begin;
           unit < std::min(units.begin + Units + next.end, units.end); ++unit) {
        for (Index k = depth.begin; k < depth.end; k += line)
          __builtin_prefetch(layer.weights + unit * layer.pitch + k, 0, 2);
      }
      multiply_strip<L, Units>(layer, units.begin, depth, inputs + panel * pitch, outputs + panel * pitch);
    }
  }
  if constexpr (Units > 1) {
    multiply_strips<L, (Units > 4 ? 4 : Units / 2)>(layer, units, depth, inputs, outputs, count, pitch);
  }
}

/// `Units` units from `unit` on, for one row that has at least a vector of inputs.
template <typename L, int Units>
void dot_products(const DenseLayer& layer, Index unit, const float* row, float* outputs) {
  using Vector = L::Vector;
  const float* weights = layer.weights + unit * layer.pitch;
  const Index pitch = layer.pitch;
  Vector sums[Units] = {};
  const auto add = [&](const Vector& inputs, Index k) {
#pragma GCC unroll 8
    for (int u = 0; u < Units; ++u) {
      Vector some;
      load(some, weights + u * pitch + k);
      sums[u] += some * inputs;
    }
  };
  const Index whole = layer.inputs / L::count * L::count;
  for (Index k = 0; k < whole; k += L::count) add(L::at(row + k), k);
  if (const Index rest = layer.inputs - whole; rest > 0) {
    // The last vector ends with the row, and the inputs that it repeats count as zero.
    static constexpr auto ramp = [] {
      std::array<float, 2 * line> values{};
      std::fill(values.begin() + line, values.end(), 1.0F);
      return values;
    }();
    Vector inputs;
    Vector fresh;
    load(inputs, row + layer.inputs - L::count);
    load(fresh, ramp.data() + line - (L::count - rest));
    add(inputs * fresh, layer.inputs - L::count);
  }
#pragma GCC unroll 8
  for (int u = 0; u < Units; ++u)
    outputs[unit + u] = sum_lanes(sums[u]) + layer.bias[(unit + u) * layer.bias_pitch];
}

}  // namespace

Index panel_rows(InstructionSet set) {
  Index rows = 0;
  vectorised(set, [&](auto lanes) { rows = 2 * lanes.count; });
  return rows;
}

void to_panel(ConstMatrixView rows, Index panel_rows, float* panel) {
  if (rows.rows < panel_rows) std::fill_n(panel, rows.columns * panel_rows, 0.0F);
  transpose(static_cast<const float*>(rows.data), rows.stride, rows.rows, rows.columns, panel, panel_rows);
}

void from_panel(const float* panel, Index panel_rows, MatrixView rows) {
  transpose(panel, panel_rows, rows.columns, rows.rows, static_cast<float*>(rows.data), rows.stride);
}

void multiply_panels(InstructionSet set, const DenseLayer& layer, Interval units, const float* inputs,
                     float* outputs, Index count, Index pitch) {
  const auto parts = static_cast<int>(ceil_div(layer.inputs, max_depth));
  vectorised(set, [&]<typename L>(L /*lanes*/) {
    constexpr int strip = L::count == 16 ? 12 : 6;  // with AVX-512 there are twice the registers
    for (int part = 0; part < parts; ++part)
      multiply_strips<L, strip>(layer, units, part_of(layer.inputs, part, parts), inputs, outputs, count,
                                pitch);
  });
}

void multiply_rows(InstructionSet set, const DenseLayer& layer, Interval units, const float* inputs,
                   float* outputs, Index count, Index pitch) {
  vectorised(set, [&]<typename L>(L /*lanes*/) {
    Index unit = units.begin;
    const auto in_strips_of = [&]<int Units>() {
      for (; layer.inputs >= L::count && unit + Units <= units.end; unit += Units) {
        for (Index row = 0; row < count; ++row)
          dot_products<L, Units>(layer, unit, inputs + row * pitch, outputs + row * pitch);
      }
    };
    in_strips_of.template operator()<8>();
    in_strips_of.template operator()<1>();
    for (; unit < units.end; ++unit) {
      for (Index row = 0; row < count; ++row) {
        float sum = layer.bias[unit * layer.bias_pitch];
        for (Index k = 0; k < layer.inputs; ++k)
          sum += layer.weights[unit * layer.pitch + k] * inputs[row * pitch + k];
        outputs[row * pitch + unit] = sum;
      }
    }
  });
}

}  // namespace perceptile::cpu
