#include "metrics/registry.h"

#include <algorithm>

namespace twostep::metrics {
namespace {

LabelSet to_set(Labels labels) {
  LabelSet set;
  set.reserve(labels.size());
  for (const Label& label : labels) set.emplace_back(label.name, label.value);
  std::ranges::sort(set);
  return set;
}

}  // namespace

Value& Registry::value(const Family& family, Labels labels) {
  const std::lock_guard lock(mutex_);
  return series_of(family).values[to_set(labels)];
}

Histogram& Registry::histogram(const Family& family, Labels labels) {
  const std::lock_guard lock(mutex_);
  return series_of(family).histograms.try_emplace(to_set(labels), family.bounds).first->second;
}

Registry::FamilySeries& Registry::series_of(const Family& family) {
  FamilySeries& series = families_[family.name];
  series.family = family;
  return series;
}

void Registry::add_to(Scrape& scrape) const {
  const std::lock_guard lock(mutex_);
  for (const auto& [name, own] : families_) {
    FamilySamples& total = scrape[name];
    total.family = own.family;
    for (const auto& [labels, value] : own.values) total.series[labels].value += value.get();
    for (const auto& [labels, histogram] : own.histograms) {
      Sample& sample = total.series[labels];
      sample.value += histogram.sum_.get();
      sample.buckets.resize(histogram.buckets_.size());
      for (size_t i = 0; i < sample.buckets.size(); ++i) sample.buckets[i] += histogram.buckets_[i].get();
    }
  }
}

}  // namespace twostep::metrics
