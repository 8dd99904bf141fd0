#include "engine/cpu/matrix.hpp"

#include <string>

#include "perceptile/error.hpp"

namespace perceptile::cpu {

Matrix::Matrix(Index row_count, Index column_count)
    : View{.rows = row_count, .columns = column_count, .pitch = round_up(column_count, line)} {
  const Index count = std::max(rows * pitch, line);
  memory_.reset(static_cast<float*>(std::aligned_alloc(line * sizeof(float), count * sizeof(float))));
  if (!memory_) {
    throw Error("a matrix of " + std::to_string(rows) + " x " + std::to_string(columns) +
                " cannot fit in memory");
  }
  data = memory_.get();
  std::fill_n(data, count, 0.0F);
}

Matrix Matrix::for_inputs(Index row_count, Index inputs) {
  Matrix matrix(row_count, inputs + 1);
  for (Index index = 0; index < row_count; ++index) matrix.row(index)[inputs] = 1;
  return matrix;
}

}  // namespace perceptile::cpu
