#include "matrix/paging.h"

#include <algorithm>
#include <utility>

#include "math/gradient.h"

namespace hornbeam {
namespace {

// A node's two children need their histograms at once.
int64_t bytes_to_train(int64_t cells) { return 2 * cells * int64_t{sizeof(GradientSum)}; }

}  // namespace

Paging Paging::within(MemoryLimits limits, const Paging& reference) {
  if (reference.budget) {
    if (!limits.host_bytes && !limits.device_bytes) return {reference.budget, limits.directory};
    if (!limits.host_bytes) limits.host_bytes = reference.budget->limits().host_bytes;
    if (!limits.device_bytes) limits.device_bytes = reference.budget->limits().device_bytes;
  }
  return {Budget::create(limits), limits.directory};
}

std::shared_ptr<BlockFile> Paging::new_cache(const Environment& environment) const {
  return budget ? BlockFile::temporary(directory, environment.threads) : nullptr;
}

void Paging::require_room_for(const Table& batch, int32_t max_bin) const {
  const Schema& schema = batch.schema;
  // With more bins than a byte has codes, the data often has too few values to fill them.
  if (!budget || batch.is_sparse() || max_bin > kByteCodes || !schema.blank.empty() ||
      std::ranges::count(schema.types, "c") > 0) {
    return;
  }
  budget->require(bytes_to_train(1 + int64_t{schema.columns} * (bins_allowed(max_bin) + 1)));
}

void Paging::require_room_for(const Binning& binning) const {
  if (budget) budget->require(bytes_to_train(binning.cells()));
}

Buffer<float> outside_budget(const Buffer<float>& values, Memory& memory) {
  const auto copy = uncounted([&] { return Buffer<float>(memory, values.size()); });
  copy_between(memory, copy.data(), values.memory(), values.data(), values.bytes());
  return copy;
}

}  // namespace hornbeam
