#include "report/guesses.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <variant>

#include "model/features.hpp"
#include "perceptile/error.hpp"
#include "reference/loss.hpp"
#include "train/evaluation.hpp"
#include "train/initial_net.hpp"
#include "train/make_backend.hpp"

namespace perceptile::report {
namespace {

/// Cross-entropy trains a softmax. Squared error trains each output toward 2p - 1, without making the p add
/// up.
std::vector<float> confidences(const Network& network, std::span<const float> scores) {
  std::vector<float> shares(scores.size());
  if (network.loss == Loss::cross_entropy) {
    const float highest = std::ranges::max(scores);
    for (std::size_t k = 0; k < shares.size(); ++k) shares[k] = std::exp(scores[k] - highest);
  } else {
    reference::activation_forward(std::ssize(scores), network.output_activation(), scores.data(),
                                  shares.data());
    for (float& share : shares) share = std::clamp((share + 1) / 2, 0.0F, 1.0F);
  }
  const float total = std::max(1.0F, std::accumulate(shares.begin(), shares.end(), 0.0F));
  for (float& share : shares) share /= total;
  return shares;
}

/// Ranked by score, the first on a tie, as `evaluate` does. Confidences can tie where scores do not.
Guesses best_two(const Network& network, std::span<const float> scores) {
  const std::vector<float> shares = confidences(network, scores);
  Guesses best;
  for (int k = 0; k < std::ssize(scores); ++k) {
    const auto beats = [&](const Guess& other) { return other.label < 0 || scores[k] > scores[other.label]; };
    if (beats(best[1])) best[1] = {k, shares[k]};
    if (beats(best[0])) std::swap(best[0], best[1]);
  }
  return best;
}

}  // namespace

Guesser::Guesser(const Model& model) : model_(&model) {
  Recipe recipe = shaped_like(model, {});
  recipe.loss = model.network().loss;
  recipe.engine = Engine::step;
  backend_ = make_backend(model.network(), recipe, Device::cpu());
  BackendState state;
  state.parameters.assign(model.parameters().begin(), model.parameters().end());
  backend_->restore(state);
}

std::vector<Guesses> Guesser::guess(const Split& split) const {
  if (split.count() == 0) return {};
  require_same_kind(split, model_->input(), model_->features());
  const Split table = split.is_table() ? standardised(split, model_->features()) : Split{};
  const std::vector<float> scores = backend_->scores(*backend_->load(split.is_table() ? table : split, false),
                                                     Weights::current, Accuracy::exact);
  if (!all_finite(scores)) throw Error("the model's outputs are not finite");

  const std::size_t classes = model_->network().classes();
  std::vector<Guesses> guesses(split.count());
  for (std::size_t row = 0; row < guesses.size(); ++row) {
    guesses[row] = best_two(model_->network(), std::span(scores).subspan(row * classes, classes));
  }
  return guesses;
}

Split subset(const Split& split, std::span<const std::size_t> indices) {
  const std::size_t area = static_cast<std::size_t>(split.height) * split.width;
  const auto choose = [&]<typename Pixel>(const std::vector<Pixel>& all) -> Split::Pixels {
    std::vector<Pixel> chosen;
    for (const std::size_t i : indices)
      chosen.insert(chosen.end(), all.begin() + i * area, all.begin() + (i + 1) * area);
    return chosen;
  };
  Split part{split.height, split.width, std::visit(choose, split.pixels), {}, split.feature_names};
  for (const std::size_t i : indices) part.labels.push_back(split.labels[i]);
  return part;
}

}  // namespace perceptile::report
