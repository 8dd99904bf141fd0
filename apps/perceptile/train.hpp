// The parts of `train` that one run and a set of members have in common.
#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "commands.hpp"

namespace perceptile::app {

/// One of the flags' recipes, with their overrides. `--fold each` is left to the caller. With `--resume`, a
/// preset stands for the recipe that it gave the run in the folder `run`, if that holds one.
Recipe resolve_recipe(const TrainFlags& flags, const std::string& name_or_file,
                      const std::filesystem::path& run);

/// Says how the preset of a run that was started with `flags` has changed since. Empty if it has not, or if
/// the run had none.
std::string preset_change(const TrainFlags& flags, const Recipe& stored);

/// The highest K of the sub-folders `member-K`, or 0.
int last_member_in(const std::filesystem::path& folder);

/// What is read or built once, for any number of runs.
struct TrainInputs {
  Device device;
  Dataset data;
  std::vector<OutsideKernel> kernels;
  std::optional<Model> start;
};

/// With a holdout, the data keeps its test split only if `--test` asks for one.
TrainInputs load_train_inputs(const TrainFlags& flags, const Device& device, const Holdout& holdout);

/// Trains into `flags.out` until the run is finished or a signal stops it. `before_training` is called once
/// the folder has accepted the run, unless that is already finished.
TrainResult train_run(const TrainFlags& flags, const Recipe& recipe, const TrainInputs& inputs,
                      const std::function<void()>& before_training = {});

}  // namespace perceptile::app
