#include "tls/server/options.h"

namespace twostep::tls {

HostMap<size_t> ServerOptions::host_entries() const {
  HostMap<size_t> entries;
  for (size_t entry = 0; entry < hosts.size(); ++entry) {
    for (const std::string& name : hosts[entry].names) entries[name] = entry;
  }
  return entries;
}

Terms ServerOptions::terms_for(std::optional<size_t> host_entry) const {
  return {.policy = host_entry ? &hosts[*host_entry].policy : &policy,
          .host_entry = host_entry,
          .key_exchanges = key_exchanges,
          .has_aes_instructions = has_aes_instructions};
}

}  // namespace twostep::tls
