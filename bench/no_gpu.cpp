// The GPU benchmarks of a build that had no CUDA toolkit.
#include "commands.hpp"
#include "engine/backend.hpp"
#include "engine/cuda/platform.hpp"
#include "perceptile/error.hpp"

namespace perceptile::bench {

bool online_on_gpu(const Dataset& /*data*/) { throw Error(cuda::why_unusable(0)); }
bool fidelity(const Dataset& /*data*/, int /*epochs*/) { throw Error(cuda::why_unusable(0)); }
bool matrix_products(const GemmOptions& /*options*/) { throw Error(cuda::why_unusable(0)); }
bool elementwise_kernels() { throw Error(cuda::why_unusable(0)); }
bool deformation(const Dataset& /*data*/) { throw Error(cuda::why_unusable(0)); }
std::size_t free_gpu_bytes() { throw Error(cuda::why_unusable(0)); }

}  // namespace perceptile::bench
