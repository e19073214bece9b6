network:
  treat_as_public: [203.0.113.0/24]
  allow: ["list:allowed", "site.example:7000"]
