#include "comm/communicator.h"

namespace hornbeam {
namespace {

class SingleProcess final : public Communicator {
 public:
  int rank() const override { return 0; }
  int size() const override { return 1; }
  void sum(std::span<int64_t> /*values*/) override {}
  void max(std::span<int64_t> /*values*/) override {}
  std::vector<std::byte> gather_bytes(std::span<const std::byte> mine) override {
    return {mine.begin(), mine.end()};
  }
};

}  // namespace

Communicator& single_process() {
  static SingleProcess group;
  return group;
}

}  // namespace hornbeam
