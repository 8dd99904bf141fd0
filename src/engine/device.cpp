#include "perceptile/device.hpp"

#include <fmt/format.h>

#include <charconv>
#include <system_error>
#include <utility>

#include "engine/cpu/platform.hpp"
#include "engine/cuda/platform.hpp"
#include "perceptile/error.hpp"
#include "util/cores.hpp"

namespace perceptile {

Device Device::cpu(int threads) {
  if (threads < 0) throw Error(fmt::format("cannot run on {} threads", threads));
  return {-1, threads == 0 ? default_threads() : threads};
}

Device Device::cuda(int index) {
  const std::string reason = index < 0 ? "GPUs are numbered from 0" : cuda::why_unusable(index);
  if (!reason.empty()) throw Error(fmt::format("cannot use cuda:{}: {}", index, reason));
  return {index, 0};
}

Device Device::best() {
  // An old card may stand before a usable one.
  for (int index = 0, count = gpu_count(); index < count; ++index) {
    if (cuda::why_unusable(index).empty()) return {index, 0};
  }
  return cpu();
}

GpuObstacle Device::why_no_gpu() {
  const cuda::Driver driver = cuda::Driver::installed();
  const auto obstacle_of = [&](int index) {
    const std::optional<cuda::LoadFailure> failure = cuda::try_to_load(index);
    return failure ? cuda::diagnose(*failure, driver, index)
                   : GpuObstacle{"the GPU was not available at first"};
  };
  for (int index = 0; index < std::ssize(driver.capabilities); ++index) {
    if (GpuObstacle obstacle = obstacle_of(index); obstacle.wrong_build) return obstacle;
  }
  return obstacle_of(0);
}

int Device::gpu_count() { return static_cast<int>(cuda::Driver::installed().capabilities.size()); }

Device Device::parse(std::string_view text) {
  if (text == "auto") return best();
  if (text == "cpu") return cpu();
  if (text == "cuda") return cuda();
  if (constexpr std::string_view prefix = "cuda:"; text.starts_with(prefix)) {
    int index = 0;
    const char* last = text.data() + text.size();
    const auto [end, error] = std::from_chars(text.data() + prefix.size(), last, index);
    if (error == std::errc{} && end == last) return cuda(index);
  }
  throw Error(fmt::format("unknown device '{}' (choose from auto, cpu, cuda, cuda:N)", text));
}

Device Device::with_kernel(Kernel kernel) const {
  if ((kernel.runs() == Kernel::Runs::on_gpu) != is_cuda()) {
    throw Error(fmt::format("the kernel '{}' was built for {}, so it cannot train on {}",
                            kernel.descriptor().name, is_cuda() ? "the CPU" : "a GPU", name()));
  }
  Device device = *this;
  device.kernels_.push_back(std::move(kernel));
  return device;
}

std::string Device::name() const { return is_cuda() ? fmt::format("cuda:{}", cuda_index_) : "cpu"; }

std::string Device::description() const {
  if (is_cuda()) return cuda::card_name(cuda_index_);
  return fmt::format("{}{}{}", threads_, threads_ == 1 ? " thread, " : " threads, ",
                     cpu::name_of(cpu::best_instruction_set()));
}

}  // namespace perceptile
