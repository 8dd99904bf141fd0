#include <cstdint>

#include "commands.hpp"
#include "numbers.hpp"
#include "perceptile/io.hpp"
#include "report/sheet.hpp"

namespace perceptile::app {

DeformResult deform(const DeformFlags& flags) {
  constexpr int most_rows = 12, columns = 16;
  Recipe recipe = load_recipe(flags.recipe);
  if (flags.seed) recipe.seed = parse_number<std::uint64_t>("--seed", *flags.seed);
  const report::Sheet sheet = report::deformation_sheet(recipe, load_data(flags.data), most_rows, columns);
  save_png(flags.out, sheet.pixels(), sheet.height(), sheet.width());
  return {.file = flags.out, .rows = sheet.rows(), .columns = columns};
}

}  // namespace perceptile::app
