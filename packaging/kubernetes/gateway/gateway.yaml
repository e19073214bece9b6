# Made by ./dev manifests. To change it, use kustomization.yaml.
---
# Source: weir/templates/network-policy.yaml
# A client reaches the gate and nothing else, not even the cluster's DNS, which would forward any name outside.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: weir-clients
spec:
  podSelector:
    matchLabels: {"weir-client": "true"}
  policyTypes: [Egress]
  egress:
    - to:
        - podSelector:
            matchLabels: {app.kubernetes.io/name: "weir"}
      ports: [{port: 3128}]
---
# Source: weir/templates/network-policy.yaml
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: "weir"
  labels: {app.kubernetes.io/name: "weir"}
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: "weir"}
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector:
            matchLabels: {"weir-client": "true"}
      ports: [{port: 3128}]
    - from:
        - namespaceSelector:
            matchLabels: {kubernetes.io/metadata.name: "monitoring"}
      ports: [{port: 9464}]
---
# Source: weir/templates/disruption-budget.yaml
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: "weir"
  labels: {app.kubernetes.io/name: "weir"}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: "weir"}
---
# Source: weir/templates/configmap.yaml
apiVersion: v1
kind: ConfigMap
metadata:
  name: "weir"
  labels: {app.kubernetes.io/name: "weir"}
data:
  chart.yaml: |
    version: 1
    tls:
      ca: {cert: /etc/weir-ca/tls.crt, key: /etc/weir-ca/tls.key}
    audit:
      signing_key: /etc/weir-signing-key/audit.key
  policy.yaml: '# kustomization.yaml puts policy.yaml here'
---
# Source: weir/templates/service.yaml
apiVersion: v1
kind: Service
metadata:
  name: "weir"
  labels: {app.kubernetes.io/name: "weir"}
spec:
  selector: {app.kubernetes.io/name: "weir"}
  ports:
    - {name: proxy, port: 3128, targetPort: proxy}
---
# Source: weir/templates/deployment.yaml
apiVersion: apps/v1
kind: Deployment
metadata:
  name: "weir"
  labels: {app.kubernetes.io/name: "weir"}
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: "weir"}
  strategy:
    rollingUpdate: {maxUnavailable: 0}
  template:
    metadata:
      labels: {app.kubernetes.io/name: "weir"}
      annotations:
        checksum/layer: 15428f1e7341157dedde3ed974f60c20aac26262110e890cd11208f85dbd1d73
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 60
      securityContext:
        runAsUser: 61080
        runAsGroup: 61080
        fsGroup: 61080
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: "weir"}
      containers:
        - name: weir
          image: "localhost/weir:0.2.0"
          imagePullPolicy: IfNotPresent
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          args:
            - serve
            - --policy=/etc/weir/chart.yaml
            - --policy=/etc/weir/policy.yaml
            - --listen=:3128
            - --metrics=:9464
            - --control=/run/weir/control.sock
            - --state=/run/weir/state
            - --drain=45s
          env:
            - {name: WEIR_POD_NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
            - {name: WEIR_POD_NAMESPACE, valueFrom: {fieldRef: {fieldPath: metadata.namespace}}}
            - {name: WEIR_NODE_NAME, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}
          ports:
            - {name: proxy, containerPort: 3128}
            - {name: metrics, containerPort: 9464}
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            periodSeconds: 5
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
          lifecycle:
            # New connections keep coming until every node has heard that the pod is going.
            preStop:
              sleep: {seconds: 5}
          resources: {"limits":{"memory":"1Gi"},"requests":{"cpu":"500m","memory":"128Mi"}}
          volumeMounts:
            - {name: policy, mountPath: /etc/weir, readOnly: true}
            - {name: run, mountPath: /run/weir}
            - {name: weir-ca, mountPath: /etc/weir-ca, readOnly: true}
            - {name: weir-secrets, mountPath: /etc/weir-secrets, readOnly: true}
            - {name: weir-signing-key, mountPath: /etc/weir-signing-key, readOnly: true}
            - {"mountPath":"/etc/weir-issuer","name":"issuer","readOnly":true}
      volumes:
        - {name: policy, configMap: {name: "weir"}}
        - {name: run, emptyDir: {}}
        - {name: weir-ca, secret: {secretName: "weir-ca", defaultMode: 0440}}
        - {name: weir-secrets, secret: {secretName: "weir-secrets", defaultMode: 0440}}
        - {name: weir-signing-key, secret: {secretName: "weir-signing-key", defaultMode: 0440}}
        - {"configMap":{"name":"weir-issuer"},"name":"issuer"}
---
# Source: weir/templates/autoscaler.yaml
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: "weir"
  labels: {app.kubernetes.io/name: "weir"}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: "weir"}
  minReplicas: 2
  maxReplicas: 10
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: {type: Utilization, averageUtilization: 70}
  behavior:
    # A replica that goes takes its long streams with it.
    scaleDown:
      stabilizationWindowSeconds: 600
      policies: [{type: Pods, value: 1, periodSeconds: 300}]
