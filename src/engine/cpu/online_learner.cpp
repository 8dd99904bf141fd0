// On-line SGD, one sample after another. Each share owns the same weights throughout, so they stay in its
// core's cache and only vectors travel. In a hidden layer it owns some units' rows. In the last layer it owns
// the columns that its own units feed, which saves two barriers: a net of L layers has 2L - 3 for
// each sample.

#include <algorithm>
#include <array>
#include <cmath>

#include "engine/cpu/activate.hpp"
#include "engine/cpu/host_learner.hpp"
#include "engine/cpu/walk.hpp"
#include "reference/loss.hpp"

namespace perceptile::cpu {
namespace {

/// A share with fewer weights than this would spend longer at barriers than at work.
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

class OnlineLearner final : public HostLearner {
 public:
  OnlineLearner(const EngineSetup& setup, Team& team)
      : HostLearner(setup, team),
        small_team_(fitted(team, net_)),
        last_(net_.layers() - 1),
        zeros_(1, Index{std::ranges::max(net_.widths)} + 1),
        partial_scores_{Matrix(small_team_.shares(), net_.classes()),
                        Matrix(small_team_.shares(), net_.classes())},
        scores_(small_team_.shares(), net_.classes()),
        last_delta_(small_team_.shares(), net_.classes()) {
    for (int layer = 0; layer < last_; ++layer) {
      const Index units = net_.outputs(layer);
      hidden_.push_back({.output = Matrix::for_inputs(2, units),
                         .slope = Matrix(1, units + 1),
                         .delta = Matrix(1, units + 1),
                         .gradient = Matrix(small_team_.shares(), units + 1)});
    }
  }

  Trained train(const Batch& batch, const StepRates& steps) override {
    batch_ = batch;
    rate_ = steps.rates[0];
    // The first sample has no update to carry. Adding -0 * 0 changes no weight, not even a zero's sign.
    for (const Hidden& layer : hidden_) std::fill_n(layer.delta.data, layer.delta.pitch, -0.0F);
    std::fill_n(last_delta_.data, last_delta_.rows * last_delta_.pitch, -0.0F);
    small_team_.run([&](const Worker& worker) { train_chunk(worker); });
    return {.rows = batch.rows};
  }
  [[nodiscard]] bool stops_at_divergence() const override { return true; }

 private:
  void train_chunk(const Worker& worker) {
    for (Index sample = 0; sample < batch_.rows; ++sample) {
      for (int layer = 0; layer <= last_; ++layer) {
        worker.for_shares([&](int share) { forward_layer(layer, sample, share); });
        if (layer != last_ - 1) worker.sync();
      }
      bool finite = true;
      worker.for_shares([&](int share) { finite = loss(sample, share); });
      if (!finite) {  // the weights stay as this sample met them
        if (worker.leads()) std::fill(batch_.losses + sample, batch_.losses + batch_.rows, NAN);
        return;
      }
      for (int layer = last_; layer > 0; --layer) {
        worker.for_shares([&](int share) { send_down(layer, share); });
        if (layer != last_) worker.sync();
        worker.for_shares([&](int share) { receive(layer - 1, share); });
      }
    }
    // The last update goes through the same instructions as the others, so the bits do not show where a pass
    // was cut.
    for (int layer = 0; layer <= last_; ++layer) {
      worker.for_shares([&](int share) { forward_layer(layer, batch_.rows, share); });
    }
  }

  /// The whole cache lines that a share owns of a layer's inputs, the constant 1 included.
  [[nodiscard]] Interval inputs_of_share(int layer, int share) const {
    return part_of(weights_[layer].pitch, share, small_team_.shares(), line);
  }
  [[nodiscard]] Interval units_of_share(int layer, int share) const {
    return inputs_of_share(layer + 1, share).below(net_.outputs(layer));
  }
  [[nodiscard]] View weights_of_share(int layer, int share) const {
    const View all = weights_[layer];
    if (layer == last_) return all.with_columns(inputs_of_share(layer, share));
    return all.with_rows(units_of_share(layer, share)).with_columns({0, all.pitch});
  }

  /// Zeros before the chunk's first sample and after its last.
  [[nodiscard]] const float* input(int layer, Index sample) const {
    if (sample < 0 || sample == batch_.rows) return zeros_.data;
    return layer == 0 ? inputs_of(batch_).row(sample) : hidden_[layer - 1].output.row(sample % 2);
  }

  void forward_layer(int layer, Index sample, int share) {
    const float* earlier = input(layer, sample - 1);
    const float* current = input(layer, sample);
    if (layer == last_) {
      const Index first = inputs_of_share(layer, share).begin;
      update_and_forward(small_team_.instructions(), weights_of_share(layer, share), last_delta_.row(share),
                         earlier + first, current + first, partial_scores_[sample % 2].row(share));
      return;
    }
    const Hidden& vectors = hidden_[layer];
    const Interval units = units_of_share(layer, share);
    float* z = vectors.slope.data + units.begin;
    update_and_forward(small_team_.instructions(), weights_of_share(layer, share),
                       vectors.delta.data + units.begin, earlier, current, z);
    activate(small_team_.instructions(), net_.activation, units.size(), z,
             vectors.output.row(sample % 2) + units.begin, z);
  }

  /// Every share works out the same loss, which is quicker than being told. Returns whether it is finite.
  bool loss(Index sample, int share) {
    float* scores = scores_.row(share);
    sum_rows(partial_scores_[sample % 2], scores);
    float row_loss = 0;
    reference::loss_toward(1, net_.classes(), net_.loss, net_.output_activation(), recipe_.label_smoothing,
                           -rate_, scores, batch_.targets.from(sample), &row_loss, last_delta_.row(share));
    if (share == 0) {
      batch_.losses[sample] = row_loss;
      std::copy_n(scores, batch_.classes, batch_.scores + sample * batch_.classes);
    }
    return std::isfinite(row_loss);
  }

  void send_down(int layer, int share) {
    const Hidden& below = hidden_[layer - 1];
    if (layer == last_) {
      cpu::backward(small_team_.instructions(), weights_of_share(layer, share), last_delta_.row(share),
                    below.delta.data + inputs_of_share(layer, share).begin);
    } else {
      cpu::backward(small_team_.instructions(), weights_of_share(layer, share),
                    hidden_[layer].delta.data + units_of_share(layer, share).begin,
                    below.gradient.row(share));
    }
  }

  void receive(int layer, int share) {
    const Hidden& vectors = hidden_[layer];
    const Interval units = units_of_share(layer, share);
    if (layer != last_ - 1) sum_rows(vectors.gradient.with_columns(units), vectors.delta.data + units.begin);
    for (Index unit = units.begin; unit < units.end; ++unit)
      vectors.delta.data[unit] *= vectors.slope.data[unit];
  }

  static void sum_rows(View parts, float* sum) {
    std::copy_n(parts.data, parts.columns, sum);
    for (Index part = 1; part < parts.rows; ++part) {
      for (Index i = 0; i < parts.columns; ++i) sum[i] += parts.row(part)[i];
    }
  }

  Team small_team_;  ///< as many of the team as this net keeps busy
  int last_;

  Matrix zeros_;
  std::vector<Hidden> hidden_;
  /// A row for each share. Even and odd samples take turns, or in a shallow net a quick share would overwrite
  /// what a slow one is still reading.
  std::array<Matrix, 2> partial_scores_;
  Matrix scores_;
  Matrix last_delta_;

  Batch batch_;
  float rate_ = 0;
};

}  // namespace

std::unique_ptr<Learner> make_online_learner(const EngineSetup& setup, Team& team) {
  return std::make_unique<OnlineLearner>(setup, team);
}

}  // namespace perceptile::cpu
