// How far a regression misses.
#pragma once

#include "report/html.hpp"
#include "report/saved_run.hpp"

namespace perceptile::report {

/// Figures and plots for each target, and the largest misses. The run must have its data.
Html regression_sections(const SavedRun& run);

}  // namespace perceptile::report
