#pragma once

#include <string>
#include <vector>

#include "report/html.hpp"

namespace perceptile::report {

struct Curve {
  std::string name;
  std::vector<double> values;  ///< for epoch 1, 2 and so on
};

struct Chart {
  std::string title;
  std::string unit;           ///< follows each number on the axis
  std::vector<Curve> curves;  ///< one or two, equally long and not empty
  bool logarithmic = false;   ///< taken only if the values span more than a decade; 0 then lies on the axis
  int marked_epoch = 0;       ///< the best one, or 0
};

/// A <figure> with the chart as inline SVG, which takes its colours from the page.
Html draw(const Chart& chart);

}  // namespace perceptile::report
