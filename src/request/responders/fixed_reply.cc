#include "request/responders/fixed_reply.h"

#include "request/context.h"

namespace twostep::request {
namespace {

class FixedReply final : public Responder {
 public:
  FixedReply(Reply reply, const Context& context, http::ResponseHandler& handler)
      : reply_(std::move(reply)), context_(context), handler_(handler) {}

  void start() override { reply_.write_to(handler_, context_); }
  State state() const override { return State::kStopped; }
  void stop() override {}

 private:
  Reply reply_;
  const Context& context_;
  http::ResponseHandler& handler_;
};

}  // namespace

std::unique_ptr<Responder> reply_with(Reply reply, const Context& context, http::ResponseHandler& handler) {
  return std::make_unique<FixedReply>(std::move(reply), context, handler);
}

std::unique_ptr<Responder> respond_by_route(Context& context, http::ResponseHandler& handler) {
  const config::FixedResponse& fixed = *context.route->respond;
  Reply reply{.status = fixed.status, .page = fixed.page ? &*fixed.page : nullptr};
  for (const auto& [name, value] : fixed.headers) reply.headers.add(name, value);
  return reply_with(std::move(reply), context, handler);
}

}  // namespace twostep::request
