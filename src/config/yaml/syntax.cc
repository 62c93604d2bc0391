#include "config/yaml/syntax.h"

#include <algorithm>
#include <locale>

#include <fmt/core.h>
#include <yaml-cpp/exceptions.h>

#include "base/text.h"
#include "config/yaml/document.h"

namespace twostep::config {
namespace {

constexpr int kLinesToLookBack = 20;

/// Within brackets the parser may queue every token before it reports the first, so the limits on nodes
/// come too late to bound its memory.
class Brackets {
 public:
  std::optional<std::string> pass(char c) {
    if (c == '[' || c == '{') ++depth_;
    if ((c == ']' || c == '}') && depth_ > 0) --depth_;
    marks_ = depth_ == 0 ? 0 : marks_ + (kMarks.find(c) == std::string_view::npos ? 0 : 1);
    if (depth_ > kMaxDepth) return too_deep();
    if (marks_ <= kMaxValues) return std::nullopt;
    return fmt::format("one pair of brackets holds over {} punctuation marks; write long lists with dashes",
                       kMaxValues);
  }

 private:
  static constexpr std::string_view kMarks = ",:[{&*!?\"'";
  /// Brackets in comments and strings count too, so this is far above `kMaxNesting`.
  static constexpr size_t kMaxDepth = 1000;

  size_t depth_ = 0;
  size_t marks_ = 0;
};

bool is_control(char c) {
  return (static_cast<unsigned char>(c) < ' ' && c != '\t' && c != '\r' && c != '\n') || c == '\x7f';
}

/// What the parser would misread in the first byte of `text`, if anything.
std::optional<std::string> byte_fault(std::string_view text) {
  if (is_control(text[0])) {
    return fmt::format("this is not text: it holds the byte {}; save the file as UTF-8",
                       quote(text.substr(0, 1)));
  }
  if (text[0] == '\r' && text.size() > 1 && text[1] != '\n' && text[1] != '\r') {
    return "this line ends in a carriage return alone; save the file with LF or CRLF line ends";
  }
  return std::nullopt;
}

/// Web pages and word processors put these in.
bool has_odd_space(std::string_view text) {
  constexpr std::string_view kSpaces[] = {"\u00a0", "\u200b", "\u202f", "\ufeff"};
  return std::ranges::any_of(
      kSpaces, [&](std::string_view space) { return text.find(space) != std::string_view::npos; });
}

/// The first unquoted value on `line` that is meant as text but is YAML syntax: "[A|B]:C", "[::]:443",
/// "*.example.test" or "@SECLEVEL=2".
std::string_view value_needing_quotes(std::string_view line) {
  line = line.substr(0, line.find(" #"));
  for (size_t start = 1; start < line.size(); ++start) {
    if (line[start] == '"' || line[start] == '\'') {
      start = line.find(line[start], start + 1);
      if (start == std::string_view::npos) break;
    }
    if (std::string_view(" [,").find(line[start - 1]) == std::string_view::npos) continue;
    const std::string_view rest = line.substr(start);
    size_t own_brackets = 0;
    if (rest.starts_with('[')) {
      own_brackets = rest.find_first_of("[] ", 1);
      if (own_brackets == std::string_view::npos || !rest.substr(own_brackets).starts_with("]:")) continue;
      if (const size_t group_end = rest.rfind(']'); rest.find('|') != std::string_view::npos)
        own_brackets = group_end;
    } else if (!rest.starts_with("*.") && !rest.starts_with("*:") && !rest.starts_with('@')) {
      continue;
    }
    return rest.substr(0, rest.find_first_of(" ,]}\r", own_brackets + 1));
  }
  return {};
}

}  // namespace

bool is_utf8(std::string_view text) {
  static const auto& utf8 =
      std::use_facet<std::codecvt<char32_t, char, std::mbstate_t>>(std::locale::classic());
  std::mbstate_t state{};
  return std::cmp_equal(utf8.length(state, text.data(), text.data() + text.size(), text.size()), text.size());
}

bool Source::is_utf16() const { return text_.starts_with("\xff\xfe") || text_.starts_with("\xfe\xff"); }

std::string_view Source::for_parser() const {
  // yaml-cpp overlooks an unclosed quote, which swallows the rest of the file, if a line break comes last.
  return is_utf16() ? text_ : text_.substr(0, text_.find_last_not_of(" \t\r\n") + 1);
}

bool Source::screen(size_t file, Messages& errors) const {
  if (text_.size() > kMaxFileSize) {
    errors.add({file}, too_large());
    return false;
  }
  Brackets brackets;
  Position at{file};
  for (size_t i = 0; i < text_.size(); ++i) {
    auto fault = brackets.pass(text_[i]);
    if (!fault && !is_utf16()) fault = byte_fault(text_.substr(i));
    if (fault) {
      errors.add(at, std::move(*fault));
      return false;
    }
    at = text_[i] == '\n' ? Position{at.file, at.line + 1, 1} : Position{at.file, at.line, at.column + 1};
  }
  return true;
}

std::string_view Source::line(int number) const {
  std::string_view rest = text_;
  if (rest.starts_with("\ufeff")) rest.remove_prefix(3);
  for (; number > 1; --number) {
    const size_t end = rest.find('\n');
    if (end == std::string_view::npos) return {};
    rest.remove_prefix(end + 1);
  }
  return rest.substr(0, std::min<size_t>(rest.find('\n'), 4096));
}

std::string Source::explain(Position at, std::string_view complaint) const {
  namespace said = YAML::ErrorMsg;
  const std::string_view text = line(at.line);
  if (text.substr(0, text.find_first_not_of(" \t")).find('\t') != std::string_view::npos) {
    return "YAML does not allow a tab in indentation; indent with spaces";
  }
  // Such a space after a colon makes the key part of a value, which runs on to the next line with a key.
  for (int number = at.line; number >= std::max(at.line - kLinesToLookBack, 1); --number) {
    const std::string_view earlier = line(number);
    if (has_odd_space(earlier.substr(0, earlier.find('#')))) {
      return fmt::format("line {} holds a no-break or invisible space; type a plain one", number);
    }
  }
  if (text.starts_with("```")) return "this is a Markdown fence, not YAML; remove the line";
  if (const std::string_view value = value_needing_quotes(text); !value.empty()) {
    return fmt::format("YAML reads the first character of this value as syntax; put it in quotes: {}",
                       quote(value));
  }
  std::string_view remedy =
      "check the indentation and quotes here and above, and that each key ends in a colon and a space";
  if (complaint.starts_with(said::UNKNOWN_ANCHOR)) remedy = "mark a value with &name before using *name";
  if (complaint == said::END_OF_MAP_FLOW) remedy = "add the missing } or comma, here or above";
  if (complaint == said::END_OF_SEQ_FLOW) remedy = "add the missing ] or comma, here or above";
  if (complaint == said::FLOW_END) remedy = "make the brackets and braces match";
  if (complaint == said::EOF_IN_SCALAR) remedy = "add the closing quote that is missing after this point";
  if (complaint.starts_with(said::INVALID_ESCAPE)) remedy = "use single quotes around a backslash";
  return fmt::format("invalid YAML ({}); {}", complaint, remedy);
}

std::optional<std::string> character_fault(std::string_view text, bool quoted) {
  if (!is_utf8(text)) return fmt::format("{} is not UTF-8; save the file as UTF-8", quote(text));
  if (std::ranges::any_of(text, is_control))
    return fmt::format("{} holds a control character; remove it", quote(text));
  if (quoted) return std::nullopt;
  if (has_odd_space(text))
    return fmt::format("{} holds a no-break or invisible space; type a plain one", quote(text));
  if (text.starts_with("\u201c") || text.starts_with("\u2018")) {
    return "this value has curly quotes; type straight ones (\")";
  }
  return std::nullopt;
}

std::string too_deep() {
  return fmt::format("lists and maps are nested more than {} deep; look for an unclosed bracket",
                     kMaxNesting);
}

std::string too_large() {
  return fmt::format(
      "with its aliases expanded, the configuration is past the limit of {} values or {} MiB; make it "
      "smaller",
      kMaxValues, kMaxFileSize >> 20);
}

}  // namespace twostep::config
