#include "compression/entity_tag.h"

#include <algorithm>

#include <fmt/core.h>

namespace twostep::compression {
namespace {

constexpr std::string_view kWeak = "W/";

// Neither base64 nor the marks of other servers use it.
constexpr char kMark = '~';

}  // namespace

std::optional<std::string> mark_tag(std::string_view tag, Coding coding) {
  if (tag.starts_with(kWeak)) return std::string(tag);
  if (!tag.starts_with('"') || tag.find('"', 1) != tag.size() - 1) return std::nullopt;
  return fmt::format("{}{}{}{}\"", kWeak, tag.substr(0, tag.size() - 1), kMark, name(coding));
}

std::optional<std::string> unmark_tags(std::string_view tags, std::span<const Coding> codings) {
  constexpr size_t kNone = std::string_view::npos;
  std::string restored;
  size_t copied = 0;
  // A tag may hold commas, so the list is cut at its quotes (RFC 9110 §8.8.3).
  for (size_t open = tags.find('"'); open != kNone;) {
    const size_t close = tags.find('"', open + 1);
    if (close == kNone) break;
    const std::string_view tag = tags.substr(open, close - open);
    const size_t mark = tag.rfind(kMark);
    if (mark != kNone &&
        std::ranges::any_of(codings, [&](Coding coding) { return tag.substr(mark + 1) == name(coding); })) {
      std::string_view before = tags.substr(copied, open - copied);
      if (before.ends_with(kWeak)) before.remove_suffix(kWeak.size());
      restored.append(before).append(tag.substr(0, mark));
      copied = close;
    }
    open = tags.find('"', close + 1);
  }
  if (copied == 0) return std::nullopt;
  return restored.append(tags.substr(copied));
}

}  // namespace twostep::compression
