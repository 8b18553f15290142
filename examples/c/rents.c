/* Trains on made-up rents with early stopping, saves the model, and explains one prediction. */
#include <hornbeam/hornbeam.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { kFlats = 2000, kKnown = 1500 };
static float area[kFlats], rent[kFlats];
static int32_t district[kFlats];

static void check(hornbeam_status status) {
  if (status == HORNBEAM_OK) return;
  fprintf(stderr, "%s\n", hornbeam_last_error());
  exit(1);
}

/* The result borrows the arrays. */
static hornbeam_data* view_of(int first, int count) {
  const char* const districts[] = {"docks", "hill", "park"};
  const hornbeam_column columns[] = {
      {.name = "area", .values = {.values = area + first, .rows = count, .columns = 1}},
      {.name = "district",
       .values = {.values = district + first, .rows = count, .columns = 1, .type = HORNBEAM_INT32},
       .categories = districts,
       .category_count = 3}};
  const hornbeam_array labels = {.values = rent + first, .rows = count, .columns = 1};
  hornbeam_data* data;
  check(hornbeam_data_from_columns(columns, 2, NAN, &data));
  check(hornbeam_data_set_field(data, "label", &labels));
  return data;
}

static void train(const hornbeam_data* validation, const char* path) {
  hornbeam_data* known = view_of(0, kKnown);
  const hornbeam_parameter parameters[] = {{"max_depth", "4"}, {"learning_rate", "0.2"}};
  const hornbeam_evaluation evaluation = {"validation", validation};
  const hornbeam_train_options options = {.size = sizeof options,
                                          .evaluations = &evaluation,
                                          .evaluation_count = 1,
                                          .stopping_rounds = 5,
                                          .keep_best = 1};
  hornbeam_model* model;
  check(hornbeam_train(parameters, 2, known, 500, &options, &model));
  check(hornbeam_model_save(model, path));
  hornbeam_model_free(model);
  hornbeam_data_free(known);
}

static void explain_one(const hornbeam_model* model) {
  const float flat[] = {80, 2}; /* 80 square metres by the park */
  float value;
  check(hornbeam_predict_row(model, flat, 2, NULL, &value, 1, NULL));
  printf("rent %g\n", value);

  const hornbeam_array row = {.values = flat, .rows = 1, .columns = 2};
  hornbeam_data* data;
  hornbeam_result* shares;
  check(hornbeam_data_from_dense(&row, NAN, &data));
  check(hornbeam_explain(model, data, NULL, &shares));
  printf("area %g, district %g, bias %g\n", shares->values[0], shares->values[1],
         shares->values[2]);
  hornbeam_result_free(shares);
  hornbeam_data_free(data);
}

int main(int argc, char** argv) {
  const char* path = argc > 1 ? argv[1] : "rents.ubj";
  for (int flat = 0; flat < kFlats; ++flat) {
    area[flat] = 30 + flat * 37 % 101;
    district[flat] = flat % 3;
    rent[flat] = area[flat] * (9 + 4 * district[flat]) + flat * flat % 199;
  }
  hornbeam_data* validation = view_of(kKnown, kFlats - kKnown);
  train(validation, path);

  hornbeam_model* model;
  hornbeam_scores* scores;
  int32_t rounds;
  check(hornbeam_model_load(path, &model));
  check(hornbeam_model_shape(model, NULL, NULL, &rounds));
  check(hornbeam_evaluate(model, validation, &scores));
  printf("%d rounds, rmse %g\n", (int)rounds, scores->items[0].value);
  explain_one(model);

  hornbeam_scores_free(scores);
  hornbeam_model_free(model);
  hornbeam_data_free(validation);
  return 0;
}
