#include "data/deferred_batch.h"

#include <utility>

namespace hornbeam {
namespace {

class DeferredBacking final : public BatchBacking {
 public:
  DeferredBacking(Batch source, BatchStep step)
      : source_(std::move(source)), step_(std::move(step)) {}

  int64_t entries() const override { return source_.backing ? source_.backing->entries() : 0; }

  void prefetch() const override {
    if (source_.backing) source_.backing->prefetch();
  }

  Batch load() const override { return step_(source_.backing ? source_.backing->load() : source_); }

 private:
  Batch source_;
  BatchStep step_;
};

}  // namespace

Batch deferred_batch(Batch source, int64_t rows, bool is_sparse, BatchStep step) {
  return {.rows = rows,
          .sparse = is_sparse ? std::make_optional<SparseView>() : std::nullopt,
          .backing = std::make_shared<DeferredBacking>(std::move(source), std::move(step))};
}

Batch stepped_batch(Batch source, BatchStep step) {
  if (!source.backing) return step(std::move(source));
  source.backing = std::make_shared<DeferredBacking>(source, std::move(step));
  return source;
}

}  // namespace hornbeam
