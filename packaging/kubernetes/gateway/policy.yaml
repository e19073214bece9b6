# weir token issue --key issuer.key --issuer platform --audience weir --client agent --ttl 1h
tokens:
  issuer: platform
  audience: weir
  keys: [../weir-issuer/issuer.pub]
  revoked: [] # reaches every replica, unlike "weir ctl revoke"
clients:
  agent:
    network:
      allow:
        - preset:pypi
