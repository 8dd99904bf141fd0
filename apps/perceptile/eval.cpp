#include "commands.hpp"
#include "common/console.hpp"
#include "model/files.hpp"
#include "model/text.hpp"
#include "train/holdout.hpp"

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

}  // namespace

EvalResult eval(const EvalFlags& flags) {
  const Voters voters = load_voters(flags.voters);
  const Holdout holdout = flags.held_out ? shared_holdout(voters) : Holdout{};
  const Device device = Device::parse(flags.device);
  Dataset data = load_data(flags.data, voters.committee.members().front().framing());
  if (flags.held_out) data = hold_out(data, holdout);
  say(concat("device  ", device.name(), " (", device.description(), ")"));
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
