#include "metrics/exposition.h"

#include <array>

#include <fmt/core.h>

#include "base/json.h"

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

/// Starts a member or element, with a comma unless it is the first.
void separate(std::string& json) {
  if (json.back() != '{' && json.back() != '[') json += ',';
}

void append_json(std::string& out, const Family& family, const LabelSet& labels, const Sample& sample) {
  out += R"({"labels":{)";
  for (const auto& [name, value] : labels) {
    separate(out);
    append(out, "\"{}\":", name);
    append_json_string(out, value);
  }
  if (family.type != Type::kHistogram) return append(out, R"(}},"value":{}}})", shown(family, sample.value));
  out += R"(},"buckets":[)";
  int64_t count = 0;
  for (size_t i = 0; i < sample.buckets.size(); ++i) {
    count += sample.buckets[i];
    const std::string bound = i < family.bounds.size() ? shown(family, family.bounds[i]) : "null";
    separate(out);
    append(out, R"({{"le":{},"count":{}}})", bound, count);
  }
  append(out, R"(],"sum":{},"count":{}}})", shown(family, sample.value), count);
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

std::string to_json(const Scrape& scrape) {
  std::string out = "{";
  for (const auto& [name, samples] : scrape) {
    separate(out);
    append(out, R"("{}":{{"type":"{}","help":)", name, type_name(samples.family.type));
    append_json_string(out, samples.family.help);
    out += R"(,"series":[)";
    for (const auto& [labels, sample] : samples.series) {
      separate(out);
      append_json(out, samples.family, labels, sample);
    }
    out += "]}";
  }
  return out += '}';
}

}  // namespace twostep::metrics
