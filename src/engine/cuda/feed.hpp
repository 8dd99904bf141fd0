// A split on the device, and its way into a net. Images stay as they were stored, and become inputs a chunk
// at a time.
#pragma once

#include "engine/abi/deformation.hpp"
#include "engine/abi/launcher.hpp"
#include "engine/backend.hpp"
#include "engine/cuda/learner.hpp"

namespace perceptile::cuda {

struct DeviceImages final : LoadedSplit {
  Buffer<std::byte> pixels;
  Buffer<std::int32_t> labels;
  perceptile_type type = PERCEPTILE_UINT8;
  int height = 0;
  int width = 0;
  bool digits = false;

  [[nodiscard]] std::int64_t count() const { return static_cast<std::int64_t>(labels.size()); }
};

using abi::Treatment;

class Feed {
 public:
  Feed(const Training& training, perceptile_type type) : training_(training), type_(type) {}

  /// The most samples that one call should ask for. It is a whole number of batches.
  [[nodiscard]] int chunk() const;

  /// Positions [first, first + count) of the order. They stay valid until the next call. An fp32 feed may be
  /// given a `launcher`, to try its outside kernels first.
  Samples next(const DeviceImages& images, const Treatment& treatment, std::int64_t first, int count,
               abi::Launcher* launcher = nullptr);

 private:
  [[nodiscard]] std::int64_t row_bytes() const;
  void reserve(int count);

  const Training& training_;
  perceptile_type type_;
  Buffer<std::byte> inputs_;
  Buffer<std::int32_t> labels_;
  Buffer<float> scores_;
  Buffer<std::byte> workspace_;
};

}  // namespace perceptile::cuda
