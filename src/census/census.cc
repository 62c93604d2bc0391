#include "census/census.h"

#include <algorithm>
#include <tuple>
#include <unordered_map>

#include <openssl/rand.h>

namespace twostep::census {

Census::Census() { RAND_bytes(reinterpret_cast<uint8_t*>(key_.data()), sizeof key_); }

std::shared_ptr<Table> Census::table_of(size_t worker) {
  const std::scoped_lock lock(mutex_);
  std::shared_ptr<Table>& table = tables_[worker];
  if (!table) table = std::make_shared<Table>(key_);
  return table;
}

Tally Census::heaviest(size_t most) const {
  Tally all;
  std::unordered_map<KindId, size_t> positions;
  const std::scoped_lock lock(mutex_);
  for (const auto& [worker, table] : tables_) {
    Tally part = table->read();
    all.handshakes += part.handshakes;
    for (Row& row : part.rows) {
      if (const auto [found, is_new] = positions.try_emplace(row.id, all.rows.size()); is_new) {
        all.rows.push_back(std::move(row));
      } else {
        all.rows[found->second].add(row);
      }
    }
  }
  std::ranges::sort(all.rows, std::greater(),
                    [](const Row& row) { return std::tie(row.handshakes, row.id); });
  all.rows.resize(std::min({all.rows.size(), most, kMostKinds}));
  return all;
}

}  // namespace twostep::census
