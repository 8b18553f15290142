#pragma once

#include <functional>
#include <map>

#include "data/schema_merger.h"
#include "ingest/row_source.h"
#include "matrix/matrix_fields.h"

namespace hornbeam {

// Data that is read in several passes.
struct BatchSource {
  using Visit = std::function<void(const Table& features, const FieldTables& fields)>;

  // Visits each batch. The tables need only stay valid during their visit.
  std::function<void(bool first_pass, const Visit& visit)> read;
  bool may_change = true;  // if so, every pass is compared with the first
};

// What the first pass over a source tells.
class FirstPass {
 public:
  // Shows `inspect` the first batch that has rows. Fills `early_sample`, if there is one, for the
  // later passes to offer. It and the source must outlive this.
  FirstPass(const BatchSource& source, int threads,
            const std::function<void(const Table&)>& inspect, EarlySample* early_sample = nullptr);

  const Schema& schema() const { return schema_; }
  bool is_sparse() const { return sparse_; }
  Device device() const { return memory_->device(); }
  const MatrixFields& fields() const { return fields_; }

  // Later passes, in the columns and codes of `schema`. One that differs from the first ends in an
  // InputError. Borrows this.
  RowSource rows_following(const Schema& schema) const;

 private:
  struct Tally {
    int64_t rows = 0;
    uint32_t fingerprint = 0;

    bool operator==(const Tally&) const = default;
  };
  using Tallies = std::map<std::string, Tally>;  // of the features and of each field

  Tallies read(bool first_pass, const BatchSource::Visit& visit) const;
  void add_batch(const Table& table, int64_t first_row);

  const BatchSource& source_;
  int threads_;
  EarlySample* early_sample_;
  std::optional<SchemaMerger> merger_;  // during the first pass
  Schema schema_;
  bool sparse_ = false;
  int64_t entries_ = 0;
  Memory* memory_ = &host_memory();  // that of the batches on a GPU, if there are any
  MatrixFields fields_;
  Tallies tallies_;
};

}  // namespace hornbeam
