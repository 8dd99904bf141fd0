#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <optional>
#include <utility>
#include <variant>

#include "commands.hpp"
#include "common/chosen_device.hpp"
#include "common/console.hpp"
#include "io/load.hpp"
#include "io/png.hpp"
#include "model/names.hpp"
#include "model/samples.hpp"
#include "output_file.hpp"
#include "perceptile/io.hpp"
#include "perceptile/pictures.hpp"
#include "picture_files.hpp"
#include "report/sheet.hpp"
#include "util/files.hpp"

namespace perceptile::app {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t max_shown = 1024;
/// Pictures wait for this many others, since a net reads many for the price of one.
constexpr std::size_t pictures_at_once = 1024;

/// Where the model does not say, classes that are named by numbers or single letters are taken for writing,
/// framed as MNIST's is.
Framing choose_framing(const PredictFlags& flags, const Model& model) {
  const auto is_character = [](const std::string& name) {
    return name.size() == 1 || name.find_first_not_of("0123456789") == std::string::npos;
  };
  const std::optional<Framing>& recorded = model.framing();
  Framing::Kind kind = Framing::Kind::strokes;
  if (flags.framing) {
    kind = value_named(framing_names, *flags.framing, "framing");
  } else if (recorded) {
    kind = recorded->kind;
  } else if (!std::ranges::all_of(model.class_names(), is_character)) {
    kind = Framing::Kind::plain;
    say("note: the model does not say how its training images were framed; assuming --framing plain");
  }
  if (recorded && recorded->kind == kind) return *recorded;
  Framing framing{.kind = kind};
  if (kind == Framing::Kind::object) framing.extent = 1;
  if (kind == Framing::Kind::plain || kind == Framing::Kind::whole) {
    framing.height = model.input().height;
    framing.width = model.input().width;
  }
  return framing;
}

std::vector<std::uint8_t> grey_levels(const Split& images, std::size_t index) {
  const std::size_t area = static_cast<std::size_t>(images.height) * images.width;
  if (const auto* bytes = std::get_if<std::vector<std::uint8_t>>(&images.pixels)) {
    return {bytes->begin() + index * area, bytes->begin() + (index + 1) * area};
  }
  std::vector<std::uint8_t> levels(area);
  std::ranges::transform(
      std::span(std::get<std::vector<float>>(images.pixels)).subspan(index * area, area), levels.begin(),
      [](float intensity) { return static_cast<std::uint8_t>(std::lround(255 * intensity)); });
  return levels;
}

/// Whether most rows have a background that the training images had not. Other rows are taken as they are.
bool show_paper(const Split& rows, const Framing& framing) {
  if (framing.kind == Framing::Kind::whole) return false;
  const int lightest_background = framing.kind == Framing::Kind::plain ? 127 : 24;
  std::size_t on_paper = 0;
  for (std::size_t i = 0; i < rows.count(); ++i) {
    const std::vector<std::uint8_t> levels = grey_levels(rows, i);
    const auto corners = {levels.front(), levels[rows.width - 1], levels[levels.size() - rows.width],
                          levels.back()};
    if (std::min(corners) > lightest_background) ++on_paper;
  }
  return on_paper > rows.count() / 2;
}

/// Takes files one by one, and keeps their predictions in that order.
class Predictor {
 public:
  Predictor(const Voters& voters, Device device, const Framing& framing)
      : voters_(&voters),
        model_(&voters.committee.members().front()),
        device_(std::move(device)),
        framing_(framing) {
    result_.class_names = voters.committee.class_names();
  }

  void add_picture(const fs::path& file) {
    if (!model_->features().empty())
      throw Error(file.string() + ": it is a picture, and the model takes the rows of a table");
    add_framed({.file = file.string()}, frame_picture(file, framing_));
  }

  void add_rows(const fs::path& file, const LoadOptions& options) {
    Samples samples = load_rows_with_ids(file, *model_, options);
    result_.ids = std::move(samples.ids);
    const Split& rows = samples.split;
    if (!rows.is_table() && show_paper(rows, framing_)) {
      say(fmt::format("note: {}: the background of its rows is not 0, so they are read as photos",
                      file.string()));
      for (std::size_t i = 0; i < rows.count(); ++i) {
        add_framed({.file = file.string(), .row = i + 1},
                   frame_picture(grey_levels(rows, i), rows.height, rows.width, framing_));
      }
      return;
    }
    read_waiting();
    const std::vector<Guesses> guesses = naming(file.string(), [&] { return guess(rows); });
    for (std::size_t i = 0; i < rows.count(); ++i) {
      Prediction& prediction =
          result_.predictions.emplace_back(Prediction{.file = file.string(), .row = i + 1});
      const std::vector<std::uint8_t> levels =
          rows.is_table() ? std::vector<std::uint8_t>() : grey_levels(rows, i);
      const bool blank = !levels.empty() && std::ranges::min(levels) == std::ranges::max(levels);
      if (!blank) prediction.guesses = guesses[i];
      if (!rows.is_table()) keep_view(result_.predictions.size() - 1, rows, i);
    }
  }

  void add_failure(const fs::path& file, const std::string& message) {
    say("perceptile: " + message);
    result_.predictions.push_back({.file = file.string(), .error = message});
  }

  PredictResult finish() {
    read_waiting();
    return result_;
  }

  /// A cell for each of the first predictions. That of a blank or unreadable picture is empty.
  [[nodiscard]] report::Sheet sheet() const {
    const int count = static_cast<int>(std::min(result_.predictions.size(), max_shown));
    const int columns = std::clamp(count, 1, count <= 200 ? 10 : 32);
    report::Sheet sheet(std::max(1, (count + columns - 1) / columns), columns, model_->input());
    for (const auto& [place, view] : views_)
      sheet.draw(static_cast<int>(place) / columns, static_cast<int>(place) % columns, view);
    return sheet;
  }

 private:
  [[nodiscard]] std::vector<Guesses> guess(const Split& samples) const {
    return voters_->committee.guess(samples, device_, voters_->averaging);
  }

  void add_framed(Prediction prediction, const std::optional<Split>& image) {
    result_.predictions.push_back(std::move(prediction));
    if (!image) return;
    const auto& pixels = std::get<std::vector<std::uint8_t>>(image->pixels);
    waiting_pixels_.insert(waiting_pixels_.end(), pixels.begin(), pixels.end());
    waiting_.push_back(result_.predictions.size() - 1);
    keep_view(waiting_.back(), *image, 0);
    if (waiting_.size() == pictures_at_once) read_waiting();
  }

  void read_waiting() {
    const std::vector<std::size_t> places = std::exchange(waiting_, {});
    const std::vector<Guesses> guesses =
        guess({framing_.height, framing_.width, std::exchange(waiting_pixels_, {}),
               std::vector<std::int32_t>(places.size())});
    for (std::size_t i = 0; i < places.size(); ++i) result_.predictions[places[i]].guesses = guesses[i];
  }

  void keep_view(std::size_t place, const Split& images, std::size_t index) {
    if (place >= max_shown) return;
    views_.emplace_back(place, report::intensities_for(*model_, subset(images, index, 1)));
  }

  const Voters* voters_;
  const Model* model_;  ///< the first member, for which files are read and the sheet is drawn
  Device device_;
  Framing framing_;
  PredictResult result_;
  std::vector<std::size_t> waiting_;  ///< places in the result
  std::vector<std::uint8_t> waiting_pixels_;
  std::vector<std::pair<std::size_t, std::vector<float>>> views_;
};

bool is_same_file(const fs::path& one, const fs::path& other) {
  std::error_code missing;
  return fs::equivalent(one, other, missing);
}

/// As in `--model a.safetensors b.safetensors photo.jpg`, which a shell makes of a pattern.
PredictFlags with_further_models(PredictFlags flags) {
  const auto first_input = std::ranges::find_if_not(
      flags.files, [](const std::string& file) { return file.ends_with(".safetensors"); });
  if (first_input == flags.files.end()) throw Error("name the files to read, after the models; see --help");
  flags.voters.models.insert(flags.voters.models.end(), flags.files.begin(), first_input);
  flags.files.erase(flags.files.begin(), first_input);
  return flags;
}

void note_other_framings(const Voters& voters, const Framing& framing) {
  for (std::size_t i = 1; i < voters.files.size(); ++i) {
    const std::optional<Framing>& own = voters.committee.members()[i].framing();
    if (own && (own->kind != framing.kind || own->height != framing.height || own->width != framing.width))
      say(fmt::format("note: {} was trained on images of another framing than the one in use",
                      voters.files[i]));
  }
}

void check_show(const PredictFlags& flags, const Voters& voters) {
  if (flags.show.empty()) return;
  if (!voters.committee.members().front().features().empty())
    throw Error("--show: the model takes the rows of a table, so there is nothing to draw");
  const auto is_shown = [&](const std::string& input) { return is_same_file(input, flags.show); };
  if (std::ranges::all_of(flags.files, is_shown))
    throw Error(fmt::format("--show {} would overwrite the input", flags.show));
  check_output("--show", flags.show, png_signature);
}

}  // namespace

PredictResult predict(const PredictFlags& typed) {
  const PredictFlags flags = with_further_models(typed);
  const Voters voters = load_voters(flags.voters);
  const Model& model = voters.committee.members().front();
  check_show(flags, voters);
  LoadOptions options = load_options(flags.reading);
  options.note = [](const std::string& note) { say("note: " + note); };
  const Framing framing = model.features().empty() ? choose_framing(flags, model) : Framing{};
  note_other_framings(voters, framing);
  Predictor predictor(voters, chosen_device(flags.device), framing);
  const auto attempt = [&](const fs::path& file, const auto& work) {
    try {
      work();
    } catch (const Error& error) {
      predictor.add_failure(file, error.what());
    } catch (const fs::filesystem_error& error) {
      predictor.add_failure(file, fmt::format("cannot read {}: {}", file.string(), error.code().message()));
    }
  };
  for (const fs::path path : flags.files) {
    if (is_same_file(path, flags.show)) continue;  // an earlier sheet, which *.png brings in
    attempt(path, [&] {
      if (!fs::is_directory(path))
        return is_meant_as_picture(path) ? predictor.add_picture(path) : predictor.add_rows(path, options);
      const FolderWalk walk = pictures_under(path);
      for (const auto& [folder, message] : walk.failures) predictor.add_failure(folder, message);
      for (const fs::path& file : walk.files) {
        if (!is_same_file(file, flags.show)) attempt(file, [&] { predictor.add_picture(file); });
      }
    });
  }

  PredictResult result = predictor.finish();
  if (!flags.show.empty()) {
    const report::Sheet sheet = predictor.sheet();
    save_signed_png(flags.show, sheet.pixels(), sheet.height(), sheet.width());
    if (result.predictions.size() > max_shown)
      say(fmt::format("note: {} shows the first {}", flags.show, max_shown));
  }
  return result;
}

}  // namespace perceptile::app
