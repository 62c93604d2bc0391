#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "http/headers.h"

// The grammar that every HTTP version shares (RFC 9110 §5).
namespace twostep::http {

constexpr bool is_blank(char c) { return c == ' ' || c == '\t'; }

bool is_token(std::string_view text);

/// No control character but the tab.
bool is_field_value(std::string_view text);

/// `text` as a field value: trimmed, with spaces for its control bytes. Nothing if it holds NUL, CR or LF,
/// which some parsers take for its end (§5.5).
std::optional<std::string> repair_value(std::string_view text);

/// A path with any query, or "*" after OPTIONS. Bytes above ASCII pass, since real clients send them.
bool is_target(std::string_view method, std::string_view text);

/// A host with any port, and no user.
bool is_authority(std::string_view text);

/// `authority` without its port.
std::string_view host_of(std::string_view authority);

/// Digits only, below 2^63 so that no backend overflows.
std::optional<uint64_t> parse_length(std::string_view text);

/// `text` without the spaces and tabs around it.
std::string_view trim_blanks(std::string_view text);

/// Takes the first element off a comma-separated list.
std::string_view take_element(std::string_view& list);

/// Whether the comma-separated `list` holds `element`, in any case.
bool list_contains(std::string_view list, std::string_view element);

/// Whether a Content-Type is that of events or gRPC messages, between which any time may pass.
bool is_message_stream(std::string_view content_type);

/// Whether a field of that name says where the body ends.
bool is_framing(std::string_view name);

/// Whether a field speaks of one connection or of framing, and so is never passed on (RFC 9110 §7.6.1).
bool is_hop_by_hop(Field field);

}  // namespace twostep::http
