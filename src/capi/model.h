#pragma once

#include <hornbeam/hornbeam.h>

#include <memory>

#include "booster/booster.h"

struct hornbeam_model {
  std::unique_ptr<hornbeam::Booster> booster;
};

namespace hornbeam::capi {

Booster& booster_of(const hornbeam_model* model);

std::unique_ptr<hornbeam_model> model_around(std::unique_ptr<Booster> booster);

std::vector<Setting> settings_from(const hornbeam_parameter* parameters, size_t count);

}  // namespace hornbeam::capi
