#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "config/diagnostics.h"

// Plain words for the ways in which a file fails to be the YAML that its author meant.
namespace twostep::config {

/// The text of a file, which must outlive this.
class Source {
 public:
  explicit Source(std::string_view text) : text_(text) {}

  /// Reports what the parser would misread or spend too much memory on. False if it must not see the text.
  bool screen(size_t file, Messages& errors) const;

  /// The text as the parser should get it.
  std::string_view for_parser() const;

  /// The likely cause and the remedy of the parser's `complaint`, judged by the line that it points at.
  std::string explain(Position at, std::string_view complaint) const;

 private:
  bool is_utf16() const;
  std::string_view line(int number) const;

  std::string_view text_;
};

bool is_utf8(std::string_view text);

/// What is wrong with the characters of a scalar, if anything.
std::optional<std::string> character_fault(std::string_view text, bool quoted);

std::string too_deep();
std::string too_large();

}  // namespace twostep::config
