#include "testbed/gpu.hpp"

#include "perceptile/error.hpp"
#include "testbed/worker/worker.hpp"

namespace perceptile::testbed {

GpuChoice choose_gpu(const std::string& device) {
  constexpr double seconds_to_start_the_cards = 120;
  if (device == "cpu") return {};
  const auto refusal = [](const std::string& reason) {
    return Error(fmt::format("{}. To do without the GPU, pass --device cpu", reason));
  };
  const TemporaryFolder folder;
  Worker worker({.folder = folder.path(), .seconds = seconds_to_start_the_cards});
  try {
    FindGpu question{device};
    const GpuFound found = worker.ask(question);
    if (found.gpu.index >= 0) return {found.gpu};
    if (found.wrong_build) throw refusal(found.obstacle);
    return {{}, found.obstacle};
  } catch (const WorkerFailure& failure) {
    throw device == "auto" || device.starts_with("cuda") ? refusal(failure.detail) : Error(failure.detail);
  }
}

}  // namespace perceptile::testbed
