#pragma once

#include <map>
#include <memory>
#include <vector>

#include "base/file.h"
#include "net/datagram_socket.h"

namespace twostep::net {

/// Passes a datagram to the worker that has its connection, when the kernel gave it to another. That happens
/// once the number of workers has changed, and in an upgrade, where the new process reads for the old.
///
/// Each worker has an inbox, and a number that begins its connection IDs: one byte for the worker and three
/// random ones for the process. A copy of a switchboard shares its sockets.
class Switchboard {
 public:
  static constexpr size_t kMostWorkers = 256;

  Switchboard();

  /// Opens inboxes until that many workers have one.
  Result<> grow_to(size_t workers);

  /// Takes the way into an inbox of an earlier process, unless that has exited.
  void adopt(uint32_t number, Descriptor inlet);

  /// False if no such inbox is open. A full one loses the datagram.
  bool forward(uint32_t number, const Path& path, Bytes datagram) const;

  /// Shows `handler` what waits in a worker's inbox, or enough of it for one turn.
  void collect(size_t worker, const DatagramHandler& handler) const;

  size_t workers() const { return inboxes_.size(); }
  uint32_t number_of(size_t worker) const { return static_cast<uint32_t>(worker << 24 | process_); }
  int inbox(size_t worker) const { return inboxes_[worker]->get(); }
  size_t descriptors() const { return inboxes_.size() + inlets_.size(); }

  /// The writing ends of the inboxes by number, for a successor.
  const std::map<uint32_t, std::shared_ptr<Descriptor>>& inlets() const { return inlets_; }

 private:
  uint32_t process_;
  std::vector<std::shared_ptr<Descriptor>> inboxes_;
  std::map<uint32_t, std::shared_ptr<Descriptor>> inlets_;
};

}  // namespace twostep::net
