#pragma once

#include <string>
#include <string_view>

namespace perceptile {

/// `encoding` is one of iconv's names. Throws an Error if `bytes` are not in it.
std::string to_utf8(std::string_view bytes, const char* encoding);

/// A name as a model file can hold it. One that is not UTF-8 is taken as Windows-1252, which Excel writes.
std::string utf8_name(std::string_view bytes);

std::string to_utf8(std::u32string_view text);

/// A name as it looks: in Unicode's NFC, without characters of no width, and with single plain spaces between
/// words.
std::string visible_name(std::string_view name);
/// The same with its letter case folded.
std::string folded_name(std::string_view name);

/// A short piece of the user's text, in quotes, for a message.
std::string excerpt(std::string_view text);

}  // namespace perceptile
