/* Hornbeam's C API. It is C99, and all that the shared library exports.
 *
 * A function that can fail returns a status, and then changes neither its objects nor its outputs.
 * Pointers must not be null unless a comment says so. Text is UTF-8 and ends in a zero byte. What a
 * function gives through a pointer to a pointer is the caller's, to release with the `_free`
 * function of its type, which takes null too.
 *
 * Every callback runs on the calling thread and returns 0, or anything else to fail the call.
 *
 * A structure of options starts with its size, so that later releases can add to it. Zero is the
 * default of every other member, and a null pointer stands for all the defaults:
 *
 *     hornbeam_predict_options options = {.size = sizeof options, .kind = HORNBEAM_MARGINS};
 */
#ifndef HORNBEAM_HORNBEAM_H
#define HORNBEAM_HORNBEAM_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#ifndef HORNBEAM_API
#ifdef __GNUC__
#define HORNBEAM_API __attribute__((visibility("default")))
#else
#define HORNBEAM_API
#endif
#endif

/* ---- Errors and the library ---- */

/* Later releases may add codes. */
typedef enum hornbeam_status {
  HORNBEAM_OK = 0,
  HORNBEAM_INVALID_INPUT = 1, /* an argument, the data, a parameter or a model's content */
  HORNBEAM_FILE_ERROR = 2,
  HORNBEAM_DEVICE_ERROR = 3, /* no GPU, a full GPU, or a failed CUDA call */
  HORNBEAM_OUT_OF_MEMORY = 4,
  HORNBEAM_CALLBACK_FAILED = 5,
  HORNBEAM_OTHER_ERROR = 6
} hornbeam_status;

/* Why this thread's latest failed call failed. Valid until the thread's next call. */
HORNBEAM_API const char* hornbeam_last_error(void);

/* Such as "1.2.3". */
HORNBEAM_API const char* hornbeam_version(void);

/* Zero if there is no driver, no GPU or no CUDA in this build. */
HORNBEAM_API int32_t hornbeam_gpu_count(void);

/* Gives the process's warnings to `handler`, on the threads whose calls cause them. With null they
 * go to standard error, as they do at first. */
HORNBEAM_API void hornbeam_set_warning_handler(void (*handler)(void* context, const char* message),
                                               void* context);

/* ---- What calls give back. Only the library makes these, and it may add members. ---- */

/* A row-major array. */
typedef struct hornbeam_result {
  const float* values;
  int64_t count;
  const int64_t* shape;
  int32_t dimensions;
  int32_t on_gpu;
} hornbeam_result;

/* Each item is followed by a zero byte that its length leaves out. */
typedef struct hornbeam_texts {
  const char* const* items;
  const size_t* lengths;
  size_t count;
} hornbeam_texts;

typedef struct hornbeam_score {
  const char* data; /* the name of the evaluation set, if it has one */
  const char* metric;
  double value;
} hornbeam_score;

typedef struct hornbeam_scores {
  const hornbeam_score* items;
  size_t count;
} hornbeam_scores;

HORNBEAM_API void hornbeam_result_free(hornbeam_result* result);
HORNBEAM_API void hornbeam_texts_free(hornbeam_texts* texts);
HORNBEAM_API void hornbeam_scores_free(hornbeam_scores* scores);

/* ---- Data ---- */

enum {
  HORNBEAM_FLOAT32 = 0,
  HORNBEAM_FLOAT64 = 1,
  HORNBEAM_INT8 = 2,
  HORNBEAM_UINT8 = 3,
  HORNBEAM_INT16 = 4,
  HORNBEAM_UINT16 = 5,
  HORNBEAM_INT32 = 6,
  HORNBEAM_UINT32 = 7,
  HORNBEAM_INT64 = 8,
  HORNBEAM_UINT64 = 9
};

/* A view of the caller's memory. Strides count elements; if both are 0 the array is row-major. The
 * call that takes an array on a GPU waits for the work that is queued there. */
typedef struct hornbeam_array {
  const void* values;
  int64_t rows;
  int64_t columns;
  int64_t row_stride;
  int64_t column_stride;
  int32_t type;
  int32_t on_gpu;
} hornbeam_array;

/* With one of the two lists of categories, the values are positions in it, and any other value is
 * missing. Models match such categories by value. */
typedef struct hornbeam_column {
  const char* name;
  hornbeam_array values;
  const char* const* categories;
  const int64_t* integer_categories;
  size_t category_count;
} hornbeam_column;

/* Rows with their names, labels and other fields. It is either a view, whose arrays must outlive it
 * unchanged, or stored. Threads may share it while none of them calls a `_set_` function on it. */
typedef struct hornbeam_data hornbeam_data;

/* These three make views. Values that equal `missing` are missing, as NaN always is. */
HORNBEAM_API hornbeam_status hornbeam_data_from_dense(const hornbeam_array* values, float missing,
                                                      hornbeam_data** data);

/* Compressed sparse rows, whose absent entries are missing. `row_starts` has `rows + 1` positions
 * in the other two arrays. Column numbers ascend within a row. All lie on the device of `values`.
 */
HORNBEAM_API hornbeam_status hornbeam_data_from_sparse(const int64_t* row_starts,
                                                       const int32_t* column_numbers,
                                                       const hornbeam_array* values, int64_t rows,
                                                       int64_t columns, float missing,
                                                       hornbeam_data** data);

HORNBEAM_API hornbeam_status hornbeam_data_from_columns(const hornbeam_column* columns,
                                                        size_t count, float missing,
                                                        hornbeam_data** data);

/* `field` is "label", "weight", "base_margin", "group" (each query's size), "qid" (each row's
 * query), "label_lower_bound", "label_upper_bound" or "feature_weights". Stored data copies it. */
HORNBEAM_API hornbeam_status hornbeam_data_set_field(hornbeam_data* data, const char* field,
                                                     const hornbeam_array* values);

HORNBEAM_API hornbeam_status hornbeam_data_set_names(hornbeam_data* data, const char* const* names,
                                                     size_t count);

/* "c" for a column of category codes from 0, and "q" for a numeric one. */
HORNBEAM_API hornbeam_status hornbeam_data_set_types(hornbeam_data* data, const char* const* types,
                                                     size_t count);

/* Either output may be null. */
HORNBEAM_API hornbeam_status hornbeam_data_shape(const hornbeam_data* data, int64_t* rows,
                                                 int32_t* columns);

/* Combines all ranks' values, element by element and in place. */
typedef int (*hornbeam_reduce_callback)(void* context, int64_t* values, size_t count);

/* One worker's end of a group that trains one model, such as an MPI communicator. Every rank gets
 * the same calls in the same order, with host memory. `context` must last while it is in use. */
typedef struct hornbeam_communicator {
  size_t size; /* of this structure */
  int32_t rank;
  int32_t ranks;
  void* context;
  hornbeam_reduce_callback sum;
  hornbeam_reduce_callback max;
  /* Fills `all` with every rank's bytes in rank order. `lengths` says how many each rank has. */
  int (*gather)(void* context, const void* mine, void* all, const int64_t* lengths);
} hornbeam_communicator;

/* Consecutive rows of the whole data that one rank holds. */
typedef struct hornbeam_row_run {
  int64_t first_row;
  int64_t rows;
} hornbeam_row_run;

/* With `max_bin` or `reference`, only each value's bin is kept. With a limit, a cache directory or
 * a reference that has either, the rows go to a cache on the disk. Neither changes the model. */
typedef struct hornbeam_store_options {
  size_t size;
  int32_t max_bin;                /* must equal the training parameter of that name */
  int32_t threads;                /* 0: all cores */
  const hornbeam_data* reference; /* the training data, whose bins this data takes */
  int64_t memory_limit;           /* in bytes; 0: the reference's, or half of what is available */
  int64_t device_memory_limit;    /* the same for a GPU; 0: the reference's, or nine tenths */
  const char* cache_directory;    /* null: the reference's, or the temporary directory */

  /* Makes these rows one rank's share. Every rank must then store, train on and evaluate its share
   * at the same point. Null: the reference's, or none. */
  const hornbeam_communicator* communicator;
  const hornbeam_row_run* row_runs; /* ascending; none: the shares follow in rank order */
  size_t row_run_count;
  /* 1: the share is all rows of some columns, which are numbered through the ranks in order. Labels
   * and other fields may then be on one rank alone, and predicting is also done by all ranks at the
   * same point. An empty share has 0 rows and 0 columns. 0: the reference's, or split by row. */
  int64_t data_split_mode;
} hornbeam_store_options;

/* Makes stored data from a view. */
HORNBEAM_API hornbeam_status hornbeam_data_store(const hornbeam_data* view,
                                                 const hornbeam_store_options* options,
                                                 hornbeam_data** data);

/* Sets `*batch` to a view of batch number `index`, or leaves it null after the last. The
 * library frees the view, and is done with its arrays by the next call. There are several passes,
 * each counting up from 0, which must give the same rows. */
typedef int (*hornbeam_batch_callback)(void* context, int64_t index, hornbeam_data** batch);

/* Makes stored data from batches. Values that are not binned always go to a cache on the disk. */
HORNBEAM_API hornbeam_status hornbeam_data_from_batches(hornbeam_batch_callback next, void* context,
                                                        const hornbeam_store_options* options,
                                                        hornbeam_data** data);

/* The file is that of Python's `save_binary`. Opening maps it into memory. */
HORNBEAM_API hornbeam_status hornbeam_data_save(const hornbeam_data* data, const char* path);
HORNBEAM_API hornbeam_status hornbeam_data_open(const char* path,
                                                const hornbeam_store_options* options,
                                                hornbeam_data** data);

HORNBEAM_API void hornbeam_data_free(hornbeam_data* data);

/* ---- Models ---- */

/* Trees, with the parameters that train them and choose their device. Threads may share one. */
typedef struct hornbeam_model hornbeam_model;

/* As in {"max_depth", "6"} or {"monotone_constraints", "[1,0,-1]"}. */
typedef struct hornbeam_parameter {
  const char* name;
  const char* value;
} hornbeam_parameter;

/* Both tell the format from the content. */
HORNBEAM_API hornbeam_status hornbeam_model_load(const char* path, hornbeam_model** model);
HORNBEAM_API hornbeam_status hornbeam_model_from_bytes(const void* bytes, size_t length,
                                                       hornbeam_model** model);

/* JSON if the name ends in ".json", the compact format if in ".hbm", and otherwise UBJSON. A
 * failure leaves any old file as it was. */
HORNBEAM_API hornbeam_status hornbeam_model_save(const hornbeam_model* model, const char* path);

/* One item: the content of a file in the format "ubj", "json" or "hbm". */
HORNBEAM_API hornbeam_status hornbeam_model_to_bytes(const hornbeam_model* model,
                                                     const char* format, hornbeam_texts** bytes);

/* A model of the rounds from `first_round` to the one before `end_round`. */
HORNBEAM_API hornbeam_status hornbeam_model_slice(const hornbeam_model* model, int32_t first_round,
                                                  int32_t end_round, hornbeam_model** slice);

HORNBEAM_API hornbeam_status hornbeam_model_set_parameters(hornbeam_model* model,
                                                           const hornbeam_parameter* parameters,
                                                           size_t count);

/* Attributes are saved with the model. A null value removes one; an absent one gives no items. */
HORNBEAM_API hornbeam_status hornbeam_model_set_attribute(hornbeam_model* model, const char* name,
                                                          const char* value);
HORNBEAM_API hornbeam_status hornbeam_model_attribute(const hornbeam_model* model, const char* name,
                                                      hornbeam_texts** value);

/* Any output may be null. `outputs` counts classes or targets; a binary objective has 1. */
HORNBEAM_API hornbeam_status hornbeam_model_shape(const hornbeam_model* model, int32_t* columns,
                                                  int32_t* outputs, int32_t* rounds);

/* No items if the columns have no names. */
HORNBEAM_API hornbeam_status hornbeam_model_names(const hornbeam_model* model,
                                                  hornbeam_texts** names);

/* A column's categories in the order of their codes, integers in decimal. No items if the column is
 * numeric, or was trained from bare codes. */
HORNBEAM_API hornbeam_status hornbeam_model_categories(const hornbeam_model* model, int32_t column,
                                                       hornbeam_texts** categories);

/* A classifier's labels, in the order of its probabilities; numbers in decimal. No items if the
 * model is no classifier. */
HORNBEAM_API hornbeam_status hornbeam_model_classes(const hornbeam_model* model,
                                                    hornbeam_texts** labels);

/* Shaped (columns). `type` is "weight", "gain", "cover", "total_gain" or "total_cover". A linear
 * model has only "weight", which gives each column's weight for each output in turn. */
HORNBEAM_API hornbeam_status hornbeam_model_importance(const hornbeam_model* model,
                                                       const char* type, hornbeam_result** result);

/* Each tree with its gains and covers, as "text", "json" or "dot". */
HORNBEAM_API hornbeam_status hornbeam_model_dump(const hornbeam_model* model, const char* format,
                                                 hornbeam_texts** trees);

HORNBEAM_API void hornbeam_model_free(hornbeam_model* model);

/* ---- Training ---- */

typedef struct hornbeam_evaluation {
  const char* name;
  const hornbeam_data* data;
} hornbeam_evaluation;

/* Fills `gradients` and `hessians`. All three are row-major, (rows, outputs), on the host. */
typedef int (*hornbeam_objective_callback)(void* context, const hornbeam_result* margins,
                                           float* gradients, float* hessians);

/* Scores the evaluation set at this position. It gets margins if the objective is a callback. */
typedef int (*hornbeam_metric_callback)(void* context, size_t evaluation,
                                        const hornbeam_result* predictions, double* score);

/* `model` and `scores` are lent for the call; the model may be used, saved, or given other
 * parameters. `round` counts the model's rounds from 0. Setting `*stop` makes this the last. */
typedef int (*hornbeam_round_callback)(void* context, hornbeam_model* model, int32_t round,
                                       const hornbeam_scores* scores, int32_t* stop);

enum { HORNBEAM_BY_METRIC_NAME = 0, HORNBEAM_MINIMIZE = 1, HORNBEAM_MAXIMIZE = 2 };

typedef struct hornbeam_train_options {
  size_t size;
  const hornbeam_model* start;            /* a model to continue, which is left as it is */
  const hornbeam_evaluation* evaluations; /* scored after each round */
  size_t evaluation_count;

  void* context; /* for the three callbacks */
  hornbeam_objective_callback objective;
  hornbeam_metric_callback metric; /* comes after those of the parameter "eval_metric" */
  const char* metric_name;
  hornbeam_round_callback after_round;

  /* Early stopping, which sets the model's attributes "best_iteration" and "best_score". */
  int64_t stopping_rounds;     /* how many may pass without improvement; 0: never stop */
  const char* stopping_data;   /* null: the last evaluation set */
  const char* stopping_metric; /* null: the last metric */
  double stopping_min_delta;   /* an improvement beats the best score by more than this */
  int32_t stopping_direction;
  int32_t keep_best; /* drops the rounds after the best */
} hornbeam_train_options;

/* Trains up to `rounds` rounds. Views are copied for as long as that takes. */
HORNBEAM_API hornbeam_status hornbeam_train(const hornbeam_parameter* parameters, size_t count,
                                            const hornbeam_data* data, int32_t rounds,
                                            const hornbeam_train_options* options,
                                            hornbeam_model** model);

/* The scores of the parameter "eval_metric", or of the objective's own metric. */
HORNBEAM_API hornbeam_status hornbeam_evaluate(const hornbeam_model* model,
                                               const hornbeam_data* data, hornbeam_scores** scores);

/* ---- Self-tuning and cross-validation ---- */

/* One metric on one set of rows, with a score for each of the report's rounds. */
typedef struct hornbeam_curve {
  const char* data;
  const char* metric;
  const double* scores;     /* in cross-validation, the means over the folds */
  const double* deviations; /* their standard deviations there, and otherwise null */
} hornbeam_curve;

/* Only the library makes these, and it may add members. */
typedef struct hornbeam_report {
  int32_t rounds; /* that were kept */
  int32_t models; /* that were averaged, or folds */
  const hornbeam_curve* curves;
  size_t curve_count;
  const hornbeam_parameter* parameters; /* the values of those that hornbeam_fit can choose */
  size_t parameter_count;
  /* Each row's by a model that did not train on it. Null unless cross-validation was asked to
   * predict, or the folds of hornbeam_fit held out every row. Its classifiers give probabilities.
   */
  const hornbeam_result* predictions;

  /* Of hornbeam_fit, and otherwise empty. */
  const char* validation; /* "random", "consecutive", "groups" or "time", if rows were held out */
  const char* plan;       /* of a blend, or after a time limit; see hornbeam_fit_options */
} hornbeam_report;

HORNBEAM_API void hornbeam_report_free(hornbeam_report* report);

typedef struct hornbeam_progress {
  const char* stage; /* "trials" or "training" */
  const char* metric;
  double score;        /* NaN if no row is held out */
  double done;         /* from 0 to 1; the work may end before it reaches 1 */
  int64_t rounds;      /* of the current trial, or of the final models */
  int64_t trials;      /* that have begun */
  double seconds_left; /* an estimate, in hornbeam_fit */
} hornbeam_progress;

/* Failing it is the way to cancel. */
typedef int (*hornbeam_progress_callback)(void* context, const hornbeam_progress* progress);

enum {
  HORNBEAM_FOLDS_CHOSEN = 0, /* consecutive if random ones would give a much better score */
  HORNBEAM_FOLDS_RANDOM = 1,
  HORNBEAM_FOLDS_CONSECUTIVE = 2
};

typedef struct hornbeam_fit_options {
  size_t size;

  /* A count makes a classifier, whose label field holds each row's class, from 0. With one of the
   * two lists, those are positions in it, and the model keeps the list as its labels. */
  size_t class_count;
  const char* const* classes;
  const int64_t* integer_classes;

  /* Views, or stored if the training data is. With any, no training row is held out, and the last
   * guides every choice. */
  const hornbeam_evaluation* evaluations;
  size_t evaluation_count;

  double effort;            /* multiplies the work that training may take; 0: 1 */
  int64_t statistics_bytes; /* the most for tables of target statistics; 0: 32 MiB */
  int32_t portable;         /* keeps a model that XGBoost can read, whatever the data */
  int32_t models;           /* how many are averaged; 0: chosen */
  int32_t rounds;           /* exactly so many, or with stopping_rounds at most; 0: chosen */
  int32_t stopping_rounds;  /* how many may pass without improvement; 0: chosen */

  void* context;
  hornbeam_progress_callback progress;

  /* Each may be null, or has a number for each row. A group's rows are held out together. With
   * times, choices are made on later rows, and the model is then trained on all of them. */
  const hornbeam_array* groups;
  const hornbeam_array* times;

  int32_t folds; /* 0: chosen */
  int32_t order; /* of the rows in the folds: a HORNBEAM_FOLDS_ value */
  int64_t refit; /* trains the final model on the last evaluation set too */

  /* The columns that hold seconds since 1970, and so may get calendar parts. */
  const int32_t* time_columns;
  size_t time_column_count;

  /* The most seconds to take; 0: no limit. To get the same model again, pass the report's plan with
   * its parameters, rounds and models. */
  double time_limit;
  const char* plan;

  const hornbeam_model* start; /* null, or a model to train further on these rows */

  int64_t model_bytes; /* the most for the model's "hbm" file; 0: no limit */
} hornbeam_fit_options;

/* Trains on a view, and chooses from it whatever `parameters` leave out, as Python's
 * HornbeamRegressor, HornbeamClassifier and HornbeamRanker do. Queries may come in any order. On
 * stored data, which may be paged or divided among workers, it chooses on a sample and trains one
 * model. `report` may be null. Its curves are those of the evaluation sets, or else those of the
 * held-out rows, named "validation". */
HORNBEAM_API hornbeam_status hornbeam_fit(const hornbeam_parameter* parameters, size_t count,
                                          const hornbeam_data* data,
                                          const hornbeam_fit_options* options,
                                          hornbeam_report** report, hornbeam_model** model);

typedef struct hornbeam_cv_options {
  size_t size;
  int32_t folds;      /* 0: 3 */
  int32_t stratified; /* gives each fold the same share of each class */
  int32_t keep_order; /* otherwise rows are shuffled before they are dealt into folds */
  uint32_t seed;      /* of that shuffle */
  int32_t predict;    /* reports each row's prediction by the model that did not train on it */

  /* After an early stop, the report ends at the best round. */
  int32_t stopping_rounds;     /* how many may pass without improvement; 0: never stop */
  const char* stopping_metric; /* null: the last metric */

  void* context;
  hornbeam_progress_callback progress;
} hornbeam_cv_options;

/* Trains a model for each fold, for up to `rounds` rounds, as Python's `cv` does. The rows of a
 * query stay in one fold, and so do copies of a row. The curves are named "train" and "test". */
HORNBEAM_API hornbeam_status hornbeam_cross_validate(const hornbeam_parameter* parameters,
                                                     size_t count, const hornbeam_data* data,
                                                     int32_t rounds,
                                                     const hornbeam_cv_options* options,
                                                     hornbeam_report** report);

/* The lower and the upper end for each row of a view, between which the share `coverage` of new
 * labels is expected to lie. The model is a regressor from hornbeam_fit. */
HORNBEAM_API hornbeam_status hornbeam_predict_interval(const hornbeam_model* model,
                                                       const hornbeam_data* data, double coverage,
                                                       hornbeam_result** result);

/* ---- Predictions and explanations ---- */

enum {
  HORNBEAM_VALUES = 0,
  HORNBEAM_MARGINS = 1, /* without the objective's final transformation */
  HORNBEAM_LEAVES = 2,  /* the number of the leaf that a row reaches in each tree */
  /* For classifiers. With several binary labels, each has one column: "yes", or 0 or 1. */
  HORNBEAM_PROBABILITIES = 3, /* a column for each class, so two for a binary objective */
  HORNBEAM_CLASSES = 4        /* the position of the likeliest class in hornbeam_model_classes */
};

typedef struct hornbeam_predict_options {
  size_t size;
  int32_t kind;
  int32_t first_round;
  int32_t end_round;   /* the one after the last; 0: all */
  int32_t by_position; /* otherwise columns are found by name if both sides have names */
} hornbeam_predict_options;

/* Shaped (rows, outputs), or (rows, trees) for leaves. A view of arrays on a GPU is scored there,
 * and the result stays there. Any other result lies on the host. */
HORNBEAM_API hornbeam_status hornbeam_predict(const hornbeam_model* model,
                                              const hornbeam_data* data,
                                              const hornbeam_predict_options* options,
                                              hornbeam_result** result);

/* Scores one row on the calling thread, and allocates only in the first call after the model
 * changes. `row` has the model's columns and category codes, and NaN where a value is missing.
 * `room` is at least the model's outputs, or its trees for leaves, and at least 2 for
 * probabilities. `count`, unless null, receives the number of values. */
HORNBEAM_API hornbeam_status hornbeam_predict_row(const hornbeam_model* model, const float* row,
                                                  size_t columns,
                                                  const hornbeam_predict_options* options,
                                                  float* values, size_t room, size_t* count);

typedef struct hornbeam_explain_options {
  size_t size;
  /* Rows that an absent column takes its values from. Null: the trees' covers average it out. */
  const hornbeam_data* background;
  int32_t interactions;
  int32_t approximate; /* credits each split on the row's own path with the change of the mean */
  int32_t first_round;
  int32_t end_round;
  int64_t by_position;
} hornbeam_explain_options;

/* SHAP values of the margins, in the order of the model's columns and followed by the bias. Shaped
 * (rows, outputs, columns + 1), with the last axis twice for interactions. The result lies where a
 * prediction would. */
HORNBEAM_API hornbeam_status hornbeam_explain(const hornbeam_model* model,
                                              const hornbeam_data* data,
                                              const hornbeam_explain_options* options,
                                              hornbeam_result** result);

/* With no points, the grid is chosen from the data: quantiles, or all categories. */
typedef struct hornbeam_axis {
  const float* grid; /* values, or the model's category codes */
  int64_t points;
  int64_t column; /* of the model */
} hornbeam_axis;

/* The mean prediction when one or two columns are set to each point of their grids, on the host,
 * with an axis for each grid and one for the outputs. `grids`, unless null, receives `count`
 * results. The kind is values or margins. */
HORNBEAM_API hornbeam_status hornbeam_partial_dependence(
    const hornbeam_model* model, const hornbeam_data* data, const hornbeam_axis* axes, size_t count,
    const hornbeam_predict_options* options, hornbeam_result** means, hornbeam_result** grids);

#ifdef __cplusplus
}
#endif

#endif
