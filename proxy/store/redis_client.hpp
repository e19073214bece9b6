#pragma once

#include "base/io/deadline.hpp"
#include "dns/resolver.hpp"
#include "proxy/store/address.hpp"
#include "proxy/store/resp.hpp"
#include "proxy/tls/contexts.hpp"
#include "proxy/transport/connection.hpp"

namespace weir::proxy {

// One connection to Redis or Valkey, over the gate's own resolver, dialer and TLS. After any error, connect
// again. An error with the code EACCES is one that only other settings can cure.
class RedisClient {
 public:
  static constexpr Duration kTimeout{2000};

  // Throws Failure if the store's URL or CA is unusable.
  RedisClient(io::Loop& loop, const GateOptions& options);

  const StoreAddress& address() const { return address_; }
  io::Task<Result<>> connect();
  io::Task<Result<RespWords>> call(const RespWords& command);

 private:
  io::Task<Result<>> open();
  io::Task<Result<RespWords>> send_and_receive(const RespWords& command);

  io::Loop& loop_;
  StoreSettings settings_;
  const StoreAddress address_;
  TlsClient tls_;
  dns::Cache cache_;
  dns::Resolver resolver_;
  BufferPool buffers_;
  io::Deadline deadline_{loop_};
  std::unique_ptr<Connection> connection_;
};

}  // namespace weir::proxy
