// All of perceptile::core. perceptile/io.hpp and perceptile/run.hpp belong to libraries of those names.
#pragma once

#include "perceptile/committee.hpp"  // IWYU pragma: export
#include "perceptile/dataset.hpp"    // IWYU pragma: export
#include "perceptile/device.hpp"     // IWYU pragma: export
#include "perceptile/error.hpp"      // IWYU pragma: export
#include "perceptile/framing.hpp"    // IWYU pragma: export
#include "perceptile/kernel.hpp"     // IWYU pragma: export
#include "perceptile/model.hpp"      // IWYU pragma: export
#include "perceptile/names.hpp"      // IWYU pragma: export
#include "perceptile/net.hpp"        // IWYU pragma: export
#include "perceptile/network.hpp"    // IWYU pragma: export
#include "perceptile/recipe.hpp"     // IWYU pragma: export
#include "perceptile/trainer.hpp"    // IWYU pragma: export
#include "perceptile/view.hpp"       // IWYU pragma: export
