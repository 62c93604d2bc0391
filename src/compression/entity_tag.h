#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "compression/coding.h"

// A strong tag promises the very bytes, and those of a compressed body depend on how it arrived. So "x"
// becomes W/"x~gzip". The mark lets a request's conditions be turned back into exactly what the backend gave
// out.
namespace twostep::compression {

/// The tag of a body once it is compressed. A weak one stays as it is, and a malformed one gives nothing.
std::optional<std::string> mark_tag(std::string_view tag, Coding coding);

/// A list of tags, with those that are marked for one of `codings` restored. Nothing if none is.
std::optional<std::string> unmark_tags(std::string_view tags, std::span<const Coding> codings);

}  // namespace twostep::compression
