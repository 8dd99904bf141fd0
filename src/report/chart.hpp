// Charts as <figure> elements with inline SVG, which takes its colours from the page.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "report/html.hpp"

namespace perceptile::report {

struct Curve {
  std::string name;
  std::vector<std::optional<double>> values{};  ///< for epoch 1, 2 and so on; none is negative
  std::size_t style = 0;                        ///< picks its colour and its dashes

  [[nodiscard]] bool has_values() const;
};

struct Chart {
  std::string title;
  std::string unit{};         ///< follows each number on the axis
  std::vector<Curve> curves;  ///< at least one has values
  bool logarithmic = false;   ///< taken only if the values span more than a decade; 0 then lies on the axis
  int marked_epoch = 0;       ///< the best one, or 0
};

struct Point {
  double x = 0;
  double y = 0;
};

struct ScatterPlot {
  std::string title;
  std::string x_name;
  std::vector<Point> points;  ///< not empty
  bool diagonal = false;      ///< the axes are the same, and the dashed line is y = x in place of y = 0
};

Html draw(const Chart& chart);
Html draw(const ScatterPlot& plot);

/// A name beside a piece of line in a curve's style.
Html key(std::string_view name, std::size_t style);

}  // namespace perceptile::report
