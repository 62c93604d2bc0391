#pragma once

#include <vector>

#include "net/datagram_port.h"
#include "net/switchboard.h"

namespace twostep::net {

/// Where the datagrams of one configuration arrive, as every worker is told it.
struct DatagramPlan {
  struct Port {
    DatagramPort::Shared port;  // Null for a listener without HTTP/3.
    std::vector<int> sockets;   // As they were when the plan was made, since a reload may add more.
  };

  std::vector<Port> ports;  // In the order of the listeners.
  Switchboard switchboard;
};

}  // namespace twostep::net
