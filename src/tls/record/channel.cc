#include "tls/record/channel.h"

#include <algorithm>

#include "tls/record/traffic_metrics.h"

namespace twostep::tls {

Channel::Channel(const Setup& setup)
    : sizer_(setup.sizing, setup.record_overhead),
      traffic_(setup.traffic),
      records_per_key_(setup.records_per_key) {
  if (traffic_ != nullptr) traffic_->connections.add(1);
}

Channel::~Channel() {
  if (traffic_ != nullptr) traffic_->connections.add(-1);
}

ReadStatus Channel::read(Buffer& wire, Buffer& plaintext, const Outlet& outlet) {
  if (!failed() && !peer_closed_) {
    const ReadStatus status = open_records(wire, plaintext, outlet.wire);
    if (status == ReadStatus::kOpen) return status;
    peer_closed_ = status == ReadStatus::kPeerClosed;
  }
  wire.clear();  // RFC 8446 §6.1: whatever follows a closure alert is ignored.
  return failed() ? ReadStatus::kFailed : ReadStatus::kPeerClosed;
}

bool Channel::write(Bytes plaintext, const Outlet& outlet) {
  if (closed_) return false;
  size_t room = record_room(outlet, plaintext.size());
  if (failed()) return false;

  if (plaintext.size() >= room) {
    const size_t total = held_.size() + plaintext.size();
    outlet.wire.reserve(total + (total / (held_.size() + room) + 1) * sizer_.overhead());
  }
  while (plaintext.size() >= room) {
    // Only a record that an earlier write began is copied; the others are sealed where they lie.
    if (held_.empty()) {
      if (!send_record(plaintext.first(room), outlet)) return false;
    } else {
      held_.append(plaintext.first(room));
      if (!flush(outlet)) return false;
    }
    plaintext = plaintext.subspan(room);
    room = sizer_.limit(plaintext.size(), outlet);
  }
  held_.append(plaintext);
  return true;
}

bool Channel::flush(const Outlet& outlet) {
  if (!held_.empty() && send_record(held_.bytes(), outlet)) held_.clear();
  return !failed();
}

void Channel::close(const Outlet& outlet) {
  if (closed_ || !flush(outlet)) return;
  send_close_notify(outlet.wire);
  closed_ = true;
}

size_t Channel::record_room(const Outlet& outlet, size_t wanted) {
  wanted = std::min(wanted, kMaxRecordPlaintext);
  const size_t limit = sizer_.limit(held_.size() + wanted, outlet);
  if (limit > held_.size()) return limit - held_.size();
  // Records shrank while this one was being filled. A failure stays for the next write to report.
  (void)flush(outlet);
  return sizer_.limit(wanted, outlet);
}

ReadStatus Channel::fail(const char* why) {
  if (traffic_ != nullptr) traffic_->failures.add();
  failure_ = why;
  held_.clear();
  return ReadStatus::kFailed;
}

bool Channel::send_record(Bytes data, const Outlet& outlet) {
  // A key's last record is kept for the KeyUpdate or alert that retires it.
  if (write_sequence() + 1 >= records_per_key_ && !retire_key(outlet.wire)) return false;
  const RecordTimer timer(traffic_, Direction::kOut);
  if (!seal_record(data, outlet.wire)) return false;
  timer.count(data.size());
  sizer_.sent(data.size());
  return true;
}

bool Channel::retire_key(Buffer& out) {
  if (traffic_ != nullptr) traffic_->spent_keys.add();
  if (!renew_write_key(out)) fail("the TLS 1.2 key has protected as many records as it may");
  return !failed();
}

}  // namespace twostep::tls
