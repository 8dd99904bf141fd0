#include "engine/cpu/dense_kernels.hpp"

#include <algorithm>
#include <array>
#include <cstring>

namespace perceptile::cpu {
namespace {

/// A strip of weights this deep stays in L1 while the panels pass, and the panels stay in L2.
constexpr Index max_depth = 512;
constexpr int max_row_group = 5;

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

/// `Units` units from `unit` on, for one panel of `Vectors` vectors and the inputs `depth`. The first inputs
/// start from the bias. A strip's rows are too short for the processor to see them coming, so it can ask for
/// the next's.
template <typename L, int Vectors, int Units>
void multiply_strip(const DenseLayer& layer, Index unit, Interval depth, const float* panel, float* outputs,
                    bool prefetches) {
  using Vector = L::Vector;
  constexpr Index rows = Index{Vectors} * L::count;
  constexpr int count = Units * Vectors;
  float* const results = outputs + unit * rows;
  Vector sums[count] = {};
#pragma GCC unroll 24
  for (int i = 0; i < count; ++i) {
    if (depth.begin == 0) {
      sums[i] = layer.bias[(unit + i / Vectors) * layer.bias_pitch] - Vector{};
    } else {
      sums[i] = L::at(results + Index{i} * L::count);
    }
  }
  const float* weights = layer.weights + unit * layer.pitch;
  const Index pitch = layer.pitch;
  const auto add = [&](Interval some) {
#pragma GCC unroll 4
    for (Index k = some.begin; k < some.end; ++k) {
#pragma GCC unroll 24
      for (int i = 0; i < count; ++i)
        sums[i] += weights[i / Vectors * pitch + k] * L::at(panel + k * rows + Index{i % Vectors} * L::count);
    }
  };
  for (; prefetches && depth.size() >= line; depth.begin += line) {
#pragma GCC unroll 12
    for (int u = Units; u < 2 * Units; ++u) __builtin_prefetch(weights + u * pitch + depth.begin, 0, 2);
    add({depth.begin, depth.begin + line});
  }
  add(depth);
#pragma GCC unroll 24
  for (int i = 0; i < count; ++i) L::at(results + Index{i} * L::count) = sums[i];
}

/// As many units as fit in strips of `Units`, and the rest in narrower ones.
template <typename L, int Vectors, int Units>
void multiply_strips(const DenseLayer& layer, Interval units, Interval depth, const Panels& panels) {
  const bool exceeds_cache = layer.units * layer.inputs > (1 << 16);
  for (; units.size() >= Units; units.begin += Units) {
    for (Index panel = 0; panel < panels.count; ++panel) {
      multiply_strip<L, Vectors, Units>(
          layer, units.begin, depth, panels.inputs + panel * panels.pitch,
          panels.outputs + panel * panels.pitch,
          exceeds_cache && panel + 1 == panels.count && units.size() >= 2 * Units);
    }
  }
  if constexpr (Units > 1) multiply_strips<L, Vectors, (Units > 4 ? 4 : 1)>(layer, units, depth, panels);
}

/// `Units` units from `unit` on, for `Rows` plain rows that have at least a vector of inputs.
template <typename L, int Rows, int Units>
void dot_products(const DenseLayer& layer, Index unit, const Panels& rows) {
  using Vector = L::Vector;
  const float* weights = layer.weights + unit * layer.pitch;
  const Index pitch = layer.pitch;
  Vector sums[Units][Rows] = {};
  const auto add = [&](Index k, const Vector& mask, bool masks) {
#pragma GCC unroll 8
    for (int u = 0; u < Units; ++u) {
      Vector some;
      load(some, weights + u * pitch + k);
      if (masks) some *= mask;
      // Several rows keep the processor too busy to see the next strip coming.
      if constexpr (Rows > 2) __builtin_prefetch(weights + (u + Units) * pitch + k, 0, 2);
#pragma GCC unroll 5
      for (int row = 0; row < Rows; ++row) {
        Vector inputs;
        load(inputs, rows.inputs + row * rows.pitch + k);
        sums[u][row] += some * inputs;
      }
    }
  };
  const Index whole = layer.inputs / L::count * L::count;
  for (Index k = 0; k < whole; k += L::count) add(k, Vector{}, false);
  if (const Index rest = layer.inputs - whole; rest > 0) {
    // The last vector ends with the row, and the weights that it repeats count as zero.
    static constexpr auto ramp = [] {
      std::array<float, 2 * line> values{};
      std::fill(values.begin() + line, values.end(), 1.0F);
      return values;
    }();
    Vector fresh;
    load(fresh, ramp.data() + line - (L::count - rest));
    add(layer.inputs - L::count, fresh, true);
  }
#pragma GCC unroll 12
  for (int i = 0; i < Units * Rows; ++i) {
    rows.outputs[i % Rows * rows.pitch + unit + i / Rows] =
        sum_lanes(sums[i / Rows][i % Rows]) + layer.bias[(unit + i / Rows) * layer.bias_pitch];
  }
}

/// Up to `Rows` rows, in as many sums as the registers hold.
template <typename L, int Rows>
void dot_strips(const DenseLayer& layer, Interval units, const Panels& rows) {
  if constexpr (Rows > 1) {
    if (rows.count < Rows) return dot_strips<L, Rows - 1>(layer, units, rows);
  }
  constexpr int strip = std::array{8, 4, 3, 3, 2}[Rows - 1];
  for (; units.size() >= strip; units.begin += strip) dot_products<L, Rows, strip>(layer, units.begin, rows);
  for (; units.size() > 0; ++units.begin) dot_products<L, Rows, 1>(layer, units.begin, rows);
}

void multiply_rows(InstructionSet set, const DenseLayer& layer, Interval units, const Panels& rows) {
  vectorised(set, [&]<typename L>(L /*lanes*/) {
    if (layer.inputs >= L::count) {
      constexpr Index cached_units = 24;  // whose weights stay in L2 for each group of rows
      const auto groups = static_cast<int>(ceil_div<Index>(rows.count, max_row_group));
      for (Index unit = units.begin; unit < units.end; unit += cached_units) {
        for (int group = 0; group < groups; ++group) {
          const Interval some = part_of(rows.count, group, groups);
          dot_strips<L, max_row_group>(layer, {unit, std::min(unit + cached_units, units.end)},
                                       {rows.inputs + some.begin * rows.pitch,
                                        rows.outputs + some.begin * rows.pitch, 1, some.size(), rows.pitch});
        }
      }
      return;
    }
    for (Index row = 0; row < rows.count; ++row) {
      for (Index unit = units.begin; unit < units.end; ++unit) {
        float sum = layer.bias[unit * layer.bias_pitch];
        for (Index k = 0; k < layer.inputs; ++k)
          sum += layer.weights[unit * layer.pitch + k] * rows.inputs[row * rows.pitch + k];
        rows.outputs[row * rows.pitch + unit] = sum;
      }
    }
  });
}

}  // namespace

Index panel_rows(InstructionSet set, Index rows, bool wide_layers) {
  Index lanes = 0;
  vectorised(set, [&]<typename L>(L /*lanes*/) { lanes = L::count; });
  // Padding costs as much as a row does. These are measured times for a row, with 3 for one in a whole panel.
  const Index plain = rows * (wide_layers ? 4 : 6);
  const Index halves = 4 * round_up(rows, lanes);
  const Index wholes = 3 * round_up(rows, 2 * lanes);
  if (plain < std::min(halves, wholes)) return 1;
  return halves < wholes ? lanes : 2 * lanes;
}

void to_panel(ConstMatrixView rows, Index panel_rows, float* panel) {
  if (rows.rows < panel_rows) std::fill_n(panel, rows.columns * panel_rows, 0.0F);
  transpose(static_cast<const float*>(rows.data), rows.stride, rows.rows, rows.columns, panel, panel_rows);
}

void from_panel(const float* panel, Index panel_rows, MatrixView rows) {
  transpose(panel, panel_rows, rows.columns, rows.rows, static_cast<float*>(rows.data), rows.stride);
}

void multiply(InstructionSet set, const DenseLayer& layer, Interval units, const Panels& panels) {
  if (panels.rows == 1) return multiply_rows(set, layer, units, panels);
  const auto parts = static_cast<int>(ceil_div(layer.inputs, max_depth));
  vectorised(set, [&]<typename L>(L /*lanes*/) {
    constexpr int strip = L::count == 16 ? 12 : 6;  // with AVX-512 there are twice the registers
    for (int part = 0; part < parts; ++part) {
      const Interval depth = part_of(layer.inputs, part, parts);
      if (panels.rows == L::count) multiply_strips<L, 1, 8>(layer, units, depth, panels);
      if (panels.rows != L::count) multiply_strips<L, 2, strip>(layer, units, depth, panels);
    }
  });
}

}  // namespace perceptile::cpu
