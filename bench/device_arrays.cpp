#include "device_arrays.hpp"

#include "engine/cpu/platform.hpp"
#include "engine/cuda/platform.hpp"
#include "engine/host_matrix.hpp"

namespace perceptile::bench {
namespace {

/// Room on the host for the view's rows, since a platform copies whole floats.
std::vector<float> words_for(ConstMatrixView view) {
  return std::vector<float>(ceil_div<std::int64_t>(view.rows * view.stride * bytes_of(view.element), 4));
}

}  // namespace

DeviceArrays::DeviceArrays(const Net& net)
    : platform_(net.device().is_cuda()
                    ? cuda::make_platform(net.network(), net.recipe(), net.device().cuda_index())
                    : cpu::make_platform(net.network(), net.recipe(), 1)) {}

MatrixView DeviceArrays::place(ConstMatrixView values, Element element, int alignment) {
  MatrixView view{nullptr, values.rows, values.columns, round_up<std::int64_t>(values.columns, alignment),
                  element};
  std::vector<float> words = words_for(view);
  view.data = words.data();
  convert_on_host({values, view});
  view.data = memory_.emplace_back(platform_->machine().allocate(4 * std::ssize(words))).get();
  view.memory = platform_->memory();
  platform_->copy(static_cast<float*>(view.data), words.data(), words.size());
  platform_->wait();
  return view;
}

std::vector<float> DeviceArrays::read(ConstMatrixView view) const {
  std::vector<float> words = words_for(view);
  platform_->copy(words.data(), static_cast<const float*>(view.data), words.size());
  platform_->wait();
  view.data = words.data();
  view.memory = Memory::host;
  std::vector<float> values(view.rows * view.columns);
  convert_on_host({view, on_host(values.data(), view.rows, view.columns)});
  return values;
}

void DeviceArrays::evict_cache() {
  constexpr std::int64_t floats = 16 << 20;
  const auto scope = platform_->enter(nullptr, {});
  if (!filler_) filler_ = platform_->machine().allocate(2 * floats * 4);
  auto* from = static_cast<float*>(filler_.get());
  platform_->copy(from + floats, from, floats);
}

void DeviceArrays::replay(int key, const std::function<void(void*)>& enqueue) {
  platform_->replay(key, [&] { enqueue(platform_->machine().stream()); });
}

}  // namespace perceptile::bench
