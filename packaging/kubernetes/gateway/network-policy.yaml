# These take a network plugin that enforces them. Without one, using the gate is voluntary.
#
# A client reaches the gate and nothing else, not even the cluster's DNS, which would forward any
# name outside. It finds the gate in $WEIR_SERVICE_HOST.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: weir-clients
spec:
  podSelector:
    matchLabels: {weir-client: "true"}
  policyTypes: [Egress]
  egress:
    - to:
        - podSelector:
            matchLabels: {app.kubernetes.io/name: weir}
      ports: [{port: 3128}]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: weir
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: weir}
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector:
            matchLabels: {weir-client: "true"}
      ports: [{port: 3128}]
    - from:
        - namespaceSelector:
            matchLabels: {kubernetes.io/metadata.name: monitoring}
      ports: [{port: 9464}]
