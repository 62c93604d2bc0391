#pragma once

#include <optional>

#include "base/address.h"
#include "base/file.h"
#include "base/time.h"
#include "tls/record/outlet.h"

// The system calls on a connected socket, other than reading and writing.
namespace twostep::net {

/// Whether an `errno` says that this machine has run out of descriptors or memory.
bool is_shortage(int error);

struct ConnectError {
  int number = 0;            // An `errno`.
  bool is_shortage = false;  // As above, or of ports.
};

/// A non-blocking socket that has begun to connect. It turns writable when the outcome is known.
tl::expected<Descriptor, ConnectError> begin_connect(const SocketAddress& address);

/// Takes the socket's pending `errno`, or zero.
int take_error(int socket);

/// Makes closing the socket send a reset, which no peer mistakes for a clean end.
void reset_on_close(int socket);

/// How many written bytes the peer has not acknowledged.
size_t unacknowledged_bytes(int socket);

// These give nothing for a Unix socket.

std::optional<Endpoint> local_endpoint(int socket);
std::optional<tls::PathState> path_state(int socket);

/// How long ago the kernel last got data through to the peer. A slow reader can take minutes to empty the
/// kernel's queue, and makes progress all that time without waking us.
std::optional<Duration> time_since_delivery(int socket);

}  // namespace twostep::net
