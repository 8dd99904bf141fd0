// Which of a table's features a model depends on.
#pragma once

#include "report/html.hpp"
#include "report/saved_run.hpp"

namespace perceptile::report {

/// The features in the order of their permutation importance. The run must have its data.
Html importance_section(const SavedRun& run);

}  // namespace perceptile::report
