#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

namespace perceptile {

/// How much of a file's start `sniff` wants to see.
constexpr std::size_t sniff_length = 128;

/// What a file that starts with `head` is, to complete "it is ...", if it is one of the things that people
/// find in place of their data or model: a failed download, an archive, a picture.
std::optional<std::string> sniff(std::string_view head);

/// Whether it is text, in an 8-bit encoding or UTF-16, and none of those things.
bool is_plain_text(std::string_view head);

}  // namespace perceptile
