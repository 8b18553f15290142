#include "params/other_spellings.h"

#include <algorithm>
#include <limits>
#include <optional>

#include "base/number_text.h"
#include "params/declarations.h"

namespace hornbeam {
namespace {

using Settings = std::vector<Setting>;

constexpr IdleParam kIdleParams[] = {
    {"seed_per_iteration", false, "random numbers always follow from the seed and the round"},
    {"fail_on_invalid_gpu_id", false, "a GPU that does not exist is always an error"},
    {"sparse_threshold", false, "the layout of the data does not change the model"},
    {"opt_dense_col", false, "the layout of the data does not change the model"},
    {"debug_synchronize", false, "workers always hold the same trees"},
    {"num_feature", false, "the number of columns comes from the data"},
    {"use_rmm", false, "Hornbeam manages GPU memory itself"},
    {"use_cuda_async_pool", false, "Hornbeam manages GPU memory itself"},
    {"predictor", true, "`device` says where to predict"},
    {"n_gpus", true, "`device` chooses the GPU"},
    {"sketch_eps", true, "`max_bin` sets the number of bins"},
    {"single_precision_histogram", true, "histograms are exact"},
    {"deterministic_histogram", true, "training is always deterministic"},
    {"use_label_encoder", true, "classifiers take any labels"},
    {"verbose", true, "`verbosity` silences warnings, and `fit` takes a `verbose` of its own"},
    {"max_row_perbatch", false, "the layout of the data does not change the model"},
};

struct GrowerName {
  std::string_view name;
  const char* tree_method;
  bool uses_gpu;
};

constexpr GrowerName kGrowerNames[] = {
    {"grow_colmaker", "exact", false},          {"grow_histmaker", "approx", false},
    {"grow_quantile_histmaker", "hist", false}, {"grow_gpu_hist", "hist", true},
    {"grow_gpu_approx", "approx", true},
};

Settings choose_method(const char* tree_method, bool uses_gpu, const Params& params) {
  Settings settings{{"tree_method", tree_method}};
  if (uses_gpu && !params.device.is_cuda()) settings.push_back({"device", "cuda"});
  return settings;
}

[[noreturn]] void refuse(const Setting& setting, std::string_view reason) {
  throw InputError(setting.name, "=", setting.value, " is not supported: ", reason);
}

// Nothing for a list of updaters that change existing trees.
std::optional<Settings> respell_updater(const Setting& setting, const Params& params) {
  std::optional<Settings> settings;
  const auto names = split_words(setting.value, ", ");
  for (const std::string_view name : names) {
    const auto* grower = std::ranges::find(kGrowerNames, name, &GrowerName::name);
    if (grower != std::end(kGrowerNames)) {
      settings = choose_method(grower->tree_method, grower->uses_gpu, params);
    } else if (name != "refresh" && name != "prune" && !is_linear_updater(setting.value)) {
      refuse(setting,
             "the updaters are refresh, prune, shotgun, coord_descent and XGBoost's grow_ names");
    }
  }
  if (settings && std::ranges::count(names, "refresh") > 0) {
    refuse(setting, "refresh the trees afterwards, with process_type=update");
  }
  return settings;
}

// Nothing for a setting that is not an old spelling.
std::optional<Settings> respell_old(const Setting& setting, const Params& params) {
  const auto& [name, value] = setting;
  if (name == "objective" && value == "reg:linear") return Settings{{name, "reg:squarederror"}};
  if (name == "tree_method" && value == "gpu_hist") return choose_method("hist", true, params);
  if (name == "device" && (value == "gpu" || value.starts_with("gpu:"))) {
    return Settings{{name, "cuda" + value.substr(3)}};
  }
  if (name == "gpu_id") {
    const auto ordinal = parse_integer(value);
    if (!ordinal) throw InputError("parameter gpu_id must be an integer, not '", value, "'");
    return Settings{{"device", *ordinal < 0 ? device_text(params.device) : "cuda:" + value}};
  }
  if (name == "silent") {
    return Settings{
        {"verbosity", value == "0" || value == "False" || value == "false" ? "1" : "0"}};
  }
  if (name == "num_pairsample") {
    return Settings{{"lambdarank_pair_method", "mean"}, {"lambdarank_num_pair_per_sample", value}};
  }
  if (name == "updater") return respell_updater(setting, params);
  return std::nullopt;
}

// XGBoost spells "unset" as the largest value of a parameter's unsigned type.
bool is_unset_marker(const Setting& setting) {
  return (setting.name == "lambdarank_num_pair_per_sample" &&
          setting.value == std::to_string(kUnsetPairCount)) ||
         (setting.name == "max_cached_hist_node" &&
          setting.value == std::to_string(std::numeric_limits<uint64_t>::max()));
}

}  // namespace

std::span<const IdleParam> idle_params() { return kIdleParams; }

Settings respell(const Setting& setting, const Params& params, std::vector<std::string>& warnings) {
  const auto& [name, value] = setting;
  if (name == "device" && value.starts_with("sycl")) refuse(setting, "use cpu or cuda");
  if (name == "default_direction") {
    if (value != "learn") refuse(setting, "the way of missing values is always learnt");
    return {};
  }
  if (is_unset_marker(setting)) return {{name, param_text(Params(), name)}};
  if (const auto* idle = std::ranges::find(kIdleParams, name, &IdleParam::name);
      idle != std::end(kIdleParams)) {
    if (idle->warns) {
      warnings.push_back(join_text("parameter ", name, " is not used: ", idle->reason));
    }
    return {};
  }

  auto settings = respell_old(setting, params);
  if (!settings) return {setting};
  std::string warning = name + "=" + value + " is an old spelling; use";
  for (const Setting& current : *settings) warning += " " + current.name + "=" + current.value;
  warnings.push_back(warning);
  if (name == "updater") settings->push_back({name, ""});
  return *settings;
}

}  // namespace hornbeam
