// Part of the library perceptile::io: from a photo or a drawing to an image like those a model trained on.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <span>

#include "perceptile/dataset.hpp"
#include "perceptile/framing.hpp"  // IWYU pragma: export

namespace perceptile {

/// How the images show their subject, judged from up to 200 of them.
Framing measure_framing(const Split& split);

/// A split of one image, whose label means nothing; or nothing if the picture is blank. The file may be PNG,
/// JPEG, BMP, GIF, PGM or PPM. Safe from many threads.
std::optional<Split> frame_picture(const std::filesystem::path& file, const Framing& framing = {});

/// The same for [height, width] grey levels or [height, width, 3] RGB values, 0 being black.
std::optional<Split> frame_picture(std::span<const std::uint8_t> pixels, int height, int width,
                                   const Framing& framing = {});

}  // namespace perceptile
