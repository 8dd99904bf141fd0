// The part of an input mapping that no back end knows of: padding, deskewing and the ink's width. It is done
// on the host, once, and never looks at a label. docs/reference/recipes.md defines it.
#pragma once

#include "perceptile/dataset.hpp"
#include "perceptile/network.hpp"

namespace perceptile {

inline bool needs_preparation(const InputMapping& input) {
  return input.padding != 0 || input.deskew || input.ink_width != 0;
}

/// Throws an Error that names the setting, if the padding or the ink's width does not fit the grid.
void check_preparation(const InputMapping& input);

/// The images on the grid, whose resizing then changes nothing. Bytes stay bytes.
Split prepared(const Split& images, const InputMapping& input);

}  // namespace perceptile
