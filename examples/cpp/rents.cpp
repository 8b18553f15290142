// Trains on made-up rents with early stopping, saves the model, and explains one prediction.
#include <array>
#include <hornbeam/hornbeam.hpp>
#include <iostream>

namespace hb = hornbeam;

struct Flats {
  Flats(int first, int count) {
    for (int flat = first; flat < first + count; ++flat) {
      area.push_back(30 + flat * 37 % 101);
      district.push_back(flat % 3);
      rent.push_back(area.back() * (9 + 4 * district.back()) + flat * flat % 199);
    }
  }

  // The result borrows the vectors.
  hb::Data view() const {
    auto data =
        hb::Data::from_columns({{"area", area}, {"district", district, {"docks", "hill", "park"}}});
    data.set_field("label", rent);
    return data;
  }

  std::vector<float> area, rent;
  std::vector<int> district;
};

int main(int argc, char** argv) try {
  const char* path = argc > 1 ? argv[1] : "rents.ubj";
  const Flats known(0, 1500), held_out(1500, 500);
  const hb::Data validation = held_out.view();
  hb::train({{"max_depth", 4}, {"learning_rate", 0.2}}, known.view(), 500,
            {.evaluations = {{"validation", &validation}},
             .early_stopping = {.rounds = 5, .keep_best = true}})
      .save(path);

  const auto model = hb::Model::load(path);
  std::cout << model.rounds() << " rounds, rmse " << model.evaluate(validation).front().value
            << '\n';

  const std::array<float, 2> flat{80, 2};  // 80 square metres by the park
  std::cout << "rent " << model.predict_row(flat) << '\n';
  const hb::Result shares = model.explain(hb::Data::from_dense({flat, 2}));
  std::cout << "area " << shares[0] << ", district " << shares[1] << ", bias " << shares[2] << '\n';
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
