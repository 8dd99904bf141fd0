#include "train/recipe_for_data.hpp"

#include <algorithm>
#include <cmath>
#include <cstdint>

#include "perceptile/trainer.hpp"

namespace perceptile {

Recipe sized_preset(const Dataset& data, Engine /*engine*/) {
  return Recipe::preset(data.train.is_table() ? "table" : "quick");
}

Recipe with_stopping(Recipe recipe, const Dataset&, const Model*, bool) { return recipe; }

Recipe Recipe::for_data(const Dataset& data) {
  data.validate();
  return with_stopping(sized_preset(data), data, nullptr);
}

}  // namespace perceptile
