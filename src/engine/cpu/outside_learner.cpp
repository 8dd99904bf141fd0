#include "engine/cpu/outside_learner.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

#include "engine/cpu/host_machine.hpp"
#include "reference/loss.hpp"
#include "util/memory.hpp"

namespace perceptile::cpu {

OutsideLearner::OutsideLearner(const Network& net, const Recipe& recipe, std::vector<Kernel> kernels)
    : net_(net),
      recipe_(recipe),
      step_(make_machine(), net, recipe, std::move(kernels)),
      parameters_(net.parameter_count()) {}

void OutsideLearner::expect(Index samples) {
  const Index rows = std::min<Index>(recipe_.batch, samples);
  const double units = std::accumulate(net_.widths.begin(), net_.widths.end(), 0.0);
  require_memory(static_cast<double>(rows) * (4 * units - 3.0 * net_.inputs()),
                 "a batch of " + std::to_string(rows));
  step_.prepare(masters(), samples);
}

PassTotals OutsideLearner::train(Learned& learned, const Samples& samples, std::span<const float> rates) {
  expect(samples.count);
  parameters_.clear();
  moments_.clear();
  append_flat(net_, learned.weights, parameters_);
  for (const Layers& moment : learned.moments) append_flat(net_, moment, moments_);

  const Index batch = recipe_.batch;
  const Index chunk = std::min(round_up(chunk_rows(net_), batch), samples.count);
  const Matrix inputs(chunk, net_.inputs());
  const Matrix scores(chunk, net_.classes());
  std::vector<std::int32_t> labels(chunk);
  PassTotals totals;
  for (Index first = 0; first < samples.count; first += chunk) {
    const Interval fetched{0, std::min(chunk, samples.count - first)};
    samples.fetch(first, inputs.with_rows(fetched), labels.data());
    launcher().require_all_called();  // only now, because fetching is what calls a deformation
    for (Index row = 0; row < fetched.end; row += batch) {
      const Index step = (first + row) / batch;
      step_.train(masters(),
                  {std::min(batch, fetched.end - row),
                   {inputs.row(row), inputs.pitch},
                   &labels[row],
                   {scores.row(row), scores.pitch}},
                  rates[rates.size() == 1 ? 0 : step], learned.steps + step + 1);
    }
    add_to(totals, scores.with_rows(fetched), labels.data());
  }

  read_flat(net_, parameters_, learned.weights);
  for (std::size_t i = 0; i < learned.moments.size(); ++i)
    read_flat(net_, std::span(moments_).subspan(i * parameters_.size()), learned.moments[i]);
  learned.steps += ceil_div(samples.count, batch);
  return totals;
}

// As on a GPU, the figures that a run reports do not rest on an outside kernel's word.
void OutsideLearner::add_to(PassTotals& totals, View scores, const std::int32_t* labels) const {
  std::vector<float> delta(scores.columns);
  for (Index row = 0; row < scores.rows; ++row) {
    float loss = 0;
    reference::loss_and_delta(1, scores.columns, net_.loss, net_.output_activation(), recipe_.label_smoothing,
                              1.0F, scores.row(row), &labels[row], &loss, delta.data());
    totals.loss += loss;
    totals.errors += reference::best_class(scores.columns, scores.row(row)) == labels[row] ? 0 : 1;
  }
}

}  // namespace perceptile::cpu
