#include "report/chart.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

namespace perceptile::report {
namespace {

// The plot's edges in a view of 360 by 220.
constexpr double plot_left = 52, plot_right = 344, plot_top = 10, plot_bottom = 180;

/// 1, 2 or 5 times a power of ten, which cuts `span` into at most five steps.
double round_step(double span) {
  const double power = std::pow(10, std::floor(std::log10(span / 5)));
  for (const double factor : {1, 2, 5}) {
    if (5 * factor * power >= span) return factor * power;
  }
  return 10 * power;
}

class ValueAxis {
 public:
  explicit ValueAxis(const Chart& chart) {
    double least = std::numeric_limits<double>::max(), most = 0;
    bool any_zero = false;
    for (const Curve& curve : chart.curves) {
      for (const double value : curve.values) {
        if (value > 0) least = std::min(least, value);
        any_zero = any_zero || value <= 0;
        most = std::max(most, value);
      }
    }
    logarithmic_ = chart.logarithmic && most / 10 > least;
    if (logarithmic_) {
      const int first = static_cast<int>(std::floor(std::log10(any_zero ? least / 2 : least)));
      const int last = static_cast<int>(std::ceil(std::log10(most)));
      const int stride = (last - first + 5) / 6;
      for (int power = first; power < last + stride; power += stride) ticks_.push_back(std::pow(10, power));
    } else {
      const double step = round_step(most > 0 ? most : 1);
      for (int i = 0; i < 2 || ticks_.back() < most; ++i) ticks_.push_back(i * step);
    }
  }

  [[nodiscard]] const std::vector<double>& ticks() const { return ticks_; }
  [[nodiscard]] double y(double value) const {
    const double low = ticks_.front(), high = ticks_.back();
    const double share =
        logarithmic_ ? std::log(std::max(value, low) / low) / std::log(high / low) : value / high;
    return std::round(10 * std::lerp(plot_bottom, plot_top, share)) / 10;
  }

 private:
  bool logarithmic_;
  std::vector<double> ticks_;
};

}  // namespace

Html draw(const Chart& chart) {
  const ValueAxis axis(chart);
  const int epochs = static_cast<int>(chart.curves.front().values.size());
  const auto x = [&](int epoch) {
    return std::round(10 * std::lerp(plot_left, plot_right, 1.0 * epoch / epochs)) / 10;
  };

  Html html;
  html << "<figure class='chart'><figcaption><b>" << chart.title << "</b>";
  for (std::size_t i = 0; i < chart.curves.size(); ++i)
    html << " <span class='key curve" << i << "'>" << chart.curves[i].name << "</span>";
  html << "</figcaption><svg viewBox='0 0 360 220' role='img' aria-label='" << chart.title << " by epoch'>";
  for (const double tick : axis.ticks()) {
    html << "<path class='grid' d='M" << plot_left << " " << axis.y(tick) << "H" << plot_right << "'/>"
         << "<text class='value' x='" << plot_left - 6 << "' y='" << axis.y(tick) + 4 << "'>" << tick
         << chart.unit << "</text>";
  }
  const int step = std::max(1, static_cast<int>(std::lround(round_step(epochs))));
  for (int epoch = 0; epoch <= epochs; epoch += step) {
    html << "<text x='" << x(epoch) << "' y='" << plot_bottom + 16 << "'>" << epoch << "</text>";
  }
  html << "<text x='" << (plot_left + plot_right) / 2 << "' y='" << plot_bottom + 34 << "'>epoch</text>";
  if (chart.marked_epoch > 0) {
    html << "<path class='mark' d='M" << x(chart.marked_epoch) << " " << plot_top << "V" << plot_bottom
         << "'/>";
  }

  constexpr int max_dots = 30;
  for (std::size_t i = 0; i < chart.curves.size(); ++i) {
    const std::vector<double>& values = chart.curves[i].values;
    html << "<g class='curve" << i << "'><polyline points='";
    for (int epoch = 1; epoch <= epochs; ++epoch) html << x(epoch) << "," << axis.y(values[epoch - 1]) << " ";
    html << "'/>";
    for (int epoch = 1; epochs <= max_dots && epoch <= epochs; ++epoch) {
      html << "<circle r='2.5' cx='" << x(epoch) << "' cy='" << axis.y(values[epoch - 1]) << "'/>";
    }
    html << "</g>";
  }
  return html << "</svg></figure>\n";
}

}  // namespace perceptile::report
