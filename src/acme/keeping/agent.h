#pragma once

#include <memory>
#include <vector>

namespace twostep::acme {

class Inventory;

/// Gets and renews certificates, on a thread of its own that may block on the storage. Nothing else speaks to
/// an authority, so a command that makes no agent cannot.
class Agent {
 public:
  Agent();
  ~Agent();

  /// Looks after these from now on, and no others. An order that is cut off goes on wherever its name is next
  /// kept.
  void adopt(std::vector<std::shared_ptr<Inventory>> inventories);

 private:
  class Thread;

  std::vector<std::shared_ptr<Inventory>> inventories_;
  std::unique_ptr<Thread> thread_;  // From the first inventory on.
};

}  // namespace twostep::acme
