#include "params/objectives.h"

#include <algorithm>
#include <vector>

#include "base/error.h"
#include "math/losses/declarations.h"

namespace hornbeam {

std::span<const ObjectiveTraits> objectives() {
  static const auto kAll = []<class... Losses>(KernelList<Losses...> /*losses*/) {
    std::vector<ObjectiveTraits> all;
    (std::ranges::copy(Losses::kObjectives, std::back_inserter(all)), ...);
    std::ranges::copy(kOtherObjectives, std::back_inserter(all));
    std::ranges::sort(all, {}, &ObjectiveTraits::name);
    return all;
  }(PointwiseLosses());
  return kAll;
}

const ObjectiveTraits& objective_traits(std::string_view name) {
  const auto found = std::ranges::find(objectives(), name, &ObjectiveTraits::name);
  if (found == objectives().end()) throw InputError("unknown objective '", name, "'");
  return *found;
}

const ObjectiveTraits& objective_for_classes(int32_t classes, const ObjectiveTraits* wanted) {
  if (wanted != nullptr && (classes <= 2 || wanted->task == Task::kMulticlass)) return *wanted;
  return classes > 2 ? kSoftprob : LogisticLoss::kObjectives[0];
}

}  // namespace hornbeam
