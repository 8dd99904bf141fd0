// What a classifier gets wrong.
#pragma once

#include "report/html.hpp"
#include "report/saved_run.hpp"

namespace perceptile::report {

/// The confusion matrix, recall and precision, and the misread samples. The run must have its data.
Html class_sections(const SavedRun& run);

}  // namespace perceptile::report
