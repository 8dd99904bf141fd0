#include <optional>
#include <utility>

#include "data/io/cache.hpp"
#include "data/io/find.hpp"
#include "data/io/sample.hpp"
#include "data/pixels.hpp"
#include "data/splits.hpp"
#include "model/features.hpp"
#include "perceptile/error.hpp"
#include "perceptile/io.hpp"

namespace perceptile {
namespace {

namespace fs = std::filesystem;

/// A source whose files have been found. Each split is read only if it is asked for.
class Source {
 public:
  Source(const fs::path& name, const LoadOptions& options) : options_(&options) {
    if (name.native() == "sample") return;
    if (name.native() == "mnist") {
      files_ = find_splits(provide(published_mnist(), options));
    } else if (fs::exists(name)) {
      files_ = fs::is_directory(name) ? find_splits(name) : FolderFiles{{name, find_labels(name)}, {}};
      transposed_ = options.transposed;
    } else {
      throw Error("cannot find the data set '" + name.string() +
                  "': it is not mnist, sample, a file or a folder");
    }
  }

  /// The training split, or the only one. `labels`, unless it is empty, replaces the source's own.
  [[nodiscard]] Split train(const fs::path& labels) const {
    if (!files_)
      return read_split(sample::train_images(), labels.empty() ? sample::train_labels() : Content(labels));
    return read({files_->train.images, labels.empty() ? files_->train.labels : labels},
                "name them with --labels");
  }

  [[nodiscard]] bool has_test() const { return !files_ || files_->test; }

  /// The test split, or the only one.
  [[nodiscard]] Split test() const {
    if (!files_) return read_split(sample::test_images(), sample::test_labels());
    return read(files_->test.value_or(files_->train),
                "put them beside it, with 'labels' for 'images' in the name");
  }

 private:
  [[nodiscard]] Split read(const SplitFiles& files, const char* advice) const {
    // If the images are something else, that is the cause to name, and not the lack of labels.
    Split split = read_images(Content(files.images));
    if (files.labels.empty())
      throw Error(files.images.string() + ": found no labels for these images; " + advice);
    read_labels(Content(files.labels), split);
    if (transposed_.value_or(is_named_emnist(files.images))) {
      transpose_images(split);
      if (!transposed_ && options_->note) {
        options_->note(files.images.string() + ": turned upright, since EMNIST stores its images transposed");
      }
    }
    return split;
  }

  const LoadOptions* options_;
  std::optional<FolderFiles> files_;  ///< none for the sample
  std::optional<bool> transposed_;
};

/// The last name in the path, also for "." and "digits/".
std::string name_of(const fs::path& source) {
  const fs::path path = fs::absolute(source).lexically_normal();
  return (path.has_filename() ? path : path.parent_path()).filename().string();
}

}  // namespace

Dataset load_dataset(const fs::path& source, const LoadOptions& options) try {
  const Source own(source, options);
  Split train = own.train(options.labels);
  std::optional<Split> test;
  if (!options.test.empty()) {
    test = Source(options.test, options).test();
  } else if (own.has_test()) {
    test = own.test();
  }
  return make_dataset(name_of(source), std::move(train), std::move(test));
} catch (const fs::filesystem_error& error) {
  const fs::path& path = error.path1().empty() ? source : error.path1();
  throw Error("cannot read " + path.string() + ": " + error.code().message());
}

Split load_rows(const fs::path& file, const Model& model, const LoadOptions& options) {
  Split split = read_images(Content(file));
  require_same_kind(split, model.input(), model.features());
  if (options.transposed.value_or(is_named_emnist(file))) transpose_images(split);
  const std::size_t pixels = std::visit([](const auto& values) { return values.size(); }, split.pixels);
  split.labels.assign(pixels / split.height / split.width, -1);
  return split;
}

}  // namespace perceptile
