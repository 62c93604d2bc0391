#include "request/routing/path.h"

#include <algorithm>
#include <charconv>
#include <clocale>
#include <cwchar>
#include <cwctype>

#include "base/text.h"
#include "http/percent_encoding.h"

namespace twostep::request {
namespace {

using namespace std::string_view_literals;

bool is_dots(std::string_view text) { return text == "." || text == ".."; }

bool hides_dots(std::string_view decoded) {
  for (size_t end = 0; end != std::string_view::npos; decoded.remove_prefix(end + 1)) {
    end = find_hidden_boundary(decoded);
    if (is_dots(decoded.substr(0, end))) return true;
  }
  return false;
}

/// Takes the first character off UTF-8 text, in lower case. A stray byte is read as Latin-1.
wchar_t take_folded(std::string_view& text) {
  auto c = static_cast<wchar_t>(static_cast<uint8_t>(to_lower(text.front())));
  size_t size = 1;
  if (c >= 0x80) {
    static const locale_t kUnicode = newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
    const locale_t usual = uselocale(kUnicode);
    std::mbstate_t state{};
    if (const size_t read = std::mbrtowc(&c, text.data(), text.size(), &state); read <= text.size())
      size = read;
    // By way of upper case, which is where "ſ" meets "s" and "ı" meets "i".
    c = static_cast<wchar_t>(std::towlower(std::towupper(c)));
    // Python, JavaScript or .NET trims each of these.
    if (std::iswspace(c) != 0 || L"\x85\xa0\x2007\x202f\xfeff"sv.find(c) != std::string::npos) c = ' ';
    uselocale(usual);
  }
  text.remove_prefix(size);
  return c;
}

}  // namespace

std::string_view take_segment(std::string_view& path) {
  path.remove_prefix(std::min(path.find_first_not_of('/'), path.size()));
  const std::string_view segment = path.substr(0, path.find('/'));
  path.remove_prefix(segment.size());
  return segment;
}

bool needs_no_escape(char c) {
  return is_alphanumeric(c) || "-._~!$&'()*+,;=:@/"sv.find(c) != std::string::npos;
}

std::string encode_path(std::string_view decoded) {
  std::string encoded;
  http::percent_encode(encoded, decoded, needs_no_escape);
  return encoded;
}

size_t find_hidden_boundary(std::string_view decoded) { return decoded.find_first_of("/\\;?#\0"sv); }

std::optional<std::string> resolve_dots(std::string_view path) {
  std::string resolved;
  while (!path.empty()) {
    const std::string_view with_slash = path.substr(0, path.find('/', 1));
    path.remove_prefix(with_slash.size());
    const std::string decoded = http::percent_decode(with_slash.substr(1));
    if (is_dots(decoded)) {
      if (decoded == ".." && !resolved.empty()) resolved.erase(resolved.rfind('/'));
      if (path.empty()) resolved += '/';
    } else if (hides_dots(decoded)) {
      return std::nullopt;
    } else {
      resolved += with_slash;
    }
  }
  return resolved;
}

bool may_still_climb(std::string_view resolved) {
  std::string decoded(resolved);
  for (int layer = 0; layer < kMostDecodings; ++layer) decode_leniently(decoded);
  std::string_view rest = decoded;
  for (size_t end = 0; end != std::string_view::npos; rest.remove_prefix(end + 1)) {
    end = find_hidden_boundary(rest);
    const std::string_view segment = without_parameters(rest.substr(0, end));
    if (std::ranges::count(segment, '.') >= 2 && fold_segment(segment).may_climb) return true;
  }
  return false;
}

std::optional<std::string_view> after_plain_prefix(std::string_view path, std::string_view prefix) {
  for (const char c : prefix) {
    const bool escaped = path.starts_with('%') && !needs_no_escape(c);
    if (escaped ? http::percent_decode(path.substr(0, 3)) != std::string_view(&c, 1) : !path.starts_with(c))
      return std::nullopt;
    path.remove_prefix(escaped ? 3 : 1);
  }
  return path.empty() || path.starts_with('/') ? std::optional(path) : std::nullopt;
}

bool has_one_reading(std::string_view path, size_t lower_case_bytes) {
  char last = '\0';
  for (size_t i = 0; i < path.size(); last = path[i++]) {
    const char c = path[i];
    const bool plain =
        c == '/' ? last != '/' && last != '.' : is_alphanumeric(c) || c == '-' || c == '_' || c == '.';
    if (!plain || (i < lower_case_bytes && c != to_lower(c))) return false;
  }
  return last != '.';
}

bool decode_leniently(std::string& text) {
  if (text.find('%') == std::string::npos) return false;
  std::string narrow;
  for (std::string_view rest = text; !rest.empty();) {
    narrow += rest.front();
    rest.remove_prefix(starts_with_ignoring_case(rest, "%u00") ? 4 : 1);
  }
  const size_t size = text.size();
  text = http::percent_decode(narrow);
  return text.size() != size;
}

std::string_view without_parameters(std::string_view segment) {
  segment = segment.substr(0, find_hidden_boundary(segment));
  return segment.find(":$") != std::string_view::npos ? segment.substr(0, segment.find(':')) : segment;
}

FoldedSegment fold_segment(std::string_view segment) {
  std::wstring name;
  name.reserve(segment.size());
  while (!segment.empty()) {
    const wchar_t c = take_folded(segment);
    if (c >= ' ' && c != 0x7f && (c != ' ' || !name.empty())) name += c;
  }
  const bool has_two_dots = std::ranges::count(name, '.') >= 2;
  name.erase(name.find_last_not_of(L". ") + 1);
  const bool may_climb = has_two_dots && name.empty();
  return {std::move(name), may_climb};
}

}  // namespace twostep::request
