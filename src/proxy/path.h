#pragma once

#include <optional>
#include <string>
#include <string_view>

// Backends disagree on how to read a path: some decode %2F, some take a backslash for a slash, some drop
// ";parameters", some resolve dots. These functions let the router see every such reading.
namespace twostep::proxy {

/// Takes the first segment off `path`, with the slashes before it. Empty when none is left.
std::string_view take_segment(std::string_view& path);

/// `text` with its percent-encoding undone. Malformed escapes stay as they are.
std::string percent_decode(std::string_view text);

/// Where, in a decoded segment, the first character stands that some backend would end the segment at.
size_t find_hidden_boundary(std::string_view decoded);

/// `path` without dot segments, plain or encoded (RFC 3986 §5.2.4); other bytes stay as they came.
/// Nothing if it has one that only some backends would see, such as "..%2F" or "..;".
std::optional<std::string> resolve_dots(std::string_view path);

}  // namespace twostep::proxy
