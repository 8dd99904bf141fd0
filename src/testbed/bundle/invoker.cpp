// The worker's side of a translation. The harness in the object makes every CUDA call, so a GPU and the shim
// take the same path.
#include <array>
#include <cstring>

#include "shim/control.h"
#include "testbed/bundle/harness/interface.h"
#include "testbed/bundle/mapping.hpp"
#include "testbed/bundle/messages.hpp"

namespace perceptile::testbed::bundle {
namespace {

/// A wrapper may copy more of an array than the function touches.
constexpr std::size_t host_slack = std::size_t{1} << 32U;

class Invoker {
 public:
  Invoker(const std::string& shared_object, int gpu)
      : device_(*reinterpret_cast<const perceptile_candidate_table* (*)()>(
            load_symbol(shared_object, "perceptile_candidate"))()),
        shim_(static_cast<const perceptile_shim_control*>(load_symbol(shared_object, "perceptile_shim"))) {
    require(device_.start(gpu, &stream_), "start the device");
  }

  Invoked run(Invoke& question) {
    if (shim_ != nullptr && question.keeps_to_stream) shim_->expect_stream(stream_);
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
    for (int lap = 0; lap < std::max(question.laps, 1) && error == 0; ++lap) {
      for (std::size_t i = 0; i < places.size(); ++i) fill(places[i].get(), question.buffers[i]);
      if (shim_ != nullptr) shim_->take_work(&invoked.work, &invoked.span);
      std::array<float, 2> milliseconds{};
      error = question.laps == 0 ? device_.call(slots.data())
                                 : device_.race(slots.data(), reinterpret_cast<char*>(scratch.get()),
                                                question.copied_bytes, milliseconds.data());
      invoked.seconds.push_back(milliseconds[0] / 1e3);
      invoked.copy_seconds.push_back(milliseconds[1] / 1e3);
    }
    if (error != 0) invoked.error = device_.describe(error);
    if (shim_ != nullptr) {
      if (const char* fault = shim_->take_fault()) invoked.fault = fault;
      shim_->take_work(&invoked.work, &invoked.span);
      shim_->forget();
    }
    for (std::size_t i = 0; i < places.size() && error == 0 && invoked.fault.empty(); ++i) {
      Buffer& buffer = question.buffers[i];
      move(buffer.image.data(), places[i].get(), buffer);
      invoked.images.push_back(std::move(buffer.image));
    }
    return invoked;
  }

 private:
  void require(int error, const std::string& what) const {
    if (error != 0) throw Error("cannot " + what + ": " + device_.describe(error));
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
    if (shim_ != nullptr && buffer.on_device) shim_->track(place + buffer.lead, buffer.bytes, 1);
    move(place, buffer.image.data(), buffer);
  }

  const perceptile_candidate_table& device_;
  const perceptile_shim_control* shim_;
  void* stream_ = nullptr;
};

}  // namespace

Invoked invoke(Invoke& question, int gpu) {
  static Invoker invoker(question.shared_object, gpu);
  return question.operands.empty() ? Invoked{} : invoker.run(question);
}

}  // namespace perceptile::testbed::bundle
