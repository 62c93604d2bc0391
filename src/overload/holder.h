#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "base/address.h"
#include "base/time.h"

namespace twostep::overload {

/// In the order in which they give way.
enum class Use : uint8_t {
  kSpare,  // A pooled backend connection, or a handshake whose address may be forged.
  kIdle,   // A client's connection between requests.
  kWorking,
};

/// What one connection or request holds.
struct Holding {
  std::optional<IpAddress> address;  // Who answers for it. Absent if that is unknown, or a trusted proxy.
  Use use = Use::kWorking;
  Instant began;
  Instant moved;  // When it last made progress.
  size_t bytes = 0;
  size_t socket_bytes = 0;
  uint64_t disk_bytes = 0;
  unsigned files = 0;
  bool is_connection = false;  // Of a client.
  bool is_handshake = false;

  double backend_sockets = 0;  // A fraction, of one that several requests share.
  bool awaits_socket = false;  // It is counted above, but not yet open.
  const SocketAddress* server = nullptr;
  const void* upstream = nullptr;  // The same on every worker.
};

class Holders;

/// Something that can be asked what it holds, and be told to let go.
class Holder {
 public:
  Holder(const Holder&) = delete;
  Holder& operator=(const Holder&) = delete;

  /// Empty once it has ended.
  virtual Holding holding() const = 0;

  /// Ends, or at least frees what it can. It is called from the loop.
  virtual void give_way() = 0;

 protected:
  /// With null it is never asked.
  explicit Holder(Holders* holders);
  virtual ~Holder();

 private:
  friend class Holders;

  Holders* holders_;
  uint32_t place_ = 0;
  uint32_t bookmark_ = 0;
};

/// All the holders of one worker. It must outlive them.
class Holders {
 public:
  const std::vector<Holder*>& all() const { return all_; }

  /// Numbers holders from zero, so that another thread can name them.
  void bookmark(Holder& holder) {
    holder.bookmark_ = static_cast<uint32_t>(bookmarked_.size());
    bookmarked_.push_back(&holder);
  }

  /// Null if that holder has been destroyed since.
  Holder* find(size_t bookmark) const { return bookmarked_[bookmark]; }

  void clear_bookmarks() { bookmarked_ = std::vector<Holder*>(); }

 private:
  friend class Holder;

  void add(Holder& holder) {
    holder.place_ = static_cast<uint32_t>(all_.size());
    all_.push_back(&holder);
  }

  void remove(const Holder& holder) {
    all_.back()->place_ = holder.place_;
    all_[holder.place_] = all_.back();
    all_.pop_back();
    if (holder.bookmark_ < bookmarked_.size() && bookmarked_[holder.bookmark_] == &holder) {
      bookmarked_[holder.bookmark_] = nullptr;
    }
  }

  std::vector<Holder*> all_;
  std::vector<Holder*> bookmarked_;
};

inline Holder::Holder(Holders* holders) : holders_(holders) {
  if (holders_ != nullptr) holders_->add(*this);
}

inline Holder::~Holder() {
  if (holders_ != nullptr) holders_->remove(*this);
}

}  // namespace twostep::overload
