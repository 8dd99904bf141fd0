#include "io/load.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <fstream>
#include <optional>
#include <set>
#include <string_view>
#include <utility>

#include "io/cache.hpp"
#include "io/class_folders.hpp"
#include "io/encoding.hpp"
#include "io/fashion.hpp"
#include "io/find.hpp"
#include "io/group_file.hpp"
#include "io/picture_pipeline.hpp"
#include "io/sample.hpp"
#include "io/splits.hpp"
#include "io/table/shape.hpp"
#include "perceptile/error.hpp"
#include "perceptile/io.hpp"
#include "util/files.hpp"

namespace perceptile {
namespace {

namespace fs = std::filesystem;

void check_options(const LoadOptions& options) {
  parse_picture_size(options.shape);
  if (options.header_lines.value_or(0) < 0) throw Error("--header must be 0 or more");
  if (const char mark = options.decimal_mark.value_or('.'); mark != '.' && mark != ',') {
    throw Error("the decimal mark must be '.' or ','");
  }
}

/// Compares a table's column of labels with a file of labels beside it. A file that does not fit the samples,
/// such as a list of the classes' names, is passed over.
void check_label_file(const Location& file, const Samples& samples, const Reading& reading) {
  Samples other = samples;
  try {
    if (reading.options->label_column.empty()) read_labels(open_content(file), {}, other);
  } catch (const Error&) {
    other = samples;
  }
  const auto classes = [](const Samples& some) { return some.labels.value_or(Labels()).indices(); };
  if (classes(other) != classes(samples) || other.split.targets != samples.split.targets) {
    throw Error(
        fmt::format("{}: the labels may be in {} or in its own column {}: use --label-column none for the "
                    "file, or name the column with --label-column",
                    reading.file, file.name(), excerpt(samples.format.label_columns.front())));
  }
  reading.note(
      fmt::format("passed over {}, since it has labels of its own; --labels takes a file", file.name()));
}

/// Gives the training samples the groups of their file, unless their own table has given them some.
void add_groups(Samples& train, const fs::path& source, const LoadOptions& options) {
  std::vector<std::string>& groups = train.split.groups;
  if (!options.groups.empty()) groups = read_groups(open_content({options.groups}), options, train);
  if (groups.empty() && !options.group_column.empty())
    throw Error(fmt::format("--group-column: {} is not a table; name the groups' file with --groups",
                            source.string()));
  if (groups.empty()) return;

  const Reading reading{&options, (options.groups.empty() ? source : options.groups).string()};
  const std::set<std::string_view> names(groups.begin(), groups.end());
  reading.note(fmt::format("its {} training samples are in {}{}{}", groups.size(), names.size(),
                           names.size() == 1 ? " group" : " groups",
                           names.size() == groups.size() ? ", one each: are those ids?" : ""));
}

const InputFormat* picture_format(const Model* model) {
  return model != nullptr && model->input_kind() == InputKind::images ? &model->format() : nullptr;
}

/// A source whose files have been found. Each split is read only if it is asked for.
class Source {
 public:
  Source(const fs::path& name, const LoadOptions& options) : options_(options) {
    const bool published = name.native() == "mnist" || name.native() == "fashion-mnist";
    built_in_ = published || name.native() == "sample";
    if (built_in_) {
      // The format of the built-in sets is known. The options that describe a format are for the user's
      // files.
      options_ = {.shape = options.shape == "features" ? options.shape : "",
                  .note = options.note,
                  .task = options.task,
                  .model = options.model,
                  .new_head = options.new_head};
      if (published)
        files_ =
            find_splits(provide(name == "mnist" ? published_mnist() : published_fashion_mnist(), options));
    } else if (fs::exists(name)) {
      files_ = find_splits(name);
    } else {
      throw Error(fmt::format(
          "cannot find the data set '{}': it is not mnist, fashion-mnist, sample, a file or a folder",
          name.string()));
    }
  }

  /// The training split, or the only one. `labels`, unless it is empty, replaces the source's own.
  [[nodiscard]] Samples train(const fs::path& labels, bool groups_wanted) const {
    const Model* model = options_.model;
    Reading reading{.options = &options_, .groups_wanted = groups_wanted, .model = model};
    if (model != nullptr && model->input_kind() != InputKind::vectors)
      reading.schema = schema_of(*model, options_.new_head);
    if (!files_) {
      return read_pair(sample::train_images(),
                       labels.empty() ? sample::train_labels() : open_content({labels}), reading);
    }
    if (!files_->doubt.empty()) throw Error(files_->doubt);
    reading.pictures = picture_format(model);
    Samples samples = read(files_->train, labels, reading);
    if (!samples.is_labelled()) {
      throw Error(
          fmt::format("{}: found no labels for these samples; name their file with --labels, or their column "
                      "with --label-column",
                      files_->train.samples.name()));
    }
    return samples;
  }

  void note_passed_over(const fs::path& test) const {
    constexpr std::size_t max_named = 3;
    if (!files_ || !options_.note) return;
    std::string names;
    std::size_t count = 0;
    for (const Location& other : files_->passed_over) {
      if (std::error_code absent; fs::equivalent(other.file, test, absent)) continue;
      if (++count <= max_named) names += (count > 1 ? ", " : "") + other.name();
    }
    if (count > max_named) names += fmt::format(" and {} more", count - max_named);
    if (count > 0)
      options_.note(fmt::format("passed over {}{}", names,
                                has_test() || !test.empty() ? "" : "; --test names a test split"));
  }

  [[nodiscard]] bool has_test() const { return !files_ || files_->test; }

  /// The test split, or the only one. Kaggle's test.csv has no labels, and is passed over unless it was
  /// `asked_for`.
  [[nodiscard]] std::optional<Samples> test(const Samples& train, bool asked_for) const {
    const Split& like = train.split;
    Reading reading{
        .options = &options_, .schema = schema_of(train, options_.model), .model = options_.model};
    if (!files_) return read_pair(sample::test_images(), sample::test_labels(), reading);
    const SplitFiles files = files_->test.value_or(files_->train);
    // The model's format comes first: rows say nothing of how picture files are framed, and the reverse.
    const InputFormat* of_model = picture_format(options_.model);
    if (!like.is_table())
      reading.pictures = of_model != nullptr && of_model->framing ? of_model : &train.format;
    Samples samples = read(files, {}, reading);
    if (samples.is_labelled()) return samples;
    reading.file = files.samples.name();
    if (asked_for || train.format.label_columns.empty()) {
      throw Error(
          fmt::format("{}: found no labels for these samples; put them in a column, or beside it with "
                      "'labels' in the name",
                      reading.file));
    }
    reading.note("it has no labels, so there is no test split; `perceptile predict` takes it");
    return std::nullopt;
  }

 private:
  /// Labels that were `named` come first, then the file's own, and then those that were found beside it.
  [[nodiscard]] Samples read(const SplitFiles& files, const fs::path& named, Reading reading) const {
    const fs::path& file = files.samples.file;
    reading.file = files.samples.name();
    reading.labels_elsewhere = !named.empty() || !files.labels.empty();
    reading.labels_wanted = named.empty();
    if (built_in_) reading.pictures = nullptr;
    // If the file holds no samples at all, the error should say that, and not that labels are missing.
    Samples samples = fs::is_directory(file)
                          ? naming(reading.file, [&] { return read_class_folders(file, reading); })
                          : read_samples(open_content(files.samples), reading);
    if (!named.empty() || (!samples.is_labelled() && !files.labels.empty())) {
      read_labels(open_content(named.empty() ? files.labels : Location{named}), options_, samples,
                  reading.schema);
    } else if (!files.labels.empty()) {
      check_label_file(files.labels, samples, reading);
    }
    if (!built_in_ && !fs::is_directory(file) && !samples.split.is_table()) fit_rows(samples, file, reading);
    return samples;
  }

  LoadOptions options_;
  bool built_in_;
  std::optional<SourceFiles> files_;  ///< none for the sample
};

/// The last name in the path, also for "." and "digits/".
std::string name_of(const fs::path& source) {
  const fs::path path = fs::absolute(source).lexically_normal();
  return (path.has_filename() ? path : path.parent_path()).filename().string();
}

[[noreturn]] void refuse_unreadable(const fs::filesystem_error& error, const fs::path& source) {
  throw Error(fmt::format("cannot read {}: {}", (error.path1().empty() ? source : error.path1()).string(),
                          error.code().message()));
}

}  // namespace

Dataset load_dataset(const fs::path& source, const LoadOptions& options) {
  return load_dataset(source, options, true);
}

Dataset load_dataset(const fs::path& source, const LoadOptions& options, bool groups_wanted) try {
  check_options(options);
  const Source training(source, options);
  Samples train = training.train(options.labels, groups_wanted);
  if (std::optional<Framing>& framing = train.format.framing; !framing && !train.split.is_table()) {
    if (options.model != nullptr) framing = options.model->framing();
    if (!framing) framing = measure_framing(train.split);
  }
  if (groups_wanted) add_groups(train, source, options);
  training.note_passed_over(options.test);
  std::optional<Samples> test;
  if (!options.test.empty()) {
    test = Source(options.test, options).test(train, true);
  } else if (training.has_test()) {
    test = training.test(train, false);
  }
  std::optional<Samples> validation;
  if (!options.validation.empty()) validation = Source(options.validation, options).test(train, true);
  Dataset data = make_dataset(name_of(source), std::move(train), std::move(test), std::move(validation));
  if (name_garments(data, source) && source != "fashion-mnist" && options.note) {
    options.note(fmt::format("{}: this is Fashion-MNIST, so its classes are named after the garments",
                             source.string()));
  }
  data.validate();
  return data;
} catch (const fs::filesystem_error& error) {
  refuse_unreadable(error, source);
}

Samples load_rows_with_ids(const fs::path& file, const InputFormat& format, const LoadOptions& options) try {
  check_options(options);
  const Model& model = *options.model;
  const Reading reading{.options = &options,
                        .file = file.string(),
                        .labels_wanted = false,
                        .schema = schema_of(model),
                        .model = &model,
                        .pictures = picture_format(&model) != nullptr ? &format : nullptr};
  Samples samples = read_samples(open_content(find_rows(file)), reading);
  if (!samples.split.is_table()) fit_rows(samples, file, reading);
  return samples;
} catch (const fs::filesystem_error& error) {
  refuse_unreadable(error, file);
}

// A safetensors file opens with a 64-bit length, whose upper half is zero, and then a JSON object. The name
// counts too, so that a damaged model is refused as a model.
bool is_model_file(const fs::path& path) {
  if (path.extension() == ".safetensors") return true;
  if (!fs::is_regular_file(path)) return false;
  std::array<char, 9> head{};
  std::ifstream(path, std::ios::binary).read(head.data(), head.size());
  return std::string_view(head.data(), head.size()).ends_with(std::string_view("\0\0\0\0{", 5));
}

Split load_rows(const fs::path& file, const Model& model, const LoadOptions& options) {
  LoadOptions for_model = options;
  for_model.model = &model;
  return load_rows_with_ids(file, model.format(), for_model).split;
}

}  // namespace perceptile
