#pragma once

#include <iosfwd>
#include <string>
#include <string_view>

#include "tests/lab/connection.hpp"

// Just enough HTTP/1.1 to script both ends. Extra header lines are given as text, each with its CRLF.
namespace weir::lab {

struct Message {
  std::string head;  // as it came, with the blank line
  std::string method, target;
  int status = 0;
  std::string body;  // without chunk framing
  std::string trailers;

  // The values of that name, joined by ", ".
  std::string header(std::string_view name) const;
  std::string first_line() const { return head.substr(0, head.find('\r')); }
};
std::ostream& operator<<(std::ostream& stream, const Message& message);

Message read_head(Connection& connection);
void read_body(Connection& connection, Message& message);
// Head and body. The answers to HEAD and CONNECT are read with read_head().
Message read_message(Connection& connection);
Message round_trip(Connection& connection, std::string_view request_bytes);

// `line` is "METHOD TARGET". A body gets its Content-Length.
std::string request(std::string_view line, std::string_view host, std::string_view headers = {},
                    std::string_view body = {});
std::string response(int status, std::string_view body = {}, std::string_view headers = {});
std::string chunk(std::string_view bytes);

}  // namespace weir::lab
