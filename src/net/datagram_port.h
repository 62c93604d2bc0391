#pragma once

#include <memory>
#include <vector>

#include "base/shared_count.h"
#include "net/listener.h"

namespace twostep::net {

/// The UDP side of a listener: one socket for each worker, all bound to one address. The kernel picks among
/// them by their order, so none closes before the others.
class DatagramPort {
 public:
  using Shared = std::shared_ptr<DatagramPort>;

  /// Binds the address that `listener` has for TCP, which keeps a second server away. The error gives a
  /// remedy.
  static Result<Shared> open(const ListeningSocket& listener);

  /// Groups the sockets that another process opened, which are in their order.
  static std::vector<Shared> adopt(std::vector<Descriptor> sockets);

  explicit DatagramPort(Descriptor first);
  ~DatagramPort();

  bool belongs_to(const ListeningSocket& listener) const;

  /// Binds more sockets, as far as the process still may.
  void grow_to(size_t count);

  /// Gives each QUIC packet to the socket that the first byte of its connection ID names, modulo `count`.
  void steer(size_t count) const;

  /// Whether a datagram for that address could have come here.
  bool covers(const Endpoint& local) const;

  /// The workers that take connections here or still have some. Any thread may use it.
  SharedCount& users() { return users_; }

  const Endpoint& address() const { return address_; }
  const std::vector<Descriptor>& sockets() const { return sockets_; }

 private:
  std::vector<Descriptor> sockets_;
  Endpoint address_;
  bool both_families_;
  SharedCount users_;
};

}  // namespace twostep::net
