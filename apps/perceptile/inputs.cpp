#include "inputs.hpp"

#include <algorithm>
#include <filesystem>
#include <string>
#include <vector>

#include "console.hpp"
#include "perceptile/io.hpp"

namespace perceptile::app {

Dataset load_data(const DataFlags& flags) {
  StatusLine status;
  std::string current_url;
  const auto show_download = [&](const DownloadProgress& download) {
    if (download.url != current_url) status.say("downloading " + download.url);
    current_url = download.url;
    if (!status.due()) return;
    const auto received = static_cast<double>(download.received);
    const double share = download.total > 0 ? received / static_cast<double>(download.total) : 0;
    status.show(share, fixed(received / 1e6, 1) + " MB");
  };
  return load_dataset(flags.source, {.labels = flags.labels,
                                     .test = flags.test,
                                     .progress = show_download,
                                     .note = [&](const std::string& note) { status.say("note: " + note); }});
}

Recipe load_recipe(const std::string& name_or_file) {
  const std::vector<std::string> presets = Recipe::preset_names();
  const std::filesystem::path file = name_or_file;
  const bool is_preset = std::ranges::find(presets, name_or_file) != presets.end();
  const bool is_path = file.has_parent_path() || file.has_extension() || std::filesystem::exists(file);
  // What is neither is most likely a mistyped preset, and `preset` lists the real ones.
  return is_path && !is_preset ? Recipe::load(file) : Recipe::preset(name_or_file);
}

}  // namespace perceptile::app
