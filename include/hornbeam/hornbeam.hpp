// Hornbeam's C++ API. It is C++20, and a layer of inline code over the C API, so it works with any
// compiler and standard library. Include this file and not those in detail/.
#pragma once

#include <hornbeam/detail/basics.hpp>
#include <hornbeam/detail/communicator.hpp>
#include <hornbeam/detail/data.hpp>
#include <hornbeam/detail/fit.hpp>
#include <hornbeam/detail/model.hpp>
#include <hornbeam/detail/training.hpp>
