#pragma once

// The one declaration of each training parameter, from which Params, the parser, the saved
// configuration and docs/parameters.md all follow:
//
//   X(section, type, name, default, allowed values, alias, help)
//
// The section is where XGBoost's configuration keeps the parameter. declarations.h has the rules
// for allowed values, which a list applies to each of its items.

// clang-format off
#define HB_EACH_PARAM(X)                                                                           \
  X(learner_train_param, std::string, objective, "reg:squarederror", an_objective(), "",           \
    "The loss to minimise.")                                                                       \
  X(metrics, std::vector<std::string>, eval_metric, {}, anything(), "",                            \
    "Metrics for the evaluation sets. Each setting adds one. Unset, the objective chooses.")       \
  X(learner_train_param, bool, disable_default_eval_metric, false, anything(), "",                 \
    "Leave out the objective's own metric.")                                                       \
  X(learner_model_param, int32_t, num_class, 0, between(0, kMostOutputs), "",                      \
    "The number of classes, for the `multi:` objectives.")                                         \
  X(learner_model_param, int32_t, num_target, 1, between(1, kMostOutputs), "",                     \
    "The number of targets. It is taken from the label.")                                          \
  X(learner_model_param, std::vector<float>, base_score, {}, anything(), "",                       \
    "The prediction before any tree, on the scale of the response: one value, or one per "         \
    "output. Unset, it is estimated from the label.")                                              \
  X(learner_model_param, bool, boost_from_average, true, anything(), "",                           \
    "Estimate `base_score`. Setting `base_score` turns this off.")                                 \
  X(learner_train_param, std::string, booster, "gbtree", one_of("gbtree dart gblinear"), "",       \
    "The first two grow trees, and take the dropout parameters. `gblinear` fits a linear model.")  \
  X(learner_train_param, std::string, multi_strategy, "one_output_per_tree",                       \
    one_of("one_output_per_tree multi_output_tree"), "",                                           \
    "With several outputs, grow a tree for each, or one tree with a vector in each leaf.")         \
  X(learner_train_param, std::string, xgboost_version, "3.4", one_of("3.4 3.5"), "",               \
    "The oldest XGBoost that must read the categories in saved models. 3.5 reads both forms, but " \
    "warns about the older. XGBoost does not have this parameter.")                                \
                                                                                                   \
  X(generic_param, Device, device, {}, anything(), "",                                             \
    "Where to train and predict. The model does not depend on it.")                                \
  X(generic_param, int32_t, nthread, 0, anything(), "n_jobs",                                      \
    "CPU threads; 0 or less is all cores, or OMP_NUM_THREADS. The model does not depend on it.")   \
  X(generic_param, int64_t, seed, 0, anything(), "random_state",                                   \
    "The seed of all sampling.")                                                                   \
  X(generic_param, int32_t, verbosity, 1, between(0, 3), "",                                       \
    "0 silences warnings.")                                                                        \
  X(generic_param, bool, validate_parameters, true, anything(), "",                                \
    "Warn about unknown parameter names.")                                                         \
                                                                                                   \
  X(gbtree_train_param, std::string, tree_method, "auto", one_of("auto hist approx exact"), "",    \
    "All run on histograms. `exact` takes a bin per distinct value, up to 65,536.")                \
  X(gbtree_model_param, int32_t, num_parallel_tree, 1, at_least(1), "",                            \
    "Trees per round and output. More than one boosts random forests.")                            \
  X(gbtree_train_param, std::string, process_type, "default", one_of("default update"), "",        \
    "`update` passes a model's trees through `updater` and grows none.")                           \
  X(gbtree_train_param, std::string, updater, "", anything(), "",                                  \
    "With `process_type=update`: `refresh` recomputes the trees' statistics on new data, and "     \
    "`prune` removes splits that gain less than `gamma`. Join several with commas.")               \
                                                                                                   \
  X(tree_train_param, float, learning_rate, 0.3F, at_least(0), "eta",                              \
    "What each new tree's leaf values are multiplied by. For `gblinear` the default is 0.5.")      \
  X(tree_train_param, int32_t, max_depth, 6, at_least(0), "",                                      \
    "The deepest a tree may grow. 0 is no limit.")                                                 \
  X(tree_train_param, int32_t, max_leaves, 0, at_least(0), "",                                     \
    "The most leaves in a tree. 0 is no limit.")                                                   \
  X(tree_train_param, int32_t, max_bin, 256, between(2, 65536), "",                                \
    "The most bins for a numeric column.")                                                         \
  X(tree_train_param, std::string, grow_policy, "depthwise",                                       \
    one_of("depthwise lossguide symmetric"), "",                                                   \
    "Split level by level, or the leaf with the largest gain first, or give all nodes of a level " \
    "the same split. All obey `max_depth`. XGBoost does not have `symmetric`.")                    \
  X(tree_train_param, float, min_child_weight, 1, at_least(0), "",                                 \
    "The least sum of hessians in a leaf.")                                                        \
  X(tree_train_param, int32_t, min_samples_leaf, 0, at_least(0), "",                               \
    "The fewest rows in a leaf. XGBoost does not have this parameter.")                            \
  X(tree_train_param, float, min_split_loss, 0, at_least(0), "gamma",                              \
    "The least gain of a split.")                                                                  \
  X(tree_train_param, float, reg_lambda, 1, at_least(0), "lambda",                                 \
    "The L2 penalty on leaf weights. For `gblinear` the default is 0.")                            \
  X(tree_train_param, float, reg_alpha, 0, at_least(0), "alpha",                                   \
    "The L1 penalty on leaf weights.")                                                             \
  X(tree_train_param, float, max_delta_step, 0, at_least(0), "",                                   \
    "The largest magnitude of a leaf weight. 0 is no limit.")                                      \
  X(tree_train_param, float, subsample, 1, between(0, 1), "",                                      \
    "The share of rows drawn for each tree.")                                                      \
  X(tree_train_param, std::string, sampling_method, "uniform", one_of("uniform gradient_based"),   \
    "", "Draw rows alike, or favour those with large gradients.")                                  \
  X(tree_train_param, bool, leaves_from_all_rows, false, anything(), "",                           \
    "With `subsample`, choose splits from the rows drawn, but leaf values from all rows. XGBoost " \
    "does not have this parameter.")                                                               \
  X(tree_train_param, float, colsample_bytree, 1, between(0, 1), "",                               \
    "The share of columns drawn for each tree.")                                                   \
  X(tree_train_param, float, colsample_bylevel, 1, between(0, 1), "",                              \
    "The share of the tree's columns drawn for each level.")                                       \
  X(tree_train_param, float, colsample_bynode, 1, between(0, 1), "",                               \
    "The share of the level's columns drawn for each node.")                                       \
  X(tree_train_param, std::vector<int32_t>, monotone_constraints, {}, between(-1, 1), "",          \
    "For each column, whether predictions must rise with it (1), fall with it (-1) or are free "   \
    "(0), as in `(1,0,-1)`.")                                                                      \
  X(tree_train_param, std::vector<std::vector<int32_t>>, interaction_constraints, {}, at_least(0), \
    "", "Groups of columns that may share a path from root to leaf, as in `[[0,1],[2,3]]`.")       \
  X(tree_train_param, std::vector<std::vector<int32_t>>, column_sums, {}, at_least(0), "",         \
    "Sets of two or three numeric columns on whose sums the trees may split, as in `[[0,1]]`. "    \
    "XGBoost does not have this parameter.")                                                       \
  X(tree_train_param, std::vector<std::vector<int32_t>>, column_differences, {}, at_least(0), "",  \
    "The same for pairs of columns, and the first less the second.")                               \
  X(tree_train_param, std::vector<std::vector<int32_t>>, column_ratios, {}, at_least(0), "",       \
    "The same for pairs of columns, and the first divided by the second.")                         \
  X(tree_train_param, int64_t, max_cat_to_onehot, 4294967295, between(1, 4294967295), "",          \
    "A column with fewer categories than this is split one category against the rest. In any "     \
    "other, the categories are sorted and split in two. With `cat_smooth`, `cat_l2` or "           \
    "`min_cat_weight` the default is 4.")                                                          \
  X(tree_train_param, int32_t, max_cat_threshold, 64, at_least(1), "",                             \
    "How many of a column's sorted categories are tried from each end.")                           \
  X(tree_train_param, float, cat_smooth, 0, at_least(0), "",                                       \
    "Added to `reg_lambda` when categories are sorted, which keeps light ones from the ends. "     \
    "XGBoost does not have this parameter.")                                                       \
  X(tree_train_param, float, cat_l2, 0, at_least(0), "",                                           \
    "Added to `reg_lambda` in the gain of a split of sorted categories, which otherwise wins "     \
    "too often. XGBoost does not have this parameter.")                                            \
  X(tree_train_param, float, min_cat_weight, 0, at_least(0), "",                                   \
    "Sorted categories with a smaller sum of hessians in a node stay together. XGBoost does not "  \
    "have this parameter.")                                                                        \
  X(tree_train_param, int32_t, random_thresholds, 0, at_least(0), "",                              \
    "Try only this many thresholds of a numeric column in each node, drawn evenly over the "       \
    "node's rows. 0 tries all. XGBoost does not have this parameter.")                             \
  X(tree_train_param, float, multi_projection_ratio, 1, above_and_at_most(0, 1), "",               \
    "With `multi_output_tree`, find splits from this share of as many random mixtures of the "     \
    "outputs. Leaf values still come from all outputs.")                                           \
  X(tree_train_param, bool, refresh_leaf, true, anything(), "",                                    \
    "Whether the `refresh` updater also recomputes leaf values.")                                  \
  X(hist_train_param, int64_t, max_cached_hist_node, 65536, at_least(1), "",                       \
    "The most nodes whose histograms are kept at once. The model does not depend on it.")          \
                                                                                                   \
  X(linear_train_param, std::string, feature_selector, "cyclic",                                   \
    one_of("cyclic shuffle random greedy thrifty"), "",                                            \
    "The order in which `gblinear` updates its columns in a round.")                               \
  X(coordinate_param, int32_t, top_k, 0, at_least(0), "",                                          \
    "The most columns that `greedy` and `thrifty` update in a round. 0 is all.")                   \
  X(gblinear_train_param, float, tolerance, 0, at_least(0), "",                                    \
    "`gblinear` stops changing once a round would move no weight by more than this.")              \
                                                                                                   \
  X(dart_train_param, float, rate_drop, 0, between(0, 1), "",                                      \
    "The share of trees dropped in a round.")                                                      \
  X(dart_train_param, float, skip_drop, 0, between(0, 1), "",                                      \
    "The probability that a round drops nothing.")                                                 \
  X(dart_train_param, bool, one_drop, false, anything(), "",                                       \
    "Drop at least one tree in each round that is not skipped.")                                   \
  X(dart_train_param, std::string, sample_type, "uniform", one_of("uniform weighted"), "",         \
    "Drop trees alike, or in proportion to their weights.")                                        \
  X(dart_train_param, std::string, normalize_type, "tree", one_of("tree forest"), "",              \
    "A new tree weighs as much as one dropped tree, or as all of them.")                           \
                                                                                                   \
  X(reg_loss_param, float, scale_pos_weight, 1, at_least(0), "",                                   \
    "Multiplies the weight of rows whose label is 1.")                                             \
  X(quantile_loss_param, std::vector<float>, quantile_alpha, {}, between(0, 1), "",                \
    "The quantiles that `reg:quantileerror` predicts, ascending.")                                 \
  X(expectile_loss_param, std::vector<float>, expectile_alpha, {}, between(0, 1), "",              \
    "The expectiles that `reg:expectileerror` predicts, ascending.")                               \
  X(tweedie_regression_param, float, tweedie_variance_power, 1.5F, at_least_and_below(1, 2), "",   \
    "For `reg:tweedie`: near 1 it is like Poisson, near 2 like gamma.")                            \
  X(pseudo_huber_param, float, huber_slope, 1, above(0), "",                                       \
    "The error at which `reg:pseudohubererror` turns from quadratic to linear.")                   \
  X(aft_loss_param, std::string, aft_loss_distribution, "normal",                                  \
    one_of("normal logistic extreme"), "", "The distribution of log time for `survival:aft`.")     \
  X(aft_loss_param, float, aft_loss_distribution_scale, 1, above(0), "",                           \
    "The scale of that distribution.")                                                             \
                                                                                                   \
  X(lambdarank_param, std::string, lambdarank_pair_method, "topk", one_of("topk mean"), "",        \
    "Pair each top document with all below it, or draw partners for every document.")              \
  X(lambdarank_param, std::optional<int64_t>, lambdarank_num_pair_per_sample, {},                  \
    between(1, kUnsetPairCount), "",                                                               \
    "The top documents for `topk`, or the partners for `mean`. Unset, they are 32 and 1.")         \
  X(lambdarank_param, bool, lambdarank_normalization, true, anything(), "",                        \
    "Normalise the gradients of each query.")                                                      \
  X(lambdarank_param, bool, lambdarank_score_normalization, true, anything(), "",                  \
    "Divide a pair's weight by the gap between its scores.")                                       \
  X(lambdarank_param, bool, lambdarank_unbiased, false, anything(), "",                            \
    "Estimate and remove the position bias of clicks.")                                            \
  X(lambdarank_param, float, lambdarank_bias_norm, 1, at_least(0), "",                             \
    "The p of the Lp norm that regularises the position bias.")                                    \
  X(lambdarank_param, bool, ndcg_exp_gain, true, anything(), "",                                   \
    "The gain in NDCG is 2^label - 1, for labels up to 31, rather than the label.")
// clang-format on
