// The models of `eval` and `predict`, and how they are shown each image.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "perceptile/committee.hpp"

namespace perceptile::app {

struct VoterFlags {
  std::vector<std::string> models;  ///< files, or folders of `train --members`
  std::optional<std::string> average, seed;
};

struct Voters {
  std::vector<std::string> files;  ///< of each member
  Averaging averaging;
  Committee committee;
};

Voters load_voters(const VoterFlags& flags);

}  // namespace perceptile::app
