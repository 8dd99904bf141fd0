#pragma once

#include <string>

#include "perceptile/network.hpp"
#include "testbed/statistics.hpp"

namespace perceptile::bench {

/// For a sample.
struct CpuOnlineTimes {
  testbed::Summary step;      ///< our engine
  testbed::Summary openblas;  ///< sgemv and sger on as many threads
  double change_error;        ///< between the two weight changes over a round, relative; the largest seen
  /// The kernels that OpenBLAS chose. It falls back to slow ones ("Prescott") on a processor newer than
  /// itself.
  std::string openblas_core;
};

/// Times on-line SGD on random inputs, in interleaved rounds that start from the same weights. With 0
/// threads, as many as OpenMP offers. Throws an Error if the two do not compute the same thing.
CpuOnlineTimes time_cpu_online(const Network& network, int threads);

}  // namespace perceptile::bench
