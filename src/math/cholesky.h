#pragma once

#include <cmath>
#include <span>
#include <vector>

namespace hornbeam {

// The inverse of a symmetric positive definite matrix, of which only the lower triangle is read.
// Both are stored row by row. No library fixes the order of its sums, as identical models need.
inline std::vector<double> inverse_of(std::vector<double> matrix, size_t size) {
  const auto dot = [](const double* a, const double* b, size_t count) {
    double sum = 0;
    for (size_t at = 0; at < count; ++at) sum += a[at] * b[at];
    return sum;
  };
  // The matrix becomes its Cholesky factor L. Row i of `solved` is column i of L's inverse.
  std::vector<double> solved(size * size);
  for (size_t i = 0; i < size; ++i) {
    double* row = &matrix[i * size];
    for (size_t j = 0; j < i; ++j)
      row[j] = (row[j] - dot(row, &matrix[j * size], j)) / matrix[j * size + j];
    row[i] = std::sqrt(std::fmax(row[i] - dot(row, row, i), row[i] * 0x1p-40));
    for (size_t j = 0; j <= i; ++j)
      solved[j * size + i] =
          ((i == j ? 1 : 0) - dot(row + j, &solved[j * size + j], i - j)) / row[i];
  }
  for (size_t i = 0; i < size; ++i) {
    for (size_t j = 0; j <= i; ++j) {
      matrix[i * size + j] = matrix[j * size + i] =
          dot(&solved[i * size + i], &solved[j * size + i], size - i);
    }
  }
  return matrix;
}

}  // namespace hornbeam
