#include "train/metrics/families.h"

#include <charconv>
#include <cmath>

namespace hornbeam {

MetricName::MetricName(std::string text)
    : text_(std::move(text)), has_minus_(text_.ends_with('-')) {
  const std::string stem = text_.substr(0, text_.size() - (has_minus_ ? 1 : 0));
  const size_t at = stem.find('@');
  family_ = stem.substr(0, at);
  if (at != std::string::npos) argument_ = stem.substr(at + 1);
}

std::optional<double> MetricName::argument() const {
  if (!argument_) return std::nullopt;
  double value = 0;
  const char* end = argument_->data() + argument_->size();
  const auto [stop, error] = std::from_chars(argument_->data(), end, value);
  if (error != std::errc() || stop != end || !std::isfinite(value)) {
    throw InputError("the metric '", text_, "' needs a number after the @");
  }
  return value;
}

void NamedMetric::check_outputs(int32_t outputs, int32_t expected) const {
  if (outputs == expected) return;
  throw InputError(description(), " takes ", expected, " prediction", expected == 1 ? "" : "s",
                   " per row here, but the model makes ", outputs,
                   expected == 1 ? "; for several classes use mlogloss, merror or auc" : "");
}

}  // namespace hornbeam
