// Tunes and cross-validates through the installed C++ API. It reads its data from the working
// directory, and leaves there what tests/python/test_c_and_cpp.py compares with Python's results.
#include <fstream>
#include <hornbeam/hornbeam.hpp>
#include <iomanip>
#include <iostream>

namespace hb = hornbeam;

namespace {

template <class Number>
std::vector<Number> read(const std::string& name) {
  std::vector<Number> values(std::filesystem::file_size(name) / sizeof(Number));
  std::ifstream(name, std::ios::binary)
      .read(reinterpret_cast<char*>(values.data()), values.size() * sizeof(Number));
  return values;
}

template <class Numbers>
void write(const std::string& name, const Numbers& numbers) {
  std::ofstream file(name + ".txt");
  for (const double number : numbers) file << std::setprecision(17) << number << '\n';
}

void fit_and_predict(const std::string& name, const hb::Data& data, const hb::FitOptions& options) {
  const auto [model, report] = hb::fit({}, data, options);
  model.save(name + ".ubj");
  write(name + "_curve", report.curves.back().scores);
  std::ofstream chosen(name + "_chosen.txt");
  chosen << "n_estimators " << report.rounds << "\nn_models " << report.models << '\n';
  for (const hb::Parameter& each : report.parameters)
    chosen << each.name << ' ' << each.value << '\n';
  if (model.classes().empty()) return;
  for (const std::string& label : model.classes()) std::cout << label << ' ';
  write(name + "_probabilities", model.predict(data, {.kind = hb::Kind::kProbabilities}));
  write(name + "_classes", model.predict(data, {.kind = hb::Kind::kClasses}));
}

void cross_validate(const std::string& name, const hb::Parameters& parameters, const hb::Data& data,
                    const hb::CrossValidationOptions& options) {
  const hb::Report report = hb::cross_validate(parameters, data, 40, options);
  for (const hb::Curve& curve : report.curves) {
    write(name + '_' + curve.data + '-' + curve.metric + "-mean", curve.scores);
    write(name + '_' + curve.data + '-' + curve.metric + "-std", curve.deviations);
  }
  write(name + "_predictions", report.predictions);
}

}  // namespace

int main() try {
  const std::vector<double> size = read<double>("size");
  const std::vector<std::int64_t> shop = read<std::int64_t>("shop");
  const std::vector<double> amount = read<double>("amount");
  const std::vector<std::int64_t> grade = read<std::int64_t>("grade");
  const std::vector<std::int64_t> sold = read<std::int64_t>("sold");
  std::vector<std::string> shops;
  for (int number = 100; number < 160; ++number) shops.push_back("shop " + std::to_string(number));
  auto data = hb::Data::from_columns({{"size", size}, {"shop", shop, shops}});

  data.set_field("label", amount);
  fit_and_predict("amount", data, {});
  cross_validate("amount", {{"subsample", 0.8}, {"eta", 0.9}}, data,
                 {.folds = 4, .seed = 7, .predict = true, .stopping_rounds = 3});
  data.set_field("label", grade);
  fit_and_predict("grade", data, {.classes = {"fair", "good", "très bien"}});
  cross_validate("grade", {{"objective", "multi:softprob"}, {"num_class", 3}}, data,
                 {.stratified = true, .predict = true});
  data.set_field("label", sold);
  fit_and_predict("sold", data, {.integer_classes = {-1, 1}});
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
