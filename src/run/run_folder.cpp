#include "run/run_folder.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <string>
#include <system_error>
#include <utility>

#include "perceptile/error.hpp"
#include "perceptile/model.hpp"
#include "run/metrics.hpp"
#include "train/evaluation.hpp"
#include "train/initial_net.hpp"
#include "util/files.hpp"

namespace perceptile {
namespace {

namespace fs = std::filesystem;

constexpr const char* state_file = "state.safetensors";
constexpr const char* best_file = "best.safetensors";
constexpr const char* last_file = "last.safetensors";
constexpr const char* recipe_file = "recipe.json";
constexpr const char* metrics_file = "metrics.csv";

/// Returns false if it was there already.
bool make_folder(const fs::path& folder) {
  std::error_code error;
  const bool made = fs::create_directories(folder, error);
  if (error) throw Error(fmt::format("cannot make the folder {}: {}", folder.string(), error.message()));
  return made;
}

fs::path existing_folder(fs::path folder) {
  make_folder(folder);
  return folder;
}

/// A recipe's name is the user's own text, and must not steer the path.
std::string as_file_name(std::string_view name) {
  constexpr std::size_t longest = 64;
  const auto is_unsafe = [](char c) {
    return (c < 'a' || c > 'z') && (c < 'A' || c > 'Z') && (c < '0' || c > '9') && c != '-';
  };
  std::string safe(name.substr(0, longest));
  std::ranges::replace_if(safe, is_unsafe, '_');
  return safe;
}

}  // namespace

fs::path RunFolder::make_numbered(const fs::path& parent, std::string_view name) {
  for (int number = 1;; ++number) {
    fs::path folder = parent / fmt::format("{}-{}", as_file_name(name), number);
    if (!fs::exists(folder) && make_folder(folder)) return folder;
  }
}

bool RunFolder::holds_run(const fs::path& folder) {
  std::error_code unreadable;
  return fs::exists(folder / state_file, unreadable);
}

std::optional<Recipe> RunFolder::stored_recipe(const fs::path& folder) {
  if (!holds_run(folder)) return std::nullopt;
  return Checkpoint::load(folder / state_file).identity.recipe;
}

RunFolder::RunFolder(fs::path folder, bool resume) : path_(existing_folder(std::move(folder))), lock_(path_) {
  if (!fs::exists(path_ / state_file)) {
    // The state is written first, so none of these is left over from a run that was killed early.
    for (const char* file : {best_file, last_file, recipe_file, metrics_file}) {
      if (fs::exists(path_ / file)) {
        throw Error(fmt::format("{} holds another run's {} but no {} to resume from; choose another folder",
                                path_.string(), file, state_file));
      }
    }
  } else if (!resume) {
    throw Error(fmt::format("{} holds another run; continue it with --resume, or choose another folder",
                            path_.string()));
  }
  remove_unfinished_writes(path_);
}

fs::path RunFolder::best_model() const { return path_ / best_file; }

std::optional<Checkpoint> RunFolder::load() const {
  if (!fs::exists(path_ / state_file)) return std::nullopt;
  return Checkpoint::load(path_ / state_file);
}

void RunFolder::save(Checkpoint checkpoint) const {
  BackendState& state = checkpoint.backend;
  if (!all_finite(state.parameters) || !all_finite(state.best) || !all_finite(state.moments)) {
    throw Diverged("training diverged: the weights or the optimiser's moments are not finite");
  }
  checkpoint.save(path_ / state_file);

  const Recipe& recipe = checkpoint.identity.recipe;
  const std::vector<std::string>& classes = checkpoint.identity.class_names;
  const Network network = network_of(recipe, static_cast<int>(classes.size()));
  const std::string json = recipe.to_json();
  const auto save_model = [&](std::vector<float> parameters, const char* file) {
    Model model(network, std::move(parameters), recipe.input, classes, json, checkpoint.identity.features);
    model.set_framing(checkpoint.identity.framing);
    model.set_groups_digest(checkpoint.identity.groups_digest);
    model.save(path_ / file);
  };
  save_model(std::move(state.best), best_file);
  save_model(std::move(state.parameters), last_file);
  write_atomically(path_ / recipe_file, json + '\n');
  // Last, so that whoever finds an epoch in it finds that epoch's models too.
  write_atomically(path_ / metrics_file, metrics_csv(checkpoint.progress.history, checkpoint.test_errors));
}

void RunFolder::clear() {
  for (const char* file : {metrics_file, recipe_file, last_file, best_file, state_file})
    fs::remove(path_ / file);
  lock_.remove();
}

}  // namespace perceptile
