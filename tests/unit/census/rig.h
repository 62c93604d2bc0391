#pragma once

#include <string>

#include "census/census.h"
#include "census/document.h"
#include "config/site.h"
#include "config/tls_settings.h"
#include "tls/policy/hello.h"
#include "tls/server/fixture.h"

namespace twostep::census {

using namespace tls::fixture;

/// One listener, whose real handshakes count their hellos in a table.
class Server {
 public:
  Server(const config::Listener& listener, std::shared_ptr<Table> table)
      : rulebook_(std::make_shared<Rulebook>(listener)), table_(std::move(table)) {
    tls::ServerOptions options = listener.tls->server_options(listener.alpn);
    options.certificates = std::make_shared<tls::CertificateStore>(listener.tls->certificates->credentials);
    context_ = serve(std::move(options));
  }

  struct Answer {
    KindId kind = 0;
    tls::Selection selection;
  };

  Answer hear(std::string_view records, std::string_view address = "192.0.2.1") {
    Answer answer;
    tls::ServerHandshake handshake(*context_, metrics_, WallClock::now(), [] {});
    handshake.locate(IpAddress::parse(address));
    handshake.observe([&](const tls::Hearing& hearing) {
      answer = {table_->count(rulebook_, hearing, WallClock::now()), hearing.selection};
    });
    Buffer in;
    Buffer out;
    in.append(records);
    handshake.advance(in, out, WallClock::now());
    return answer;
  }
  Answer hear(const Hello& hello, std::string_view address = "192.0.2.1") {
    return hear(hello.records(), address);
  }

 private:
  std::shared_ptr<const Rulebook> rulebook_;
  std::shared_ptr<Table> table_;
  std::shared_ptr<const tls::ServerContext> context_;
  metrics::Registry registry_;
  tls::ListenerMetrics metrics_{registry_, "test"};
};

class CensusRig : public config::Site {
 protected:
  /// `tls` is the inside of a flow mapping, which gets an ECDSA certificate unless it has its own list.
  config::Listener listener_with(std::string tls) const {
    if (tls.find("certificates") == std::string::npos) tls = "certificates: [{cert: site.pem}], " + tls;
    return valid(fmt::format("listeners: [{{address: '127.0.0.1:443', routes: [{{respond: {{body: "
                             "hi}}}}]}}]\ntls: {{{}}}",
                             tls))
        ->listeners.front();
  }

  Server server_with(const std::string& tls, size_t worker = 0) {
    return {listener_with(tls), census_.table_of(worker)};
  }

  /// The table as another process reads it.
  Document document() const { return read_document(write_document(census_.heaviest(), running_)).value(); }

  static Hello curl(std::string name = "") {
    return {.version = tls::Version::kTls13, .suites = {kAes256, kChaCha, kAes128}, .name = std::move(name)};
  }

  Census census_;
  std::vector<std::shared_ptr<const Forecaster>> running_;  // After a reload.
};

}  // namespace twostep::census
