// The steps from decoded pictures to a net's images: size, orientation, polarity and framing. Training data
// decides them and records them in its format. Other data follows `Reading::pictures`.
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <span>
#include <vector>

#include "io/labels.hpp"
#include "io/reading.hpp"

namespace perceptile {

/// An image for each file. A blank picture gives a flat one. An Error names all files that cannot be read.
Samples read_pictures(std::span<const std::filesystem::path> files, const Reading& reading);

/// The same steps for the pictures that a table or an array held.
void fit_rows(Samples& samples, const std::filesystem::path& file, const Reading& reading);

/// Whether all of an image's pixels are alike.
bool is_flat(const Split& images, std::size_t index);

}  // namespace perceptile
