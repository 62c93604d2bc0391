#pragma once

#include <string>
#include <string_view>

#include "http/message.h"

namespace twostep::http {

/// Collects one HTTP/2 or HTTP/3 header block and translates it to the message model (RFC 9113 §8).
/// The codec has checked the order and presence of pseudo-headers. Syntax is checked again here, because
/// these fields will be written as HTTP/1.1 lines.
///
/// Blanks around a value are trimmed, though §8.2.1 calls them malformed: clients send what their users
/// typed, and HTTP/1.1 would drop them too. A backend's control bytes become spaces.
class FieldBlock {
 public:
  FieldBlock(Version version, Sender sender) : version_(version), sender_(sender) {}

  void add(const Field& field, const Limits& limits);

  /// The size of the fields so far.
  size_t bytes() const { return bytes_; }

  /// `ends_stream` says that no body follows.
  Parsed<Request> to_request(bool ends_stream) &&;
  Parsed<Response> to_response(bool ends_stream, bool answers_head) &&;
  Parsed<Headers> to_trailers() &&;

 private:
  void add_pseudo(std::string_view name, std::string_view value);
  void add_regular(const Field& field);
  void add_clean(const Field& field);
  void join_cookie();
  Parsed<void> read_connect(Request& request) const;

  Version version_;
  Sender sender_;
  Request request_;  // Also holds the fields of a response or of trailers.
  std::string protocol_;
  std::string cookie_;
  bool cookie_is_sensitive_ = false;
  uint16_t status_ = 0;
  size_t bytes_ = 0;
  size_t count_ = 0;
  std::optional<Refusal> refusal_;
};

}  // namespace twostep::http
