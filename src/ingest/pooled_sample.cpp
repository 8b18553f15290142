
#include "comm/exchange.h"
#include "ingest/binner.h"

namespace hornbeam {
namespace {

// Column c belongs to rank c % size.
std::vector<SampledValue> values_of_own_columns(Communicator& group, ValueSample& sample) {
  std::vector<std::vector<SampledValue>> by_owner(group.size());
  for (const SampledValue& value : sample.take()) {
    by_owner[value.column % group.size()].push_back(value);
  }
  std::vector<Exchange::Message> to_each;
  to_each.reserve(by_owner.size());
  for (const auto& values : by_owner) to_each.push_back(std::as_bytes(std::span(values)));
  return values_in<SampledValue>(deal_bytes(*group.exchange(), to_each));
}

void share_summaries(Communicator& group, std::vector<ColumnSummary>& summaries) {
  struct Outline {
    SampleSummary summary;
    size_t column;
    size_t edges;
  };
  std::vector<Outline> outlines;
  std::vector<float> edges;
  for (size_t column = group.rank(); column < summaries.size(); column += group.size()) {
    const ColumnSummary& own = summaries[column];
    outlines.push_back({own, column, own.edges.size()});
    edges.insert(edges.end(), own.edges.begin(), own.edges.end());
  }
  edges = group.gather<float>(edges);
  const float* next = edges.data();
  for (const Outline& outline : group.gather<Outline>(outlines)) {
    summaries.at(outline.column) = {outline.summary, {next, next + outline.edges}};
    next += outline.edges;
  }
}

}  // namespace

std::vector<ColumnSummary> summarise_over_group(Communicator& group, ValueSample& sample,
                                                int32_t bins) {
  if (group.size() == 1) return sample.summarise(bins);
  const bool deals = group.exchange() != nullptr;
  sample.add(deals ? values_of_own_columns(group, sample)
                   : group.gather<SampledValue>(sample.take()));
  std::vector<ColumnSummary> summaries = sample.summarise(bins);
  if (deals) share_summaries(group, summaries);
  return summaries;
}

}  // namespace hornbeam
