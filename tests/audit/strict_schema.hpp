#pragma once

#include <string>

#include "tests/lab/process.hpp"

namespace weir::lab {

// Validates each line against config/record.schema.json, and allows no member that it does not list.
inline Outcome validate_records(const std::string& lines) {
  return run({"/usr/bin/python3", "-c",
              "import json, sys, jsonschema\n"
              "schema = dict(json.load(open(sys.argv[1])), additionalProperties=False)\n"
              "jsonschema.Draft202012Validator.check_schema(schema)\n"
              "for line in sys.stdin: jsonschema.Draft202012Validator(schema).validate(json.loads(line))\n",
              source_path("config/record.schema.json")},
             {.input = lines});
}

}  // namespace weir::lab
