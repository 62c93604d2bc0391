#include "tls/explanation.h"

#include <algorithm>
#include <memory>
#include <semaphore>

#include "tls/server_handshake.h"

namespace twostep::tls {
namespace {

bool means_no_hello(std::string_view reason) {
  constexpr Failure kFailures[] = {Failure::kPlainHttp, Failure::kProxyHeader, Failure::kNotTls,
                                   Failure::kProtocolError};
  return std::ranges::any_of(kFailures, [&](Failure failure) { return name(failure) == reason; });
}

}  // namespace

Result<std::optional<Explanation>> explain_hello(const ServerContext& context, Bytes records, WallTime now) {
  metrics::Registry scratch;
  ListenerMetrics metrics(scratch, "explain");
  const auto wakings = std::make_shared<std::counting_semaphore<>>(0);
  ServerHandshake handshake(context, metrics, now, [wakings] { wakings->release(); });
  Explanation explanation;
  handshake.observe([&](const ClientHello& hello, Version version) {
    explanation.version = version;
    for (size_t index = 0; index < hello.suites.size(); ++index)
      explanation.offered.push_back(hello.suites[index]);
  });

  // Byte by byte, so that whatever follows the hello in a capture stays unread.
  Buffer in;
  Buffer out;
  HandshakeStatus status = HandshakeStatus::kNeedInput;
  for (size_t index = 0; status != HandshakeStatus::kFailed && out.empty();) {
    if (status == HandshakeStatus::kWaiting) {
      wakings->acquire();
    } else if (index < records.size()) {
      in.append(records.subspan(index++, 1));
    } else {
      return std::nullopt;
    }
    status = handshake.advance(in, out, now);
  }

  explanation.session = handshake.session();
  if (status == HandshakeStatus::kFailed) {
    if (!explanation.version && means_no_hello(handshake.failure_reason()))
      return tl::unexpected(handshake.failure());
    explanation.session.choice = {.leaning = explanation.session.choice.leaning};
    explanation.session.credential = nullptr;
    explanation.failure = handshake.failure_reason();
    explanation.failure_detail = handshake.failure();
  }
  return explanation;
}

}  // namespace twostep::tls
