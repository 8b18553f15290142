#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/memory.h"

namespace hornbeam {

// The training parameters, under XGBoost's names.
struct Params {
  std::string objective = "reg:squarederror";
  std::vector<std::string> eval_metric;
  int32_t num_class = 0;
  int32_t num_target = 1;
  Device device;
  int32_t nthread = 0;
  int64_t seed = 0;
  int32_t verbosity = 1;
  std::string tree_method = "auto";
  std::string booster = "gbtree";
  std::vector<float> base_score;
  bool boost_from_average = true;
  int32_t num_parallel_tree = 1;
  std::string multi_strategy = "one_output_per_tree";
  bool disable_default_eval_metric = false;
  std::string updater;
  std::string process_type = "default";
  bool refresh_leaf = true;

  float learning_rate = 0.3F;
  int32_t max_depth = 6;
  int32_t max_leaves = 0;
  int32_t max_bin = 256;
  std::string grow_policy = "depthwise";
  float min_child_weight = 1;
  int32_t min_samples_leaf = 0;
  float min_split_loss = 0;
  float reg_lambda = 1;
  float reg_alpha = 0;
  std::optional<float> max_delta_step;  // unset: 0.7 for count:poisson, otherwise 0
  float subsample = 1;
  std::string sampling_method = "uniform";
  float colsample_bytree = 1;
  float colsample_bylevel = 1;
  float colsample_bynode = 1;
  std::vector<int32_t> monotone_constraints;
  std::vector<std::vector<int32_t>> interaction_constraints;
  int32_t max_cat_to_onehot = 4;
  int32_t max_cat_threshold = 64;
  int32_t max_cached_hist_node = 65536;

  float rate_drop = 0;
  float skip_drop = 0;
  bool one_drop = false;
  std::string sample_type = "uniform";
  std::string normalize_type = "tree";

  float scale_pos_weight = 1;
  std::vector<float> quantile_alpha;
  std::vector<float> expectile_alpha;
  float tweedie_variance_power = 1.5F;
  float huber_slope = 1;
  std::string aft_loss_distribution = "normal";
  float aft_loss_distribution_scale = 1;
  std::string lambdarank_pair_method = "topk";
  std::optional<int64_t> lambdarank_num_pair_per_sample;
  bool lambdarank_normalization = true;
  bool lambdarank_score_normalization = true;
  bool lambdarank_unbiased = false;
  float lambdarank_bias_norm = 1;
  bool ndcg_exp_gain = true;

  float delta_step_limit() const {
    return max_delta_step.value_or(objective == "count:poisson" ? 0.7F : 0.0F);
  }

  bool operator==(const Params&) const = default;
};

}  // namespace hornbeam
