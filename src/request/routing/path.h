#pragma once

#include <optional>
#include <string>
#include <string_view>

// Backends disagree on how to read a path: some decode %2F, some take a backslash for a slash, some drop
// ";parameters", some resolve dots. These functions let the router see every such reading.
namespace twostep::request {

inline constexpr std::string_view kAmbiguousPath = "the path could be read in more than one way";

/// How often a path may be decoded: once each by a server, a framework and an application.
inline constexpr int kMostDecodings = 3;

/// Takes the first segment off `path`, with the slashes before it. Empty when none is left.
std::string_view take_segment(std::string_view& path);

/// Whether a path may hold `c` as it is (RFC 3986 §3.3).
bool needs_no_escape(char c);

/// A decoded path as it stands in a URL.
std::string encode_path(std::string_view decoded);

/// Where, in a decoded segment, the first character stands that some backend would end the segment at.
size_t find_hidden_boundary(std::string_view decoded);

/// `path` without dot segments, plain or encoded (RFC 3986 §5.2.4); other bytes stay as they came.
/// Nothing if it has one that only some backends would see, such as "..%2F" or "..;".
std::optional<std::string> resolve_dots(std::string_view path);

/// Whether a path without dot segments has some for a backend that decodes it again, or trims its segments.
bool may_still_climb(std::string_view resolved);

/// What follows `prefix` in `path`, if every backend finds it there: nothing is doubled or needlessly
/// encoded.
std::optional<std::string_view> after_plain_prefix(std::string_view path, std::string_view prefix);

/// Whether all backends read `path` alike: it has only letters, digits, "-", "_" and dots, in segments that
/// are not empty and end in no dot. Capitals may come only after its first `lower_case_bytes`.
bool has_one_reading(std::string_view path, size_t lower_case_bytes);

/// Undoes one layer of percent-encoding, IIS's "%u00XX" included. Returns whether there was one.
bool decode_leniently(std::string& text);

/// A decoded segment up to where some backend would end its name: parameters, a query, a NUL, an NTFS stream.
std::string_view without_parameters(std::string_view segment);

/// A decoded segment as the most lenient of backends would compare it.
struct FoldedSegment {
  std::wstring name;       // In one case, without control characters, outer spaces or trailing dots.
  bool may_climb = false;  // There is no name, and the dots could be taken for "..".
};
FoldedSegment fold_segment(std::string_view segment);

}  // namespace twostep::request
