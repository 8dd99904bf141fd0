// Chooses the few-shot examples of a prompt from what is verified.
#pragma once

#include "translate/coverify/record.hpp"

namespace perceptile::translate {

/// Adds the translations and the tests of the verified functions that are most similar to `problem`.
Settings with_examples(Settings settings, const Problem& problem, const std::vector<Record>& verified);

}  // namespace perceptile::translate
