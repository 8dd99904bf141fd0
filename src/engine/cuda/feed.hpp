// A split's way into a net on a GPU. It stays as it was stored, and becomes inputs a batch at a time.
#pragma once

#include <utility>

#include "engine/abi/launcher.hpp"
#include "engine/cuda/context.hpp"

namespace perceptile::cuda {

class Feed {
 public:
  Feed(Network network, Recipe recipe, const Stream& stream, perceptile_type type)
      : network_(std::move(network)), recipe_(std::move(recipe)), stream_(stream), type_(type) {}

  /// As `Platform::fetch`. Only an fp32 feed may be given a launcher.
  Batch fetch(const LoadedSplit& split, const Presentation& presentation, std::int64_t first, int rows,
              abi::Launcher* launcher = nullptr);
  /// As `Platform::empty_batch`.
  StagedBatch empty_batch(int rows);

 private:
  template <typename Body>
  void with_inputs(int rows, Body body) const;
  void reserve(int rows);
  Batch reserved_batch(int rows);
  Targets gather_targets(const LoadedSplit& split, reference::SampleOrder order, std::int64_t first,
                         int rows);

  Network network_;
  Recipe recipe_;
  const Stream& stream_;
  perceptile_type type_;
  Buffer<std::byte> inputs_;
  Buffer<std::int32_t> labels_;
  Buffer<float> targets_;
  Buffer<float> weights_;
  Buffer<float> scores_;
  Buffer<std::byte> workspace_;
};

}  // namespace perceptile::cuda
