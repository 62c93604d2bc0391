#include "http/field_block.h"

#include "http/syntax.h"

namespace twostep::http {

void FieldBlock::add(const Field& field, const Limits& limits) {
  if (refusal_) return;
  // Measured as the HTTP/1.1 line would be. Cookie crumbs become one field, so they are not counted.
  bytes_ += field.name.size() + field.value.size() + 4;
  if (bytes_ > limits.header_bytes) {
    refusal_ = kHeadTooLarge;
  } else if (field.name.starts_with(':')) {
    add_pseudo(field.name, field.value);
  } else if (field.name != "cookie" && ++count_ > limits.header_count) {
    refusal_ = kTooManyFields;
  } else {
    add_regular(field);
  }
}

void FieldBlock::add_pseudo(std::string_view name, std::string_view value) {
  if (name == ":method") {
    request_.method = value;
  } else if (name == ":path") {
    request_.target = value;
  } else if (name == ":authority") {
    request_.authority = value;
  } else if (name == ":protocol") {
    protocol_ = value;
    if (trim_blanks(value) != value) refusal_ = {400, "the protocol is malformed"};
  } else if (name == ":status") {
    status_ = static_cast<uint16_t>(parse_length(value).value_or(0));
  } else if (name == ":scheme" && !equals_ignoring_case(value, "https") &&
             !equals_ignoring_case(value, "http")) {
    refusal_ = {400, "the scheme is not https"};
  }
}

void FieldBlock::add_regular(const Field& field) {
  if (is_token(field.name)) {
    if (is_field_value(field.value))
      return add_clean({field.name, trim_blanks(field.value), field.sensitive});
    if (sender_ == Sender::kBackend && !is_framing(field.name)) {
      if (const auto value = repair_value(field.value))
        return add_clean({field.name, *value, field.sensitive});
    }
  }
  refusal_ = {.why = "a header field is malformed", .line = Excerpt(field)};
}

void FieldBlock::add_clean(const Field& field) {
  if (field.name == "cookie") {
    // §8.2.3
    if (!cookie_.empty() && !field.value.empty()) cookie_ += "; ";
    cookie_ += field.value;
    cookie_is_sensitive_ |= field.sensitive;
  } else if (field.name == "host") {
    // §8.3.1
    if (request_.authority.empty()) request_.authority = field.value;
    if (!equals_ignoring_case(request_.authority, field.value))
      refusal_ = {400, "Host and :authority differ"};
  } else if (field.name == "content-length") {
    request_.content_length = parse_length(field.value);
    if (!request_.content_length) refusal_ = {400, "Content-Length is malformed"};
  } else if (field.name == "te") {
    request_.accepts_trailers = true;
  } else if (!is_hop_by_hop(field)) {
    request_.headers.add(field);
  }
}

void FieldBlock::join_cookie() {
  if (!cookie_.empty()) request_.headers.add({"cookie", cookie_, cookie_is_sensitive_});
}

/// RFC 8441 opens a WebSocket with CONNECT. The model, like HTTP/1.1, has it as a GET that asks to upgrade.
Parsed<void> FieldBlock::read_connect(Request& request) const {
  if (protocol_ != "websocket") return refuse("CONNECT is supported only for WebSocket", 501);
  request.method = "GET";
  request.upgrade = protocol_;
  request.has_body = false;
  request.content_length.reset();
  return {};
}

Parsed<Request> FieldBlock::to_request(bool ends_stream) && {
  if (refusal_) return tl::unexpected(*refusal_);
  join_cookie();
  Request request = std::move(request_);
  request.version = version_;
  request.has_body = !ends_stream;
  if (request.method == "CONNECT") {
    if (auto read = read_connect(request); !read) return tl::unexpected(read.error());
  }
  if (!is_token(request.method)) return refuse("the method is malformed");
  if (!is_target(request.method, request.target)) return refuse("the request target is malformed");
  if (!is_authority(request.authority)) return refuse("the authority is malformed");
  if (ends_stream && request.content_length.value_or(0) != 0) return refuse("the body is missing");
  return request;
}

Parsed<Response> FieldBlock::to_response(bool ends_stream, bool answers_head) && {
  if (refusal_) return tl::unexpected(*refusal_);
  if (status_ < 100 || status_ == kSwitchingProtocols) return refuse("the status is malformed");
  Response response;
  response.version = version_;
  response.status = status_;
  join_cookie();
  response.headers = std::move(request_.headers);
  response.content_length = request_.content_length;
  if (answers_head || !response.may_have_body()) return response;
  if (ends_stream && response.content_length.value_or(0) != 0) return refuse("the body is missing");
  response.has_body = !ends_stream;
  return response;
}

Parsed<Headers> FieldBlock::to_trailers() && {
  if (refusal_) return tl::unexpected(*refusal_);
  join_cookie();
  return std::move(request_.headers);
}

}  // namespace twostep::http
