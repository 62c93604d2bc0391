#pragma once

#include <memory>
#include <vector>

#include "request/context.h"
#include "request/downstream.h"
#include "request/pipeline.h"

namespace twostep::request {

/// A response's way to the client: through its route's filters, the last step's first, and then into the
/// record.
class ResponsePath final : http::ResponseSink {
 public:
  ResponsePath(Context& context, Downstream& downstream) : context_(context), downstream_(downstream) {}

  void add_filters(const Pipeline& pipeline, FilterHandler& handler);

  http::ResponseSink& entrance() const { return *entrance_; }

  /// Sends `lasting`, which is not empty, through the entrance as there is room, and then ends the response.
  void end_with(Bytes lasting);

  /// Lets the filters pass on what they hold.
  void resume();

  // These are for every filter; see `ResponseFilter`.
  void before_cut();
  void stop();
  size_t held_bytes() const;

  /// After `write_end`: whether some of the response still waits, in a filter or for the client.
  bool sending() const { return !ended_ || downstream_.sending(); }

 private:
  void send_rest();

  void write_head(http::Response& response) override;
  void write_body(Bytes data) override;
  void write_end(http::Headers& trailers) override;
  size_t response_room() const override { return downstream_.response_room(); }
  bool admit_wide_window() override { return downstream_.admit_wide_window(); }

  Context& context_;
  Downstream& downstream_;
  std::vector<std::unique_ptr<ResponseFilter>> filters_;  // The nearest to the client first.
  http::ResponseSink* entrance_ = this;
  Bytes rest_;  // Of what `end_with` was given.
  bool ended_ = false;
};

/// Adds what HTTP wants of a final response that its maker may have left out, and Alt-Svc.
void complete_head(http::Response& response, const Context& context);

}  // namespace twostep::request
