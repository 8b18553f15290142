#include "model/schema_match.h"

#include "model_samples.h"

namespace hornbeam {
namespace {

using Texts = std::vector<std::string>;

Schema towns_and(const Texts& names, const Texts& towns) {
  Schema schema{static_cast<int32_t>(names.size()), names};
  for (const std::string& name : names) {
    schema.types.emplace_back(name == "town" ? "c" : "float");
    schema.categories.push_back({name == "town" ? towns : Texts()});
  }
  return schema;
}

// A row of the schema, in which a town that it lacks is missing.
std::vector<float> row_of(const Schema& schema, float size, const std::string& town) {
  std::vector<float> row;
  for (int32_t column = 0; column < schema.columns; ++column) {
    const auto& towns = std::get<Texts>(schema.categories[column].values);
    const auto code = std::ranges::find(towns, town) - towns.begin();
    row.push_back(schema.names[column] == "size" ? size : code < std::ssize(towns) ? code : NAN);
  }
  return row;
}

const Schema kKnown = towns_and({"size", "town"}, {"a", "b", "c", "d"});
const Schema kGiven = towns_and({"town", "size"}, {"z", "d", "a", "y", "c"});

// The two trees must agree on the rows that have any of the `towns`.
void expect_same_leaves(const Tree& first, const Schema& first_schema, const Tree& second,
                        const Schema& second_schema, const Texts& towns) {
  for (const std::string& town : towns) {
    for (const float size : {-1e30F, -1.0F, 0.0F, 1e-20F, 1e20F, NAN}) {
      ASSERT_EQ(leaf_reached(first, row_of(first_schema, size, town)),
                leaf_reached(second, row_of(second_schema, size, town)))
          << town;
    }
  }
}

TEST(SchemaMatch, AlignsColumnsByNameAndCategoriesByValue) {
  const SchemaMatch match =
      match_schema(kKnown, towns_and({"id", "town", "size"}, {"d", "z", "a"}));
  EXPECT_EQ(match.columns, (std::vector{2, 1}));
  EXPECT_EQ(match.known_codes, (std::vector<std::vector<int32_t>>{{}, {3, -1, 0}}));
  EXPECT_FALSE(match.is_identity());
  EXPECT_TRUE(match_schema(kKnown, towns_and({"size", "town"}, {"a", "b"})).is_identity());
  EXPECT_TRUE(match_schema(kKnown, {2}).is_identity());
  const SchemaMatch narrower = match_schema(kKnown, {1}, {.allow_narrower = true});
  EXPECT_EQ(narrower.position_of(0), 0);
  EXPECT_EQ(narrower.position_of(1), -1);
}

TEST(SchemaMatch, NamesWhatDoesNotFit) {
  const auto matching = [](const Schema& given, MatchRules rules = {}) {
    return [=] { match_schema(kKnown, given, rules); };
  };
  EXPECT_TRUE(refuses(matching(towns_and({"town", "id"}, {"a"})), {"column 'size'"}));
  EXPECT_TRUE(refuses(matching({1}), {"2", "1"}));
  EXPECT_TRUE(refuses(matching({3}, {.allow_narrower = true}), {"2", "3"}));
  EXPECT_TRUE(refuses(matching(kGiven, {.by_name = false}), {"column 'size'", "numeric"}));
  Schema numbered = kKnown;
  numbered.categories[1].values = std::vector<int64_t>{1, 2};
  EXPECT_TRUE(refuses(matching(numbered), {"column 'town'", "text"}));
  EXPECT_TRUE(refuses([] { match_back(kKnown, towns_and({"size", "id", "town"}, {"a"})); },
                      {"column 'id'"}));
}

TEST(SchemaMatch, RewrittenTreesSendEveryRowTheSameWay) {
  std::mt19937 random(1);
  for (int trial = 0; trial < 50; ++trial) {
    const Tree old_tree = random_tree(kKnown, 12, 1, random);
    expect_same_leaves(old_tree, kKnown, tree_for_data(old_tree, match_schema(kKnown, kGiven)),
                       kGiven, {"z", "d", "a", "y", "c", "none"});

    Model model{.schema = kKnown, .trees = {old_tree}};
    widen_categories(model, kGiven);
    ASSERT_EQ(model.schema, towns_and({"size", "town"}, {"a", "b", "c", "d", "z", "y"}));
    const Texts all_towns{"a", "b", "c", "d", "y", "z", "none"};
    expect_same_leaves(old_tree, kKnown, model.trees[0], model.schema, all_towns);

    const Tree grown = random_tree(kGiven, 12, 1, random);
    expect_same_leaves(grown, kGiven, tree_for_data(grown, match_back(model.schema, kGiven)),
                       model.schema, all_towns);
  }
}

}  // namespace
}  // namespace hornbeam
