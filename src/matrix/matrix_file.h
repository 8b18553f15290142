#pragma once

#include <filesystem>

#include "matrix/matrix.h"

// docs/saved-matrices.md describes the format. Failures are FileErrors that name the file.
namespace hornbeam {

// A failure leaves any old file as it was.
void save_matrix(const MatrixContent& content, const std::filesystem::path& path,
                 const Environment& environment);

// Whether this is a regular file that starts as a saved matrix does, ours or XGBoost's.
bool is_matrix_file(const std::filesystem::path& path);

// Checks the whole file, and maps it. Pages too large for the limits are first cut into a cache.
std::unique_ptr<Matrix> open_matrix(const std::filesystem::path& path, const MemoryLimits& limits,
                                    const Matrix* reference, const Environment& environment);

}  // namespace hornbeam
