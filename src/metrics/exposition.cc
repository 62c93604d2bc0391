#include "metrics/exposition.h"

#include <array>

#include <fmt/core.h>
#include <nlohmann/json.hpp>

namespace twostep::metrics {
namespace {

template <typename... Args>
void append(std::string& out, fmt::format_string<Args...> format, Args&&... args) {
  // Not format_to, which Clang 19 cannot link against an fmt 9 that GCC built.
  out += fmt::format(format, std::forward<Args>(args)...);
}

std::string_view type_name(Type type) {
  constexpr std::array<std::string_view, 3> kNames = {"counter", "gauge", "histogram"};
  return kNames[static_cast<size_t>(type)];
}

/// Fifteen digits hide the rounding of the product, so that a bound reads 0.005.
std::string shown(const Family& family, int64_t counted) {
  if (family.unit == 1) return std::to_string(counted);
  return fmt::format("{:.15g}", static_cast<double>(counted) * family.unit);
}

/// Help text escapes backslashes and newlines, and a label's value also quotes.
std::string escaped(std::string_view text, bool in_quotes) {
  std::string out;
  for (const char c : text) {
    if (c == '\\' || c == '\n' || (c == '"' && in_quotes)) out += '\\';
    out += c == '\n' ? 'n' : c;
  }
  return out;
}

std::string prometheus_labels(const LabelSet& labels, std::string_view bound = {}) {
  std::string out;
  for (const auto& [name, value] : labels) append(out, ",{}=\"{}\"", name, escaped(value, true));
  if (!bound.empty()) append(out, ",le=\"{}\"", bound);
  if (out.empty()) return out;
  out.front() = '{';
  return out += '}';
}

void append_prometheus(std::string& out, const Family& family, const LabelSet& labels, const Sample& sample) {
  const std::string braces = prometheus_labels(labels);
  if (family.type != Type::kHistogram) {
    return append(out, "{}{} {}\n", family.name, braces, shown(family, sample.value));
  }
  int64_t count = 0;
  for (size_t i = 0; i < sample.buckets.size(); ++i) {
    count += sample.buckets[i];
    const std::string bound = i < family.bounds.size() ? shown(family, family.bounds[i]) : "+Inf";
    append(out, "{}_bucket{} {}\n", family.name, prometheus_labels(labels, bound), count);
  }
  append(out, "{0}_sum{1} {2}\n{0}_count{1} {3}\n", family.name, braces, shown(family, sample.value), count);
}

/// Rounded as in the text format, so that the two agree.
Json json_number(const Family& family, int64_t counted) {
  return family.unit == 1 ? Json(counted) : Json::parse(shown(family, counted));
}

Json json_series(const Family& family, const LabelSet& labels, const Sample& sample) {
  Json series = {{"labels", Json::object_t(labels.begin(), labels.end())}};
  if (family.type != Type::kHistogram) {
    series["value"] = json_number(family, sample.value);
    return series;
  }
  Json buckets = Json::array();
  int64_t count = 0;
  for (size_t i = 0; i < sample.buckets.size(); ++i) {
    count += sample.buckets[i];
    const Json bound = i < family.bounds.size() ? json_number(family, family.bounds[i]) : Json();
    buckets.push_back({{"le", bound}, {"count", count}});
  }
  series["buckets"] = std::move(buckets);
  series["sum"] = json_number(family, sample.value);
  series["count"] = count;
  return series;
}

}  // namespace

std::string to_prometheus(const Scrape& scrape) {
  std::string out;
  for (const auto& [name, samples] : scrape) {
    const Family& family = samples.family;
    append(out, "# HELP {0} {1}\n# TYPE {0} {2}\n", name, escaped(family.help, false),
           type_name(family.type));
    for (const auto& [labels, sample] : samples.series) append_prometheus(out, family, labels, sample);
  }
  return out;
}

Json to_json(const Scrape& scrape) {
  Json families = Json::object();
  for (const auto& [name, samples] : scrape) {
    const Family& family = samples.family;
    Json series = Json::array();
    for (const auto& [labels, sample] : samples.series) series.push_back(json_series(family, labels, sample));
    families[std::string(name)] = {
        {"type", type_name(family.type)}, {"help", family.help}, {"series", std::move(series)}};
  }
  return families;
}

}  // namespace twostep::metrics
