#include "request/response_path.h"

#include <algorithm>

#include "http/cache_control.h"
#include "net/date.h"

namespace twostep::request {

void ResponsePath::add_filters(const Pipeline& pipeline, FilterHandler& handler) {
  for (const auto& step : pipeline.steps) {
    if (auto filter = step->filter_response(context_, *entrance_)) {
      filter->handler_ = &handler;
      entrance_ = filters_.emplace_back(std::move(filter)).get();
    }
  }
}

void ResponsePath::resume() {
  for (const auto& filter : filters_) filter->resume();
  send_rest();
}

void ResponsePath::end_with(Bytes lasting) {
  rest_ = lasting;
  send_rest();
}

void ResponsePath::send_rest() {
  while (!rest_.empty()) {
    const Bytes piece = rest_.first(std::min(rest_.size(), entrance_->response_room()));
    if (piece.empty()) return;
    rest_ = rest_.subspan(piece.size());
    entrance_->write_body(piece);
    if (http::Headers no_trailers; rest_.empty()) entrance_->write_end(no_trailers);
  }
}

void ResponsePath::before_cut() {
  for (auto filter = filters_.rbegin(); filter != filters_.rend(); ++filter) (*filter)->before_cut();
}

void ResponsePath::stop() {
  for (const auto& filter : filters_) filter->stop();
}

size_t ResponsePath::held_bytes() const {
  size_t bytes = 0;
  for (const auto& filter : filters_) bytes += filter->held_bytes();
  return bytes;
}

void ResponsePath::write_head(http::Response& response) {
  AccessRecord& record = context_.record;
  if (!response.is_interim()) {
    if (record.outcome != Outcome::kClientLeft) record.status = response.status;
    record.answered = context_.now();
    // After the filters, which are for the backend's own cookies.
    for (const http::Field cookie : context_.grant.cookies) response.headers.add(cookie);
    // The backend does not know that its response now holds a session.
    if (!context_.grant.cookies.empty()) http::make_private(response.headers);
  }
  downstream_.write_head(response);
}

void ResponsePath::write_body(Bytes data) {
  context_.record.bytes_out += data.size();
  downstream_.write_body(data);
}

void ResponsePath::write_end(http::Headers& trailers) {
  ended_ = true;
  downstream_.write_end(trailers);
}

void complete_head(http::Response& response, const Context& context) {
  const http::Request& request = context.request;
  const std::string_view alternative = context.frontend->alternative_service();
  if (!alternative.empty() && !response.headers.find("alt-svc")) response.headers.add("Alt-Svc", alternative);
  if (!response.headers.find("date")) response.headers.add("Date", net::http_date());  // RFC 9110 §6.6.1
  if (!response.has_body && !response.content_length && response.may_have_body() && !request.is_head() &&
      !http::is_multiplexed(request.version)) {
    response.content_length = 0;  // An HTTP/2 backend said so with END_STREAM.
  }
}

}  // namespace twostep::request
