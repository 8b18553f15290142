#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "compute/context.h"
#include "data/row_fields.h"
#include "math/gradient.h"
#include "params/params.h"

namespace hornbeam {

// A loss to minimise. Arrays are planes of `rows` values, one per output, in the context's memory,
// as are the fields. Calls that take a Context are collective: every rank makes them together.
// Work on the labels is kept between calls, so fields must be replaced, never changed in place.
class Objective {
 public:
  explicit Objective(const Params& params) : traits_(params.traits()), name_(traits_.name) {}
  virtual ~Objective() = default;

  const ObjectiveTraits& traits() const { return traits_; }

  // How many margins a row has, when its label has this many columns.
  virtual int32_t outputs(int32_t /*label_columns*/) const { return 1; }
  virtual std::string default_metric() const { return std::string(traits_.metric); }

  // Throws an InputError naming the field, and the first row, that this loss cannot take. By
  // default it checks the weights, and the labels against the range in the traits.
  virtual void check(const Context& context, const RowFields& fields) const;

  // The intercept of each output, on the response scale.
  virtual std::vector<float> estimate_base_score(const Context& context,
                                                 const RowFields& fields) = 0;

  // Throws an InputError if `base_score` is outside the range of responses.
  virtual std::vector<float> to_margin(const std::vector<float>& base_score) const;

  virtual void gradients(const Context& context, const RowFields& fields, const float* margins,
                         int32_t round, GradientPair* out) = 0;

  // Writes one plane of what gradients() would, if the objective gives_planes_singly(). A round
  // asks for the outputs in turn from 0, and may change an output's margins once it has its plane.
  virtual bool gives_planes_singly() const { return false; }
  virtual void gradients_of(const Context& /*context*/, const RowFields& /*fields*/,
                            const float* /*margins*/, int32_t /*output*/, GradientPair* /*out*/) {}

  // What metrics expect, with as many planes: `margins` themselves, or the contents of `storage`.
  const float* prepare_for_metrics(Arrays& arrays, const float* margins, int64_t rows,
                                   int32_t outputs, Buffer<float>& storage) const;

  // What the objective has learnt so far, as entries of Model::objective_params. Store it there
  // after each round, and hand those entries to a new objective before its first, so that resumed
  // training equals unbroken training. Only unbiased ranking has any.
  using State = std::map<std::string, std::string>;
  virtual State state() const { return {}; }
  virtual void restore_state(const State& /*entries*/) {}

 protected:
  const std::string& name() const { return name_; }

  // The weighted mean of each label column, kept within the link's domain.
  std::vector<float> label_means(const Context& context, const RowFields& fields) const;

  // One Newton step from constant margins, one per output, as predictions.
  std::vector<float> newton_step(const Context& context, const RowFields& fields,
                                 const std::vector<float>& start);

 private:
  const ObjectiveTraits& traits_;
  std::string name_;
};

// A plane of `rows` copies for each value.
Buffer<float> constant_planes(const Context& context, const std::vector<float>& values,
                              int64_t rows);

// -gradient / hessian, summed over all ranks; 0 without a hessian. Collective.
double newton_step_of(const Context& context, const GradientPair* pairs, int64_t rows);

// Throws an InputError for an unknown name, or a parameter that the objective needs and lacks.
std::unique_ptr<Objective> make_objective(const Params& params);

}  // namespace hornbeam
