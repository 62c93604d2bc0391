#pragma once

#include <string>
#include <string_view>

#include "base/json.h"
#include "metrics/registry.h"

// To merge registries, `add_to` each to one `Scrape`.
namespace twostep::metrics {

inline constexpr std::string_view kPrometheusContentType = "text/plain; version=0.0.4; charset=utf-8";

/// Prometheus's text format.
std::string to_prometheus(const Scrape& scrape);

/// An object with one member for each family, in shown units:
///
///     "name": {"type": "counter", "help": "...", "series": [{"labels": {"cipher": "..."}, "value": 3}]}
///
/// A histogram's series have `sum`, `count` and `buckets` in place of `value`. A bucket is
/// `{"le": 0.5, "count": 2}`, cumulative as in Prometheus; the last has a null bound.
Json to_json(const Scrape& scrape);

}  // namespace twostep::metrics
