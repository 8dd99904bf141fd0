// `train --members`: several runs in one folder, shared among a launcher's ranks. The ranks tell each other
// nothing but what they leave in that folder.
#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <cstdlib>
#include <filesystem>

#include "common/chosen_device.hpp"
#include "common/console.hpp"
#include "members_summary.hpp"
#include "numbers.hpp"
#include "output.hpp"
#include "report/history.hpp"
#include "run/launcher.hpp"
#include "run/run_folder.hpp"
#include "run_record.hpp"
#include "train.hpp"
#include "train/holdout.hpp"
#include "train/initial_net.hpp"
#include "util/files.hpp"

namespace perceptile::app {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view member_prefix = "member-";
constexpr int max_members = 10'000;

struct Member {
  std::string folder;
  std::string source;  ///< of its recipe, as typed
  Recipe recipe;
};

/// The first member of a variant that has begun. It tells all the others what their preset was.
fs::path first_begun(const fs::path& folder, int variant, int variants) {
  const int last = last_member_in(folder);
  for (int number = variant + 1; number <= std::min(last, max_members); number += variants) {
    if (fs::path member = folder / fmt::format("{}{}", member_prefix, number); RunFolder::holds_run(member))
      return member;
  }
  return folder / fmt::format("{}{}", member_prefix, variant + 1);
}

/// The members take the recipes in turn, and each has the next seed.
std::vector<Member> plan_members(const TrainFlags& flags) {
  const int variants = static_cast<int>(flags.recipes.size());
  std::vector<Recipe> recipes;
  for (const std::string& source : flags.recipes) {
    recipes.push_back(
        resolve_recipe(flags, source, first_begun(flags.out, static_cast<int>(recipes.size()), variants)));
    if (recipes.back().holdout.count != recipes.front().holdout.count)
      throw Error(fmt::format("the recipes {} and {} must hold out equally many samples",
                              flags.recipes.front(), source));
  }
  const int count = flags.members ? parse_number<int>("--members", *flags.members) : variants;
  if (count < variants || count > max_members) {
    throw Error(fmt::format("--members must be from {}{} to {}, not {}", variants,
                            variants > 1 ? ", the number of recipes," : "", max_members, count));
  }
  std::vector<Member> members;
  for (int i = 0; i < count; ++i) {
    Member& member = members.emplace_back(Member{fmt::format("{}{}", member_prefix, i + 1),
                                                 flags.recipes[i % variants], recipes[i % variants]});
    member.recipe.seed += i;
    if (flags.fold == "each") member.recipe.holdout.fold = i / variants + 1;
  }
  return members;
}

Device device_for(const Rank& rank, const std::string& name) {
  if (name != "auto" && name != "cuda") return Device::parse(name);
  const std::optional<int> gpu = rank.gpu(Device::gpu_count(), [](int index) {
    try {
      return Device::cuda(index).is_cuda();
    } catch (const Error&) {
      return false;
    }
  });
  return gpu ? Device::cuda(*gpu) : chosen_device(name);
}

/// Its arguments are those that would repeat it alone.
TrainFlags flags_for(const Member& member, TrainFlags flags, const fs::path& folder) {
  flags.out = (folder / member.folder).string();
  flags.arguments = without_flags(flags.arguments, {"--members", "--recipe", "--seed", "--fold"});
  flags.arguments.insert(flags.arguments.end(),
                         {"--recipe", member.source, "--seed", fmt::format("{}", member.recipe.seed)});
  if (member.recipe.holdout.count > 0)
    flags.arguments.insert(flags.arguments.end(), {"--fold", fmt::format("{}", member.recipe.holdout.fold)});
  return flags;
}

/// Returns the signal that stopped it, or 0. A member that diverges does not keep the others from training.
int train_share(const std::vector<Member>& members, const Rank& rank, const TrainFlags& flags,
                const TrainInputs& inputs, const fs::path& folder) {
  std::vector<std::string> failures;
  for (std::size_t i = rank.index; i < members.size(); i += rank.count) {
    say(fmt::format("member  {} of {}{}", i + 1, members.size(),
                    rank.count > 1 ? fmt::format(", on rank {} of {}", rank.index, rank.count) : ""));
    try {
      const TrainResult result = train_run(flags_for(members[i], flags, folder), members[i].recipe, inputs,
                                           [&] { fs::remove(summary_in(folder)); });
      if (result.signal != 0) return result.signal;
    } catch (const Diverged& diverged) {
      failures.push_back(fmt::format("{}: {}", members[i].folder, diverged.what()));
    }
  }
  if (!failures.empty()) throw Diverged(joined(failures, "; "));
  return 0;
}

/// Another rank may still be writing there, or may have been refused because the folder holds another run.
bool is_finished(const Member& member, const TrainInputs& inputs, const fs::path& folder) {
  const fs::path own = folder / member.folder;
  if (!fs::exists(own / "metrics.csv")) return false;
  const Recipe expected =
      inputs.start ? for_features(shaped_like(*inputs.start, member.recipe), inputs.start->features().size())
                   : for_features(member.recipe, inputs.data.train.feature_names.size());
  if (Recipe::load(own / "recipe.json") != expected) return false;
  if (std::ssize(report::read_history(own / "metrics.csv")) != expected.epochs) return false;
  const std::optional<RunRecord> record = RunRecord::load(own);
  const Split& train = inputs.data.train;
  return !record || (record->train_digest == train.digest() && record->groups_digest == groups_digest(train));
}

fs::path members_folder(const TrainFlags& flags, const std::string& name, int count, const Rank& rank) {
  if (flags.out.empty()) return RunFolder::make_numbered("runs", name);
  const fs::path folder = flags.out;
  if (fs::exists(folder / "metrics.csv"))
    throw Error(fmt::format("{} holds a single run; choose another folder for the members", flags.out));
  // Any other rank's files may be of this very launch.
  if (!flags.resume && rank.index < count && fs::exists(summary_in(folder)))
    throw Error(fmt::format("{} holds other members; continue them with --resume, or choose another folder",
                            flags.out));
  if (const int last = last_member_in(folder); last > count) {
    throw Error(
        fmt::format("{} holds {}{}, which a committee of {} would leave out; give --members {} or more, or "
                    "choose another folder",
                    flags.out, member_prefix, last, count, last));
  }
  return folder;
}

}  // namespace

int last_member_in(const fs::path& folder) {
  int last = 0;
  std::error_code no_folder;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, no_folder)) {
    const std::string name = entry.path().filename().string();
    if (!name.starts_with(member_prefix) || !entry.is_directory()) continue;
    int number = 0;
    const char* end = name.data() + name.size();
    if (std::from_chars(name.data() + member_prefix.size(), end, number).ptr == end)
      last = std::max(last, number);
  }
  return last;
}

MembersResult train_members(const TrainFlags& flags) {
  const std::vector<Member> members = plan_members(flags);
  const Rank rank = Rank::from_environment([](const char* name) { return std::getenv(name); });
  if (rank.count > 1 && flags.out.empty())
    throw Error("several ranks need --out, so that they agree on a folder");
  const Holdout widest =
      std::ranges::max(members, {}, [](const Member& one) { return one.recipe.holdout.fold; }).recipe.holdout;
  const TrainInputs inputs = load_train_inputs(flags, device_for(rank, flags.device), widest);
  if (widest.count > 0) hold_out(inputs.data, widest);  // so that the last member is not the first to fail
  const fs::path folder =
      members_folder(flags, members.front().recipe.name, static_cast<int>(members.size()), rank);

  MembersResult result;
  result.folder = folder.string();
  const auto find_missing = [&] {
    std::vector<std::string> missing;
    for (const Member& member : members) {
      if (!is_finished(member, inputs, folder)) missing.push_back(member.folder);
    }
    return missing;
  };
  const bool was_summarised = fs::exists(summary_in(folder)) && find_missing().empty();
  const auto note_missing = [&] {
    result.missing = find_missing();
    if (rank.count == 1 || result.missing.empty()) return;
    say(fmt::format("rank {} of {} ends; not finished: {}", rank.index, rank.count,
                    joined(result.missing, ", ")));
    say(fmt::format("if no other rank is training those, repeat with --resume; to train alone, unset {}",
                    rank.source));
  };
  try {
    result.signal = train_share(members, rank, flags, inputs, folder);
  } catch (const Error&) {
    note_missing();
    throw;
  }
  note_missing();
  result.reports = rank.count == 1;
  if (!result.missing.empty()) return result;
  if (was_summarised && rank.index > 0) return result;

  std::vector<std::string> folders;
  folders.reserve(members.size());
  for (const Member& member : members) folders.push_back(member.folder);
  result.summary = summarise(folder, folders, inputs.data, inputs.device);
  if (!flags.data.test.empty()) result.summary->data = flags.data.test;
  const bool is_first = publish(folder, *result.summary);
  result.reports = result.reports || is_first || was_summarised;
  return result;
}

}  // namespace perceptile::app
