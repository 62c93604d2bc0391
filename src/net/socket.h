#pragma once

#include <optional>

#include "base/address.h"
#include "base/file.h"
#include "base/time.h"
#include "tls/record/outlet.h"

// The system calls on a socket, other than reading and writing.
namespace twostep::net {

/// For an option whose refusal changes nothing that the caller would do.
void set_option(int socket, int level, int option, int value);

/// What this machine has run out of.
enum class Lack : uint8_t { kNothing, kDescriptors, kMemory, kPorts };

/// What an `errno` says of that. Ports take more than an `errno` to tell.
Lack lack_of(int error);

struct ConnectError {
  int number = 0;  // An `errno`.
  Lack lack = Lack::kNothing;
};

/// A non-blocking socket that has begun to connect. It turns writable when the outcome is known.
tl::expected<Descriptor, ConnectError> begin_connect(const SocketAddress& address);

/// Makes the receive buffer small, for good. Packets that are on their way may be lost, so it suits a socket
/// that is new or full.
void shrink_receive_buffer(int socket);

/// While `limited`, the kernel queues little more than the path can carry.
void limit_unsent_bytes(int socket, bool limited);

/// The kernel's memory in both of the socket's queues.
size_t queued_memory(int socket);

/// Takes the socket's pending `errno`, or zero.
int take_error(int socket);

/// Makes closing the socket send a reset, which no peer mistakes for a clean end.
void reset_on_close(int socket);

/// Whether the peer has ended its side, even if what it sent before is still unread.
bool peer_has_hung_up(int socket);

/// How many written bytes the peer has not acknowledged.
size_t unacknowledged_bytes(int socket);

/// Whether it is an IPv6 socket that takes IPv4 too.
bool takes_both_families(int socket);

// These give nothing for a Unix socket.

std::optional<Endpoint> local_endpoint(int socket);
std::optional<tls::PathState> path_state(int socket);

/// How long ago the kernel last got data through to the peer. A slow reader can take minutes to empty the
/// kernel's queue, and makes progress all that time without waking us.
std::optional<Duration> time_since_delivery(int socket);

}  // namespace twostep::net
