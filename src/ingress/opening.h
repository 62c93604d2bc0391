#pragma once

#include <memory>
#include <optional>

#include "ingress/client.h"
#include "net/pending.h"
#include "tls/server/handshake.h"

namespace twostep::ingress {

/// The first phase of a connection: any PROXY header, then the TLS handshake, under one timeout.
class Opening final : public Driver {
 public:
  explicit Opening(Client& client) : client_(client), frontend_(client.frontend()) {}

  void start();

 private:
  size_t input_room() override;
  void on_input() override;
  void on_ready() override;
  void on_failure(const net::Stream::Failure& failure) override;
  void on_timeout() override;
  void on_drain() override;
  void add_to(overload::Holding& holding) const override;
  void give_way() override;

  void begin_tls();
  void end_handshake();
  void hand_over();
  void fail_handshake(std::optional<tls::Abandoned> why = {});
  void refuse_header(std::string_view cause);

  Client& client_;
  std::shared_ptr<request::Frontend> frontend_;  // The one that accepted the connection, even after a reload.
  std::optional<tls::ServerHandshake> handshake_;
  SharedCount::Unit in_progress_;  // Of the quota on handshakes.
  net::Pending waking_;            // For when a certificate has been loaded.
  Instant deadline_;
};

}  // namespace twostep::ingress
