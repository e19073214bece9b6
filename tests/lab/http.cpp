#include "tests/lab/http.hpp"

#include <fmt/core.h>

#include <ostream>

#include "base/result.hpp"
#include "base/text.hpp"

namespace weir::lab {
namespace {

void read_chunks(Connection& connection, Message& message) {
  while (const auto size = std::stoul(connection.read_until("\r\n"), nullptr, 16)) {
    message.body += connection.read(size);
    if (connection.read(2) != "\r\n") throw Failure("a chunk does not end with CRLF");
  }
  for (std::string line; (line = connection.read_until("\r\n")) != "\r\n";) message.trailers += line;
}

}  // namespace

std::string Message::header(std::string_view name) const {
  std::string values;
  for (const auto line : split(head, '\n')) {
    const auto colon = line.find(':');
    if (colon != std::string_view::npos && equals_ignoring_case(line.substr(0, colon), name))
      values.append(values.empty() ? "" : ", ").append(trim(line.substr(colon + 1)));
  }
  return values;
}

std::ostream& operator<<(std::ostream& stream, const Message& message) {
  return stream << message.head << printable(message.body.substr(0, 1000));
}

Message read_head(Connection& connection) {
  Message message{.head = connection.read_until("\r\n\r\n")};
  const auto line = message.first_line();
  const auto words = split(line, ' ');
  if (words.size() < 2) throw Failure("not HTTP: " + printable(line));
  if (line.starts_with("HTTP/")) {
    message.status = std::stoi(std::string(words[1]));
  } else {
    message.method = words[0];
    message.target = words[1];
  }
  return message;
}

void read_body(Connection& connection, Message& message) {
  if (message.status / 100 == 1 || message.status == 204 || message.status == 304) return;
  if (contains(ascii_lower(message.header("Transfer-Encoding")), "chunked")) {
    read_chunks(connection, message);
  } else if (const auto length = message.header("Content-Length"); !length.empty()) {
    message.body = connection.read(std::stoul(length));
  } else if (message.status != 0) {
    message.body = connection.read_to_end();
  }
}

Message read_message(Connection& connection) {
  auto message = read_head(connection);
  read_body(connection, message);
  return message;
}

Message round_trip(Connection& connection, std::string_view request_bytes) {
  connection.send(request_bytes);
  return read_message(connection);
}

std::string request(std::string_view line, std::string_view host, std::string_view headers,
                    std::string_view body) {
  const auto length = body.empty() ? "" : fmt::format("Content-Length: {}\r\n", body.size());
  return fmt::format("{} HTTP/1.1\r\nHost: {}\r\n{}{}\r\n", line, host, headers, length).append(body);
}

std::string response(int status, std::string_view body, std::string_view headers) {
  return fmt::format("HTTP/1.1 {} Lab\r\n{}Content-Length: {}\r\n\r\n", status, headers, body.size())
      .append(body);
}

std::string chunk(std::string_view bytes) {
  return fmt::format("{:x}\r\n", bytes.size()).append(bytes).append("\r\n");
}

}  // namespace weir::lab
