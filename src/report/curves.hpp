// A run's history as charts.
#pragma once

#include <vector>

#include "report/chart.hpp"
#include "report/saved_run.hpp"

namespace perceptile::report {

/// Its errors, unless it is a regression, its loss and its time.
Html curves_section(const SavedRun& run);

/// Charts of one curve each. Those of several runs may be overlaid if they have the same title.
std::vector<Chart> comparable_charts(const SavedRun& run);

}  // namespace perceptile::report
