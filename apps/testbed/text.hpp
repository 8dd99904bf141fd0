// What the program prints for people.
#pragma once

#include "testbed/report.hpp"

namespace perceptile::testbed {

std::string operations_text();
std::string verdict_text(const Report& report, const Verdict& verdict);
std::string suite_text(const Report& report);
std::string candidate_line(const search::Candidate& candidate);
std::string search_text(const Report& report, const search::Result& result);

}  // namespace perceptile::testbed
