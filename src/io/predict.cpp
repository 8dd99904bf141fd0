#include "io/predict.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <fstream>
#include <iterator>
#include <tuple>
#include <variant>

#include "io/data_flags.hpp"
#include "io/load.hpp"
#include "io/output_file.hpp"
#include "io/picture_pipeline.hpp"
#include "io/pictures/decode.hpp"
#include "io/walk.hpp"
#include "model/names.hpp"
#include "model/samples.hpp"
#include "model/sniff.hpp"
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

/// Takes files one by one, and passes their predictions on in that order.
class Predictor {
 public:
  Predictor(const Committee& committee, const PredictOptions& options,
            const std::function<void(const Prediction&)>& use)
      : committee_(&committee), options_(&options), use_(&use) {}

  void add(const PredictInput& input) {
    Samples samples;
    try {
      samples = read(input);
    } catch (const Error& error) {
      score_batch();
      ++result_.count;
      ++result_.failures;
      return (*use_)({.file = input.file, .error = error.what()});
    }
    if (input.is_picture) return add_to_batch(input.file, std::move(samples.split));
    score_batch();
    const std::vector<std::size_t>& numbers = samples.row_numbers;
    const std::size_t last_row = numbers.empty() ? samples.split.count() : numbers.back();
    score(samples.split, [&](std::size_t i) {
      return Prediction{.file = input.file,
                        .row = numbers.empty() ? i + 1 : numbers[i],
                        .last_row = last_row,
                        .id_name = samples.ids.name,
                        .id = samples.ids.values.empty() ? nullptr : &samples.ids.values[i]};
    });
  }

  PredictResult finish() {
    score_batch();
    return std::move(result_);
  }

 private:
  [[nodiscard]] Samples read(const PredictInput& input) const {
    const Model& model = committee_->members().front();
    if (!input.error.empty()) throw Error(input.error);
    if (input.is_picture) {
      if (model.input_kind() == InputKind::table)
        throw Error(fmt::format("{}: it is a picture, and the model takes the rows of a table", input.file));
      const LoadOptions quiet{.transposed = options_->reading.transposed, .range = options_->reading.range};
      return read_pictures(std::array{fs::path(input.file)},
                           {.options = &quiet, .pictures = &options_->format});
    }
    Samples samples = load_rows_with_ids(input.file, options_->format, options_->reading);
    // Scoring comes too late to refuse a file, since by then a part of the result may have been printed.
    naming(input.file, [&] {
      try {
        for (const Model& member : committee_->members())
          std::ignore = member.inputs_for(subset(samples.split, 0, 1));
      } catch (const InputMismatch& mismatch) {
        throw Error(with_shape_advice(mismatch));
      }
    });
    return samples;
  }

  void add_to_batch(std::string_view file, Split image) {
    if (batch_files_.size() == pictures_at_once || image.pixels.index() != batch_.pixels.index())
      score_batch();
    batch_files_.push_back(file);
    if (batch_files_.size() == 1) {
      batch_ = std::move(image);
      return;
    }
    const auto append = [&]<typename Pixels>(Pixels& pixels) {
      std::ranges::copy(std::get<Pixels>(image.pixels), std::back_inserter(pixels));
    };
    std::visit(append, batch_.pixels);
    batch_.labels.push_back(-1);
  }

  void score_batch() {
    const std::vector<std::string_view> files = std::exchange(batch_files_, {});
    if (!files.empty()) score(batch_, [&](std::size_t i) { return Prediction{.file = files[i]}; });
  }

  void score(const Split& samples, auto prediction_at) {
    constexpr std::size_t max_probabilities_at_once = 1 << 20;
    const std::size_t outputs = committee_->class_names().size();
    const bool regression = committee_->members().front().is_regression();
    const std::size_t block =
        options_->probabilities ? max_probabilities_at_once / outputs + 1 : samples.count();
    for (std::size_t first = 0; first < samples.count(); first += block) {
      const Split copy = block < samples.count() ? subset(samples, first, block) : Split{};
      const Split& part = block < samples.count() ? copy : samples;
      std::vector<Guesses> guesses;
      std::vector<float> probabilities;
      std::vector<double> values;
      if (regression) values = committee_->values(part, options_->device, options_->averaging);
      if (!regression) guesses = committee_->guess(part, options_->device, options_->averaging);
      if (options_->probabilities)
        probabilities = committee_->probabilities(part, options_->device, options_->averaging);
      for (std::size_t i = 0; i < part.count(); ++i, ++result_.count) {
        Prediction prediction = prediction_at(first + i);
        if (part.is_table() || !is_flat(part, i)) {
          if (!guesses.empty()) prediction.guesses = guesses[i];
          if (!values.empty()) prediction.values = std::span(values).subspan(i * outputs, outputs);
          if (!probabilities.empty())
            prediction.probabilities = std::span(probabilities).subspan(i * outputs, outputs);
        }
        if (result_.count < options_->images_to_keep)
          result_.images.emplace_back(result_.count, subset(part, i, 1));
        (*use_)(prediction);
      }
    }
  }

  const Committee* committee_;
  const PredictOptions* options_;
  const std::function<void(const Prediction&)>* use_;
  PredictResult result_;
  Split batch_;  ///< the pictures that are read, but not scored yet
  std::vector<std::string_view> batch_files_;
};

}  // namespace

InputFormat choose_format(const Committee& committee, const std::vector<std::string>& files,
                          const std::optional<std::string>& name, const Note& note) {
  const std::vector<Model>& models = committee.members();
  InputFormat format = models.front().format();
  if (models.front().input_kind() == InputKind::table) return format;
  const Framing framing = framing_for(models.front(), name, note);
  for (std::size_t i = 1; i < models.size(); ++i) {
    const std::optional<Framing>& other = models[i].framing();
    if (other &&
        (other->kind != framing.kind || other->height != framing.height || other->width != framing.width))
      note(fmt::format("{} was trained on images of another framing than the one in use", files[i]));
  }
  format.picture_files &= format.framing == framing;
  format.framing = framing;
  return format;
}

std::vector<PredictInput> list_inputs(const std::vector<std::string>& paths, const fs::path& skipped) {
  std::vector<PredictInput> inputs;
  for (const std::string& path : paths) {
    try {
      if (!fs::is_directory(path)) {
        inputs.push_back({path, is_meant_as_picture(path)});
        continue;
      }
      const FolderWalk walk = pictures_under(path);
      for (const auto& [folder, message] : walk.failures)
        inputs.push_back({.file = folder.string(), .error = message});
      for (const fs::path& file : walk.files) inputs.push_back({file.string(), true});
    } catch (const Error& error) {
      inputs.push_back({.file = path, .error = error.what()});
    } catch (const fs::filesystem_error& error) {
      inputs.push_back(
          {.file = path, .error = fmt::format("cannot read {}: {}", path, error.code().message())});
    }
  }
  std::erase_if(inputs, [&](const PredictInput& input) { return is_same_file(input.file, skipped); });
  return inputs;
}

PredictResult predict_files(const Committee& committee, std::span<const PredictInput> inputs,
                            const PredictOptions& options,
                            const std::function<void(const Prediction&)>& use) {
  Predictor predictor(committee, options, use);
  for (const PredictInput& input : inputs) predictor.add(input);
  return predictor.finish();
}

}  // namespace perceptile
