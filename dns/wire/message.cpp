#include "dns/wire/message.hpp"

#include <fmt/core.h>

#include "base/text.hpp"

namespace weir::dns {
namespace {

constexpr std::uint8_t kMaxLabelBytes = 63;
constexpr std::uint8_t kPointerBits = 0xc0;
// A name has no more labels than this, so more pointers are a loop.
constexpr int kMaxPointers = 127;

}  // namespace

bool read_name(ByteReader& reader, std::string_view message, std::string& wire) {
  const auto begin = wire.size();
  ByteReader elsewhere({});
  ByteReader* from = &reader;
  for (int pointers = 0; pointers <= kMaxPointers;) {
    const std::uint8_t size = from->u8();
    if (size >= kPointerBits) {
      const std::size_t offset = static_cast<std::size_t>(size - kPointerBits) << 8 | from->u8();
      if (!from->ok() || offset < kHeaderBytes || offset >= message.size()) return false;
      elsewhere = ByteReader(message.substr(offset));
      from = &elsewhere;
      ++pointers;
      continue;
    }
    wire += static_cast<char>(size);
    wire += from->bytes(size);
    if (!from->ok() || size > kMaxLabelBytes || wire.size() - begin > kMaxNameBytes) return false;
    if (size == 0) return true;
  }
  return false;
}

std::string name_to_text(std::string_view wire) {
  std::string text;
  text.reserve(wire.size());
  ByteReader reader(wire);
  while (const std::uint8_t size = reader.u8()) {
    if (!text.empty()) text += '.';
    for (const char c : reader.bytes(size)) {
      if (c > ' ' && c <= '~' && c != '.' && c != '\\') {
        text += ascii_lower(c);
      } else {
        text += fmt::format("\\{:03}", static_cast<unsigned char>(c));
      }
    }
  }
  if (text.empty()) text = '.';
  return text;
}

std::optional<ResourceRecord> ResourceRecord::read(ByteReader& reader, std::string_view message) {
  ResourceRecord record;
  if (!read_name(reader, message, record.owner)) return std::nullopt;
  record.type = reader.u16();
  record.record_class = reader.u16();
  record.ttl = reader.u32();
  record.data = reader.bytes(reader.u16());
  if (!reader.ok()) return std::nullopt;
  return record;
}

}  // namespace weir::dns
