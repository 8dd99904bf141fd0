#include "engine/cpu/deform.hpp"

#include <algorithm>
#include <vector>

#include "deform/framed_image.hpp"
#include "deform/unwarped.hpp"
#include "engine/cpu/elastic_field.hpp"
#include "engine/loaded_split.hpp"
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

/// One share's scratch space. Its loops copy what they read, so that the compiler can see that their stores
/// do not change it.
class Deformer {
 public:
  Deformer(const perceptile_deform_args& call, bool alike)
      : call_(call),
        alike_(alike),
        limits_(reference::from_abi(call.deformation)),
        height_(static_cast<int>(call.height)),
        width_(static_cast<int>(call.width)),
        grid_(reference::grid_of(call)),
        frames_(2, FramedImage::size(grid_.interpolation, height_, width_)),
        to_image_(reference::Resize::of(height_, width_, grid_)),
        rows_(grid_.height),
        columns_(grid_.width),
        positions_(2, Index{grid_.height} * grid_.width),
        field_(grid_.height, grid_.width) {}

  template <typename Pixel>
  void write(const Pixel* pixels, std::uint32_t sample, float* input) {
    const Pixel* image = &pixels[Index{sample} * height_ * width_];
    if (perceptile::deform::is_unwarped(call_)) {
      return each_pixel(1, height_ * width_, [=, grid = grid_](int /*y*/, int i) {
        input[i] = perceptile::deform::unwarped_pixel(grid, image[i]);
      });
    }
    const FramedImage copy = frame(0);
    each_pixel(copy.height, copy.width,
               [=](int y, int x) { copy.at(y, x) = reference::intensity(image[Index{y} * copy.width + x]); });

    const bool deforms = limits_.enabled;
    if (!positions_are_final_) deforms ? draw_warp(sample) : place_grid();
    positions_are_final_ = !deforms || alike_;

    const bool cubic = grid_.interpolation == Interpolation::bicubic;
    if (!deforms)
      return cubic ? resize<Interpolation::bicubic>(copy, input)
                   : resize<Interpolation::bilinear>(copy, input);
    const FramedImage source = warp_.stroke == 0 ? copy : stroked(copy);
    cubic ? look_up<Interpolation::bicubic>(source, input) : look_up<Interpolation::bilinear>(source, input);
  }

 private:
  [[nodiscard]] FramedImage frame(int number) const {
    return {frames_.row(number), grid_.interpolation, height_, width_};
  }

  /// Works out where in the image each row and column of the grid lies.
  void place_grid() {
    const Interpolation kind = grid_.interpolation;
    for (int y = 0; y < grid_.height; ++y)
      rows_[y] = Between::of(kind, to_image_.in_image(Point::of(y, 0)).y, height_);
    for (int x = 0; x < grid_.width; ++x)
      columns_[x] = Between::of(kind, to_image_.in_image(Point::of(0, x)).x, width_);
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
    const reference::DrawKey key{call_.seed, static_cast<std::uint32_t>(call_.epoch), alike_ ? 0 : sample};
    const bool narrow = call_.digits != 0 && reference::has_narrow_angle(call_.labels[sample]);
    warp_ = reference::draw_warp(limits_, key, narrow);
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

  const perceptile_deform_args& call_;
  bool alike_;
  Deformation limits_;
  int height_, width_;  ///< of a stored image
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
  return Presentation{.epoch = number}.order(*recipe, std::ssize(split->labels))[position];
}

void deform(const perceptile_deform_args& call, bool alike, Team& team) {
  const reference::SampleOrder order{.seed = call.seed,
                                     .epoch = static_cast<std::uint32_t>(call.epoch),
                                     .count = static_cast<std::uint32_t>(call.count),
                                     .shuffle = call.shuffle != 0};
  std::vector<Deformer> deformers;
  deformers.reserve(team.shares());
  for (int share = 0; share < team.shares(); ++share) deformers.emplace_back(call, alike);

  const auto deform_all = [&](const auto* pixels) {
    team.run([&](const Worker& worker) {
      worker.for_shares([&](int share) {
        const Interval rows = part_of(call.dims.rows, share, team.shares());
        vectorised(team.instructions(), [&](auto /*lanes*/) {
          for (Index row = rows.begin; row < rows.end; ++row)
            deformers[share].write(pixels, order[call.first + row],
                                   static_cast<float*>(call.output.data) + row * call.output.ld);
        });
      });
    });
  };
  call.dims.variant == PERCEPTILE_FP32 ? deform_all(static_cast<const float*>(call.images))
                                       : deform_all(static_cast<const std::uint8_t*>(call.images));
}

void deform(const Epoch& epoch, Index first, View inputs, Team& team) {
  if (first < 0 || first + inputs.rows > std::ssize(epoch.split->labels))
    throw Error("samples were asked for beyond the end of the split");
  const LoadedSplit images = LoadedSplit::of_images(*epoch.split, epoch.digits);
  deform(deform_call(images, *epoch.recipe, {.epoch = epoch.number}, first, inputs.rows,
                     {inputs.data, inputs.pitch}, nullptr),
         false, team);
}

void deform(const Epoch& epoch, Index first, std::span<float> inputs, int threads) {
  const Index width = Index{epoch.recipe->input.height} * epoch.recipe->input.width;
  Team team(threads);
  deform(epoch, first, {inputs.data(), std::ssize(inputs) / width, width, width}, team);
}

}  // namespace perceptile::cpu
