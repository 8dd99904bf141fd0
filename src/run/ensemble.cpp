#include "run/ensemble.hpp"

#include <fmt/format.h>

#include <filesystem>
#include <system_error>
#include <utility>

#include "engine/recipe_names.hpp"
#include "perceptile/run.hpp"
#include "run/layout.hpp"
#include "run/record.hpp"
#include "train/holdout.hpp"
#include "util/files.hpp"

namespace perceptile {

Ensemble Ensemble::load(const std::vector<std::string>& paths) {
  std::vector<std::string> files;
  for (const std::string& path : paths) {
    std::error_code left_to_load;
    if (!std::filesystem::is_directory(path, left_to_load)) {
      files.push_back(path);
      continue;
    }
    if (const auto best = std::filesystem::path(path) / run_layout::best_model;
        std::filesystem::exists(best, left_to_load)) {
      files.push_back(best.string());
      continue;
    }
    for (const std::filesystem::path& file : Members::model_files(path)) files.push_back(file.string());
  }
  Committee committee(Model::load(files.at(0)));
  for (std::size_t i = 1; i < files.size(); ++i) {
    Model model = Model::load(files[i]);
    naming(files[i], [&] { committee.add(std::move(model)); });
  }
  return {std::move(files), std::move(committee)};
}

void Ensemble::set_precision(const std::string& name) {
  committee.set_precision(value_named(precision_names, name, "precision"));
}

Holdout Ensemble::shared_holdout() const {
  Holdout shared;
  for (std::size_t i = 0; i < files.size(); ++i) {
    naming(fmt::format("--held-out: {}", files[i]), [&] {
      const std::string& recipe = committee.members()[i].recipe_json();
      const Holdout holdout = recipe.empty() ? Holdout{} : Recipe::from_json(recipe).holdout;
      if (holdout.count == 0) throw Error("it was not trained with --holdout");
      if (i > 0 && holdout != shared) throw Error("it held out other samples than the first model");
      shared = holdout;
    });
  }
  return shared;
}

Dataset Ensemble::held_out(const Dataset& data, const Holdout& holdout) const {
  // With other groups, other data or another order, the fold falls on other samples. A model knows its
  // groups, but only a run's folder knows the data.
  const std::string digest = data.train.digest();
  const std::string groups = groups_digest(data.train);
  for (std::size_t i = 0; i < files.size(); ++i) {
    const std::string difference = groups_difference(committee.members()[i].groups_digest(), groups);
    if (!difference.empty())
      throw Error(fmt::format("--held-out: {} was trained with other groups: {}", files[i], difference));
    const std::optional<RunRecord> record = RunRecord::load(std::filesystem::path(files[i]).parent_path());
    if (record && record->train_digest != digest) {
      throw Error(fmt::format(
          "--held-out: {} was trained on other data: the training set's digest was {} and is now {}",
          files[i], record->train_digest, digest));
    }
  }
  return hold_out(data, holdout);
}

bool has_held_out(const Model& model, const Holdout& holdout, const Split& split) try {
  return Recipe::from_json(model.recipe_json()).holdout == holdout &&
         model.groups_digest() == groups_digest(split);
} catch (const Error&) {
  return false;  // a model from elsewhere may have no recipe that can be read
}

std::string groups_difference(const std::string& before, const std::string& now) {
  if (before == now) return "";
  if (before.empty()) return "the run had none; leave out --groups and --group-column";
  if (now.empty()) return "the run held out whole groups; give them with --groups or --group-column";
  return fmt::format("their digest was {} and is now {}", before, now);
}

Model for_training_data(Model model) {
  if (!model.format().range && model.format().height == 0) model.set_framing(std::nullopt);
  return model;
}

}  // namespace perceptile
