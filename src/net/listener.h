#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>

#include "base/address.h"
#include "base/file.h"
#include "base/result.h"
#include "net/timer.h"
#include "net/watcher.h"

namespace twostep::net {

/// A non-blocking socket that listens. No second process can bind its address, and the connections
/// that it accepts inherit TCP_NODELAY.
class ListeningSocket {
 public:
  using Shared = std::shared_ptr<ListeningSocket>;

  /// With `both_families` only the port of `address` counts. The address may overlap those of `outgoing`,
  /// which are about to close, as when 127.0.0.1:443 widens to 0.0.0.0:443. The error gives a remedy.
  static Result<Shared> open(const SocketAddress& address, bool both_families,
                             std::span<const Shared> outgoing = {});

  /// Takes over a socket that another process opened.
  explicit ListeningSocket(Descriptor socket);
  ~ListeningSocket();

  /// Whether this socket is what `open` was or would be asked for with these arguments.
  bool serves(const SocketAddress& address, bool both_families) const;

  /// Whether closing removes a Unix socket's file. It does after `open`; not while another process serves.
  void set_owns_file(bool owns) { owns_file_ = owns; }

  int fd() const { return socket_.get(); }

  /// As bound, so with the port that the system chose for port 0.
  const SocketAddress& address() const { return bound_; }

  /// As a configuration would write it.
  std::string to_string() const;

 private:
  Descriptor socket_;
  SocketAddress bound_;
  SocketAddress requested_;
  bool both_families_ = false;
  bool owns_file_ = false;
};

/// Accepts the connections of one socket a few at a time, taking turns with the handshakes in progress. So a
/// burst waits in the kernel's queue, where it costs nothing and no timeout runs.
class Acceptor final : Deferred {
 public:
  struct Callbacks {
    std::function<void(Descriptor socket, std::optional<Endpoint> peer)> on_connection;
    /// Descriptors or memory ran out. Clients wait in the queue while accepting pauses for a moment.
    std::function<void(int error)> on_pause;
    /// If set, it is asked before each connection, and again every millisecond while it says no.
    std::function<bool()> has_room;
  };

  Acceptor(Loop& loop, ListeningSocket::Shared socket, size_t per_turn, Callbacks callbacks);

  /// Accepts all that is queued, which closing the socket would reset.
  void empty_queue();

  const ListeningSocket::Shared& socket() const { return socket_; }

 private:
  void on_readable() { loop_.defer_costly(*this); }
  void run_deferred() override { accept(per_turn_, callbacks_.has_room); }
  void accept(size_t limit, const std::function<bool()>& has_room);
  void pause(Duration length);

  Loop& loop_;
  ListeningSocket::Shared socket_;
  size_t per_turn_;
  Callbacks callbacks_;
  Watcher readable_;
  Timer pause_;
};

}  // namespace twostep::net
