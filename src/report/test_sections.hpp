// What a model gets wrong.
#pragma once

#include <cstddef>
#include <vector>

#include "perceptile/committee.hpp"
#include "perceptile/dataset.hpp"
#include "report/html.hpp"

namespace perceptile::report {

/// A split as a model read it.
struct Scored {
  std::vector<int> labels;  ///< in the model's classes
  std::vector<Guesses> guesses;
  std::vector<std::size_t> misread;  ///< the most confident mistake first
};

/// Classes are matched by name. Throws an Error if `split`, one of `data`'s, has one that the model lacks.
Scored score(const Model& model, const Dataset& data, const Split& split);

Html confusion_section(const Model& model, const Scored& scored);
Html misread_section(const Model& model, const Split& split, const Scored& scored);

}  // namespace perceptile::report
