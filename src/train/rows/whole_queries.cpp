#include "train/rows/whole_queries.h"

#include <algorithm>
#include <numeric>
#include <set>

#include "base/budget.h"
#include "train/rows/sorted_rows.h"

namespace hornbeam {
namespace {

// What the other ranks need to know of the queries at the two ends of a run.
struct RunEnds {
  RowRun run;
  int64_t rank;
  int64_t first_row;  // these three by that rank's numbers
  int64_t first_query;
  int64_t end_query;
  int64_t first_query_rows;
  int64_t first_qid;
  int64_t last_qid;
  float first_weight;
  float last_weight;
};

std::vector<RunEnds> ends_of_my_runs(const Context& context, const RowFields& fields) {
  const RowShare share(context.group, fields.rows, fields.runs);
  const bool has_qids = !fields.boundary_qids.empty();
  std::vector<RunEnds> ends;
  // Rows that came without qids are joined with none.
  if (context.group.any(!has_qids && fields.rows > 0)) return ends;
  const auto start = [&](int64_t query) { return element_of(fields.query_starts, query); };
  const auto weight = [&](int64_t query) {
    return fields.query_weights.empty() ? 1 : element_of(fields.query_weights, query);
  };
  share.for_each_run(0, fields.rows, [&](int64_t first_row, RowRun run) {
    const int64_t first = ends.empty() ? 0 : ends.back().end_query;
    const int64_t end = first_reaching(first, fields.queries(), [&](int64_t query) {
      return start(query) >= first_row + run.rows;
    });
    const int64_t* qids = &fields.boundary_qids[2 * ends.size()];
    ends.push_back({run, context.group.rank(), first_row, first, end, start(first + 1) - first_row,
                    qids[0], qids[1], weight(first), weight(end - 1)});
    end_step();
  });
  return ends;
}

// For each run, whether its first query began in an earlier one.
std::vector<bool> find_continued(const std::vector<RunEnds>& runs) {
  std::vector<bool> continued;
  std::set<int64_t> seen;
  for (const RunEnds* before = nullptr; const RunEnds& ends : runs) {
    const auto meet = [&](int64_t qid, const char* where, int64_t row) {
      if (seen.insert(qid).second) return;
      throw InputError("qid ", qid, " comes back ", where, " row ", row,
                       " after another query: the rows must be sorted by qid");
    };
    const int64_t first_row = ends.run.first_global_row;
    continued.push_back(before != nullptr && before->last_qid == ends.first_qid);
    if (before == nullptr || !continued.back()) {
      meet(ends.first_qid, "at", first_row);
    } else if (before->last_weight != ends.first_weight) {
      throw InputError("the query with qid ", ends.first_qid, " has the weight ",
                       before->last_weight, " before row ", first_row, ", but ", ends.first_weight,
                       " from there on");
    }
    if (ends.last_qid != ends.first_qid)
      meet(ends.last_qid, "up to", first_row + ends.run.rows - 1);
    before = &ends;
  }
  return continued;
}

}  // namespace

WholeQueries::WholeQueries(const Context& context, const RowFields& given) : fields_(given) {
  if (context.group.size() == 1) return;
  std::vector<RunEnds> runs = context.group.gather<RunEnds>(ends_of_my_runs(context, given));
  std::ranges::sort(runs, {}, [](const RunEnds& ends) { return ends.run.first_global_row; });
  const std::vector<bool> continued = find_continued(runs);
  if (std::ranges::count(continued, true) == 0) return;

  Memory& memory = context.memory();
  const int me = context.group.rank();
  fields_ = {.label_columns = 1};
  int64_t queries = given.queries();
  for (size_t index = 0; index < runs.size(); ++index) {
    if (continued[index] && runs[index].rank == me) --queries;
  }
  if (queries > 0) fields_.query_starts = Buffer<int64_t>(memory, queries + 1);
  if (!given.query_weights.empty()) fields_.query_weights = Buffer<float>(memory, queries);

  std::vector<int64_t> joined_rows(context.group.size());
  const auto add_piece = [&](const RunEnds& ends, int64_t offset, int64_t rows, int owner) {
    pieces_.push_back({rows,
                       {static_cast<int>(ends.rank), ends.first_row + offset},
                       {owner, joined_rows[owner]}});
    joined_rows[owner] += rows;
    if (owner == me) fields_.runs.push_back({ends.run.first_global_row + offset, rows});
  };
  int64_t next_query = 0;
  for (size_t index = 0; index < runs.size(); ++index) {
    const RunEnds& ends = runs[index];
    const int64_t head = continued[index] ? ends.first_query_rows : 0;
    if (head > 0) add_piece(ends, 0, head, pieces_.back().joined.rank);
    if (head == ends.run.rows) continue;
    add_piece(ends, head, ends.run.rows - head, static_cast<int>(ends.rank));
    if (ends.rank != me) continue;

    const int64_t first = ends.first_query + (continued[index] ? 1 : 0);
    const int64_t count = ends.end_query - first;
    context.arrays().run(
        AddOffset{given.query_starts.data() + first, fields_.query_starts.data() + next_query,
                  pieces_.back().joined.row - pieces_.back().given.row},
        count);
    if (!given.query_weights.empty()) {
      memory.copy(fields_.query_weights.data() + next_query, given.query_weights.data() + first,
                  count * sizeof(float));
    }
    next_query += count;
  }
  fields_.rows = joined_rows[me];
  if (queries > 0)
    memory.copy(fields_.query_starts.data() + queries, &fields_.rows, sizeof(int64_t));
  fields_.labels = Buffer<float>(memory, fields_.rows);
  move(context, &Piece::given, given.labels.data(), &Piece::joined, fields_.labels.data());
}

const float* WholeQueries::collect(const Context& context, const float* given) {
  if (pieces_.empty()) return given;
  collected_.ensure(context.memory(), fields_.rows);
  move(context, &Piece::given, given, &Piece::joined, collected_.data());
  return collected_.data();
}

GradientPair* WholeQueries::gradients_for(GradientPair* out) {
  if (pieces_.empty()) return out;
  gradients_.ensure(fields_.labels.memory(), fields_.rows);
  return gradients_.data();
}

void WholeQueries::hand_back(const Context& context, GradientPair* out) const {
  if (pieces_.empty()) return;
  move<GradientPair>(context, &Piece::joined, gradients_.data(), &Piece::given, out);
}

template <class T>
void WholeQueries::move(const Context& context, Location Piece::* from, const T* values,
                        Location Piece::* to, T* out) const {
  Memory& memory = context.memory();
  const int me = context.group.rank();
  std::vector<T> sent;
  std::vector<int64_t> next_of_rank(context.group.size());
  for (const Piece& piece : pieces_) {
    const Location source = piece.*from;
    if (source.rank == (piece.*to).rank) {
      if (source.rank == me)
        memory.copy(out + (piece.*to).row, values + source.row, piece.rows * sizeof(T));
      continue;
    }
    next_of_rank[source.rank] += piece.rows;
    if (source.rank != me) continue;
    sent.resize(sent.size() + piece.rows);
    memory.copy(&*(sent.end() - piece.rows), values + source.row, piece.rows * sizeof(T));
  }
  const std::vector<T> received = context.group.gather<T>(sent);
  std::exclusive_scan(next_of_rank.begin(), next_of_rank.end(), next_of_rank.begin(), int64_t{0});
  for (const Piece& piece : pieces_) {
    const Location target = piece.*to;
    if ((piece.*from).rank == target.rank) continue;
    int64_t& next = next_of_rank[(piece.*from).rank];
    if (target.rank == me) memory.copy(out + target.row, &received[next], piece.rows * sizeof(T));
    next += piece.rows;
  }
}

}  // namespace hornbeam
