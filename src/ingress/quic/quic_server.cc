#include "ingress/quic/quic_server.h"

#include "ingress/quic/quic_client.h"

namespace twostep::ingress {
namespace {

constexpr Duration kMemoryPause = std::chrono::milliseconds(2);
constexpr Duration kAbandonmentPoll = std::chrono::milliseconds(100);

}  // namespace

using quic::Gate;

QuicServer::QuicServer(Clients& clients, const net::Switchboard& switchboard, size_t worker)
    : clients_(clients),
      switchboard_(switchboard),
      worker_(worker),
      issuer_(switchboard.number_of(worker)),
      pause_(loop(), [this] { set_reading(true); }),
      abandonment_poll_(loop(), [this] { drop_abandoned_entrances(); }) {
  inbox_.assign<&QuicServer::read_inbox>(loop(), switchboard.inbox(worker), EV_READ, this);
  inbox_.enable();
}

QuicServer::~QuicServer() = default;

void QuicServer::configure(const net::DatagramPlan& plan,
                           std::span<const std::shared_ptr<request::Frontend>> frontends) {
  switchboard_ = plan.switchboard;
  const auto serves = [](const Entrance& entrance, const net::DatagramPlan::Port& port) {
    return &entrance.port() == port.port.get();
  };
  for (Entrance& entrance : entrances_) {
    if (std::ranges::none_of(plan.ports, std::bind_front(serves, std::cref(entrance)))) entrance.close();
  }
  for (size_t listener = 0; listener < plan.ports.size(); ++listener) {
    const net::DatagramPlan::Port& port = plan.ports[listener];
    if (!port.port) continue;
    auto entrance =
        std::ranges::find_if(entrances_, [&](const Entrance& known) { return serves(known, port); });
    if (entrance == entrances_.end()) {
      entrance = entrances_.emplace(entrance, loop(), port, worker_,
                                    std::bind_front(&QuicServer::read_socket, this));
    }
    const std::string& name = frontends[listener]->listener().name;
    entrance->open(port, switchboard_.workers(), frontends[listener],
                   metrics_.try_emplace(name, clients_.services().registry(), name).first->second);
  }
  drop_abandoned_entrances();
}

void QuicServer::drop_abandoned_entrances() {
  entrances_.remove_if([](const Entrance& entrance) { return entrance.abandoned(); });
  if (!std::ranges::all_of(entrances_, &Entrance::is_open)) abandonment_poll_.start(kAbandonmentPoll);
}

void QuicServer::leave_sockets() {
  for (Entrance& entrance : entrances_) {
    if (entrance.is_open()) entrance.leave_sockets();
  }
}

void QuicServer::read_socket(Entrance& entrance, int socket) {
  if (!begin_read()) return;
  reader_.read(socket, entrance.port().address(), receiver_);
}

void QuicServer::read_inbox() {
  if (begin_read()) switchboard_.collect(worker_, receiver_);
}

/// Pauses instead if memory is exhausted.
bool QuicServer::begin_read() {
  tally_before_read_ = memory_tally.total();
  if (loop().memory_pressure() != net::MemoryPressure::kExhausted) return true;
  set_reading(false);
  pause_.start(kMemoryPause);
  return false;
}

void QuicServer::set_reading(bool reading) {
  inbox_.enable(reading);
  for (Entrance& entrance : entrances_) entrance.set_reading(reading);
}

void QuicServer::receive(const Path& path, Bytes datagram) {
  // With gaps in its streams, a packet can take a thousand times its size.
  if (loop().has_outgrown_memory(tally_before_read_)) return;
  const auto header = quic::PacketHeader::parse(datagram);
  if (header && !deliver(*header, path, datagram)) meet_stranger(*header, path, datagram);
}

/// Returns whether the datagram belongs to a connection, here or on another worker, open or just closed.
bool QuicServer::deliver(const quic::PacketHeader& header, const Path& path, Bytes datagram) {
  if (header.kind == quic::PacketHeader::Kind::kOtherVersion) return false;
  const quic::ConnectionId id(header.destination);
  if (const auto route = routes_.find(id); route != routes_.end()) {
    QuicClient& client = *route->second;
    if (client.entrance().port().covers(path.local)) client.receive(path, datagram);
    return true;
  }
  if (const auto answer = closed_.answer(id, path.remote, loop().now())) {
    Entrance* entrance = entrance_for(path.local);
    if (entrance != nullptr && answer->size() <= 3 * datagram.size()) entrance->reply(path, *answer);
    return true;
  }
  const auto number = quic::Issuer::number_in(header.destination);
  return number && number != issuer_.number() && switchboard_.forward(*number, path, datagram);
}

void QuicServer::meet_stranger(const quic::PacketHeader& header, const Path& path, Bytes datagram) {
  Entrance* entrance = entrance_for(path.local);
  if (entrance == nullptr) return;
  const tls::RecordOptions& options = entrance->frontend()->dispatcher().tls()->options().records;
  Gate::Verdict verdict = gate_.judge(header, path.remote, welcome_at(*entrance), options, loop().now());

  // Without room, the client's next try takes the place of the kernel's queue of connections.
  auto* admission = std::get_if<quic::Admission>(&verdict);
  if (admission != nullptr && clients_.services().warden().arbiter().can_accept()) {
    QuicClient& client =
        clients_.add(std::make_unique<QuicClient>(*this, *entrance, std::move(*admission), path));
    if (client.start(path, datagram)) return;
    const quic::Reply& retry =
        verdict.emplace<quic::Reply>(gate_.retry(header, path.remote, options, loop().now()));
    // The rest of the hello would otherwise begin a handshake that the client has left.
    remember_closed({quic::ConnectionId(header.destination)}, path.remote, retry.datagram);
  }
  if (const auto* reply = std::get_if<quic::Reply>(&verdict)) {
    entrance->metrics().count(reply->kind);
    entrance->reply(path, reply->datagram);
  }
}

/// While a listener's address widens or narrows, two ports can cover one address.
Entrance* QuicServer::entrance_for(const Endpoint& local) {
  Entrance* closed = nullptr;
  for (Entrance& entrance : entrances_) {
    if (!entrance.port().covers(local)) continue;
    if (entrance.is_open()) return &entrance;
    closed = &entrance;
  }
  return closed;
}

Gate::Welcome QuicServer::welcome_at(const Entrance& entrance) const {
  if (!entrance.is_open() || clients_.draining()) return Gate::Welcome::kNobody;
  // A limit on an address needs the address before any signature, and nobody must give way to a forgery.
  const config::Limits& limits = entrance.frontend()->config().limits;
  const overload::Arbiter& arbiter = clients_.services().warden().arbiter();
  const auto is_nearly_full = [&](overload::Resource resource) {
    return arbiter.quota(resource).get() + 1 > arbiter.quota(resource).limit() / 8 * 7;
  };
  const bool must_validate = limits.connections_per_address || limits.handshakes_per_address ||
                             loop().short_of_memory() || is_nearly_full(overload::Resource::kMemory) ||
                             is_nearly_full(overload::Resource::kConnections) ||
                             is_nearly_full(overload::Resource::kHandshakes);
  return must_validate ? Gate::Welcome::kValidated : Gate::Welcome::kAnyone;
}

void QuicServer::remember_closed(std::vector<quic::ConnectionId> ids, const Endpoint& client,
                                 Bytes farewell) {
  closed_.add(std::move(ids), client, farewell, loop().now());
}

}  // namespace twostep::ingress
