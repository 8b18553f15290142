#include "tuning/committee.h"

#include <utility>

#include "model/slice.h"

namespace hornbeam {
namespace {

// Members meet after this many rounds. It is fixed, because it decides where a budget ends.
constexpr int32_t kRoundsPerStep = 5;

void scale_leaves(Tree& tree, float factor) {
  for (size_t value = 0; value < tree.leaf_values.size(); ++value) {
    if (!tree.nodes[value / tree.leaf_width].is_leaf()) continue;
    tree.leaf_values[value] *= factor;
    tree.base_weights[value] *= factor;
  }
}

}  // namespace

Committee::Committee(const Params& params, std::vector<FoldMatrices> folds, double values_per_row,
                     const Environment& environment)
    : environment_(environment) {
  const int threads = Threads(environment.threads).count();
  side_by_side_ = params.device.is_cuda() ? 1 : lesser(threads, static_cast<int>(folds.size()));
  environment_.threads = threads / side_by_side_;
  members_.reserve(folds.size());
  for (FoldMatrices& fold : folds) {
    Params own = params;
    own.nthread = 0;
    own.seed = RandomKey(params.seed, Draw::kModelSeeds).child(std::ssize(members_)).bits();
    const int64_t rows = fold.training->content()->fields.rows();
    const WorkMeter meter(*fold.training->binning(), rows, values_per_row);
    members_.push_back({std::move(fold), meter, std::make_unique<Booster>(own, Model())});
  }
}

void Committee::train(const Limits& limits, const std::function<void()>& report) {
  while (rounds_trained_ < limits.rounds && work_ < limits.work && !state_.stops) {
    const int32_t rounds = lesser(kRoundsPerStep, limits.rounds - rounds_trained_);
    Threads(side_by_side_).run(std::ssize(members_), [&](int64_t number, int) {
      advance(members_[number], rounds);
    });
    collect(rounds, limits);
    report();
  }
}

void Committee::advance(Member& member, int32_t rounds) const {
  member.fresh.clear();
  const auto& watched = member.matrices.watched;
  for (int32_t round = 0; round < rounds; ++round) {
    member.booster->update(*member.matrices.training, environment_);
    size_t curve = 0;
    for (int32_t set = 0; set < std::ssize(watched); ++set) {
      for (const auto& [metric, score] : member.booster->evaluate(*watched[set], environment_)) {
        if (round == 0) member.fresh.push_back({set, metric});
        member.fresh[curve++].scores.push_back(score);
      }
    }
  }
  member.fresh_work = 0;
  member.booster->inspect([&](const Model& model) {
    for (const Tree& tree : std::span(model.trees).subspan(model.round_starts[rounds_trained_])) {
      member.fresh_work += member.meter.of(tree);
    }
  });
}

void Committee::collect(int32_t rounds, const Limits& limits) {
  for (const Member& member : members_) work_ += member.fresh_work;
  const std::vector<ScoreCurve>& named = members_.front().fresh;
  for (size_t curve = 0; curve < named.size(); ++curve) {
    if (rounds_trained_ == 0) curves_.push_back({named[curve].set, named[curve].metric});
    for (int32_t round = 0; round < rounds; ++round) {
      double sum = 0;
      for (const Member& member : members_) sum += member.fresh[curve].scores[round];
      curves_[curve].scores.push_back(sum / static_cast<double>(members_.size()));
    }
  }
  const int32_t first = std::exchange(rounds_trained_, rounds_trained_ + rounds);
  if (curves_.empty() || !limits.patience) {
    best_rounds_ = rounds_trained_;
    return;
  }
  const StoppingRule rule(*limits.patience, std::nullopt, 0);
  const ScoreCurve& guide = curves_.back();
  for (int32_t round = first; round < rounds_trained_ && !state_.stops; ++round) {
    state_ = rule.after(state_, {"the held-out rows", guide.metric, round, guide.scores[round]});
    if (state_.rounds_since_best == 0) best_rounds_ = round + 1;
  }
}

double Committee::work_per_member_round() const {
  return work_ / static_cast<double>(rounds_trained_ * members_.size());
}

double Committee::loss() const {
  const ScoreCurve& guide = curves_.back();
  const double score = guide.scores[best_rounds_ - 1];
  return higher_is_better(guide.metric) ? -score : score;
}

std::vector<float> Committee::margins() {
  const Member& member = members_.front();
  const Prediction prediction = member.booster->predict(
      *member.matrices.whole,
      {.kind = Predicted::kMargins, .end_round = best_rounds_, .strict_shape = true}, environment_);
  const int64_t rows = prediction.shape[0];
  const int64_t outputs = prediction.shape[1];
  const std::vector<float> by_row = prediction.values.to_host(0, rows * outputs);
  std::vector<float> planes(by_row.size());
  for (int64_t i = 0; i < rows * outputs; ++i) planes[i % outputs * rows + i / outputs] = by_row[i];
  return planes;
}

// A round holds, for each output in turn, that round's trees of every member: a boosted forest.
Model Committee::take_average(int32_t rounds) {
  std::vector<Model> models(members_.size());
  for (size_t number = 0; number < models.size(); ++number) {
    std::exchange(members_[number].booster, nullptr)->inspect([&](const Model& model) {
      models[number] = model;
    });
  }
  Model average = slice_rounds(models.front(), 0, 1, 1);
  const int32_t parallel = average.num_parallel_tree;
  average.num_parallel_tree *= static_cast<int32_t>(models.size());
  average.trees.clear();
  average.tree_outputs.clear();
  average.round_starts = {0};
  const std::vector<int32_t>& starts = models.front().round_starts;
  for (int32_t round = 0; round < rounds; ++round) {
    for (int32_t first = starts[round]; first < starts[round + 1]; first += parallel) {
      for (Model& model : models) {
        for (int32_t tree = first; tree < first + parallel; ++tree) {
          scale_leaves(model.trees[tree], 1 / static_cast<float>(models.size()));
          average.trees.push_back(std::move(model.trees[tree]));
          average.tree_outputs.push_back(model.tree_outputs[tree]);
        }
      }
    }
    average.round_starts.push_back(static_cast<int32_t>(average.trees.size()));
  }
  return average;
}

}  // namespace hornbeam
