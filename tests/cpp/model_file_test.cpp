#include "model/model_file.h"

#include "../fuzz/exercise_readers.h"
#include "../fuzz/mutate_number.h"
#include "../fuzz/mutate_value.h"
#include "base/files.h"
#include "base/os.h"
#include "model/document.h"
#include "model/feature_map.h"
#include "model/tree_statistics.h"
#include "model_samples.h"

namespace hornbeam {
namespace {

namespace fs = std::filesystem;
using namespace std::string_literals;

constexpr ModelFormat kFormats[] = {ModelFormat::kJson, ModelFormat::kUbjson,
                                    ModelFormat::kCompact};

Document read_json(const fs::path& path) {
  return parse_document(read_file(path), ModelFormat::kJson);
}

// Calls use(path, expected results) for each model that a version of XGBoost wrote.
template <class Use>
void for_each_fixture(const Use& use) {
  std::vector<fs::path> folders{fs::directory_iterator(kXgboostFixtures), {}};
  std::erase_if(folders, [](const fs::path& path) { return !fs::is_directory(path); });
  std::ranges::sort(folders);
  ASSERT_GE(folders.size(), 10);
  for (const fs::path& folder : folders) {
    const Document all = read_json(folder / "expected.json");
    for (const auto& [name, expected] : std::get<Document::Object>(all.value)) {
      SCOPED_TRACE(folder / name);
      use(folder / name, expected);
    }
  }
}

std::vector<float> tree_sums(const Model& model, std::span<const float> rows) {
  std::vector<float> sums;
  for (; !rows.empty(); rows = rows.subspan(model.schema.columns)) {
    const size_t first = sums.size();
    sums.resize(first + model.outputs());
    for (size_t index = 0; index < model.trees.size(); ++index) {
      const Tree& tree = model.trees[index];
      const float weight = model.tree_weights.empty() ? 1 : model.tree_weights[index];
      const int32_t leaf = leaf_reached(tree, rows);
      for (int32_t i = 0; i < tree.leaf_width; ++i) {
        sums[first + model.tree_outputs[index] + i] +=
            weight * tree.leaf_values[leaf * tree.leaf_width + i];
      }
    }
  }
  return sums;
}

Model random_model(int32_t width, std::mt19937& random) {
  Model model{.schema = mixed_schema(), .num_target = width};
  record_objective({}, model);
  model.base_score.assign(width, 0.1F);
  model.attributes = {{"note", "NaN, \"Infinity\" and null\\"}, {"", "é"}};
  for (const int32_t splits : {0, 1, 40})
    add_round(model, random_tree(model.schema, splits, width, random));
  return model;
}

// A fixture with the first occurrence of some text replaced.
std::string edited(const std::string& fixture, const std::string& from, const std::string& to) {
  std::string text = read_file(kXgboostFixtures / "3.4" / fixture);
  return text.replace(text.find(from), from.size(), to);
}

testing::AssertionResult is_refused(const std::string& bytes, std::string_view cause) {
  return refuses([&] { read_model(bytes, 3, "the file"); }, {"the file", cause});
}

class InFolder : public testing::Test {
 protected:
  InFolder() { fs::create_directory(folder); }
  ~InFolder() override { fs::remove_all(folder); }
  const fs::path folder =
      fs::path(testing::TempDir()) / join_text("hornbeam-files-", os::process_id());
  const Model model = load_model(kXgboostFixtures / "3.4/regression.json");
};

TEST(ModelFile, TreesOfEveryXgboostVersionGiveItsSums) {
  const std::vector<float> rows = read_json(kXgboostFixtures / "rows.json").floats("rows");
  for_each_fixture([&](const fs::path& path, const Document& expected) {
    const Warnings warnings;
    const Model model = load_model(path);
    const bool is_damaged = path.stem() == "unicode" && path.parent_path().filename() < "3.4";
    EXPECT_EQ(warnings.messages.size(), is_damaged ? 1 : 0);
    const std::vector<float> sums = tree_sums(model, rows);
    const std::vector<float> expected_sums = expected.floats("tree_sums");
    ASSERT_EQ(sums.size(), expected_sums.size());
    for (size_t i = 0; i < sums.size(); ++i) ASSERT_NEAR(sums[i], expected_sums[i], 1e-6);
    for (const ModelFormat format : kFormats) {
      EXPECT_EQ(read_model(write_model(model, format)).trees, model.trees);
    }
  });
}

TEST(ModelFile, WritesTheBytesThatXgboostWrites) {
  for_each_fixture([&](const fs::path& path, const Document&) {
    // Tree weights take another layout, and pruned nodes lose what they once split on.
    if (path.parent_path().filename() != "3.4" || path.stem() == "dart" || path.stem() == "pruned")
      return;
    const ModelFormat format = model_format_named(path.extension().string().substr(1));
    EXPECT_EQ(write_model(load_model(path), format), read_file(path));
  });
}

TEST(ModelFile, EveryBitSurvivesARoundTrip) {
  std::mt19937 random(2);
  for (const int32_t width : {1, 3}) {
    Model model = random_model(width, random);
    model.tree_weights = {1, 0.25F, 1e-3F};
    model.trees[2].nodes[0].gain = INFINITY;
    model.trees[2].nodes[0].cover = -INFINITY;
    for (const ModelFormat format : kFormats) {
      const Model loaded = read_model(write_model(model, format));
      EXPECT_EQ(loaded.trees, model.trees);
      EXPECT_EQ(loaded.schema, model.schema);
      EXPECT_EQ(loaded.schema.categories[2].integer_type, 12);
      EXPECT_EQ(loaded.attributes, model.attributes);
      EXPECT_EQ(loaded.base_score, model.base_score);
      EXPECT_EQ(loaded.tree_weights, model.tree_weights);
      EXPECT_EQ(loaded.round_starts, model.round_starts);
    }
  }
}

TEST(ModelFile, ReadsWhatOnlyXgboostCallsJson) {
  const Model model = read_model(
      edited("regression.json", "\"attributes\":{}", R"("attributes":{"a":"C:\users"})"));
  EXPECT_EQ(model.attributes.at("a"), R"(C:\users)");
  const auto numbers =
      parse_document(R"({"a":[1,NaN,-Infinity,null,Infinity]})", ModelFormat::kJson).floats("a");
  EXPECT_TRUE(numbers[0] == 1 && std::isnan(numbers[1]) && numbers[2] == -INFINITY &&
              std::isnan(numbers[3]) && numbers[4] == INFINITY);
}

TEST(ModelFile, WritesSiblingsSideBySideAndNoEmptySet) {
  Model model{.schema = mixed_schema(), .base_score = {0}};
  add_round(model, {.nodes = {{.left = 2, .right = 1, .column = 1, .categorical = true}, {}, {}},
                    .leaf_values = {0, 10, 20},
                    .base_weights = {0, 0, 0}});
  const Model loaded = read_model(write_model(model, ModelFormat::kUbjson));
  EXPECT_EQ(loaded.trees[0].nodes[0].left, 1);
  EXPECT_EQ(loaded.trees[0].categories, std::vector{5});
  EXPECT_EQ(tree_sums(loaded, std::vector<float>{0, 4, 0, 0, NAN, 0}),
            (std::vector<float>{20, 10}));
}

TEST(ModelFile, DepthCostsNoStack) {
  constexpr int32_t kDepth = 30'000;
  Tree chain{.nodes = std::vector<TreeNode>(2 * kDepth + 1)};
  chain.leaf_values = chain.base_weights = std::vector<float>(chain.nodes.size());
  for (int32_t i = 0; i < 2 * kDepth; i += 2) chain.nodes[i] = {i + 1, i + 2};
  Model model{.schema = {1}, .base_score = {0}};
  add_round(model, chain);
  model = read_model(write_model(model, ModelFormat::kUbjson));
  EXPECT_EQ(column_importances(model, "weight")[0].score, kDepth);
  EXPECT_EQ(std::ranges::count(dump_trees(model, model.schema, "text", false)[0], '\n'),
            2 * kDepth + 1);
}

TEST(ModelFile, NamesFormatsThatItDoesNotRead) {
  EXPECT_TRUE(refuses([] { load_model(kXgboostFixtures / "old_binary.model"); },
                      {"old_binary.model", "old binary format"}));
  EXPECT_TRUE(refuses<FileError>([] { load_model("absent.ubj"); }, {"absent.ubj", "No such file"}));
  EXPECT_TRUE(is_refused("", "empty"));
  EXPECT_TRUE(is_refused("a,b\n1,2\n", "neither JSON nor UBJSON"));
  EXPECT_TRUE(is_refused("\x80\x04", "pickle"));
}

TEST(ModelFile, RefusesEveryPrefix) {
  for (const char* name : {"3.4/towns.ubj", "3.4/codes.json"}) {
    const std::string bytes = read_file(kXgboostFixtures / name);
    for (size_t size = 1; size < bytes.size(); ++size) {
      ASSERT_TRUE(is_refused(bytes.substr(0, size), "cut off")) << name << " " << size;
    }
  }
}

TEST(ModelFile, RefusesWhatIsNotAForest) {
  const std::vector<std::array<std::string, 3>> cases{
      {"\"left_children\":[1,3", "\"left_children\":[1,0", "node 0 is reached twice"},
      {"\"right_children\":[2", "\"right_children\":[1", "node 1 is reached twice"},
      {"\"right_children\":[2", "\"right_children\":[4294967298", "does not exist"},
      {"\"left_children\":[1,", "\"left_children\":[", "'left_children' has 14 values"},
      {"\"num_nodes\":\"15\"", "\"num_nodes\":\"2000000000\"", "not 2000000000"},
      {"\"num_trees\":\"2\"", "\"num_trees\":\"2000000000\"", "there are 2 trees"},
      {"\"num_class\":\"0\"", "\"num_class\":\"2000000000\"", "num_class"},
      {"\"4\",\"num_target\"", "\"2000000000\",\"num_target\"", "num_feature"},
      {"\"split_indices\":[", "\"split_indices\":[4", "splits on column 4"},
      {"\"tree_info\":[0", "\"tree_info\":[1", "output 1 of 1"},
      {"\"iteration_indptr\":[0,1", "\"iteration_indptr\":[0,3", "iteration_indptr"},
      {"\"categories\":[", "\"categories\":[99999999", "has category"},
      {"\"categories_sizes\":[", "\"categories_sizes\":[999", "categories of node"},
      {"\"size_leaf_vector\":\"1\"", "\"size_leaf_vector\":\"999999\"", "'base_weights'"},
      {"\"feature_names\":[]", R"("feature_names":["a"])", "1 entries for 4 columns"},
      {"\"base_score\":\"[", "\"base_score\":\"[1,", "2 values for 1 outputs"},
      {"reg:squarederror", "reg:other", "reg:other"}};
  for (const auto& [from, to, cause] : cases)
    EXPECT_TRUE(is_refused(edited("codes.json", from, to), cause));
}

TEST(ModelFile, ThreadsReadTheSameTreesAndReportTheFirstFault) {
  std::mt19937 random(6);
  Model model{.schema = mixed_schema(), .base_score = {0}};
  for (int round = 0; round < 90; ++round)
    add_round(model, random_tree(model.schema, 9, 1, random));
  const std::string bytes = write_model(model, ModelFormat::kUbjson);
  EXPECT_EQ(read_model(bytes, 4).trees, read_model(write_model(model, ModelFormat::kJson)).trees);
  for (const int tree : {31, 32, 89}) model.trees[tree].nodes[0].column = 1000;
  EXPECT_TRUE(is_refused(write_model(model, ModelFormat::kUbjson), "tree 31: node 0 splits"));
}

TEST(ModelFile, RefusesHugeClaimsAndDeepNesting) {
  const std::string huge = "L\x7f\xff\xff\xff\xff\xff\xff\xf0";
  EXPECT_TRUE(is_refused("{i\1a[$Z#" + huge + "}", "more values than it has bytes"));
  EXPECT_TRUE(is_refused("{i\1a[$d#" + huge + "12345678", "cut off"));
  EXPECT_TRUE(is_refused("{i\1aS" + huge, "cut off"));
  EXPECT_TRUE(is_refused("{i\5trees[{i\1a[$d#" + huge + "}]}", "cut off"));
  EXPECT_TRUE(is_refused("{i\5trees[{i\1a[$Z#" + huge + "}]}", "more values than it has bytes"));
  EXPECT_TRUE(is_refused("{i\1aSi\1\xff}", "UTF-8"));
  EXPECT_TRUE(is_refused("{i\1a" + std::string(1'000'000, '['), "nested"));
  EXPECT_TRUE(is_refused("{\"a\":" + std::string(1'000'000, '['), "nested"));

  std::mt19937 random(3);
  Model model{.schema = mixed_schema(), .base_score = {0}};
  add_round(model, random_tree(model.schema, 1000, 1, random));
  std::ranges::fill(model.trees[0].categories, 16'000'000);
  EXPECT_TRUE(is_refused(write_model(model, ModelFormat::kJson), "category codes are so large"));
}

TEST(ModelFile, MutatedFilesAreTakenOrRefused) {
  std::mt19937 random(4);
  const std::string letters = "0123456789-[]{},\"ELlidU#$\x7f\xff\1\0"s;
  int taken = 0;
  for_each_fixture([&](const fs::path& path, const Document&) {
    const std::string original = read_file(path);
    for (int trial = 0; trial < 8; ++trial) {
      std::string bytes = original;
      bytes.replace(random() % bytes.size(), trial % 4 == 0 ? random() % 4 : 1, 1,
                    letters[random() % letters.size()]);
      taken += exercise_readers(bytes) ? 1 : 0;
      taken += exercise_readers(ValueMutator(random()).mutate(original)) ? 1 : 0;
    }
  });
  EXPECT_GT(taken, 100);
}

TEST(ModelFile, MutatedFilesWithStatisticsAreTakenOrRefused) {
  int taken = 0;
  for (const auto& file : fs::directory_iterator("tests/fixtures/statistics")) {
    const std::string original = read_file(file.path());
    ASSERT_TRUE(exercise_readers(original));
    for (unsigned seed = 0; seed < 600; ++seed) {
      taken += exercise_readers(ValueMutator(seed).mutate(original)) ? 1 : 0;
      EXPECT_FALSE(exercise_readers(original.substr(0, seed * original.size() / 600)));
    }
  }
  EXPECT_GT(taken, 100);
}

TEST(ModelFile, ACompactFileNoticesEveryChangedByte) {
  std::mt19937 random(7);
  const std::string bytes = write_model(random_model(1, random), ModelFormat::kCompact);
  for (size_t at = 14; at < bytes.size(); ++at) {
    std::string changed = bytes;
    changed[at] = static_cast<char>(changed[at] ^ 1 << at % 8);
    ASSERT_TRUE(is_refused(changed, "checksum")) << at;
    ASSERT_TRUE(is_refused(bytes.substr(0, at), "checksum")) << at;
  }
  std::string later = bytes;
  later[16] = 2;
  EXPECT_TRUE(is_refused(with_right_checksum(later), "format 2, from a later release"));
}

TEST(ModelFile, MutatedCompactFilesAreTakenOrRefused) {
  std::mt19937 random(8);
  int taken = 0;
  for (const int32_t width : {1, 3}) {
    Model model = random_model(width, random);
    round_statistics(model.trees[2]);
    const std::string original = write_model(model, ModelFormat::kCompact);
    for (int trial = 0; trial < 3000; ++trial) {
      std::string bytes = original;
      bytes.replace(random() % bytes.size(), trial % 4 == 0 ? random() % 4 : 1, 1,
                    static_cast<char>(random() >> trial % 2 * 29));
      taken += exercise_readers(with_right_checksum(bytes)) ? 1 : 0;
    }
  }
  EXPECT_GT(taken, 100);
}

TEST(ModelFile, MutatedFilesOfOtherLibrariesAreTakenOrRefused) {
  int taken = 0;
  for (const char* folder : {"tests/fixtures/lightgbm", "tests/fixtures/catboost"}) {
    for (const auto& file : fs::directory_iterator(folder)) {
      const std::string original = read_file(file.path());
      ASSERT_TRUE(exercise_readers(original));
      for (unsigned seed = 0; seed < 300; ++seed) {
        taken += exercise_readers(mutate_number(original, seed)) ? 1 : 0;
        exercise_readers(original.substr(0, seed * original.size() / 300));
      }
    }
  }
  EXPECT_GT(taken, 100);
}

TEST_F(InFolder, TheSuffixChoosesTheFormat) {
  save_model(model, folder / "m.JSON");
  EXPECT_EQ(read_file(folder / "m.JSON"), write_model(model, ModelFormat::kJson));
  save_model(model, folder / "m.bin");
  EXPECT_EQ(read_file(folder / "m.bin"), write_model(model, ModelFormat::kUbjson));
}

TEST_F(InFolder, AFailedSaveNamesTheFile) {
  EXPECT_TRUE(refuses<FileError>([&] { save_model(model, folder / "no/m.ubj"); }, {"no/m.ubj"}));
  EXPECT_TRUE(refuses<FileError>([&] { save_model(model, folder); }, {"directory"}));
}

TEST_F(InFolder, FeatureMapsNameTheColumns) {
  const fs::path path = folder / "map.txt";
  replace_file(path, "0\tliving area\tq\r\n1 b int\n\n2 c i\n3 d float");
  const Schema shown = shown_schema(model.schema, path);
  EXPECT_EQ(shown.names, (std::vector<std::string>{"living area", "b", "c", "d"}));
  EXPECT_EQ(shown.types, (std::vector<std::string>{"q", "int", "i", "float"}));
  for (const char* content : {"0 a q\n", "1 a q\n", "0 a number\n"}) {
    replace_file(path, content);
    EXPECT_TRUE(refuses([&] { shown_schema(model.schema, path); }, {"map.txt"}));
  }
}

TEST(Dump, EqualsXgboosts) {
  int compared = 0;
  for_each_fixture([&](const fs::path& path, const Document& expected) {
    for (const char* format : {"text", "json", "dot"}) {
      if (!expected.has(format)) continue;
      const Model model = load_model(path);
      EXPECT_EQ(dump_trees(model, model.schema, format, path.stem() != "codes"),
                expected.texts(format));
      ++compared;
    }
  });
  EXPECT_EQ(compared, 24);
}

TEST(Dump, NamesAndOptionsStayText) {
  Model model{.schema = {1, {"\"]\n&lt;\\N"}}};
  add_round(model, {.nodes = {{.left = 1, .right = 2}, {}, {}}, .leaf_values = {0, 1, 2}});
  const auto dump = [&](const char* format) {
    return dump_trees(model, model.schema, format, false)[0];
  };
  EXPECT_EQ(parse_document(dump("json"), ModelFormat::kJson).text("split"), model.schema.names[0]);
  EXPECT_EQ(std::ranges::count(dump("text"), '\n'), 3);
  EXPECT_NE(dump(R"(dot:{"condition_node_params":{"shape":"\"]"}})")
                .find(R"(0 [ label="\"]\n&amp;lt;\\N<0" shape="\"]" ])"),
            std::string::npos);
  EXPECT_TRUE(refuses([&] { dump(R"(dot:{"graph_attrs":{"a]":"b"}})"); }, {"a]"}));
  EXPECT_TRUE(refuses([&] { dump("xml"); }, {"xml"}));
}

TEST(Slice, TakesWholeRoundsWithTheirWeights) {
  std::mt19937 random(5);
  Model model = random_model(1, random);
  model.tree_weights = {1, 2, 3};
  model.attributes = {{"best_iteration", "2"}, {"best_score", "1"}, {"owner", "me"}};
  const Model slice = slice_rounds(model, 0, 3, 2);
  EXPECT_EQ(slice.trees, (std::vector{model.trees[0], model.trees[2]}));
  EXPECT_EQ(slice.tree_weights, (std::vector<float>{1, 3}));
  EXPECT_EQ(slice.attributes.size(), 1);
  EXPECT_EQ(slice_rounds(model, 1, 3, INT32_MAX).rounds(), 1);
  const Model forest = slice_rounds(load_model(kXgboostFixtures / "1.7/classes.json"), 1, 2);
  EXPECT_EQ(forest.tree_outputs, (std::vector{0, 0, 1, 1, 2, 2}));
  EXPECT_TRUE(refuses([&] { slice_rounds(model, 0, 4); }, {"3 rounds"}));
}

}  // namespace
}  // namespace hornbeam
