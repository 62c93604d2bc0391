#pragma once

#include <memory>
#include <optional>

#include "census/kind.h"
#include "net/loop.h"
#include "net/peer.h"

namespace twostep::upstream {
class Logins;
}

namespace twostep::request {

class Frontend;

/// What a request needs of the client's connection, whatever its transport.
class Connection : public net::Retirable {
 public:
  virtual const net::Peer& peer() const = 0;

  /// Fills in `Peer::local`, which costs a system call and is seldom needed.
  virtual void learn_local_address() = 0;

  /// Whether the client has closed its side, even behind unread bytes. It may cost a system call.
  virtual bool has_hung_up() const = 0;

  /// The one that serves new requests. A reload replaces it.
  virtual const std::shared_ptr<Frontend>& frontend() const = 0;

  virtual upstream::Logins& logins() = 0;

  census::Visit& visit() { return visit_; }

 private:
  census::Visit visit_;
};

}  // namespace twostep::request
