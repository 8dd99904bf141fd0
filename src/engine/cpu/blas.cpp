#include "engine/cpu/blas.hpp"

#include <cblas.h>

#include <mutex>

namespace perceptile::cpu {
namespace {

struct Holders {
  std::mutex mutex;
  int count = 0;
  int threads_before = 1;
};

Holders& holders() {
  static Holders all;
  return all;
}

}  // namespace

SerialBlas::SerialBlas() {
  const std::scoped_lock lock(holders().mutex);
  if (holders().count++ > 0) return;
  holders().threads_before = openblas_get_num_threads();
  openblas_set_num_threads(1);
}

SerialBlas::~SerialBlas() {
  const std::scoped_lock lock(holders().mutex);
  if (--holders().count == 0) openblas_set_num_threads(holders().threads_before);
}

Tile tile_of(Index rows, Index columns, int share, int shares) {
  const auto edge = [&](int down) {
    return ceil_div<Index>(rows, down) + ceil_div<Index>(columns, shares / down);
  };
  int down = 1;
  for (int other = 2; other <= shares; ++other) {
    if (shares % other == 0 && edge(other) < edge(down)) down = other;
  }
  return {part_of(rows, share % down, down), part_of(columns, share / down, shares / down, line)};
}

void multiply_tile(Tile tile, float alpha, Operand a, Operand b, float beta, View result) {
  if (result.rows == 0 || result.columns == 0) return;
  const View left = a.transposed ? a.view.with_columns(tile.rows) : a.view.with_rows(tile.rows);
  const View right = b.transposed ? b.view.with_rows(tile.columns) : b.view.with_columns(tile.columns);
  const auto flag = [](Operand operand) { return operand.transposed ? CblasTrans : CblasNoTrans; };
  const auto size = [](Index value) { return static_cast<blasint>(value); };
  cblas_sgemm(CblasRowMajor, flag(a), flag(b), size(result.rows), size(result.columns),
              size(a.transposed ? left.rows : left.columns), alpha, left.data, size(left.pitch), right.data,
              size(right.pitch), beta, result.data, size(result.pitch));
}

}  // namespace perceptile::cpu
