// Stands in for the GPU's files in a build without CUDA.
#include "perceptile/error.hpp"
#include "testbed/gpu.hpp"
#include "testbed/worker/rig.hpp"

namespace perceptile::testbed {

Gpu find_gpu(int /*index*/) { throw Error("this build has no CUDA"); }
std::unique_ptr<Rig> gpu_rig(int index) { throw Error(find_gpu(index).name); }

}  // namespace perceptile::testbed
