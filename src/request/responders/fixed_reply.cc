#include "request/responders/fixed_reply.h"

namespace twostep::request {
namespace {

class FixedReply final : public Responder {
 public:
  FixedReply(Reply reply, const Context& context, http::ResponseSink& sink)
      : reply_(std::move(reply)), context_(context), sink_(sink) {}

  void start() override { reply_.write_to(sink_, context_); }
  State state() const override { return State::kStopped; }
  void stop() override {}

 private:
  Reply reply_;
  const Context& context_;
  http::ResponseSink& sink_;
};

}  // namespace

std::unique_ptr<Responder> reply_with(Reply reply, const Context& context, http::ResponseHandler& handler) {
  return std::make_unique<FixedReply>(std::move(reply), context, handler);
}

}  // namespace twostep::request
