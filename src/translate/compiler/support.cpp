#include "translate/compiler/support.hpp"

#include <algorithm>
#include <cctype>
#include <ranges>
#include <vector>

#include "translate/compiler/snippets.hpp"

namespace perceptile::translate::compiler {
namespace {

bool has_word(const std::string& text, std::string_view word) {
  const auto is_letter = [&](std::size_t at) {
    return at < text.size() && (std::isalnum(static_cast<unsigned char>(text[at])) != 0 || text[at] == '_');
  };
  for (std::size_t at = text.find(word); at != std::string::npos; at = text.find(word, at + 1)) {
    if (!is_letter(at - 1) && !is_letter(at + word.size())) return true;
  }
  return false;
}

std::vector<Snippet> all_snippets(std::span<const Snippet> Snippets::* side) {
  std::vector<Snippet> all;
  for (const Snippets& group : {basic_snippets(), team_snippets(), tile_snippets(), scan_snippets()})
    all.insert(all.end(), (group.*side).begin(), (group.*side).end());
  return all;
}

std::string snippets_for(const std::vector<Snippet>& snippets, const std::string& user) {
  std::string text;
  for (const Snippet& snippet : std::views::reverse(snippets)) {
    if (has_word(user, snippet.name) || has_word(text, snippet.name)) text.insert(0, snippet.text);
  }
  return text;
}

bool is_support_name(std::string_view name) {
  return std::ranges::count(all_snippets(&Snippets::on_device), name, &Snippet::name) > 0 ||
         std::ranges::count(all_snippets(&Snippets::on_host), name, &Snippet::name) > 0;
}

/// The names that generated code or a snippet declares, beside the snippets' own.
constexpr std::string_view scheduler_names =
    " heap Scratch scratch memory allocated enqueued freed Team team launch_teams Tiling tiling launch_tiles "
    "left_at"
    " right_at term_of finish_sum tiles_from fewest_tiles large_tile_rows large_tile_columns"
    " large_tile_depth small_tile_rows small_tile_columns small_tile_depth"
    " large_tile_loads small_tile_loads medium_tile_depth effect_of run_iteration applied_to"
    " followed_by BlockScan scan_block scan_share summarise_blocks ";

constexpr std::string_view math_names =
    " acos acosh asin asinh atan atan2 atanh cbrt ceil copysign cos cosh erf erfc exp exp10 exp2 expm1 fabs "
    "fdim floor"
    " fma fmax fmin fmod hypot ilogb ldexp lgamma llrint llround log log10 log1p log2 logb lrint lround "
    "nearbyint"
    " nextafter pow remainder rint round scalbn sin sinh sqrt tan tanh tgamma trunc ";

constexpr std::string_view taken_names =
    " and bitand bitor catch class compl concept constexpr decltype delete explicit export friend mutable "
    "namespace new"
    " noexcept not nullptr operator or private protected public requires template this throw try typeid "
    "typename using"
    " virtual xor blockDim blockIdx gridDim threadIdx warpSize dim3 stream size_t int64_t abs llabs isnan "
    "isinf isfinite"
    " signbit ";

constexpr std::string_view library_names =
    " min max umin umax norm rnorm rsqrt rsqrtf rcbrt sinpi cospi erfinv normcdf saturate lerp index gamma "
    "any all ballot"
    " half j0 j1 jn y0 y1 yn div time clock select read write random std ";

constexpr std::string_view vector_stems =
    " char uchar short ushort int uint long ulong longlong ulonglong float double ";

bool is_listed(std::string_view list, const std::string& name) {
  return list.find(" " + name + " ") != std::string_view::npos;
}

}  // namespace

std::string device_support(const std::string& kernels, const std::string& launcher) {
  return snippets_for(all_snippets(&Snippets::on_device), kernels + launcher);
}

std::string host_support(const std::string& launcher) {
  return snippets_for(all_snippets(&Snippets::on_host), launcher);
}

std::string math_stem(const std::string& name) {
  if (is_listed(math_names, name)) return name;
  const std::string stem = name.substr(0, name.size() - 1);
  return name.ends_with('f') && is_listed(math_names, stem) ? stem : "";
}

std::string unreserved(const std::string& name) {
  const bool is_vector = !name.empty() && std::isdigit(static_cast<unsigned char>(name.back())) != 0 &&
                         is_listed(vector_stems, name.substr(0, name.size() - 1));
  return is_vector || is_listed(taken_names, name) || is_listed(scheduler_names, name) ||
                 !math_stem(name).empty() || is_support_name(name)
             ? name + "_"
             : name;
}

std::string unreserved_globally(const std::string& name) {
  return is_listed(library_names, name) ? name + "_" : unreserved(name);
}

}  // namespace perceptile::translate::compiler
