#pragma once

#include "matrix/matrix.h"

namespace hornbeam {

// Throws an InputError if the matrix has lost what a model's input rules need to see.
void check_matrix_follows(const InputRules& rules, const Schema& model,
                          const MatrixContent& content);

}  // namespace hornbeam
