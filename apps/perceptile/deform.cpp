#include <cstdint>

#include "commands.hpp"
#include "io/png.hpp"
#include "numbers.hpp"
#include "output_file.hpp"
#include "perceptile/io.hpp"
#include "report/sheet.hpp"
#include "train/holdout.hpp"

namespace perceptile::app {

DeformResult deform(const DeformFlags& flags) {
  constexpr int max_rows = 12, columns = 16;
  check_output("-o", flags.out, png_signature);
  Recipe recipe = load_recipe(flags.recipe);
  if (flags.seed) recipe.seed = parse_number<std::uint64_t>("--seed", *flags.seed);
  Dataset data = load_data(flags.data);
  if (recipe.holdout.count > 0) data = hold_out(data, recipe.holdout);
  const report::Sheet sheet = report::deformation_sheet(recipe, data, max_rows, columns);
  save_signed_png(flags.out, sheet.pixels(), sheet.height(), sheet.width());
  return {.file = flags.out, .rows = sheet.rows(), .columns = columns};
}

}  // namespace perceptile::app
