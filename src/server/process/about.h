#pragma once

#include <string>
#include <string_view>

#include "config/config.h"
#include "metrics/registry.h"

// What this program is made of, for people and for monitoring.
namespace twostep::server {

std::string_view version();

/// The lines of `twostep --version`.
std::string describe_build();

/// Logs the release, and anything about the kernels or BoringSSL that is less than it should be.
void log_build();

/// Such as "aes-128-gcm on aesni, aes-256-gcm on aesni, chacha20-poly1305 on avx2".
std::string describe_kernels(const config::Config& config);

/// Adds the build, the kernels in use and the process's own series to a scrape.
void report_process(const config::Config& config, metrics::Registry& scrape);

}  // namespace twostep::server
