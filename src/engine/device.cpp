#include "perceptile/device.hpp"

#include <charconv>
#include <system_error>
#include <utility>

#include "util/cores.hpp"
#include "engine/cpu/cpu_backend.hpp"
#include "engine/cuda/cuda_backend.hpp"
#include "util/text.hpp"
#include "perceptile/error.hpp"

namespace perceptile {

Device Device::cpu(int threads) {
  if (threads < 0) throw Error(concat("cannot run on ", threads, " threads"));
  return {-1, threads == 0 ? default_threads() : threads};
}

Device Device::cuda(int index) {
  const std::string reason = index < 0 ? "GPUs are numbered from 0" : cuda::why_unusable(index);
  if (!reason.empty()) throw Error(concat("cannot use cuda:", index, ": ", reason));
  return {index, 0};
}

Device Device::best() {
  // An old card may stand before a usable one. Asking about an index that does not exist is cheap.
  constexpr int most_cards = 16;
  for (int index = 0; index < most_cards; ++index) {
    if (cuda::why_unusable(index).empty()) return {index, 0};
  }
  return cpu();
}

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
  throw Error(concat("unknown device '", text, "' (choose from auto, cpu, cuda, cuda:N)"));
}

Device Device::with_kernel(Kernel kernel) const {
  if ((kernel.runs() == Kernel::Runs::on_gpu) != is_cuda()) {
    throw Error(concat("the kernel '", kernel.descriptor().name, "' was built for ",
                       is_cuda() ? "the CPU" : "a GPU", ", so it cannot train on ", name()));
  }
  Device device = *this;
  device.kernels_.push_back(std::move(kernel));
  return device;
}

std::string Device::name() const { return is_cuda() ? concat("cuda:", cuda_index_) : "cpu"; }

std::string Device::description() const {
  if (is_cuda()) return cuda::card_name(cuda_index_);
  return concat(threads_, threads_ == 1 ? " thread, " : " threads, ", cpu::instruction_set());
}

}  // namespace perceptile
