#pragma once

#include <string>

#include "data/arrow_abi.h"
#include "data/column.h"

namespace hornbeam {

// Reads a stream of one column's chunks to its end; the caller still releases the stream. Takes
// integers, floats, booleans, nulls, and dictionaries of text or integers. Only booleans, which
// Arrow packs into bits, and misaligned buffers are copied.
Column import_arrow_column(ArrowArrayStream& stream, const std::string& name);

}  // namespace hornbeam
