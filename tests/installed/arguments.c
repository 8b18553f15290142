/* Gives the installed C API what it must refuse, and prints each expectation that fails. */
#include <hornbeam/hornbeam.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#define FAILS(call, status, words) \
  expect((call) == (status) && strstr(hornbeam_last_error(), words), __LINE__)
#define REFUSED(call, words) FAILS(call, HORNBEAM_INVALID_INPUT, words)
#define HOLDS(condition) expect(condition, __LINE__)
#define ARRAY(...) (&(hornbeam_array){.values = __VA_ARGS__})
#define OPTIONS(kind, ...) \
  (&(hornbeam_##kind##_options){.size = sizeof(hornbeam_##kind##_options), __VA_ARGS__})

static const float numbers[] = {1, 2, 3, 4, 5, 6, 7, 8};
static int failures;
static hornbeam_data *view, *stored;
static hornbeam_model* model;
/* Failed calls must leave these null. */
static hornbeam_data* no_data;
static hornbeam_model* no_model;
static hornbeam_result* no_result;
static hornbeam_texts* no_texts;

static void expect(int holds, int line) {
  if (holds) return;
  printf("line %d; the last error is: %s\n", line, hornbeam_last_error());
  ++failures;
}

static int bad_batch(void* context, int64_t index, hornbeam_data** batch) {
  return hornbeam_data_from_dense(ARRAY(context, .rows = index + 1, .columns = 1), NAN, batch);
}

static int changing_batch(void* calls, int64_t index, hornbeam_data** batch) {
  if (index > 0) return 0;
  return hornbeam_data_from_dense(ARRAY(numbers + (*(int*)calls)++ % 2, .rows = 4, .columns = 1),
                                  NAN, batch);
}

static int bad_objective(void* code, const hornbeam_result* margins, float* gradients,
                         float* hessians) {
  gradients[margins->count - 1] = hessians[0] = NAN;
  return *(int*)code;
}

static void keep_warning(void* text, const char* message) { snprintf(text, 200, "%s", message); }

static void refuse_arrays(void) {
  REFUSED(hornbeam_data_from_dense(NULL, NAN, &no_data), "null");
  REFUSED(hornbeam_data_from_dense(ARRAY(numbers, .rows = 1, .columns = 1), NAN, NULL), "null");
  const hornbeam_array bad[] = {
      {.values = NULL, .rows = 1, .columns = 1},
      {.values = numbers, .rows = -1, .columns = 1},
      {.values = numbers, .rows = 8},
      {.values = numbers, .rows = 1, .columns = INT64_MAX},
      {.values = numbers, .rows = 2, .columns = 1, .row_stride = INT64_MIN},
      {.values = numbers, .rows = 1, .columns = 1, .type = 10},
      {.values = (const char*)numbers + 1, .rows = 1, .columns = 1}};
  for (size_t i = 0; i < sizeof bad / sizeof *bad; ++i) {
    REFUSED(hornbeam_data_from_dense(&bad[i], NAN, &no_data), "the data");
    REFUSED(hornbeam_data_set_field(view, "weight", &bad[i]), "weight");
  }
  HOLDS(hornbeam_data_from_dense(ARRAY(numbers, .rows = 1, .columns = 1, .on_gpu = 1), NAN,
                                 &no_data));

  const hornbeam_array two = {.values = numbers, .rows = 2, .columns = 1};
  const int32_t ascending[] = {0, 1}, descending[] = {1, 0};
  const int64_t starts[] = {0, 2, 3};
  REFUSED(hornbeam_data_from_sparse(NULL, ascending, &two, 1, 2, NAN, &no_data), "row_starts");
  REFUSED(hornbeam_data_from_sparse(starts, NULL, &two, 1, 2, NAN, &no_data), "column_numbers");
  REFUSED(hornbeam_data_from_sparse(starts, ascending, &two, 2, 2, NAN, &no_data), "row 1");
  REFUSED(hornbeam_data_from_sparse(starts, ascending, &two, 1, 1, NAN, &no_data), "column 1");
  REFUSED(hornbeam_data_from_sparse(starts, descending, &two, 1, 2, NAN, &no_data), "after");

  hornbeam_column columns[] = {{.name = "a", .values = two}, {.name = "a", .values = two}};
  REFUSED(hornbeam_data_from_columns(columns, 0, NAN, &no_data), "no columns");
  REFUSED(hornbeam_data_from_columns(columns, 2, NAN, &no_data), "repeated");
  columns[1].values.rows = 1;
  REFUSED(hornbeam_data_from_columns(columns, 2, NAN, &no_data), "rows");
  columns[0].category_count = 1;
  REFUSED(hornbeam_data_from_columns(columns, 1, NAN, &no_data), "categories");
}

static void refuse_data(void) {
  REFUSED(hornbeam_data_set_field(view, "lable", ARRAY(numbers, .rows = 4, .columns = 1)), "lable");
  REFUSED(hornbeam_data_set_field(stored, "label", ARRAY(numbers, .rows = 3, .columns = 1)),
          "length 3");
  REFUSED(hornbeam_data_set_names(view, (const char*[]){"a", "\xff"}, 2), "UTF-8");
  REFUSED(hornbeam_data_set_names(view, (const char*[]){"a", NULL}, 2), "null");
  REFUSED(hornbeam_data_set_names(stored, (const char*[]){"a"}, 1), "2 columns");
  REFUSED(hornbeam_data_set_types(view, (const char*[]){"q", "x"}, 2), "'x'");
  REFUSED(hornbeam_data_shape(NULL, NULL, NULL), "null");
  REFUSED(hornbeam_data_store(stored, NULL, &no_data), "view");
  REFUSED(hornbeam_data_store(view, OPTIONS(store, .max_bin = 1), &no_data), "max_bin");
  REFUSED(hornbeam_data_store(view, OPTIONS(store, .memory_limit = -1), &no_data), "memory_limit");
  REFUSED(hornbeam_data_store(view, OPTIONS(store, .max_bin = 16, .memory_limit = 9), &no_data),
          "memory_limit");
  FAILS(hornbeam_data_store(view, OPTIONS(store, .cache_directory = "absent"), &no_data),
        HORNBEAM_FILE_ERROR, "absent");
  FAILS(hornbeam_data_open("absent", NULL, &no_data), HORNBEAM_FILE_ERROR, "absent");
  FAILS(hornbeam_data_save(view, "absent/rows"), HORNBEAM_FILE_ERROR, "absent");

  const hornbeam_communicator outside = {.size = sizeof outside, .rank = 2, .ranks = 2};
  const hornbeam_communicator mute = {.size = sizeof mute, .ranks = 2};
  const hornbeam_row_run run = {0, 4};
  REFUSED(hornbeam_data_store(view, OPTIONS(store, .communicator = &outside), &no_data), "rank 2");
  REFUSED(hornbeam_data_store(view, OPTIONS(store, .communicator = &mute), &no_data), "sum");
  REFUSED(hornbeam_data_store(view, OPTIONS(store, .row_runs = &run, .row_run_count = 1), &no_data),
          "communicator");

  int calls = 0;
  REFUSED(hornbeam_data_from_batches(NULL, NULL, NULL, &no_data), "null");
  FAILS(hornbeam_data_from_batches(bad_batch, NULL, NULL, &no_data), HORNBEAM_CALLBACK_FAILED,
        "address is null");
  REFUSED(hornbeam_data_from_batches(changing_batch, &calls, NULL, &no_data), "later pass");
}

#define TRAIN(...) hornbeam_train(NULL, 0, view, 1, OPTIONS(train, __VA_ARGS__), &no_model)

static void refuse_training(void) {
  REFUSED(hornbeam_train(NULL, 1, view, 1, NULL, &no_model), "parameters");
  REFUSED(hornbeam_train(NULL, 0, NULL, 1, NULL, &no_model), "data");
  REFUSED(hornbeam_train(NULL, 0, view, -1, NULL, &no_model), "rounds");
  REFUSED(hornbeam_train(&(hornbeam_parameter){"max_depth", "x"}, 1, view, 1, NULL, &no_model),
          "max_depth");
  FAILS(hornbeam_train(&(hornbeam_parameter){"device", "cuda:99"}, 1, view, 1, NULL, &no_model),
        HORNBEAM_DEVICE_ERROR, "");

  hornbeam_data* binned = NULL;
  HOLDS(!hornbeam_data_store(view, OPTIONS(store, .max_bin = 256), &binned));
  const hornbeam_evaluation sets[] = {{"a", view}, {"a", stored}, {"b", binned}, {"c", NULL}};
  REFUSED(TRAIN(.evaluations = sets, .evaluation_count = 2), "named 'a'");
  REFUSED(TRAIN(.evaluations = sets + 2, .evaluation_count = 1), "reference");
  REFUSED(TRAIN(.evaluations = sets + 3, .evaluation_count = 1), "null");
  REFUSED(TRAIN(.evaluations = sets, .evaluation_count = 1, .stopping_rounds = 1,
                .stopping_metric = "auc"),
          "'auc'");
  REFUSED(TRAIN(.stopping_rounds = 1), "evaluation set");
  REFUSED(TRAIN(.stopping_rounds = -1), "negative");
  REFUSED(TRAIN(.stopping_direction = 3), "stopping_direction");
  REFUSED(TRAIN(.keep_best = 1), "keep_best");
  FAILS(TRAIN(.objective = bad_objective, .context = &(int){7}), HORNBEAM_CALLBACK_FAILED,
        "returned 7");
  REFUSED(TRAIN(.objective = bad_objective, .context = &(int){0}), "row");
  hornbeam_data_free(binned);
}

static void refuse_uses_of_a_model(void) {
  FAILS(hornbeam_model_load("absent", &no_model), HORNBEAM_FILE_ERROR, "absent");
  REFUSED(hornbeam_model_load(NULL, &no_model), "null");
  REFUSED(hornbeam_model_from_bytes("{}", 2, &no_model), "");
  REFUSED(hornbeam_model_from_bytes(NULL, 0, &no_model), "");
  FAILS(hornbeam_model_save(model, "absent/model"), HORNBEAM_FILE_ERROR, "absent");
  REFUSED(hornbeam_model_to_bytes(model, "xml", &no_texts), "xml");
  REFUSED(hornbeam_model_slice(model, 0, 3, &no_model), "2 rounds");
  REFUSED(hornbeam_model_set_attribute(model, "note", "\xc3"), "UTF-8");
  REFUSED(hornbeam_model_attribute(model, NULL, &no_texts), "null");
  REFUSED(hornbeam_model_names(NULL, &no_texts), "null");
  REFUSED(hornbeam_model_categories(model, 2, &no_texts), "column 2");
  REFUSED(hornbeam_model_importance(model, "size", &no_result), "size");
  REFUSED(hornbeam_model_dump(model, "xml", &no_texts), "xml");
  REFUSED(hornbeam_evaluate(model, view, NULL), "null");

  float value;
  REFUSED(hornbeam_predict(model, NULL, NULL, &no_result), "null");
  REFUSED(hornbeam_predict(model, view, OPTIONS(predict, .kind = 5), &no_result), "kind");
  REFUSED(hornbeam_model_classes(NULL, NULL), "null");
  REFUSED(hornbeam_fit(NULL, 0, NULL, NULL, NULL, &no_model), "data");
  REFUSED(hornbeam_cross_validate(NULL, 0, view, 1, NULL, NULL), "null");
  REFUSED(hornbeam_predict(model, view, OPTIONS(predict, .end_round = 3), &no_result), "2 rounds");
  REFUSED(hornbeam_predict_row(model, numbers, 1, NULL, &value, 1, NULL), "2");
  REFUSED(hornbeam_predict_row(model, numbers, 2, NULL, &value, 0, NULL), "room");
  REFUSED(hornbeam_predict_row(model, NULL, 2, NULL, &value, 1, NULL), "null");
  REFUSED(hornbeam_explain(model, view, OPTIONS(explain, .end_round = 3), &no_result), "2 rounds");
  const hornbeam_axis axes[] = {{.column = 0}, {.column = 1}, {.column = 2}, {.points = -1}};
  REFUSED(hornbeam_partial_dependence(model, view, axes, 0, NULL, &no_result, NULL), "");
  REFUSED(hornbeam_partial_dependence(model, view, axes, 3, NULL, &no_result, NULL), "");
  REFUSED(hornbeam_partial_dependence(model, view, axes + 2, 1, NULL, &no_result, NULL),
          "feature 2");
  REFUSED(hornbeam_partial_dependence(model, view, axes + 3, 1, NULL, &no_result, NULL), "grid");
}

/* As from programs that were built with an earlier header, and with a later one. */
static void take_options_of_other_sizes(void) {
  struct {
    hornbeam_predict_options known;
    int64_t added;
  } later = {{.size = sizeof later}, 0};
  const hornbeam_predict_options earlier = {.size = sizeof(size_t), .kind = 99}, unset = {0};
  float value;
  HOLDS(!hornbeam_predict_row(model, numbers, 2, &earlier, &value, 1, NULL));
  HOLDS(!hornbeam_predict_row(model, numbers, 2, &later.known, &value, 1, NULL));
  later.added = 1;
  REFUSED(hornbeam_predict_row(model, numbers, 2, &later.known, &value, 1, NULL), "later release");
  REFUSED(hornbeam_predict_row(model, numbers, 2, &unset, &value, 1, NULL), "options.size");
}

int main(void) {
  char warning[200] = "";
  hornbeam_set_warning_handler(keep_warning, warning);
  HOLDS(!hornbeam_data_from_dense(ARRAY(numbers, .rows = 4, .columns = 2), NAN, &view));
  HOLDS(!hornbeam_data_set_field(view, "label", ARRAY(numbers, .rows = 4, .columns = 1)));
  HOLDS(!hornbeam_data_store(view, NULL, &stored));
  HOLDS(!hornbeam_train(&(hornbeam_parameter){"max_dept", "2"}, 1, view, 2, NULL, &model));
  HOLDS(strstr(warning, "max_depth") != NULL);

  refuse_arrays();
  refuse_data();
  refuse_training();
  refuse_uses_of_a_model();
  take_options_of_other_sizes();
  HOLDS(!no_data && !no_model && !no_result && !no_texts);

  hornbeam_result_free(NULL);
  hornbeam_texts_free(NULL);
  hornbeam_scores_free(NULL);
  hornbeam_model_free(model);
  hornbeam_data_free(stored);
  hornbeam_data_free(view);
  return failures != 0;
}
