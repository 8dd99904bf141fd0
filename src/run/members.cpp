#include <fmt/ranges.h>

#include <algorithm>
#include <utility>

#include "perceptile/error.hpp"
#include "perceptile/run.hpp"
#include "run/layout.hpp"
#include "run/record.hpp"
#include "run/summary.hpp"
#include "train/evaluation.hpp"
#include "train/holdout.hpp"
#include "train/initial_net.hpp"
#include "train/pipeline.hpp"

namespace perceptile {
namespace {

namespace fs = std::filesystem;

void check_members_folder(const fs::path& folder, bool resume, int count, const Rank& rank) {
  if (fs::exists(folder / run_layout::metrics))
    throw Error(fmt::format("{} holds a single run; choose another folder for the members", folder.string()));
  // Only the summary shows an earlier launch: a member's files may be another rank's of this one.
  if (!resume && rank.index < count && fs::exists(folder / run_layout::summary)) {
    throw Error(fmt::format("{} holds other members; continue them with --resume, or choose another folder",
                            folder.string()));
  }
  if (const int last = run_layout::last_member_in(folder); last > count) {
    throw Error(
        fmt::format("{} holds {}, which a committee of {} would leave out; give --members {} or more, or "
                    "choose another folder",
                    folder.string(), run_layout::member(last - 1), count, last));
  }
}

/// From the arguments of all members, those that repeat one alone. The members take the recipes in turn.
std::vector<std::string> member_arguments(TrainArguments arguments, std::size_t member,
                                          const Recipe& recipe) {
  const std::vector<std::string> sources = arguments.values("--recipe");
  arguments.remove({"--members", "--recipe", "--seed", "--fold"});
  if (!sources.empty()) arguments.add("--recipe", sources[member % sources.size()]);
  arguments.add("--seed", fmt::to_string(recipe.seed));
  if (recipe.holdout.count > 0) arguments.add("--fold", fmt::to_string(recipe.holdout.fold));
  return arguments.words;
}

}  // namespace

Members::Members(std::vector<Recipe> recipes, Device device, const Dataset& data, RunOptions options,
                 Rank rank, std::optional<Model> start)
    : recipes_(std::move(recipes)),
      device_(std::move(device)),
      data_(&data),
      options_(std::move(options)),
      rank_(rank),
      start_(std::move(start)) {
  if (recipes_.empty()) throw Error("there are no members: give a recipe for each");
  if (rank_.index < 0 || rank_.index >= rank_.count)
    throw Error(fmt::format("there is no rank {} among {}", rank_.index, rank_.count));
  if (rank_.count > 1 && folder().empty())
    throw Error("several ranks need --out, so that they agree on a folder");
  data.validate();
  // A fold that the data lacks is refused now, and not when its member's turn comes.
  const Recipe& last_fold =
      *std::ranges::max_element(recipes_, {}, [](const Recipe& one) { return one.holdout.fold; });
  last_fold.validate();
  if (last_fold.holdout.count > 0) hold_out(data, last_fold.holdout);

  if (folder().empty()) {
    options_.folder = run_layout::make_numbered("runs", recipes_.front().name);
  } else {
    check_members_folder(folder(), options_.resume, static_cast<int>(recipes_.size()), rank_);
  }
  was_summarised_ = fs::exists(folder() / run_layout::summary) && unfinished().empty();
}

void Members::fit(const std::function<bool(std::size_t)>& fit_member) const {
  std::vector<std::string> failures;
  for (std::size_t member = rank_.index; member < recipes_.size(); member += rank_.count) {
    try {
      if (!fit_member) {
        open(member).fit();
      } else if (!fit_member(member)) {
        return;
      }
    } catch (const Diverged& diverged) {
      failures.push_back(fmt::format("{}: {}", run_layout::member(member), diverged.what()));
    }
  }
  if (!failures.empty()) throw Diverged(fmt::format("{}", fmt::join(failures, "; ")));
}

Run Members::open(std::size_t member) const {
  if (member >= recipes_.size())
    throw Error(fmt::format("there is no member {}: there are {}, counted from 0", member, recipes_.size()));
  const Recipe& recipe = recipes_[member];
  RunOptions options = options_;
  options.folder /= run_layout::member(member);
  if (options.arguments) options.arguments = member_arguments({*options.arguments}, member, recipe);
  Run run(start_ ? Trainer(recipe, device_, *start_) : Trainer(recipe, device_), *data_, std::move(options));
  if (!run.finished()) fs::remove(folder() / run_layout::summary);
  return run;
}

/// Another rank may still be writing there, or may have been refused because the folder holds another run.
bool Members::is_finished(std::size_t member) const {
  const fs::path run = folder() / run_layout::member(member);
  if (!fs::exists(run / run_layout::metrics)) return false;
  const Split& train = data_->train;
  const Recipe& recipe = recipes_[member];
  const Recipe expected = start_ ? Pipeline::of(*start_).adapted(shaped_like(*start_, recipe))
                                 : Pipeline::of(*data_, recipe.holdout).adapted(recipe);
  if (Recipe::load(run / run_layout::recipe) != expected) return false;
  if (!perceptile::is_finished(expected, Run::read_history(run))) return false;
  const std::optional<RunRecord> record = RunRecord::load(run);
  return !record || (record->train_digest == train.digest() && record->groups_digest == groups_digest(train));
}

std::vector<std::string> Members::unfinished() const {
  std::vector<std::string> folders;
  for (std::size_t member = 0; member < recipes_.size(); ++member) {
    if (!is_finished(member)) folders.push_back(run_layout::member(member));
  }
  return folders;
}

std::optional<MembersSummary> Members::summarise(const std::string& data_name) const {
  // The rank that writes the summary reports it. If an earlier launch wrote it, rank 0 does.
  if ((was_summarised_ && rank_.index > 0) || !unfinished().empty()) return std::nullopt;
  MembersSummary summary = score_members(folder(), recipes_.size(), *data_, without_kernels(device_));
  summary.data = data_name;
  const bool wrote_it = publish_summary(folder(), summary);
  return wrote_it || was_summarised_ || rank_.count == 1 ? std::optional(std::move(summary)) : std::nullopt;
}

}  // namespace perceptile
