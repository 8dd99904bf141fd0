// The worker's side of a translation. The harness in the object makes every CUDA call but those of the timer,
// so a GPU and the shim take the same path.
#include <cstring>

#include "testbed/function/harness/interface.h"
#include "testbed/function/mapping.hpp"
#include "testbed/function/messages.hpp"
#include "testbed/worker/device.hpp"

namespace perceptile::testbed::function {
namespace {

/// A wrapper may copy more of an array than the function touches.
constexpr std::size_t host_slack = std::size_t{1} << 32U;
constexpr std::size_t max_rehearsed_launches = 16;

class Invoker {
 public:
  Invoker(const std::string& shared_object, int gpu)
      : gpu_(gpu),
        device_(*reinterpret_cast<const perceptile_candidate_table* (*)()>(
            load_symbol(shared_object, "perceptile_candidate"))()),
        shim_(static_cast<const perceptile_shim_control*>(load_symbol(shared_object, "perceptile_shim"))) {
    require(device_.start(gpu, &stream_), "start the device");
  }

  Invoked run(Invoke& question) {
    if (shim_ != nullptr && question.keeps_to_stream) shim_->expect_stream(stream_);
    if (shim_ != nullptr) {
      shim_->sample_blocks(question.rehearses ? 0 : -1);
      shim_->cut_grids(question.max_grid);
    }
    std::vector<std::shared_ptr<std::byte>> places;
    places.reserve(question.buffers.size());
    for (const Buffer& buffer : question.buffers) {
      places.push_back(buffer.on_device ? allocate(buffer.image.size())
                                        : map_zeros(buffer.image.size() + host_slack));
    }
    std::vector<perceptile_slot> slots;
    slots.reserve(question.operands.size() + 1);
    for (const Operand& operand : question.operands) {
      slots.push_back({operand.whole, operand.real,
                       operand.buffer < 0 ? nullptr : places[operand.buffer].get() + operand.offset});
    }
    slots.push_back({0, 0, stream_});

    Invoked invoked;
    int error = 0;
    const auto scratch = allocate(2 * question.copied_bytes + 1);
    for (int round = 0; round < std::max(question.timed_rounds, 1) && error == 0; ++round) {
      for (std::size_t i = 0; i < places.size(); ++i) fill(places[i].get(), question.buffers[i]);
      if (shim_ != nullptr) shim_->take_work(&invoked.work, &invoked.span);
      if (question.timed_rounds == 0) {
        error = device_.call(slots.data());
        continue;
      }
      const CallAndCopy times = time_beside_copy(
          gpu_, stream_, [&] { error = device_.enqueue(slots.data()); },
          std::span(scratch.get(), 2 * question.copied_bytes));
      invoked.seconds.push_back(times.call_seconds);
      invoked.copy_seconds.push_back(times.copy_seconds);
    }
    if (error != 0) invoked.error = device_.describe(error);
    if (shim_ != nullptr) {
      invoked.fault = take_fault(*shim_);
      shim_->take_work(&invoked.work, &invoked.span);
      shim_->forget();
      invoked.grids.resize(max_rehearsed_launches);
      const std::size_t launches = shim_->take_grids(invoked.grids.data(), invoked.grids.size());
      invoked.grids.resize(launches > max_rehearsed_launches ? 0 : launches);
    }
    for (std::size_t i = 0; i < places.size() && question.wants_images && error == 0 && !invoked.fault; ++i) {
      Buffer& buffer = question.buffers[i];
      move(buffer.image.data(), places[i].get(), buffer);
      invoked.images.push_back(std::move(buffer.image));
    }
    return invoked;
  }

 private:
  void require(int error, const std::string& what) const {
    if (error != 0) throw Error(fmt::format("cannot {}: {}", what, device_.describe(error)));
  }

  [[nodiscard]] std::shared_ptr<std::byte> allocate(std::size_t bytes) const {
    void* memory = nullptr;
    require(device_.allocate(&memory, bytes), "allocate an array");
    return {static_cast<std::byte*>(memory), device_.release};
  }

  void move(std::byte* to, const std::byte* from, const Buffer& buffer) const {
    if (buffer.on_device) return require(device_.copy(to, from, buffer.image.size()), "copy an array");
    std::memcpy(to, from, buffer.image.size());
  }

  void fill(std::byte* place, const Buffer& buffer) const {
    // The shim then takes the guard bands for out of bounds.
    if (shim_ != nullptr && buffer.on_device)
      shim_->track(place + buffer.lead, buffer.bytes, buffer.is_initialised ? 1 : 0);
    if (buffer.is_initialised) move(place, buffer.image.data(), buffer);
  }

  int gpu_;
  const perceptile_candidate_table& device_;
  const perceptile_shim_control* shim_;
  void* stream_ = nullptr;
};

}  // namespace

Invoked invoke(Invoke& question, int gpu) try {
  static Invoker invoker(question.shared_object, gpu);
  return question.operands.empty() ? Invoked{} : invoker.run(question);
} catch (const UndefinedSymbol& missing) {
  if (gpu >= 0 || !missing.symbol.starts_with("cuda")) throw;
  throw DeviceFault(Failure::missing_from_shim, "the host shim lacks " + missing.symbol);
}

}  // namespace perceptile::testbed::function
