#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "tests/lab/lab.hpp"

namespace weir::lab {

// The lab's upstream resolver, on UDP and TCP. It follows its own aliases, answers NXDOMAIN for a
// name that it does not know, and truncates what is too large for UDP.
class DnsServer {
 public:
  static constexpr std::uint16_t kA = 1, kCname = 5, kPtr = 12, kTxt = 16, kAaaa = 28, kSrv = 33;

  struct Query {
    std::string name;  // as it was asked, without the last dot
    std::uint16_t type = 0;
    bool tcp = false;
    std::string wire;
  };

  // How the queries for one name go wrong.
  struct Fault {
    int rcode = 0;
    Duration delay{};
    bool silent = false;
    bool lacks_edns = false;  // FORMERR for a query with an OPT record (RFC 6891 section 7)
  };

  explicit DnsServer(std::string_view address = kResolver);
  ~DnsServer();
  const std::string& address() const;

  // A name of the form *.example stands for every name below it that has no records of its own.
  void add(const std::string& name, std::string_view ip_address, std::uint32_t ttl = 60);
  void add_alias(const std::string& name, std::string_view target, std::uint32_t ttl = 60);
  void add_record(const std::string& name, std::uint16_t type, std::string data, std::uint32_t ttl = 60);
  void remove(const std::string& name);
  void set_fault(const std::string& name, const Fault& fault);

  // Is called once the answer to a query is settled and before it is sent, and may change the zone.
  void after_each(std::function<void(const Query&)> hook);

  std::vector<Query> queries() const;
  // How many asked for a name that contains `text`, in any case.
  int count(std::string_view text) const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

// Pieces of binary messages.
std::string dns_name(std::string_view name);
std::string big_endian(std::uint64_t value, int size);

}  // namespace weir::lab
