#include <fmt/format.h>

#include "commands.hpp"
#include "common/chosen_device.hpp"
#include "common/console.hpp"
#include "run_record.hpp"
#include "train/holdout.hpp"
#include "util/files.hpp"

namespace perceptile::app {
namespace {

/// Any other samples would be ones that some member has trained on.
Holdout shared_holdout(const Voters& voters) {
  Holdout shared;
  for (std::size_t i = 0; i < voters.files.size(); ++i) {
    naming("--held-out: " + voters.files[i], [&] {
      const std::string& recipe = voters.committee.members()[i].recipe_json();
      const Holdout own = recipe.empty() ? Holdout{} : Recipe::from_json(recipe).holdout;
      if (own.count == 0) throw Error("it was not trained with --holdout");
      if (i > 0 && own != shared) throw Error("it held out other samples than the first model");
      shared = own;
    });
  }
  return shared;
}

/// With other groups, other data or another order, the fold falls on other samples. A model knows its groups,
/// but only a run's folder knows the data.
void require_trained_on(const Voters& voters, const Dataset& data) {
  const std::string digest = data.train.digest();
  const std::string groups = groups_digest(data.train);
  for (std::size_t i = 0; i < voters.files.size(); ++i) {
    const std::string& file = voters.files[i];
    const std::string difference = groups_difference(voters.committee.members()[i].groups_digest(), groups);
    if (!difference.empty())
      throw Error(fmt::format("--held-out: {} was trained with other groups: {}", file, difference));
    const std::optional<RunRecord> record = RunRecord::load(std::filesystem::path(file).parent_path());
    if (record && record->train_digest != digest) {
      throw Error(fmt::format(
          "--held-out: {} was trained on other data: the training set's digest was {} and is now {}", file,
          record->train_digest, digest));
    }
  }
}

}  // namespace

EvalResult eval(const EvalFlags& flags) {
  const Voters voters = load_voters(flags.voters);
  const Holdout holdout = flags.held_out ? shared_holdout(voters) : Holdout{};
  const Device device = chosen_device(flags.device);
  Dataset data = load_data(flags.data, &voters.committee.members().front(), flags.held_out);
  if (flags.held_out) {
    require_trained_on(voters, data);
    data = hold_out(data, holdout);
  }
  say(fmt::format("device  {} ({})", device.name(), device.description()));
  const char* usual_split = data.test ? "test" : "train";
  return {.device = device.name(),
          .data = data.name,
          .split = flags.held_out ? "holdout" : usual_split,
          .models = voters.files,
          .average = voters.averaging.count,
          .class_names = voters.committee.class_names(),
          .evaluation = evaluate(voters.committee, data, device, voters.averaging)};
}

}  // namespace perceptile::app
