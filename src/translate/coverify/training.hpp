// Co-evolution: the user's command trains the model on what is verified, and names the result.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace perceptile::translate {

/// The files of chat transcripts to train on.
struct Exports {
  std::filesystem::path pairs_file, tests_file;
  std::int64_t pairs = 0, tests = 0;
};

struct TrainedModel {
  int round = 0;  ///< after which it was trained
  std::string name;
  std::int64_t examples = 0;
};

/// The models that a command has returned, which are kept in the folder's models.json.
class Training {
 public:
  Training(std::string command, const std::filesystem::path& folder, std::string first_model);

  [[nodiscard]] const std::vector<TrainedModel>& models() const { return models_; }
  /// The newest model from before that round.
  [[nodiscard]] const std::string& model_for(int round) const;
  /// Whether no model of this round or a later one exists, and there is something new to learn.
  [[nodiscard]] bool is_due(int round, const Exports& exports) const;
  /// Runs the command. If it fails, this throws an Error and changes nothing.
  void train(int round, const Exports& exports);

 private:
  std::string command_;
  std::filesystem::path folder_;
  std::string first_model_;
  std::vector<TrainedModel> models_;
};

}  // namespace perceptile::translate
