#include "run/run.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <utility>

#include "perceptile/error.hpp"
#include "train/holdout.hpp"
#include "train/recipe_json.hpp"

namespace perceptile {
namespace {

/// The gaps between checkpoints double until they reach this, so that a young run has little to lose too.
constexpr double longest_gap_seconds = 30;
/// The device waits while its state is copied out, at 2 GB/s or more. This keeps the waits under 1% of the
/// time.
constexpr double max_bytes_per_second = 20e6;

std::optional<DeviceSplit> load_test(EpochLoop& loop, const Dataset& data) {
  if (!data.test) return std::nullopt;
  return loop.load(data, *data.test);
}

std::string digest_to_log(const Dataset& data) {
  if (!data.test) throw Error("--log-test needs a test split; name one with --test");
  return data.test->digest();
}

std::string listed(const std::vector<std::string>& kernels) {
  std::string text;
  for (const std::string& kernel : kernels) text += (text.empty() ? "" : ", ") + kernel;
  return text.empty() ? "none" : text;
}

}  // namespace

Run::Run(EpochLoop loop, const Dataset& data, const std::filesystem::path& folder, RunOptions options)
    : loop_(std::move(loop)),
      training_(loop_.load_training(data)),
      test_(load_test(loop_, data)),
      identity_{
          loop_.recipe(),        loop_.class_names(),        data.train.digest(),
          loop_.start_digest(),  std::move(options.kernels), options.log_test ? digest_to_log(data) : "",
          loop_.groups_digest(), loop_.features(),           options.framing},
      folder_(folder.empty() ? RunFolder::make_numbered("runs", loop_.recipe().name) : folder,
              options.resume) {
  if (std::optional<Checkpoint> checkpoint = folder_.load()) resume_from(std::move(*checkpoint));
  // This finds a full disk at once, and mends a folder whose writer was killed between two files.
  start_checkpoint();
}

void Run::resume_from(Checkpoint checkpoint) {
  const auto refuse_if = [&](bool differs, const std::string& what) {
    if (differs) throw Error(fmt::format("cannot resume {} with other {}", folder_.path().string(), what));
  };
  const RunIdentity& saved = checkpoint.identity;
  // First, since a column that is no longer the groups becomes a feature, and so changes the rest too.
  const std::string groups = groups_difference(saved.groups_digest, identity_.groups_digest);
  refuse_if(!groups.empty(), "groups: " + groups);
  const std::string setting = first_difference(saved.recipe, identity_.recipe);
  refuse_if(!setting.empty(), "settings: " + setting);
  refuse_if(saved.data_digest != identity_.data_digest,
            fmt::format("data: the training set's digest was {} and is now {}", saved.data_digest,
                        identity_.data_digest));
  refuse_if(saved.class_names != identity_.class_names, "data: the classes have other names");
  refuse_if(saved.start_digest != identity_.start_digest, "initial weights: --init must be as it was");
  refuse_if(saved.kernels != identity_.kernels,
            fmt::format("kernels: their digests were {} and are now {}; each --kernel must be as it was",
                        listed(saved.kernels), listed(identity_.kernels)));
  refuse_if(saved.logged_digest != identity_.logged_digest,
            "logging: --log-test and its test split must be as they were");
  test_errors_ = std::move(checkpoint.test_errors);
  loop_.restore(checkpoint.backend, std::move(checkpoint.progress));
}

bool Run::advance() {
  unsaved_ = true;
  const bool epoch_ended = loop_.advance(training_);
  if (epoch_ended && test_ && !identity_.logged_digest.empty())
    test_errors_.push_back(loop_.evaluate(*test_, Weights::current).errors);
  if (writing_.valid() && writing_.wait_for(std::chrono::seconds(0)) == std::future_status::ready) {
    finish_checkpoint();
  }
  if (epoch_ended && !writing_.valid() && age_.seconds() >= next_checkpoint_) start_checkpoint();
  return epoch_ended;
}

void Run::save() {
  finish_checkpoint();
  if (unsaved_) start_checkpoint();
  finish_checkpoint();
}

void Run::discard() {
  finish_checkpoint();
  folder_.clear();
}

std::optional<Evaluation> Run::test() {
  if (!test_) return std::nullopt;
  return loop_.evaluate(*test_, Weights::best);
}

void Run::start_checkpoint() {
  BackendState state = loop_.state();
  const std::size_t floats =
      state.parameters.size() + state.best.size() + state.moments.size() + state.mean.size();
  const double shortest_gap = static_cast<double>(floats * sizeof(float)) / max_bytes_per_second;
  writing_ = std::async(std::launch::async, &RunFolder::save, &folder_,
                        Checkpoint{identity_, std::move(state), loop_.progress(), test_errors_});
  unsaved_ = false;
  const double age = age_.seconds();
  next_checkpoint_ = age + std::max(std::min(age, longest_gap_seconds), shortest_gap);
}

void Run::finish_checkpoint() {
  if (writing_.valid()) writing_.get();
}

}  // namespace perceptile
