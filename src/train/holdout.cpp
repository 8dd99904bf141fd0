#include "train/holdout.hpp"

#include <cstddef>
#include <cstdint>
#include <vector>

#include "model/samples.hpp"
#include "model/text.hpp"
#include "perceptile/error.hpp"
#include "reference/random.hpp"

namespace perceptile {

Dataset hold_out(const Dataset& data, const Holdout& holdout) {
  const std::size_t samples = data.train.count();
  const std::size_t count = holdout.count;
  const std::size_t fold = holdout.fold;
  if (count >= samples) {
    throw Error(concat("a holdout of ", count, " leaves none of the ", samples, " samples to train on"));
  }
  if (fold > samples / count) {
    throw Error(concat("there is no fold ", fold, ": ", samples, " samples make only ", samples / count,
                       " of ", count));
  }
  // Files are often sorted by class or by writer, so the folds are cut from a shuffled order. Saved runs
  // depend on which one: it is that of an epoch that no run reaches.
  constexpr std::uint32_t epoch = 0xFFFFFFFF;
  std::vector<std::size_t> kept, held;
  for (std::uint32_t sample = 0; sample < samples; ++sample) {
    const std::size_t place = reference::shuffled(0, epoch, static_cast<std::uint32_t>(samples), sample);
    (place / count + 1 == fold ? held : kept).push_back(sample);
  }
  return {data.name, data.class_names, subset(data.train, kept), subset(data.train, held)};
}

}  // namespace perceptile
