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
        weir-sidecar: "true" # subjects the pod to admission.yaml
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      # Otherwise each name is first tried under every search domain, and each try is a denial.
      dnsConfig:
        options: [{name: ndots, value: "1"}]
      securityContext:
        seccompProfile: {type: RuntimeDefault}
      initContainers:
        - name: capture
          image: weir
          imagePullPolicy: IfNotPresent
          args: [netns, capture, --gate-uid, "61080"]
          securityContext:
            runAsUser: 0
            runAsNonRoot: false
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL], add: [NET_ADMIN]}
          resources:
            requests: {cpu: 10m, memory: 16Mi}
            limits: {memory: 64Mi}
        - name: weir
          image: weir
          imagePullPolicy: IfNotPresent
          restartPolicy: Always # a native sidecar: it starts before the agent and stops after it
          args:
            - serve
            - --capture
            - --policy=/etc/weir/policy.yaml
            - --metrics=:9464
            - --control=/run/weir/control.sock
            - --state=/run/weir/state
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
          resources:
            requests: {cpu: 50m, memory: 32Mi}
            limits: {memory: 256Mi}
          volumeMounts:
            - {name: weir-policy, mountPath: /etc/weir, readOnly: true}
            - {name: weir-run, mountPath: /run/weir}
      containers:
        - name: agent
          image: agent
          imagePullPolicy: IfNotPresent
          # The capture holds only under these: root, user 61080 or a capability would get around it.
          securityContext:
            runAsUser: 1000
            runAsGroup: 1000
            runAsNonRoot: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
      volumes:
        - name: weir-policy
          configMap: {name: weir-sidecar}
        - name: weir-run
          emptyDir: {}
