// Trains, predicts and explains through the installed C++ API. It reads its data from the working
// directory, and leaves there what tests/python/test_c_and_cpp.py compares with Python's results.
#include <array>
#include <cmath>
#include <cstdlib>
#include <fstream>
#include <hornbeam/hornbeam.hpp>
#include <iostream>

namespace hb = hornbeam;

namespace {

constexpr int kColumns = 4;  // the last holds codes from 0 to 3

thread_local int allocations = 0;

template <class Number>
std::vector<Number> read(const std::string& name) {
  std::vector<Number> values(std::filesystem::file_size(name) / sizeof(Number));
  std::ifstream(name, std::ios::binary)
      .read(reinterpret_cast<char*>(values.data()), values.size() * sizeof(Number));
  return values;
}

// The shape as text on a line, then the values.
void write(const std::string& name, const hb::Result& result) {
  std::ofstream file(name + ".array", std::ios::binary);
  for (const std::int64_t size : result.shape()) file << size << ' ';
  (file << '\n').write(reinterpret_cast<const char*>(result.data()), result.size() * sizeof(float));
}

const std::vector<float> features = read<float>("features");
const std::vector<double> labels = read<double>("labels");
const std::vector<std::uint8_t> classes = read<std::uint8_t>("classes");
const std::vector<float> weights = read<float>("weights");
const std::int64_t rows = std::ssize(labels);

hb::Data part(std::int64_t first, std::int64_t count) {
  auto data = hb::Data::from_dense(
      {std::span(features).subspan(first * kColumns, count * kColumns), kColumns});
  data.set_field("label", std::span(labels).subspan(first, count));
  return data;
}

hb::Array column(int position) { return {features.data() + position, rows, 1, kColumns, 1}; }

hb::Model keep(const std::string& name, hb::Model model) {
  model.save(name + ".ubj");
  return model;
}

void train_on_each_kind_of_data() {
  const hb::Parameters sampled{{"subsample", 0.7}, {"max_bin", 32}, {"seed", 3}};
  const auto batches = [](std::int64_t index) -> std::optional<hb::Data> {
    if (index * 70 >= rows) return std::nullopt;
    return part(index * 70, std::min<std::int64_t>(70, rows - index * 70));
  };
  keep("view", hb::train(sampled, part(0, rows), 5));
  keep("stored", hb::train(sampled, part(0, rows).store(), 5));
  keep("binned", hb::train(sampled, part(0, rows).store({.max_bin = 32}), 5));
  keep("batches", hb::train(sampled, hb::Data::from_batches(batches), 5));
  const auto paged = hb::Data::from_batches(batches, {.max_bin = 32, .memory_limit = 1 << 29});
  keep("paged", hb::train(sampled, paged, 5));
  paged.save("paged.matrix");
  keep("opened", hb::train(sampled, hb::Data::open("python.matrix"), 5));

  const auto starts = read<std::int64_t>("row_starts");
  const auto numbers = read<std::int32_t>("column_numbers");
  const auto entries = read<float>("entries");
  auto sparse = hb::Data::from_sparse(starts, numbers, entries, kColumns);
  sparse.set_field("label", labels);
  keep("sparse", hb::train(sampled, sparse, 5));

  auto coded = hb::Data::from_dense({features, kColumns}, 0).store();
  coded.set_names({"a", "b", "c", "größe"});
  coded.set_types({"q", "q", "q", "c"});
  coded.set_field("label", labels);
  coded.set_field("weight", weights);
  keep("coded", hb::train({{"monotone_constraints", "[1,0,0,0]"}}, coded, 5));

  auto frame = hb::Data::from_columns({{"a", column(0)},
                                       {"class", classes},
                                       {"colour", column(3), {"red", "green", "blue", "ochre"}},
                                       {"code", classes, {}, {30, 10, 20}}});
  frame.set_field("label", labels);
  const hb::Model model = keep("frame", hb::train({}, frame, 5));
  for (const int position : {0, 2, 3}) {
    std::cout << model.names()[position] << ':';
    for (const std::string& category : model.categories(position)) std::cout << ' ' << category;
    std::cout << '\n';
  }

  auto queries = part(0, rows);
  const std::vector<int> sizes(rows / 20, 20);
  queries.set_field("label", classes);
  queries.set_field("group", sizes);
  keep("ranking", hb::train({{"objective", "rank:ndcg"}}, queries, 5));
}

void train_with_each_option() {
  const std::int64_t half = rows / 2;
  const hb::Data first = part(0, half).store({.max_bin = 256});
  const hb::Data second = part(half, half).store({.reference = &first});
  const std::vector<hb::Evaluation> both{{"first", &first}, {"second", &second}};
  const hb::Parameters metrics{{"eval_metric", "mae"}, {"eval_metric", "rmse"}};
  const hb::Model stopped = keep("stopped", hb::train(metrics, first, 99, {both, {.rounds = 3}}));
  keep(
      "best",
      hb::train(
          metrics, first, 99,
          {both,
           {.rounds = 2, .data = "first", .metric = "mae", .min_delta = 0.05, .keep_best = true}}));
  keep("continued", hb::train({}, part(half, half), 3, {.start = &stopped}));
  keep("untrained", hb::train({}, first, 0));

  const auto objective = [](auto margins, auto gradients, auto hessians) {
    for (size_t row = 0; row < margins.size(); ++row) {
      gradients[row] = (margins[row] - static_cast<float>(labels[row])) * weights[row];
      hessians[row] = weights[row];
    }
  };
  const auto near_rows = [&](size_t evaluation, std::span<const float> margins) {
    double count = 0;
    for (std::int64_t row = 0; row < half; ++row) {
      count += std::abs(margins[row] - labels[evaluation * half + row]) < 1;
    }
    return count;
  };
  const auto slow_down = [](hb::Round& round) {
    round.set_parameters({{"learning_rate", 1.0 / (round.number() + 4)}});
  };
  keep("custom", hb::train({}, first, 99,
                           {.evaluations = both,
                            .early_stopping = {.rounds = 2, .maximize = true},
                            .objective = objective,
                            .metric = near_rows,
                            .metric_name = "near",
                            .after_round = slow_down}));
}

void predict_and_explain() {
  auto data = part(0, rows);
  data.set_field("label", classes);
  const hb::Model model =
      keep("classes", hb::train({{"objective", "multi:softprob"}, {"num_class", 3}}, data, 4));
  const hb::Data few = part(0, 9);
  const hb::Data background = part(9, 20).store();
  write("values", model.predict(few));
  write("margins",
        model.predict(few.store(), {.kind = hb::Kind::kMargins, .first_round = 1, .end_round = 3}));
  write("leaves", model.predict(few, {.kind = hb::Kind::kLeaves}));
  write("shap", model.explain(few));
  write("approximate", model.explain(few, {.approximate = true}));
  write("interactions", model.explain(few.store(), {.interactions = true}));
  write("interventional", model.explain(few, {.background = &background}));
  write("dependence", model.partial_dependence(few, {{0, {-1, 0, 1}}}).means);
  write("importance", model.importance("total_gain"));
  auto offset = part(0, 9);
  offset.set_field("base_margin", {std::span(weights).first(27), 3});
  write("offset_values", model.predict(offset));
  write("offset_shap", model.explain(offset));
  std::ofstream("dump.txt")
      << hb::Model::from_bytes(model.to_bytes("json")).slice(1, 2).dump().front();

  const auto with_statistics = hb::Model::load("statistics.model");
  write("statistics_values", with_statistics.predict(few));
  write("statistics_shap", with_statistics.explain(few));
  std::ofstream("statistics_dump.txt") << with_statistics.dump().front();

  std::array<float, 3> room{};
  for (std::int64_t row = 0; row < rows; ++row) {
    for (const hb::Model* each : {&model, &with_statistics}) {
      each->predict_row(std::span(features).subspan(row * kColumns, kColumns), room);
    }
    if (row == 0) allocations = 0;
  }
  const int counted = allocations;
  std::cout << "allocations: " << counted << '\n';
}

}  // namespace

// The library's calls come here too.
void* operator new(size_t bytes) {
  ++allocations;
  if (void* memory = std::malloc(bytes)) return memory;
  throw std::bad_alloc();
}
void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, size_t /*bytes*/) noexcept { std::free(memory); }

int main() try {
  train_on_each_kind_of_data();
  train_with_each_option();
  predict_and_explain();
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
