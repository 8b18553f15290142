#pragma once

#include <limits>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "params/params.h"

// The list in param_list.h, as data.
namespace hornbeam {

constexpr int32_t kMostOutputs = 1 << 20;

// How XGBoost's files spell an unset lambdarank_num_pair_per_sample.
constexpr int64_t kUnsetPairCount = std::numeric_limits<uint32_t>::max();

struct AllowedValues {
  double low = -std::numeric_limits<double>::infinity();
  double high = std::numeric_limits<double>::infinity();
  bool includes_low = true;
  bool includes_high = true;
  std::vector<std::string_view> choices;  // for text; empty allows any

  bool admits(double value) const {
    return (includes_low ? value >= low : value > low) &&
           (includes_high ? value <= high : value < high);
  }
};

template <class... Types>
using FieldOfParams = std::variant<Types Params::*...>;

struct Declaration {
  std::string_view section;
  std::string_view name;
  std::string_view alias;
  FieldOfParams<bool, int32_t, int64_t, float, std::string, Device, std::optional<int64_t>,
                std::vector<std::string>, std::vector<float>, std::vector<int32_t>,
                std::vector<std::vector<int32_t>>>
      field;
  AllowedValues allowed;
  std::string_view help;
};

std::span<const Declaration> declarations();

// Null for a name that is not declared.
const Declaration* find_declaration(std::string_view name_or_alias);

// Whether a declared parameter is one of the objective's own.
bool objective_reads(const Params& params, std::string_view parameter);

// The parts of `text` between any of the `separators`, without the empty ones.
std::vector<std::string_view> split_words(std::string_view text, std::string_view separators = " ");

}  // namespace hornbeam
