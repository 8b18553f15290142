#include <cstdlib>
#include <map>

#include "base/files.h"
#include "base/number_text.h"
#include "model/document.h"
#include "model/model_params.h"
#include "model_samples.h"
#include "params/other_spellings.h"
#include "params/settings.h"
#include "params/value_text.h"

namespace hornbeam {
namespace {

Params parsed(const std::vector<Setting>& settings) {
  Params params;
  set_params(params, settings);
  return params;
}

// Every parameter differs from its default.
Params unusual_params() {
  const std::map<std::string_view, std::string> special{
      {"eval_metric", "ndcg@3-,auc"},   {"device", "cuda:2"},
      {"updater", "refresh,prune"},     {"monotone_constraints", "(1,0,-1)"},
      {"base_score", "[0.1,0.9]"},      {"interaction_constraints", "[[0,1],[2]]"},
      {"column_sums", "[[0,1,2]]"},     {"column_differences", "[[0,1]]"},
      {"column_ratios", "[[1,0]]"},     {"max_bin", "65536"},
      {"tweedie_variance_power", "1.1"}};
  Params params;
  for (const Declaration& declared : declarations()) {
    const std::string usual = value_text(declared, Params());
    std::vector<std::string> candidates{"0.7", "2", "0", "1"};
    if (!declared.allowed.choices.empty()) candidates = {std::string(declared.allowed.choices[1])};
    if (special.contains(declared.name)) candidates = {special.at(declared.name)};
    for (const std::string& text : candidates) {
      if (!refuses([&] { read_value(declared, text, params); }, {}) &&
          value_text(declared, params) != usual) {
        break;
      }
    }
    EXPECT_NE(value_text(declared, params), usual) << declared.name;
  }
  return params;
}

TEST(Params, ReadsPythonsSpellings) {
  const Params params = parsed({{"eta", "1e-2"},
                                {"max_depth", "6.0"},
                                {"max_bin", "1e3"},
                                {"random_state", "-9223372036854775808"},
                                {"one_drop", "True"},
                                {"refresh_leaf", "0"},
                                {"lambda", "1e-60"},
                                {"monotone_constraints", "(1, -1,0,)"},
                                {"interaction_constraints", "[[0, 1], (2,), []]"},
                                {"quantile_alpha", "[0.1 0.9]"},
                                {"expectile_alpha", "0.25"},
                                {"base_score", "0.5"},
                                {"eval_metric", "auc"},
                                {"eval_metric", "error@0.7"},
                                {"eval_metric", "auc"},
                                {"device", "cuda:1"}});
  EXPECT_EQ(params.learning_rate, 0.01F);
  EXPECT_EQ(params.max_depth, 6);
  EXPECT_EQ(params.max_bin, 1000);
  EXPECT_EQ(params.seed, INT64_MIN);
  EXPECT_TRUE(params.one_drop);
  EXPECT_FALSE(params.refresh_leaf);
  EXPECT_EQ(params.reg_lambda, 0);
  EXPECT_EQ(params.monotone_constraints, (std::vector{1, -1, 0}));
  EXPECT_EQ(params.interaction_constraints, (std::vector<std::vector<int32_t>>{{0, 1}, {2}, {}}));
  EXPECT_EQ(params.quantile_alpha, (std::vector{0.1F, 0.9F}));
  EXPECT_EQ(params.expectile_alpha, std::vector{0.25F});
  EXPECT_FALSE(params.boost_from_average);
  EXPECT_EQ(params.eval_metric, (std::vector<std::string>{"auc", "error@0.7"}));
  EXPECT_EQ(params.device.cuda_ordinal, 1);
}

TEST(Params, BadValuesAreNamedAndChangeNothing) {
  const std::vector<std::array<std::string, 3>> cases{
      {"eta", "-1", "at least 0"},
      {"eta", "nan", "finite"},
      {"gamma", "1e39", "finite"},
      {"subsample", "0,5", "from 0 to 1"},
      {"max_depth", "2.5", "an integer"},
      {"max_depth", "4294967297", "an integer"},
      {"max_bin", "65537", "from 2 to 65536"},
      {"tweedie_variance_power", "2", "from 1 to below 2"},
      {"huber_slope", "0", "above 0"},
      {"one_drop", "maybe", "true or false"},
      {"grow_policy", "leafwise", "depthwise, lossguide"},
      {"objective", "binary", "binary:logistic"},
      {"monotone_constraints", "(2)", "from -1 to 1"},
      {"interaction_constraints", "[0,1]", "list of lists"},
      {"interaction_constraints", "[[0,1],[2]", "list of lists"},
      {"device", "cuda:-1", "cuda:<ordinal>"},
      {"device", "sycl:gpu", "not supported"},
      {"multi_projection_ratio", "1.5", "from 0 to 1"},
      {"updater", "grow_quickly", "not supported"},
      {"default_direction", "left", "not supported"}};
  for (const auto& entry : cases) {
    const std::vector<Setting> settings{{"seed", "5"}, {entry[0], entry[1]}};
    Params params;
    EXPECT_TRUE(refuses([&] { set_params(params, settings); }, {entry[0], entry[1], entry[2]}));
    EXPECT_EQ(params, Params());
  }
}

TEST(Params, OtherLibrariesNamesAreRefused) {
  for (const ForeignParams& foreign : foreign_params()) {
    for (const std::string_view word : split_words(foreign.names)) {
      const std::string name(word);
      EXPECT_TRUE(refuses([&] { parsed({{name, "1"}, {"validate_parameters", "0"}}); },
                          {name, std::string(foreign.advice)}));
    }
  }
}

TEST(Params, UnknownNamesGetTheNearestName) {
  Warnings warnings;
  EXPECT_EQ(parsed({{"max_dept", "3"}, {"lamda", "2"}, {"zzzz", "1"}}), Params());
  EXPECT_EQ(warnings.messages,
            (std::vector<std::string>{
                "unknown parameter 'max_dept' is not used; did you mean 'max_depth'?",
                "unknown parameter 'lamda' is not used; did you mean 'lambda'?",
                "unknown parameter 'zzzz' is not used"}));
  parsed({{"zzzz", "1"}, {"validate_parameters", "False"}, {"sparse_threshold", "0.5"}});
  parsed({{"zzzz", "1"}, {"silent", "1"}});
  EXPECT_EQ(warnings.messages.size(), 3);
}

TEST(Params, OldSpellingsWorkWithAWarning) {
  const std::vector<std::pair<std::vector<Setting>, std::vector<Setting>>> cases{
      {{{"tree_method", "gpu_hist"}}, {{"tree_method", "hist"}, {"device", "cuda"}}},
      {{{"gpu_id", "1"}, {"tree_method", "gpu_hist"}},
       {{"tree_method", "hist"}, {"device", "cuda:1"}}},
      {{{"tree_method", "gpu_hist"}, {"gpu_id", "-1"}},
       {{"tree_method", "hist"}, {"device", "cuda"}}},
      {{{"device", "gpu:3"}}, {{"device", "cuda:3"}}},
      {{{"objective", "reg:linear"}}, {}},
      {{{"predictor", "cpu_predictor"}}, {}},
      {{{"updater", "grow_colmaker,prune"}}, {{"tree_method", "exact"}}}};
  for (const auto& [old, current] : cases) {
    const Warnings warnings;
    EXPECT_EQ(parsed(old), parsed(current)) << old[0].name;
    EXPECT_EQ(warnings.messages.size(), old.size());
  }
}

TEST(Params, EveryValueReadsBackFromItsText) {
  for (Params params : {Params(), unusual_params()}) {
    params.linear_learning_rate = params.learning_rate;  // as whenever they are given
    params.linear_lambda = params.reg_lambda;
    std::vector<Setting> settings;
    for (const Declaration& declared : declarations()) {
      settings.push_back({std::string(declared.name), param_text(params, declared.name)});
    }
    EXPECT_EQ(parsed(settings), params);
  }
}

TEST(Config, KeepsEveryParameterUnderEveryObjective) {
  // Only a linear model's configuration has these, which test_linear.py checks.
  Params for_trees = unusual_params();
  for_trees.feature_selector = Params().feature_selector;
  for_trees.top_k = 0;
  for_trees.tolerance = 0;
  for (Params params : {Params(), for_trees}) {
    for (const std::string_view objective : find_declaration("objective")->allowed.choices) {
      params.objective = objective;
      if (params.max_delta_step) params.max_delta_step = 0.25F;
      Params loaded = parsed({{"eval_metric", "mae"}, {"gamma", "3"}});
      load_config(save_config(params, {}), loaded);
      EXPECT_EQ(loaded, params) << objective;
    }
  }
}

TEST(Config, ShowsAnEstimatedBaseScoreButDoesNotReadIt) {
  const std::string json = save_config({}, {.base_score = {2.5F}});
  const Document learner = parse_document(json, ModelFormat::kJson).object("learner");
  EXPECT_EQ(learner.object("learner_model_param").text("base_score"), "[2.5E0]");
  EXPECT_EQ(learner.object("gradient_booster").object("tree_train_param").text("eta"),
            "0.300000012");
  Params params;
  load_config(json, params);
  EXPECT_EQ(params, Params());
}

TEST(Config, ReadsEachVersionOfXgboost) {
  for (const auto& folder : std::filesystem::directory_iterator(kXgboostFixtures)) {
    if (!folder.is_directory()) continue;
    const Warnings warnings;
    Params params;
    load_config(read_file(folder.path() / "config.json"), params);
    EXPECT_EQ(params.rate_drop, 0.9F) << folder;
    EXPECT_EQ(params.max_depth, 2) << folder;
    EXPECT_EQ(params.updater, "") << folder;
    EXPECT_TRUE(warnings.messages.empty()) << folder;
  }
  Params params;
  EXPECT_TRUE(refuses([&] { load_config("{\"learner\":", params); }, {"configuration", "cut off"}));
}

TEST(Config, AModelRestoresItsObjective) {
  const Params trained =
      parsed({{"objective", "reg:quantileerror"}, {"quantile_alpha", "[0.1,0.9]"}});
  Model model;
  record_objective(parsed({{"objective", "reg:tweedie"}}), model);
  record_objective(trained, model);
  EXPECT_EQ(model.objective_params.size(), 1);
  Params params;
  restore_params(model, params);
  EXPECT_EQ(params, trained);
}

std::string default_cell(const Declaration& declared) {
  std::string text = value_text(declared, Params());
  if (text.empty() || text == "()") return "unset";
  const bool is_whole = text.find_first_not_of("0123456789") == std::string::npos;
  if (const auto number = parse_float(text); number && !is_whole) text = shortest_text(*number);
  if (std::holds_alternative<bool Params::*>(declared.field)) text = text == "1" ? "true" : "false";
  return "`" + text + "`";
}

std::string values_cell(const Declaration& declared) {
  if (declared.name == "device") return "`cpu`, `cuda`, `cuda:<ordinal>`";
  std::string cell;
  for (const std::string_view choice : declared.allowed.choices) {
    cell += join_text(cell.empty() ? "`" : ", `", choice, "`");
  }
  return cell.empty() ? describe_allowed(declared) : cell;
}

std::string generated_reference() {
  // Each heading comes before the first parameter of a section.
  std::map<std::string_view, std::string_view> headings{
      {"learner_train_param", "The task"}, {"generic_param", "Running"},
      {"gbtree_train_param", "Boosting"},  {"tree_train_param", "Trees"},
      {"dart_train_param", "Dropout"},     {"reg_loss_param", "Objectives"},
      {"lambdarank_param", "Ranking"},     {"linear_train_param", "The linear booster"}};
  std::string text;
  for (const Declaration& declared : declarations()) {
    if (const auto heading = headings.extract(declared.section)) {
      text += join_text("\n## ", heading.mapped(),
                        "\n\n| name | default | values | meaning |\n|---|---|---|---|\n");
    }
    text += join_text("| `", declared.name, declared.alias.empty() ? "" : "`, `", declared.alias,
                      "` | ", default_cell(declared), " | ", values_cell(declared), " | ",
                      declared.help, " |\n");
  }
  text += "\n## Accepted and without effect\n\n| name | warns | why |\n|---|---|---|\n";
  for (const IdleParam& idle : idle_params()) {
    text +=
        join_text("| `", idle.name, "` | ", idle.warns ? "yes" : "no", " | ", idle.reason, " |\n");
  }
  return text + "\n";
}

TEST(ParameterReference, IsCurrent) {
  const std::string page = read_file("docs/parameters.md");
  const size_t start = page.find("-->\n") + 4;
  const size_t end = page.find("<!-- End", start);
  ASSERT_NE(end, std::string::npos);
  if (std::getenv("HORNBEAM_UPDATE_DOCS") != nullptr) {
    replace_file("docs/parameters.md",
                 page.substr(0, start) + generated_reference() + page.substr(end));
  } else {
    EXPECT_EQ(page.substr(start, end - start), generated_reference())
        << "Run this test with HORNBEAM_UPDATE_DOCS=1 to write docs/parameters.md.";
  }
}

}  // namespace
}  // namespace hornbeam
