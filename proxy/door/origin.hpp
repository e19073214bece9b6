#pragma once

#include "proxy/door/caller.hpp"
#include "proxy/door/refusal.hpp"

// Reaching a place that has been cleared: straight, or through the parent proxy.
namespace weir::proxy {

// How a passage may leave.
struct Way {
  // None only where the parent resolves the name, and so has the address check to do.
  std::optional<policy::Clearance> clearance;
  const policy::ParentProxy* parent = nullptr;
  std::shared_ptr<Edition> edition;  // keeps `parent` alive
  std::uint64_t account = 0;         // the serial of the one that it was cleared for, in that edition
};

struct Origin {
  std::unique_ptr<Channel> channel;
  Endpoint endpoint;  // with no address where the parent chose it
  HttpVersion version = HttpVersion::http1;
  std::optional<Refusal> failure;
};

enum class Speaking {
  tcp,
  to_parent,  // requests go to the parent itself, each with its whole URL
  tls,
  tls_with_http2,
};

// The caller bounds the time.
io::Task<Origin> reach_origin(Caller& caller, const Way& way, const policy::Host& host, std::uint16_t port,
                              Speaking how);

// The value of Proxy-Authorization for the parent; empty if it needs none.
std::string authorization_for(const policy::ParentProxy& parent);

Refusal lookup_failure(const dns::Answer& answer);

}  // namespace weir::proxy
