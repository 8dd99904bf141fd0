#pragma once

#include "cpu/matrix.hpp"

namespace perceptile::cpu {

/// One instruction each, where std::fmax is a call. If `a` is NaN they give `b`.
inline float larger(float a, float b) { return a > b ? a : b; }
inline float smaller(float a, float b) { return a < b ? a : b; }

/// Sets every pixel to `pixel(y, x)`, which must not read `image`.
template <typename Pixel>
void fill(View image, Pixel pixel) {
  const auto width = static_cast<int>(image.columns);
  for (int y = 0; y < image.rows; ++y) {
    float* row = image.row(y);
#pragma omp simd
    for (int x = 0; x < width; ++x) row[x] = pixel(y, x);
  }
}

/// An image in a frame of zeros, so that reading near or beyond its edge needs no branch.
class Plane {
 public:
  /// Small enough to copy into a loop, where the compiler can see that stores do not change it.
  struct Reader {
    const float* origin;
    int pitch;
    float height;
    float width;

    /// For pixels of the image or the frame.
    [[nodiscard]] float at(int y, int x) const { return origin[y * pitch + x]; }

    /// For any point at all.
    [[nodiscard]] float bilinear(float y, float x) const {
      y = smaller(larger(y, -1), height);
      x = smaller(larger(x, -1), width);
      const int row = static_cast<int>(y + 1) - 1;
      const int column = static_cast<int>(x + 1) - 1;
      const float right = x - static_cast<float>(column);
      const float upper = at(row, column) + right * (at(row, column + 1) - at(row, column));
      const float lower = at(row + 1, column) + right * (at(row + 1, column + 1) - at(row + 1, column));
      return upper + (y - static_cast<float>(row)) * (lower - upper);
    }
  };

  Plane(Index height, Index width)
      : framed_(height + 3, width + 3),
        image_(framed_.with_rows({1, height + 1}).with_columns({1, width + 1})) {}

  template <typename Pixel>
  void fill(Pixel pixel) {
    cpu::fill(image_, pixel);
  }

  [[nodiscard]] Reader reader() const {
    return {image_.data, static_cast<int>(image_.pitch), static_cast<float>(image_.rows),
            static_cast<float>(image_.columns)};
  }

 private:
  Matrix framed_;
  View image_;
};

}  // namespace perceptile::cpu
