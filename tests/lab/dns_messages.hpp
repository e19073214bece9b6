#pragma once

#include <string>
#include <string_view>

#include "base/byte_reader.hpp"
#include "tests/lab/dns_server.hpp"

namespace weir::lab {

inline std::string dns_query(int id, std::string_view name, int type = DnsServer::kA) {
  using namespace std::string_literals;
  return big_endian(id, 2) + "\1\0\0\1\0\0\0\0\0\0"s + dns_name(name) + big_endian(type, 2) + "\0\1"s;
}

inline std::string framed(const std::string& message) {
  return big_endian(message.size(), 2) + message;
}

inline int id_of(std::string_view reply) {
  return ByteReader(reply).u16();
}

inline int rcode_of(std::string_view reply) {
  return reply.at(3) & 15;
}

}  // namespace weir::lab
