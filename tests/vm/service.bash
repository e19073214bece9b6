# shellcheck shell=bash disable=SC2154
# For guest.sh: weir.service as it is packaged, under a systemd that starts nothing else.

install_service() {
  mkdir -p /etc/weir /etc/systemd/system/weir.service.d /run/site
  mount -t tmpfs programs /usr/local/bin
  cp "$checkout/build/weir" /usr/local/bin/
  cp "$checkout/packaging/systemd/weir.service" /etc/systemd/system/
  printf '[Unit]\nDefaultDependencies=no\n[Service]\nStandardOutput=append:/run/service.log\n' \
    >/etc/systemd/system/weir.service.d/alone.conf
  echo 'network: {allow: ["127.0.0.1:8001"]}' >/etc/weir/policy.yaml
  echo hello >/run/site/index.html
  for port in 8001 8002; do busybox httpd -p 127.0.0.1:$port -h /run/site; done
}

# answers PORT STATUS: within a minute, the gate gives that status for the site on that port.
answers() {
  local until=$((SECONDS + 60))
  until [[ $(curl -s -o /dev/null -w '%{http_code}' -x 127.0.0.1:3128 "http://127.0.0.1:$1/") == "$2" ]]; do
    ((SECONDS < until)) || return 1
    sleep 1
  done
}

service_pid() {
  systemctl show --property MainPID --value weir
}

service_starts() {
  answers 8001 200 && answers 8002 403 && (($(stat -c %u "/proc/$(service_pid)/") > 60000))
}

# The gate also watches its file, so only the refusal shows that systemctl reaches it.
service_reloads() {
  echo 'network: {alow: []}' >/etc/weir/policy.yaml
  ! systemctl reload weir || return 1
  echo 'network: {allow: ["127.0.0.1:8001-8002"]}' >/etc/weir/policy.yaml
  systemctl reload weir && answers 8002 200
}

service_recovers() {
  systemctl kill --signal KILL weir && answers 8002 200 && systemctl stop weir &&
    (($(grep -c '"event":"start"' /var/log/weir/audit.jsonl) == 2)) && /usr/local/bin/weir log verify /var/log/weir/audit.jsonl
}
