#pragma once

#include <cstddef>
#include <map>
#include <string>
#include <string_view>

#include "logtools/export/fields.hpp"

namespace weir::logtools {

// A value that is nested deeper goes as its JSON text, since receivers refuse a whole request that is too
// deep.
constexpr int kMaxOtlpDepth = 6;

// An ExportLogsServiceRequest of the OpenTelemetry protocol, in its JSON encoding.
class OtlpRequest {
 public:
  // The record's members become attributes.
  void add(const Entry& entry, const Resource& resource);
  // The JSON object becomes the body.
  void add(const Entry& entry, const Resource& resource, std::string_view object);

  std::size_t bytes() const { return bytes_; }
  // One line, without its end. Leaves this empty.
  std::string take();

 private:
  void add_record(const Entry& entry, const Resource& resource, std::string_view body,
                  std::string attributes);

  std::map<Resource, std::string> records_;
  std::size_t bytes_ = 0;
};

}  // namespace weir::logtools
