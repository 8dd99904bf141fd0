#include "run/run_folder.hpp"

#include <fmt/format.h>

#include <string>
#include <system_error>
#include <utility>

#include "perceptile/error.hpp"
#include "perceptile/model.hpp"
#include "run/layout.hpp"
#include "run/metrics.hpp"
#include "util/files.hpp"
#include "util/finite.hpp"

namespace perceptile {
namespace {

namespace fs = std::filesystem;

fs::path single_run_folder(fs::path folder) {
  if (run_layout::last_member_in(folder) > 0) {
    throw Error(fmt::format("{} holds members; continue them with --members, or choose another folder",
                            folder.string()));
  }
  run_layout::make_folder(folder);
  return folder;
}

}  // namespace

bool RunFolder::holds_run(const fs::path& folder) {
  std::error_code unreadable;
  return fs::exists(folder / run_layout::state, unreadable);
}

std::optional<RunIdentity> RunFolder::stored_identity(const fs::path& folder) {
  if (!holds_run(folder)) return std::nullopt;
  return Checkpoint::load(folder / run_layout::state).identity;
}

RunFolder::RunFolder(fs::path folder, bool resume)
    : path_(single_run_folder(std::move(folder))), lock_(path_) {
  if (!fs::exists(path_ / run_layout::state)) {
    // The state is written first, so none of these is left over from a run that was killed early.
    for (const char* file :
         {run_layout::best_model, run_layout::last_model, run_layout::recipe, run_layout::metrics}) {
      if (fs::exists(path_ / file)) {
        throw Error(fmt::format("{} holds another run's {} but no {} to resume from; choose another folder",
                                path_.string(), file, run_layout::state));
      }
    }
  } else if (!resume) {
    throw Error(fmt::format("{} holds another run; continue it with --resume, or choose another folder",
                            path_.string()));
  }
  remove_unfinished_writes(path_);
}

std::optional<Checkpoint> RunFolder::load() const {
  if (!fs::exists(path_ / run_layout::state)) return std::nullopt;
  return Checkpoint::load(path_ / run_layout::state);
}

void RunFolder::save(Checkpoint checkpoint) const {
  BackendState& state = checkpoint.backend;
  if (!all_finite(state.parameters) || !all_finite(state.best) || !all_finite(state.moments)) {
    throw Diverged("training diverged: the weights or the optimiser's moments are not finite");
  }
  checkpoint.save(path_ / run_layout::state);

  const Recipe& recipe = checkpoint.identity.recipe;
  const Pipeline& pipeline = checkpoint.identity.pipeline;
  pipeline.model(recipe, std::move(state.best)).save(path_ / run_layout::best_model);
  pipeline.model(recipe, std::move(state.parameters)).save(path_ / run_layout::last_model);
  write_atomically(path_ / run_layout::recipe, recipe.to_json() + '\n');
  // Last, so that whoever finds an epoch in it finds that epoch's models too.
  write_atomically(path_ / run_layout::metrics,
                   metrics_csv(checkpoint.progress.history, checkpoint.test_errors));
}

void RunFolder::clear() {
  for (const char* file : {run_layout::record, run_layout::metrics, run_layout::recipe,
                           run_layout::last_model, run_layout::best_model, run_layout::state})
    fs::remove(path_ / file);
  lock_.remove();
}

}  // namespace perceptile
