#include "ingress/opening.h"

#include "ingress/http1_driver.h"
#include "ingress/http2_driver.h"
#include "ingress/tunnel.h"
#include "net/proxy_protocol.h"

namespace twostep::ingress {
namespace {

constexpr size_t kHeaderRead = 4096;

}  // namespace

void Opening::start() {
  deadline_ = client_.services().loop().now() + client_.timeouts().handshake;
  client_.timer().start(client_.timeouts().handshake);
  // Whoever can reach a Unix socket has been let in by its permissions.
  const auto& balancers = frontend_->listener().proxy_protocol_from;
  const auto ip = client_.peer().ip();
  if (ip ? !any_contains(balancers, *ip) : balancers.empty()) begin_tls();
}

size_t Opening::input_room() { return kHeaderRead; }

void Opening::on_input() {
  net::Stream& stream = client_.stream();
  if (stream.input().empty() && stream.input_ended()) return client_.finish();  // A balancer's probe.
  const auto header = net::parse_proxy_header(stream.input().bytes());
  if (!header) return refuse_header(header.error());
  if (header->size == 0) {
    if (stream.input_ended()) refuse_header("closed in the middle of the PROXY header");
    return;
  }
  if (header->ends) {
    client_.mutable_peer().address = header->ends->source;
    client_.mutable_peer().local = header->ends->destination;
  }
  stream.input().consume(header->size);
  stream.mark_relayed();
  begin_tls();
}

void Opening::refuse_header(std::string_view cause) {
  client_.log_violation(cause);
  client_.finish();
}

void Opening::begin_tls() {
  if (!client_.admit()) {
    client_.stream().abort();
    return client_.finish();
  }
  if (!frontend_->dispatcher().tls()) {
    hand_over();
    return client_.stream().resume_reading();
  }
  request::WorkerServices& services = client_.services();
  auto wake =
      net::Completion<>::make(services.loop(), waking_, [this] { client_.stream().resume_handshake(); });
  handshake_.emplace(*frontend_->dispatcher().tls(), frontend_->tls_metrics(), WallClock::now(),
                     std::move(wake));
  client_.watch(*handshake_, frontend_);
  handshake_->share_signatures([this] { return client_.stream().yield_to_next_hello(); });
  in_progress_ = client_.warden().arbiter().take(overload::Resource::kHandshakes);
  client_.stream().start_tls(*handshake_);
}

void Opening::end_handshake() {
  waking_.cancel();
  in_progress_ = {};
}

void Opening::on_ready() {
  end_handshake();
  client_.establish(std::move(handshake_->session()));
  if (client_.peer().session->is_validation) return client_.close(net::Ending::kClean);
  hand_over();
}

void Opening::hand_over() {
  client_.timer().stop();
  client_.set_busy(frontend_->listener().mode == config::Mode::kTcp);
  const auto& session = client_.peer().session;
  if (frontend_->listener().mode == config::Mode::kTcp) {
    Tunnel::open(client_);
  } else if (session && session->alpn == "h2") {
    client_.switch_to(std::make_unique<Http2Driver>(client_));
  } else {
    client_.switch_to(std::make_unique<Http1Driver>(client_));
  }
}

void Opening::on_failure(const net::Stream::Failure& failure) {
  if (!handshake_) return client_.finish();
  if (!failure.in_tls) return fail_handshake(tls::Abandoned::kPeerLeft);
  fail_handshake();
}

void Opening::on_timeout() {
  handshake_ ? fail_handshake(tls::Abandoned::kTimeout)
             : refuse_header("timed out before the PROXY header was whole");
}

void Opening::on_drain() {
  client_.timer().start(std::min(kDrainingHandshake, deadline_ - client_.services().loop().now()));
}

void Opening::add_to(overload::Holding& holding) const {
  holding.use = overload::Use::kWorking;
  if (handshake_) holding.bytes += handshake_->held_bytes();
  holding.is_handshake = static_cast<bool>(in_progress_);
}

void Opening::give_way() {
  client_.stream().abort();
  if (!handshake_) return client_.finish();
  fail_handshake(tls::Abandoned::kOverload);
}

void Opening::fail_handshake(std::optional<tls::Abandoned> why) {
  end_handshake();
  client_.fail_handshake(*handshake_, why);
  client_.finish();
}

}  // namespace twostep::ingress
