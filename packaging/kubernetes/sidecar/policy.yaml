network:
  allow:
    - preset:pypi
# With the Secrets weir-ca, weir-signing-key and weir-secrets:
# tls: {ca: {cert: /etc/weir-ca/tls.crt, key: /etc/weir-ca/tls.key}}
# audit: {signing_key: /etc/weir-signing-key/audit.key}
# credentials:
#   - {name: API_KEY, from: {file: /etc/weir-secrets/api-key}, for: [api.example.com], placeholder: weir-placeholder-api-key}
