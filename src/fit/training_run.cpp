#include "fit/training_run.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace hornbeam {
namespace {

constexpr const char* kBestAttributes[] = {"best_iteration", "best_score"};

// One round's scores, from those of each member.
Scores pooled(std::span<const Scores> of_members, int32_t round, const RunHooks& hooks) {
  const auto count = static_cast<double>(of_members.size());
  Scores scores = of_members.front();
  for (const Scores& own : of_members.subspan(1)) {
    if (!std::ranges::equal(own, scores, {}, &Score::metric, &Score::metric)) {
      throw InputError("every fold must give the same metrics");
    }
    for (size_t at = 0; at < scores.size(); ++at) scores[at].value += own[at].value;
  }
  for (size_t at = 0; count > 1 && at < scores.size(); ++at) {
    const double mean = scores[at].value /= count;
    double squares = 0;
    for (const Scores& own : of_members) squares += (own[at].value - mean) * (own[at].value - mean);
    scores[at].deviation = std::sqrt(squares / count);
  }
  if (hooks.score_together) std::ranges::move(hooks.score_together(round), back_inserter(scores));
  return scores;
}

}  // namespace

int members_at_once(std::span<const RunMember> members, const Environment& environment) {
  if (members.size() < 2 || environment.communicator().size() > 1) return 1;
  const Params first = members.front().booster->params();
  const bool can_share = std::ranges::all_of(members, [&](const RunMember& member) {
    return member.booster->params().device == first.device && !paging_of(member.training).budget;
  });
  if (!can_share || !memory_of(first.device).traits().launches_are_costly) return 1;
  const int threads = Threads(first.nthread != 0 ? first.nthread : environment.threads).count();
  return static_cast<int>(lesser<int64_t>(threads, std::ssize(members)));
}

TrainingRun::TrainingRun(std::vector<RunMember> members, RunOptions options,
                         Environment environment)
    : members_(std::move(members)),
      options_(std::move(options)),
      environment_(std::move(environment)),
      targets_(options_.stopping ? options_.stopping->targets : 0) {}

void TrainingRun::train(int32_t rounds, const RunHooks& hooks, std::span<const Scores> saved) {
  if (rounds < 0) throw InputError("rounds must not be negative, but is ", rounds);
  // An earlier run's best round would hide the new ones from whatever predicts up to it.
  for (const RunMember& member : members_) {
    for (const char* name : kBestAttributes) member.booster->set_attribute(name, std::nullopt);
  }
  for (bool stops = false; rounds_done() < rounds;) {
    // One call settles what the ranks have asked for after the last step and before this one.
    if (any_rank(stops || (hooks.before_step && hooks.before_step(rounds_done())))) return;
    std::vector<Scores> step =
        history_.size() < saved.size()
            ? std::vector<Scores>(1, saved[history_.size()])
            : advance(lesser(options_.rounds_per_step, rounds - rounds_done()), hooks);
    const size_t trained = greater(history_.size() + step.size(), saved.size());
    earlier_rounds_ = members_.front().booster->rounds() - static_cast<int32_t>(trained);
    for (Scores& scores : step) {
      history_.push_back(std::move(scores));
      if (options_.stopping) judge(*options_.stopping);
    }
    const bool is_asked = hooks.after_step && hooks.after_step(rounds_done() - 1, history_.back());
    stops = is_asked || has_stopped_early();
  }
}

std::vector<Scores> TrainingRun::advance(int32_t rounds, const RunHooks& hooks) const {
  std::vector by_member(rounds, std::vector<Scores>(members_.size()));
  Memory& memory = options_.side_by_side > 1 ? memory_of(members_.front().booster->params().device)
                                             : host_memory();
  memory.run_side_by_side(options_.side_by_side, std::ssize(members_), [&](int64_t member, int) {
    for (int32_t round = 0; round < rounds; ++round) {
      if (hooks.add_round) {
        hooks.add_round(member);
      } else {
        members_[member].booster->update(*members_[member].training, environment_);
      }
      by_member[round][member] = score(member, rounds_done() + round, hooks);
    }
  });
  std::vector<Scores> step(rounds);
  for (int32_t round = 0; round < rounds; ++round) {
    step[round] = pooled(by_member[round], rounds_done() + round, hooks);
  }
  return step;
}

Scores TrainingRun::evaluate(const RunHooks& hooks) const {
  std::vector<Scores> by_member(members_.size());
  for (size_t member = 0; member < members_.size(); ++member) {
    by_member[member] = score(member, rounds_done(), hooks);
  }
  return pooled(by_member, rounds_done(), hooks);
}

Scores TrainingRun::score(size_t member, int32_t round, const RunHooks& hooks) const {
  Scores scores;
  for (const auto& [name, matrix] : members_[member].evaluation_sets) {
    for (Score& each : members_[member].booster->evaluate(*matrix, environment_)) {
      scores.emplace_back(std::move(each)).data = name;
    }
  }
  if (hooks.score_member)
    std::ranges::move(hooks.score_member(member, round), back_inserter(scores));
  return scores;
}

void TrainingRun::judge(const EarlyStopping& stopping) {
  const auto& [rule, data, metric, count] = stopping;
  const Scores& scores = history_.back();
  const auto last = std::find_if(scores.rbegin(), scores.rend(), [&](const Score& score) {
    return (!stopping.data || score.data == stopping.data) &&
           (!stopping.metric || score.metric == stopping.metric);
  });
  if (last == scores.rend()) {
    throw InputError("early stopping finds no score",
                     metric ? " of the metric '" + *metric + "'" : "",
                     data ? " on the evaluation set '" + *data + "'" : "");
  }
  for (auto score = last.base() - count; Target& target : targets_) {
    const Score& own = *score++;
    if (target.state.stops) continue;
    target.state = rule.after(target.state, own, earlier_rounds_ + rounds_done() - 1);
    if (target.state.rounds_since_best == 0) target.best_rounds = rounds_done();
    for (const auto& [name, value] : target.state.attributes) {
      for (const RunMember& member : members_) member.booster->set_attribute(name, value);
    }
  }
}

bool TrainingRun::has_stopped_early() const {
  return options_.stopping &&
         std::ranges::all_of(targets_, [](const Target& target) { return target.state.stops; });
}

int32_t TrainingRun::best_rounds(int32_t target) const {
  return options_.stopping ? targets_[target].best_rounds : rounds_done();
}

std::unique_ptr<Booster> TrainingRun::best_model(size_t member) const {
  Booster& whole = *members_[member].booster;
  if (history_.empty()) return whole.copy();
  std::unique_ptr<Booster> best = whole.slice(0, earlier_rounds_ + best_rounds(), 1);
  whole.inspect([&](const Model& model) {
    for (const auto& [name, value] : model.attributes) best->set_attribute(name, value);
  });
  return best;
}

}  // namespace hornbeam
