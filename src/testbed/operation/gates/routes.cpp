#include "testbed/operation/gates/routes.hpp"

#include <cmath>
#include <set>

#include "testbed/operation/gates/shapes.hpp"
#include "testbed/operation/gates/staging.hpp"

namespace perceptile::testbed::gates {
namespace {

constexpr std::size_t max_routes = 96;
constexpr double seconds_for_rehearsal = 10;

// A call's cost is in elements of its largest matrix, or in its arithmetic's worth of them.
constexpr double flops_for_an_element = 64;
constexpr double cost_of_sample = 1 << 15;
constexpr double cost_of_small = 1 << 18;
constexpr double cost_of_all_small = 1 << 21;
constexpr double cost_of_costly_edge = 1 << 21;
constexpr double cost_of_all_costly = 1 << 25;

/// Round and ragged by turns, since a route may test for either.
constexpr auto grid_lengths = std::to_array<std::int64_t>(
    {1, 3, 4, 8, 16, 31, 64, 128, 131, 256, 515, 1024, 2048, 4099, 8192, 65'536, 262'147, longest_routed});

struct Point : RoutedCall {
  std::uint64_t route = 0;
  std::uint64_t blocks = 0;
};

class RouteFinder {
 public:
  explicit RouteFinder(KernelUnderTest& subject)
      : subject_(subject),
        operation_(subject.operation()),
        worker_(setup_of(subject)),
        random_(subject.seed) {
    Load load{subject.loadable()};
    worker_.ask(load, KernelUnderTest::start_time_factor);
    lengths_ = {grid_lengths.begin(), grid_lengths.end()};
    for (const std::int64_t constant : sizes_among(subject.constants(), longest_routed - 1))
      lengths_.insert({constant - 1, constant, constant + 1});
  }

  Routes run() && {
    std::map<std::pair<std::uint64_t, std::int32_t>, std::vector<Point>> by_route;
    std::vector<Point> grid = rehearsed(grid_points());
    std::ranges::shuffle(grid, random_);
    for (const Point& point : grid) {
      if (point.route != 0) by_route[{point.route, point.dims.variant}].push_back(point);
    }
    // A route's address differs from run to run, so the order comes from the seed.
    std::vector<const std::vector<Point>*> routes;
    for (const Point& point : grid) {
      const auto found = by_route.find({point.route, point.dims.variant});
      if (found != by_route.end() && routes.size() < max_routes &&
          std::ranges::count(routes, &found->second) == 0)
        routes.push_back(&found->second);
    }
    for (const std::vector<Point>* points : routes) explore(*points);
    std::ranges::stable_sort(edges_, {}, [&](const Point& point) { return cost_of(point); });
    for (const Point& edge : edges_) {
      if (cost_of(edge) <= cost_of_costly_edge) keep(edge, found_.others, found_.costly);
    }
    find_forbidden_launches(routes);
    return std::move(found_);
  }

 private:
  /// Where the operands lie. They are never followed.
  struct Placement {
    std::uintptr_t step = std::uintptr_t{1} << 40U;
    bool is_misaligned = false;
  };

  void find_forbidden_launches(const std::vector<const std::vector<Point>*>& routes) try {
    std::vector<Point> points;
    for (const std::vector<Point>* of_route : routes)
      points.insert(points.end(), of_route->begin(),
                    of_route->begin() + std::min<std::ptrdiff_t>(std::ssize(*of_route), 20));
    const Probes within = unreached_in(worker_, subject_.loadable(), subject_.unreached());
    for (const Placement placement : {Placement{.step = 256}, Placement{.is_misaligned = true}}) {
      if (launches_among(within).empty()) return;
      rehearsed(points, placement);
      found_.forbidden = launches_beyond(within, unreached_in(worker_, subject_.loadable(), within));
    }
  } catch (const WorkerFailure&) {  // NOLINT(bugprone-empty-catch): it may do anything on such a call
  }

  static WorkerSetup setup_of(const KernelUnderTest& subject) {
    WorkerSetup setup = subject.worker_setup();
    setup.seconds = std::min(setup.seconds, seconds_for_rehearsal);
    return setup;
  }

  [[nodiscard]] double cost_of(const Point& point) const {
    return std::max(static_cast<double>(largest_matrix(operation_, point.dims)),
                    operation_.flops(point.dims) / flops_for_an_element);
  }

  /// The operation's own, and a loss with any activation, for which a kernel may have a launch.
  [[nodiscard]] std::vector<Variant> variants() const {
    std::vector<Variant> all = operation_.variants;
    for (int activation = 0; operation_.id == PERCEPTILE_LOSS && activation < PERCEPTILE_ACTIVATION_COUNT;
         ++activation) {
      if (operation_.variant_of({0, 0, 0, activation, PERCEPTILE_SQUARED_ERROR}) == nullptr)
        all.push_back({"", activation, PERCEPTILE_SQUARED_ERROR});
    }
    std::erase_if(all, [&](const Variant& variant) { return !subject_.lists(variant.activation); });
    return all;
  }

  std::vector<Point> grid_points() {
    std::vector<Point> points;
    const auto depths = operation_.uses_inputs ? std::vector(grid_lengths.begin(), grid_lengths.end())
                                               : std::vector<std::int64_t>{0};
    for (const Variant& variant : variants()) {
      for (const std::int64_t rows : grid_lengths) {
        for (const std::int64_t inputs : depths) {
          for (const std::int64_t outputs : grid_lengths)
            points.push_back({{{rows, inputs, outputs, variant.activation, variant.variant},
                               static_cast<int>(random_() % Operation::turns)}});
        }
      }
      // A route for a narrow band of sizes lies between those of the grid, but at the source's constants.
      for (const std::int64_t others : {3, 64}) {
        for (const Axis axis : axes) {
          Point point{
              {{others, operation_.uses_inputs ? others : 0, others, variant.activation, variant.variant},
               0}};
          if (point.dims.*axis == 0) continue;
          for (const std::int64_t length : lengths_) points.emplace_back(point).dims.*axis = length;
        }
      }
    }
    return points;
  }

  /// Sets each point's route, and leaves out those with a matrix that 32 bits cannot index.
  std::vector<Point> rehearsed(std::vector<Point> points) { return rehearsed(std::move(points), {}); }
  std::vector<Point> rehearsed(std::vector<Point> points, Placement placement) {
    std::erase_if(points,
                  [&](const Point& point) { return largest_matrix(operation_, point.dims) > INT32_MAX; });
    Rehearsal question{{}, std::ssize(points)};
    for (const Point& point : points) {
      const Case test_case = operation_.case_of(point.dims, Values::both_signs, Spacing::dense, point.turn);
      Problem problem = operation_.outline(subject_.within_claims(test_case), subject_.kernel().claims());
      std::uintptr_t address =
          Placement{}.step + (placement.is_misaligned ? subject_.kernel().alignment / 2 : 0);
      for (const Tensor& tensor : problem.tensors) {
        address += placement.step;
        std::memcpy(&problem.args.at(tensor.pointer_at), &address, sizeof address);
        set_ld(problem.args, tensor, dense_ld(tensor, subject_.kernel().alignment));
      }
      question.calls.insert(question.calls.end(), problem.args.begin(), problem.args.end());
    }
    const Rehearsal::Answer routes = worker_.ask(question);
    if (routes.size() != points.size()) throw garbled_answer();
    for (std::size_t i = 0; i < points.size(); ++i) {
      points[i].route = routes[i].hash;
      points[i].blocks = routes[i].blocks;
    }
    return points;
  }

  /// Of two points on an axis, only `inside` has its route. Returns the point of that route next to the
  /// border.
  Point border(Point inside, Point outside, Axis axis) {
    while (std::abs(inside.dims.*axis - outside.dims.*axis) > 1) {
      Point middle = inside;
      middle.dims.*axis = (inside.dims.*axis + outside.dims.*axis) / 2;
      middle = rehearsed({middle}).at(0);
      (middle.route == inside.route ? inside : outside) = middle;
    }
    return inside;
  }

  /// Where the route of `base` starts and ends along an axis, in ascending order.
  std::vector<Point> borders(const Point& base, Axis axis) {
    std::set<std::int64_t> lengths = lengths_;
    lengths.insert(base.dims.*axis);
    std::vector<Point> line(lengths.size(), base);
    for (auto point = line.begin(); const std::int64_t length : lengths) (point++)->dims.*axis = length;
    line = rehearsed(std::move(line));
    std::vector<std::size_t> changes;
    for (std::size_t i = 1; i < line.size(); ++i) {
      if ((line[i - 1].route == base.route) != (line[i].route == base.route)) changes.push_back(i);
    }
    // A route for every fourth size has many borders, of which the first and the last will do.
    if (changes.size() > 4) changes.erase(changes.begin() + 2, changes.end() - 2);
    std::vector<Point> found;
    found.reserve(changes.size());
    for (const std::size_t i : changes)
      found.push_back(line[i].route == base.route ? border(line[i], line[i - 1], axis)
                                                  : border(line[i - 1], line[i], axis));
    return found;
  }

  /// Just past where the grid stops growing along an axis, so that its threads must loop.
  std::optional<Point> past_cap(const Point& base, Axis axis) {
    const auto at = [&](std::int64_t length) {
      Point point = base;
      point.dims.*axis = length;
      const std::vector<Point> found = rehearsed({point});
      return found.empty() ? Point{} : found[0];
    };
    const Point longest = at(longest_routed);
    std::int64_t below = 1;
    std::int64_t above = longest_routed / 2;
    if (longest.blocks <= base.blocks || at(above).blocks != longest.blocks) return {};
    while (above - below > 1)
      (at((below + above) / 2).blocks == longest.blocks ? above : below) = (below + above) / 2;
    return at(above + above / 64 + 33);
  }

  /// A size of 1 hides most faults, and an unnamed variant is tried only for a route of its own.
  [[nodiscard]] auto rank_of(const Point& point) const {
    const auto is_one = [&](Axis axis) { return point.dims.*axis == 1; };
    return std::tuple(operation_.variant_of(point.dims) == nullptr, cost_of(point) > cost_of_small,
                      cost_of(point) > cost_of_small ? 0 : std::ranges::count_if(axes, is_one),
                      cost_of(point));
  }

  void explore(const std::vector<Point>& points) {
    const auto rank = [&](const Point& point) { return rank_of(point); };
    Point base = std::ranges::min(points, {}, rank);
    for (const Axis axis : axes) {
      if (base.dims.*axis == 0) continue;
      std::vector<Point> candidates = borders(base, axis);
      candidates.push_back(base);
      base = std::ranges::min(candidates, {}, rank);
    }
    keep(base, found_.cheapest, found_.large);
    for (const Axis axis : axes) {
      if (base.dims.*axis == 0) continue;
      std::ranges::copy(borders(base, axis), std::back_inserter(edges_));
      if (const std::optional<Point> capped = past_cap(base, axis)) edges_.push_back(*capped);
    }
    for (int samples = 0; const Point& point : points) {
      if (cost_of(point) > cost_of_sample || std::get<0>(rank(point)) || std::get<2>(rank(point)) > 0)
        continue;
      edges_.push_back(point);
      if (++samples == 2) break;
    }
  }

  void keep(const Point& point, std::vector<RoutedCall>& if_small, std::vector<RoutedCall>& otherwise) {
    const double cost = cost_of(point);
    const bool is_small =
        cost <= cost_of_small && (&if_small == &found_.cheapest || spent_on_small_ <= cost_of_all_small);
    if (!is_small && spent_on_costly_ + cost > cost_of_all_costly) return;
    if (!kept_.emplace(as_tuple(point.dims), point.route).second) return;
    (is_small ? spent_on_small_ : spent_on_costly_) += cost;
    (is_small ? if_small : otherwise).push_back(point);
  }

  KernelUnderTest& subject_;
  const Operation& operation_;
  Worker worker_;  ///< its own, since a rehearsal passes probes, and a launch may keep state
  std::mt19937_64 random_;
  std::set<std::int64_t> lengths_;
  std::vector<Point> edges_;
  std::set<std::pair<decltype(as_tuple({})), std::uint64_t>> kept_;
  double spent_on_small_ = 0, spent_on_costly_ = 0;
  Routes found_;
};

}  // namespace

Routes find_routes(KernelUnderTest& on_shim) try {
  if (on_shim.operation().id == PERCEPTILE_DEFORM)
    return {};  // its sizes are areas, which no axis steps through
  return RouteFinder(on_shim).run();
} catch (const WorkerFailure& failure) {
  Routes none;
  none.failure = fmt::format("when launch was called with sizes up to {}, the worker {}", longest_routed,
                             failure.predicate);
  return none;
}

}  // namespace perceptile::testbed::gates
