#pragma once

#include "model/imported_model.h"
#include "model/lightgbm_text.h"

namespace hornbeam::lightgbm {

// A tree whose numeric splits have no thresholds yet, since those depend on all the column's edges.
struct TreeWithEdges {
  ImportedTree tree;
  std::vector<double> edges;  // for each node; a value below it goes left

  // At some numeric split, zero goes the way of missing values and not that of its neighbours.
  bool zero_is_missing = false;
  // At some numeric split, zero and missing values go different ways.
  bool zero_is_present = false;
};

// Reads the trees of one file.
class TreeReader {
 public:
  TreeReader(const Schema& schema, size_t file_size);

  // The leaves are multiplied by `scale`.
  TreeWithEdges read(const Section& section, double scale);

 private:
  struct Splits;

  void add_split(const Splits& splits, int32_t split, int32_t node, TreeWithEdges& result);
  void add_category(int64_t code, int32_t node, Tree& tree);

  const Schema& schema_;
  int64_t codes_left_;  // keeps a small file from asking for much memory
};

}  // namespace hornbeam::lightgbm
