#include "matrix/batch_source.h"

#include "ingest/conform.h"
#include "ingest/copy.h"
#include "ingest/early_sample.h"
#include "ingest/fingerprint.h"
#include "ingest/occupied_columns.h"

namespace hornbeam {
namespace {

constexpr const char* kFeatures = "data";

std::shared_ptr<Budget> current_budget() {
  return Budget::current() == nullptr ? nullptr : Budget::current()->shared_from_this();
}

}  // namespace

FirstPass::FirstPass(const BatchSource& source, int threads,
                     const std::function<void(const Table&)>& inspect, EarlySample* early_sample)
    : source_(source), threads_(threads), early_sample_(early_sample) {
  int64_t batches = 0;
  int64_t rows = 0;
  FieldCollector collector(threads);
  tallies_ = read(true, [&](const Table& table, const FieldTables& fields) {
    if (rows == 0 && table.rows() > 0) inspect(table);
    add_batch(table, rows);
    const BudgetScope scope(current_budget(), rows + table.rows());
    collector.add(fields, table.rows());
    rows += table.rows();
    ++batches;
  });
  if (batches == 0) throw InputError("the iterator gave no batches");
  schema_ = std::move(*merger_).finish();
  merger_.reset();
  const BudgetScope scope(current_budget(), rows);
  fields_ = collector.replace_in(MatrixFields(rows), schema_.columns);
}

void FirstPass::add_batch(const Table& table, int64_t first_row) {
  // An empty frame's columns often have types that say nothing about the others'.
  if (first_row == 0) {
    merger_.emplace(table.schema);
    sparse_ = table.is_sparse();
  } else if (table.rows() > 0) {
    if (table.is_sparse() != sparse_) {
      throw InputError("the batches must be all dense or all sparse, but that changes at row ",
                       first_row);
    }
    merger_->add(table.schema);
  }
  if (Memory& memory = table.memory(); !memory.is_host()) {
    if (!memory_->is_host() && memory_ != &memory) {
      throw InputError("the batches must lie on one GPU, but that changes at row ", first_row);
    }
    memory_ = &memory;
  }
  if (early_sample_ != nullptr && table.rows() > 0) {
    // The sample only counts a dictionary's codes, so each batch may keep its own.
    const std::vector<int32_t> order =
        sparse_ ? std::vector<int32_t>() : merger_->positions_in(table.schema);
    order.empty() ? early_sample_->add(table) : early_sample_->add(with_only_columns(table, order));
  }
  entries_ += count_entries(table).value_or(0);
}

FirstPass::Tallies FirstPass::read(bool first_pass, const BatchSource::Visit& visit) const {
  Tallies tallies;
  const auto count = [&](const std::string& name, const Table& table) {
    // Each batch may repeat the feature weights.
    if (!source_.may_change || table.rows() == 0 || name == "feature_weights") return;
    Tally& tally = tallies[name];
    const std::unique_ptr<Backend> backend = make_backend(device_of(table), threads_);
    tally.fingerprint += fingerprint(backend->arrays(), table, tally.rows);
    tally.rows += table.rows();
  };
  // The source is the user's code, which may make calls of its own.
  const std::shared_ptr<Budget> budget = current_budget();
  const BudgetScope outside(nullptr);
  source_.read(first_pass, [&](const Table& table, const FieldTables& fields) {
    const BudgetScope inside(budget);
    visit(table, fields);
    count(kFeatures, table);
    for (const auto& [name, field] : fields) count(name, *field);
  });
  return tallies;
}

RowSource FirstPass::rows_following(const Schema& schema) const {
  const auto for_each_batch = [this, known = KnownSchema(schema)](
                                  const std::function<void(const Batch&)>& visit) {
    Tallies tallies = read(false, [&](const Table& table, const FieldTables& /*fields*/) {
      if (table.rows() == 0) return;
      Memory& memory = table.memory();
      if (table.is_sparse() != sparse_ || (!memory.is_host() && &memory != memory_)) {
        throw InputError("the iterator gave different batches on a later pass");
      }
      Table{{}, conformed_batches(table.batches, table.schema, known, {.allow_narrower = sparse_})}
          .for_each_batch(visit);
      memory.synchronize();
    });
    for (const auto& [name, first] : tallies_) {
      const Tally& now = tallies[name];
      if (now == first) continue;
      throw InputError(
          "the iterator gave different ", name, " on a later pass",
          now.rows == first.rows ? "" : join_text(" (", now.rows, " rows, after ", first.rows, ")"),
          ": after reset() it must give the same rows in the same order");
    }
  };
  return {schema, fields_.rows(), for_each_batch, sparse_ ? std::optional(entries_) : std::nullopt,
          early_sample_};
}

}  // namespace hornbeam
