#include "overload/descriptors.h"

#include <sys/resource.h>

#include <algorithm>
#include <climits>
#include <fstream>

#include "overload/quota.h"

namespace twostep::overload {

size_t open_file_limit() {
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  return std::min<size_t>(limit.rlim_cur, INT_MAX);
}

size_t local_port_count() {
  size_t first = 0;
  size_t last = 0;
  std::ifstream("/proc/sys/net/ipv4/ip_local_port_range") >> first >> last;
  return last - first;
}

size_t spare_descriptors(size_t limit) { return std::clamp<size_t>(limit / 8, 16, 2048); }

size_t descriptor_budget(size_t limit, size_t standing) {
  const size_t reserve = standing + spare_descriptors(limit) + Quota::overdraft_for(limit);
  // Under a limit that is far too low, serving a few matters more than the reserve.
  return std::max(limit - std::min(limit, reserve), limit / 4);
}

}  // namespace twostep::overload
