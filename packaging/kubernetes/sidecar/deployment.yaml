# Made by ./dev manifests. To change it, use kustomization.yaml.
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: agent
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: agent}
  template:
    metadata:
      labels:
        app.kubernetes.io/name: agent
        weir-sidecar: 'true'
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        seccompProfile: {type: RuntimeDefault}
      containers:
      - name: agent
        image: agent
        imagePullPolicy: IfNotPresent
        securityContext:
          runAsUser: 1000
          runAsGroup: 1000
          runAsNonRoot: true
          allowPrivilegeEscalation: false
          capabilities:
            drop: [ALL]
      dnsConfig:
        options:
        - {name: ndots, value: '1'}
      volumes:
      - {name: weir-policy, configMap: {name: 'weir-sidecar'}}
      - {name: weir-run, emptyDir: {}}
      - {name: weir-ca, secret: {secretName: 'weir-ca'}}
      - {name: weir-secrets, secret: {secretName: 'weir-secrets'}}
      - {name: weir-signing-key, secret: {secretName: 'weir-signing-key'}}
      initContainers:
      - name: capture
        image: 'weir'
        imagePullPolicy: IfNotPresent
        args: [netns, capture, --gate-uid, '61080']
        securityContext:
          runAsUser: 0
          runAsNonRoot: false
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities: {drop: [ALL], add: [NET_ADMIN]}
          seccompProfile: {type: RuntimeDefault}
        resources:
          requests: {cpu: 10m, memory: 16Mi}
          limits: {memory: 64Mi}
      - name: weir
        image: 'weir'
        imagePullPolicy: IfNotPresent
        restartPolicy: Always
        args:
        - serve
        - --capture
        - --policy=/etc/weir/policy.yaml
        - --metrics=:9464
        - --control=/run/weir/control.sock
        - --state=/run/weir/state
        env:
        - {name: WEIR_POD_NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
        - {name: WEIR_POD_NAMESPACE, valueFrom: {fieldRef: {fieldPath: metadata.namespace}}}
        - {name: WEIR_NODE_NAME, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}
        ports:
        - {name: weir-metrics, containerPort: 9464}
        startupProbe:
          httpGet: {path: /readyz, port: 9464}
          periodSeconds: 1
          failureThreshold: 60
        livenessProbe:
          httpGet: {path: /healthz, port: 9464}
        securityContext:
          runAsUser: 61080
          runAsGroup: 61080
          runAsNonRoot: true
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities: {drop: [ALL]}
          seccompProfile: {type: RuntimeDefault}
        resources:
          requests: {cpu: 50m, memory: 32Mi}
          limits: {memory: 256Mi}
        volumeMounts:
        - {name: weir-policy, mountPath: /etc/weir, readOnly: true}
        - {name: weir-run, mountPath: /run/weir}
        - {name: weir-ca, mountPath: /etc/weir-ca, readOnly: true}
        - {name: weir-secrets, mountPath: /etc/weir-secrets, readOnly: true}
        - {name: weir-signing-key, mountPath: /etc/weir-signing-key, readOnly: true}
