#include "report/chart.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

namespace perceptile::report {
namespace {

// The plot's edges in a view of 360 by 220. Long numbers move the left one.
constexpr double plot_left = 52, plot_right = 336, plot_top = 10, plot_bottom = 180;
constexpr double digit_width = 7;

/// 1, 2 or 5 times a power of ten, which cuts `span` into at most five steps.
double round_step(double span) {
  const double power = std::pow(10, std::floor(std::log10(span / 5)));
  for (const double factor : {1, 2, 5}) {
    if (5 * factor * power >= span) return factor * power;
  }
  return 10 * power;
}

struct Axis {
  std::vector<double> ticks{};
  std::vector<std::string> labels{};
  double low = 0;
  double high = 0;
  bool logarithmic = false;

  static Axis linear(double least, double most) {
    // A span that is lost in rounding would give no steps.
    const double size = std::max(std::abs(least), std::abs(most));
    const double step = round_step(size < 1e-200  ? 1
                                   : most > least ? std::max(most - least, size * 1e-12)
                                                  : size);
    Axis axis;
    for (auto k = std::llround(std::floor(least / step)); axis.ticks.size() < 2 || axis.ticks.back() < most;
         ++k) {
      axis.ticks.push_back(static_cast<double>(k) * step);
      axis.labels.push_back(to_resolution(axis.ticks.back(), step));
    }
    axis.low = axis.ticks.front();
    axis.high = axis.ticks.back();
    return axis;
  }

  static Axis powers_of_ten(double least, double most) {
    const int first = static_cast<int>(std::floor(std::log10(least)));
    const int last = static_cast<int>(std::ceil(std::log10(most)));
    const int stride = (last - first + 5) / 6;
    Axis axis{.logarithmic = true};
    for (int power = first; power < last + stride; power += stride) {
      axis.ticks.push_back(std::pow(10, power));
      axis.labels.push_back(fmt::format("{:g}", axis.ticks.back()));
    }
    axis.low = axis.ticks.front();
    axis.high = axis.ticks.back();
    return axis;
  }

  static Axis of_epochs(int epochs) {
    Axis axis{.high = static_cast<double>(epochs)};
    const int step = std::max(1, static_cast<int>(std::lround(round_step(epochs))));
    for (int epoch = 0; epoch <= epochs; epoch += step) {
      axis.ticks.push_back(epoch);
      axis.labels.push_back(fmt::to_string(epoch));
    }
    return axis;
  }

  [[nodiscard]] double place(double value, double from, double to) const {
    const double share = logarithmic ? std::log(std::max(value, low) / low) / std::log(high / low)
                                     : (value - low) / (high - low);
    return std::round(10 * std::lerp(from, to, share)) / 10;
  }
  [[nodiscard]] double label_width() const {
    return digit_width * static_cast<double>(std::ranges::max(labels, {}, &std::string::size).size());
  }
};

Axis value_axis(const Chart& chart) {
  double least = std::numeric_limits<double>::max(), most = 0;
  bool any_zero = false;
  for (const Curve& curve : chart.curves) {
    for (const std::optional<double>& value : curve.values) {
      if (!value) continue;
      if (*value > 0) least = std::min(least, *value);
      any_zero = any_zero || *value <= 0;
      most = std::max(most, *value);
    }
  }
  Axis axis = chart.logarithmic && most / 10 > least ? Axis::powers_of_ten(any_zero ? least / 2 : least, most)
                                                     : Axis::linear(0, most);
  for (std::string& label : axis.labels) label += chart.unit;
  return axis;
}

struct Frame {
  Axis across;
  Axis up;
  double left = std::max(plot_left, up.label_width() + 8);

  [[nodiscard]] double x(double value) const { return across.place(value, left, plot_right); }
  [[nodiscard]] double y(double value) const { return up.place(value, plot_bottom, plot_top); }

  [[nodiscard]] Html dashed_line(Point from, Point to) const {
    return Html() << "<path class='mark' d='M" << x(from.x) << " " << y(from.y) << "L" << x(to.x) << " "
                  << y(to.y) << "'/>";
  }

  [[nodiscard]] Html around(const Html& marks, std::string_view title, const Html& keys,
                            std::string_view x_name) const {
    Html html;
    html << "<figure class='chart'><figcaption><b>" << title << "</b>" << keys
         << "</figcaption><svg viewBox='0 0 360 220' role='img' aria-label='" << title << ", by " << x_name
         << "'>";
    for (std::size_t i = 0; i < up.ticks.size(); ++i) {
      html << "<path class='grid' d='M" << left << " " << y(up.ticks[i]) << "H" << plot_right << "'/>"
           << "<text class='value' x='" << left - 6 << "' y='" << y(up.ticks[i]) + 4 << "'>" << up.labels[i]
           << "</text>";
    }
    const auto stride = static_cast<std::size_t>(
        std::ceil((across.label_width() + digit_width) / (x(across.ticks[1]) - x(across.ticks[0]))));
    for (std::size_t i = 0; i < across.ticks.size(); i += stride) {
      if (x(across.ticks[i]) + across.label_width() / 2 > 360) break;
      html << "<text x='" << x(across.ticks[i]) << "' y='" << plot_bottom + 16 << "'>" << across.labels[i]
           << "</text>";
    }
    return html << "<text x='" << (left + plot_right) / 2 << "' y='" << plot_bottom + 34 << "'>" << x_name
                << "</text>" << marks << "</svg></figure>\n";
  }
};

/// The style sheet has six colours, and three kinds of line.
std::string style_classes(std::size_t style) {
  return fmt::format("curve{} line{}", style % 6, style / 6 % 3);
}

}  // namespace

bool Curve::has_values() const {
  return std::ranges::any_of(values, [](const std::optional<double>& value) { return value.has_value(); });
}

Html key(std::string_view name, std::size_t style) {
  return Html() << "<span class='key " << style_classes(style) << "'>" << name << "</span>";
}

Html draw(const Chart& chart) {
  constexpr int max_dots = 30;
  int epochs = 0;
  for (const Curve& curve : chart.curves) epochs = std::max(epochs, static_cast<int>(curve.values.size()));
  const Frame frame{Axis::of_epochs(epochs), value_axis(chart)};

  Html keys, marks;
  if (const double epoch = chart.marked_epoch; epoch > 0)
    marks << frame.dashed_line({epoch, frame.up.low}, {epoch, frame.up.high});
  for (const Curve& curve : chart.curves) {
    if (!curve.has_values()) continue;
    Html line, dots;
    for (int epoch = 1; epoch <= std::ssize(curve.values); ++epoch) {
      const std::optional<double>& value = curve.values[epoch - 1];
      if (!value) continue;
      line << frame.x(epoch) << "," << frame.y(*value) << " ";
      if (epochs <= max_dots || curve.values.size() == 1)
        dots << "<circle r='2.5' cx='" << frame.x(epoch) << "' cy='" << frame.y(*value) << "'/>";
    }
    keys << " " << key(curve.name, curve.style);
    marks << "<g class='" << style_classes(curve.style) << "'><polyline points='" << line << "'/>" << dots
          << "</g>";
  }
  return frame.around(marks, chart.title, keys, "epoch");
}

Html draw(const ScatterPlot& plot) {
  const auto [left, right] = std::ranges::minmax(plot.points, {}, &Point::x);
  const auto [bottom, top] = std::ranges::minmax(plot.points, {}, &Point::y);
  const Axis up = plot.diagonal ? Axis::linear(std::min(left.x, bottom.y), std::max(right.x, top.y))
                                : Axis::linear(std::min(bottom.y, 0.0), std::max(top.y, 0.0));
  const Frame frame{plot.diagonal ? up : Axis::linear(left.x, right.x), up};

  Html marks;
  marks << frame.dashed_line({frame.across.low, plot.diagonal ? up.low : 0},
                             {frame.across.high, plot.diagonal ? up.high : 0})
        << "<g class='points'>";
  for (const Point& point : plot.points)
    marks << "<circle r='1.8' cx='" << frame.x(point.x) << "' cy='" << frame.y(point.y) << "'/>";
  return frame.around(marks << "</g>", plot.title, {}, plot.x_name);
}

}  // namespace perceptile::report
