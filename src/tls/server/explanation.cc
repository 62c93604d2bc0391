#include "tls/server/explanation.h"

#include <algorithm>

#include "tls/policy/wording.h"

namespace twostep::tls {
namespace {

bool means_no_hello(Failure failure) {
  constexpr Failure kFailures[] = {Failure::kPlainHttp, Failure::kProxyHeader, Failure::kNotTls,
                                   Failure::kProtocolError};
  return std::ranges::count(kFailures, failure) > 0;
}

}  // namespace

void Witness::watch(ServerHandshakeBase& handshake, const std::optional<IpAddress>& address) {
  handshake_ = &handshake;
  handshake.locate(address);
  handshake.observe([this](const Hearing& hearing) {
    seen_ = {.version = hearing.selection.version,
             .offer = hearing.offer,
             .ruling = hearing.terms.ruling,
             .detail = why(hearing.offer, hearing.terms, hearing.selection)};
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
  if (!seen_.version && means_no_hello(handshake_->failure_kind()))
    return tl::unexpected(handshake_->describe_failure());
  seen_.session.choice = {.leaning = seen_.session.choice.leaning};
  seen_.session.credential = nullptr;
  seen_.failure = handshake_->failure_kind();
  seen_.detail = handshake_->describe_failure();
  seen_.remedy = handshake_->remedy();
  return seen_;
}

Result<Explanation> explain_hello(const ServerContext& context, Bytes records, WallTime now,
                                  const std::optional<IpAddress>& address) {
  Examination examination(context, address, now);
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
