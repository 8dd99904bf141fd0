#include "engine/cpu/deform.hpp"

#include <algorithm>
#include <variant>
#include <vector>

#include "deform/framed_image.hpp"
#include "engine/cpu/elastic_field.hpp"
#include "perceptile/error.hpp"
#include "reference/deform.hpp"

namespace perceptile::cpu {
namespace {

using perceptile::deform::FramedImage;
using reference::Between;
using reference::Point;

/// Calls `visit(y, x)` for every pixel, a row's in any order.
template <typename Visit>
void each_pixel(int height, int width, Visit visit) {
  for (int y = 0; y < height; ++y) {
#pragma omp simd
    for (int x = 0; x < width; ++x) visit(y, x);
  }
}

/// One share's room to work in. Its loops copy what they read, so that the compiler can see that their stores
/// do not change it.
class Deformer {
 public:
  explicit Deformer(const Epoch& epoch)
      : epoch_(epoch),
        grid_(epoch.recipe->input),
        frames_(2, FramedImage::size(grid_.interpolation, epoch.split->height, epoch.split->width)),
        to_image_(reference::Resize::of(epoch.split->height, epoch.split->width, grid_)),
        rows_(grid_.height),
        columns_(grid_.width),
        positions_(2, Index{grid_.height} * grid_.width),
        field_(grid_.height, grid_.width) {}

  template <typename Pixel>
  void write(const std::vector<Pixel>& pixels, std::uint32_t sample, float* input) {
    const FramedImage copy = frame(0);
    const Pixel* image = &pixels[Index{sample} * copy.height * copy.width];
    each_pixel(copy.height, copy.width,
               [=](int y, int x) { copy.at(y, x) = reference::intensity(image[Index{y} * copy.width + x]); });

    const bool deforms = epoch_.recipe->deformation.enabled;
    if (!positions_are_final_) deforms ? draw_warp(sample) : place_grid();
    positions_are_final_ = !deforms || epoch_.alike;

    const bool cubic = grid_.interpolation == Interpolation::bicubic;
    if (!deforms)
      return cubic ? resize<Interpolation::bicubic>(copy, input)
                   : resize<Interpolation::bilinear>(copy, input);
    const FramedImage source = warp_.stroke == 0 ? copy : stroked(copy);
    cubic ? look_up<Interpolation::bicubic>(source, input) : look_up<Interpolation::bilinear>(source, input);
  }

 private:
  [[nodiscard]] FramedImage frame(int number) const {
    return {frames_.row(number), grid_.interpolation, epoch_.split->height, epoch_.split->width};
  }

  /// Works out where in the image each row and column of the grid lies.
  void place_grid() {
    const Interpolation kind = grid_.interpolation;
    for (int y = 0; y < grid_.height; ++y)
      rows_[y] = Between::of(kind, to_image_.in_image(Point::of(y, 0)).y, epoch_.split->height);
    for (int x = 0; x < grid_.width; ++x)
      columns_[x] = Between::of(kind, to_image_.in_image(Point::of(0, x)).x, epoch_.split->width);
  }

  /// `reference::plain_pixel`, with the positions known.
  template <Interpolation Kind>
  void resize(FramedImage image, float* input) const {
    each_pixel(grid_.height, grid_.width,
               [=, grid = grid_, rows = rows_.data(), columns = columns_.data()](int y, int x) {
                 input[Index{y} * grid.width + x] =
                     reference::mapped(grid, reference::interpolate(Kind, image, rows[y], columns[x]));
               });
  }

  /// Draws the warp and its field, and works out where in the image each pixel of the grid is looked up.
  void draw_warp(std::uint32_t sample) {
    const reference::DrawKey key{epoch_.recipe->seed, static_cast<std::uint32_t>(epoch_.number),
                                 epoch_.alike ? 0 : sample};
    const bool narrow =
        !epoch_.alike && epoch_.digits && reference::has_narrow_angle(epoch_.split->labels[sample]);
    warp_ = reference::draw_warp(epoch_.recipe->deformation, key, narrow);
    field_.draw(key, warp_.sigma);

    const reference::Resize to_image = to_image_;
    float* ys = positions_.row(0);
    float* xs = positions_.row(1);
    each_pixel(grid_.height, grid_.width,
               [=, warp = warp_, grid = grid_, field = field_.values()](int y, int x) {
                 const float* push = field.row(y) + Index{2} * x;
                 const Point from = to_image.in_image(warp.moved(grid, Point::of(y, x), {push[1], push[0]}));
                 ys[Index{y} * grid.width + x] = from.y;
                 xs[Index{y} * grid.width + x] = from.x;
               });
  }

  [[nodiscard]] FramedImage stroked(FramedImage image) const {
    const FramedImage varied = frame(1);
    const auto fill = [&](auto pixel) {
      each_pixel(image.height, image.width, [=](int y, int x) { varied.at(y, x) = pixel(y, x); });
    };
    const float stroke = warp_.stroke;
    if (stroke > 0) {
      fill([=](int y, int x) { return reference::thickened(image, stroke, y, x); });
    } else {
      fill([=](int y, int x) { return reference::thinned(image, -stroke, y, x); });
    }
    return varied;
  }

  /// The rest of `reference::warped_pixel`. Each step is one loop over the whole grid, with no branch and no
  /// ragged rows.
  template <Interpolation Kind>
  void look_up(FramedImage image, float* input) const {
    const auto fill = [&](auto pixel) {
      each_pixel(1, grid_.height * grid_.width, [=](int /*y*/, int i) { input[i] = pixel(i); });
    };
    fill([image, ys = positions_.row(0), xs = positions_.row(1)](int i) {
      return reference::interpolate(Kind, image, {ys[i], xs[i]});
    });
    if (warp_.contrast != 0) fill([input, warp = warp_](int i) { return warp.with_contrast(input[i]); });
    if (warp_.noise != 0) fill([input, warp = warp_](int i) { return warp.with_noise(input[i], i); });
    fill([input, grid = grid_](int i) { return reference::mapped(grid, input[i]); });
  }

  Epoch epoch_;
  InputMapping grid_;
  Matrix frames_;  ///< a row for the image as it is stored, and one for it with its stroke varied
  reference::Resize to_image_;
  std::vector<Between> rows_;  ///< where the plain resize reads
  std::vector<Between> columns_;
  Matrix positions_;  ///< where the warp reads: a row of y and a row of x
  ElasticField field_;
  reference::Warp warp_{};
  bool positions_are_final_ = false;
};

}  // namespace

std::uint32_t Epoch::sample(Index position) const {
  const auto place = static_cast<std::uint32_t>(position);
  if (!recipe->shuffle || alike) return place;
  return reference::shuffled(recipe->seed, number, static_cast<std::uint32_t>(split->count()), place);
}

void deform(const Epoch& epoch, Index first, View inputs, Team& team) {
  if (first < 0 || first + inputs.rows > std::ssize(epoch.split->labels)) {
    throw Error("samples were asked for beyond the end of the split");
  }
  if (inputs.columns != Index{epoch.recipe->input.height} * epoch.recipe->input.width) {
    throw Error("the net's inputs do not match the recipe's grid");
  }
  std::vector<Deformer> deformers;
  deformers.reserve(team.shares());
  for (int share = 0; share < team.shares(); ++share) deformers.emplace_back(epoch);

  const auto deform_all = [&](const auto& pixels) {
    team.run([&](const Worker& worker) {
      worker.for_shares([&](int share) {
        const Interval rows = part_of(inputs.rows, share, team.shares());
        vectorised(team.instructions(), [&](auto /*lanes*/) {
          for (Index row = rows.begin; row < rows.end; ++row) {
            deformers[share].write(pixels, epoch.sample(first + row), inputs.row(row));
          }
        });
      });
    });
  };
  std::visit(deform_all, epoch.split->pixels);
}

void deform(const Epoch& epoch, Index first, std::span<float> inputs, int threads) {
  const Index width = Index{epoch.recipe->input.height} * epoch.recipe->input.width;
  Team team(threads);
  deform(epoch, first, {inputs.data(), std::ssize(inputs) / width, width, width}, team);
}

}  // namespace perceptile::cpu
