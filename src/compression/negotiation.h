#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "compression/coding.h"

namespace twostep::compression {

/// The coding of `offered` that an Accept-Encoding list ranks highest, and of equals the first (RFC 9110
/// §12.5.3). Nothing if the client takes none of them, or prefers the body as it is.
std::optional<Coding> choose_coding(std::string_view accepted, std::span<const Coding> offered);

/// Whether a Content-Type matches one of `patterns`, in which one star may stand for any text.
bool matches_type(std::string_view content_type, std::span<const std::string> patterns);

}  // namespace twostep::compression
