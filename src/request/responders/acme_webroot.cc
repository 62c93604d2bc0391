#include "request/responders/acme_webroot.h"

#include <algorithm>

#include "base/file.h"
#include "request/context.h"
#include "request/responders/fixed_reply.h"

namespace twostep::request {
namespace {

constexpr std::string_view kAcmePath = "/.well-known/acme-challenge/";
constexpr size_t kLargestChallenge = 64 << 10;

/// RFC 8555 §8.3: base64url, which can name nothing outside the folder.
bool is_acme_token(std::string_view text) {
  return !text.empty() && text.size() <= 255 &&
         std::ranges::all_of(text, [](char c) { return is_alphanumeric(c) || c == '-' || c == '_'; });
}

/// Blocks.
Result<Reply> read_proof(const std::string& path) {
  const auto proof = read_file(path, kLargestChallenge);
  return proof && !proof->empty() ? Reply{.body = *proof} : Reply::error(404);
}

class ChallengeFile final : public Responder {
 public:
  ChallengeFile(std::string path, const Context& context, http::ResponseHandler& handler)
      : path_(std::move(path)), context_(context), handler_(handler) {}

  void start() override {
    WorkerServices& services = context_.services();
    reading_ = net::offload(
        services.loop(), services.disk(), [path = path_] { return read_proof(path); },
        [this](const Result<Reply>& reply) {
          stop();
          reply.value_or(Reply::error(503)).write_to(handler_, context_);
        });
    handler_.on_progress();
  }

  State state() const override { return reading_ ? State::kRunning : State::kStopped; }
  void stop() override { reading_.cancel(); }

 private:
  std::string path_;
  const Context& context_;
  http::ResponseHandler& handler_;
  net::Pending reading_;
};

}  // namespace

std::unique_ptr<Responder> serve_acme_challenge(Context& context, http::ResponseHandler& handler) {
  const std::string& webroot = context.frontend->listener().acme_webroot;
  const http::Request& request = context.request;
  if (webroot.empty() || !request.target.starts_with(kAcmePath)) return nullptr;
  const std::string token = request.target.substr(0, request.target.find('?')).substr(kAcmePath.size());
  if (!is_acme_token(token) || (request.method != "GET" && !request.is_head())) {
    return reply_with(Reply::error(404), context, handler);
  }
  return std::make_unique<ChallengeFile>(fmt::format("{}{}{}", webroot, kAcmePath, token), context, handler);
}

}  // namespace twostep::request
