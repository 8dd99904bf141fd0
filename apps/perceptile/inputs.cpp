#include "inputs.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <string>
#include <vector>

#include "common/console.hpp"
#include "io/load.hpp"
#include "model/names.hpp"
#include "numbers.hpp"

namespace perceptile::app {
namespace {

constexpr auto decimal_names = std::to_array<Named<char>>({{"point", '.'}, {"comma", ','}});
constexpr auto answer_names = std::to_array<Named<bool>>({{"yes", true}, {"no", false}});

InkLevels parse_levels(std::string_view text) {
  const std::size_t colon = text.find(':');
  if (colon == std::string_view::npos)
    throw Error(fmt::format("--range: '{}' is not BACKGROUND:INK, as in 0:255", text));
  return {parse_number<float>("--range", text.substr(0, colon)),
          parse_number<float>("--range", text.substr(colon + 1))};
}

}  // namespace

LoadOptions load_options(const DataFlags& flags) {
  if (flags.label_column == "") throw Error("--label-column: it is empty");
  if (flags.group_column == "") throw Error("--group-column: it is empty");
  if (flags.shape == "") throw Error("--shape: it is empty");
  LoadOptions options{.labels = flags.labels,
                      .test = flags.test,
                      .label_column = flags.label_column.value_or(""),
                      .shape = flags.shape.value_or(""),
                      .groups = flags.groups,
                      .group_column = flags.group_column.value_or("")};
  if (flags.range) options.range = parse_levels(*flags.range);
  if (flags.header) options.header_lines = parse_number<int>("--header", *flags.header);
  if (flags.decimal) options.decimal_mark = value_named(decimal_names, *flags.decimal, "--decimal");
  if (flags.transposed) options.transposed = value_named(answer_names, *flags.transposed, "--transposed");
  return options;
}

Dataset load_data(const DataFlags& flags, const Model* model, bool groups_wanted) {
  StatusLine status;
  std::string current_url;
  LoadOptions options = load_options(flags);
  const std::optional<Framing> framing = model != nullptr ? model->framing() : std::nullopt;
  if (framing) options.dark_background = framing->kind != Framing::Kind::whole;
  options.note = [&](const std::string& note) { status.say("note: " + note); };
  options.progress = [&](const DownloadProgress& download) {
    if (download.url != current_url) status.say("downloading " + download.url);
    current_url = download.url;
    if (!status.due()) return;
    const auto received = static_cast<double>(download.received);
    const double share = download.total > 0 ? received / static_cast<double>(download.total) : 0;
    status.show(share, fixed(received / 1e6, 1) + " MB");
  };
  return load_dataset_for(model, groups_wanted, flags.source, options);
}

bool is_preset(const std::string& name) { return std::ranges::count(Recipe::preset_names(), name) > 0; }

Recipe load_recipe(const std::string& name_or_file) {
  const std::filesystem::path file = name_or_file;
  const bool is_path = file.has_parent_path() || file.has_extension() || std::filesystem::exists(file);
  // What is neither is most likely a mistyped preset, and `preset` lists the real ones.
  return is_path && !is_preset(name_or_file) ? Recipe::load(file) : Recipe::preset(name_or_file);
}

}  // namespace perceptile::app
