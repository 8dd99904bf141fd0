#include "perceptile/committee.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstddef>
#include <functional>
#include <map>
#include <memory>
#include <string_view>
#include <utility>

#include "model/features.hpp"
#include "model/preparation.hpp"
#include "model/samples.hpp"
#include "perceptile/error.hpp"
#include "train/ensemble_scores.hpp"
#include "train/loaded_members.hpp"
#include "util/memory.hpp"

namespace perceptile {
namespace {

bool takes_images(const Model& model) { return model.input_kind() == InputKind::images; }

/// For each of `classes`, its index in `first_classes`. Nothing if the two are the same.
std::vector<std::size_t> class_indices(const std::vector<std::string>& classes,
                                       const std::vector<std::string>& first_classes) {
  if (classes == first_classes) return {};
  std::multimap<std::string_view, std::size_t> unmatched;
  for (std::size_t k = 0; k < first_classes.size(); ++k) unmatched.emplace(first_classes[k], k);
  std::vector<std::size_t> indices;
  for (const std::string& name : classes) {
    const auto match = unmatched.find(name);
    if (match == unmatched.end())
      throw Error(fmt::format("it cannot vote with the first model, which lacks its class '{}'", name));
    indices.push_back(unmatched.extract(match).mapped());
  }
  if (!unmatched.empty())
    throw Error(fmt::format("it cannot vote with the first model, whose class '{}' it lacks",
                            unmatched.begin()->first));
  return indices;
}

/// `samples` as the model's back end takes them, and with no labels to see.
Split adapted(const Model& model, Split samples) {
  samples.labels.assign(samples.count(), 0);
  samples.targets.clear();
  if (samples.is_table()) return encoded(samples, model.features());
  if (needs_preparation(model.input())) return prepared(samples, model.input());
  return samples;
}

void require_task(const Model& model, Task task) {
  if (model.network().task == task) return;
  throw Error(model.is_regression() ? "a regression has no classes; ask for its `values`"
                                    : "a classifier has no targets; ask it to `guess`");
}

/// `cell(scores, sample, k)` for each sample and each output.
template <typename Value>
std::vector<Value> all_outputs(const Committee& committee, const Split& split, const Device& device,
                               const Averaging& averaging, auto cell) {
  const std::size_t outputs = committee.class_names().size();
  require_memory(
      static_cast<double>(split.count()) * static_cast<double>(outputs * sizeof(Value)) / sizeof(float),
      fmt::format("{} outputs for each of {} samples", outputs, split.count()));
  std::vector<Value> all;
  all.reserve(split.count() * outputs);
  score_in_blocks(committee, split, device, averaging,
                  [&](std::size_t /*first*/, const EnsembleScores& scores) {
                    for (std::size_t sample = 0; sample < scores.samples(); ++sample) {
                      for (std::size_t k = 0; k < outputs; ++k)
                        all.push_back(static_cast<Value>(std::invoke(cell, scores, sample, k)));
                    }
                  });
  return all;
}

}  // namespace

Committee::Committee(Model first) : cache_(std::make_shared<Cache>()) {
  members_.push_back(std::move(first));
}

void Committee::add(Model model) {
  if (takes_images(model) != takes_images(members_.front())) {
    throw Error("it cannot vote with the first model: one takes pictures, and the other a table");
  }
  if (model.is_regression() != members_.front().is_regression())
    throw Error("it cannot vote with the first model: one is a regression, and the other has classes");
  class_indices(model.class_names(), class_names());
  members_.push_back(std::move(model));
  cache_ = std::make_shared<Cache>();  // copies of the committee share the old one
}

std::vector<Guesses> Committee::guess(const Split& split, const Device& device,
                                      const Averaging& averaging) const {
  require_task(members_.front(), Task::classify);
  std::vector<Guesses> all;
  all.reserve(split.count());
  score_in_blocks(*this, split, device, averaging, [&](std::size_t /*first*/, const EnsembleScores& scores) {
    for (std::size_t sample = 0; sample < scores.samples(); ++sample) all.push_back(scores.guesses(sample));
  });
  return all;
}

std::vector<float> Committee::probabilities(const Split& split, const Device& device,
                                            const Averaging& averaging) const {
  require_task(members_.front(), Task::classify);
  return all_outputs<float>(*this, split, device, averaging, &EnsembleScores::confidence);
}

std::vector<double> Committee::values(const Split& split, const Device& device,
                                      const Averaging& averaging) const {
  require_task(members_.front(), Task::regress);
  return all_outputs<double>(*this, split, device, averaging, &EnsembleScores::value);
}

void score_in_blocks(const Committee& committee, const Split& split, const Device& device,
                     const Averaging& averaging,
                     const std::function<void(std::size_t, const EnsembleScores&)>& use) {
  const std::vector<Model>& members = committee.members();
  if (averaging.count < 0) throw Error(fmt::format("cannot average over {} deformations", averaging.count));
  if (const std::size_t samples = whole_samples(split); samples != split.count())
    throw Error(fmt::format("the split has {} samples, but {} labels", samples, split.count()));
  if (split.count() == 0) return;
  for (const Model& model : members) require_input_kind(split, model);
  if (split.is_table() && averaging.count > 0)
    throw Error("plain features cannot be averaged over deformations");

  constexpr std::size_t max_inputs_at_once = 1 << 24;
  constexpr std::size_t max_outputs_at_once = 1 << 20;
  const std::size_t classes = committee.class_names().size();
  const std::size_t block = std::max<std::size_t>(max_outputs_at_once / classes, 1);
  LoadedMembers loaded_members(committee, device, averaging);
  for (std::size_t start = 0; start < split.count(); start += block) {
    EnsembleScores ensemble(std::min(block, split.count() - start), classes);
    for (const Model& model : members) {
      const std::vector<std::size_t> indices = class_indices(model.class_names(), committee.class_names());
      Backend& backend = loaded_members.backend(&model - members.data());
      const std::size_t chunk = std::max<std::size_t>(max_inputs_at_once / model.network().inputs(), 1);
      for (std::size_t first = 0; first < ensemble.samples(); first += chunk) {
        const Split samples =
            adapted(model, subset(split, start + first, std::min(chunk, ensemble.samples() - first)));
        const std::unique_ptr<LoadedSplit> loaded = backend.load(samples, false);
        if (averaging.count == 0) {
          ensemble.add(model, backend.scores(*loaded, Weights::current, Accuracy::fast), first, indices);
        } else {
          const auto scores_of = [&](int view) {
            return backend.deformed_scores(*loaded, view, Accuracy::fast);
          };
          ensemble.add_views(model, averaging.count, scores_of, first, indices);
        }
      }
    }
    use(start, ensemble);
  }
}

}  // namespace perceptile
