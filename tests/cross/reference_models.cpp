// Trains models of every kind, and writes them with their predictions and explanations into a
// folder. scripts/cross requires the same files from every platform.
//
// usage: reference_models FOLDER [NAME...]
#include <algorithm>
#include <fstream>
#include <hornbeam/hornbeam.hpp>
#include <iostream>
#include <map>

namespace hb = hornbeam;
namespace fs = std::filesystem;

namespace {

// The standard library's distributions differ between platforms.
class Draws {
 public:
  int below(int limit) {
    state_ = state_ * 6364136223846793005U + 1442695040888963407U;
    return static_cast<int>((state_ >> 33) % limit);
  }
  float fraction() { return static_cast<float>(below(1 << 20)) / (1 << 20); }

 private:
  std::uint64_t state_ = 1;
};

struct Rows {
  static constexpr int kNumeric = 10;

  explicit Rows(int count) : count(count) {
    Draws draws;
    for (int row = 0; row < count; ++row) {
      std::array<float, kNumeric> x{};
      for (float& value : x) value = draws.fraction();
      x[3] = static_cast<float>(draws.below(12));
      shop.push_back(draws.below(40));
      const float signal = 4 * x[0] * x[1] + x[2] / (1 + x[3]) +
                           static_cast<float>(shop.back() % 5) / 3 + x[4] - x[5];
      amount.push_back(1.5F + signal + draws.fraction());
      sold.push_back(amount.back() > 3.6F ? 1 : 0);
      grade.push_back(std::clamp(static_cast<int>(amount.back()) - 2, 0, 2));
      weight.push_back(0.5F + draws.fraction());
      if (draws.below(5) == 0) x[2] = hb::kMissing;
      if (draws.below(50) != 0) x[9] = hb::kMissing;
      numbers.insert(numbers.end(), x.begin(), x.end());
    }
  }

  hb::Data view(const hb::Array& labels) const {
    std::vector<hb::Column> columns;
    columns.reserve(kNumeric + 1);
    for (int column = 0; column < kNumeric; ++column) {
      columns.push_back(
          {"größe " + std::to_string(column), {numbers.data() + column, count, 1, kNumeric, 1}});
    }
    columns.push_back({"shop", shop});
    for (int code = 0; code < 40; ++code) {
      columns.back().categories.push_back("café " + std::to_string(code));
    }
    hb::Data data = hb::Data::from_columns(columns);
    data.set_field("label", labels);
    return data;
  }

  int count;
  std::vector<float> numbers, amount, weight;
  std::vector<int> shop, sold, grade;
};

void write(const fs::path& path, const hb::Result& result) {
  std::ofstream(path, std::ios::binary)
      .write(reinterpret_cast<const char*>(result.data()),
             static_cast<std::streamsize>(result.size() * sizeof(float)));
}

using Recipes = std::map<std::string, std::function<hb::Model()>>;

Recipes plain_recipes(const Rows& rows, const fs::path& folder) {
  const auto with = [&rows](const hb::Array& labels, const hb::Parameters& parameters) {
    return [&rows, labels, parameters] { return hb::train(parameters, rows.view(labels), 8); };
  };
  Recipes recipes{
      {"squared", with(rows.amount, {})},
      {"absolute", with(rows.amount, {{"objective", "reg:absoluteerror"}})},
      {"quantile",
       with(rows.amount, {{"objective", "reg:quantileerror"}, {"quantile_alpha", "[0.1,0.9]"}})},
      {"poisson", with(rows.grade, {{"objective", "count:poisson"}})},
      {"tweedie", with(rows.amount, {{"objective", "reg:tweedie"}})},
      {"cox", with(rows.amount, {{"objective", "survival:cox"}})},
      {"logistic", with(rows.sold, {{"objective", "binary:logistic"}})},
      {"softmax", with(rows.grade, {{"objective", "multi:softprob"}, {"num_class", 3}})},
      {"sampled", with(rows.amount, {{"subsample", 0.6}, {"colsample_bynode", 0.5}, {"seed", 5}})},
      {"leafwise",
       with(rows.amount, {{"grow_policy", "lossguide"}, {"max_leaves", 50}, {"max_depth", 0}})},
      {"fine_bins", with(rows.amount, {{"max_bin", 2000}})},
      {"dart", with(rows.amount, {{"booster", "dart"}, {"rate_drop", 0.3}})},
  };
  recipes["ranking"] = [&rows] {
    hb::Data data = rows.view(rows.grade);
    const std::vector<int> sizes(rows.count / 20, 20);
    data.set_field("group", sizes);
    return hb::train({{"objective", "rank:ndcg"}}, data, 8);
  };
  recipes["paged"] = [&rows, folder] {
    hb::Data data = rows.view(rows.amount);
    data.set_field("weight", rows.weight);
    const hb::StoreOptions paged{
        .max_bin = 256, .memory_limit = 1 << 28, .cache_directory = folder};
    data.store(paged).save(folder / "paged.matrix");
    return hb::train({}, hb::Data::open(folder / "paged.matrix", paged), 8);
  };
  return recipes;
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc < 2) throw std::invalid_argument("usage: reference_models FOLDER [NAME...]");
  const fs::path folder = argv[1];
  const std::vector<std::string> wanted(argv + 2, argv + argc);
  const Rows many(20'000);
  const Rows few(1000);
  Recipes recipes = plain_recipes(many, folder);
  recipes["tuned_regressor"] = [&] { return hb::fit({}, few.view(few.amount)).model; };
  recipes["tuned_binary"] = [&] {
    return hb::fit({}, few.view(few.sold), {.class_count = 2}).model;
  };
  recipes["tuned_classes"] = [&] {
    return hb::fit({}, few.view(few.grade), {.classes = {"fair", "good", "très bien"}}).model;
  };
  for (const auto& [name, recipe] : recipes) {
    if (!wanted.empty() && std::ranges::count(wanted, name) == 0) continue;
    // Through a file whose name fits no code page.
    const fs::path passing = folder / u8"modèle-树.json";
    recipe().save(passing);
    const hb::Model model = hb::Model::load(passing);
    fs::rename(passing, folder / (name + ".json"));
    model.save(folder / (name + ".ubj"));
    const Rows& scored = name.starts_with("tuned") ? few : many;
    write(folder / (name + ".predictions"), model.predict(scored.view(scored.amount)));
    const Rows some(16);
    write(folder / (name + ".shap"), model.explain(some.view(some.amount)));
  }
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
