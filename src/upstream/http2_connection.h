#pragma once

#include "net/http2_link.h"
#include "upstream/connection.h"

namespace twostep::upstream {

/// An HTTP/2 connection to a backend. It carries as many requests as the backend allows.
class Http2Connection final : public Connection, net::Http2Link {
 public:
  Http2Connection(ConnectionPool& pool, const Caller& caller, Permit permit);
  ~Http2Connection() override;

  bool has_room_for(const Caller& caller) const override;
  Carrier& lend(Carrier::Handler& handler, const Caller& caller) override;
  void leave() override;

 private:
  class Call;

  void on_connected() override;
  void on_lost(const BackendError& error) override;
  void on_input() override;
  void on_drained() override;
  bool reads_after_write_error() const override { return true; }
  void send_frames() override;

  void on_released();
  void stop_lending();
  void doubt();
  void on_silence();
  bool takes_requests_now() const { return ready() && !doubt_timer_.running(); }

  OwnedSet<Call> calls_;
  net::Timer doubt_timer_;  // Runs while the backend has yet to show that it is still there.
  size_t lent_ = 0;         // The calls that are not yet released.
  uint64_t reads_ = 0;
  bool lending_ = true;
  bool answered_ = false;     // Some response has come, so the connection did once work.
  bool turned_away_ = false;  // Some call could not begin, and has yet to be told.
};

}  // namespace twostep::upstream
