#include "report/html.hpp"

// Static, so that a program with its own copy of stb still links.
#define STB_IMAGE_WRITE_STATIC
#define STB_IMAGE_WRITE_IMPLEMENTATION
#define STBI_WRITE_NO_STDIO
#include <fmt/format.h>
#include <stb_image_write.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <memory>
#include <new>

namespace perceptile::report {
namespace {

constexpr char style[] =
#include "style.inc"
    ;
constexpr const char* absent = "–";

std::string base64(std::span<const unsigned char> bytes) {
  constexpr std::string_view alphabet = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  std::string text;
  for (std::size_t first = 0; first < bytes.size(); first += 3) {
    const std::size_t left = bytes.size() - first;
    unsigned group = 0;
    for (std::size_t i = 0; i < 3; ++i) group = group << 8 | (i < left ? bytes[first + i] : 0);
    for (std::size_t i = 0; i < 4; ++i) text += i <= left ? alphabet[group >> (18 - 6 * i) & 63] : '=';
  }
  return text;
}

}  // namespace

Html& Html::operator<<(std::string_view text) {
  for (const char c : text) {
    if (std::string_view("&<>\"'").find(c) != std::string_view::npos) {
      source_ += fmt::format("&#{};", int{c});
    } else if (static_cast<unsigned char>(c) < ' ' && c != '\n') {
      source_ += "&#xFFFD;";  // HTML has no way to write these
    } else {
      source_ += c;
    }
  }
  return *this;
}

std::string document(std::string_view kind, std::string_view title, const std::vector<std::string>& notes,
                     const Html& body) {
  Html html;
  html << "<!DOCTYPE html>\n<html lang='en'><head><meta charset='utf-8'>\n"
          "<meta name='generator' content='Perceptile'>\n"
          "<meta http-equiv='Content-Security-Policy' content=\"default-src 'none'; img-src data:; style-src "
          "'unsafe-inline'\">\n"
          "<meta name='viewport' content='width=device-width, initial-scale=1'>\n<title>"
       << title << "</title>\n<style>\n"
       << style << "</style></head>\n<body><header><small>Perceptile " << kind << "</small><h1>" << title
       << "</h1></header>\n";
  for (const std::string& note : notes) html << "<p class='note'>" << note << "</p>\n";
  return (html << body << "</body></html>\n").source();
}

Html list_table(const std::vector<std::string>& headings, const Html& rows) {
  Html html;
  html << "<div class='scroll'><table class='list'><tr>";
  for (const std::string& heading : headings) html << "<th>" << heading << "</th>";
  return html << "</tr>\n" << rows << "</table></div>";
}

Html image(const Sheet& sheet, std::string_view description) {
  int length = 0;
  const std::unique_ptr<unsigned char, void (*)(void*)> png(
      stbi_write_png_to_mem(sheet.pixels().data(), sheet.width(), sheet.width(), sheet.height(), 1, &length),
      std::free);
  if (!png) throw std::bad_alloc();
  return Html() << "<img alt='" << description << "' width='" << sheet.width() << "' height='"
                << sheet.height() << "' src='data:image/png;base64,"
                << base64({png.get(), static_cast<std::size_t>(length)}) << "'>";
}

std::string percent(std::optional<double> share, int decimals) {
  return share ? fmt::format("{:.{}f}%", 100 * *share, decimals) : absent;
}

std::string figure(std::optional<double> value) {
  if (!value) return absent;
  const double size = std::abs(*value);
  return size >= 1000 && size < 1e15 ? fmt::format("{:.0f}", *value) : fmt::format("{:.4g}", *value);
}

std::string to_resolution(double value, double resolution) {
  constexpr double nudge = 1e-9;  // so that a rounded 0.1 still has one decimal
  if (resolution < 1e-7 || resolution > 1e12) return fmt::format("{:.7g}", value);
  const int decimals = std::max(0, -static_cast<int>(std::floor(std::log10(resolution) + nudge)));
  return fmt::format("{:.{}f}", value, decimals);
}

}  // namespace perceptile::report
