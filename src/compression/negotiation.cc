#include "compression/negotiation.h"

#include <algorithm>
#include <cmath>

#include "base/text.h"
#include "http/syntax.h"

namespace twostep::compression {
namespace {

constexpr int kFullWeight = 1000;

std::string_view without_parameters(std::string_view text) {
  return http::trim_blanks(text.substr(0, text.find(';')));
}

/// An element's weight in thousandths (RFC 9110 §12.4.2). One that cannot be read counts as a refusal.
int weight_of(std::string_view element) {
  const size_t semicolon = element.find(';');
  if (semicolon == std::string_view::npos) return kFullWeight;
  const std::string_view parameter = http::trim_blanks(element.substr(semicolon + 1));
  if (!starts_with_ignoring_case(parameter, "q=")) return 0;
  const double weight = parse_number<double>(parameter.substr(2)).value_or(0);
  return weight > 0 && weight <= 1 ? static_cast<int>(std::lround(weight * kFullWeight)) : 0;
}

bool matches_pattern(std::string_view type, std::string_view pattern) {
  const size_t star = pattern.find('*');
  if (star == std::string_view::npos) return equals_ignoring_case(type, pattern);
  const std::string_view end = pattern.substr(star + 1);
  return type.size() >= pattern.size() && starts_with_ignoring_case(type, pattern.substr(0, star)) &&
         equals_ignoring_case(type.substr(type.size() - end.size()), end);
}

}  // namespace

std::optional<Coding> choose_coding(std::string_view accepted, std::span<const Coding> offered) {
  std::array<std::optional<int>, kCodings.size()> weights;
  std::optional<int> identity;
  std::optional<int> others;
  while (!accepted.empty()) {
    const std::string_view element = http::take_element(accepted);
    const std::string_view word = without_parameters(element);
    const auto note = [&](std::string_view wanted, std::optional<int>& weight) {
      if (equals_ignoring_case(word, wanted))
        weight = std::min(weight.value_or(kFullWeight), weight_of(element));
    };
    for (const Coding coding : kCodings) note(name(coding), weights[index(coding)]);
    note("x-gzip", weights[index(Coding::kGzip)]);  // §8.4.1.3
    note("identity", identity);
    note("*", others);
  }

  const auto rank = [&](std::optional<int> weight) { return weight.value_or(others.value_or(0)); };
  std::optional<Coding> best;
  int to_beat = std::max(rank(identity) - 1, 0);
  for (const Coding coding : offered) {
    if (const int weight = rank(weights[index(coding)]); weight > to_beat) {
      best = coding;
      to_beat = weight;
    }
  }
  return best;
}

bool matches_type(std::string_view content_type, std::span<const std::string> patterns) {
  const std::string_view type = without_parameters(content_type);
  return std::ranges::any_of(patterns, [type](std::string_view each) { return matches_pattern(type, each); });
}

}  // namespace twostep::compression
