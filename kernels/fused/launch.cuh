#pragma once

#include "gemm/card.hpp"
#include "tile/launch.cuh"

namespace perceptile::fused {

/// Only code for Hopper is known to overlap launches, and asking the kernel would cost a third of the call.
template <typename... Parameters, typename... Arguments>
cudaError_t launch(const gemm::Card& card, void (*kernel)(Parameters...), const tile::Grid& grid,
                   cudaStream_t stream, const Arguments&... arguments) {
  constexpr std::size_t always_allowed = 48 * 1024;
  return card.path == gemm::Path::wgmma && grid.shared_bytes <= always_allowed
             ? tile::start(kernel, grid, true, stream, arguments...)
             : tile::launch(kernel, grid, stream, arguments...);
}

}  // namespace perceptile::fused
