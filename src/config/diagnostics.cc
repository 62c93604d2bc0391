#include "config/diagnostics.h"

#include <algorithm>

#include <fmt/core.h>

#include "config/yaml/environment.h"

namespace twostep::config {

void Messages::add(Position at, std::string text) {
  std::pair message(at, std::move(text));
  if (!full()) {
    messages_.insert(std::move(message));
  } else if (!messages_.contains(message)) {
    overflowed_ = true;
  }
}

std::vector<std::string> Messages::lines(std::span<const File> files, const Environment& environment) const {
  std::vector<std::string> lines;
  const auto add_line = [&](Position at, std::string_view text) {
    lines.push_back(fmt::format("{}:{}:{}: {}", files[at.file].name, at.line, at.column, text));
    std::ranges::replace_if(lines.back(), [](char c) { return c == '\n' || c == '\r'; }, ' ');
  };
  for (const auto& [at, text] : messages_) add_line(at, environment.conceal(text, at));
  if (overflowed_)
    add_line(messages_.rbegin()->first, "further messages are left out; fix these and check again");
  return lines;
}

}  // namespace twostep::config
