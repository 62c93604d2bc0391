#pragma once

namespace twostep::net {

/// Gives libevent's small allocations pages of their own. It keeps one for every descriptor that it has ever
/// watched, and scattered among a crowd of connections these would pin the crowd's memory for good.
/// Call it before any function of libevent.
void set_libevent_memory_apart();

}  // namespace twostep::net
