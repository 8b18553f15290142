#include "matrix/query_collector.h"

#include <algorithm>
#include <numeric>

#include "compute/array_kernel.h"
#include "devices/environment.h"

namespace hornbeam {
namespace {

constexpr int64_t kNumbersAtOnce = 1 << 16;

// The first position whose id has come before, or the number of ids.
int64_t first_repeated(const Buffer<int64_t>& ids, int threads) {
  const int64_t count = ids.size();
  if (count > INT32_MAX) throw InputError("with more than 2^31 queries, qid must ascend");
  const Buffer<uint64_t> keys(host_memory(), count);
  const Buffer<uint32_t> positions(host_memory(), count);
  host_memory().copy(keys.data(), ids.data(), ids.bytes());
  in_steps(count, [&](int64_t begin, int64_t end) {
    std::iota(positions.data() + begin, positions.data() + end, begin);
  });
  make_backend({}, threads)->arrays().sort_pairs(keys.data(), positions.data(), count);
  int64_t first = count;
  in_steps(count - 1, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin + 1; i <= end; ++i) {
      if (keys.data()[i] == keys.data()[i - 1]) first = lesser<int64_t>(first, positions.data()[i]);
    }
  });
  return first;
}

}  // namespace

int64_t QueryList::id_of_row(int64_t row) const {
  const int64_t* ends = starts.data() + 1;
  return ids.data()[std::upper_bound(ends, ends + ids.size(), row) - ends];
}

QueryList QueryList::cut_at(std::span<const int64_t> rows) const {
  const std::span<const int64_t> old(starts.data(), starts.size());
  std::vector<int64_t> cuts;
  for (const int64_t row : rows) {
    if (old.empty() || std::ranges::binary_search(old, row)) continue;
    if (ids.empty()) {
      throw InputError("a group continues past row ", row, ", where this worker's rows stop being ",
                       "consecutive: give qid for queries that may be cut");
    }
    cuts.push_back(row);
  }
  if (cuts.empty()) return *this;
  QueryList cut{{host_memory(), starts.size() + std::ssize(cuts)},
                {host_memory(), ids.size() + std::ssize(cuts)}};
  std::ranges::merge(old, cuts, cut.starts.data());
  in_steps(cut.ids.size(), [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) cut.ids.data()[i] = id_of_row(cut.starts.data()[i]);
  });
  return cut;
}

void QueryCollector::add(const std::string& name, const Table& table, Backend& backend) {
  if (!name_.empty() && name != name_) throw InputError("give either group or qid, not both");
  name_ = name;
  for (const Batch& batch : table.batches) {
    for (int64_t first = 0; first < batch.rows; first += kNumbersAtOnce) {
      const Buffer<int64_t> read(backend.memory(), lesser(kNumbersAtOnce, batch.rows - first),
                                 Residence::kResident);
      backend.arrays().run(ReadWholeNumbers{batch.columns.front().from_row(first), read.data()},
                           read.size());
      const Buffer<int64_t> on_host = read.on(host_memory());
      const std::span<const int64_t> numbers(on_host.data(), on_host.size());
      if (const auto found = std::ranges::find(numbers, ReadWholeNumbers::kNotWhole);
          found != numbers.end()) {
        throw InputError(name, " at row ", values_ + (found - numbers.begin()),
                         " is not a whole number");
      }
      name == "qid" ? add_ids(numbers) : per_query_.append(on_host);
      values_ += on_host.size();
    }
  }
}

void QueryCollector::add_ids(std::span<const int64_t> ids) {
  std::vector<int64_t> new_ids;
  std::vector<int64_t> first_rows;
  int64_t row = values_;
  for (const int64_t id : ids) {
    if (row == 0 || id != last_id_) {
      ids_ascend_ = ids_ascend_ && (row == 0 || id > last_id_);
      new_ids.push_back(last_id_ = id);
      first_rows.push_back(row);
    }
    ++row;
  }
  per_query_.append(Buffer<int64_t>::from_host(host_memory(), new_ids));
  first_rows_.append(Buffer<int64_t>::from_host(host_memory(), first_rows));
}

std::optional<QueryList> QueryCollector::queries(int64_t rows, int threads) const {
  if (name_.empty()) return std::nullopt;
  if (values_ == 0) return QueryList();
  if (name_ == "qid") return QueryList{starts_from_ids(rows, threads), per_query_.planes()};
  return QueryList{starts_from_sizes(rows)};
}

Buffer<int64_t> QueryCollector::starts_from_sizes(int64_t rows) const {
  const Buffer<int64_t> sizes = per_query_.planes();
  Buffer<int64_t> starts(host_memory(), sizes.size() + 1);
  int64_t total = starts.data()[0] = 0;
  in_steps(sizes.size(), [&](int64_t begin, int64_t end) {
    for (int64_t query = begin; query < end; ++query) {
      const int64_t size = sizes.data()[query];
      if (size < 0 || size > rows) {
        throw InputError("group ", query, " has size ", size, ", but the data has ", rows, " rows");
      }
      starts.data()[query + 1] = total += size;
    }
  });
  if (total != rows) {
    throw InputError("the group sizes add up to ", total, ", but the data has ", rows, " rows");
  }
  return starts;
}

Buffer<int64_t> QueryCollector::starts_from_ids(int64_t rows, int threads) const {
  if (values_ != rows) {
    throw InputError("qid has length ", values_, ", but the data has ", rows, " rows");
  }
  const int64_t queries = first_rows_.rows();
  Buffer<int64_t> starts(host_memory(), queries + 1);
  host_memory().copy(starts.data(), first_rows_.planes().data(), queries * sizeof(int64_t));
  starts.data()[queries] = rows;
  if (ids_ascend_) return starts;
  const Buffer<int64_t> ids = per_query_.planes();
  if (const int64_t query = first_repeated(ids, threads); query < queries) {
    throw InputError("qid ", ids.data()[query], " comes back at row ", starts.data()[query],
                     " after another query: the rows must be sorted by qid");
  }
  return starts;
}

}  // namespace hornbeam
