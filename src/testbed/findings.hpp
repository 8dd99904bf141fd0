// What another harness has found, as one of the testbed's reports. perceptile.testing writes them as JSON,
// which is never kept.
#pragma once

#include "testbed/report.hpp"

namespace perceptile::testbed {

/// Its gates are taken as they are, and its rounds of timing are summarised. Throws an Error.
Report report_of_findings(const std::string& text);

}  // namespace perceptile::testbed
