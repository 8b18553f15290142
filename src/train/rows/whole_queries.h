#pragma once

#include <vector>

#include "compute/context.h"
#include "data/row_fields.h"
#include "math/gradient.h"

namespace hornbeam {

// Joins the queries that are cut between ranks, each on the rank that holds its first row. Only
// the cut pieces travel, and nothing is copied if there are none. All calls that take a Context
// are collective.
class WholeQueries {
 public:
  // Throws an InputError if the pieces of a query differ in weight, or are not neighbours.
  WholeQueries(const Context& context, const RowFields& given);

  // The labels, queries and runs of the rows that this rank works on.
  const RowFields& fields() const { return fields_; }

  // From a value for each given row, one for each of those. Good until the next call.
  const float* collect(const Context& context, const float* given);

  // Where to write the gradients of those rows, so that hand_back brings them to `out`.
  GradientPair* gradients_for(GradientPair* out);
  void hand_back(const Context& context, GradientPair* out) const;

 private:
  struct Location {
    int rank;
    int64_t row;
  };

  // Consecutive rows of the whole data.
  struct Piece {
    int64_t rows;
    Location given;
    Location joined;
  };

  template <class T>
  void move(const Context& context, Location Piece::* from, const T* values, Location Piece::* to,
            T* out) const;

  RowFields fields_;
  std::vector<Piece> pieces_;  // of all ranks, in order; empty if no query is cut
  Buffer<float> collected_;
  Buffer<GradientPair> gradients_;
};

}  // namespace hornbeam
