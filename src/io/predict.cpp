#include "io/predict.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <fstream>
#include <variant>

#include "io/data_flags.hpp"
#include "io/load.hpp"
#include "io/output_file.hpp"
#include "io/pictures/decode.hpp"
#include "io/walk.hpp"
#include "model/names.hpp"
#include "model/samples.hpp"
#include "model/sniff.hpp"
#include "perceptile/pictures.hpp"
#include "util/files.hpp"

namespace perceptile {
namespace {

namespace fs = std::filesystem;
using Note = std::function<void(const std::string&)>;

/// Pictures are scored in batches of this many, since each call sends the models to the device.
constexpr std::size_t pictures_at_once = 1024;

/// Goes by the content, or else by the name, so that a damaged picture is reported and not passed over.
bool is_meant_as_picture(const fs::path& file) {
  constexpr std::array endings{".png",  ".jpg",  ".jpeg", ".bmp", ".gif",  ".pgm", ".ppm",
                               ".webp", ".heic", ".avif", ".tif", ".tiff", ".svg"};
  std::string head(sniff_length, '\0');
  std::error_code unreadable;
  std::ifstream stream;
  if (fs::is_regular_file(file, unreadable)) stream.open(file, std::ios::binary);
  head.resize(stream.read(head.data(), std::ssize(head)).gcount());
  const auto ends_with = [&](const char* ending) {
    return strcasecmp(file.extension().c_str(), ending) == 0;
  };
  return is_picture(head) || std::ranges::any_of(endings, ends_with);
}

/// The pictures of a folder and its subfolders that are not hidden, with 2.png before 10.png. Throws an Error
/// if there are none, and no subfolder failed.
FolderWalk pictures_under(const fs::path& folder) {
  FolderWalk walk = walk_folder(folder);
  std::erase_if(walk.files, [](const fs::path& file) { return !is_meant_as_picture(file); });
  if (walk.files.empty() && walk.failures.empty())
    throw Error(fmt::format("{}: the folder holds no pictures", folder.string()));
  std::ranges::sort(
      walk.files, [](const fs::path& a, const fs::path& b) { return strverscmp(a.c_str(), b.c_str()) < 0; });
  return walk;
}

/// For a model with no stored framing, classes that are named by numbers or single letters are taken for
/// writing, framed as MNIST's is.
Framing framing_for(const Model& model, const std::optional<std::string>& name, const Note& note) {
  const auto is_character = [](const std::string& label) {
    return label.size() == 1 || label.find_first_not_of("0123456789") == std::string::npos;
  };
  const std::optional<Framing>& recorded = model.framing();
  Framing::Kind kind = Framing::Kind::strokes;
  if (name) {
    kind = value_named(framing_names, *name, "framing");
  } else if (recorded) {
    kind = recorded->kind;
  } else if (!std::ranges::all_of(model.class_names(), is_character)) {
    kind = Framing::Kind::plain;
    note("the model does not say how its training images were framed; assuming --framing plain");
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
bool rows_show_paper(const Split& rows, const Framing& framing) {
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
  Predictor(const Committee& committee, const PredictOptions& options)
      : committee_(&committee), model_(&committee.members().front()), options_(&options) {
    result_.class_names = committee.class_names();
  }

  void add(const fs::path& path) {
    attempt(path, [&] {
      if (!fs::is_directory(path)) return is_meant_as_picture(path) ? add_picture(path) : add_rows(path);
      const FolderWalk walk = pictures_under(path);
      for (const auto& [folder, message] : walk.failures) add_failure(folder, message);
      for (const fs::path& file : walk.files) attempt(file, [&] { add_picture(file); });
    });
  }

  PredictResult finish() {
    score_batch();
    return std::move(result_);
  }

 private:
  void attempt(const fs::path& file, const std::function<void()>& read) {
    if (is_same_file(file, options_->skipped)) return;
    try {
      read();
    } catch (const Error& error) {
      add_failure(file, error.what());
    } catch (const fs::filesystem_error& error) {
      add_failure(file, fmt::format("cannot read {}: {}", file.string(), error.code().message()));
    }
  }

  void add_picture(const fs::path& file) {
    if (model_->input_kind() == InputKind::table)
      throw Error(fmt::format("{}: it is a picture, and the model takes the rows of a table", file.string()));
    add_framed({.file = file.string()}, frame_picture(file, options_->framing));
  }

  void add_rows(const fs::path& file) {
    Samples samples = load_rows_with_ids(file, *model_, options_->reading);
    result_.ids = std::move(samples.ids);
    const Split& rows = samples.split;
    if (!rows.is_table() && rows_show_paper(rows, options_->framing)) {
      if (const Note& note = options_->reading.note)
        note(fmt::format("{}: the background of its rows is not 0, so they are read as photos",
                         file.string()));
      for (std::size_t i = 0; i < rows.count(); ++i) {
        add_framed({.file = file.string(), .row = i + 1},
                   frame_picture(grey_levels(rows, i), rows.height, rows.width, options_->framing));
      }
      return;
    }
    score_batch();
    const std::vector<Guesses> guesses = naming(file.string(), [&] { return guess(rows); });
    for (std::size_t i = 0; i < rows.count(); ++i) {
      Prediction& prediction =
          result_.predictions.emplace_back(Prediction{.file = file.string(), .row = i + 1});
      const std::vector<std::uint8_t> levels =
          rows.is_table() ? std::vector<std::uint8_t>() : grey_levels(rows, i);
      const bool blank = !levels.empty() && std::ranges::min(levels) == std::ranges::max(levels);
      if (!blank) prediction.guesses = guesses[i];
      if (!rows.is_table()) keep_image(result_.predictions.size() - 1, rows, i);
    }
  }

  void add_failure(const fs::path& file, const std::string& message) {
    if (options_->on_failure) options_->on_failure(message);
    result_.predictions.push_back({.file = file.string(), .error = message});
  }

  [[nodiscard]] std::vector<Guesses> guess(const Split& samples) const try {
    return committee_->guess(samples, options_->device, options_->averaging);
  } catch (const InputMismatch& mismatch) {
    throw Error(with_shape_advice(mismatch));
  }

  void add_framed(Prediction prediction, const std::optional<Split>& image) {
    result_.predictions.push_back(std::move(prediction));
    if (!image) return;
    const auto& pixels = std::get<std::vector<std::uint8_t>>(image->pixels);
    batch_pixels_.insert(batch_pixels_.end(), pixels.begin(), pixels.end());
    batch_.push_back(result_.predictions.size() - 1);
    keep_image(batch_.back(), *image, 0);
    if (batch_.size() == pictures_at_once) score_batch();
  }

  void score_batch() {
    const std::vector<std::size_t> indices = std::exchange(batch_, {});
    const std::vector<Guesses> guesses = guess({.height = options_->framing.height,
                                                .width = options_->framing.width,
                                                .pixels = std::exchange(batch_pixels_, {}),
                                                .labels = std::vector<std::int32_t>(indices.size())});
    for (std::size_t i = 0; i < indices.size(); ++i) result_.predictions[indices[i]].guesses = guesses[i];
  }

  void keep_image(std::size_t prediction, const Split& images, std::size_t image) {
    if (prediction < options_->images_to_keep)
      result_.images.emplace_back(prediction, subset(images, image, 1));
  }

  const Committee* committee_;
  const Model* model_;  ///< the first member, for which files are read
  const PredictOptions* options_;
  PredictResult result_;
  std::vector<std::size_t> batch_;  ///< the predictions whose pictures are framed, but not scored yet
  std::vector<std::uint8_t> batch_pixels_;
};

}  // namespace

Framing choose_framing(const Committee& committee, const std::vector<std::string>& files,
                       const std::optional<std::string>& name, const Note& note) {
  const std::vector<Model>& models = committee.members();
  if (models.front().input_kind() == InputKind::table) return {};
  const Framing framing = framing_for(models.front(), name, note);
  for (std::size_t i = 1; i < models.size(); ++i) {
    const std::optional<Framing>& other = models[i].framing();
    if (other &&
        (other->kind != framing.kind || other->height != framing.height || other->width != framing.width))
      note(fmt::format("{} was trained on images of another framing than the one in use", files[i]));
  }
  return framing;
}

PredictResult predict_files(const Committee& committee, const std::vector<std::string>& paths,
                            const PredictOptions& options) {
  Predictor predictor(committee, options);
  for (const std::string& path : paths) predictor.add(path);
  return predictor.finish();
}

}  // namespace perceptile
