#include "perceptile/run.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <future>
#include <system_error>
#include <utility>

#include "engine/abi/launcher.hpp"
#include "perceptile/error.hpp"
#include "run/checkpoint.hpp"
#include "run/ensemble.hpp"
#include "run/layout.hpp"
#include "run/metrics.hpp"
#include "run/record.hpp"
#include "run/run_folder.hpp"
#include "train/evaluation.hpp"
#include "train/recipe_json.hpp"
#include "train/trainer_state.hpp"
#include "util/stopwatch.hpp"

namespace perceptile {
namespace {

namespace fs = std::filesystem;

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
  if (data.is_regression())
    throw Error("--log-test counts errors, and a regression has none; see --validation");
  if (!data.test) throw Error("--log-test needs a test split; name one with --test");
  return data.test->digest();
}

std::string listed(const std::vector<std::string>& kernels) {
  return kernels.empty() ? "none" : fmt::format("{}", fmt::join(kernels, ", "));
}

RunIdentity identity_of(const EpochLoop& loop, const Device& device, const Dataset& data,
                        const RunOptions& options) {
  if (loop.progress().epochs() > 0 || loop.progress().position > 0)
    throw Error("a run needs a trainer that has not begun an epoch; start a new one from its model");
  std::vector<std::string> kernels = options.kernel_digests;
  if (kernels.empty()) {
    for (const Kernel& kernel : device.kernels()) kernels.emplace_back(kernel.descriptor().name);
  }
  return {.recipe = loop.recipe(),
          .pipeline = loop.pipeline(),
          .data_digest = data.train.digest(),
          .start_digest = loop.start_digest(),
          .kernels = std::move(kernels),
          .logged_digest = options.log_test ? digest_to_log(data) : "",
          .validation_digest = data.validation ? data.validation->digest() : ""};
}

void require_same_run(const RunIdentity& saved, const RunIdentity& now, const fs::path& folder) {
  const auto refuse_if = [&](bool differs, const std::string& what) {
    if (differs) throw Error(fmt::format("cannot resume {} with other {}", folder.string(), what));
  };
  // First, since a column that is no longer the groups becomes a feature, and so changes the rest too.
  const std::string groups = groups_difference(saved.pipeline.groups_digest, now.pipeline.groups_digest);
  refuse_if(!groups.empty(), "groups: " + groups);
  const std::string setting = first_difference(saved.recipe, now.recipe);
  refuse_if(!setting.empty(), "settings: " + setting);
  refuse_if(saved.data_digest != now.data_digest,
            fmt::format("data: the training set's digest was {} and is now {}", saved.data_digest,
                        now.data_digest));
  refuse_if(saved.pipeline.class_names != now.pipeline.class_names,
            "data: the classes or targets have other names");
  refuse_if(saved.validation_digest != now.validation_digest, "data: --validation must be as it was");
  refuse_if(saved.start_digest != now.start_digest, "initial weights: --init must be as it was");
  // A checkpoint may hold only the part of a digest before the +, which leaves out the headers.
  const auto is_same_kernel = [](const std::string& was, const std::string& is) {
    return is == was || is.starts_with(was + "+");
  };
  refuse_if(
      !std::ranges::equal(saved.kernels, now.kernels, is_same_kernel),
      fmt::format(
          "kernels: their digests were {} and are now {}; each --kernel and its headers must be as they were",
          listed(saved.kernels), listed(now.kernels)));
  refuse_if(saved.logged_digest != now.logged_digest,
            "logging: --log-test and its test split must be as they were");
}

bool path_exists(const fs::path& path) {
  std::error_code unreadable;
  return fs::exists(path, unreadable);
}

}  // namespace

class Run::State {
 public:
  State(Trainer trainer, const Dataset& data, RunOptions options);

  [[nodiscard]] Trainer& trainer() { return trainer_; }
  [[nodiscard]] EpochLoop& loop() { return trainer_.state_->loop(); }
  [[nodiscard]] const TrainingSplits& splits() const { return training_; }
  [[nodiscard]] const Dataset& data() const { return *data_; }
  [[nodiscard]] const fs::path& folder() const { return folder_.path(); }

  Model fit(const std::function<void(const EpochStats&)>& after_epoch,
            const std::function<void()>& after_slice);
  [[nodiscard]] Evaluation evaluate_best(const Split& split) const;

 private:
  void write_record();
  /// Returns the best model.
  Model train_and_save(const std::function<void(const EpochStats&)>& after_epoch,
                       const std::function<void()>& after_slice);
  void start_checkpoint();
  /// Waits for the one that is being written, and throws its failure.
  void finish_checkpoint();
  void discard();

  Trainer trainer_;
  const Dataset* data_;
  RunOptions options_;
  // These two come before the folder, which is touched only once the net and the data are on the device.
  TrainingSplits training_;
  std::optional<DeviceSplit> test_;
  RunIdentity identity_;
  bool folder_was_there_;
  RunFolder folder_;
  std::vector<std::int64_t> test_errors_;

  Stopwatch age_;
  double next_checkpoint_ = 0;  ///< the age at which one is due
  bool unsaved_ = false;        ///< there has been training since the last one started
  /// Declared last, so that its destructor waits while the folder is still locked.
  std::future<void> writing_;
};

Run::State::State(Trainer trainer, const Dataset& data, RunOptions options)
    : trainer_(std::move(trainer)),
      data_(&data),
      options_(std::move(options)),
      training_(trainer_.state_->load(data)),
      test_(load_test(loop(), data)),
      identity_(identity_of(loop(), trainer_.state_->device, data, options_)),
      folder_was_there_(path_exists(options_.folder)),
      folder_(
          options_.folder.empty() ? run_layout::make_numbered("runs", loop().recipe().name) : options_.folder,
          options_.resume) {
  if (std::optional<Checkpoint> checkpoint = folder_.load()) {
    require_same_run(checkpoint->identity, identity_, folder());
    test_errors_ = std::move(checkpoint->test_errors);
    loop().restore(checkpoint->backend, std::move(checkpoint->progress));
  }
  // This finds a full disk at once, and mends a folder whose writer was killed between two files.
  start_checkpoint();
}

Model Run::State::fit(const std::function<void(const EpochStats&)>& after_epoch,
                      const std::function<void()>& after_slice) {
  write_record();
  try {
    return train_and_save(after_epoch, after_slice);
  } catch (const Diverged& diverged) {
    throw Diverged(fmt::format("{}. The last good checkpoint stays in {}; try a lower --lr", diverged.what(),
                               folder().string()));
  } catch (const abi::IdleKernel&) {
    // Only the first step can find this. A run that has learnt nothing would just be in the next one's way.
    if (loop().progress().epochs() == 0 && loop().progress().position == 0) discard();
    throw;
  } catch (const Error&) {
    // If not even the first checkpoint could be written, there is no run to have a record of.
    if (writing_.valid()) writing_.wait();
    if (!RunFolder::holds_run(folder())) fs::remove(folder() / run_layout::record);
    throw;
  }
}

Evaluation Run::State::evaluate_best(const Split& split) const {
  return evaluate_split(Committee(trainer_.best_model()), *data_, split,
                        without_kernels(trainer_.state_->device));
}

/// A run that had finished before it was opened keeps its record, or its lack of one.
void Run::State::write_record() {
  const bool has_begun = loop().progress().epochs() > 0;
  if (has_begun && loop().finished()) return;
  std::error_code deleted;
  RunRecord record{.arguments = {options_.arguments.value_or(std::vector<std::string>())},
                   .directory = options_.arguments ? fs::current_path(deleted).string() : "",
                   .devices = {},
                   .train_count = data_->train.count(),
                   .train_digest = identity_.data_digest,
                   .test_digest = data_->test ? data_->test->digest() : "",
                   .groups_digest = identity_.pipeline.groups_digest,
                   .holdout_count = static_cast<std::size_t>(training_.holdout_count),
                   .validation_count = data_->validation ? data_->validation->count() : 0,
                   .validation_digest = identity_.validation_digest};
  try {
    if (has_begun) record.devices = RunRecord::load(folder()).value_or(RunRecord{}).devices;
  } catch (const Error& error) {
    if (options_.note) options_.note(fmt::format("{}; writing it anew", error.what()));
  }
  const std::string device = trainer_.state_->device.description();
  if (record.devices.empty() || record.devices.back() != device) record.devices.push_back(device);
  record.save(folder());
}

Model Run::State::train_and_save(const std::function<void(const EpochStats&)>& after_epoch,
                                 const std::function<void()>& after_slice) {
  trainer_.state_->fit(training_, [&](bool epoch_ended) {
    unsaved_ = true;
    if (epoch_ended && test_ && options_.log_test)
      test_errors_.push_back(loop().score(*test_, Accuracy::exact).errors);
    if (writing_.valid() && writing_.wait_for(std::chrono::seconds(0)) == std::future_status::ready)
      finish_checkpoint();
    if (epoch_ended && !writing_.valid() && age_.seconds() >= next_checkpoint_) start_checkpoint();
    if (epoch_ended && after_epoch) after_epoch(loop().progress().history.back());
    if (after_slice) after_slice();
  });
  finish_checkpoint();
  if (unsaved_) start_checkpoint();
  Model best = trainer_.best_model();  // while the files are written
  finish_checkpoint();
  return best;
}

void Run::State::start_checkpoint() {
  BackendState state = loop().state();
  const std::size_t floats =
      state.parameters.size() + state.best.size() + state.moments.size() + state.mean.size();
  const double shortest_gap = static_cast<double>(floats * sizeof(float)) / max_bytes_per_second;
  writing_ = std::async(std::launch::async, &RunFolder::save, &folder_,
                        Checkpoint{.identity = identity_,
                                   .backend = std::move(state),
                                   .progress = loop().progress(),
                                   .test_errors = test_errors_});
  unsaved_ = false;
  const double age = age_.seconds();
  next_checkpoint_ = age + std::max(std::min(age, longest_gap_seconds), shortest_gap);
}

void Run::State::finish_checkpoint() {
  if (writing_.valid()) writing_.get();
}

void Run::State::discard() {
  finish_checkpoint();
  folder_.clear();
  std::error_code not_empty;
  if (!folder_was_there_) fs::remove(folder(), not_empty);
}

Run::Run(Trainer trainer, const Dataset& data, RunOptions options)
    : state_(std::make_unique<State>(std::move(trainer), data, std::move(options))) {}

Run::Run(Run&&) noexcept = default;
Run& Run::operator=(Run&&) noexcept = default;
Run::~Run() = default;

Model Run::fit(const std::function<void(const EpochStats&)>& after_epoch,
               const std::function<void()>& after_slice) {
  return state_->fit(after_epoch, after_slice);
}

void Run::request_stop() noexcept { state_->trainer().request_stop(); }

std::optional<Evaluation> Run::test() {
  const std::optional<Split>& split = state_->data().test;
  return split ? std::optional(state_->evaluate_best(*split)) : std::nullopt;
}

Evaluation Run::validate() { return state_->evaluate_best(*state_->splits().scored); }

const fs::path& Run::folder() const { return state_->folder(); }
fs::path Run::best_model_file() const { return folder() / run_layout::best_model; }
const Recipe& Run::recipe() const { return state_->loop().recipe(); }
const Network& Run::network() const { return state_->loop().network(); }
Engine Run::engine() const { return state_->loop().engine(); }
std::int64_t Run::train_count() const { return state_->splits().train_count; }
std::int64_t Run::holdout_count() const { return state_->splits().holdout_count; }
std::int64_t Run::validation_count() const { return state_->splits().validation_count; }
const std::vector<EpochStats>& Run::history() const { return state_->loop().progress().history; }
bool Run::finished() const { return state_->loop().finished(); }

double Run::epochs_done() const {
  const Progress& progress = state_->loop().progress();
  return progress.epochs() +
         static_cast<double>(progress.position) / static_cast<double>(state_->splits().train->count());
}

std::vector<EpochStats> Run::read_history(const fs::path& folder) {
  return read_metrics(folder / run_layout::metrics);
}

}  // namespace perceptile
