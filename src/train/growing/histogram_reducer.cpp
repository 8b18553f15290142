#include "train/growing/histogram_reducer.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <cstring>

#include "comm/exchange.h"

namespace hornbeam {
namespace {

constexpr int32_t kBlockCells = 256;
constexpr int64_t kTaskBlocks = 8;

// How a block's integers travel. Most sums are small, and in sparse data most are zero.
struct BlockLabel {
  uint32_t width;   // in bytes: 0, 4 or 8
  uint32_t offset;  // within the message
};

constexpr size_t kMostBlockBytes = sizeof(BlockLabel) + kBlockCells * sizeof(GradientSum);
static_assert(sizeof(CallHeading) + kMostBlockBytes <= Exchange::kRoomPerRank);

// Makes the narrow integers unsigned, which are cheaper to widen.
constexpr int64_t kNarrowBias = int64_t{1} << 31;

// In shared memory, another core has had the bytes last.
void fetch_early(Exchange::Message bytes) {
  for (size_t at = 0; at < bytes.size(); at += 64) __builtin_prefetch(&bytes[at], 0, 2);
}

uint32_t width_for(std::span<const int64_t> values) {
  uint64_t bits = 0;
  uint64_t biased_bits = 0;
  for (const int64_t value : values) {
    bits |= value;
    biased_bits |= value + kNarrowBias;
  }
  return bits == 0 ? 0 : biased_bits <= UINT32_MAX ? 4 : 8;
}

void write_integers(std::span<const int64_t> values, uint32_t width, std::byte* out) {
  if (width == 8) std::memcpy(out, values.data(), values.size_bytes());
  if (width != 4) return;
  std::ranges::transform(values, reinterpret_cast<uint32_t*>(out),
                         [](int64_t value) { return static_cast<uint32_t>(value + kNarrowBias); });
}

void add_integers(const std::byte* __restrict in, uint32_t width, std::span<int64_t> sums) {
  if (width == 8) {
    for (size_t i = 0; i < sums.size(); ++i) sums[i] += value_at<int64_t>(in, i);
  } else if (width == 4) {
    for (size_t i = 0; i < sums.size(); ++i) sums[i] += value_at<uint32_t>(in, i) - kNarrowBias;
  }
}

}  // namespace

// The blocks of all histograms that go to one owner in one step. Their message is a heading, the
// totals, a label for each block, and then the blocks in whatever order the threads came to them.
class HistogramReducer::Packet {
 public:
  Packet(const HistogramReducer& pool, std::span<const Block> blocks, int64_t step)
      : runs_(pool.runs_),
        blocks_(blocks),
        histograms_(pool.histograms_),
        totals_(pool.carries_totals() ? pool.totals_ : std::span<int64_t>()),
        first_(std::ssize(histograms_) * std::ssize(blocks_) * step / pool.steps_),
        count_(std::ssize(histograms_) * std::ssize(blocks_) * (step + 1) / pool.steps_ - first_),
        bytes_(label_offset(count_)) {}

  int64_t count() const { return count_; }
  Exchange::Message message() const { return {message_, bytes_}; }

  // Returns the end of the room that the message may take.
  std::byte* start_at(std::byte* room) {
    message_ = room;
    const CallHeading heading{CallHeading::Call::kHistograms, count_};
    std::memcpy(room, &heading, sizeof heading);
    std::ranges::copy(std::as_bytes(totals_), room + sizeof heading);
    return room + label_offset(0) + count_ * kMostBlockBytes;
  }

  // Calls use(begin, end) for runs of up to kTaskBlocks blocks that make up a histogram's part.
  template <class Use>
  void for_each_task(int64_t histogram, const Use& use) const {
    const int64_t end = lesser((histogram + 1) * std::ssize(blocks_) - first_, count_);
    for (int64_t begin = greater<int64_t>(histogram * std::ssize(blocks_) - first_, 0); begin < end;
         begin += kTaskBlocks) {
      use(begin, lesser(begin + kTaskBlocks, end));
    }
  }

  // A task's blocks, from `cells`. Threads may write different ones at once.
  void write(int64_t begin, int64_t end, const GradientSum* cells) {
    std::array<uint32_t, kTaskBlocks> widths{};
    size_t bytes = 0;
    for (int64_t number = begin; number < end; ++number) {
      uint32_t& width = widths[number - begin];
      for_each_run(number, cells, [&](auto values) { width = greater(width, width_for(values)); });
      bytes += block_bytes(number, width);
    }
    size_t offset = bytes_.fetch_add(bytes);
    fetch_early({message_ + offset, bytes});
    for (int64_t number = begin; number < end; ++number) {
      const BlockLabel label{widths[number - begin], static_cast<uint32_t>(offset)};
      std::memcpy(message_ + label_offset(number), &label, sizeof label);
      for_each_run(number, cells, [&](auto values) {
        write_integers(values, label.width, message_ + offset);
        offset += values.size() * label.width;
      });
    }
  }

  // For the owner, which sends itself nothing.
  void copy(int64_t begin, int64_t end, const GradientSum* cells) const {
    for (int64_t number = begin; number < end; ++number) {
      for (const Run run : runs_of(number)) {
        std::copy_n(cells + run.first_cell, run.cells, histogram_of(number) + run.first_cell);
      }
    }
  }

  // Whether `message` is another rank's packet of the same blocks, as far as its sizes can tell.
  bool matches(const CallHeading& heading, Exchange::Message message) const {
    if (heading.length != count_ || message.size() < label_offset(count_)) return false;
    for (int64_t number = 0; number < count_; ++number) {
      const BlockLabel label = label_in(message, number);
      if (label.offset + block_bytes(number, label.width) > message.size()) return false;
    }
    return true;
  }

  // Adds the other ranks' blocks to the owner's histograms.
  void add(std::span<const Exchange::Message> messages, int64_t begin, int64_t end) const {
    for (int64_t number = begin; number < end; ++number) {
      for (size_t sender = 0; sender < messages.size(); ++sender) {
        const size_t following = (sender + 1) % messages.size();
        fetch_early(
            block_in(messages[following], lesser(following == 0 ? number + 1 : number, end - 1)));
        const uint32_t width = label_in(messages[sender], number).width;
        const std::byte* next = block_in(messages[sender], number).data();
        for_each_run(number, histogram_of(number), [&](auto sums) {
          add_integers(next, width, sums);
          next += sums.size() * width;
        });
      }
    }
  }

  void add_totals(std::span<const Exchange::Message> messages) const {
    for (const Exchange::Message message : messages) {
      add_integers(message.data() + sizeof(CallHeading), sizeof(int64_t), totals_);
    }
  }

 private:
  size_t label_offset(int64_t number) const {
    return sizeof(CallHeading) + totals_.size_bytes() + number * sizeof(BlockLabel);
  }

  BlockLabel label_in(Exchange::Message message, int64_t number) const {
    return value_at<BlockLabel>(&message[label_offset(0)], number);
  }

  Exchange::Message block_in(Exchange::Message message, int64_t number) const {
    const BlockLabel label = label_in(message, number);
    return message.subspan(label.offset, block_bytes(number, label.width));
  }

  const Block& block(int64_t number) const { return blocks_[(first_ + number) % blocks_.size()]; }

  size_t block_bytes(int64_t number, size_t width) const { return 2 * width * block(number).cells; }

  GradientSum* histogram_of(int64_t number) const {
    return histograms_[(first_ + number) / blocks_.size()];
  }

  std::span<const Run> runs_of(int64_t number) const {
    const Block& own = block(number);
    return runs_.subspan(own.first_run, own.end_run - own.first_run);
  }

  template <class Cell, class Use>
  void for_each_run(int64_t number, Cell* cells, const Use& use) const {
    for (const Run run : runs_of(number)) {
      use(std::span(&cells[run.first_cell].gradient, size_t{2} * run.cells));
    }
  }

  std::span<const Run> runs_;
  std::span<const Block> blocks_;
  std::span<GradientSum* const> histograms_;
  std::span<int64_t> totals_;
  int64_t first_;
  int64_t count_;
  std::byte* message_ = nullptr;
  std::atomic<size_t> bytes_;
};

HistogramReducer::HistogramReducer(Communicator& group)
    : group_(group), call_nanoseconds_(group.size() > 1 ? nanoseconds_per_call(group) : 0) {}

HistogramReducer::~HistogramReducer() = default;

std::span<const int32_t> HistogramReducer::use_columns(const Binning& binning,
                                                       std::span<const int32_t> columns) {
  if (group_.size() == 1) return columns;
  bins_ = 0;
  for (const int32_t index : columns) bins_ += binning.columns[index].bins;
  runs_.clear();
  blocks_.assign(group_.size(), {});
  int64_t bins_before = 0;
  size_t columns_before_mine = 0;
  size_t my_columns = 0;
  for (const int32_t index : columns) {
    const BinnedColumn& column = binning.columns[index];
    const int64_t owner = (bins_before + column.bins / 2) * group_.size() / (bins_ + 1);
    bins_before += column.bins;
    columns_before_mine += owner < group_.rank() ? 1 : 0;
    my_columns += owner == group_.rank() ? 1 : 0;
    std::vector<Block>& blocks = blocks_[owner];
    // The cell of code 0 does not travel.
    for (int32_t first = 0; first < column.bins; first += kBlockCells) {
      const Run run{column.first_cell + 1 + first, lesser(kBlockCells, column.bins - first)};
      const auto number = static_cast<int32_t>(runs_.size());
      runs_.push_back(run);
      if (blocks.empty() || blocks.back().cells + run.cells > kBlockCells) {
        blocks.push_back({number, number, 0});
      }
      ++blocks.back().end_run;
      blocks.back().cells += run.cells;
    }
  }
  all_blocks_.clear();
  for (const std::vector<Block>& own : blocks_) std::ranges::copy(own, back_inserter(all_blocks_));
  return columns.subspan(columns_before_mine, my_columns);
}

bool HistogramReducer::is_worth_sending_to_all(int64_t histograms) const {
  // To pack, send, add and search a cell, on a network of a few gigabits a second.
  constexpr double kNanosecondsPerCell = 32;
  const double others = group_.size() - 1;
  const double more_copies = others - others / group_.size();
  return static_cast<double>(histograms * bins_) * more_copies * kNanosecondsPerCell <=
         static_cast<double>(call_nanoseconds_);
}

void HistogramReducer::expect(std::vector<GradientSum*> histograms, bool to_all,
                              std::span<GradientSum> totals) {
  histograms_ = std::move(histograms);
  to_all_ = to_all;
  totals_ = as_integers(totals);
  taken_.assign(histograms_.size(), 0);
  if (group_.exchange() == nullptr) return;
  const size_t bytes = histograms_.size() * all_blocks_.size() * kMostBlockBytes +
                       group_.size() * totals_.size_bytes();
  steps_ = static_cast<int64_t>(ceil_div(bytes, Exchange::kRoom));
  if (steps_ > 0) open_packets(0);
}

void HistogramReducer::open_packets(int64_t step) {
  packets_.clear();
  std::byte* room = group_.exchange()->outbox();
  for (const std::vector<Block>& blocks : to_all_ ? std::span(&all_blocks_, 1) : blocks_) {
    room = packets_.emplace_back(std::make_unique<Packet>(*this, blocks, step))->start_at(room);
  }
}

void HistogramReducer::take(GradientSum* slot, const GradientSum* cells) {
  const int64_t histogram = std::ranges::find(histograms_, slot) - histograms_.begin();
  taken_[histogram] = 1;
  for (int owner = 0; owner < std::ssize(packets_); ++owner) {
    Packet& packet = *packets_[owner];
    packet.for_each_task(histogram, [&](int64_t begin, int64_t end) {
      if (keeps(owner)) packet.copy(begin, end, cells);
      if (sends(owner)) packet.write(begin, end, cells);
    });
  }
}

void HistogramReducer::write_packets(const Threads& threads) {
  struct Task {
    Packet* packet;
    int64_t begin;
    int64_t end;
    const GradientSum* cells;
  };
  std::vector<Task> tasks;
  for (int64_t histogram = 0; histogram < std::ssize(histograms_); ++histogram) {
    for (int owner = 0; taken_[histogram] == 0 && owner < std::ssize(packets_); ++owner) {
      if (!sends(owner)) continue;
      packets_[owner]->for_each_task(histogram, [&](int64_t begin, int64_t end) {
        tasks.push_back({packets_[owner].get(), begin, end, histograms_[histogram]});
      });
    }
  }
  threads.run(std::ssize(tasks), [&](int64_t number, int) {
    const Task& task = tasks[number];
    task.packet->write(task.begin, task.end, task.cells);
  });
}

void HistogramReducer::add_up(const Threads& threads) {
  Exchange* exchange = group_.exchange();
  if (exchange == nullptr) return add_up_everywhere();
  const int rank = group_.rank();
  for (int64_t step = 0; step < steps_; ++step) {
    if (step > 0) open_packets(step);
    write_packets(threads);
    std::vector<Exchange::Message> messages(group_.size(), packets_.front()->message());
    std::ranges::transform(packets_, messages.begin(), &Packet::message);
    messages[rank] = messages[rank].first(sizeof(CallHeading));
    messages = exchange->step(messages);
    const Packet& mine = *packets_[to_all_ ? 0 : rank];
    for (int other = 0; other < group_.size(); ++other) {
      if (other == rank) continue;
      const auto heading =
          CallHeading::read(*exchange, other, messages[other], CallHeading::Call::kHistograms);
      if (!mine.matches(heading, messages[other])) refuse_different_calls(rank, other);
    }
    messages.erase(messages.begin() + rank);
    mine.add_totals(messages);
    threads.run_ranges(mine.count(), kTaskBlocks / 2,
                       [&](int64_t begin, int64_t end, int) { mine.add(messages, begin, end); });
  }
  if (!carries_totals() && !totals_.empty()) group_.sum(totals_);
}

void HistogramReducer::add_up_everywhere() {
  std::vector<GradientSum> cells;
  for (const GradientSum* histogram : histograms_) {
    for (const Run run : runs_) {
      cells.insert(cells.end(), histogram + run.first_cell, histogram + run.first_cell + run.cells);
    }
  }
  cells.resize(cells.size() + totals_.size() / 2);
  const std::span<int64_t> totals = as_integers(cells).last(totals_.size());
  std::ranges::copy(totals_, totals.begin());
  group_.sum(as_integers(cells));
  std::ranges::copy(totals, totals_.begin());
  const GradientSum* next = cells.data();
  for (GradientSum* histogram : histograms_) {
    for (const Run run : runs_) {
      std::copy_n(next, run.cells, histogram + run.first_cell);
      next += run.cells;
    }
  }
}

}  // namespace hornbeam
