// What a handle of the C API stands for: a model that can be trained.
#pragma once

#include <cstdint>
#include <functional>
#include <mutex>
#include <optional>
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

class Net {
 public:
  /// With no recipe, the one stored in the model is read when it is first needed.
  Net(Model model, std::optional<Recipe> recipe, Device device);

  StepStats step(const Samples& samples, const std::int32_t* labels, float rate);
  /// Goes on while `after_epoch` returns true.
  void fit(const Samples& samples, const std::int32_t* labels,
           const std::function<bool(const EpochStats&)>& after_epoch);

  /// These are safe from many threads at once.
  [[nodiscard]] std::vector<float> scores(const Samples& samples) const;
  [[nodiscard]] const Model& model() const;
  [[nodiscard]] const std::vector<std::string>& class_names() const { return class_names_; }

 private:
  [[nodiscard]] Trainer new_trainer() const;

  std::optional<Recipe> recipe_;
  Device device_;
  std::vector<std::string> class_names_;  ///< apart from the model, so that pointers into them last
  std::optional<Trainer> stepper_;        ///< has the newest weights from a step until the next fit

  // A stream of steps would spend its time on copies if each brought the model up to date.
  mutable std::mutex mutex_;
  mutable Model model_;
  mutable bool model_is_behind_ = false;
};

/// For vectors of `inputs` values, or for images if that is 0.
Model initial_model(Recipe recipe, int inputs, int classes);

}  // namespace perceptile::c_api
