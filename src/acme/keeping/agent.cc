#include "acme/keeping/agent.h"

#include <pthread.h>

#include <algorithm>
#include <map>

#include "acme/keeping/keeper.h"

namespace twostep::acme {

using InventoryPtr = std::shared_ptr<Inventory>;

/// Its methods may be called from one other thread.
class Agent::Thread {
 public:
  ~Thread() {
    if (!thread_.joinable()) return;
    mailbox_->post([this] { loop_->stop(); });
    thread_.join();
  }

  Result<> start() {
    return start_thread([this] { run(); }).map([this](std::thread&& thread) { thread_ = std::move(thread); });
  }

  void keep(const std::vector<InventoryPtr>& inventories) {
    mailbox_->post([this, inventories] {
      std::erase_if(keepers_,
                    [&](const auto& kept) { return std::ranges::count(inventories, kept.first) == 0; });
      for (const InventoryPtr& inventory : inventories)
        keepers_.try_emplace(inventory, *loop_, inventory).first->second.review_listed();
    });
  }

  /// Passes a name to the inventory's keeper, from any thread.
  Demand::Review reviewer(const std::weak_ptr<Inventory>& inventory) {
    return [this, mailbox = mailbox_, inventory](const std::string& name) {
      mailbox->post([this, inventory, name] {
        if (const auto kept = keepers_.find(inventory.lock()); kept != keepers_.end())
          kept->second.review_on_demand(name);
      });
    };
  }

 private:
  void run() {
    pthread_setname_np(pthread_self(), "acme");
    loop_->run();
    // These hold buffers from this thread's pool.
    keepers_.clear();
    loop_.reset();
  }

  std::optional<net::Loop> loop_{std::in_place};
  const std::shared_ptr<net::Mailbox> mailbox_ = loop_->mailbox();
  std::map<InventoryPtr, Keeper> keepers_;
  std::thread thread_;
};

Agent::Agent() = default;

Agent::~Agent() { adopt({}); }

void Agent::adopt(std::vector<InventoryPtr> inventories) {
  if (thread_ == nullptr) {
    if (inventories.empty()) return;
    auto thread = std::make_unique<Thread>();
    if (const Result<> started = thread->start(); !started)
      return log::error("no certificate is ordered or renewed until the next reload: " + started.error());
    thread_ = std::move(thread);
  }
  thread_->keep(inventories);
  for (const InventoryPtr& old : inventories_) {
    if (old->demand() != nullptr && std::ranges::count(inventories, old) == 0) old->demand()->close();
  }
  for (const InventoryPtr& inventory : inventories) {
    if (inventory->demand() != nullptr) inventory->demand()->open(thread_->reviewer(inventory));
  }
  inventories_ = std::move(inventories);
}

}  // namespace twostep::acme
