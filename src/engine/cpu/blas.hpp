// Matrix products through OpenBLAS. Our team cuts a product into tiles and each thread multiplies its own,
// because OpenBLAS's pool of threads and OpenMP's would spin against each other.
#pragma once

#include "engine/cpu/matrix.hpp"

namespace perceptile::cpu {

/// Keeps OpenBLAS on its caller's thread. The setting belongs to the process, so the last of these to go puts
/// back what the first one found.
class SerialBlas {
 public:
  SerialBlas();
  SerialBlas(const SerialBlas&) = delete;
  SerialBlas& operator=(const SerialBlas&) = delete;
  ~SerialBlas();
};

struct Operand {
  View view;
  bool transposed;
};

inline Operand plain(View view) { return {view, false}; }
inline Operand transposed(View view) { return {view, true}; }

struct Tile {
  Interval rows;
  Interval columns;

  [[nodiscard]] View of(View whole) const { return whole.with_rows(rows).with_columns(columns); }
};

/// One share of a product's result. Tiles are as square as `shares` allows, so that the least is read twice.
Tile tile_of(Index rows, Index columns, int share, int shares);

/// result = alpha * (a tile of a * b) + beta * result
void multiply_tile(Tile tile, float alpha, Operand a, Operand b, float beta, View result);

}  // namespace perceptile::cpu
