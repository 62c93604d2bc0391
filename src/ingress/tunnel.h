#pragma once

#include <memory>

#include "ingress/client.h"
#include "ingress/relay.h"
#include "net/closer.h"
#include "request/access_log.h"
#include "upstream/attempts.h"

namespace twostep::ingress {

/// A connection in tcp mode: bytes in both directions, each of which ends on its own.
class Tunnel final : public Driver, upstream::Applicant {
 public:
  /// Routes the client by its server name, and either takes it over or closes it.
  static void open(Client& client);

  Tunnel(Client& client, const config::Route& route);
  ~Tunnel() override;

 private:
  class BackendSide;

  size_t input_room() override;
  void on_input() override;
  void on_drained() override;
  void on_failure(const net::Stream::Failure& failure) override;
  bool reads_after_write_error() const override { return true; }
  void on_timeout() override;
  void add_to(overload::Holding& holding) const override;
  void give_way() override;

  void on_woken() override;
  std::optional<IpAddress> address() const override { return client_.accountable(); }

  void connect();
  void on_holdup(upstream::Holdup holdup);
  void cut(request::Outcome outcome);
  void on_connected();
  void on_backend_error(const upstream::BackendError& error);

  Relay<net::Stream> upload() const;
  Relay<net::Stream> download() const;

  /// Renews the timeout, and closes if both directions have ended.
  void on_progress();

  /// For when the client is gone: the backend still gets all that it sent.
  void close_backend(net::Ending ending);
  void record(request::Outcome outcome);

  Client& client_;
  std::shared_ptr<request::Frontend> frontend_;
  const config::Route& route_;
  upstream::Attempts attempts_;
  std::unique_ptr<BackendSide> backend_;  // Null while it waits to be admitted.
  std::unique_ptr<net::Closer> closer_;   // Of the backend's stream, after the client has failed.
  request::AccessRecord record_;
};

}  // namespace twostep::ingress
