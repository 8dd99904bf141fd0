#include "run/checkpoint.hpp"

#include <fmt/format.h>

#include <array>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <span>
#include <type_traits>

#include "model/safetensors.hpp"
#include "perceptile/error.hpp"
#include "reference/optimizer.hpp"
#include "run/metrics.hpp"

namespace perceptile {
namespace {

constexpr int newest_state_version = 4;

/// The first format version that can hold the run, so only a reader that would resume it wrongly refuses it.
int state_version(const RunIdentity& identity) {
  if (!identity.pipeline.groups_digest.empty() || !identity.validation_digest.empty()) return 4;
  if (!identity.logged_digest.empty() || identity.recipe.weight_averaging > 0) return 3;
  return identity.kernels.empty() ? 1 : 2;
}

/// The columns of the tensor "open_epoch", in the form of `visit_metrics`.
void visit_open_epoch(auto& progress, auto visit) {
  visit("position", progress.position);
  visit("loss", progress.totals.loss);
  visit("errors", progress.totals.errors);
  visit("swept_samples", progress.totals.swept_samples);
  visit("blocks", progress.totals.blocks);
  visit("sweeps", progress.totals.sweeps);
  visit("seconds", progress.seconds);
}

/// Fields are stored as doubles, which hold every count exactly.
auto appending_to(std::vector<double>& cells) {
  return [&cells](const char* /*column*/, auto field) { cells.push_back(static_cast<double>(field)); };
}

auto taking_from(std::span<const double>& cells) {
  return [&cells]<typename Field>(const char* column, Field& field) {
    const double largest = std::is_same_v<Field, double> ? HUGE_VAL : std::ldexp(1.0, 8 * sizeof(Field) - 1);
    const bool present = !cells.empty() && cells.front() >= 0 && cells.front() < largest;
    if (!present) throw Error(fmt::format("its '{}' is missing or out of range", column));
    field = static_cast<Field>(cells.front());
    cells = cells.subspan(1);
  };
}

/// A list is stored as the entries NAME.0, NAME.1 and so on.
std::vector<std::string> read_list(const safetensors::Metadata& metadata, std::string_view name) {
  std::vector<std::string> items;
  while (metadata.contains(fmt::format("{}.{}", name, items.size())))
    items.push_back(metadata.at(fmt::format("{}.{}", name, items.size())));
  return items;
}

void write_list(safetensors::Metadata& metadata, std::string_view name,
                const std::vector<std::string>& items) {
  for (std::size_t k = 0; k < items.size(); ++k) metadata[fmt::format("{}.{}", name, k)] = items[k];
}

RunIdentity read_identity(const safetensors::File& file) {
  const auto if_present = [&](const char* key) {
    return file.metadata().contains(key) ? file.metadata(key) : "";
  };
  return {.recipe = Recipe::from_json(file.metadata("recipe")),
          .pipeline = {.class_names = read_list(file.metadata(), "class"),
                       .groups_digest = if_present("groups_digest")},
          .data_digest = file.metadata("data_digest"),
          .start_digest = file.metadata("start_digest"),
          .kernels = read_list(file.metadata(), "kernel"),
          .logged_digest = if_present("logged_digest"),
          .validation_digest = if_present("validation_digest")};
}

BackendState read_backend(const safetensors::File& file, const RunIdentity& identity) {
  const std::vector<std::int64_t> steps = file.values<std::int64_t>("steps");
  if (steps.size() != 1 || steps[0] < 0) throw Error("its 'steps' is not a count");
  BackendState state{.parameters = file.values<float>("parameters"),
                     .best = file.values<float>("best"),
                     .moments = file.values<float>("moments"),
                     .steps = steps[0],
                     .engine = file.values<std::int64_t>("engine")};
  const Recipe& recipe = identity.recipe;
  const std::size_t count = identity.pipeline.network(recipe).parameter_count();
  if (state.parameters.size() != count || state.best.size() != count ||
      state.moments.size() != count * reference::moment_count(recipe.optimizer)) {
    throw Error("its weights do not fit its recipe");
  }
  return state;
}

Progress read_progress(const safetensors::File& file, const Recipe& recipe) {
  Progress progress;
  const std::vector<double> metrics = file.values<double>("metrics");
  for (std::span<const double> cells = metrics; !cells.empty();) {
    visit_metrics(progress.history.emplace_back(), taking_from(cells));
  }
  // They are those of the last epochs: a run may have begun without them.
  const std::vector<double> losses = file.tensors().contains("validation_losses")
                                         ? file.values<double>("validation_losses")
                                         : std::vector<double>();
  if (losses.size() > progress.history.size()) throw Error("its 'validation_losses' do not fit its progress");
  for (std::size_t k = 0; k < losses.size(); ++k)
    progress.history[progress.history.size() - losses.size() + k].validation_loss = losses[k];
  const std::vector<double> open_epoch = file.values<double>("open_epoch");
  std::span<const double> cells = open_epoch;
  visit_open_epoch(progress, taking_from(cells));
  if (progress.epochs() > recipe.epochs || progress.position % recipe.batch != 0) {
    throw Error("its progress does not fit its recipe");
  }
  return progress;
}

void read_log_and_mean(const safetensors::File& file, Checkpoint& checkpoint) {
  const RunIdentity& identity = checkpoint.identity;
  const int epochs = checkpoint.progress.epochs();
  checkpoint.test_errors = file.values<std::int64_t>("test_errors");
  if (std::ssize(checkpoint.test_errors) != (identity.logged_digest.empty() ? 0 : epochs))
    throw Error("its 'test_errors' do not fit its progress");
  checkpoint.backend.mean = file.values<float>("mean_weights");
  const bool averaging = averaged_epochs(identity.recipe, epochs) > 0 && epochs < identity.recipe.epochs;
  if (checkpoint.backend.mean.size() != (averaging ? checkpoint.backend.parameters.size() : 0))
    throw Error("its 'mean_weights' do not fit its progress");
}

}  // namespace

Checkpoint Checkpoint::load(const std::filesystem::path& file) {
  const safetensors::File stored(file, newest_state_version);
  try {
    Checkpoint checkpoint;
    checkpoint.identity = read_identity(stored);
    checkpoint.backend = read_backend(stored, checkpoint.identity);
    checkpoint.progress = read_progress(stored, checkpoint.identity.recipe);
    if (state_version(checkpoint.identity) >= 3) read_log_and_mean(stored, checkpoint);
    return checkpoint;
  } catch (const Error& error) {
    throw Error(fmt::format("{} is not the state of a run: {}", file.string(), error.what()));
  }
}

void Checkpoint::save(const std::filesystem::path& file) const {
  const int version = state_version(identity);
  safetensors::Metadata metadata{{"format_version", std::to_string(version)},
                                 {"recipe", identity.recipe.to_json()},
                                 {"data_digest", identity.data_digest},
                                 {"start_digest", identity.start_digest}};
  write_list(metadata, "class", identity.pipeline.class_names);
  write_list(metadata, "kernel", identity.kernels);

  std::vector<double> metrics;
  std::vector<double> losses;
  for (const EpochStats& row : progress.history) {
    visit_metrics(row, appending_to(metrics));
    if (row.validation_loss) losses.push_back(*row.validation_loss);
  }
  std::vector<double> open_epoch;
  visit_open_epoch(progress, appending_to(open_epoch));
  const std::array steps{backend.steps};

  using safetensors::view;
  safetensors::Tensors tensors{{"parameters", view(backend.parameters)}, {"best", view(backend.best)},
                               {"moments", view(backend.moments)},       {"steps", view(steps)},
                               {"engine", view(backend.engine)},         {"metrics", view(metrics)},
                               {"open_epoch", view(open_epoch)},         {"validation_losses", view(losses)}};
  if (version >= 3) {
    metadata["logged_digest"] = identity.logged_digest;
    tensors["test_errors"] = view(test_errors);
    tensors["mean_weights"] = view(backend.mean);
  }
  if (version >= 4) {
    metadata["groups_digest"] = identity.pipeline.groups_digest;
    metadata["validation_digest"] = identity.validation_digest;
  }
  safetensors::save(file, tensors, metadata);
}

}  // namespace perceptile
