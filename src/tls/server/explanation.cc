#include "tls/server/explanation.h"

#include <algorithm>

namespace twostep::tls {
namespace {

bool means_no_hello(std::string_view reason) {
  constexpr Failure kFailures[] = {Failure::kPlainHttp, Failure::kProxyHeader, Failure::kNotTls,
                                   Failure::kProtocolError};
  return std::ranges::any_of(kFailures, [&](Failure failure) { return name(failure) == reason; });
}

}  // namespace

void Witness::watch(ServerHandshakeBase& handshake) {
  handshake_ = &handshake;
  handshake.observe([this](const ClientHello& hello, Version version) {
    seen_.version = version;
    for (size_t index = 0; index < hello.suites.size(); ++index) seen_.offered.push_back(hello.suites[index]);
  });
}

HandshakeStatus Witness::advance(const std::function<HandshakeStatus()>& step) {
  HandshakeStatus status = step();
  while (status == HandshakeStatus::kWaiting) {
    wakings_->acquire();
    status = step();
  }
  const bool refused = status == HandshakeStatus::kFailed;
  if (!verdict_ && (refused || seen_.version)) verdict_ = conclude(refused);
  return status;
}

Result<Explanation> Witness::conclude(bool refused) {
  seen_.session = handshake_->session();
  if (!refused) return seen_;
  if (!seen_.version && means_no_hello(handshake_->failure_reason()))
    return tl::unexpected(handshake_->describe_failure());
  seen_.session.choice = {.leaning = seen_.session.choice.leaning};
  seen_.session.credential = nullptr;
  seen_.failure = handshake_->failure_reason();
  seen_.failure_detail = handshake_->describe_failure();
  return seen_;
}

Result<Explanation> explain_hello(const ServerContext& context, Bytes records, WallTime now) {
  Examination examination(context, now);
  Buffer in;
  Buffer out;
  for (size_t index = 0; index < records.size(); ++index) {
    in.append(records.subspan(index, 1));
    examination.advance(in, out, now);
    if (examination.verdict()) return *examination.verdict();
  }
  return fail("it ends too early; capture all of the hello's records");
}

}  // namespace twostep::tls
