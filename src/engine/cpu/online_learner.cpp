// On-line SGD, one sample after another. Each share owns the same weights throughout, so they stay in its
// core's cache and only vectors travel. In a hidden layer it owns some units' rows. In the last layer it owns
// the columns that its own units feed, which saves two meetings: a net of L layers meets 2L - 3 times for
// each sample.

#include <algorithm>
#include <array>

#include "engine/cpu/activate.hpp"
#include "engine/cpu/learner.hpp"
#include "engine/cpu/walk.hpp"
#include "reference/loss.hpp"

namespace perceptile::cpu {
namespace {

/// A share with fewer weights than this would spend longer at meetings than at work.
constexpr std::size_t min_share = 16384;

Team fitted(const Team& team, const Network& net) {
  const std::size_t shares = std::clamp<std::size_t>(net.parameter_count() / min_share, 1, team.shares());
  return Team(static_cast<int>(shares), team.instructions());
}

/// A hidden layer's vectors. Deltas carry the factor -rate from the loss down, so they are the update's own.
struct Hidden {
  Matrix
      output;  ///< rows: even and odd samples, since the layer above still needs the last one for its update
  Matrix slope;     ///< one row
  Matrix delta;     ///< one row
  Matrix gradient;  ///< each share's part of what the layer above sends down
};

class OnlineLearner final : public Learner {
 public:
  OnlineLearner(const Network& net, const Recipe& recipe, const Team& team)
      : net_(net),
        smoothing_(recipe.label_smoothing),
        team_(fitted(team, net)),
        last_(net.layers() - 1),
        inputs_(Matrix::for_inputs(chunk_rows(net), net.inputs())),
        labels_(inputs_.rows),
        zeros_(1, Index{std::ranges::max(net.widths)} + 1),
        partial_scores_{Matrix(team_.shares(), net.classes()), Matrix(team_.shares(), net.classes())},
        scores_(team_.shares(), net.classes()),
        last_delta_(team_.shares(), net.classes()) {
    for (int layer = 0; layer < last_; ++layer) {
      const Index units = net.outputs(layer);
      hidden_.push_back({.output = Matrix::for_inputs(2, units),
                         .slope = Matrix(1, units + 1),
                         .delta = Matrix(1, units + 1),
                         .gradient = Matrix(team_.shares(), units + 1)});
    }
  }

  PassTotals train(Learned& learned, const Samples& samples, std::span<const float> rates) override {
    weights_ = learned.weights;
    rate_ = rates[0];
    totals_ = {};
    for (Index first = 0; first < samples.count; first += inputs_.rows) {
      count_ = std::min(inputs_.rows, samples.count - first);
      samples.fetch(first, inputs_.corner(count_, net_.inputs()), labels_.data());
      // The first sample has no update to carry. Adding -0 * 0 changes no weight, not even a zero's sign.
      for (const Hidden& layer : hidden_) std::fill_n(layer.delta.data, layer.delta.pitch, -0.0F);
      std::fill_n(last_delta_.data, last_delta_.rows * last_delta_.pitch, -0.0F);
      team_.run([&](const Worker& worker) { train_chunk(worker); });
    }
    learned.steps += samples.count;
    return totals_;
  }

 private:
  void train_chunk(const Worker& worker) {
    for (Index sample = 0; sample < count_; ++sample) {
      for (int layer = 0; layer <= last_; ++layer) {
        worker.for_shares([&](int share) { forward(layer, sample, share); });
        if (layer != last_ - 1) worker.meet();
      }
      worker.for_shares([&](int share) { judge(sample, share); });
      for (int layer = last_; layer > 0; --layer) {
        worker.for_shares([&](int share) { send_down(layer, share); });
        if (layer != last_) worker.meet();
        worker.for_shares([&](int share) { receive(layer - 1, share); });
      }
    }
    // The last update goes through the same instructions as the others, so the bits do not show where a pass
    // was cut.
    for (int layer = 0; layer <= last_; ++layer) {
      worker.for_shares([&](int share) { forward(layer, count_, share); });
    }
  }

  /// The whole cache lines that a share owns of a layer's inputs, the constant 1 included.
  [[nodiscard]] Interval own_inputs(int layer, int share) const {
    return part_of(weights_[layer].pitch, share, team_.shares(), line);
  }
  [[nodiscard]] Interval own_units(int layer, int share) const {
    return own_inputs(layer + 1, share).below(net_.outputs(layer));
  }
  [[nodiscard]] View own_weights(int layer, int share) const {
    const View all = weights_[layer];
    if (layer == last_) return all.with_columns(own_inputs(layer, share));
    return all.with_rows(own_units(layer, share)).with_columns({0, all.pitch});
  }

  /// Zeros before the chunk's first sample and after its last.
  [[nodiscard]] const float* input(int layer, Index sample) const {
    if (sample < 0 || sample == count_) return zeros_.data;
    return layer == 0 ? inputs_.row(sample) : hidden_[layer - 1].output.row(sample % 2);
  }

  void forward(int layer, Index sample, int share) {
    const float* earlier = input(layer, sample - 1);
    const float* current = input(layer, sample);
    if (layer == last_) {
      const Index first = own_inputs(layer, share).begin;
      update_and_forward(team_.instructions(), own_weights(layer, share), last_delta_.row(share),
                         earlier + first, current + first, partial_scores_[sample % 2].row(share));
      return;
    }
    const Hidden& own = hidden_[layer];
    const Interval units = own_units(layer, share);
    float* z = own.slope.data + units.begin;
    update_and_forward(team_.instructions(), own_weights(layer, share), own.delta.data + units.begin, earlier,
                       current, z);
    activate(team_.instructions(), net_.activation, units.size(), z, own.output.row(sample % 2) + units.begin,
             z);
  }

  /// Every share works out the same loss, which is quicker than being told.
  void judge(Index sample, int share) {
    float* scores = scores_.row(share);
    sum_rows(partial_scores_[sample % 2], scores);
    float loss = 0;
    reference::loss_and_delta(1, net_.classes(), net_.loss, net_.output_activation(), smoothing_, -rate_,
                              scores, &labels_[sample], &loss, last_delta_.row(share));
    if (share != 0) return;
    totals_.loss += loss;
    totals_.errors += reference::best_class(net_.classes(), scores) == labels_[sample] ? 0 : 1;
  }

  void send_down(int layer, int share) {
    const Hidden& below = hidden_[layer - 1];
    if (layer == last_) {
      backward(team_.instructions(), own_weights(layer, share), last_delta_.row(share),
               below.delta.data + own_inputs(layer, share).begin);
    } else {
      backward(team_.instructions(), own_weights(layer, share),
               hidden_[layer].delta.data + own_units(layer, share).begin, below.gradient.row(share));
    }
  }

  void receive(int layer, int share) {
    const Hidden& own = hidden_[layer];
    const Interval units = own_units(layer, share);
    if (layer != last_ - 1) sum_rows(own.gradient.with_columns(units), own.delta.data + units.begin);
    for (Index unit = units.begin; unit < units.end; ++unit) own.delta.data[unit] *= own.slope.data[unit];
  }

  static void sum_rows(View parts, float* sum) {
    std::copy_n(parts.data, parts.columns, sum);
    for (Index part = 1; part < parts.rows; ++part) {
      for (Index i = 0; i < parts.columns; ++i) sum[i] += parts.row(part)[i];
    }
  }

  Network net_;
  float smoothing_;
  Team team_;
  int last_;

  Matrix inputs_;
  std::vector<std::int32_t> labels_;
  Matrix zeros_;
  std::vector<Hidden> hidden_;
  /// A row for each share. Even and odd samples take turns, or in a shallow net a quick share would overwrite
  /// what a slow one is still reading.
  std::array<Matrix, 2> partial_scores_;
  Matrix scores_;
  Matrix last_delta_;

  std::span<const Matrix> weights_;
  float rate_ = 0;
  Index count_ = 0;
  alignas(128) PassTotals totals_;  ///< written for every sample, so kept apart from what all threads read
};

}  // namespace

std::unique_ptr<Learner> make_online_learner(const Network& net, const Recipe& recipe, const Team& team) {
  return std::make_unique<OnlineLearner>(net, recipe, team);
}

}  // namespace perceptile::cpu
