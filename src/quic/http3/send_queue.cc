#include "quic/http3/send_queue.h"

#include <algorithm>

namespace twostep::quic {

void SendQueue::append(Bytes data) {
  untaken_ += data.size();
  while (!data.empty()) {
    if (blocks_.empty() || blocks_.back().size() == blocks_.back().capacity()) {
      // A short body gets a short block, and one that comes in crumbs gets ever larger ones.
      blocks_.emplace_back().reserve(std::min(std::max(data.size(), held_bytes_), kBlockSize));
      held_bytes_ += blocks_.back().capacity();
    }
    Buffer& block = blocks_.back();
    const size_t count = std::min(data.size(), block.capacity() - block.size());
    block.append(data.first(count));
    data = data.subspan(count);
  }
}

Bytes SendQueue::take() {
  if (untaken_ == 0) return {};
  if (taken_of_block_ == blocks_[taking_block_].size()) {
    ++taking_block_;
    taken_of_block_ = 0;
  }
  const Bytes piece = blocks_[taking_block_].bytes().subspan(taken_of_block_);
  taken_of_block_ += piece.size();
  untaken_ -= piece.size();
  return piece;
}

void SendQueue::acknowledge(size_t count) {
  acknowledged_of_first_ += count;
  size_t done = 0;
  for (; done < blocks_.size() && acknowledged_of_first_ >= blocks_[done].size(); ++done) {
    acknowledged_of_first_ -= blocks_[done].size();
    held_bytes_ -= blocks_[done].capacity();
  }
  blocks_.erase(blocks_.begin(), blocks_.begin() + static_cast<ptrdiff_t>(done));
  if (done > taking_block_) taken_of_block_ = 0;
  taking_block_ -= std::min(done, taking_block_);
}

}  // namespace twostep::quic
