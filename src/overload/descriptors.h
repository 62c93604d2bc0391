#pragma once

#include <cstddef>

// How many sockets there can be, and how the limit on open files is shared out.
namespace twostep::overload {

/// The process's limit as it stands now.
size_t open_file_limit();

/// The size of the range that connections take their ports from; zero if it cannot be read.
size_t local_port_count();

/// What is kept from traffic for the metrics address, certificates, reloads and upgrades.
size_t spare_descriptors(size_t limit);

/// What is left for the sockets of clients and backends, if the process itself keeps `standing` open.
size_t descriptor_budget(size_t limit, size_t standing);

}  // namespace twostep::overload
