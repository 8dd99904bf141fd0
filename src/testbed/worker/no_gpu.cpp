// Stands in for the GPU's files in a build without CUDA, where no GPU is ever chosen.
#include "perceptile/error.hpp"
#include "testbed/launcher/messages.hpp"
#include "testbed/worker/device.hpp"

namespace perceptile::testbed {
namespace {

[[noreturn]] void refuse() { throw Error("this build has no GPU support"); }

}  // namespace

Gpu describe_gpu(int /*index*/) { refuse(); }
std::unique_ptr<WorkerDevice> gpu_device(int /*index*/) { refuse(); }
launcher::Times launcher::time(Time& /*question*/, int /*gpu*/) { refuse(); }
CallAndCopy time_beside_copy(int /*gpu*/, void* /*stream*/, const std::function<void()>& /*call*/,
                             std::span<std::byte> /*scratch*/) {
  refuse();
}

}  // namespace perceptile::testbed
