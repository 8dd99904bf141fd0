// What a handle of the C API stands for: a model's input pipeline in front of a `Net`.
#pragma once

#include <cstdint>
#include <functional>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "perceptile/perceptile.hpp"

namespace perceptile::c_api {

/// The caller's samples, as perceptile.h describes them. Nothing has been checked yet.
struct Samples {
  const float* values;
  std::int64_t count;
  int height;
  int width;
};

class Handle {
 public:
  /// The net is made when it is first needed. With no recipe, it gets the one stored in the model.
  Handle(Model model, std::optional<Recipe> recipe, Device device);
  explicit Handle(Net net);

  StepStats step(const Samples& samples, const std::int32_t* labels, float rate);
  /// Goes on while `after_epoch` returns true.
  void fit(const Samples& samples, const std::int32_t* labels,
           const std::function<bool(const EpochStats&)>& after_epoch);
  Net& net() { return made_net(); }

  // These are safe from many threads at once.
  /// In fp32, and for a regression in the targets' units.
  void score(const Samples& samples, float* scores) const;
  void write_inputs(const Samples& samples, float* inputs) const;
  /// Calls `use` with the net, for one thread at a time if it is on a GPU.
  void read_net(const std::function<void(const Net&)>& use) const;
  [[nodiscard]] Model model() const;
  [[nodiscard]] bool is_regression() const;
  [[nodiscard]] const Network& network() const { return start_.network(); }
  [[nodiscard]] const std::vector<std::string>& class_names() const { return class_names_; }

 private:
  Net& made_net() const;
  /// The samples as the net takes them. They may be in `storage`.
  std::span<const float> inputs_of(const Samples& samples, std::vector<float>& storage) const;

  Model start_;  ///< has the pipeline, and the weights until there is a net
  std::optional<Recipe> recipe_;
  Device device_;
  std::vector<std::string> class_names_;  ///< apart from the model, so that pointers into them last

  mutable std::mutex mutex_;
  mutable std::optional<Net> net_;
  mutable std::optional<Net>
      predictor_;  ///< stands in on a GPU, so that a handle that only predicts needs no recipe
};

/// For vectors of `inputs` values, or for images if that is 0.
Model initial_model(Recipe recipe, int inputs, int classes);

}  // namespace perceptile::c_api
