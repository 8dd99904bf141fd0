#include "progress_display.hpp"

#include <fmt/format.h>

#include <utility>

#include "perceptile/names.hpp"

namespace perceptile::app {

ProgressDisplay::ProgressDisplay(const Run& run)
    : run_(&run), epochs_seen_(run.history().size()), older_{run.epochs_done(), {}}, newer_(older_) {}

void ProgressDisplay::update() {
  // `sweep` speeds up tenfold as the rate falls, so only the recent pace says how long the rest will take.
  constexpr double pace_window_seconds = 10;
  if (newer_.since.seconds() >= pace_window_seconds)
    older_ = std::exchange(newer_, {run_->epochs_done(), {}});

  // A log gets every epoch. A terminal gets no more than can be read.
  const std::size_t epochs = run_->history().size();
  const bool epoch_ended = std::exchange(epochs_seen_, epochs) < epochs;
  if (epoch_ended && (!on_terminal() || since_line_.seconds() >= 1 || epochs == 1 || run_->finished()))
    say_epoch();
  if (status_.due() && !run_->finished()) {
    const int total = run_->recipe().epochs;
    status_.show(run_->epochs_done() / total,
                 fmt::format("epoch {}/{}  {} left", epochs + 1, total, time_left()));
  }
}

std::string ProgressDisplay::time_left() const {
  const double seconds_per_epoch = older_.since.seconds() / (run_->epochs_done() - older_.epochs);
  return duration(seconds_per_epoch * (run_->recipe().epochs - run_->epochs_done()));
}

void ProgressDisplay::say_epoch() {
  const EpochStats& stats = run_->history().back();
  const std::int64_t validated = run_->validation_count();
  std::string scores = fmt::format("{} ", validated > 0 ? "validation" : "training-set");
  if (run_->network().task == Task::classify)
    scores += fmt::format("errors {}, ",
                          share_of(stats.validation_errors, validated > 0 ? validated : run_->train_count()));
  scores += fmt::format("loss {:.4g}", stats.validation_loss.value_or(0));
  const std::string blocks =
      stats.mean_block > 0 ? fmt::format(" ({:.1f} x {:.0f})", stats.mean_sweeps, stats.mean_block) : "";
  status_.say(fmt::format("epoch {}/{}  loss {:.4g}  {}  {}{}  {}", stats.epoch, run_->recipe().epochs,
                          stats.train_loss, scores, name_of(stats.engine), blocks,
                          duration(stats.train_seconds)));
  since_line_ = {};
}

}  // namespace perceptile::app
