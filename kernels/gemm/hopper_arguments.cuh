// What the host hands to the Hopper GEMM.
#pragma once

#include "gemm/gemm.hpp"
#include "tile/cluster.cuh"
#include "tile/store.cuh"

namespace perceptile::gemm::hopper {

using tile::Major;

/// The operands of one a * b.
template <typename T, Major OrderA, Major OrderB>
struct Term {
  tile::Source<T, OrderA> a;
  tile::Source<T, OrderB> b;

  [[nodiscard]] bool describe(const Global<const T>& left, const Global<const T>& right, const Plan& plan) {
    return a.describe(left, plan.rows) && b.describe(right, plan.cols, plan.pair);
  }

  __device__ void prefetch() const {
    a.prefetch();
    b.prefetch();
  }
};

/// The small members come first and together: each line of the constant cache that a block touches is a miss.
template <typename Epilogue>
struct Arguments {
  using T = typename Epilogue::Element;

  Plan plan;
  SharedPlan shared;
  Gate correction_gate;
  bool corrected;
  bool b_is_settled;
  bool gated;
  bool beside;  ///< it does not wait for the launch before
  bool sinks;   ///< the result goes to `sink`, and not through the epilogue
  tile::Schedule<Epilogue::group> schedule;
  Gate gates[Epilogue::group];
  Epilogue epilogues[Epilogue::group];
  Term<T, order_of_a(Epilogue::layout), order_of_b(Epilogue::layout)> terms[Epilogue::group];
  Term<T, Major::depth, Major::extent> correction;
  tile::Sink<T> sink;
};

/// Part `part` of `parts`, a power of two, of the steps over `depth`.
struct Steps {
  int first;
  int end;

  __device__ Steps(int depth, int parts, int part)
      : first(ceil_div(depth, tile::step_depth) * part >> tile::log2_of(parts)),
        end(ceil_div(depth, tile::step_depth) * (part + 1) >> tile::log2_of(parts)) {}

  [[nodiscard]] __device__ bool any() const { return first < end; }
};

}  // namespace perceptile::gemm::hopper
