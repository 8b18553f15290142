#include "ingest/spilled_sample.h"

#include <utility>

#include "compute/staging.h"

namespace hornbeam {

SpilledSample::SpilledSample(std::unique_ptr<ValueSample> collector, const SamplePlan& plan,
                             int64_t parts)
    : collector_(std::move(collector)),
      part_of_column_(plan.columns.size(), -1),
      file_(BlockFile::temporary(Budget::current()->limits().directory, 1)),
      blocks_(parts) {
  int64_t wanted = 0;
  for (const int32_t column : plan.wanted_columns()) part_of_column_[column] = wanted++ % parts;
}

void SpilledSample::add(const Batch& batch, int64_t first_global_row, const float* weights) {
  // On its way to the file a value is held in up to three forms.
  const Budget& budget = *Budget::current();
  const int64_t room = lesser(budget.share(), budget.share(*batch.memory)) / 64;
  const auto values_in = [&](const Batch& rows) {
    if (!rows.sparse) return rows.rows * std::ssize(rows.columns);
    const auto [first, end] = entry_span(rows);
    return end - first;
  };
  for (int64_t done = 0; done < batch.rows;) {
    Batch rows = batch.slice(done, batch.rows - done);
    while (rows.rows > 1 && values_in(rows) > room) rows.rows /= 2;
    if (most_collected_ + values_in(rows) > room) write_collected();
    collector_->add(rows, first_global_row + done, weights == nullptr ? nullptr : weights + done);
    most_collected_ += values_in(rows);
    done += rows.rows;
  }
}

void SpilledSample::write_collected() {
  if (std::exchange(most_collected_, 0) == 0) return;
  std::vector<std::vector<SampledValue>> parts(blocks_.size());
  for (const SampledValue& value : collector_->take()) {
    parts[part_of(value.column)].push_back(value);
  }
  for (size_t part = 0; part < parts.size(); ++part) {
    const auto bytes = std::as_bytes(std::span(parts[part]));
    if (bytes.empty()) continue;
    blocks_[part].push_back(file_->append(host_memory(), bytes.data(), std::ssize(bytes)));
  }
}

void SpilledSample::add_part_to(ValueSample& sample, int64_t part) {
  write_collected();
  file_->flush();
  for (const Block& block : blocks_[part]) {
    std::vector<SampledValue> values(block.bytes / sizeof(SampledValue));
    file_->verify(block);
    file_->read(block.offset, values.data(), block.bytes);
    sample.add(values);
  }
}

}  // namespace hornbeam
