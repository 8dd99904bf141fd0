#include "cpu/deform.hpp"

#include <algorithm>
#include <variant>
#include <vector>

#include "cpu/elastic_field.hpp"
#include "cpu/plane.hpp"
#include "perceptile/error.hpp"
#include "reference/deform.hpp"

namespace perceptile::cpu {
namespace {

/// One share's room to work in.
class Deformer {
 public:
  explicit Deformer(const Epoch& epoch)
      : epoch_(epoch),
        grid_(epoch.recipe->input),
        source_(epoch.split->height, epoch.split->width),
        resized_(grid_.height, grid_.width),
        stroked_(grid_.height, grid_.width),
        field_(grid_.height, grid_.width) {}

  template <typename Pixel>
  void write(const std::vector<Pixel>& pixels, std::uint32_t sample, float* input) {
    const int height = epoch_.split->height;
    const int width = epoch_.split->width;
    const Pixel* image = &pixels[Index{sample} * height * width];
    source_.fill([=](int y, int x) { return reference::intensity(image[Index{y} * width + x]); });

    const float step_y = static_cast<float>(height) / static_cast<float>(grid_.height);
    const float step_x = static_cast<float>(width) / static_cast<float>(grid_.width);
    resized_.fill([=, source = source_.reader()](int y, int x) {
      return source.bilinear((static_cast<float>(y) + 0.5F) * step_y - 0.5F,
                             (static_cast<float>(x) + 0.5F) * step_x - 0.5F);
    });

    if (epoch_.recipe->deformation.enabled) {
      distort(sample, input);
    } else {
      emit(input, [resized = resized_.reader()](int y, int x) { return resized.at(y, x); });
    }
  }

 private:
  void distort(std::uint32_t sample, float* input) {
    const reference::DrawKey key{epoch_.recipe->seed, static_cast<std::uint32_t>(epoch_.number),
                                 epoch_.alike ? 0 : sample};
    const bool narrow = epoch_.digits && reference::has_narrow_angle(epoch_.split->labels[sample]);
    const reference::Warp warp = reference::draw_warp(epoch_.recipe->deformation, key, narrow);
    if (!field_is_final_) field_.draw(key, warp.sigma);
    field_is_final_ = epoch_.alike;

    const float centre_y = static_cast<float>(grid_.height - 1) / 2;
    const float centre_x = static_cast<float>(grid_.width - 1) / 2;
    const auto warped = [=, image = stroke(warp.stroke).reader(), field = field_.values()](int y, int x) {
      const float py = static_cast<float>(y) - centre_y;
      const float px = static_cast<float>(x) - centre_x;
      const float* push = field.row(y) + Index{2} * x;
      return image.bilinear(centre_y + warp.yx * px + warp.yy * py + warp.shift_y + warp.alpha * push[1],
                            centre_x + warp.xx * px + warp.xy * py + warp.shift_x + warp.alpha * push[0]);
    };
    if (warp.contrast == 0 && warp.noise == 0) return emit(input, warped);
    emit(input, [=, width = grid_.width](int y, int x) { return warp.shaded(warped(y, x), y * width + x); });
  }

  const Plane& stroke(float amount) {
    if (amount == 0) return resized_;
    const Plane::Reader image = resized_.reader();
    const auto blend = [=](float own, float extreme) { return own + std::abs(amount) * (extreme - own); };
    if (amount > 0) {
      const auto most = [=](int y, int x) {
        return larger(larger(image.at(y, x - 1), image.at(y, x)), image.at(y, x + 1));
      };
      stroked_.fill([=](int y, int x) {
        return blend(image.at(y, x), larger(larger(most(y - 1, x), most(y, x)), most(y + 1, x)));
      });
    } else {
      const auto least = [=](int y, int x) { return smaller(image.at(y, x), image.at(y, x + 1)); };
      stroked_.fill(
          [=](int y, int x) { return blend(image.at(y, x), smaller(least(y, x), least(y + 1, x))); });
    }
    return stroked_;
  }

  template <typename Intensity>
  void emit(float* input, Intensity intensity) const {
    fill({input, grid_.height, grid_.width, grid_.width},
         [intensity, grid = grid_](int y, int x) { return grid.scale * intensity(y, x) + grid.offset; });
  }

  Epoch epoch_;
  InputMapping grid_;
  Plane source_;
  Plane resized_;
  Plane stroked_;
  ElasticField field_;
  bool field_is_final_ = false;
};

}  // namespace

std::uint32_t Epoch::sample(Index position) const {
  const auto place = static_cast<std::uint32_t>(position);
  if (!recipe->shuffle) return place;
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
