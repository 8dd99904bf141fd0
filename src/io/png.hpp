#pragma once

#include <cstdint>
#include <filesystem>
#include <span>
#include <string_view>

namespace perceptile {

/// The text chunk, without its length and checksum, that `save_signed_png` writes after the header.
inline constexpr std::string_view png_signature{"tEXtSoftware\0Perceptile", 23};

/// `save_png` for the program's own sheets, which a later command may replace.
void save_signed_png(const std::filesystem::path& file, std::span<const std::uint8_t> pixels, int height,
                     int width);

}  // namespace perceptile
