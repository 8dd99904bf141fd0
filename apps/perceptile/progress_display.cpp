#include "progress_display.hpp"

#include <fmt/format.h>

#include <utility>

#include "engine/recipe_names.hpp"

namespace perceptile::app {

ProgressDisplay::ProgressDisplay(const EpochLoop& loop, const TrainingSplits& splits)
    : loop_(&loop),
      samples_(splits.train.count()),
      validation_samples_(splits.validation().count()),
      older_{epochs_done(), {}},
      newer_(older_) {}

void ProgressDisplay::update(bool epoch_ended) {
  // `sweep` speeds up tenfold as the rate falls, so only the recent pace says how long the rest will take.
  constexpr double pace_window_seconds = 10;
  if (newer_.since.seconds() >= pace_window_seconds) older_ = std::exchange(newer_, {epochs_done(), {}});

  // A log gets every epoch. A terminal gets no more than can be read.
  const int epochs = loop_->progress().epochs();
  if (epoch_ended && (!on_terminal() || since_line_.seconds() >= 1 || epochs == 1 || loop_->finished())) {
    say_epoch();
  }
  if (status_.due() && !loop_->finished()) {
    const int total = loop_->recipe().epochs;
    status_.show(epochs_done() / total, fmt::format("epoch {}/{}{}", epochs + 1, total, time_left()));
  }
}

double ProgressDisplay::epochs_done() const {
  const Progress& progress = loop_->progress();
  return progress.epochs() + static_cast<double>(progress.position) / static_cast<double>(samples_);
}

std::string ProgressDisplay::time_left() const {
  if (loop_->finished()) return "";
  const double seconds_per_epoch = older_.since.seconds() / (epochs_done() - older_.epochs);
  return fmt::format("  {} left", duration(seconds_per_epoch * (loop_->recipe().epochs - epochs_done())));
}

void ProgressDisplay::say_epoch() {
  const EpochStats& stats = loop_->progress().history.back();
  std::string engine(name_of(engine_names, stats.engine));
  if (stats.mean_block > 0) {
    engine += fmt::format(" ({} x {})", fixed(stats.mean_sweeps, 1), fixed(stats.mean_block, 0));
  }
  status_.say(fmt::format("epoch {}/{}  loss {:.4g}  validation errors {}  {}  {}", stats.epoch,
                          loop_->recipe().epochs, stats.train_loss,
                          share_of(stats.validation_errors, validation_samples_), engine,
                          duration(stats.train_seconds)));
  since_line_ = {};
}

}  // namespace perceptile::app
