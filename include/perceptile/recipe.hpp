#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "perceptile/network.hpp"

namespace perceptile {

struct Dataset;

/// One way to run an epoch. docs/internals/architecture.md says which of them `automatic` picks.
enum class Engine : std::int32_t {
  automatic,
  step,      ///< one kernel per operation in fp32: any device, batch size and optimiser
  resident,  ///< on-line SGD in one persistent kernel that keeps the weights on the chip; GPU only
  sweep,     ///< on-line SGD as converged passes of matrix products over blocks of samples
  batch,     ///< mini-batches on tensor cores with fused epilogues; GPU only
  fused,     ///< mini-batches of a narrow net, many whole steps in one kernel; GPU only
};

/// The operand type, on a GPU, of the matrix products of a mini-batch and of a `Net`'s predictions. Sums and
/// master weights are always fp32.
enum class Precision : std::int32_t { fp32, bf16, fp16 };

/// Bounds of a uniform draw.
struct Range {
  float low = 0;
  float high = 0;

  bool operator==(const Range&) const = default;
};

/// The random distortion that each image gets anew in each epoch. The defaults are the paper's.
struct Deformation {
  bool enabled = true;
  Range sigma{5, 6};          ///< width of the Gaussian that smooths the elastic field, in pixels
  Range alpha{36, 38};        ///< strength of the elastic field
  Range gamma{15, 20};        ///< each axis is scaled by up to this percentage
  float angle = 15;           ///< rotation or horizontal shear, by a fair coin, of up to this many degrees
  float narrow_angle = 7.5F;  ///< replaces `angle` for 1 and 7 where the classes are the ten digits
  float shear = 0;            ///< rotated images are also sheared by up to this many degrees
  float shift = 0;            ///< each axis is moved by up to this many pixels
  float stroke = 0;           ///< blend of up to this much toward the 3x3 dilation or the 2x2 erosion
  float contrast = 0;         ///< raised by up to this share, which undoes the warp's blur
  float noise = 0;            ///< each pixel's intensity is moved by up to this much

  bool operator==(const Deformation&) const = default;
};

struct Optimizer {
  enum class Kind : std::int32_t { sgd, adamw };

  Kind kind = Kind::sgd;
  float momentum = 0;  ///< sgd
  float beta1 = 0.9F;  ///< adamw
  float beta2 = 0.999F;
  float epsilon = 1e-8F;
  float weight_decay = 0;  ///< decoupled: each step first shrinks every parameter by rate * weight_decay
  float clip_norm = 0;     ///< above 0, a step's whole gradient is shortened to at most this length

  bool operator==(const Optimizer&) const = default;
};

/// The learning rate over a run. It stretches to fit the number of epochs.
struct Schedule {
  enum class Decay : std::int32_t {
    geometric,  ///< a constant factor from one epoch to the next
    linear,     ///< a straight line, step by step
  };

  double first = 1e-3;
  double last = 1e-6;
  Decay decay = Decay::geometric;
  double warmup = 0;  ///< the share of the run over which the rate climbs from zero

  bool operator==(const Schedule&) const = default;
};

struct Initialization {
  enum class Kind : std::int32_t {
    uniform,  ///< weights and biases in [-range, range]
    fan_in,   ///< weights and biases in [-1 / sqrt(inputs), 1 / sqrt(inputs)], as in PyTorch
  };

  Kind kind = Kind::uniform;
  float range = 0.05F;

  bool operator==(const Initialization&) const = default;
};

/// Training samples that are validated on, and never trained on. The seed has no say in which they are.
struct Holdout {
  int count = 0;  ///< with 0, the undeformed training set is validated on
  int fold = 1;   ///< counted from 1; the folds of one count have no sample in common

  bool operator==(const Holdout&) const = default;
};

/// How much each class counts in training. An epoch repeats a class's samples in proportion to its weight.
struct ClassWeights {
  bool balanced = false;                   ///< all classes count the same in total, however rare
  std::map<std::string, double> of_class;  ///< by its name; any other has a weight of 1

  [[nodiscard]] bool any() const { return balanced || !of_class.empty(); }

  bool operator==(const ClassWeights&) const = default;
};

/// Every setting that shapes a run. docs/reference/recipes.md describes the JSON form.
struct Recipe {
  std::string name = "custom";
  std::vector<int> layers{1000, 500};  ///< hidden widths; the data gives the inputs and the classes
  Activation activation = Activation::scaled_tanh;
  Loss loss = Loss::squared_error;
  float label_smoothing = 0;
  InputMapping input;
  Initialization initialization;
  Deformation deformation;
  Optimizer optimizer;
  Schedule rate;
  int epochs = 1;
  int batch = 1;
  bool shuffle = true;
  std::uint64_t seed = 1;
  Engine engine = Engine::automatic;
  Precision precision = Precision::bf16;
  float sweep_tolerance = 0.01F;  ///< the error that a block's weight change may have, as a share of it
  Holdout holdout{};
  /// Above 0, the model is the mean of the weights after each of this share of the epochs, the last ones.
  double weight_averaging = 0;
  /// Above 0, the run ends after this many epochs that lower neither the validation loss nor its errors.
  int patience = 0;
  ClassWeights class_weights{};
  float huber_delta = 1;  ///< in units of the targets as the net sees them

  static Recipe preset(std::string_view name);
  static std::vector<std::string> preset_names();
  /// The preset that suits the data, sized to it. For a small table this runs short trials on the CPU, to
  /// choose the number of epochs.
  static Recipe for_data(const Dataset& data);
  /// Keys left out keep the values of the preset that "preset" names, or else their defaults. An unknown key
  /// is an error.
  static Recipe from_json(std::string_view text);
  static Recipe load(const std::filesystem::path& file);

  [[nodiscard]] std::string to_json() const;
  /// Throws an Error that names the first setting that is out of range or at odds with another.
  void validate() const;

  /// SGD without momentum after every sample, which is what `sweep` computes. So does `resident`, but
  /// without weight decay.
  [[nodiscard]] bool online() const {
    return batch == 1 && optimizer.kind == Optimizer::Kind::sgd && optimizer.momentum == 0;
  }

  bool operator==(const Recipe&) const = default;
};

}  // namespace perceptile
