#include <algorithm>

#include "params/declarations.h"
#include "params/other_spellings.h"

namespace hornbeam {
namespace {

// clang-format off
constexpr EqualParams kEqualParams[] = {
    {"shrinkage_rate", "learning_rate"},
    {"depth", "max_depth"},
    {"lambda_l1 l1_regularization", "reg_alpha"},
    {"lambda_l2 l2_regularization", "reg_lambda"},
    {"min_sum_hessian_in_leaf min_sum_hessian_per_leaf min_sum_hessian min_hessian",
     "min_child_weight"},
    {"min_gain_to_split min_split_gain", "min_split_loss"},
    {"feature_fraction sub_feature", "colsample_bytree"},
    {"feature_fraction_bynode sub_feature_bynode", "colsample_bynode"},
    {"rsm", "colsample_bylevel"},
    {"monotone_constraint mc", "monotone_constraints"},
    {"num_classes", "num_class"},
    {"random_seed", "seed"},
    {"num_threads num_thread nthreads thread_count", "nthread"},
};

constexpr ForeignParams kForeignParams[] = {
    {"loss_function loss objective_type application app distribution",
     "use `objective`, such as `reg:absoluteerror` for the absolute error"},
    {"quantile", "use `quantile_alpha` with `objective=reg:quantileerror`"},
    {"metric metrics metric_types scoring custom_loss", "use `eval_metric`"},
    {"custom_metric feval", "use `eval_metric`, or give a function to `train` as `custom_metric`"},
    {"eval_at ndcg_at ndcg_eval_at map_at map_eval_at",
     "put the position in `eval_metric`, as in `ndcg@5`"},
    {"classes_count", "use `num_class`"},
    {"n_estimators iterations num_iterations num_iteration n_iter max_iter num_tree num_trees "
     "ntrees num_round num_rounds nrounds num_boost_round",
     "give the rounds as an argument: `num_boost_round` of `train`, `n_estimators` of an "
     "estimator, or `--rounds`"},
    {"early_stopping_rounds early_stopping_round early_stopping n_iter_no_change od_wait od_type "
     "od_pval use_best_model validation_fraction eval_fraction",
     "give `early_stopping_rounds` and an evaluation set as arguments of `train` or an estimator"},
    {"tol early_stopping_min_delta", "use `min_delta` of the `EarlyStopping` callback"},
    {"first_metric_only", "use `metric_name` of the `EarlyStopping` callback"},
    {"maximize", "give it as an argument of `train`, `cv` or the `EarlyStopping` callback"},
    {"label_column weight_column group_column query_column sample_weight feature_weights",
     "give it with the data, as `label`, `weight`, `qid` or `feature_weights`"},
    {"callback", "give `callbacks` as an argument of `train` or an estimator"},
    {"warm_start init input_model model_input model_in",
     "give the model to continue from as `xgb_model`"},
    {"shrinkage learn_rate step_size lr", "use `learning_rate`"},
    {"num_leaves num_leaf max_leaf max_leaf_nodes",
     "use `max_leaves` with `grow_policy=lossguide` and `max_depth=0`"},
    {"min_data_in_leaf min_data_per_leaf min_data min_child_samples min_rows",
     "the nearest is `min_samples_leaf`, which counts the rows of each leaf exactly"},
    {"min_samples_split min_weight_fraction_leaf",
     "the nearest is `min_samples_leaf`, a number of rows in each leaf"},
    {"min_impurity_decrease ccp_alpha",
     "the nearest is `min_split_loss`, a gain that is summed over rows"},
    {"l1", "use `reg_alpha`"},
    {"l2", "use `reg_lambda`"},
    {"l2_leaf_reg", "the nearest is `reg_lambda`, which is not scaled by the mean weight"},
    {"max_leaf_output max_tree_output poisson_max_delta_step",
     "the nearest is `max_delta_step`"},
    {"bagging_fraction bagging sub_row max_samples sample_rate",
     "the nearest is `subsample`, which draws rows for every tree"},
    {"bagging_freq subsample_freq sampling_frequency",
     "leave it out: `subsample` draws rows for every tree"},
    {"bootstrap bootstrap_type bagging_temperature data_sample_strategy top_rate other_rate "
     "mvs_reg",
     "the nearest is `subsample` with `sampling_method`"},
    {"max_features", "use `colsample_bynode`, a share of the columns"},
    {"extra_trees extra_tree", "use `random_thresholds=1`"},
    {"max_bins", "use `max_bin`"},
    {"border_count", "use `max_bin`, set one higher"},
    {"one_hot_max_size", "use `max_cat_to_onehot`, set one higher"},
    {"min_data_per_group", "the nearest is `min_cat_weight`, a sum of hessians"},
    {"cat_features cat_feature cat_column categorical_feature categorical_features "
     "categorical_column",
     "give the columns a categorical type, or `c` in `feature_types`"},
    {"ignored_features ignore_column ignore_feature blacklist", "drop the columns from the data"},
    {"zero_as_missing", "give `missing=0` with the data"},
    {"class_weight class_weights auto_class_weights is_unbalance unbalance unbalanced_sets",
     "give each row its class's weight, or use `scale_pos_weight` for two classes"},
    {"monotonic_cst", "use `monotone_constraints`"},
    {"interaction_cst", "use `interaction_constraints`"},
    {"boosting boost boosting_type",
     "leave it out for plain boosting; use `rate_drop` for DART, and `num_parallel_tree` for a "
     "forest"},
    {"drop_rate", "use `rate_drop`"},
    {"uniform_drop", "use `sample_type`"},
    {"lambdarank_truncation_level", "use `lambdarank_num_pair_per_sample`"},
    {"lambdarank_norm", "use `lambdarank_normalization`"},
    {"lambdarank_position_bias_regularization", "the nearest is `lambdarank_unbiased`"},
    {"label_gain", "give the gains as labels, with `ndcg_exp_gain=false`"},
    {"bagging_seed bagging_fraction_seed feature_fraction_seed data_random_seed "
     "data_seed drop_seed extra_seed objective_seed",
     "use `seed`"},
    {"device_type task_type devices gpu_device_id gpu_device_id_list gpu_platform_id num_gpu",
     "use `device`, such as `cuda:0`"},
    {"deterministic", "leave it out: training is always deterministic"},
    {"allow_const_label approx_on_full_history auc_mu_weights bagging_by_query "
     "best_model_min_trees bin_construct_sample_cnt cegb_penalty_feature_coupled "
     "cegb_penalty_feature_lazy cegb_penalty_split cegb_tradeoff class_names combinations_ctr "
     "counter_calc_method criterion ctr_description ctr_history_unit ctr_leaf_count_limit "
     "ctr_target_border_count dictionaries diffusion_temperature embedding_features fair_c "
     "feature_border_type feature_calcers feature_contri feature_contrib feature_penalty "
     "final_ctr_computation_mode first_feature_use_penalties fixed_binary_splits "
     "fold_len_multiplier fold_permutation_block forced_splits forced_splits_file "
     "forced_splits_filename forcedbins_filename forcedsplits_filename has_time input_borders "
     "langevin leaf_estimation_backtracking leaf_estimation_iterations leaf_estimation_method "
     "linear_lambda linear_tree linear_trees max_bin_by_feature max_ctr_complexity max_drop "
     "mc_method mc_penalty min_data_in_bin model_shrink_mode model_shrink_rate model_size_reg "
     "monotone_constraining_method monotone_constraints_method monotone_penalty "
     "monotone_splits_penalty ms_penalty multi_error_top_k nan_mode neg_bagging "
     "neg_bagging_fraction neg_sub_row neg_subsample num_grad_quant_bins oob_score path_smooth "
     "penalties_coefficient per_feature_ctr per_float_feature_quantization "
     "per_object_feature_penalties pos_bagging pos_bagging_fraction pos_sub_row pos_subsample "
     "posterior_sampling quant_train_renew_leaf random_score_type random_strength "
     "refit_decay_rate reg_sqrt sampling_unit score_function sigmoid simple_ctr "
     "stochastic_rounding subsample_for_bin target_border text_features text_processing "
     "tokenizers tree_learner tree_learner_type tree_type use_missing use_quantized_grad "
     "xgboost_dart_mode",
     ""},
};
// clang-format on

}  // namespace

std::span<const ForeignParams> foreign_params() { return kForeignParams; }

std::span<const EqualParams> equal_params() { return kEqualParams; }

std::string_view our_name_for(std::string_view name) {
  for (const auto& [names, ours] : kEqualParams) {
    if (names.find(name) != names.npos && std::ranges::count(split_words(names), name) > 0)
      return ours;
  }
  return name;
}

}  // namespace hornbeam
