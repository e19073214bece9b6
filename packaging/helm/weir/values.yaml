# docs/guides/deployment.md explains these. The chart takes the names of Secrets, and never their content.

image:
  repository: localhost/weir
  tag: "" # by default the chart's appVersion
  digest: "" # sha256:..., in place of the tag
  pullPolicy: IfNotPresent
  pullSecrets: []

# The policy's text: --set-file policy=policy.yaml. Running replicas reload it.
policy: ""
# Files that lie beside the policy, such as lists and public keys: --set-file 'files.issuer\.pub=issuer.pub'
files: {}

# The CA for inspection: a Secret with tls.crt and tls.key.
caSecret: ""
# A Secret whose keys the policy's credentials read as /etc/weir-secrets/KEY.
credentialsSecret: ""
# The key that signs the log: a Secret with audit.key.
signingKeySecret: ""
# Puts the proxy port behind TLS: a Secret with tls.crt and tls.key.
listenerSecret: ""

# Redis or Valkey, through which the replicas share budgets, revocations and quarantines.
store:
  url: "" # redis://HOST:PORT or rediss://HOST:PORT
  passwordSecret: ""
  passwordKey: password
  caFile: "" # one of `files`
  prefix: ""

# Accepts the tokens of this cluster's service accounts. The policy's clients choose among them with `claims`.
workloadIdentity:
  enabled: false
  issuer: https://kubernetes.default.svc.cluster.local
  audience: weir
  jwks: https://kubernetes.default.svc.cluster.local/openid/v1/jwks
  addresses: [] # the API server's: kubectl get service kubernetes -n default

# A second container that sends the log to a collector. The log then goes to a file, and not to standard output.
export:
  enabled: false
  format: otlp
  to: "" # such as http://collector.monitoring:4318; by default it prints the records
  env: [] # such as OTEL_EXPORTER_OTLP_HEADERS. `files` are in /etc/weir.
  rotate: 64MiB
  keep: 16
  resources:
    requests: {cpu: 50m, memory: 32Mi}
    limits: {memory: 256Mi}

replicas: 2
# With this, `replicas` is the least number.
autoscaling:
  enabled: false
  maxReplicas: 10
  cpuPercent: 70
disruptionBudget:
  enabled: true
  maxUnavailable: 1
drainSeconds: 45

# These take a network plugin that enforces them. Without one, using the gate is voluntary.
networkPolicy:
  enabled: true
  clientLabel: weir-client # A pod on which it is "true" reaches the gate and nothing else.
  clientNamespaces: [] # by default the release's
  metricsNamespace: monitoring

clusterIP: ""
labels: {} # for the log's start record
extraArgs: []
extraEnv: []
extraVolumes: []
extraVolumeMounts: []
resources:
  requests: {cpu: 500m, memory: 128Mi}
  limits: {memory: 1Gi}
podAnnotations: {}
nodeSelector: {}
tolerations: []
priorityClassName: ""
