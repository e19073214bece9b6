network:
  treat_as_public: [203.0.113.0/24]
  allow: ["list:allowed"]
tls:
  trust: [root.pem]
  ca: {cert: root.pem, key: root.key}
credentials:
  - {name: TOKEN, from: {file: secret}, for: [site.example], placeholder: weir-bench-placeholder}
