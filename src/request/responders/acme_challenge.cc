#include "request/responders/acme_challenge.h"

#include "acme/protocol/messages.h"
#include "acme/serving/proofs.h"
#include "base/file.h"
#include "request/context.h"
#include "request/responders/fixed_reply.h"

namespace twostep::request {
namespace {

constexpr std::string_view kAcmePath = "/.well-known/acme-challenge/";
constexpr size_t kLargestChallenge = 64 << 10;

/// Blocks.
Result<Reply> read_proof(const std::vector<std::string>& paths) {
  for (const std::string& path : paths) {
    if (const auto proof = read_file(path, kLargestChallenge); proof && !proof->empty())
      return Reply{.body = *proof};
  }
  return Reply::error(404);
}

class ChallengeFile final : public Responder {
 public:
  ChallengeFile(std::vector<std::string> paths, const Context& context, http::ResponseHandler& handler)
      : paths_(std::move(paths)), context_(context), handler_(handler) {}

  void start() override {
    WorkerServices& services = context_.services();
    reading_ = net::offload(
        services.loop(), services.disk(), [paths = paths_] { return read_proof(paths); },
        [this](const Result<Reply>& reply) {
          stop();
          reply.value_or(Reply::error(503)).write_to(handler_, context_);
        });
    handler_.on_progress();
  }

  State state() const override { return reading_ ? State::kRunning : State::kStopped; }
  void stop() override { reading_.cancel(); }

 private:
  std::vector<std::string> paths_;
  const Context& context_;
  http::ResponseHandler& handler_;
  net::Pending reading_;
};

}  // namespace

std::unique_ptr<Responder> serve_acme_challenge(Context& context, http::ResponseHandler& handler) {
  const std::string& webroot = context.frontend->listener().acme_webroot;
  const config::Config& config = context.frontend->config();
  const http::Request& request = context.request;
  if ((webroot.empty() && config.acme.empty()) || !request.target.starts_with(kAcmePath)) return nullptr;
  const std::string token = request.target.substr(0, request.target.find('?')).substr(kAcmePath.size());
  if (!acme::is_token(token) || (request.method != "GET" && !request.is_head())) {
    return reply_with(Reply::error(404), context, handler);
  }
  std::vector<std::string> paths = acme::http_proof_paths(config, token);
  if (!webroot.empty()) paths.push_back(fmt::format("{}{}{}", webroot, kAcmePath, token));
  return std::make_unique<ChallengeFile>(std::move(paths), context, handler);
}

}  // namespace twostep::request
