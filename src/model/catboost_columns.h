#pragma once

#include <map>
#include <unordered_map>

#include "model/catboost_json.h"
#include "model/model.h"

namespace hornbeam::catboost {

// A model's columns, which CatBoost numbers within each kind, and the splits on them.
class Columns {
 public:
  explicit Columns(const Json& features_info);

  // Makes `node` ask what `split` does, so that a row goes right for "yes". The category of a
  // one-hot split joins its column's dictionary.
  void read_split(const Json& split, int32_t node, Tree& tree);

  // Once all splits have been read.
  Schema take_schema();

 private:
  struct Numeric {
    int32_t column;
    bool missing_left;
  };

  int32_t code_of(int32_t column, uint32_t hash);

  Schema schema_;
  std::vector<Numeric> numeric_;
  std::vector<int32_t> categorical_;
  std::unordered_map<uint32_t, std::string> text_by_hash_;
  std::map<std::pair<int32_t, uint32_t>, int32_t> codes_;  // by column and hash
  int64_t text_left_ = int64_t{1} << 28;  // keeps a small file from asking for much memory
};

}  // namespace hornbeam::catboost
