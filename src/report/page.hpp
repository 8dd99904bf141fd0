// One run as an HTML page.
#pragma once

#include <string>

#include "report/saved_run.hpp"

namespace perceptile::report {

std::string run_page(const SavedRun& run);

}  // namespace perceptile::report
