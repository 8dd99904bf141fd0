// The sizes of a net and its batch, as they are written and as they are drawn.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace perceptile::bench {

/// Reads "30-100-10".
std::vector<int> parse_widths(std::string_view text);

struct NetShape {
  std::vector<int> widths;  ///< from the inputs to the classes
  int batch = 1;
  int image_height = 0;  ///< 0 for a table

  /// Reads "30-100-10@200" for a table, or "28x28-100-10@200" for images.
  static NetShape parse(std::string_view text);

  [[nodiscard]] std::string name() const;
  [[nodiscard]] bool has_images() const { return image_height > 0; }
  [[nodiscard]] int image_width() const { return widths.front() / image_height; }
};

/// Widths from 16 to 4,096, 2 to 1,000 classes and batches from 1 to 16,384, all log-uniform, with one to
/// four hidden layers. Half take square images. A larger count extends the same list.
std::vector<NetShape> draw_shapes(std::uint64_t seed, int count);

}  // namespace perceptile::bench
