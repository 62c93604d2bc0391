#pragma once

#include <optional>
#include <span>
#include <string>

#include "compression/coding.h"
#include "http/message.h"

// What heads say about compression, and what they must say after it.
namespace twostep::compression {

/// The coding of `offered` that suits the request, if it allows any.
std::optional<Coding> coding_for(const http::Request& request, std::span<const Coding> offered);

/// Whether a final response is compressed for clients that ask. A 206 or a 304 never is, and for those it is
/// whether the 200 that they stand for might be.
bool is_negotiable(const http::Response& response, std::span<const std::string> types, uint64_t min_size);

/// Names Accept-Encoding in Vary, unless that covers it already.
void vary_by_encoding(http::Headers& headers);

/// Makes a head describe its body in `coding`, of a length that is not known.
void describe_compressed(http::Response& response, Coding coding);

/// Whether a field is a checksum of the body as the backend sent it.
bool is_digest(http::Field field);

}  // namespace twostep::compression
