#pragma once

#include <memory>
#include <vector>

#include "http/headers.h"
#include "upstream/connection_pool.h"

namespace twostep::upstream {

/// Whether a request's credentials log in the connection that carries them, and not just the request, as NTLM
/// and Negotiate do (RFC 4559 §6).
bool logs_connection_in(const http::Headers& headers);

/// The servers at which one client connection has logged in: at most one for each upstream.
class Logins {
 public:
  void add(const std::shared_ptr<ConnectionPool>& pool);

  /// Null if there is none at that upstream.
  std::shared_ptr<ConnectionPool> find(const Settings& settings) const;

  /// Notes an answer on a connection of the client's own. After a 401, credentials continue that handshake.
  void note_answer(uint16_t status);
  bool challenged() const { return challenged_; }

  /// Closes the backend connections that the client has left behind.
  void end(const net::Peer& client);

 private:
  std::vector<std::weak_ptr<ConnectionPool>> pools_;
  bool challenged_ = false;
};

}  // namespace twostep::upstream
