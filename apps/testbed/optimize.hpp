// From the flags of `optimize` to a search's plan.
#pragma once

#include "common/model_flags.hpp"
#include "testbed/search/search.hpp"

namespace perceptile::testbed {

struct SearchFlags {
  std::string operation, from, out, command;
  std::string budget = "5m";
  std::vector<std::string> shapes;
  int candidates = INT32_MAX;
  double command_seconds = 120;
  bool skips_parameters = false, has_judges = false;
  Endpoint endpoint;
};

void add_search_flags(CLI::App& command, SearchFlags& flags);
/// Throws an Error that names the flag at fault.
search::Plan plan_search(const SearchFlags& flags, const Options& options, int jobs);

}  // namespace perceptile::testbed
