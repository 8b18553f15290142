#pragma once
#include <cstdlib>
inline double knob(const char* name, double usual) {
  const char* v = std::getenv(name);
  return v ? std::atof(v) : usual;
}
