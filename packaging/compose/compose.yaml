# The agent's only network has no route outside, and the gate stands in both.
#   AGENT_IMAGE=my-agent docker compose up
services:
  weir:
    image: localhost/weir
    # Whoever is on either network may use the gate, so put nothing else on them.
    command: [serve, -p, /etc/weir/policy.yaml, --listen, "0.0.0.0:3128", --anonymous]
    # The folder, not the file, so that the gate sees the policy when an editor replaces it.
    volumes: ["./policy:/etc/weir:ro,z"]
    networks: [inside, outside]
    read_only: true
    cap_drop: [ALL]
    security_opt: [no-new-privileges]
    restart: unless-stopped
    stop_grace_period: 10s # more than the gate takes to drain

  agent:
    image: ${AGENT_IMAGE:?name your agent's image in AGENT_IMAGE}
    depends_on: [weir]
    networks: [inside]
    environment:
      # Some clients read only one of the two spellings.
      HTTP_PROXY: http://weir:3128
      HTTPS_PROXY: http://weir:3128
      http_proxy: http://weir:3128
      https_proxy: http://weir:3128
      NO_PROXY: localhost,127.0.0.1
      no_proxy: localhost,127.0.0.1
    user: "1000:1000"
    cap_drop: [ALL]
    security_opt: [no-new-privileges]

networks:
  inside:
    internal: true
  outside: {}
